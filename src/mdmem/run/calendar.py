"""The hours of the New York Stock Exchange."""

import datetime as dt
import re
from functools import cache

OPEN, CLOSE = dt.time(9, 30), dt.time(16)


@cache
def closing_time(day: dt.date) -> dt.time:
    """When a session ends, in New York."""
    # The library is slow to load, and for decades early closes have been next to these holidays.
    if not any(day.month == month and day.day in days for month, days in _NEAR_HOLIDAYS.items()):
        return CLOSE
    from holidays import financial_holidays

    name = financial_holidays("NYSE", years=day.year, categories="half_day", language="en_US").get(
        day
    )
    found = re.search(r"close at (\d+):(\d\d)([ap])m", name or "")
    return dt.time(int(found[1]) % 12 + 12 * (found[3] == "p"), int(found[2])) if found else CLOSE


_NEAR_HOLIDAYS = {7: range(2, 6), 11: range(23, 30), 12: range(23, 32)}
