"""What the desk needs of a broker. Money is decimal, and shares are whole."""

import datetime as dt
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal, Protocol

from mdmem.errors import MdmemError

CENT = Decimal("0.01")

Side = Literal["buy", "sell"]


class RejectedError(MdmemError):
    """The broker refused a request, and nothing happened."""


@dataclass(frozen=True, slots=True)
class Account:
    cash: Decimal
    equity: Decimal
    market_open: bool


@dataclass(frozen=True, slots=True)
class Position:
    symbol: str
    quantity: int
    entry_price: Decimal
    price: Decimal


@dataclass(frozen=True, slots=True)
class Quote:
    symbol: str
    price: Decimal
    closes: tuple[Decimal, ...]
    """Of the latest sessions that have ended, oldest first."""


@dataclass(frozen=True, slots=True)
class Request:
    """An order at the market or, with `trail_percent`, a good-till-cancelled trailing stop."""

    client_id: str
    """The broker takes each id once, which makes a retry safe."""
    side: Side
    symbol: str
    quantity: int
    trail_percent: Decimal | None = None


@dataclass(frozen=True, slots=True)
class Order:
    id: str
    side: Side
    symbol: str
    quantity: int
    status: Literal["open", "filled", "cancelled"]
    trail_percent: Decimal | None = None
    stop_price: Decimal | None = None
    fill_price: Decimal | None = None
    filled_on: dt.date | None = None


class Broker(Protocol):
    def account(self) -> Account: ...

    def positions(self) -> list[Position]: ...

    def quote(self, symbol: str) -> Quote: ...

    def orders(self) -> list[Order]:
        """Every order, oldest first."""

    def submit(self, request: Request) -> Order:
        """Places an order, or gives the one that already has its client id."""

    def cancel(self, order_id: str) -> None: ...
