"""The simulated broker. Its account is a log of requests in the repo, so any clone has it."""

import datetime as dt
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal

from mdmem import clock
from mdmem.document.blocks import cells
from mdmem.document.entry import without_markers
from mdmem.document.log import Log
from mdmem.errors import MdmemError
from mdmem.memory.access import Access
from mdmem.store.stage import Stage
from mdmem.trading.book import Book
from mdmem.trading.broker import CENT, Account, Order, Position, Quote, RejectedError, Request, Side
from mdmem.trading.prices import CLOSE, NEW_YORK, Prices

JOURNAL = "runs/simulated-broker.md"

_HEADER = b"""# Simulated broker

Every request that it accepted. The account is worked out from these and the prices.

| Date | Request | Symbol | Shares | Trail % | Order |
|---|---|---|---|---|---|
"""
_SESSIONS_QUOTED = 10


class SimulatedBroker:
    def __init__(self, opened: Access) -> None:
        self._opened = opened
        self._prices = Prices()
        self._now = clock.now(NEW_YORK)

    def account(self) -> Account:
        book = self._book()
        value = sum(each.price * each.quantity for each in self._positions(book))
        return Account(book.cash, book.cash + value, self._prices.is_open(self._now))

    def positions(self) -> list[Position]:
        return self._positions(self._book())

    def quote(self, symbol: str) -> Quote:
        price, now = self._prices.price(symbol, self._now), self._now
        bars = self._prices.known(symbol, now)
        ended = [bar.close for bar in bars if bar.date < now.date() or now.time() >= CLOSE]
        return Quote(symbol, price, tuple(ended[-_SESSIONS_QUOTED:]))

    def orders(self) -> list[Order]:
        return list(self._book().orders.values())

    def submit(self, request: Request) -> Order:
        def place(book: Book) -> list[object] | None:
            if request.client_id in book.orders:
                return None
            book.submit(request, self._now)
            trail = request.trail_percent or ""
            return [request.side, request.symbol, request.quantity, trail, request.client_id]

        return self._record(place).orders[request.client_id]

    def cancel(self, order_id: str) -> None:
        def withdraw(book: Book) -> list[object]:
            book.cancel(order_id, self._now)
            return ["cancel", book.orders[order_id].symbol, "", "", order_id]

        self._record(withdraw)

    def _record(self, request: Callable[[Book], list[object] | None]) -> Book:
        """Checks a request against the tip and saves it in one step, so that none can race."""

        def plan(stage: Stage) -> Book:
            stage.files[JOURNAL] = stage.read(JOURNAL) or _HEADER
            book, latest = self._replay(stage.log(JOURNAL))
            if latest and latest > self._now:
                raise RejectedError(f"The account has orders up to {latest}. Set a later clock.")
            if row := request(book):
                when = self._now.isoformat(timespec="seconds")
                stage.append(JOURNAL, f"| {' | '.join(map(str, [when, *row]))} |", own=True)
                stage.message = f"Simulated broker: {'stop' if row[3] else row[0]} {row[1]}"
            return book

        return self._opened.save(plan).value

    def _book(self) -> Book:
        return self._replay(self._opened.latest().log(JOURNAL))[0]

    def _replay(self, journal: Log) -> tuple[Book, dt.datetime | None]:
        """The account now, and the time of the latest request, which may be after now."""
        book, latest = Book(self._prices), None
        for entry in journal.entries():
            try:
                when, action, symbol, shares, trail, order_id = cells(without_markers(entry.text))
                then = dt.datetime.fromisoformat(when)
                latest = max(then, latest or then)
                # Two clones that were both offline may each have sold the same shares.
                with suppress(RejectedError):
                    if then <= self._now and action == "cancel":
                        book.cancel(order_id, then)
                    elif then <= self._now:
                        side: Side = "buy" if action == "buy" else "sell"
                        percent = Decimal(trail) if trail else None
                        book.submit(Request(order_id, side, symbol, int(shares), percent), then)
            except (ValueError, TypeError, ArithmeticError):
                raise MdmemError(
                    f"{JOURNAL}, line {entry.line}, is not a request. Restore it with git."
                ) from None
        book.advance(self._now)
        return book, latest

    def _positions(self, book: Book) -> list[Position]:
        return [
            Position(symbol, n, (cost / n).quantize(CENT), self._prices.price(symbol, self._now))
            for symbol, (n, cost) in sorted(book.holdings.items())
        ]
