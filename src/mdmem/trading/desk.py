"""The desk's tools: orders that always carry a stop, and are always logged."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import Access, access
from mdmem.store.permissions import Writer, refusal_to_append
from mdmem.store.stage import Stage, new_id
from mdmem.trading.broker import Broker, Order, RejectedError, Request
from mdmem.trading.simulated import SimulatedBroker

TRADE_LOG = "memory/trade_log.md"
_TRAIL_PERCENT = Decimal(10)


class Desk:
    def __init__(self, opened: Access, broker: Broker) -> None:
        self._opened = opened
        self.broker = broker

    def stops(self) -> list[Order]:
        """The stops that are open, and those that have filled."""
        orders = self.broker.orders()
        return [each for each in orders if each.trail_percent and each.status != "cancelled"]

    def buy(self, symbol: str, quantity: int, reason: str) -> Order:
        self._check(reason)
        order = self.broker.submit(Request(new_id(), "buy", symbol, quantity))
        stop = self.broker.submit(Request(new_id(), "sell", symbol, quantity, _TRAIL_PERCENT))
        return self._log(order, f"Stop: {_TRAIL_PERCENT}% trailing, at ${stop.stop_price}", reason)

    def sell(self, symbol: str, quantity: int | None, reason: str) -> Order:
        """Sells some shares, or all. A stop holds its shares, so it is cancelled first."""
        self._check(reason)
        held = next((each for each in self.broker.positions() if each.symbol == symbol), None)
        if not held or (quantity or 0) > held.quantity:
            raise RejectedError(f"The account holds {held.quantity if held else 'no'} {symbol}.")
        if not self.broker.account().market_open:
            raise RejectedError("The market is closed. Sell when it opens.")
        for stop in self.stops():
            if stop.symbol == symbol and stop.status == "open":
                self.broker.cancel(stop.id)
        left = held.quantity
        try:
            order = self.broker.submit(Request(new_id(), "sell", symbol, quantity or left))
            left -= order.quantity
        finally:
            if left:
                self.broker.submit(Request(new_id(), "sell", symbol, left, _TRAIL_PERCENT))
        gain = ((order.fill_price or held.price) - held.entry_price) * order.quantity
        return self._log(order, f"Result: {gain:+,} USD, from ${held.entry_price}", reason)

    def _check(self, reason: str) -> None:
        """Refuses an order that could not be logged, before it is sent."""
        session, memory = self._opened.session, self._opened.latest()
        if "repair" in (os.environ.get("MDMEM_PHASE"), session and session.terms.phase):
            raise MdmemError("No order can be placed in a repair turn. Only write to the memory.")
        if session and (lost := session.locks.lost()):
            raise MdmemError(f"No order was placed: this run has lost its lock on {min(lost)}.")
        if not reason.strip() or len(reason) > 10_000:
            raise UsageError("Give a reason for the order, of at most 10,000 characters.")
        writer = session.writer() if session else Writer()
        if refusal := refusal_to_append(memory, memory.config, writer, TRADE_LOG):
            raise MdmemError(f"No order was placed, since {TRADE_LOG} can't take it: {refusal}.")

    def _log(self, order: Order, fact: str, reason: str) -> Order:
        title = f"{order.side.upper()} {order.quantity} {order.symbol} at ${order.fill_price}"

        def plan(stage: Stage) -> None:
            text = f"- Order: {order.id}\n- {fact}\n- Reason: {reason}"
            stage.append(TRADE_LOG, text, title, key=order.id)
            stage.message = title

        return self._opened.delivered(self._opened.save(plan, [TRADE_LOG]), order)


@contextmanager
def open_desk(folder: Path) -> Iterator[Desk]:
    with access(folder) as opened:
        yield Desk(opened, SimulatedBroker(opened))
