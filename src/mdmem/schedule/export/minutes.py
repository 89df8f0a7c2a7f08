"""Estimates how many of GitHub's minutes a workflow uses in a month."""

import datetime as dt
import math
from collections.abc import Iterable
from itertools import takewhile

from cronsim import CronSim

from mdmem import clock
from mdmem.schedule.export.requirements import Needs
from mdmem.slots.timetable import slots_after

_YEAR = dt.timedelta(days=365)


def jobs_a_month(lines: Iterable[str]) -> int:
    """Counts the jobs that these cron lines start in an average month of the coming year."""
    now = clock.now(dt.UTC)
    jobs = 0
    for line in lines:
        times = CronSim(line, now)
        days = CronSim(f"0 0 {line.split(maxsplit=2)[2]}", now)
        count = sum(1 for _ in takewhile(lambda day: day <= now + _YEAR, days))
        jobs += count * len(times.hours) * len(times.minutes)
    return math.ceil(jobs / 12)


def agent_minutes(needs: Needs) -> int:
    """Counts the minutes of an average month in which each slot's run takes its whole timeout."""
    now, zone = clock.now(), needs.memory.config.timezone
    seconds = sum(
        routine.timeout
        for routine in needs.routines
        for _ in slots_after(routine, zone, now, now + _YEAR)
    )
    return math.ceil(seconds / 60 / 12)
