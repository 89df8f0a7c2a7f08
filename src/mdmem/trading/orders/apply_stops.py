"""Carries out what the stop rules call for, and says what is left unprotected."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from mdmem.trading.brokers.base import Broker, BrokerError, Order, RejectedError
from mdmem.trading.orders.session import OrderSession
from mdmem.trading.rules.stops import Sell, SetStop, TakeOff, next_step, unfit_stop

_STEPS, _FAILURES = 12, 3
_OLD_PRICES = dt.timedelta(days=4)  # After an action, until the market opens, over a long weekend.
_DEAD = (
    "The broker no longer trades it, so no stop can sell it, and the desk sends no order for it. "
    "Ask the broker what became of it."
)
_DOUBT = (
    "Until that is clear, the desk neither cuts it nor sells it at its old stop. Check it at the "
    "broker: you can sell it, or set its stop there."
)

_Step = Sell | SetStop | TakeOff


def protect(
    session: OrderSession, *, improve: bool, after_order_in: str | None = None
) -> dict[str, str]:
    """Applies the stop rules, and gives each symbol's problem. Only `improve` tightens or cuts."""
    problems = {}
    if any(_next_step(session, each, True, improve) for each in _symbols(session)):
        session.take_lease()
    for symbol in _symbols(session):
        is_routine = symbol == after_order_in
        if _needs_checking(session, symbol, improve) and is_dead(session.broker, symbol):
            problems[symbol] = _DEAD
        elif problem := _protect(session, symbol, improve, is_routine):
            problems[symbol] = problem
        elif doubt := session.recorder.state.doubts.get(symbol):
            problems[symbol] = f"{doubt.why} {_DOUBT}"
    return problems


def _symbols(session: OrderSession) -> list[str]:
    state = session.recorder.state
    left_over = (e.symbol for e in state.stops() if e.id in session.recorder.portfolio.outdated)
    return list(dict.fromkeys([*state.positions, *left_over]))


def protect_bought(session: OrderSession, bought: Order, level: Decimal | None) -> None:
    """Sets the stop for a filled buy, when the broker will not report the account."""
    if quantity := int(bought.filled):
        trail = None if level else session.settings.stop_percent
        _carry_out(session, bought.symbol, SetStop(quantity, trail, level, "", "It had no stop."))


def unprotected_positions(session: OrderSession) -> Iterator[str]:
    """Says which positions the stop rules can't protect, and why."""
    state = session.recorder.state
    if state.lookup_error:
        yield f"Splits and the like could not be looked up, so no rule sells. {state.lookup_error}"
    for symbol, position in state.positions.items():
        sales = state.open_orders("sell", symbol)
        if not position.is_stock or position.quantity < 0:
            yield f"{symbol} is not a long position in a stock, so the desk does not look after it."
        elif not position.is_priced:
            yield f"{symbol}: the broker gives no price for it, so it is neither tightened nor cut."
        if held := sum(each.unfilled for each in sales if each.type == "limit"):
            yield f"{symbol}: {held} shares have no stop, because a limit order holds them."
        if held := sum(each.unfilled for each in sales if each.is_ending):
            yield f"{symbol}: the order on {held} shares is being cancelled. Reconcile once it is."


def is_dead(broker: Broker, symbol: str) -> bool:
    """Tells whether the broker says that it no longer trades a stock."""
    try:
        return not broker.is_stock(symbol)
    except BrokerError:  # An order for it is worth a try all the same.
        return False


def _needs_checking(session: OrderSession, symbol: str, improve: bool) -> bool:
    position = session.recorder.state.positions.get(symbol)
    if not position or not position.is_stock or position.quantity < 0:
        return False
    return improve or bool(_next_step(session, symbol, True, False))


def _protect(session: OrderSession, symbol: str, may_improve: bool, is_routine: bool) -> str | None:
    may_sell, failures, problem, refused, taken_off = True, 0, None, None, None
    for _ in range(_STEPS):
        if failures == _FAILURES or not (
            step := _next_step(session, symbol, may_sell, may_improve)
        ):
            break
        if isinstance(step, SetStop):
            if refused and bool(refused.trail) == bool(step.trail):
                step = step.otherwise or step
                if step.trail and refused.otherwise and refused.otherwise.trail:
                    step = step._replace(trail=min(step.trail, refused.otherwise.trail))
            if taken_off:
                step = step._replace(rule=taken_off.rule, reason=taken_off.reason)
            elif is_routine:  # The stop that follows a buy or a sale is no news for the trade log.
                step = step._replace(rule="")
        may_sell = may_sell and not isinstance(step, Sell)
        try:
            _carry_out(session, symbol, step)
            if isinstance(step, TakeOff):
                taken_off = step
            elif may_sell:
                problem = None
        except BrokerError as error:
            problem = f"{step.reason} That could not be put right. {error}"
            failures, may_improve = failures + 1, False
            refused = (
                step if isinstance(step, SetStop) and isinstance(error, RejectedError) else None
            )
        session.recorder.fetch_state()
    return problem


def _next_step(
    session: OrderSession, symbol: str, may_sell: bool, may_improve: bool
) -> _Step | None:
    state, portfolio = session.recorder.state, session.recorder.portfolio
    position, doubt = state.positions.get(symbol), state.doubts.get(symbol)
    now, is_open = state.account.time, state.account.market_open
    outdated = {*portfolio.outdated, *(doubt.wrong_stops if doubt else ())}
    stops = [
        each
        for each in state.stops(symbol)
        if each.id in outdated or (position and position.is_stock and position.quantity > 0)
    ]
    if unfit := unfit_stop(stops, outdated, now.date(), may_improve=may_improve and is_open):
        return unfit
    if not position:
        return None
    deferred, free = portfolio.deferred.get(symbol), session.sender.sellable(symbol)
    if deferred and free and may_sell and may_improve and is_open:
        return Sell("after_hours", deferred.reason, min(deferred.quantity, free))
    if doubt and not is_open:
        return None
    action = portfolio.carried.get(symbol)
    if action and not is_open and now - action.time < _OLD_PRICES:
        position = replace(position, is_priced=False)
    return next_step(
        position,
        state.open_orders("sell", symbol),
        None if doubt else portfolio.lost_stops.get(symbol),
        session.settings,
        market_open=is_open,
        may_sell=may_sell and not (doubt or state.lookup_error),
        may_improve=may_improve and not doubt,
    )


def _carry_out(session: OrderSession, symbol: str, step: _Step) -> None:
    sender = session.sender
    order: Order | None = None
    if isinstance(step, TakeOff):
        sender.cancel_stop(step.stop)
    elif isinstance(step, Sell):
        quantity = step.quantity or sender.sellable(symbol)
        order = sender.sell(sender.intent("sell", symbol, quantity, step.reason, step.rule))
    else:
        intent = sender.intent("sell", symbol, step.quantity, step.reason, step.rule)
        order = sender.set_stop(
            replace(intent, type="stop", trail=step.trail, level=step.level), step.old
        )
    if order and order.ended and not order.filled:
        raise RejectedError(f"The broker {order.status} the order.")
    if order and order.is_suspended:
        raise BrokerError("The broker suspended the new order too.")
