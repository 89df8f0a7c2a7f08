"""Defines what the desk needs of a broker. Money is decimal."""

import datetime as dt
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any, ClassVar, Literal, NamedTuple

from mdmem import clock
from mdmem.errors import MdmemError, UsageError

CENT = Decimal("0.01")

Side = Literal["buy", "sell"]
Shares = int | Decimal
"""The desk trades whole shares. A person may have bought a fraction."""


class BrokerError(MdmemError):
    """Reports that the broker did not answer, or not with something that can be read."""

    code = "broker-failed"


class RejectedError(BrokerError):
    """Reports that the broker refused a request, and that nothing happened."""

    code = "broker-rejected"


@dataclass(frozen=True, slots=True)
class Account:
    """Holds an account's money, and the state of the market."""

    cash: Decimal
    equity: Decimal
    market_open: bool
    time: dt.datetime
    """By the broker's clock, in New York."""


@dataclass(frozen=True, slots=True)
class Position:
    """Holds the shares of one symbol. A short position has a negative quantity."""

    symbol: str
    quantity: Shares
    entry_price: Decimal
    price: Decimal
    is_stock: bool = True
    is_priced: bool = True
    """If not, `price` only stands in for one, and nothing may be decided by it."""

    @property
    def change(self) -> Decimal:
        """Gives the gain since the entry, in percent."""
        return (self.price / self.entry_price - 1) * 100 if self.entry_price else Decimal(0)


class Close(NamedTuple):
    """Holds a price, or the equity, at the end of a day's session."""

    date: dt.date
    value: Decimal


class Bar(NamedTuple):
    """Holds one day's prices of one symbol."""

    date: dt.date
    open: Decimal
    high: Decimal
    low: Decimal
    close: Decimal
    volume: int | None = None


@dataclass(frozen=True, slots=True)
class CorporateAction:
    """Describes what a company did to each of its shares."""

    id: str
    kind: Literal["split", "rename", "spin_off", "merger", "removal", "other"]
    """A stock dividend is a split. A removal ends the shares, for `cash` or for nothing."""
    symbol: str
    date: dt.date
    """The first day on which the prices show it."""
    new_symbol: str = ""
    """That of the shares which it gives. By default it is `symbol`."""
    ratio: Decimal = Decimal(1)
    """How many shares it gives for one. Only a spin-off leaves the old ones too."""
    cash: Decimal = Decimal(0)
    """What it pays for one share."""


class Transfer(NamedTuple):
    """Holds a deposit, or with a negative amount a withdrawal."""

    date: dt.date
    amount: Decimal | None
    """None if shares were moved, and the broker gives no value for them."""


@dataclass(frozen=True, slots=True)
class Story:
    """Holds one item of news."""

    time: dt.datetime
    headline: str
    summary: str
    source: str
    url: str | None
    symbols: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class OrderRequest:
    """Asks for an order for today or, with a trail or a stop price, for a lasting stop."""

    id: str
    """Our own. The broker takes each id once, which makes a retry safe."""
    side: Side
    symbol: str
    quantity: Shares
    trail_percent: Decimal | None = None
    stop_price: Decimal | None = None
    limit_price: Decimal | None = None
    """The most that a buy may pay. Without it, the order is at the market."""

    @property
    def is_stop(self) -> bool:
        return bool(self.trail_percent or self.stop_price)


@dataclass(frozen=True, slots=True)
class Order:
    """Holds an order as the broker has it."""

    id: str
    """The client order id."""
    side: Side
    symbol: str
    quantity: Shares
    type: Literal["market", "limit", "stop"]
    status: Literal["open", "filled", "cancelled", "rejected"]
    """One that was cancelled may still have filled in part."""
    submitted: dt.datetime
    ended: dt.datetime | None = None
    filled: Shares = 0
    fill_price: Decimal | None = None
    trail_percent: Decimal | None = None
    stop_price: Decimal | None = None
    limit_price: Decimal | None = None
    amount: Decimal | None = None
    """For an order that names dollars in place of shares."""
    expires_today: bool = False
    is_ending: bool = False
    """A cancel has been asked for, and has not taken effect."""
    is_deferred: bool = False
    """The desk is holding it back until the market is open."""
    is_suspended: bool = False
    """It holds its shares, but can't fill."""
    expires: dt.date | None = None
    """The day on which the broker will end a lasting order."""

    @property
    def is_stop(self) -> bool:
        return self.type == "stop" and self.side == "sell"

    @property
    def unfilled(self) -> Shares:
        return max(self.quantity - self.filled, 0)


