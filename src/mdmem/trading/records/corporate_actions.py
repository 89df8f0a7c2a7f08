"""Works out what a split, a rename, a spin-off or a merger makes of a position and its stop.

The result is the journal's event `carried`. A broker may show an action late, announce it late, or
leave a stop as it was, so each is checked against the books before it is believed.
"""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from mdmem.routines.nyse import NEW_YORK
from mdmem.trading.brokers.base import (
    CENT,
    Broker,
    BrokerError,
    CorporateAction,
    Order,
    Position,
    RejectedError,
    Shares,
    dollars,
    format_price,
    round_up,
    shares,
)
from mdmem.trading.records.broker_state import BrokerState, Doubt, order_event
from mdmem.trading.records.journal import OrderEvent
from mdmem.trading.records.portfolio import FOLLOWED, Holding, Portfolio, StopLevel

_SAME = Decimal("0.02")  # Two costs that differ by less than this part are the same money.
_PLACES = Decimal("1e-6")
_SAME_ACTION = dt.timedelta(days=10)  # Between the day on which one is seen, and its stated day.
_SEEN = "seen-"
"""How the id of an action starts if it was told from the positions, before any announcement."""


class Announcements:
    """Asks the broker once a command for the corporate actions of each symbol."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._asked: set[str] = set()
        self._found: list[CorporateAction] = []
        self.error: BrokerError | None = None

    def due(self, state: BrokerState, portfolio: Portfolio) -> list[CorporateAction]:
        """Lists those that have come to pass and are not in the books, oldest first."""
        others = {s for s, each in state.positions.items() if not each.is_stock}
        held = {s: each for s, each in portfolio.held.items() if each.quantity > 0}
        today = state.account.time.date()
        new = sorted(s for s in held.keys() - others - self._asked if held[s].since < today)
        if new and not self.error:
            try:
                since = max(min(held[s].since for s in new), today - dt.timedelta(days=365))
                self._found += self._broker.corporate_actions(new, since)
                self._asked.update(new)
            except BrokerError as error:
                self.error = error
        due = (
            each
            for each in self._found
            if each.symbol in held and held[each.symbol].since < each.date <= today
            if not any(_is_same(each, event) for event in portfolio.actions)
        )
        # On one day, a spin-off's ratio is for the old shares, and a new name comes last.
        return sorted(due, key=lambda a: (a.date, a.kind != "spin_off", _moves(a)))


def start_of(action: CorporateAction) -> dt.datetime:
    return dt.datetime.combine(action.date, dt.time(), NEW_YORK)


def is_recent(symbol: str, portfolio: Portfolio, now: dt.datetime) -> bool:
    """Tells whether the broker may still be catching up with a symbol's last action."""
    return symbol in portfolio.carried and now - portfolio.carried[symbol].time <= _SAME_ACTION


def carry(
    action: CorporateAction,
    start: dt.datetime,
    state: BrokerState,
    portfolio: Portfolio,
    price_of: Callable[[str], Decimal],
) -> list[OrderEvent] | Doubt:
    """Gives the events of an action from `start` on, or says why they can't be worked out yet."""
    symbol, holding = action.symbol, portfolio.held[action.symbol]
    stops = _stops_before(start, symbol, state, portfolio)
    ids, what = tuple(each.id for each in stops), _in_words(action)
    if action.kind == "other":
        return Doubt(symbol, f"{what} Its terms are more than the desk can work out.")
    if _moves(action) and symbol in state.positions:
        return Doubt(symbol, f"{what} The broker still shows the old shares.")
    if _moves(action) and _was_sold_after(start, symbol, state, ids):
        return []
    part = _part_kept(action, holding, state, price_of) if action.kind == "spin_off" else Decimal(1)
    if part is None:
        return Doubt(symbol, f"{what} What each part is worth is not known yet.", ids)
    new_symbol = action.new_symbol or symbol
    event = OrderEvent(
        "carried", start_of(action), f"{action.id}-{symbol}", type=action.kind, reason=what
    )
    kept = replace(event, symbol=symbol, source=symbol, outdated=" ".join(ids))
    kept = replace(kept, amount=(action.cash * holding.quantity).quantize(CENT) or None)
    if action.kind == "removal":
        return [kept]
    into, ratio = (symbol, 1) if action.kind == "spin_off" else (new_symbol, action.ratio)

    def converted(price: Decimal) -> Decimal:
        return max((price * part - action.cash) / ratio, Decimal(0)).quantize(_PLACES)

    levels = [_converted_stop(each, portfolio, converted) for each in stops]
    if lost := portfolio.lost_stops.get(symbol):
        levels.append(lost._replace(price=converted(lost.price)))
    quantity = _as_shown(holding.quantity * Decimal(ratio), into, state)
    kept = replace(kept, symbol=into, quantity=quantity, price=converted(holding.entry_price))
    if (shown := state.positions.get(into)) and kept.price:
        has_new_cost = abs(shown.entry_price - kept.price) < kept.price * _SAME
        kept = replace(kept, status=FOLLOWED if has_new_cost else "")
    if highest := max(levels, key=lambda each: each.price, default=None):
        kept = replace(kept, level=round_up(highest.price) or None, trail=highest.trail)
    if action.kind != "spin_off":
        return [kept]
    entry = (holding.entry_price * (1 - part) / action.ratio).quantize(_PLACES)
    given = _as_shown(holding.quantity * action.ratio, new_symbol, state)
    return [
        kept,
        replace(event, id=f"{event.id}-new", symbol=new_symbol, quantity=given, price=entry),
    ]


