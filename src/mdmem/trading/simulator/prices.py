"""Loads daily prices, and says how much of them is known at a given moment."""

import datetime as dt
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

from mdmem.errors import did_you_mean
from mdmem.routines.nyse import NEW_YORK, OPEN, closing_time
from mdmem.trading.brokers.base import Bar, RejectedError, tick
from mdmem.trading.simulator.price_csv import read_prices
from mdmem.trading.simulator.splits import Split

SHIPPED = Path(__file__).parents[1] / "data" / "prices.csv"


class Prices:
    """Holds daily bars. The open stands until the close: a bar doesn't order the day's moves."""

    def __init__(self, bars: dict[str, list[Bar]], splits: Sequence[Split] = ()) -> None:
        self._bars = bars
        self.splits = sorted(splits)
        self.symbols = sorted(bars)
        self.days = sorted({bar.date for each in bars.values() for bar in each})

    def is_open(self, now: dt.datetime) -> bool:
        now = now.astimezone(NEW_YORK)
        return now.time() >= OPEN and now.date() in self.days and not has_closed(now.date(), now)

    def known(self, symbol: str, now: dt.datetime, since: dt.date = dt.date.min) -> list[Bar]:
        """Lists the bars of the sessions that have begun. One under way shows only its open."""
        bars, end = self._bars_until(symbol, now)
        return self._as_known(symbol, bars[bisect_left(bars, since, key=_date) : end], now)

    def latest(self, symbol: str, now: dt.datetime) -> Bar:
        bars, end = self._bars_until(symbol, now)
        if not end:
            raise self.no_price(symbol, now)
        return self._as_known(symbol, [bars[end - 1]], now)[0]

    def no_price(self, symbol: str, now: dt.datetime) -> RejectedError:
        return RejectedError(
            f"The simulated broker has no price for {symbol} on {now.date()}. Its prices cover "
            f"{self.days[0]} to {self.days[-1]}: set the clock to a day among them, as in "
            f"MDMEM_NOW={self.days[len(self.days) // 2]}T16:00Z."
        )

    def _as_known(self, symbol: str, bars: list[Bar], now: dt.datetime) -> list[Bar]:
        """Hides the rest of a session that is under way, and adjusts for the splits so far."""
        if bars and not has_closed(bars[-1].date, now):
            last = bars[-1]
            bars[-1] = Bar(last.date, last.open, last.open, last.open, last.open)
        for split in self.splits:
            if split.symbol == symbol and split.date <= now.astimezone(NEW_YORK).date():
                bars = [split.adjusted(each) if each.date < split.date else each for each in bars]
        return bars

    def _bars_until(self, symbol: str, now: dt.datetime) -> tuple[list[Bar], int]:
        now, bars = now.astimezone(NEW_YORK), self._bars.get(symbol)
        if bars is None:
            advice = did_you_mean(symbol, self._bars)
            raise RejectedError(f"The simulated broker has no prices for {symbol}. {advice}")
        find = bisect_right if now.time() >= OPEN else bisect_left
        return bars, find(bars, now.date(), key=_date)


def load_prices(place: Path) -> Prices:
    files = sorted(place.iterdir()) if place.is_dir() else filter(Path.exists, [place])
    return _loaded(place, tuple((file, file.stat().st_mtime_ns) for file in files))


@lru_cache(maxsize=1)  # A replay opens the broker for each of its runs.
def _loaded(place: Path, fingerprints: object) -> Prices:
    return Prices(shipped_bars()) if place == SHIPPED else Prices(*read_prices(place))


def shipped_bars() -> dict[str, list[Bar]]:
    """Reads the prices that ship with mdmem, without the slow checks that a test makes."""
    bars: dict[str, list[Bar]] = {}
    for row in SHIPPED.read_text("ascii").splitlines()[1:]:
        symbol, day, *cells = row.split(",")
        first, high, low, close = (each.quantize(tick(each)) for each in map(Decimal, cells))
        bars.setdefault(symbol, []).append(Bar(dt.date.fromisoformat(day), first, high, low, close))
    return bars


def has_closed(day: dt.date, now: dt.datetime) -> bool:
    now = now.astimezone(NEW_YORK)
    return day < now.date() or (day == now.date() and now.time() >= closing_time(day))


def _date(bar: Bar) -> dt.date:
    return bar.date
