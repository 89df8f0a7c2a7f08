"""Answers what the agent asks of the market: quotes, daily prices with their averages, and news."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice, pairwise
from statistics import mean

from mdmem import clock
from mdmem.errors import UsageError
from mdmem.routines.nyse import NEW_YORK
from mdmem.run.ledger.entries import newest_runs
from mdmem.trading.brokers.base import CENT, Bar, Broker, RejectedError, Story, tick
from mdmem.trading.desk import Desk, checked_symbol

_SESSIONS_QUOTED = 10
_YEAR = 252  # Sessions.
_MOST_DAYS = 250
_NEWS = dt.timedelta(days=4)  # With no last run to go by. It reaches over a long weekend.
_OLDEST_NEWS = dt.timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Quote:
    """Holds a symbol's price and its latest closes, or says why there are none."""

    symbol: str
    price: Decimal | None
    closes: tuple[Decimal, ...] = ()
    """Of the latest sessions that have ended, oldest first."""
    last_session: dt.date | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class PriceHistory:
    """Holds a symbol's latest sessions, oldest first. An average that needs more is left out."""

    symbol: str
    bars: tuple[Bar, ...]
    averages: dict[int, Decimal]
    """The mean close, by the number of sessions."""
    average_volume: int | None
    """Over 20 sessions."""
    average_range: Decimal | None
    """The mean true range of 14 sessions."""
    low: Decimal
    high: Decimal
    since: dt.date
    """The first day that `low` and `high` cover, which is at most a year ago."""


def quotes(broker: Broker, symbols: Sequence[str]) -> list[Quote]:
    """Quotes each symbol. Only if none has a price is that an error."""
    if not 0 < len(symbols) <= 20:
        raise UsageError("Give from 1 to 20 symbols.", code="bad-arguments")
    since = broker.account().time.date() - dt.timedelta(days=3 * _SESSIONS_QUOTED)
    found, errors = [], []
    for given in symbols:
        try:
            price = broker.price(symbol := checked_symbol(given))
            bars = broker.bars(symbol, since)[-_SESSIONS_QUOTED:]
            closes = tuple(each.close for each in bars)
            found.append(Quote(symbol, price, closes, bars[-1].date if bars else None))
        except (RejectedError, UsageError) as error:
            found.append(Quote(given[:40].upper(), None, error=str(error)))
            errors.append(error)
    if len(errors) == len(found):
        raise errors[0]
    return found


def price_history(broker: Broker, given: str, days: int) -> PriceHistory:
    if not 1 <= days <= _MOST_DAYS:
        raise UsageError(f"Give from 1 to {_MOST_DAYS} days.", code="bad-arguments")
    symbol, today = checked_symbol(given), broker.account().time.date()
    if not (bars := broker.bars(symbol, today - dt.timedelta(days=380))[-_YEAR:]):
        raise RejectedError(f"The broker has no daily prices for {symbol}.")
    step = min(tick(bars[-1].close), CENT)
    means = {
        n: mean(e.close for e in bars[-n:]).quantize(step) for n in (20, 50, 200) if bars[n - 1 :]
    }
    volumes = [each.volume for each in bars[-20:] if each.volume is not None]
    ranges = [max(b.high, a.close) - min(b.low, a.close) for a, b in pairwise(bars[-15:])]
    return PriceHistory(
        symbol,
        tuple(bars[-days:]),
        means,
        round(mean(volumes)) if len(volumes) == 20 else None,
        mean(ranges).quantize(step) if len(ranges) == 14 else None,
        min(each.low for each in bars),
        max(each.high for each in bars),
        bars[0].date,
    )


def news(desk: Desk, symbols: Sequence[str], limit: int) -> tuple[list[Story], dt.datetime]:
    """Gives the stories since the routine last succeeded, and that time.

    Outside a run, it is since the last run of any routine, and at least the last few days.
    """
    now, run = clock.now(NEW_YORK), desk.memory.run
    done = (each for each in islice(newest_runs(desk.memory.latest()), 200) if each.outcome == "ok")
    last = next((e.started for e in done if not run or e.routine == run.state.routine), None)
    since = last if last and run else min(last or now, now - _NEWS)
    since = max(min(since, now), now - _OLDEST_NEWS).astimezone(NEW_YORK)
    return desk.broker.news([*map(checked_symbol, symbols)], since, limit), since
