"""Holds an account's state as its broker has just reported it."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from mdmem.trading.brokers.base import Account, Order, Position
from mdmem.trading.records.journal import OrderEvent

IN_FLIGHT = dt.timedelta(minutes=2)
"""For this long, an order that the broker does not know may yet reach it."""


class Doubt(NamedTuple):
    """Says why a position's prices can't be compared with its earlier ones."""

    symbol: str
    why: str
    wrong_stops: tuple[str, ...] = ()
    """The ids of the stops that are known to be at the old prices."""


@dataclass(frozen=True, slots=True)
class BrokerState:
    """Holds an account, its positions and its orders, as the broker reported them."""

    account: Account
    positions: dict[str, Position]
    orders: list[Order]
    """At least this week's, and all that are open."""
    doubts: Mapping[str, Doubt] = field(default_factory=dict)
    lookup_error: str | None = None
    """Why the corporate actions could not be looked up, if they could not."""

    def open_orders(self, side: str, symbol: str | None = None) -> list[Order]:
        found = (each for each in self.orders if each.status == "open" and each.side == side)
        return [each for each in found if symbol in (None, each.symbol)]

    def stops(self, symbol: str | None = None) -> list[Order]:
        return [each for each in self.open_orders("sell", symbol) if each.is_stop]


def monday_of(now: dt.datetime) -> dt.datetime:
    return dt.datetime.combine(now.date() - dt.timedelta(now.weekday()), dt.time(), now.tzinfo)


def order_event(order: Order) -> OrderEvent:
    return OrderEvent(
        "ended" if order.ended else "open",
        order.ended or order.submitted,
        order.id,
        side=order.side,
        symbol=order.symbol,
        type=order.type,
        status=order.status if order.ended else "",
        quantity=order.filled if order.ended else order.quantity,
        price=order.fill_price if order.ended else None,
        trail=order.trail_percent,
        level=order.stop_price,
    )
