"""Turns a routine's cron lines into ones that GitHub or Temporal reads as a tick does."""

import datetime as dt
import re
from collections.abc import Iterable
from functools import cache
from itertools import pairwise, product
from typing import Literal

from cronsim import CronSim

from mdmem import clock
from mdmem.errors import UsageError
from mdmem.routines.routine import Routine
from mdmem.slots.timetable import cron_fields

_Target = Literal["GitHub", "Temporal"]
_LONGEST_CATCH_UP = 180  # Minutes. With a long grace, a dropped job is still made up for soon.


def cron_lines(routine: Routine, zone: dt.tzinfo, target: _Target) -> list[str]:
    """Gives the lines that wake `target` for each slot of a routine. `zone` is the repo's.

    They may wake it more often, since a tick at any other time finds nothing due.
    """
    lines = []
    for line in routine.schedule:
        minute, hour, day, month, weekday = fields = cron_fields(line)
        cron = CronSim(" ".join(fields), clock.now())
        if target == "GitHub" and _least_gap(cron) < 5:
            raise UsageError(
                f"{routine.where('schedule')}: GitHub can't keep {line!r}, because it starts a job "
                "at most every five minutes. Change the line, or export for systemd or cron.",
                code="schedule-not-exportable",
            )
        day, weekday = _plain_days(day, cron), _plain_weekdays(weekday, cron)
        dates = [f"{day} {month} {weekday}"]
        if target == "Temporal" and not cron.day_and:  # It wants both to match, and cron either.
            dates = [f"{day} {month} *", f"* {month} {weekday}"]
        times = [f"{minute} {hour}"]
        # A slot in the hour that the clocks skip is due as that hour ends. Temporal just drops it.
        for skipped in sorted(cron.hours & _skipped_hours(routine.timezone or zone)):
            if (end := (skipped + 1) % 24) not in cron.hours or 0 not in cron.minutes:
                times.append(f"0 {end}")
        lines += [f"{time} {date}" for time in times for date in dates]
    return lines


def catch_up_lines(line: str, grace: float) -> list[str]:
    """Gives lines that wake GitHub twice more within the grace of each time of a plain line.

    They stand in for a job that is dropped, or that starts too late.
    """
    cron, lines = CronSim(line, clock.now()), []
    room = min(int(grace // 60), _least_gap(cron), _LONGEST_CATCH_UP)
    # Three minutes short of a round time, since GitHub is busiest at those.
    for delay in (each for each in (room // 3 - 3, room * 2 // 3 - 3) if each >= 5):
        hours: dict[tuple[bool, int], list[int]] = {}
        for hour, minute in product(sorted(cron.hours), sorted(cron.minutes)):
            later, rest = divmod(60 * hour + minute + delay, 60)
            hours.setdefault((later >= 24, rest), []).append(later % 24)
        for (is_next_day, minute), each in hours.items():
            dates = _day_after(line, cron) if is_next_day else line.split(maxsplit=2)[2]
            lines.append(f"{minute} {'*' if len(each) == 24 else _listed(each)} {dates}")
    return lines


def _day_after(line: str, cron: CronSim) -> str:
    """Gives date fields that cover the day after each day of a plain line."""
    *_, day, month, weekday = line.split()
    if day == "*" and weekday != "*":
        return f"* * {_listed((each + 1) % 7 for each in cron.weekdays if isinstance(each, int))}"
    if weekday == "*" and max(cron.days) < 28:
        return f"{_listed(each + 1 for each in cron.days)} {month} *"
    return "* * *"


def _listed(numbers: Iterable[int]) -> str:
    return ",".join(map(str, sorted(set(numbers))))


def _plain_days(field: str, cron: CronSim) -> str:
    """Replaces `L` and `LW`, which neither target knows, by the days on which they can fall."""
    if "L" not in field:
        return field
    return _listed([*range(26, 32), *(day for day in cron.days if day > 0)])


def _plain_weekdays(field: str, cron: CronSim) -> str:
    """Lists the weekdays of a field that has `L`, `#`, or Sunday as 7, which GitHub refuses."""
    if not re.search("[L#7]", field) and cron.weekdays & {0, 7} != {7}:
        return field
    weekdays = {(each if isinstance(each, int) else each[0]) % 7 for each in cron.weekdays}
    return _listed(weekdays)


def _least_gap(cron: CronSim) -> int:
    """Counts the minutes between the two times of day that are closest to each other."""
    minutes = sorted(60 * hour + minute for hour in cron.hours for minute in cron.minutes)
    return min(later - minute for minute, later in pairwise([*minutes, minutes[0] + 24 * 60]))


@cache
def _skipped_hours(zone: dt.tzinfo) -> set[int]:
    """Finds the hours that a zone's clocks jump over in the coming year."""
    start, step = clock.now().replace(minute=0, second=0, microsecond=0), dt.timedelta(minutes=30)
    times = ((start + n * step).astimezone(zone) for n in range(2 * 24 * 380))
    jumps = (a for a, b in pairwise(times) if a.utcoffset() != b.utcoffset() and not b.fold)
    return {(each + step).hour for each in jumps}
