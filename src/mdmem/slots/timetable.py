"""Lists a routine's slots: the times that its cron lines and its calendar give."""

import datetime as dt
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby, takewhile
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from mdmem.errors import MdmemError, UsageError
from mdmem.routines.calendars import why_closed
from mdmem.routines.parse import load_routine, routine_paths
from mdmem.routines.pauses import Pause
from mdmem.routines.routine import Routine
from mdmem.run.packs.denied import check_denied_tools
from mdmem.store.files.base import FileSet

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_HORIZON = dt.timedelta(days=4 * 366)  # Far enough for a 29 February.


class Timetable(NamedTuple):
    """Holds the routines that can be read, scheduled or not, and what is wrong with the others."""

    routines: list[Routine]
    problems: dict[str, str]


def read_timetable(memory: FileSet) -> Timetable:
    """Loads every routine. One that can't be read stops no other."""
    found, zone = Timetable([], {}), memory.config.timezone
    for name in routine_paths(memory):
        try:
            found.routines.append(load_scheduled(memory, name, zone))
        except MdmemError as error:
            found.problems[name] = str(error)
    return found


def load_scheduled(memory: FileSet, name: str, zone: dt.tzinfo) -> Routine:
    """Loads a routine, and checks its cron lines. `zone` is the repo's."""
    routine = load_routine(memory, name)
    check_denied_tools(routine, memory.config)
    for line in routine.schedule:
        _parse(routine, line, dt.datetime(2000, 1, 1, tzinfo=zone))
    return routine


def signature_of(routine: Routine, zone: dt.tzinfo) -> str:
    """Joins the settings that a routine's slots depend on. A claim stores this."""
    settings = (*routine.schedule, routine.timezone or zone, routine.calendar)
    return ", ".join(str(each) for each in settings if each)


def cron_fields(line: str) -> list[str]:
    """Splits a cron line, or an alias such as `@daily`, into its fields."""
    return _ALIASES.get(line.lower(), line).upper().split()


def slots_after(
    routine: Routine, zone: dt.tzinfo, start: dt.datetime, end: dt.datetime | None = None
) -> Iterator[dt.datetime]:
    """Yields a routine's slots after `start`, up to and including `end`. `zone` is the repo's.

    Each has a fixed offset, since two times in one zone are compared as a wall clock shows them.
    """
    last = end or start + _HORIZON
    # A start in the hour that comes twice would otherwise be taken for the first of the two.
    early = (start.astimezone(dt.UTC) - dt.timedelta(hours=2)).astimezone(routine.timezone or zone)
    lines = (map(_with_fixed_offset, _parse(routine, line, early)) for line in routine.schedule)
    for slot, _ in groupby(takewhile(lambda each: each <= last, merge(*lines))):
        if slot > start and not why_closed(routine.calendar, slot):
            yield slot


def unpaused_slots(
    routine: Routine,
    zone: dt.tzinfo,
    pauses: Sequence[Pause],
    start: dt.datetime,
    end: dt.datetime | None = None,
) -> Iterator[dt.datetime]:
    """Yields the slots that no pause stops, without going through each one of a long pause."""
    while True:
        for slot in slots_after(routine, zone, start, end):
            stopping = (each for each in pauses if each.covers(routine.name, slot, routine.grace))
            if pause := next(stopping, None):
                break
            yield slot
        else:
            return
        if not pause.end:
            return
        start = max(pause.end - dt.timedelta(microseconds=1), slot)


def same_slot_in_zone(routine: Routine, zone: dt.tzinfo, slot: dt.datetime) -> dt.datetime:
    """Gives the time that a slot would have had in today's zone, if that is later than it had.

    After a move westwards, the same hours of the same day come round again. As when the clocks go
    back, they don't run twice, unless the schedule is one of every hour or every few.
    """
    is_same_zone = slot.astimezone(routine.timezone or zone).utcoffset() == slot.utcoffset()
    if is_same_zone or any(cron_fields(line)[1].startswith("*") for line in routine.schedule):
        return slot
    moved = _with_fixed_offset(slot.replace(tzinfo=routine.timezone or zone))
    eve = moved.replace(hour=0, minute=0) - dt.timedelta(seconds=1)
    that_day = list(slots_after(routine, zone, eve, eve + dt.timedelta(days=1)))
    # A day's only slot is the same one, even if its hour was changed along with the zone.
    return max(slot, that_day[0] if len(that_day) == 1 else moved)


def _parse(routine: Routine, line: str, start: dt.datetime) -> CronSim:
    try:
        if len(fields := cron_fields(line)) != 5:
            raise CronSimError("it needs five fields")
        return CronSim(" ".join(fields), start)
    except CronSimError as error:
        raise UsageError(
            f"{routine.where('schedule')}: {line!r} is not a cron line ({str(error).lower()}). "
            'Write minute, hour, day, month and weekday, as in "30 9 * * 1-5".',
            code="bad-schedule",
            line=routine.lines.get("schedule"),
        ) from None


def _with_fixed_offset(time: dt.datetime) -> dt.datetime:
    return time.replace(tzinfo=dt.timezone(time.utcoffset() or dt.timedelta()), fold=0)
