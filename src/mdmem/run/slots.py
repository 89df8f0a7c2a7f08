"""When a routine is due."""

import datetime as dt
from collections.abc import Iterator

from mdmem.errors import UsageError
from mdmem.run.routine import Routine


def slots_between(routine: Routine, start: dt.datetime, end: dt.datetime) -> Iterator[dt.datetime]:
    """The times of its cron line from `start` until before `end`, in the zone of `start`."""
    if not routine.schedule:
        return
    from cronsim import CronSim, CronSimError

    try:
        slots = CronSim(routine.schedule, start - dt.timedelta(seconds=1))
    except CronSimError as error:
        raise UsageError(
            f"routines/{routine.name}.md: schedule is {routine.schedule!r} ({error}). "
            'Write it like "30 9 * * 1-5".'
        ) from None
    for slot in slots:
        if slot >= end:
            return
        yield slot
