"""Fetches an account's state from its broker, and finds the events that the journal lacks."""

import datetime as dt
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate

from mdmem.errors import UsageError
from mdmem.store.write.transaction import new_id
from mdmem.trading.brokers.base import CENT, Broker, Order, Position, Shares, shares
from mdmem.trading.records.broker_state import IN_FLIGHT, BrokerState, Doubt, monday_of, order_event
from mdmem.trading.records.corporate_actions import (
    Announcements,
    carry,
    is_recent,
    start_of,
    unannounced,
    unexplained,
)
from mdmem.trading.records.journal import JOURNAL, OrderEvent
from mdmem.trading.records.portfolio import Holding, Portfolio

_TRIES = 3
_LAG = 0.3
_TAKEN_OVER = "The account held it when the desk first looked."

_AddNew = Callable[[Iterable[OrderEvent]], None]


def fetch_state(
    broker: Broker, announcements: Announcements, portfolio: Portfolio, unsaved: list[OrderEvent]
) -> BrokerState:
    """Asks the broker, and adds the events that `portfolio` lacked to it and to `unsaved`."""

    def add_new(events: Iterable[OrderEvent]) -> None:
        for event in (replace(each, account=broker.name) for each in events):
            if not portfolio.has(event):
                portfolio.add(event)
                unsaved.append(event)

    for tries_left in reversed(range(_TRIES if portfolio.started else 1)):
        state = _query(broker, portfolio)
        now = state.account.time
        if portfolio.last_seen and now < portfolio.last_seen - IN_FLIGHT:
            raise UsageError(
                f"{JOURNAL} goes up to {portfolio.last_seen:%Y-%m-%d %H:%M}, and it is "
                f"{now:%Y-%m-%d %H:%M}. Set a later clock.",
                code="clock-behind",
            )
        is_first = not portfolio.started
        state = _follow_actions(broker, announcements, state, portfolio, add_new)
        add_new(_order_events(state, portfolio))
        state = state if is_first else _without_lag(state, portfolio)
        doubts = {each.symbol: each for each in unexplained(state, portfolio)}
        positions = {s: with_own_entry(each, portfolio) for s, each in state.positions.items()}
        state = replace(state, positions=positions, doubts={**doubts, **state.doubts})
        adjustments = list(_adjustments(state, portfolio, is_first))
        if not adjustments or not tries_left:
            break
        time.sleep(_LAG)  # An order may have come and filled between two requests.
    add_new(adjustments)
    return state


def with_own_entry(position: Position, portfolio: Portfolio) -> Position:
    """Gives a position the books' entry price after a corporate action. A broker's may be old."""
    if not (event := portfolio.carried.get(position.symbol)):
        return position
    holding = portfolio.held.get(position.symbol)
    entry = holding.entry_price if holding else event.price or position.entry_price
    return replace(position, entry_price=entry, is_priced=position.is_priced or position.price > 0)


def _follow_actions(
    broker: Broker,
    announcements: Announcements,
    state: BrokerState,
    portfolio: Portfolio,
    add_new: _AddNew,
) -> BrokerState:
    """Books each corporate action after the orders that came before it, and ahead of the rest."""
    doubts: dict[str, Doubt] = {}
    tried: set[str] = set()
    while action := next(
        (a for a in announcements.due(state, portfolio) if a.id not in tried), None
    ):
        tried.add(action.id)
        start = start_of(action)
        add_new(e for e in _order_events(_renamed(state, portfolio), portfolio) if e.time < start)
        if action in announcements.due(state, portfolio) and action.symbol not in doubts:
            result = carry(action, start, state, portfolio, broker.price)
            if isinstance(result, Doubt):
                doubts[action.symbol] = result
            else:
                add_new(result)
    for action in unannounced(state, portfolio):
        result = carry(
            action, portfolio.last_seen or state.account.time, state, portfolio, broker.price
        )
        add_new([] if isinstance(result, Doubt) else result)
    error = str(announcements.error) if announcements.error else None
    return replace(_renamed(state, portfolio), doubts=doubts, lookup_error=error)


def _renamed(state: BrokerState, portfolio: Portfolio) -> BrokerState:
    """Gives each stop from before a corporate action the symbol that its shares have now."""
    orders = (replace(o, symbol=portfolio.outdated.get(o.id, o.symbol)) for o in state.orders)
    return replace(state, orders=list(orders))


