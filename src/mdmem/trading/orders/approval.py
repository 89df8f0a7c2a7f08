"""Holds a large buy in the owner's inbox, and ties their approval to the order that it allows."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

from mdmem.routines.nyse import NEW_YORK, closing_time
from mdmem.run.inbox import items
from mdmem.run.inbox.items import add_item, item_to_settle, read_inbox, settle_item
from mdmem.store.write.transaction import Transaction, new_id
from mdmem.trading.brokers.base import dollars, format_price, round_up
from mdmem.trading.orders.session import OrderSession
from mdmem.trading.records.journal import OrderEvent
from mdmem.trading.rules.guardrails import Buy, GuardrailError
from mdmem.trading.settings import TradingSettings

_ROOM_TO_RISE = Decimal("1.02")  # The owner may take hours to answer.


@dataclass(frozen=True, slots=True)
class Approval:
    """Stands for the owner's yes to the buy of one event `held`."""

    held: OrderEvent

    @property
    def buy(self) -> Buy:
        held = self.held
        return Buy(held.symbol, int(held.quantity), held.reason, held.limit, held.level)

    def buy_at(self, price: Decimal, rules: TradingSettings) -> Buy:
        """Fits the buy to the price now. Refuses it after a fall that may have ended its reason."""
        if (was := self.held.price) and price <= was * (100 - rules.cut_percent) / 100:
            why = (
                f"{self.held.symbol} has fallen from {dollars(was)} to {dollars(price)} since it "
                "was asked for."
            )
            raise GuardrailError("price_moved", why)
        is_passed = self.held.level and self.held.level < price * (100 - rules.stop_percent) / 100
        return replace(self.buy, stop=None) if is_passed else self.buy

    def settle(self, check: Callable[[Transaction], None], transaction: Transaction) -> None:
        """Settles the item in the commit that has the order's intent, so that it buys only once."""
        item = item_to_settle(transaction.tip, self.held.id, items.APPROVED)
        check(transaction)
        settle_item(
            transaction,
            item,
            items.APPROVED,
            "The desk has sent the order. The trade log has its result.",
        )


def hold(
    session: OrderSession, asked: Buy, price: Decimal, check: Callable[[Transaction], None]
) -> OrderEvent:
    """Puts a buy in the inbox, in the place of any other for the same stock that waits there."""
    recorder, symbol = session.recorder, asked.symbol
    now, limit = recorder.state.account.time, asked.limit or round_up(price * _ROOM_TO_RISE)
    waiting = {each.id for each in items.open_items(session.memory.latest())}
    earlier = [
        e for e in recorder.portfolio.held_buys.values() if e.id in waiting and e.symbol == symbol
    ]
    for each in earlier:
        if (each.quantity, each.level, each.limit) == (
            asked.quantity,
            asked.stop,
            asked.limit or each.limit,
        ):
            return each
    event = OrderEvent("held", now, new_id(), side="buy", symbol=symbol, quantity=asked.quantity)
    event = replace(event, price=price, limit=limit, level=asked.stop, reason=asked.reason)
    stop = f", with a stop at ${format_price(asked.stop)}" if asked.stop else ""
    text = (
        f"Buy {asked.quantity} {symbol}, now at ${format_price(price)}, for at most "
        f"${format_price(limit)} a share and {dollars(limit * asked.quantity)} in all{stop}. "
        f"The agent's reason: {asked.reason}"
    )
    close = dt.datetime.combine(now.date(), closing_time(now.date()), NEW_YORK)

    def stage(transaction: Transaction) -> None:
        check(transaction)
        for item in read_inbox(transaction.tip):
            if item.state == items.OPEN and any(item.id == each.id for each in earlier):
                settle_item(transaction, item, items.EXPIRED, f"{event.id} has taken its place.")
        add_item(transaction, event.id, items.ORDER, text, {"expires": close.isoformat()})

    recorder.save(event, stage)
    return event


def expire_held_buys(session: OrderSession) -> None:
    """Closes the held buys whose day is over, so that the next run is told."""

    def plan(transaction: Transaction) -> None:
        for item in filter(items.has_expired, read_inbox(transaction.tip)):
            settle_item(
                transaction, item, items.EXPIRED, "No answer came by the close. Nothing was bought."
            )

    if any(map(items.has_expired, read_inbox(session.memory.latest()))):
        session.memory.save(plan)
