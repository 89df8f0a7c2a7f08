"""Holds a large buy in the owner's inbox, and ties their approval to the order that it allows."""

import datetime as dt
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from mdmem.routines.nyse import NEW_YORK, closing_time
from mdmem.run.inbox import items
from mdmem.run.inbox.items import InboxItem, add_item, item_to_settle, read_inbox, settle_item
from mdmem.store.files.base import FileSet
from mdmem.store.write.transaction import Transaction, new_id
from mdmem.trading.brokers.base import dollars, format_price, round_up
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.orders.session import OrderSession
from mdmem.trading.records.journal import OrderEvent
from mdmem.trading.records.portfolio import Portfolio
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
    earlier = [e for e in waiting_buys(session.memory, recorder.portfolio) if e.symbol == symbol]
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
        f"Buy {asked.quantity} {symbol}, priced at ${format_price(price)}, for at most "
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


def waiting_buys(memory: DeskMemory, portfolio: Portfolio) -> list[OrderEvent]:
    if not portfolio.held_buys:
        return []
    waiting = {each.id for each in items.open_items(memory.latest())}
    return [each for each in portfolio.held_buys.values() if each.id in waiting]


def end_held_buys(session: OrderSession, replaced_in: str | None = None) -> None:
    """Closes the held buys whose day is over, or that an order for the stock has overtaken.

    The trade log is told of each that was not placed, a rejected one too.
    """
    recorder = session.recorder
    held = recorder.portfolio.held_buys
    if not held:
        return

    def endings(memory: FileSet) -> Iterator[tuple[InboxItem, str]]:
        for item in (each for each in read_inbox(memory) if each.id in held):
            if items.has_expired(item):
                yield item, "No answer came by the close. Nothing was bought."
            elif item.state == items.OPEN and held[item.id].symbol == replaced_in:
                yield item, "A later order for the stock has taken its place."

    def plan(transaction: Transaction) -> None:
        for item, why in list(endings(transaction.tip)):
            settle_item(transaction, item, items.EXPIRED, why)

    if any(endings(session.memory.latest())):
        session.memory.save(plan)
    for item in read_inbox(session.memory.latest()):
        if item.id in held and item.state in (items.EXPIRED, items.REJECTED):
            why = (
                f"The owner rejected it. {item.reply}"
                if item.state == items.REJECTED
                else item.reply
            )
            now = recorder.state.account.time
            event = replace(held[item.id], kind="unsent", time=now, reason=why.strip())
            if not recorder.portfolio.has(event):
                recorder.note(event)
