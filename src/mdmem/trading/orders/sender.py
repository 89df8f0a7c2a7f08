"""Sends orders, each exactly once."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from mdmem.store.write.transaction import Transaction, new_id
from mdmem.trading.brokers.base import (
    Broker,
    BrokerError,
    Order,
    OrderRequest,
    RejectedError,
    Shares,
    Side,
)
from mdmem.trading.records.journal import OURS, OrderEvent
from mdmem.trading.records.recorder import Recorder
from mdmem.trading.rules.guardrails import GuardrailError

_SENDS = 3
_ADVICE = "Don't repeat it: `mdmem trade reconcile` finds out, and so does the next order."


class OrderSender:
    """Saves an order's intent, sends the request under its id, and waits for the result."""

    fill_timeout = 30.0
    """Seconds to wait for an order to end."""

    def __init__(self, broker: Broker, recorder: Recorder) -> None:
        self._broker, self._recorder = broker, recorder

    def intent(
        self,
        side: Side,
        symbol: str,
        quantity: Shares,
        reason: str,
        rule: str = "",
    ) -> OrderEvent:
        """Makes the intent of an order at the market, under a new id."""
        now, order_id = self._recorder.state.account.time, OURS + new_id() + new_id()
        event = OrderEvent("intent", now, order_id, side=side, symbol=symbol, type="market")
        return replace(event, quantity=quantity, rule=rule, reason=reason)

    def buy(
        self,
        intent: OrderEvent,
        check: Callable[[Transaction], None],
        last_check: Callable[[], None],
    ) -> Order:
        """Saves the intent if `check` passes on that commit, and buys if `last_check` does too."""
        self._recorder.save(intent, check)
        with self._before_sending(intent):
            if self._recorder.undelivered:
                why = (
                    f"A buy has to be on the remote before it is sent. {self._recorder.undelivered}"
                )
                raise GuardrailError("saved_intent", why)
            last_check()
            # Alpaca takes a buy against a fixed stop for a wash trade. It is put back afterwards.
            for stop in self._recorder.state.stops(intent.symbol):
                if not stop.trail_percent:
                    self.cancel_stop(stop)
        order = self._await_end(self._send(intent))
        # What has not filled by now would later be bought with no stop.
        return order if order.ended else self._cancel(order)

    def sell(self, intent: OrderEvent) -> Order:
        """Cancels the stops that hold the shares, and sells. The caller sets the stops again."""
        symbol, quantity = intent.symbol, intent.quantity
        self._recorder.save(intent)
        state = self._recorder.state
        held = state.positions[symbol].quantity
        free = held - sum(each.unfilled for each in state.open_orders("sell", symbol))
        with self._before_sending(intent):
            for stop in sorted(state.stops(symbol), key=lambda each: each.stop_price or 0):
                if free < quantity:
                    ended = self.cancel_stop(stop)
                    free += ended.unfilled
                    quantity -= ended.filled - stop.filled  # Those are sold already.
            if quantity <= 0:
                raise RejectedError(
                    f"The stop on {symbol} filled first, so nothing is left to sell."
                )
        order = self._send(replace(intent, quantity=quantity))
        return self._await_end(order) if state.account.market_open else order

    def defer(self, intent: OrderEvent) -> Order:
        """Puts a sale off until the open. A cancel could hang, leaving no stop and no sale."""
        self._recorder.note(replace(intent, kind="deferred"))
        return Order(
            intent.id,
            "sell",
            intent.symbol,
            intent.quantity,
            "market",
            "open",
            intent.time,
            is_deferred=True,
        )

    def set_stop(self, intent: OrderEvent, old: Order | None) -> Order | None:
        """Sets a stop in the place of `old`. Gives None if that one has filled meanwhile."""
        self._recorder.save(intent)
        with self._before_sending(intent):
            if old and self.cancel_stop(old).filled != old.filled:
                self._note_unsent(intent, "The old stop filled first.")
                return None
        return self._send(intent)

    @contextmanager
    def _before_sending(self, intent: OrderEvent) -> Iterator[None]:
        """Records a saved intent as unsent if a step before its request fails."""
        try:
            yield
        except (GuardrailError, BrokerError) as error:
            self._note_unsent(intent, str(error))
            raise

    def _note_unsent(self, intent: OrderEvent, reason: str) -> None:
        self._recorder.note(replace(intent, kind="unsent", reason=reason))

    def cancel_stop(self, stop: Order) -> Order:
        if not (ended := self._cancel(stop)).ended:
            raise BrokerError(f"The broker has not cancelled the stop on {stop.symbol} yet.")
        return ended

    def sellable(self, symbol: str) -> Shares:
        """Counts the shares held, less those that a sale other than a stop is waiting to take."""
        state = self._recorder.state
        position = state.positions.get(symbol)
        waiting = (each for each in state.open_orders("sell", symbol) if not each.is_stop)
        return max((position.quantity if position else 0) - sum(o.unfilled for o in waiting), 0)

    def _send(self, intent: OrderEvent) -> Order:
        side: Side = "buy" if intent.side == "buy" else "sell"
        request = OrderRequest(intent.id, side, intent.symbol, intent.quantity)
        if intent.type == "stop":
            request = replace(request, trail_percent=intent.trail, stop_price=intent.level)
        request = replace(request, limit_price=intent.limit)
        is_in_doubt = False
        for _ in range(_SENDS):
            try:
                return self._broker.submit(request)
            except RejectedError as error:
                # It may be refusing the repeat only because the first has taken the cash or shares.
                if is_in_doubt and (found := self._broker.find(request.id)):
                    return found
                self._note_unsent(intent, str(error))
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
        deadline, pause = time.monotonic() + self.fill_timeout, 0.1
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
