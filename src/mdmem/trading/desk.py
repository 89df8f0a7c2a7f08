"""Buys, sells and reconciles, one at a time and by the rules."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, fields, replace
from decimal import Decimal, InvalidOperation
from functools import partial

from mdmem.errors import MdmemError, UndeliveredError, UsageError
from mdmem.run.inbox.items import open_items
from mdmem.run.notify.send import announce
from mdmem.store.write.policy import refusal_to_append
from mdmem.store.write.transaction import new_id
from mdmem.trading.brokers.base import (
    Broker,
    BrokerError,
    Order,
    Position,
    RejectedError,
    Side,
    format_price,
    round_down,
)
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.orders.apply_stops import is_dead, protect, protect_bought, unprotected_positions
from mdmem.trading.orders.approval import Approval, end_held_buys
from mdmem.trading.orders.buy import buy
from mdmem.trading.orders.session import OrderSession, order_session
from mdmem.trading.orders.unreported import UnreportedOrders
from mdmem.trading.records.catch_up import with_own_entry
from mdmem.trading.records.journal import OrderEvent, read_events
from mdmem.trading.records.portfolio import Portfolio
from mdmem.trading.records.recorder import Recorder
from mdmem.trading.rules.guardrails import Buy, GuardrailError
from mdmem.trading.rules.room import Room
from mdmem.trading.settings import TradingSettings


@dataclass(frozen=True, slots=True)
class Reconciliation:
    """Holds what a reconcile found and did."""

    differences: tuple[str, ...]
    """What the memory lacked or had wrong, and what was done by the stop rules."""
    problems: tuple[str, ...]
    """What could not be put right."""
    is_news: bool = False
    """Whether the owner has not been alerted to one of those before."""

    @property
    def lines(self) -> list[str]:
        return [*self.differences, *(f"Problem: {each}" for each in self.problems)]


@dataclass(frozen=True, slots=True)
class PlacedOrder(Order):
    """Holds an order, with what the desk did about it."""

    stops: tuple[Order, ...] = ()
    """Those that the position has now."""
    is_held: bool = False
    """It waits in the inbox under its `id`, and the broker has not been sent it."""


class Desk:
    """Places orders at one broker, and keeps the record of them in one memory."""

    def __init__(self, memory: DeskMemory, broker: Broker, settings: TradingSettings) -> None:
        self.memory, self.broker, self.settings = memory, broker, settings
        self._unreported = UnreportedOrders(memory.home.repo.state_dir / "receipts")
        self._last_look: Recorder | None = None

    def buy(
        self,
        symbol: str,
        quantity: int,
        reason: str,
        limit: Decimal | None = None,
        stop: Decimal | None = None,
    ) -> PlacedOrder:
        """Buys if every rule allows it, at no more than the caps allow, and sets a stop."""
        asked = Buy(_checked(symbol, quantity, reason), quantity, reason, limit, stop)
        placed = self._order("buy", asked.symbol, quantity, partial(buy, asked=asked), stop)
        if placed.is_held and not self.memory.run:  # A run's own notification has it.
            waiting = open_items(self.memory.latest())
            announce(self.memory.home.repo, [each for each in waiting if each.id == placed.id])
        return placed

    def approve(self, item_id: str) -> PlacedOrder | None:
        """Places the buy that an item of the inbox holds. Gives None if it is not this desk's."""
        if not (held := self.portfolio().held_buys.get(item_id)):
            return None
        asked = (approval := Approval(held)).buy
        place = partial(buy, asked=asked, approval=approval)
        return self._order("buy", asked.symbol, asked.quantity, place, asked.stop, may_repeat=True)

    def sell(self, symbol: str, quantity: int | None, reason: str) -> PlacedOrder:
        """Sells some shares, or all. While the market is closed, the sale is put off."""
        symbol = _checked(symbol, quantity, reason)
        place = partial(_sell, symbol=symbol, quantity=quantity, reason=reason)
        return self._order("sell", symbol, quantity, place)

    def reconcile(self) -> Reconciliation:
        """Brings the memory into line with the broker, and the stops into line with the rules."""
        with self._session(lenient=False) as session:
            recorder = session.recorder
            recorder.save()
            found = list(recorder.corrections)
            serious = protect(session, improve=True)
            problems = [*_sentences(serious), *unprotected_positions(session)]
            is_news = _note_alerts(recorder, serious)
            end_held_buys(session)
            if recorder.has_unsaved_events:
                recorder.save(is_last=True)
        logged = (text for event, text in recorder.logged.values() if event.kind != "alerted")
        done = Reconciliation((*logged, *found), tuple(problems), is_news)
        self._last_look = recorder
        if recorder.undelivered:
            raise UndeliveredError(recorder.undelivered, done)
        return done

    def portfolio(self) -> Portfolio:
        return Portfolio(self.broker.name, read_events(self.memory, self.memory.latest()))

    def positions(self) -> list[Position]:
        portfolio = self.portfolio()
        return [with_own_entry(each, portfolio) for each in self.broker.positions()]

    def room(self) -> Room:
        """Gives the account as a reconcile has just left it, or would find it. Saves nothing."""
        if not (recorder := self._last_look):
            (recorder := Recorder(self.memory, self.broker, self.settings)).fetch_state()
            self._last_look = recorder
        return Room(recorder.state, recorder.portfolio, self.settings, self.broker.price)

    def _order(
        self,
        side: Side,
        symbol: str,
        quantity: int | None,
        place: Callable[[OrderSession], Order | OrderEvent],
        stop: Decimal | None = None,
        *,
        may_repeat: bool = False,
    ) -> PlacedOrder:
        self.memory.access.require_tool(f"trade_{side}")
        order, is_held, is_reported, reporter = None, False, False, self.memory.home.reporter
        try:
            with self._session(lenient=side == "sell") as session:
                recorder = session.recorder
                try:
                    # Whoever repeats a command that seemed to fail does not want its order twice.
                    if not may_repeat and (
                        order := _find_unreported(session, side, symbol, quantity)
                    ):
                        self._unreported.open_receipt(order.id)
                        reporter.warn(
                            "This order went through for an earlier command, which was cut "
                            "short. It was not sent again."
                        )
                    elif isinstance(placed := place(session), Order):
                        order = placed
                        end_held_buys(session, replaced_in=symbol)
                    else:
                        order, is_held = _as_order(placed), True
                except GuardrailError as refusal:
                    _note_refusal(recorder, side, symbol, quantity or 0, refusal)
                    raise
                finally:
                    reporter.warn(*_protect_and_save(session, symbol, order, stop))
            is_reported = True
        finally:
            self._unreported.close_receipts(reported=is_reported)
        if order.ended and not order.filled:
            limit = (
                f" Its limit was ${format_price(order.limit_price)}." if order.limit_price else ""
            )
            raise RejectedError(
                f"The order for {symbol} was {order.status}, and nothing was traded.{limit}"
            )
        values = {each.name: getattr(order, each.name) for each in fields(order)}
        stops = tuple(each for each in recorder.state.stops(symbol) if not each.is_suspended)
        result = PlacedOrder(**values, stops=stops, is_held=is_held)
        if recorder.undelivered:
            what = "held for the owner" if is_held else "placed"
            raise UndeliveredError(f"The order was {what}. {recorder.undelivered}", result)
        return result

    def _session(self, *, lenient: bool) -> AbstractContextManager[OrderSession]:
        run, log = self.memory.run, self.settings.trade_log
        if run and "repair" in (run.state.phase, os.environ.get("MDMEM_PHASE")):
            raise MdmemError(
                "No order can be placed in a repair turn. Only write to the memory.",
                code="repair-turn",
            )
        snapshot = self.memory.latest()
        if run and (refusal := refusal_to_append(snapshot, snapshot.config, run.policy(), log)):
            raise MdmemError(
                f"This routine can't trade, since it can't add to {refusal}.", code="may-not-trade"
            )
        return order_session(self.memory, self.broker, self._unreported, lenient=lenient)


