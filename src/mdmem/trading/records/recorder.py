"""Asks the broker what happened, and saves the journal, the trade log and the positions."""

from collections.abc import Callable
from dataclasses import replace

from mdmem.store.files.base import as_text
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.write.policy import is_blocked
from mdmem.store.write.transaction import Transaction
from mdmem.trading.brokers.base import Broker, Order
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.records.broker_state import BrokerState, order_event
from mdmem.trading.records.catch_up import fetch_state
from mdmem.trading.records.corporate_actions import Announcements
from mdmem.trading.records.journal import JOURNAL, OrderEvent, read_events, record, without_secrets
from mdmem.trading.records.portfolio import Portfolio
from mdmem.trading.records.positions_file import corrected, stated_holdings
from mdmem.trading.records.trade_log import entry_for
from mdmem.trading.settings import TradingSettings


class JournalChangedError(Exception):
    """Reports that another writer has added to the journal since it was read."""


class LeaseNeededError(Exception):
    """Reports that the order lock's lease could not be taken along with an intent."""


class Recorder:
    """Collects new events under the order lock, and holds them until `save`."""

    def __init__(
        self,
        memory: DeskMemory,
        broker: Broker,
        settings: TradingSettings,
        locks: LockSet | None = None,
    ) -> None:
        self._memory, self._broker, self._settings, self._locks = memory, broker, settings, locks
        self._unsaved: list[OrderEvent] = []
        self._announcements = Announcements(broker)
        self.logged: dict[str, tuple[OrderEvent, str]] = {}
        """Each event that has gone into the trade log, with a sentence on it, by its key."""
        self.corrections: list[str] = []
        """How the positions file differed from the broker."""
        self.undelivered: str | None = None
        self.state: BrokerState
        self.reread()

    @property
    def has_unsaved_events(self) -> bool:
        return bool(self._unsaved)

    def reread(self) -> None:
        snapshot = self._memory.latest()
        self._read = snapshot.node(JOURNAL)
        self.portfolio = Portfolio(
            self._broker.name, [*read_events(self._memory, snapshot), *self._unsaved]
        )

    def fetch_state(self) -> BrokerState:
        is_first = not self.portfolio.started
        self.state = fetch_state(self._broker, self._announcements, self.portfolio, self._unsaved)
        if is_first:
            self._take_over_stops()
        return self.state

    def _take_over_stops(self) -> None:
        """Keeps the stops that only the positions file has, when the desk starts on an account."""
        text = self._memory.latest().text_if_any(self._settings.positions) or ""
        levels = {
            symbol: level
            for symbol, (_, level) in stated_holdings(text).items()
            if symbol in self.state.positions and not self.state.stops(symbol)
            if level and level < self.state.positions[symbol].price
        }
        self._unsaved[:] = [
            replace(each, level=levels.get(each.symbol)) if each.kind == "adjusted" else each
            for each in self._unsaved
        ]
        self.reread()

    def note(self, event: OrderEvent) -> None:
        event = replace(event, account=self._broker.name)
        self.portfolio.add(event)
        self._unsaved.append(event)

    def note_order(self, order: Order) -> None:
        self.note(order_event(order))

    def save(
        self,
        intent: OrderEvent | None = None,
        check: Callable[[Transaction], None] | None = None,
        *,
        is_last: bool = False,
    ) -> None:
        """Saves what is new. `check` sees the tip that `intent` is to land on, and may raise.

        The last save frees the lease.
        """
        settings, locks = self._settings, self._locks
        intent = intent and replace(intent, account=self._broker.name)
        events = [*self._unsaved, *filter(None, [intent])]
        corrections: list[str] = []

        def plan(transaction: Transaction) -> None:
            if check:
                if transaction.tip.node(JOURNAL) != self._read:
                    raise JournalChangedError
                check(transaction)
            needs_lease = locks and intent and intent.kind == "intent" and not locks.is_settled
            if locks and needs_lease and not locks.lease_with_save():
                raise LeaseNeededError
            if locks and is_last:
                locks.release_with_save()
            log_events(transaction, events, self.portfolio, settings.trade_log)
            if not intent:
                corrections[:] = self._correct_positions(transaction)

        paths = [settings.trade_log] if intent else [settings.trade_log, settings.positions]
        if check:
            paths.append(settings.research_log)
        saved = self._memory.save(plan, paths)
        if saved.base.node(JOURNAL) == self._read:
            self._read = saved.snapshot.node(JOURNAL)
        if intent:
            self.portfolio.add(intent)
        for event in events:
            if item := entry_for(event, self.portfolio):
                self.logged[event.key] = event, item.sentence
        self.corrections += [f"{settings.positions} {each}" for each in corrections]
        self._unsaved.clear()
        self.undelivered = saved.undelivered

    def _correct_positions(self, transaction: Transaction) -> list[str]:
        path = self._settings.positions
        if is_blocked(transaction.tip, path):
            return ["is a link or a folder, so it was not corrected."]
        stored = as_text(path, transaction.read(path))
        portfolio = self.portfolio
        reasons = {symbol: each.reason for symbol, each in portfolio.carried.items()}
        reasons |= {e.symbol: e.reason for e in portfolio.intents.values() if e.side == "buy"}
        names = {symbol: portfolio.names(symbol) for symbol in self.state.positions}
        theses = {
            symbol: transaction.redacted(path, next(filter(None, map(reasons.get, each[::-1])), ""))
            for symbol, each in names.items()
        }
        text, differences = corrected(stored.text, self.state, theses, names)
        if text != stored.text:
            transaction.put(path, stored.encode(text))
            transaction.report.wrote.add(path)
            transaction.message = (
                transaction.message or "Bring the positions into line with the broker"
            )
        return differences


def log_events(
    transaction: Transaction, events: list[OrderEvent], portfolio: Portfolio, trade_log: str
) -> None:
    """Adds the events to the journal, and in the same commit their entries to the trade log."""
    titles = []
    record(transaction, events)
    for event in events:
        if item := entry_for(without_secrets(transaction, event), portfolio):
            # The reason for a fill is its intent's, which the portfolio may have as it was typed.
            item.facts["Reason"] = transaction.redacted(trade_log, str(item.facts["Reason"]))
            transaction.append(trade_log, item.text, item.title, event.key, own=True)
            transaction.report.wrote.add(trade_log)
            titles.append(item.title)
    if events:
        last = events[-1]
        what = f"Desk: {last.kind} {'stop' if last.type == 'stop' else last.side} {last.symbol}"
        what = what if last.symbol else "Bring the books up to date"
        transaction.message = transaction.subject("; ".join(titles) or what)
