"""A simulated account: what follows from its orders and the prices up to a moment."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

from mdmem.trading.broker import CENT, Order, RejectedError, Request
from mdmem.trading.prices import CLOSE, NEW_YORK, Prices

STARTING_CASH = Decimal("100000.00")


class Book:
    """Requests are applied in the order of time."""

    def __init__(self, prices: Prices) -> None:
        self._prices = prices
        self.cash = STARTING_CASH
        self.holdings: dict[str, tuple[int, Decimal]] = {}
        """For each symbol, the shares and what they cost."""
        self.orders: dict[str, Order] = {}
        self._next_session: dict[str, dt.date] = {}  # For each open stop, the first not yet seen.

    def submit(self, request: Request, now: dt.datetime) -> Order:
        self.advance(now)
        symbol, quantity = request.symbol, request.quantity
        price = self._prices.price(symbol, now)
        order = Order(
            request.client_id, request.side, symbol, quantity, "open", request.trail_percent
        )
        if request.side == "buy" and price * quantity > self.cash:
            raise RejectedError(
                f"{quantity} {symbol} would cost ${price * quantity:,}, and the account has "
                f"${self.cash:,}. Buy fewer."
            )
        if request.side == "sell" and quantity > (free := self._free_shares(symbol)):
            raise RejectedError(f"Only {free} shares of {symbol} are free to sell, not {quantity}.")
        local = now.astimezone(NEW_YORK)
        if request.trail_percent:
            self.orders[order.id] = replace(order, stop_price=_trailing(order, price))
            self._next_session[order.id] = local.date() + dt.timedelta(local.time() >= CLOSE)
        elif self._prices.is_open(now):
            self._fill(order, price, local.date())
        else:
            raise RejectedError("The market is closed. It is open 09:30 to 16:00 in New York.")
        return self.orders[order.id]

    def cancel(self, order_id: str, now: dt.datetime) -> None:
        self.advance(now)
        if self._next_session.pop(order_id, None) is None:
            raise RejectedError(f"There is no open order {order_id}.")
        self.orders[order_id] = replace(self.orders[order_id], status="cancelled")

    def advance(self, now: dt.datetime) -> None:
        """Trails and fills the stops. In each session the low is taken to come before the high."""
        local = now.astimezone(NEW_YORK)
        for order_id, since in list(self._next_session.items()):
            order = self.orders[order_id]
            for bar in self._prices.known(order.symbol, now, since):
                assert order.stop_price
                if bar.low <= order.stop_price:
                    del self._next_session[order_id]
                    self._fill(order, min(bar.open, order.stop_price), bar.date)  # It can gap.
                    break
                if bar.date < local.date() or local.time() >= CLOSE:
                    stop = max(order.stop_price, _trailing(order, bar.high))
                    order = self.orders[order_id] = replace(order, stop_price=stop)
                    self._next_session[order_id] = bar.date + dt.timedelta(days=1)

    def _free_shares(self, symbol: str) -> int:
        stops = (self.orders[order_id] for order_id in self._next_session)
        held = self.holdings.get(symbol, (0, 0))[0]
        return held - sum(stop.quantity for stop in stops if stop.symbol == symbol)

    def _fill(self, order: Order, price: Decimal, day: dt.date) -> None:
        shares, cost = self.holdings.pop(order.symbol, (0, Decimal(0)))
        change = order.quantity if order.side == "buy" else -order.quantity
        self.cash -= price * change
        if shares + change:
            cost += price * change if change > 0 else cost / shares * change
            self.holdings[order.symbol] = shares + change, cost
        self.orders[order.id] = replace(order, status="filled", fill_price=price, filled_on=day)


def _trailing(order: Order, high: Decimal) -> Decimal:
    assert order.trail_percent
    return (high * (100 - order.trail_percent) / 100).quantize(CENT)
