"""Sends orders, each exactly once, and keeps every position behind a stop."""

import time
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from mdmem.store.stage import Stage, new_id
from mdmem.trading.broker import Broker, BrokerError, Order, RejectedError, Request, Shares, Side
from mdmem.trading.clerk import Clerk
from mdmem.trading.guardrails import RefusedError
from mdmem.trading.journal import OURS, Event
from mdmem.trading.settings import Settings
from mdmem.trading.stops import Cover, Exit, next_step

_SENDS = 3
_STEPS = 8
_ADVICE = "Don't repeat it: `mdmem trade reconcile` finds out, and so does the next order."


class Dealer:
    """An order is an intent that is saved, then a request under its id, then a result."""

    patience = 30.0
    """Seconds to wait for an order to end."""

    def __init__(self, broker: Broker, clerk: Clerk, settings: Settings) -> None:
        self._broker, self._clerk, self._settings = broker, clerk, settings

    def intent(
        self,
        side: Side,
        symbol: str,
        quantity: Shares,
        reason: str,
        rule: str = "",
        price: Decimal | None = None,
    ) -> Event:
        now = self._clerk.standing.account.time
        return Event(
            "intent",
            now,
            OURS + new_id() + new_id(),
            "",
            side,
            symbol,
            "market",
            quantity=quantity,
            price=price,
            rule=rule,
            reason=reason,
        )

    def buy(
        self, intent: Event, check: Callable[[Stage], None], last_check: Callable[[], None]
    ) -> Order:
        self._clerk.save(intent, check)
        try:
            if self._clerk.undelivered:
                why = f"A buy has to be on the remote before it is sent. {self._clerk.undelivered}"
                raise RefusedError("saved_intent", why)
            last_check()
        except RefusedError as refusal:
            self._clerk.note(replace(intent, kind="unsent", reason=refusal.why))
            raise
        order = self._await_end(self._send(intent))
        # What has not filled by now would later be bought at an unknown price, with no stop.
        return order if order.ended else self._cancel(order)

    def sell(self, intent: Event) -> Order:
        """A stop holds its shares, so it comes off first. `protect` puts back what is needed."""
        symbol, quantity = intent.symbol, intent.quantity
        self._clerk.save(intent)
        standing = self._clerk.standing
        held = standing.positions[symbol].quantity
        free = held - sum(each.unfilled for each in standing.open_orders("sell", symbol))
        try:
            for stop in sorted(standing.stops(symbol), key=lambda each: each.stop_price or 0):
                if free < quantity:
                    ended = self._cancel(stop)
                    if not ended.ended:
                        raise BrokerError(f"The broker has not cancelled the stop on {symbol} yet.")
                    free += ended.unfilled
                    quantity -= ended.filled - stop.filled  # Those are sold already.
            if quantity <= 0:
                raise RejectedError(
                    f"The stop on {symbol} filled first, so nothing is left to sell."
                )
        except BrokerError as error:
            self._clerk.note(replace(intent, kind="unsent", reason=str(error)))
            raise
        order = self._send(replace(intent, quantity=quantity))
        return self._await_end(order) if standing.account.market_open else order

    def protect(self, *, improve: bool, after_order_in: str | None = None) -> list[str]:
        """Applies the stop rules to each position, and gives the problems that are left."""
        problems = {}
        for symbol in list(self._clerk.standing.positions):
            may_sell, may_improve, failures = True, improve, 0
            for _ in range(_STEPS):
                if failures >= 3 or not (step := self._next_step(symbol, may_sell, may_improve)):
                    break
                try:
                    self._take(symbol, step, is_routine=symbol == after_order_in)
                except BrokerError as error:
                    problems[symbol] = (
                        f"{symbol}: {step.reason} That could not be put right. {error}"
                    )
                    failures += 1
                    may_improve = False
                    may_sell = may_sell and not isinstance(step, Exit)
                else:
                    may_sell = may_sell and not isinstance(step, Exit)
                    if may_sell:
                        problems.pop(symbol, None)
                self._clerk.look()
        return list(problems.values())

    def _next_step(self, symbol: str, may_sell: bool, may_improve: bool) -> Exit | Cover | None:
        standing = self._clerk.standing
        if symbol not in standing.positions:
            return None
        return next_step(
            standing.positions[symbol],
            standing.open_orders("sell", symbol),
            self._clerk.books.lost_stops.get(symbol),
            self._settings,
            market_open=standing.account.market_open,
            may_sell=may_sell,
            may_improve=may_improve,
        )

    def _take(self, symbol: str, step: Exit | Cover, is_routine: bool) -> None:
        if isinstance(step, Exit):
            order = self.sell(
                self.intent("sell", symbol, self.sellable(symbol), step.reason, step.rule)
            )
        else:
            # The stop that follows a buy or a sale is no news for the trade log.
            intent = self.intent(
                "sell", symbol, step.quantity, step.reason, step.rule * (not is_routine)
            )
            intent = replace(intent, type="stop", trail=step.trail, level=step.level)
            self._clerk.save(intent)
            if step.old and not self._make_room(step.old, intent):
                return
            order = self._send(intent)
        if order.ended and not order.filled:
            raise RejectedError(f"The broker {order.status} the order.")

    def _make_room(self, old: Order, intent: Event) -> bool:
        is_gone = False
        try:
            ended = self._cancel(old)
            is_gone = bool(ended.ended) and ended.filled == old.filled
            if not ended.ended:
                raise BrokerError("The broker has not cancelled the old stop yet.")
        finally:
            if not is_gone:
                self._clerk.note(
                    replace(intent, kind="unsent", reason="The old stop did not come off.")
                )
        return is_gone

    def sellable(self, symbol: str) -> Shares:
        """The shares that are held, less those that a sale other than a stop is waiting to take."""
        standing = self._clerk.standing
        position = standing.positions.get(symbol)
        waiting = (each for each in standing.open_orders("sell", symbol) if not each.is_stop)
        return max((position.quantity if position else 0) - sum(o.unfilled for o in waiting), 0)

    def _send(self, intent: Event) -> Order:
        side: Side = "buy" if intent.side == "buy" else "sell"
        request = Request(
            intent.id, side, intent.symbol, intent.quantity, intent.trail, intent.level
        )
        is_in_doubt = False
        for _ in range(_SENDS):
            try:
                return self._broker.submit(request)
            except RejectedError as error:
                # It may be refusing the repeat only because the first has taken the cash or shares.
                if is_in_doubt and (found := self._broker.find(request.id)):
                    return found
                self._clerk.note(replace(intent, kind="unsent", reason=str(error)))
                raise
            except BrokerError as error:
                is_in_doubt, problem = True, error
            try:
                if found := self._broker.find(request.id):
                    return found
            except BrokerError:
                break
        raise BrokerError(f"{problem} The order may or may not have been placed. {_ADVICE}")

    def _cancel(self, order: Order) -> Order:
        self._broker.cancel(order.id)
        return self._await_end(self._broker.find(order.id) or order)

    def _await_end(self, order: Order) -> Order:
        deadline, pause = time.monotonic() + self.patience, 0.1
        while not order.ended and time.monotonic() < deadline:
            time.sleep(pause)
            pause = min(pause * 2, 2)
            try:
                order = self._broker.find(order.id) or order
            except BrokerError as error:
                raise BrokerError(
                    f"{error} What came of the order is not known. {_ADVICE}"
                ) from None
        return order