def unannounced(state: BrokerState, portfolio: Portfolio) -> Iterator[CorporateAction]:
    """Finds the actions that the positions show: the same money, in other shares."""
    began = portfolio.started or state.account.time
    fills = [
        each
        for each in state.orders
        if each.filled and not portfolio.has(_ended(each, portfolio))
        if (each.ended or began) >= began and each.id not in portfolio.earlier
    ]
    for symbol, holding in list(portfolio.held.items()):
        own = [each for each in fills if each.symbol == symbol]
        if holding.quantity < 0 or any(each.side == "buy" for each in own):
            continue
        strangers = [
            each
            for name, each in state.positions.items()
            if name not in portfolio.held and all(order.symbol != name for order in fills)
        ]
        seen = CorporateAction(
            f"{_SEEN}{state.account.time:%Y%m%d%H%M}", "split", symbol, state.account.time.date()
        )
        shown, sold = state.positions.get(symbol), sum(each.filled for each in own)
        if not (shown and _is_as_before(shown, portfolio)):
            yield from _told_by(seen, holding, shown, sold, strangers)


def _told_by(
    seen: CorporateAction,
    holding: Holding,
    shown: Position | None,
    sold: Shares,
    strangers: Sequence[Position],
) -> list[CorporateAction]:
    """Gives the one action that would turn a holding into what is shown, if there is one."""
    count = (shown.quantity if shown else 0) + sold
    missing = holding.cost - (count * shown.entry_price if shown else 0)
    ratio = Decimal(count) / holding.quantity
    if shown and abs(missing) < holding.cost * _SAME:
        return [replace(seen, ratio=ratio)] if abs(ratio - 1) > 2 * _SAME else []
    new = [
        e for e in strangers if abs(e.quantity * e.entry_price - missing) < holding.cost * _SAME / 4
    ]
    if len(new) != 1 or ratio != (1 if shown else 0):
        return []
    given = Decimal(new[0].quantity) / holding.quantity
    seen = replace(seen, new_symbol=new[0].symbol, ratio=given)
    if shown:
        return [replace(seen, kind="spin_off")]
    return [replace(seen, kind="rename") if given == 1 else seen]


def unexplained(state: BrokerState, portfolio: Portfolio) -> Iterator[Doubt]:
    """Finds the positions whose cost fell with their price, as it does in a spin-off."""
    for symbol, position in state.positions.items():
        holding, lost = portfolio.held.get(symbol), portfolio.lost_stops.get(symbol)
        above = tuple(e.id for e in state.stops(symbol) if (e.stop_price or 0) >= position.price)
        is_under_stop = above or (lost and lost.price >= position.price)
        if not holding or not is_under_stop or _is_as_before(position, portfolio):
            continue
        # A spun-off share can have a cost of next to nothing.
        if _SAME < position.entry_price / (holding.entry_price or 1) < 1 - _SAME:
            was, now = (format_price(each.entry_price) for each in (holding, position))
            why = (
                f"It is under its stop, and the broker has changed its cost from ${was} to ${now}."
            )
            yield Doubt(symbol, f"{why} No corporate action is announced for it.", above)


def _is_as_before(position: Position, portfolio: Portfolio) -> bool:
    """Tells whether the broker has not followed an action, and so would seem to have undone it."""
    if position.symbol not in portfolio.carried:
        return False
    entry, now = position.entry_price, portfolio.carried[position.symbol].price or 0
    earlier = (each.entry_price for each in portfolio.before[position.symbol] if each.quantity)
    return abs(entry - now) > entry * _SAME and any(abs(entry - e) < e * _SAME for e in earlier)


def _ended(order: Order, portfolio: Portfolio) -> OrderEvent:
    return replace(order_event(order), kind="ended", account=portfolio.account)


