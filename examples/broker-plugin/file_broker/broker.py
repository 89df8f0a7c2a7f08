"""Makes the exchange in a file a broker for mdmem. A real plugin would call a service here."""

import datetime as dt
import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from file_broker.exchange import changing, load
from mdmem import UsageError
from mdmem.broker import (
    Account,
    Bar,
    Broker,
    BrokerSetup,
    Close,
    Order,
    OrderRequest,
    Position,
    RejectedError,
    Transfer,
)


class FileBroker(Broker):
    """Trades in the file that `path` under `[trading.file]` names."""

    variables = ("FILE_BROKER_LOGIN",)

    def __init__(self, setup: BrokerSetup) -> None:
        super().__init__(setup)
        if setup.live:
            raise UsageError("The broker file has no live account. Set live = false.")
        self._file = Path(str(setup.options.get("path", "")))
        if not self._file.is_file():
            raise UsageError("Set `path` under [trading.file] to the full path of the exchange.")
        if os.environ.get("FILE_BROKER_LOGIN") != load(self._file).pin:
            raise UsageError("The login is wrong. Set FILE_BROKER_LOGIN where mdmem runs.")

    def account(self) -> Account:
        exchange = load(self._file)
        return Account(exchange.cash, exchange.equity, exchange.is_open, exchange.time)

    def positions(self) -> list[Position]:
        held = sorted(load(self._file).held.items())
        return [Position(symbol, n, entry, self.price(symbol)) for symbol, (n, entry) in held]

    def price(self, symbol: str) -> Decimal:
        if not self.is_stock(symbol):
            raise RejectedError(f"The exchange does not list {symbol}.")
        return load(self._file).prices[symbol]

    def bars(self, symbol: str, since: dt.date) -> list[Bar]:
        closes = load(self._file).closes.get(symbol, [])  # The exchange keeps no other prices.
        return [Bar(day, close, close, close, close) for day, close in closes if day >= since]

    def equity_closes(self, since: dt.date) -> list[Close]:
        return [each for each in load(self._file).equities if each.date >= since]

    def transfers(self, since: dt.date) -> list[Transfer]:
        return []  # The exchange takes no deposits.

    def is_stock(self, symbol: str) -> bool:
        return symbol in load(self._file).prices

    def orders(self, since: dt.datetime) -> list[Order]:
        orders = load(self._file).orders.values()
        return [each for each in orders if each.status == "open" or each.submitted >= since]

    def find(self, order_id: str) -> Order | None:
        return load(self._file).orders.get(order_id)

    def submit(self, request: OrderRequest) -> Order:
        if placed := self.find(request.id):
            return placed
        symbol, price = request.symbol, self.price(request.symbol)
        with changing(self._file) as exchange:
            reserved = sum(each.quantity for each in exchange.waiting(symbol))
            free = exchange.held.get(symbol, (0, 0))[0] - reserved
            most = exchange.cash // price if request.side == "buy" else free
            if request.quantity > most:
                raise RejectedError(f"The account can {request.side} at most {most} {symbol}.")
            if request.limit_price and request.limit_price < price:
                raise RejectedError(f"The price, {price}, is over the limit.")
            if request.stop_price and request.stop_price >= price:
                raise RejectedError(f"A stop has to be below the price, {price}.")
            exchange.orders[request.id] = Order(
                request.id,
                request.side,
                symbol,
                request.quantity,
                "stop" if request.is_stop else "market",
                "open",
                exchange.time,
                trail_percent=request.trail_percent,
                stop_price=request.stop_price,
            )
            exchange.trade_at(symbol, price)
            return exchange.orders[request.id]

    def cancel(self, order_id: str) -> None:
        with changing(self._file) as exchange:
            if (order := exchange.orders.get(order_id)) and not order.ended:
                exchange.orders[order_id] = replace(order, status="cancelled", ended=exchange.time)