@dataclass(frozen=True, slots=True)
class BrokerSetup:
    """Holds a broker's settings. Refuses a live account unless the environment allows that too."""

    name: str
    """The value of `broker` under `[trading]`."""
    live: bool = False
    """Whether to trade real money. A broker that has no such account raises a UsageError."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The table `[trading.NAME]`, which the broker itself checks."""

    def __post_init__(self) -> None:
        if self.live and os.environ.get("MDMEM_LIVE_TRADING") != "1":
            raise UsageError(
                "mdmem.toml has live = true, which trades real money. That also needs "
                "MDMEM_LIVE_TRADING=1 where mdmem runs. Set it, or go back to live = false.",
                code="live-not-allowed",
            )
        if self.live and clock.is_set():
            message = "Live trading can't go by a set clock. Unset MDMEM_NOW."
            raise UsageError(message, code="live-not-allowed")


class Broker(ABC):
    """Gives access to one account. Each method may raise a BrokerError. Times are in New York."""

    variables: ClassVar[Sequence[str]] = ()
    """The environment variables with its keys. No agent gets them, and they are redacted."""
    optional_variables: ClassVar[Sequence[str]] = ()
    """The others that it reads if they are set. `connect` forwards them to the MCP server."""

    def __init__(self, setup: BrokerSetup) -> None:
        self.name = account_name(setup.name, setup.live)

    @abstractmethod
    def account(self) -> Account: ...

    @abstractmethod
    def positions(self) -> list[Position]: ...

    @abstractmethod
    def price(self, symbol: str) -> Decimal:
        """Gives the latest price, or raises a RejectedError for an unknown symbol."""

    @abstractmethod
    def bars(self, symbol: str, since: dt.date) -> list[Bar]:
        """Lists each session that has ended, oldest first, adjusted for the splits so far."""

    @abstractmethod
    def equity_closes(self, since: dt.date) -> list[Close]:
        """Lists the account's equity at the end of each session, oldest first."""

    @abstractmethod
    def transfers(self, since: dt.date) -> list[Transfer]:
        """Lists the deposits and withdrawals, which the review must not count as gains."""

    @abstractmethod
    def is_stock(self, symbol: str) -> bool:
        """Tells whether a symbol is that of a stock for which the broker still takes orders."""

    @abstractmethod
    def orders(self, since: dt.datetime) -> list[Order]:
        """Lists the open orders, and all that were submitted since then, oldest first."""

    @abstractmethod
    def find(self, order_id: str) -> Order | None:
        """Finds an order by the id of its request. Gives None only if there surely is none."""

    @abstractmethod
    def submit(self, request: OrderRequest) -> Order:
        """Places an order, or gives the one that has its id.

        After any error but a RejectedError, the order may or may not have been placed.
        """

    @abstractmethod
    def cancel(self, order_id: str) -> None:
        """Asks for an order to be cancelled. It may end later, or fill first."""

    def corporate_actions(self, symbols: Sequence[str], since: dt.date) -> list[CorporateAction]:
        """Lists what these companies have done to their shares from that day on, or will do."""
        return []

    def news(self, symbols: Sequence[str], since: dt.datetime, limit: int) -> list[Story]:
        """Lists the latest stories since then, newest first."""
        return []

    def not_ready(self) -> str | None:
        """Says why nothing can be bought now, and what to do. Sales and stops still go out."""
        return None

    def benchmark(self, symbol: str) -> tuple[list[str], str]:
        """Gives the symbols that make up the benchmark in equal parts, and a name for them."""
        return [symbol], symbol

    def close(self) -> None:  # noqa: B027
        """Frees the connection, at the end of a command."""


def account_name(broker: str, live: bool) -> str:
    """Gives an account's name in the journal, which keeps each account's orders apart."""
    return broker if broker == "simulated" else f"{broker}-{'live' if live else 'paper'}"


def closes(broker: Broker, symbol: str, since: dt.date) -> list[Close]:
    return [Close(bar.date, bar.close) for bar in broker.bars(symbol, since)]


def shares(value: Decimal | int | str) -> Shares:
    number = Decimal(value)
    return int(number) if number == number.to_integral_value() else number.normalize()


def tick(price: Decimal) -> Decimal:
    """Gives the smallest step in which a price is quoted."""
    return CENT if price >= 1 else Decimal("0.0001")


def round_up(price: Decimal) -> Decimal:
    """Returns the lowest price that an order may name, at or above `price`."""
    return price.quantize(tick(price), ROUND_CEILING)


def round_down(price: Decimal) -> Decimal:
    """Returns the highest price that an order may name, at or below `price`."""
    return price.quantize(tick(price), ROUND_FLOOR)


def dollars(amount: Decimal) -> str:
    return f"{'-' if amount < 0 else ''}${abs(amount):,.2f}"


def format_stop(stop: Order) -> str:
    """Words a stop's level and trail, as in "$90.00, trailing 10%"."""
    level = f"${format_price(round_down(stop.stop_price))}" if stop.stop_price else ""
    trail = f"trailing {stop.trail_percent.normalize():f}%" if stop.trail_percent else ""
    return ", ".join(filter(None, [level, trail]))


def format_price(price: Decimal) -> str:
    """Writes a price to the cent, or to as many places as it has."""
    return f"{price:.2f}" if price == price.quantize(CENT) else f"{price.normalize():f}"