def _is_same(action: CorporateAction, event: OrderEvent) -> bool:
    if (
        event.id.startswith(_SEEN)
        and event.type == action.kind
        and action.symbol in (event.source, event.symbol)
    ):
        return abs(event.time.date() - action.date) <= _SAME_ACTION
    return event.id == f"{action.id}-{action.symbol}"


def _moves(action: CorporateAction) -> bool:
    """Tells whether an action leaves no shares under the old symbol."""
    is_elsewhere = action.new_symbol not in ("", action.symbol)
    return action.kind == "removal" or (is_elsewhere and action.kind != "spin_off")


def _was_sold_after(
    start: dt.datetime, symbol: str, state: BrokerState, stops: Sequence[str]
) -> bool:
    """Tells whether the old shares could still be sold, so that the action never reached them."""
    sales = (o for o in state.orders if (o.side, o.symbol) == ("sell", symbol) and o.filled)
    return any(each.id not in stops and (each.ended or start) >= start for each in sales)


def _stops_before(
    start: dt.datetime, symbol: str, state: BrokerState, portfolio: Portfolio
) -> list[Order]:
    """Lists the stops that stood when an action came. One for more shares has the new prices."""
    return [
        each
        for each in state.orders
        if each.is_stop and symbol == portfolio.outdated.get(each.id, each.symbol)
        if each.id in portfolio.open or not portfolio.has(_ended(each, portfolio))
        if each.submitted <= start <= (each.ended or start)
        if portfolio.open.get(each.id, each).quantity <= portfolio.held[symbol].quantity
        or each.id in portfolio.outdated
    ]


def _converted_stop(
    stop: Order, portfolio: Portfolio, converted: Callable[[Decimal], Decimal]
) -> StopLevel:
    """Gives a stop's level in the new prices, whether or not the broker has adjusted it."""
    if stop.id in portfolio.outdated or not stop.stop_price:  # An earlier action has its level.
        return StopLevel(Decimal(0), None)
    first = portfolio.open[stop.id].level if stop.id in portfolio.open else None
    least = converted(first or stop.stop_price)
    # A stop that trails has only risen since it was set, so the lowest reading that is not under
    # its first level is the right one, or a safe one.
    readings = (stop.stop_price, converted(stop.stop_price))
    level = min((each for each in readings if each >= least * (1 - _SAME)), default=least)
    return StopLevel(max(level, least), stop.trail_percent)


def _part_kept(
    action: CorporateAction,
    holding: Holding,
    state: BrokerState,
    price_of: Callable[[str], Decimal],
) -> Decimal | None:
    """Gives the part of its worth that a share keeps in a spin-off: by cost, or else by price."""
    old, new = state.positions.get(action.symbol), state.positions.get(action.new_symbol)
    if old and new and new.entry_price and old.entry_price:
        whole = old.entry_price + new.entry_price * action.ratio
        by_cost = 1 - old.entry_price / whole
        by_price = 1 - old.price / (old.price + new.price * action.ratio)
        if (
            abs(whole - holding.entry_price) < whole * _SAME
            and by_price / 2 < by_cost < by_price * 2
        ):
            return 1 - by_cost
    if not state.account.market_open and action.date == state.account.time.date():
        return None  # The last prices may be from before.
    try:
        price = old.price if old and old.is_priced else price_of(action.symbol)
        return price / (price + price_of(action.new_symbol) * action.ratio)
    except RejectedError:  # The new shares are not traded.
        return None


def _as_shown(count: Decimal, symbol: str, state: BrokerState) -> int | Decimal:
    """Rounds a number of shares as the broker has."""
    shown = state.positions.get(symbol)
    is_near = shown and abs(shown.quantity - count) < Decimal("0.001")
    return shown.quantity if shown and is_near else shares(count.quantize(_PLACES))


def _in_words(action: CorporateAction) -> str:
    ratio = f"{action.ratio.quantize(Decimal('1e-4')).normalize():f}"
    new, cash = action.new_symbol or action.symbol, dollars(action.cash)
    and_cash = f" and {cash}" if action.cash else ""
    what = {
        "split": f"each share became {ratio} of {new}",
        "rename": f"it was renamed {new}",
        "spin_off": f"it spun off {ratio} of {new} for each share",
        "merger": f"each share was merged into {ratio} of {new}{and_cash}",
        "removal": f"each share was paid out at {cash}" if action.cash else "it became worthless",
        "other": "it was reorganized",
    }[action.kind]
    when = "By" if action.id.startswith(_SEEN) else "On"
    return f"{when} {action.date}, {action.symbol} changed: {what}."
