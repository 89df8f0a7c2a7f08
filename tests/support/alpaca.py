"""A stand-in for Alpaca on loopback. It shares no code with the simulated broker.

Given Alpaca's OpenAPI files, it checks each request and each of its own replies against them.
"""

import datetime as dt
import json
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo

from support.servers import listening

NEW_YORK = ZoneInfo("America/New_York")
KEYS = {"ALPACA_API_KEY": "dummy-broker-key-id", "ALPACA_SECRET_KEY": "dummy-broker-secret-42"}
WORKING = ("new", "accepted", "partially_filled")
OPEN = (*WORKING, "suspended")
CENT = Decimal("0.01")


class DroppedError(Exception):
    """Raised by a fault to close the connection with no answer."""


class Alpaca:
    """`before` and `after` are called around each request. One may answer in the server's place."""

    def __init__(self, now, prices, cash="100000"):
        self.now, self.is_open = now, True
        self.prices = {symbol: Decimal(price) for symbol, price in prices.items()}
        self.cash = Decimal(cash)
        self.holdings, self.orders, self.stories = {}, [], []
        self.bars, self.equities = {}, {}
        self.activities = []
        self.actions, self.inactive = [], set()
        self.last_trades = {}
        """For a symbol that the free feed has not seen trade lately: that price, and its time."""
        self.spread = Decimal(0)
        self.fills_at_most = None
        self.left_out = set()
        self.before = self.after = lambda method, path, body: None
        self.requests, self.violations, self.specs = [], [], None
        self.pauses = []
        """What its client would have slept for."""
        self.lock = threading.RLock()

    # What a test, or the account's owner, does.

    def move(self, symbol, price, gap=True):
        """Sets a price. Unless it gaps, a stop on the way fills at its own level."""
        with self.lock:
            self.prices[symbol] = Decimal(price)
            for order in self.open_orders(symbol):
                self._work(order, gap)

    def open_orders(self, symbol=None):
        return [o for o in self.orders if o["status"] in OPEN and symbol in (None, o["symbol"])]

    def stops(self, symbol=None):
        return [each for each in self.open_orders(symbol) if "stop" in each["type"]]

    def place(self, side, symbol, qty, type="market", **more):
        lasts = "gtc" if "stop" in type else "day"
        body = {
            "side": side,
            "symbol": symbol,
            "qty": str(qty),
            "type": type,
            "time_in_force": lasts,
        }
        status, order = self._submit(body | more)
        assert status == 200, order
        return order

    def cancel(self, order):
        order |= {"status": "canceled", "canceled_at": self._stamp()}

    def suspend(self, order):
        order["status"] = "suspended"

    def expire_orders(self):
        """Ends the lasting orders that are 90 days old. Each request does this first."""
        for order in self.open_orders():
            if order.get("expires_at", "9") <= self._stamp():
                order |= {"status": "canceled", "canceled_at": order["expires_at"]}

    # Corporate actions. `stops` is what becomes of the open ones: they are "left" as they are,
    # "cancelled" or "adjusted". A paper account's shares and cost are not `applied`.

    def split(self, symbol, new, old=1, stops="left", applied=True, announced=True):
        ratio = Decimal(new) / old
        self.prices[symbol] = round(self.prices[symbol] / ratio, 2)
        if applied and symbol in self.holdings:
            held, cost = self.holdings[symbol]
            self.holdings[symbol] = held * new / old, cost
        for stop in self.stops(symbol) if stops == "adjusted" else ():
            stop["qty"] = str(int(Decimal(stop["qty"]) * new / old))
            for key in filter(stop.get, ("stop_price", "hwm")):
                stop[key] = str(Decimal(stop[key]) / ratio)
        kind = "forward_split" if ratio > 1 else "reverse_split"
        cusips = {"cusip": "1"} if ratio > 1 else {"old_cusip": "1", "new_cusip": "2"}
        facts = {"symbol": symbol, "new_rate": new, "old_rate": old, "ex_date": self._today()}
        return self._act(kind, symbol, facts | cusips, stops, announced)

    def spin_off(self, symbol, new, part, stops="cancelled", applied=True, announced=True):
        """One new share for each takes `part` of the price. With `applied="shares"`, no cost."""
        self.prices[new] = round(self.prices[symbol] * Decimal(part), 2)
        self.prices[symbol] -= self.prices[new]
        if applied and symbol in self.holdings:
            held, cost = self.holdings[symbol]
            moved = 0 if applied == "shares" else cost * Decimal(part)
            self.holdings[symbol], self.holdings[new] = (held, cost - moved), (held, moved)
        facts = {"source_symbol": symbol, "source_cusip": "1", "source_rate": 1}
        facts |= {"new_symbol": new, "new_cusip": "2", "new_rate": 1, "ex_date": self._today()}
        return self._act("spin_off", symbol, facts, stops, announced)

    def rename(self, symbol, new, stops="cancelled", announced=True):
        self._exchange(symbol, new, 1, 0)
        facts = {"old_symbol": symbol, "old_cusip": "1", "new_symbol": new, "new_cusip": "1"}
        return self._act("name_change", symbol, facts, stops, announced)

    def merge(self, symbol, into=None, ratio=0, cash=0, applied=True):
        if applied:
            self._exchange(symbol, into, Decimal(ratio), Decimal(cash))
        self.inactive.add(symbol)
        facts = {"acquiree_symbol": symbol, "acquiree_cusip": "1", "effective_date": self._today()}
        if not into:
            return self._act("cash_merger", symbol, facts | {"rate": float(cash)}, "cancelled")
        facts |= {"acquirer_symbol": into, "acquirer_cusip": "2", "acquiree_rate": 1}
        facts |= {"acquirer_rate": float(ratio)} | ({"cash_rate": float(cash)} if cash else {})
        kind = "stock_and_cash_merger" if cash else "stock_merger"
        return self._act(kind, symbol, facts, "cancelled")

    def _exchange(self, symbol, into, ratio, cash):
        held, cost = self.holdings.pop(symbol, (0, 0))
        self.cash += held * cash
        self.inactive.add(symbol)
        if into:
            self.inactive.discard(into)
            self.prices.setdefault(into, round((self.prices[symbol] - cash) / ratio, 2))
        if into and held:
            other, its_cost = self.holdings.get(into, (0, 0))
            self.holdings[into] = other + held * ratio, its_cost + cost - held * cash

    def _act(self, kind, symbol, facts, stops, announced=True):
        """Gives the announcement, which a test may add to `actions` later."""
        for stop in self.stops(symbol) if stops == "cancelled" else ():
            self.cancel(stop)
        action = kind, {"id": str(uuid.uuid4()), "process_date": self._today(), **facts}
        self.actions += [action] if announced else []
        return action

    def _today(self):
        return str(self.now.astimezone(NEW_YORK).date())

    def transfer(self, day, amount, kind=None, **more):
        """Moves money in or out, or with another `kind`, books such an activity."""
        self.cash += 0 if more.get("status") == "canceled" else amount
        self.activities.append(
            {
                "id": f"{day:%Y%m%d}000000000::{uuid.uuid4()}",
                "activity_type": kind or ("CSD" if amount > 0 else "CSW"),
                "date": f"{day}T00:00:00Z",
                "created_at": f"{day}T15:00:00Z",
                "net_amount": str(amount),
                "status": "executed",
            }
            | more
        )

    def equity(self):
        return self.cash + sum(n * self.prices[symbol] for symbol, (n, _) in self.holdings.items())

    def sent(self, side=None):
        """The buys and sales that it has taken from the desk, or at the market."""
        ours = (o for o in self.orders if o["type"] == "market" or "position_intent" in o)
        return [o for o in ours if "stop" not in o["type"] and side in (None, o["side"])]

    # The exchange.

    def _submit(self, body):
        symbol, qty = body["symbol"], Decimal(body["qty"])
        name = body.get("client_order_id") or str(uuid.uuid4())
        waiting = [each for each in self.open_orders(symbol) if each["side"] == "sell"]
        free = self.holdings.get(symbol, (0, 0))[0]
        free -= sum(Decimal(each["qty"]) - Decimal(each["filled_qty"]) for each in waiting)
        if any(each["client_order_id"] == name for each in self.orders):
            return 422, {"code": 40010001, "message": "client_order_id must be unique"}
        if symbol not in self.prices:
            return 422, {"code": 40010001, "message": f'asset "{symbol}" not found'}
        if symbol in self.inactive:
            return 422, {"code": 40010001, "message": f"asset {symbol} is not active"}
        if len(name) > 128:
            return 422, {"code": 40010001, "message": "invalid client_order_id"}
        for key in body.keys() & {"stop_price", "limit_price"}:
            if (price := Decimal(body[key])) % (CENT if price >= 1 else CENT / 100):
                why = "sub-penny increment does not fulfill minimum pricing criteria"
                return 422, {"code": 42210000, "message": f"invalid {key} {price}. {why}"}
        if body["time_in_force"] == "gtc" and qty % 1:
            return 422, {"code": 42210000, "message": "fractional orders must be DAY orders"}
        if body["side"] == "sell" and qty > free:
            return 403, {"code": 40310000, "message": "insufficient qty available for order"}
        price = Decimal(body.get("limit_price") or self.prices[symbol])
        if body["side"] == "buy" and qty * price > self.cash + self.equity():
            return 403, {"code": 40310000, "message": "insufficient buying power"}  # It lends.
        if body["side"] == "buy" and any(each["type"] in ("stop", "market") for each in waiting):
            return 403, {"code": 40310000, "message": "potential wash trade detected"}
        if body["type"] == "stop" and Decimal(body["stop_price"]) >= self.prices[symbol]:
            return 422, {"code": 42210000, "message": "stop price must be less than current price"}
        order = {
            **dict.fromkeys(("notional", "filled_avg_price", "stop_price", "trail_percent", "hwm")),
            **body,
            "id": str(uuid.uuid4()),
            "client_order_id": name,
            "status": "new" if self.is_open else "accepted",
            "filled_qty": "0",
            "created_at": self._stamp(),
            "submitted_at": self._stamp(),
        }
        if body["time_in_force"] == "gtc":
            day = self.now.astimezone(NEW_YORK).replace(hour=16, minute=15, second=0)
            order["expires_at"] = self._stamp(day + dt.timedelta(days=90))
        self.orders.append(order)
        self._work(order, gap=True)
        return 200, order

    def _work(self, order, gap):
        price = self.prices[order["symbol"]]
        if not self.is_open or order["status"] not in WORKING or order["symbol"] in self.inactive:
            return
        if order["trail_percent"]:
            high = max(price, Decimal(order["hwm"] or 0))
            level = high * (100 - Decimal(order["trail_percent"])) / 100  # It is not rounded.
            order |= {"hwm": str(high), "stop_price": str(level)}
        sign = 1 if order["side"] == "buy" else -1
        offer = price + sign * self.spread / 2
        if "stop" not in order["type"]:
            if sign * offer <= sign * Decimal(order.get("limit_price") or offer):
                self._fill(order, offer, self.fills_at_most)
        elif price <= Decimal(order["stop_price"]):
            self._fill(order, price if gap else Decimal(order["stop_price"]), None)

    def _fill(self, order, price, most):
        done = Decimal(order["filled_qty"])
        count = Decimal(order["qty"]) - done
        if not (count := count if most is None else min(count, most)):
            return
        held, cost = self.holdings.pop(order["symbol"], (0, 0))
        change = count if order["side"] == "buy" else -count
        self.cash -= change * price
        if held + change:
            cost += change * (price if change > 0 else cost / held)
            self.holdings[order["symbol"]] = held + change, cost
        average = (done * Decimal(order["filled_avg_price"] or 0) + count * price) / (done + count)
        order |= {"filled_qty": str(done + count), "filled_avg_price": str(round(average, 6))}
        order["status"] = "partially_filled"
        if done + count == Decimal(order["qty"]):
            order |= {"status": "filled", "filled_at": self._stamp()}

    def _stamp(self, when=None):
        return (when or self.now).astimezone(dt.UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")

    # The API.

    def answer(self, method, path, query, body):
        missing = 404, {"code": 40410000, "message": "not found"}
        self.expire_orders()
        match method, *path.strip("/").split("/")[1:]:
            case "GET", "clock":
                return 200, self._clock()
            case "GET", "account":
                figures = {"cash": str(self.cash), "equity": str(self.equity())}
                about = {"id": str(uuid.UUID(int=1)), "status": "ACTIVE"}
                return 200, about | figures
            case "GET", "account", "portfolio", "history":
                return 200, self._history()
            case "GET", "account", "activities":
                return 200, self._activities(query)
            case "GET", "positions":
                return 200, [self._position(symbol) for symbol in self.holdings]
            case "GET", "assets", symbol:
                if (symbol := unquote(symbol)) not in self.prices:
                    return missing
                return 200, _asset(symbol, symbol not in self.inactive)
            case "POST", "orders":
                return self._submit(body)
            case "GET", "orders":
                return 200, self._list(query)
            case "GET", "orders:by_client_order_id":
                found = (o for o in self.orders if o["client_order_id"] == query["client_order_id"])
                return next(((200, order) for order in found), missing)
            case "DELETE", "orders", order_id:
                [order] = (each for each in self.orders if each["id"] == order_id)
                if order["status"] not in OPEN:
                    return 422, {"code": 42210000, "message": "order is not cancelable"}
                self.cancel(order)
                return 204, None
            case "GET", "stocks", symbol, "snapshot" if symbol in self.prices:
                return 200, self._snapshot(symbol)
            case "GET", "corporate-actions":
                return 200, self._corporate_actions(query)
            case "GET", "stocks", symbol, "bars":
                return 200, {"symbol": symbol, **_page("bars", self._bars(symbol, query), query, 4)}
            case "GET", "news":
                return 200, _page("news", self._stories(query), query, 50)
        return missing

    def _snapshot(self, symbol):
        price, half = self.prices[symbol], self.spread / 2
        last, when = self.last_trades.get(symbol, (price, self.now))
        trade = {"p": float(last), "c": [], "i": 1, "s": 100, "x": "V", "t": self._stamp(when)}
        quote = {"bp": float(price - half), "ap": float(price + half), "t": self._stamp()}
        quote |= {"bs": 1, "as": 1, "bx": "V", "ax": "V", "c": []}
        return {"latestTrade": trade | {"z": "C"}, "latestQuote": quote | {"z": "C"}}

    def _stories(self, query):
        start = query.get("start", self._today())  # By default, only today's.
        wanted = set(query.get("symbols", "").split(",")) - {""}
        found = (each for each in self.stories if each["updated_at"] >= start)
        return [each for each in found if not wanted or wanted & set(each["symbols"])]

    def _corporate_actions(self, query):
        first, last = (query.get(key, self._today()) for key in ("start", "end"))
        symbols, types = (query[key].split(",") for key in ("symbols", "types"))
        found = [
            (kind, facts)
            for kind, facts in self.actions
            if kind in types and first <= facts["process_date"] <= last
            if any(key.endswith("symbol") and facts[key] in symbols for key in facts)
        ]
        page, lists = _page("found", found, query, 2), {}  # It may give fewer than the limit.
        for kind, facts in page.pop("found"):
            lists.setdefault(f"{kind}s", []).append(facts)
        return page | {"corporate_actions": lists}

    def _clock(self):
        today = self.now.astimezone(NEW_YORK)
        close = today.replace(hour=16, minute=0) + dt.timedelta(days=today.hour >= 16)
        times = {
            "timestamp": today,
            "next_close": close,
            "next_open": close - dt.timedelta(hours=6.5),
        }
        return {"is_open": self.is_open} | {name: each.isoformat() for name, each in times.items()}

    def _position(self, symbol):
        held, cost = self.holdings[symbol]
        unused = ("change_today", "lastday_price", "unrealized_pl", "unrealized_plpc")
        return {
            **dict.fromkeys((*unused, "unrealized_intraday_pl", "unrealized_intraday_plpc"), "0"),
            "asset_id": str(uuid.UUID(int=2)),
            "asset_class": _asset(symbol)["class"],
            "asset_marginable": True,
            "exchange": "NYSE",
            "symbol": symbol,
            "side": "long" if held > 0 else "short",
            "qty": str(held),
            "avg_entry_price": str(round(cost / held, 6)),
            "cost_basis": str(cost),
            "current_price": str(self.prices[symbol]),
            "market_value": str(held * self.prices[symbol]),
        }

    def _list(self, query):
        assert not {"after", "after_order_id"} <= query.keys(), "they may not be combined"
        orders = self.orders
        if "after_order_id" in query:
            orders = orders[[each["id"] for each in orders].index(query["after_order_id"]) + 1 :]
        after = dt.datetime.fromisoformat(query.get("after", "1970-01-01T00:00:00Z"))
        orders = [o for o in orders if dt.datetime.fromisoformat(o["submitted_at"]) > after]
        orders = [o for o in orders if query.get("status") == "all" or o["status"] in OPEN]
        return orders[:: 1 if query.get("direction") == "asc" else -1][
            : int(query.get("limit", 50))
        ]

    def _activities(self, query):
        assert not {"activity_types", "category"} <= query.keys(), "they may not be combined"
        found = sorted(self.activities, key=lambda each: each["created_at"])
        found = [each for each in found if each["created_at"] > query.get("after", "")]
        if "activity_types" in query:
            found = [a for a in found if a["activity_type"] in query["activity_types"].split(",")]
        found = found if query.get("direction") == "asc" else found[::-1]
        if "page_token" in query:
            found = found[[each["id"] for each in found].index(query["page_token"]) + 1 :]
        return found[: int(query.get("page_size", 100))]

    def _bars(self, symbol, query):
        closes = self.bars.get(symbol, {}).items()
        return [
            {**dict.fromkeys(("o", "h", "l", "c", "vw"), float(close)), "n": 1, "v": 1}
            | {"t": self._stamp(dt.datetime.combine(day, dt.time(), NEW_YORK))}
            for day, close in closes
            if query["start"][:10] <= str(day) <= str(self.now.date())
        ]

    def _history(self):
        days = [dt.datetime.combine(day, dt.time(20), NEW_YORK) for day in self.equities]
        return {
            **{name: [0] * len(days) for name in ("profit_loss", "profit_loss_pct")},
            "timestamp": [int(day.timestamp()) for day in days],
            "equity": [float(each) for each in self.equities.values()],
            "base_value": 0,
            "timeframe": "1D",
        }


def _asset(symbol, is_active=True):
    flags = ("easy_to_borrow", "fractionable", "marginable", "shortable", "tradable")
    about = {"id": str(uuid.UUID(int=2)), "exchange": "NYSE", "name": symbol}
    about["status"] = "active" if is_active else "inactive"
    kind = "crypto" if "/" in symbol else "us_equity"
    return {**dict.fromkeys(flags, is_active), **about, "symbol": symbol, "class": kind}


def _page(key, items, query, most):
    start = int(query.get("page_token", 0))
    end = start + min(int(query.get("limit", 10)), most)
    return {key: items[start:end], "next_page_token": str(end) if end < len(items) else None}


def _without(value, names):
    if isinstance(value, list):
        return [_without(each, names) for each in value]
    return {k: v for k, v in value.items() if k not in names} if isinstance(value, dict) else value


class Specs:
    """Alpaca's OpenAPI files."""

    def __init__(self, folder):
        self._specs = [json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))]

    def faults(self, method, path, query, body, status, reply):
        for spec in self._specs:
            for template, item in sorted(spec["paths"].items(), key=lambda each: "{" in each[0]):
                if (
                    re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path)
                    and method.lower() in item
                ):
                    return list(
                        self._faults(spec, item[method.lower()], query, body, status, reply)
                    )
        return [f"there is no {method} {path}"]

    def _faults(self, spec, operation, query, body, status, reply):
        known = (self._resolved(spec, each) for each in operation.get("parameters", []))
        parameters = {each["name"]: each for each in known if each["in"] == "query"}
        yield from (
            f"{name} is missing"
            for name, p in parameters.items()
            if p.get("required") and name not in query
        )
        for name, value in query.items():
            if name not in parameters:
                yield f"{name} is no parameter"
                continue
            schema = self._resolved(spec, parameters[name]["schema"])
            read = {"integer": int, "array": lambda text: text.split(",")}
            yield from self._errors(spec, schema, read.get(schema.get("type"), str)(value))
        if body is not None:
            schema = self._resolved(
                spec, operation["requestBody"]["content"]["application/json"]["schema"]
            )
            yield from self._errors(spec, {**schema, "additionalProperties": False}, body)
        if status < 300:  # The files leave most errors out.
            content = self._resolved(spec, operation["responses"][str(status)]).get("content")
            yield from (
                self._errors(spec, content["application/json"]["schema"], reply) if content else ()
            )

    def _errors(self, spec, schema, value):
        from openapi_schema_validator import OAS31Validator, oas31_format_checker

        validator = OAS31Validator(
            {**schema, "components": spec["components"]}, format_checker=oas31_format_checker
        )
        return [error.message for error in validator.iter_errors(value)]

    def _resolved(self, spec, value):
        while "$ref" in value:
            _, _, group, name = value["$ref"].split("/")
            value = spec["components"][group][name]
        return value


