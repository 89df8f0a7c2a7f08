"""Simulates a broker. Its account is a log of requests in the repo, so any clone has it."""

import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal

from mdmem import clock
from mdmem.document.entry import without_markers
from mdmem.document.markdown.tables import cells
from mdmem.errors import MdmemError, UsageError
from mdmem.redaction.redact import REDACTED
from mdmem.routines.nyse import NEW_YORK, closing_time
from mdmem.store.git.objects import TreeEntry
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.transaction import Transaction
from mdmem.trading.brokers.base import (
    Account,
    Bar,
    Broker,
    Close,
    CorporateAction,
    Order,
    OrderRequest,
    Position,
    RejectedError,
    Side,
    Transfer,
)
from mdmem.trading.brokers.registry import SIMULATED
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.records.journal import OrderEvent, is_kind, read_events, upgrade_notice
from mdmem.trading.simulator.account import SimulatedAccount
from mdmem.trading.simulator.prices import Prices, has_closed

REQUESTS = "runs/simulated-broker.md"

_HEADER = b"""# Simulated broker

Every request that it accepted. The account is worked out from these and the prices.

| Date | Request | Symbol | Shares | Stop | Order |
|---|---|---|---|---|---|
"""
_STALE = dt.timedelta(days=7)

_Row = tuple[dt.datetime, OrderRequest | str]
"""When an order was placed, or the one with this id was cancelled."""


class SimulatedBroker(Broker):
    """Fills orders from daily prices, and never shows one that the clock has not reached."""

    def __init__(self, memory: DeskMemory, prices: Prices, cash: Decimal) -> None:
        self._memory, self._cash = memory, cash
        self.name, self._prices = SIMULATED, prices
        self._upgrade_notice: str | None = None
        self._read: tuple[TreeEntry | None, list[_Row]] = None, []
        self._replayed: tuple[object, SimulatedAccount] | None = None

    def account(self) -> Account:
        account, now = self._account(), _now()
        return Account(account.cash, account.equity(now), self._prices.is_open(now), now)

    def positions(self) -> list[Position]:
        return self._account().positions(_now())

    def price(self, symbol: str) -> Decimal:
        bar = self._prices.latest(symbol, now := _now())
        if now.date() - bar.date > _STALE:
            raise self._prices.no_price(symbol, now)
        return bar.close

    def bars(self, symbol: str, since: dt.date) -> list[Bar]:
        bars = self._prices.known(symbol, now := _now(), since)
        return [bar for bar in bars if has_closed(bar.date, now)]

    def corporate_actions(self, symbols: Sequence[str], since: dt.date) -> list[CorporateAction]:
        return [
            CorporateAction(f"split-{each.date}", "split", each.symbol, each.date, ratio=each.ratio)
            for each in self._prices.splits
            if each.symbol in symbols and since <= each.date <= _now().date()
        ]

    def equity_closes(self, since: dt.date) -> list[Close]:
        rows, now = self._rows(self._memory.latest()), _now()
        days = (day for day in self._prices.days if day >= since and has_closed(day, now))
        ends = (dt.datetime.combine(day, closing_time(day), NEW_YORK) for day in days)
        eve = self._prices.days[0] - dt.timedelta(days=1)
        initial = [Close(eve, self._cash)] if since <= eve < now.date() else []
        return initial + [Close(end.date(), self._replay(rows, end).equity(end)) for end in ends]

    def transfers(self, since: dt.date) -> list[Transfer]:
        return []  # It has only the cash that it started with.

    def is_stock(self, symbol: str) -> bool:
        return symbol[:1].isalpha() and "/" not in symbol

    def not_ready(self) -> str | None:
        self._rows(self._memory.latest())
        return self._upgrade_notice or self.why_no_prices()

    def why_no_prices(self) -> str | None:
        first, last = self._prices.days[0], self._prices.days[-1]
        if first <= _now().date() <= last:
            return None
        return (
            f"The simulated broker has prices only from {first} to {last}, so it can't trade "
            "today. Try the desk with `mdmem trade replay`, or set `prices` or `broker` under "
            "[trading]."
        )

    def benchmark(self, symbol: str) -> tuple[list[str], str]:
        if symbol in self._prices.symbols:
            return [symbol], symbol
        return self._prices.symbols, "equal parts of the simulated broker's stocks"

    def orders(self, since: dt.datetime) -> list[Order]:
        orders = self._account().orders.values()
        return [each for each in orders if each.status == "open" or each.submitted >= since]

    def find(self, order_id: str) -> Order | None:
        return self._account().orders.get(order_id)

    def submit(self, request: OrderRequest) -> Order:
        def place(account: SimulatedAccount) -> list[object] | None:
            if request.id in account.orders:
                return None
            account.submit(request, _now())
            stop = f"{request.trail_percent}%" if request.trail_percent else request.stop_price
            return [request.side, request.symbol, request.quantity, stop or "", request.id]

        return self._record(place).orders[request.id]

    def cancel(self, order_id: str) -> None:
        def withdraw(account: SimulatedAccount) -> list[object] | None:
            order = account.orders.get(order_id)
            return (
                ["cancel", order.symbol, "", "", order_id]
                if order and order.status == "open"
                else None
            )

        self._record(withdraw)

    def _record(
        self, request: Callable[[SimulatedAccount], list[object] | None]
    ) -> SimulatedAccount:
        """Checks a request and saves it in one step. The desk's save of the result delivers it."""

        def plan(transaction: Transaction) -> SimulatedAccount:
            rows, now = self._rows(transaction.tip), _now()
            if rows and (last := rows[-1][0]) > now:
                raise RejectedError(f"The account has orders up to {last}. Set a later clock.")
            account = self._replay(rows, now)
            if row := request(account):
                transaction.files[REQUESTS] = transaction.read(REQUESTS) or _HEADER
                text = " | ".join(map(str, [now.isoformat(), *row]))
                entry = transaction.find_entry(
                    REQUESTS, transaction.append(REQUESTS, f"| {text} |", own=True)
                )
                if not entry or not _row(entry.text):
                    raise RejectedError(f"The request could not be read back from {REQUESTS}.")
                transaction.message = f"Simulated broker: {'stop' if row[3] else row[0]} {row[1]}"
            return account

        return self._memory.save(plan, later=True).value

    def _account(self) -> SimulatedAccount:
        rows, now = self._rows(self._memory.latest()), _now()
        if not self._replayed or self._replayed[0] != (self._read[0], now):
            self._replayed = (self._read[0], now), self._replay(rows, now)
        return self._replayed[1]

    def _rows(self, snapshot: Snapshot) -> list[_Row]:
        if self._read[0] != (node := snapshot.node(REQUESTS)):
            self._read = node, sorted(self._read_rows(snapshot), key=lambda row: row[0])
        return self._read[1]

    def _read_rows(self, snapshot: Snapshot) -> list[_Row]:
        rows: list[_Row] = []
        events: dict[tuple[str, str], OrderEvent] = {}
        self._upgrade_notice = None
        for entry, row in self._memory.records(snapshot, REQUESTS, lambda e: (e, _row(e.text))):
            place = f"{entry.path}, line {entry.line}"
            if row and row[1] is not None:
                rows.append((row[0], row[1]))
            elif row:
                self._upgrade_notice = upgrade_notice(place)
                self._memory.home.reporter.warn(self._upgrade_notice)
            elif REDACTED in entry.text:
                events = events or {(e.kind, e.id): e for e in read_events(self._memory, snapshot)}
                rows += _from_journal(entry.text, events, rows[-1][0] if rows else None)
            else:
                message = f"{place}, is not a request. Restore the file with git."
                raise MdmemError(message, code="damaged-record")
        return rows

    def _replay(self, rows: list[_Row], now: dt.datetime) -> SimulatedAccount:
        account = SimulatedAccount(self._prices, self._cash)
        for when, request in (row for row in rows if row[0] <= now):
            try:
                if isinstance(request, str):
                    account.cancel(request, when)
                else:
                    account.submit(request, when)
            except RejectedError as error:
                # Two offline clones may each have sold the same shares. No buy is made offline.
                # A later release's request may have paid for a buy, which must not block sales.
                is_buy = isinstance(request, OrderRequest) and request.side == "buy"
                if is_buy and not self._upgrade_notice:
                    raise UsageError(
                        f"The buy of {when:%Y-%m-%d} is no longer possible: {error} Put `cash` "
                        "and `prices` under [trading] back as they were.",
                        code="bad-config",
                    ) from None
        account.advance(now)
        return account


