"""Decides what has to be done next to protect a position."""

import datetime as dt
from collections.abc import Collection, Sequence
from decimal import ROUND_DOWN, Decimal
from typing import NamedTuple

from mdmem.trading.brokers.base import (
    CENT,
    Order,
    Position,
    Shares,
    format_price,
    round_down,
    round_up,
    tick,
)
from mdmem.trading.records.portfolio import StopLevel
from mdmem.trading.settings import TradingSettings

_RENEWAL = dt.timedelta(days=14)
_LAST_RENEWAL = dt.timedelta(days=4)  # From here on, even while the market is closed.


class TakeOff(NamedTuple):
    """Calls for cancelling a stop, so that another is set in its place."""

    stop: Order
    rule: str
    reason: str


class Sell(NamedTuple):
    """Calls for selling that many shares, or all."""

    rule: str
    reason: str
    quantity: Shares | None = None


class SetStop(NamedTuple):
    """Calls for a stop, which trails or else stands at `level`, in the place of `old`."""

    quantity: Shares
    trail: Decimal | None
    level: Decimal | None
    rule: str
    reason: str
    old: Order | None = None
    otherwise: "SetStop | None" = None
    """The other kind of stop, should the broker refuse this one."""


def unfit_stop(
    stops: Sequence[Order], outdated: Collection[str], today: dt.date, *, may_improve: bool
) -> TakeOff | None:
    """Finds a stop that would sell at a wrong price, or can't sell, or is about to expire."""
    for stop in (each for each in stops if not each.is_ending):
        if stop.id in outdated:
            return TakeOff(stop, "corporate_action", "Its stop was from before a corporate action.")
        if stop.is_suspended:
            return TakeOff(stop, "lost_stop", "The broker had suspended its stop.")
        if stop.expires and stop.expires - today <= (_RENEWAL if may_improve else _LAST_RENEWAL):
            return TakeOff(stop, "renewal", f"Its stop was to expire on {stop.expires}.")
    return None


def next_step(
    position: Position,
    sales: Sequence[Order],
    lost: StopLevel | None,
    rules: TradingSettings,
    *,
    market_open: bool,
    may_sell: bool,
    may_improve: bool,
) -> Sell | SetStop | None:
    """Picks the next step, given the open sell orders and a `lost` stop to put back."""
    price, stops = position.price, [each for each in sales if each.is_stop]
    free = int(position.quantity - sum(each.unfilled for each in sales))  # No stop has a fraction.
    if not position.is_stock or not (free > 0 or stops):
        return None
    if not position.is_priced:
        trail, level = (None, round_up(lost.price)) if lost else (rules.stop_percent, None)
        return SetStop(free, trail, level, *_why_new(lost)) if free > 0 else None
    # After hours, no stop is taken off: the cancel could hang, and a new trail would be stale.
    if lost and price <= lost.price and may_sell and (market_open or free > 0):
        was, how = format_price(round_down(lost.price)), "is due" if lost.why else "was lost"
        why = f"Its stop at ${was} {how}, and the price is ${format_price(price)}."
        return Sell("lost_stop", why, None if market_open else free)
    may_improve = may_improve and market_open
    if may_sell and may_improve and position.change <= -rules.cut_percent:
        why = f"It is down {-position.change:.1f}%, and a loser is cut at {rules.cut_percent}%."
        return Sell("cut_percent", why)

    # A level that the price is under can't be put back. If no sale can be made, any stop will do.
    floor = lost if lost and lost.price < price else None
    if free > 0:
        return _new(position, free, floor, rules, market_open)
    better = (_better(position, each, floor, rules) for each in stops if may_improve)
    return next(filter(None, better), None)


def _new(
    position: Position,
    free: int,
    floor: StopLevel | None,
    rules: TradingSettings,
    market_open: bool,
) -> SetStop:
    trail = _trail(position, rules, floor.trail if floor else None)
    least = floor.price if floor else Decimal(0)
    why = _why_new(floor)
    trailing = SetStop(free, trail, None, *why)
    fixed = SetStop(free, *_no_lower(position.price, trail, least, False), *why)
    if not floor or _no_lower(position.price, trail, least, market_open)[0]:
        return trailing._replace(otherwise=fixed)
    return fixed._replace(otherwise=trailing)


def _why_new(floor: StopLevel | None) -> tuple[str, str]:
    if not floor:
        return "stop_percent", "It had no stop."
    was = format_price(round_down(floor.price))
    return "lost_stop", floor.why or f"Its stop at ${was} had been taken off."


def _better(
    position: Position, stop: Order, floor: StopLevel | None, rules: TradingSettings
) -> SetStop | None:
    if stop.is_ending or not stop.stop_price or stop.stop_price >= position.price:
        return None  # It is being set, or is about to fill.
    least = max(stop.stop_price, floor.price if floor else 0)
    trail, level = _no_lower(
        position.price, _trail(position, rules, stop.trail_percent), Decimal(least), True
    )
    if least - stop.stop_price >= tick(position.price) or stop.expires_today:
        rule, why = "lost_stop", "Its stop was too low, or would not have lasted."
    elif trail and not stop.trail_percent:
        rule, why = "stop_percent", "The usual trail has caught up with its stop."
    elif trail and stop.trail_percent and trail < stop.trail_percent:
        rule, why = "tighten", f"It is at {position.change:+.1f}%."
    else:
        return None
    if stop.unfilled < 1:
        return None
    # If a fixed stop is refused, the old one is gone, and the usual trail would start lower.
    gap = ((1 - stop.stop_price / position.price) * 100).quantize(CENT, ROUND_DOWN)
    better = SetStop(int(stop.unfilled), trail, level, rule, why, stop)
    narrow = better._replace(trail=_trail(position, rules, max(gap, CENT)), level=None, old=None)
    return better if trail else better._replace(otherwise=narrow)


def _trail(position: Position, rules: TradingSettings, earlier: Decimal | None) -> Decimal:
    """Gives the trail that a position's gain calls for. A tightened one is never widened."""
    earned = (trail for gain, trail in rules.tighten if position.change >= gain)
    tightest = min([rules.stop_percent, *earned, *filter(None, [earlier])])
    return max(tightest, min(rules.min_stop_percent, rules.stop_percent))


def _no_lower(
    price: Decimal, trail: Decimal, least: Decimal, market_open: bool
) -> tuple[Decimal | None, Decimal | None]:
    """Picks a trail from the price now or, where that would be under `least`, a fixed level."""
    level = price * (100 - trail) / 100
    if market_open and level >= least:
        return trail, None
    # A broker reports a trailing stop's level unrounded, and refuses such a price in an order.
    fixed = max(round_down(level), round_up(least))
    return None, fixed if fixed < price else round_down(least)
