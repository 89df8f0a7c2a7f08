"""Daily prices, and how much of them is known at a given moment."""

import csv
import datetime as dt
from bisect import bisect_left, bisect_right
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from mdmem.errors import did_you_mean
from mdmem.trading.broker import CENT, RejectedError

NEW_YORK = ZoneInfo("America/New_York")
OPEN, CLOSE = dt.time(9, 30), dt.time(16)

_SHIPPED = Path(__file__).parent / "data" / "prices.csv"


class Bar(NamedTuple):
    date: dt.date
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal


class Prices:
    """Daily bars say nothing of the order of a day's moves, so until the close the open stands."""

    def __init__(self) -> None:
        self._bars: dict[str, list[Bar]] = {}
        with _SHIPPED.open(newline="", encoding="utf-8") as file:
            for symbol, date, *prices in list(csv.reader(file))[1:]:
                bar = Bar(dt.date.fromisoformat(date), *(Decimal(p).quantize(CENT) for p in prices))
                self._bars.setdefault(symbol, []).append(bar)
        self.days = sorted({bar.date for bars in self._bars.values() for bar in bars})

    def is_open(self, now: dt.datetime) -> bool:
        now = now.astimezone(NEW_YORK)
        return now.date() in self.days and OPEN <= now.time() < CLOSE

    def known(self, symbol: str, now: dt.datetime, since: dt.date = dt.date.min) -> list[Bar]:
        """The sessions that have begun. One that is under way shows only its open."""
        now, bars = now.astimezone(NEW_YORK), self._bars.get(symbol)
        if bars is None:
            advice = did_you_mean(symbol, self._bars)
            raise RejectedError(f"The simulated broker has no prices for {symbol}. {advice}")
        find = bisect_right if now.time() >= OPEN else bisect_left
        start = bisect_left(bars, since, key=_date)
        known = bars[start : find(bars, now.date(), key=_date)]
        if known and known[-1].date == now.date() and now.time() < CLOSE:
            known[-1] = Bar(now.date(), *[known[-1].open] * 4)
        return known

    def price(self, symbol: str, now: dt.datetime) -> Decimal:
        known = self.known(symbol, now, since=now.date() - dt.timedelta(days=7))
        if not known:
            raise RejectedError(
                f"The simulated broker has no price for {symbol} on {now.date()}. Its prices cover "
                f"{self.days[0]} to {self.days[-1]}: set the clock to a day among them, as in "
                "MDMEM_NOW=2012-06-01T09:35-04:00."
            )
        return known[-1].close


def _date(bar: Bar) -> dt.date:
    return bar.date
