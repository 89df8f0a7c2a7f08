"""The desk: buying, selling and reconciling, one at a time and by the rules."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from mdmem.document.entry import without_markers
from mdmem.errors import MdmemError, UndeliveredError, UsageError
from mdmem.run.recovery import is_unrecovered
from mdmem.store.holder import Holder
from mdmem.store.locks import Locks
from mdmem.store.permissions import refusal_to_append
from mdmem.store.stage import Stage, new_id
from mdmem.store.write import sync
from mdmem.trading import guardrails
from mdmem.trading.broker import Broker, BrokerError, Order, RejectedError, Shares, Side
from mdmem.trading.clerk import Clerk, OvertakenError
from mdmem.trading.dealer import Dealer
from mdmem.trading.guardrails import Buy, Commitment, RefusedError
from mdmem.trading.halts import halts_here
from mdmem.trading.journal import JOURNAL, Event
from mdmem.trading.office import Office
from mdmem.trading.receipts import Receipts
from mdmem.trading.settings import Settings, check_kind, read_settings

_LOCK_WAIT = 300


@dataclass(frozen=True, slots=True)
class Reconciliation:
    differences: tuple[str, ...]
    """What the memory lacked or had wrong, and what was done by the stop rules."""
    problems: tuple[str, ...]
    """What could not be put right."""


@dataclass(slots=True)
class _Shift:
    """One holding of the order lock."""

    settings: Settings
    clerk: Clerk
    dealer: Dealer
    locks: Locks
    recovered: list[Order]
    """The orders that an earlier command sent, and did not live to report."""


_Placing = Callable[[_Shift, str, Shares, str], Order]


class Desk:
    def __init__(self, office: Office, broker: Broker, settings: Settings) -> None:
        self.office, self.broker, self.settings = office, broker, settings
        self._receipts = Receipts(office.home.repo.private / "receipts")

    def buy(self, symbol: str, quantity: int, reason: str) -> Order:
        """Buys at the market if every rule allows it, and sets a stop."""
        return self._order("buy", symbol, quantity, reason, self._buy)

    def sell(self, symbol: str, quantity: int | None, reason: str) -> Order:
        """Sells some shares, or all. While the market is closed, the sale waits for the open."""
        return self._order("sell", symbol, quantity, reason, self._sell)

    def reconcile(self) -> Reconciliation:
        """Brings the memory into line with the broker, and the stops into line with the rules."""
        with self._shift() as shift:
            shift.clerk.save()
            found = list(shift.clerk.corrections)
            problems = shift.dealer.protect(improve=True)
            if shift.clerk.has_news:
                shift.clerk.save()
        problems += list(_unprotected(shift, problems))
        done = Reconciliation((*shift.clerk.told, *found), tuple(problems))
        if shift.clerk.undelivered:
            raise UndeliveredError(shift.clerk.undelivered, done)
        return done

    def _order(
        self, side: Side, symbol: str, quantity: int | None, reason: str, place: _Placing
    ) -> Order:
        symbol = checked_symbol(symbol)
        if quantity is not None and not 0 < quantity < 10**9:
            raise UsageError(
                f"The quantity is {quantity}. Give a whole number of shares, from 1 up."
            )
        if not reason.strip() or len(reason) > 10_000:
            raise UsageError("Give a reason for the order, of at most 10,000 characters.")
        order = None
        try:
            order, undelivered = self._place(side, symbol, quantity, reason, place)
        finally:
            self._receipts.close(given=order is not None)
        if order.ended and not order.filled:
            raise RejectedError(
                f"The order for {symbol} was {order.status}, and nothing was traded."
            )
        if undelivered:
            raise UndeliveredError(f"The order was placed. {undelivered}", order)
        return order

    def _place(
        self, side: Side, symbol: str, quantity: int | None, reason: str, place: _Placing
    ) -> tuple[Order, str | None]:
        with self._shift() as shift:
            clerk = shift.clerk
            try:
                # Whoever repeats a command that seemed to fail does not want its order twice.
                same = (
                    each for each in shift.recovered if (each.side, each.symbol) == (side, symbol)
                )
                if order := next(
                    (each for each in same if quantity in (None, each.quantity)), None
                ):
                    self._receipts.owe(order.id)
                    self.office.home.warnings.append(
                        "This order had gone through before an earlier command was cut short. It "
                        "was not sent again."
                    )
                else:
                    order = place(shift, symbol, quantity or shift.dealer.sellable(symbol), reason)
            except RefusedError as refusal:
                now = clerk.standing.account.time
                clerk.note(
                    Event(
                        "refused",
                        now,
                        new_id(),
                        "",
                        side,
                        symbol,
                        quantity=quantity or 0,
                        rule=refusal.rule,
                        reason=refusal.why,
                    )
                )
                raise
            finally:
                self._close(shift, symbol)
        return order, clerk.undelivered

    def _close(self, shift: _Shift, symbol: str) -> None:
        """Whatever came of an order, the stops are put right and the result is saved."""
        warnings = self.office.home.warnings
        try:
            shift.clerk.look()
            warnings += shift.dealer.protect(improve=False, after_order_in=symbol)
        except BrokerError as error:
            warnings.append(f"{error} The stops could not be checked: run `mdmem trade reconcile`.")
        finally:
            shift.clerk.save()

    def _buy(self, shift: _Shift, symbol: str, quantity: Shares, reason: str) -> Order:
        clerk, rules = shift.clerk, shift.settings
        if rules.require_research:
            check_kind(self.office.latest().config, rules, "research_log")
        self._check_leave(shift)
        while True:
            standing = clerk.standing
            guardrails.check_market(standing, symbol, self.broker.is_stock(symbol))
            price, committed = self.broker.price(symbol), self._committed(shift)
            facts = partial(Buy, symbol, int(quantity), price, standing, clerk.books, committed)
            check = partial(_check_on_tip, facts, rules)
            intent = shift.dealer.intent("buy", symbol, quantity, reason, price=price)
            self._receipts.owe(intent.id)
            try:
                return shift.dealer.buy(intent, check, partial(self._check_leave, shift))
            except OvertakenError:  # The lock is not what keeps to the limits: this is.
                clerk.reread()
                clerk.look()
                self._check_leave(shift)

    def _sell(self, shift: _Shift, symbol: str, quantity: Shares, reason: str) -> Order:
        held = shift.dealer.sellable(symbol)
        if not 0 < quantity <= held:
            raise RefusedError(
                "long_only",
                f"The account has {held} {symbol} to sell"
                + f", not {quantity}" * bool(quantity)
                + ".",
            )
        intent = shift.dealer.intent("sell", symbol, quantity, reason)
        self._receipts.owe(intent.id)
        return shift.dealer.sell(intent)

    def _check_leave(self, shift: _Shift) -> None:
        """Whether the desk may buy at all. It is asked again just before the order is sent."""
        guardrails.check_halt(halts_here(self.office))
        home, session = self.office.home, self.office.session
        if home.obstacle:
            raise RefusedError(
                "saved_intent",
                f"A buy has to be on the remote before it is sent, and {home.obstacle}.",
            )
        if lost := shift.locks.lost() | (session.locks.lost() if session else set()):
            raise RefusedError("order_lock", f"The lock on {min(lost)} was lost.")

    def _committed(self, shift: _Shift) -> list[Commitment]:
        def cost(order: Order) -> Decimal:
            if order.amount:
                return order.amount
            return order.unfilled * (order.limit_price or self.broker.price(order.symbol))

        intents = (each for each in shift.clerk.books.unresolved.values() if each.side == "buy")
        return [
            *(
                Commitment(each.symbol, cost(each))
                for each in shift.clerk.standing.open_orders("buy")
            ),
            *(
                Commitment(each.symbol, each.quantity * (each.price or Decimal(0)))
                for each in intents
            ),
        ]

    @contextmanager
    def _shift(self) -> Iterator[_Shift]:
        """Takes the order lock, and finds out what has happened since it was last held."""
        home = self.office.home
        self._check_permission()
        locks = Locks(home, Holder.here(new_id(), "an order"), [JOURNAL])
        with home.impatiently():
            try:
                locks.acquire(_LOCK_WAIT, partial(is_unrecovered, home))
                sync(home)
                settings = read_settings(home.repo.snapshot(home.tip()).config)
                clerk = Clerk(self.office, self.broker, settings)
                unreported = clerk.books.unreported() | self._receipts.never_given()
                standing = clerk.look()
                recovered = [
                    order
                    for order in standing.orders
                    if order.id in unreported
                    and (order.filled or not order.ended)
                    and order.submitted.date() == standing.account.time.date()
                ]
                known = {*clerk.books.unresolved, *(order.id for order in recovered)}
                self._receipts.forget(self._receipts.never_given() - known)
                yield _Shift(
                    settings, clerk, Dealer(self.broker, clerk, settings), locks, recovered
                )
            finally:
                with suppress(MdmemError):
                    locks.release()

    def _check_permission(self) -> None:
        session, log = self.office.session, self.settings.trade_log
        if session and "repair" in (session.terms.phase, os.environ.get("MDMEM_PHASE")):
            raise MdmemError("No order can be placed in a repair turn. Only write to the memory.")
        memory = self.office.latest()
        if session and (refusal := refusal_to_append(memory, memory.config, session.writer(), log)):
            raise MdmemError(f"This routine can't trade, since it can't add to {log}: {refusal}.")


def checked_symbol(given: str) -> str:
    symbol = given.strip().removeprefix("$").upper()
    if not re.fullmatch(r"\^?[A-Z0-9][A-Z0-9./-]{0,24}", symbol):
        raise UsageError(f"{given[:40]!r} is not a symbol. Write it like AAPL or BRK.B.")
    return symbol


def _check_on_tip(facts: Callable[[list[str]], Buy], rules: Settings, stage: Stage) -> None:
    """The research is read from the commit that is being made, so that it is saved with the buy."""
    entries = stage.log(rules.research_log).entries() if stage.read(rules.research_log) else []
    today = [without_markers(each.text) for each in entries if each.date == stage.today]
    guardrails.check_buy(facts(today), rules)


def _unprotected(shift: _Shift, problems: list[str]) -> Iterator[str]:
    """The positions that the stop rules have no hold on."""
    standing = shift.clerk.standing
    for symbol, position in standing.positions.items():
        sales = (each for each in standing.open_orders("sell", symbol) if each.type != "limit")
        bare = int(position.quantity - sum(each.unfilled for each in sales))
        if not position.is_stock or position.quantity < 0:
            yield f"{symbol} is not a long position in a stock, so the desk does not look after it."
        elif bare > 0 and not any(each.startswith(f"{symbol}:") for each in problems):
            yield f"{symbol}: {bare} shares have no stop, because a limit order holds them."