@contextmanager
def serving_alpaca(alpaca):
    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def handle(self):
            with suppress(ConnectionError, DroppedError):
                super().handle()

        def serve(self):
            url, posted = (
                urlsplit(self.path),
                self.rfile.read(int(self.headers["Content-Length"] or 0)),
            )
            method, query, body = (
                self.command,
                dict(parse_qsl(url.query)),
                json.loads(posted or "null"),
            )
            alpaca.requests.append((method, url.path))
            answer = alpaca.before(method, url.path, body)
            if [self.headers["APCA-API-KEY-ID"], self.headers["APCA-API-SECRET-KEY"]] != [
                *KEYS.values()
            ]:
                answer = 401, {"message": "unauthorized."}
            if not answer:
                with alpaca.lock:
                    status, reply = alpaca.answer(method, url.path, query, body)
                    answer = status, json.loads(json.dumps(_without(reply, alpaca.left_out)))
                if alpaca.specs:
                    alpaca.violations += alpaca.specs.faults(method, url.path, query, body, *answer)
                answer = alpaca.after(method, url.path, body) or answer
            status, reply, *headers = answer
            data = (
                reply.encode()
                if isinstance(reply, str)
                else json.dumps(reply).encode() * (status != 204)
            )
            self.send_response(status)
            for name, value in (("Content-Length", len(data)), *headers):
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_DELETE = serve  # noqa: N815

        def log_message(self, *args):
            pass

    with listening(Handler, block_on_close=False) as address:
        yield {**KEYS, "MDMEM_ALPACA_URL": f"http://{address}"}