def _now() -> dt.datetime:
    return clock.now(NEW_YORK).replace(microsecond=0)


def _row(text: str) -> tuple[dt.datetime, OrderRequest | str | None] | None:
    """Parses a row, and ignores further columns. A later release's request is given as None."""
    try:
        when, action, symbol, count, stop, order_id = cells(without_markers(text))[:6]
        time = dt.datetime.fromisoformat(when).astimezone(NEW_YORK)
        if action == "cancel":
            return time, order_id
        if action not in ("buy", "sell"):
            return (time, None) if is_kind(action) else None
        side: Side = "buy" if action == "buy" else "sell"
        number = Decimal(stop.removesuffix("%")) if stop else None
        trail, level = (number, None) if "%" in stop else (None, number)
        return time, OrderRequest(order_id, side, symbol, int(count), trail, level)
    except (ValueError, ArithmeticError):
        return None


def _from_journal(
    text: str, events: dict[tuple[str, str], OrderEvent], earliest: dt.datetime | None
) -> Iterator[_Row]:
    """Rebuilds the log's rows from the journal, as the first release could redact their numbers."""
    for line in without_markers(text).splitlines():
        if len(row := cells(line)) != 6:
            continue
        is_cancel, order_id = row[1] == "cancel", row[5]
        if event := events.get(("ended" if is_cancel else "intent", order_id)):
            side: Side = "buy" if event.side == "buy" else "sell"
            stop = (event.trail, event.level) if event.type == "stop" else (None, None)
            request = OrderRequest(order_id, side, event.symbol, event.quantity, *stop)
            earliest = max(event.time, earliest or event.time)
            yield earliest, order_id if is_cancel else request