def _without_lag(state: BrokerState, portfolio: Portfolio) -> BrokerState:
    """Corrects positions that lag the broker's own orders, as they can for some seconds."""
    positions, recent = dict(state.positions), state.account.time - IN_FLIGHT
    fills = [o for o in state.orders if o.fill_price and (o.ended or recent) >= recent]
    for symbol, price in {each.symbol: each.fill_price for each in fills}.items():
        holding, shown = portfolio.held.get(symbol, Holding()), positions.get(symbol)
        expected = shares(holding.quantity + _filling(state, symbol))
        latest = (
            o.filled * (1 if o.side == "buy" else -1) for o in reversed(fills) if o.symbol == symbol
        )
        earlier = [expected - change for change in accumulate(latest)]
        if price and (held := shown.quantity if shown else 0) != expected and held in earlier:
            entry = holding.entry_price if holding.quantity else price
            positions[symbol] = Position(symbol, expected, entry, shown.price if shown else price)
    return replace(
        state,
        positions={s: positions[s] for s in sorted(positions) if positions[s].quantity},
    )


def _filling(state: BrokerState, symbol: str) -> Shares:
    """Counts what open orders have filled so far. The portfolio counts that once they end."""
    bought, sold = (
        sum(o.filled for o in state.open_orders(side, symbol)) for side in ("buy", "sell")
    )
    return bought - sold


def _query(broker: Broker, portfolio: Portfolio) -> BrokerState:
    found = {each: broker.find(each) for each in portfolio.unresolved}
    account = broker.account()
    since = min(
        monday_of(account.time), (portfolio.last_seen or account.time) - dt.timedelta(days=1)
    )
    found |= {order.id: order for order in broker.orders(since)}
    found |= {each: broker.find(each) for each in portfolio.open if each not in found}
    positions = {each.symbol: each for each in broker.positions()}
    return BrokerState(account, positions, [order for order in found.values() if order])


def _order_events(state: BrokerState, portfolio: Portfolio) -> Iterator[OrderEvent]:
    now, is_first = state.account.time, not portfolio.started
    if is_first:
        just_ended = (each.id for each in state.orders if each.ended and each.ended >= now)
        yield OrderEvent("started", now, "books", reason=" ".join(just_ended))
    known = {order.id for order in state.orders}
    for intent in list(portfolio.unresolved.values()):
        if intent.id not in known and now - intent.time >= IN_FLIGHT:
            yield replace(intent, kind="unsent", time=now, reason="The broker never got it.")
    # Within one second, a buy comes before its sale, and a stop's end before the next one's start.
    for order in sorted(
        state.orders, key=lambda o: (not o.ended, o.ended or now, o.side, not o.is_stop)
    ):
        if not order.ended or (not is_first and _is_since_start(order, order.ended, portfolio)):
            yield order_event(order)


def _is_since_start(order: Order, ended: dt.datetime, portfolio: Portfolio) -> bool:
    """Tells whether an order ended after the journal began. Earlier ones are in its holdings."""
    return (
        bool(portfolio.started and ended >= portfolio.started) and order.id not in portfolio.earlier
    )


def _adjustments(state: BrokerState, portfolio: Portfolio, is_first: bool) -> Iterator[OrderEvent]:
    """Finds shares that came or went with no order: by a split or a transfer, or at the start."""
    for symbol in sorted({*state.positions, *portfolio.held}):
        position = state.positions.get(symbol)
        settled = shares((position.quantity if position else 0) - _filling(state, symbol))
        was = portfolio.held.get(symbol, Holding()).quantity
        # Its orders can be behind too, so that one which has filled still shows as open.
        most, least = (
            sum(o.unfilled for o in state.open_orders(side, symbol)) for side in ("buy", "sell")
        )
        if settled != was and (is_first or not was - least <= settled <= was + most):
            event = OrderEvent(
                "adjusted",
                state.account.time,
                new_id(),
                symbol=symbol,
                quantity=settled,
                price=position.entry_price if position else None,
                reason=f"The books had {was} shares, and no order explains the difference.",
            )
            event = replace(event, reason=_TAKEN_OVER) if is_first else event
            is_from_action = is_recent(symbol, portfolio, state.account.time)
            yield _after_action(event, was, position, portfolio) if is_from_action else event


def _after_action(
    event: OrderEvent, was: Shares, position: Position | None, portfolio: Portfolio
) -> OrderEvent:
    """Explains shares that the broker has not given for an action, or has only now given."""
    action = portfolio.carried[event.symbol]
    price = entry = action.price or Decimal(0)
    if position and position.is_priced and was:  # Its price may be from before the action too.
        readings = (position.price, position.price * event.quantity / was)
        price = min(readings, key=lambda each: abs(each - entry))
    reason = f"{action.reason} The books had {was} shares, and the broker has {event.quantity}."
    if was - event.quantity >= 1:
        reason += " It may be late, and a paper account is never adjusted. This is no loss."
    # A broker pays cash for a fraction of a share, so the equity has not lost that.
    is_paid = event.quantity == int(action.quantity)
    amount = (((action.quantity if is_paid else event.quantity) - was) * price).quantize(CENT)
    return replace(event, amount=amount, reason=reason)
