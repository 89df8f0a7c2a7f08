"""Talks to Alpaca over HTTP. Its SDK repeats a POST on a timeout, which can repeat an order."""

import datetime as dt
import os
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import quote

from mdmem.errors import UsageError
from mdmem.trading.brokers import alpaca_json
from mdmem.trading.brokers.base import (
    Account,
    Bar,
    Broker,
    BrokerError,
    BrokerSetup,
    Close,
    CorporateAction,
    Order,
    OrderRequest,
    Position,
    RejectedError,
    Story,
    Transfer,
    format_price,
)
from mdmem.trading.brokers.http import JsonClient, JsonReply, loopback_url

T = TypeVar("T")
Dated = TypeVar("Dated", Bar, Close)

_KEYS = {
    "APCA-API-KEY-ID": ("ALPACA_API_KEY", "APCA_API_KEY_ID"),
    "APCA-API-SECRET-KEY": ("ALPACA_SECRET_KEY", "ALPACA_API_SECRET", "APCA_API_SECRET_KEY"),
}
_PAGE = 500
_ACTIVITY_PAGE = 100
_PROCESSING = dt.timedelta(days=45)  # How far an action's processing can be from its first day.
_FEED_DELAY = dt.timedelta(minutes=15)  # A free account was not shown the newest stories.


