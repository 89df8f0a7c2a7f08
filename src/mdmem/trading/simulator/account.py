"""Works out a simulated account from its orders and the prices up to a moment."""

import datetime as dt
from dataclasses import replace
from decimal import Decimal

from mdmem.routines.nyse import NEW_YORK, OPEN, closing_time
from mdmem.trading.brokers.base import (
    CENT,
    Bar,
    Order,
    OrderRequest,
    Position,
    RejectedError,
    Shares,
    dollars,
    round_down,
    tick,
)
from mdmem.trading.simulator.prices import Prices, has_closed
from mdmem.trading.simulator.splits import Split


class SimulatedAccount:
    """Holds cash, shares and orders. Requests must be applied in the order of time."""

    def __init__(self, prices: Prices, cash: Decimal) -> None:
        self._prices = prices
        self.cash = cash.quantize(CENT)
        self.orders: dict[str, Order] = {}
        self._held: dict[str, tuple[Shares, Decimal]] = {}  # The shares, and what they cost.
        self._next_session: dict[str, dt.date] = {}  # For each open order, the first not yet seen.
        self._splits = list(prices.splits)  # Those that are still to come.

    def submit(self, request: OrderRequest, now: dt.datetime) -> Order:
        """Places an order. A sale that comes while the market is closed waits for the open."""
        self.advance(now)
        now, symbol = now.astimezone(NEW_YORK), request.symbol
        bar = self._prices.latest(symbol, now)
        is_trading = self._prices.is_open(now) and bar.date == now.date()
        self._check(request, bar.close, is_trading)
        order = Order(
            request.id,
            request.side,
            symbol,
            request.quantity,
            "stop" if request.is_stop else "market",
            "open",
            now,
            trail_percent=request.trail_percent,
            stop_price=request.stop_price,
        )
        if is_trading and not request.is_stop:
            self._fill(order, bar.close, now)
        else:
            self.orders[order.id] = _trailed(order, bar.close)
            self._next_session[order.id] = now.date() + dt.timedelta(has_closed(now.date(), now))
        return self.orders[order.id]

    def cancel(self, order_id: str, now: dt.datetime) -> None:
        self.advance(now)
        if self._next_session.pop(order_id, None):
            self.orders[order_id] = replace(self.orders[order_id], status="cancelled", ended=now)

    def advance(self, now: dt.datetime) -> None:
        """Trails and fills the orders, and splits the shares, up to a moment."""
        while self._splits and self._splits[0].date <= now.astimezone(NEW_YORK).date():
            split = self._splits.pop(0)
            start = dt.datetime.combine(split.date, dt.time(), NEW_YORK)
            self._work_orders(start - dt.timedelta(seconds=1))
            self._split(split, start)
        self._work_orders(now)

    def _split(self, split: Split, now: dt.datetime) -> None:
        """Splits a holding and its open orders, and pays out any fraction of a share."""
        if not (holding := self._held.pop(split.symbol, None)):
            return
        exact, price = _times(holding[0], split), self._prices.latest(split.symbol, now).close
        self.cash += (exact % 1 * price).quantize(CENT)
        if exact >= 1:
            self._held[split.symbol] = int(exact), holding[1] * int(exact) / exact
        for order in [self.orders[each] for each in self._next_session]:
            if order.symbol == split.symbol:
                level = order.stop_price and round_down(order.stop_price / split.ratio)
                quantity = int(_times(order.quantity, split))
                self.orders[order.id] = replace(order, quantity=quantity, stop_price=level)
                if not quantity:
                    self.cancel(order.id, now)

    def _work_orders(self, now: dt.datetime) -> None:
        """Goes through the sessions. In each, the low is taken to come before the high."""
        for order_id, since in list(self._next_session.items()):
            for bar in self._prices.known(self.orders[order_id].symbol, now, since):
                if self._fills(self.orders[order_id], bar):
                    break
                if has_closed(bar.date, now):
                    self.orders[order_id] = _trailed(self.orders[order_id], bar.high)
                    self._next_session[order_id] = bar.date + dt.timedelta(days=1)

    def positions(self, now: dt.datetime) -> list[Position]:
        return [
            Position(
                symbol,
                n,
                (cost / n).quantize(tick(cost / n)),
                self._prices.latest(symbol, now).close,
            )
            for symbol, (n, cost) in sorted(self._held.items())
        ]

    def equity(self, now: dt.datetime) -> Decimal:
        value = sum(each.price * each.quantity for each in self.positions(now))
        return (self.cash + value).quantize(CENT)

    def _check(self, request: OrderRequest, price: Decimal, is_trading: bool) -> None:
        symbol, quantity = request.symbol, request.quantity
        if quantity <= 0 or not isinstance(quantity, int):
            raise RejectedError(f"The simulated broker trades whole shares, and not {quantity}.")
        if request.side == "buy" and not is_trading:
            raise RejectedError(
                f"{symbol} is not trading now. The market is open from 09:30 to 16:00 in New York."
            )
        if request.limit_price and price > request.limit_price:
            raise RejectedError(f"The price of {symbol}, {price}, is over the limit.")
        if request.side == "buy" and price * quantity > self.cash:
            raise RejectedError(
                f"{quantity} {symbol} would cost {dollars(price * quantity)}, and the account has "
                f"{dollars(self.cash)}. Buy fewer."
            )
        waiting = (self.orders[order_id] for order_id in self._next_session)
        held = self._held.get(symbol, (0, 0))[0]
        free = held - sum(each.quantity for each in waiting if each.symbol == symbol)
        if request.side == "sell" and quantity > free:
            raise RejectedError(f"Only {free} shares of {symbol} are free to sell, not {quantity}.")
        if request.stop_price and request.stop_price >= price:
            raise RejectedError(f"A stop at {request.stop_price} is not below the price, {price}.")

    def _fills(self, order: Order, bar: Bar) -> bool:
        level = order.stop_price or bar.open
        if bar.low > level:
            return False
        del self._next_session[order.id]
        time = OPEN if bar.open <= level else closing_time(bar.date)
        # The price can gap through a stop.
        self._fill(order, min(bar.open, level), dt.datetime.combine(bar.date, time, NEW_YORK))
        return True

    def _fill(self, order: Order, price: Decimal, when: dt.datetime) -> None:
        held, cost = self._held.pop(order.symbol, (0, Decimal(0)))
        change = order.quantity if order.side == "buy" else -order.quantity
        self.cash -= (price * change).quantize(CENT)
        if held + change:
            cost += price * change if change > 0 else cost / held * change
            self._held[order.symbol] = held + change, cost
        self.orders[order.id] = replace(
            order, status="filled", filled=order.quantity, fill_price=price, ended=when
        )


def _times(quantity: Shares, split: Split) -> Decimal:
    return (quantity * split.ratio).quantize(Decimal("1e-6"))


def _trailed(order: Order, high: Decimal) -> Order:
    if not order.trail_percent:
        return order
    level = (high * (100 - order.trail_percent) / 100).quantize(tick(high))
    return replace(order, stop_price=max(level, order.stop_price or level))