def checked_symbol(given: str) -> str:
    symbol = given.strip().removeprefix("$").upper()
    if not re.fullmatch(r"\^?[A-Z0-9][A-Z0-9./-]{0,24}", symbol):
        raise UsageError(
            f"{given[:40]!r} is not a symbol. Write it like AAPL or BRK.B.", code="bad-arguments"
        )
    return symbol


def checked_price(name: str, given: object) -> Decimal | None:
    """Reads the price of an option, if there is one, as an order may name it."""
    if given is None:
        return None
    with suppress(InvalidOperation):
        text = re.sub(r"^\$|,(?=\d{3}\b)", "", str(given).strip())
        if Decimal("0.0001") <= (price := Decimal(text)) < 10**7:
            return round_down(price)
    raise UsageError(
        f"The {name} is {str(given)[:40]!r}. Give a price, like 31.50.", code="bad-arguments"
    )


def _checked(symbol: str, quantity: int | None, reason: str) -> str:
    if quantity is not None and not 0 < quantity < 10**9:
        raise UsageError(
            f"The quantity is {quantity}. Give a whole number of shares, from 1 up.",
            code="bad-arguments",
        )
    if not reason.strip() or len(reason) > 10_000:
        raise UsageError(
            "Give a reason for the order, of at most 10,000 characters.", code="bad-arguments"
        )
    return checked_symbol(symbol)