class Alpaca(Broker):
    """Trades a paper or a live account at Alpaca."""

    variables = tuple(names[0] for names in _KEYS.values())
    optional_variables = (*(n for names in _KEYS.values() for n in names[1:]), "MDMEM_ALPACA_URL")

    def __init__(self, setup: BrokerSetup) -> None:
        super().__init__(setup)
        local = loopback_url("MDMEM_ALPACA_URL")
        self.trading = local or f"https://{'api' if setup.live else 'paper-api'}.alpaca.markets"
        self._data = local or "https://data.alpaca.markets"
        self._client = JsonClient(
            "Alpaca", {header: _key(names) for header, names in _KEYS.items()}
        )

    def close(self) -> None:
        self._client.close()

    def account(self) -> Account:
        market = self._get(f"{self.trading}/v2/clock", dict)
        return self._get(
            f"{self.trading}/v2/account", lambda body: alpaca_json.account(body, market)
        )

    def positions(self) -> list[Position]:
        found = self._get(
            f"{self.trading}/v2/positions", lambda body: [*map(alpaca_json.position, body)]
        )
        return sorted(found, key=lambda each: each.symbol)

    def price(self, symbol: str) -> Decimal:
        url = f"{self._data}/v2/stocks/{quote(symbol, '')}/snapshot"
        if price := self._get(url, alpaca_json.latest_price):
            return price
        raise RejectedError(f"Alpaca has no price for {symbol}.")

    def bars(self, symbol: str, since: dt.date) -> list[Bar]:
        url = f"{self._data}/v2/stocks/{quote(symbol, '')}/bars"
        query = {"timeframe": "1Day", "start": f"{since}T00:00:00Z", "adjustment": "split,spin-off"}
        return self._ended(self._pages(url, alpaca_json.bars, query, most=10_000))

    def corporate_actions(self, symbols: Sequence[str], since: dt.date) -> list[CorporateAction]:
        today = self._get(
            f"{self.trading}/v2/clock", lambda body: alpaca_json.time(body["timestamp"])
        )
        query = {
            "symbols": ",".join(symbols),
            "types": ",".join(alpaca_json.ACTION_TYPES),
            # Alpaca goes by the day on which it processes an action, and by default only today.
            "start": str(since - _PROCESSING),
            "end": str(today.date() + _PROCESSING),
        }
        url = f"{self._data}/v1/corporate-actions"
        found = self._pages(url, alpaca_json.corporate_actions, query, most=10_000, page=1000)
        return [each for each in found if each.symbol in symbols and each.date >= since]

    def equity_closes(self, since: dt.date) -> list[Close]:
        url, start = f"{self.trading}/v2/account/portfolio/history", f"{since}T00:00:00Z"
        end = self._get(f"{self.trading}/v2/clock", lambda body: str(body["timestamp"]))
        return self._ended(
            self._get(url, alpaca_json.equity_closes, timeframe="1D", start=start, end=end)
        )

    def transfers(self, since: dt.date) -> list[Transfer]:
        url, found = f"{self.trading}/v2/account/activities", dict[str, Transfer | None]()
        query: dict[str, str | int] = {
            "activity_types": ",".join((*alpaca_json.CASH_TRANSFERS, *alpaca_json.SHARE_TRANSFERS)),
            # That is when the record was made, which can be some days before it settled.
            "after": f"{since - dt.timedelta(days=10)}T00:00:00Z",
            "direction": "asc",
            "page_size": _ACTIVITY_PAGE,
        }
        while True:
            page = self._get(url, alpaca_json.transfer_page, **query)
            is_last = len(page) < _ACTIVITY_PAGE or page.keys() <= found.keys()
            found |= page
            if is_last:
                return [each for each in found.values() if each and each.date >= since]
            query["page_token"] = next(reversed(page))

    def is_stock(self, symbol: str) -> bool:
        reply = self._client.ask("GET", f"{self.trading}/v2/assets/{quote(symbol, '')}")
        return reply.status != 404 and _read(reply, alpaca_json.is_traded_stock)

    def news(self, symbols: Sequence[str], since: dt.datetime, limit: int) -> list[Story]:
        query = {"start": _stamp(since - _FEED_DELAY), "sort": "desc"}
        query |= {"symbols": ",".join(symbols)} if symbols else {}
        return self._pages(f"{self._data}/v1beta1/news", alpaca_json.stories, query, limit, page=50)

    def orders(self, since: dt.datetime) -> list[Order]:
        after = _stamp(since - dt.timedelta(seconds=1))
        # The later answer is the newer, for an order that is in both.
        found = {
            each.id: each for each in (*self._orders("open"), *self._orders("all", after=after))
        }
        return sorted(found.values(), key=lambda each: each.submitted)

    def find(self, order_id: str) -> Order | None:
        reply = self._fetch_order(order_id)
        return None if reply.status == 404 else _read(reply, alpaca_json.order)

    def submit(self, request: OrderRequest) -> Order:
        body = {
            "client_order_id": request.id,
            "symbol": request.symbol,
            "side": request.side,
            # A sale must never open a short, whatever has happened to the shares.
            "position_intent": "buy_to_open" if request.side == "buy" else "sell_to_close",
            "qty": f"{Decimal(request.quantity):f}",
            "type": "market",
            "time_in_force": "gtc" if request.is_stop else "day",
        }
        if request.trail_percent:
            body |= {"type": "trailing_stop", "trail_percent": f"{request.trail_percent:f}"}
        elif request.stop_price:
            body |= {"type": "stop", "stop_price": format_price(request.stop_price)}
        elif request.limit_price:
            body |= {"type": "limit", "limit_price": format_price(request.limit_price)}
        reply = self._client.ask("POST", f"{self.trading}/v2/orders", body=body)
        # A duplicate shares its error code with other faults.
        if reply.status == 422 and "client_order_id" in reply.message:
            if found := self.find(request.id):
                return found
            if "unique" in reply.message:
                raise BrokerError(f"Alpaca has the order {request.id}, but does not show it yet.")
        return _read(reply, alpaca_json.order)

    def cancel(self, order_id: str) -> None:
        if (found := self._fetch_order(order_id)).status != 404:
            their_id = quote(_read(found, lambda body: str(body["id"])), "")
            reply = self._client.ask("DELETE", f"{self.trading}/v2/orders/{their_id}")
            if reply.status != 422:  # It has ended already.
                _read(reply, lambda body: None)

    def _fetch_order(self, order_id: str) -> JsonReply:
        url = f"{self.trading}/v2/orders:by_client_order_id"
        return self._client.ask("GET", url, query={"client_order_id": order_id})

    def _orders(self, status: str, **start: str) -> list[Order]:
        orders: list[Order] = []
        while True:
            url = f"{self.trading}/v2/orders"
            page = self._get(
                url, alpaca_json.order_page, status=status, direction="asc", limit=_PAGE, **start
            )
            orders += page.values()
            if len(page) < _PAGE or start == (start := {"after_order_id": next(reversed(page))}):
                return orders

    def _pages(
        self,
        url: str,
        read: Callable[[Any], list[T]],
        query: dict[str, str],
        most: int,
        page: int = 10_000,
    ) -> list[T]:
        items: list[T] = []
        while True:
            found, token = self._get(
                url,
                lambda body: (read(body), body.get("next_page_token")),
                limit=min(most - len(items), page),
                **query,
            )
            items += found
            if not token or token == query.get("page_token") or len(items) >= most:
                return items[:most]
            query = {**query, "page_token": str(token)}

    def _ended(self, days: list[Dated]) -> list[Dated]:
        """Drops the bar that Alpaca gives for the session that is under way."""
        upcoming = self._get(
            f"{self.trading}/v2/clock", lambda body: alpaca_json.time(body["next_close"])
        )
        return [each for each in days if each.date < upcoming.date()]

    def _get(self, url: str, read: Callable[[Any], T], /, **query: str | int) -> T:
        return _read(self._client.ask("GET", url, query=query), read)


def _stamp(time: dt.datetime) -> str:
    return time.astimezone(dt.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _key(names: Sequence[str]) -> str:
    if key := next(filter(None, (os.environ.get(name, "").strip() for name in names)), None):
        return key
    raise UsageError(f"Alpaca needs {names[0]}. Set it where mdmem runs.", code="missing-variable")


def _read(reply: JsonReply, read: Callable[[Any], T]) -> T:
    if reply.status == 401 or (reply.status == 403 and reply.message in ("forbidden.", "HTTP 403")):
        raise RejectedError(
            "Alpaca refused the keys. Check them: a paper account has keys of its own."
        )
    if 400 <= reply.status < 500:
        raise RejectedError(f"Alpaca refused: {reply.message.removesuffix('.')}.")
    try:
        if reply.status >= 300:
            raise ValueError(reply.message)
        return read(reply.body)
    except (KeyError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise BrokerError(f"Alpaca's answer can't be read: {what}.") from None