def _as_order(held: OrderEvent) -> Order:
    order = Order(held.id, "buy", held.symbol, held.quantity, "limit", "open", held.time)
    return replace(order, limit_price=held.limit)


def _sentences(problems: Mapping[str, str]) -> list[str]:
    return [f"{symbol}: {problem}" for symbol, problem in problems.items()]


def _note_alerts(recorder: Recorder, problems: Mapping[str, str]) -> bool:
    """Records each problem once, for as long as it lasts. Tells whether any is new."""
    now, alerts = recorder.state.account.time, list(recorder.portfolio.alerts.values())
    for alert in (each for each in alerts if each.symbol not in problems):
        recorder.note(OrderEvent("cleared", now, alert.id, symbol=alert.symbol))
    new = [symbol for symbol in problems if all(each.symbol != symbol for each in alerts)]
    for symbol in new:
        recorder.note(OrderEvent("alerted", now, new_id(), symbol=symbol, reason=problems[symbol]))
    return bool(new)


def _find_unreported(
    session: OrderSession, side: Side, symbol: str, quantity: int | None
) -> Order | None:
    if quantity is None and session.sender.sellable(symbol):
        return None  # No earlier sale was one of all the shares, since some are left.
    return session.unreported.find(session.recorder, side, symbol, quantity)


def _note_refusal(
    recorder: Recorder, side: Side, symbol: str, quantity: int, refusal: GuardrailError
) -> None:
    event = OrderEvent("refused", recorder.state.account.time, new_id(), side=side, symbol=symbol)
    recorder.note(replace(event, quantity=quantity, rule=refusal.rule, reason=refusal.why))


def _sell(session: OrderSession, symbol: str, quantity: int | None, reason: str) -> Order:
    session.take_lease()
    free, state = session.sender.sellable(symbol), session.recorder.state
    if not 0 < (quantity or free) <= free:
        held = state.positions[symbol].quantity if symbol in state.positions else 0
        waiting = f", and another sale is waiting for {held - free} of them" if held > free else ""
        raise GuardrailError("long_only", f"The account holds {held} {symbol}{waiting}.")
    if state.positions[symbol].is_stock and is_dead(session.broker, symbol):
        raise RejectedError(f"The broker no longer trades {symbol}, so nothing was sent.")
    intent = session.sender.intent("sell", symbol, quantity or free, reason)
    if not state.account.market_open:
        return session.sender.defer(intent)
    session.unreported.open_receipt(intent.id)
    return session.sender.sell(intent)


def _protect_and_save(
    session: OrderSession, symbol: str, order: Order | None, stop: Decimal | None
) -> list[str]:
    """Sets missing stops and saves, whatever came of the order. Gives warnings for the caller."""
    recorder, is_fetched = session.recorder, False
    try:
        is_fetched = bool(recorder.fetch_state())
        problems = _sentences(protect(session, improve=False, after_order_in=symbol))
    except BrokerError as error:
        problems = [f"{error} The stops could not be checked: run `mdmem trade reconcile`."]
        if order and order.ended and not is_fetched:
            recorder.note_order(order)
            with suppress(BrokerError):
                if order.side == "buy":
                    protect_bought(session, order, stop)
    finally:
        if order:
            session.unreported.note_reported(recorder, order)
        recorder.save(is_last=True)
    others = (
        text
        for event, text in recorder.logged.values()
        if event.kind != "refused" and not (order and event.id == order.id)
    )
    return [*problems, *(f"Also logged: {text}" for text in others)]
