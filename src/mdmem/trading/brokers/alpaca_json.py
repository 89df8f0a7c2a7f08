"""Reads Alpaca's JSON. Its spec makes most fields optional, but no price or size is guessed."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any, Literal

from mdmem.routines.nyse import NEW_YORK
from mdmem.trading.brokers.base import (
    CENT,
    Account,
    Bar,
    Close,
    CorporateAction,
    Order,
    Position,
    Story,
    Transfer,
    format_price,
    shares,
    tick,
)

CASH_TRANSFERS = ("CSD", "CSW", "ACATC", "JNLC")
SHARE_TRANSFERS = ("ACATS", "JNLS", "JNL", "FOPT")
ACTION_TYPES = (
    *("forward_split", "reverse_split", "stock_dividend", "name_change", "spin_off"),
    *("stock_merger", "stock_and_cash_merger", "cash_merger", "redemption", "worthless_removal"),
    *("unit_split", "reorganization"),
)

_LASTS = dt.timedelta(days=90)  # A good-till-cancelled order.
_FRESH = dt.timedelta(minutes=1)
_WIDEST_SPREAD = Decimal("1.02")  # One exchange's quote can be far from the market's.

_ENDINGS: dict[str, Literal["filled", "cancelled", "rejected"]] = {
    "filled": "filled",
    "canceled": "cancelled",
    "expired": "cancelled",
    "replaced": "cancelled",
    "rejected": "rejected",
}
_ENDED_AT = ("filled_at", "canceled_at", "expired_at", "replaced_at", "failed_at", "updated_at")


def account(body: Any, clock: Any) -> Account:
    equity = body["equity"] if body.get("equity") else body["portfolio_value"]
    return Account(
        number(body["cash"]).quantize(CENT),
        number(equity).quantize(CENT),
        clock["is_open"] is True,
        time(clock["timestamp"]),
    )


def position(body: Any) -> Position:
    quantity = abs(number(body["qty"])) * (-1 if body.get("side") == "short" else 1)
    entry = _positive(body, "avg_entry_price") or (_positive(body, "cost_basis") or 0) / abs(
        quantity
    )
    now = _positive(body, "current_price") or (_positive(body, "market_value") or 0) / abs(quantity)
    is_stock = body.get("asset_class", "us_equity") == "us_equity"
    return Position(
        body["symbol"], shares(quantity), entry, now or entry, is_stock, bool(now and entry)
    )


def order(body: Any) -> Order:
    kind = body.get("type") or body["order_type"]
    status: Literal["open", "filled", "cancelled", "rejected"] = _ENDINGS.get(
        body["status"], "open"
    )
    quantity, trail = _optional(body, "qty"), _optional(body, "trail_percent")
    filled = _optional(body, "filled_qty") or (number(body["qty"]) if status == "filled" else 0)
    level, high = _optional(body, "stop_price"), _optional(body, "hwm")
    if not level and high and trail:
        level = Decimal(format_price(high * (100 - trail) / 100))
    submitted = time(body.get("submitted_at") or body["created_at"])
    ended = next((time(body[key]) for key in _ENDED_AT if body.get(key)), submitted)
    lasts = body.get("time_in_force", "gtc") == "gtc"
    expires = time(body["expires_at"]) if body.get("expires_at") else submitted + _LASTS
    return Order(
        body.get("client_order_id") or body["id"],
        "buy" if body.get("side") == "buy" else "sell",
        body.get("symbol") or "(several legs)",
        shares(quantity or filled),
        "stop" if "stop" in kind else "market" if kind == "market" else "limit",
        status,
        submitted,
        None if status == "open" else ended,
        shares(filled),
        price(body["filled_avg_price"]) if filled and body.get("symbol") else None,
        trail,
        level,
        _optional(body, "limit_price"),
        _optional(body, "notional"),
        expires_today=not lasts,
        is_ending=body["status"] == "pending_cancel",
        is_suspended=body["status"] == "suspended",
        expires=expires.date() if lasts else None,
    )


def order_page(body: Any) -> dict[str, Order]:
    """Reads orders by Alpaca's own ids, which name the next page."""
    return {str(each["id"]): order(each) for each in body}


def is_traded_stock(asset: Any) -> bool:
    is_active = asset.get("status", "active") == "active" and asset.get("tradable", True)
    return bool(asset["class"] == "us_equity" and is_active)


def latest_price(snapshot: Any) -> Decimal | None:
    """Reads the last trade's price or, if that is old and the quote is narrow, the quote's middle.

    A free account sees the trades of one small exchange, on which the last can be days old.
    """
    trade, quote = snapshot.get("latestTrade"), snapshot.get("latestQuote") or {}
    bid, ask = _positive(quote, "bp"), _positive(quote, "ap")
    is_narrow = bid and ask and bid <= ask <= bid * _WIDEST_SPREAD
    if bid and ask and is_narrow and (not trade or time(quote["t"]) - time(trade["t"]) > _FRESH):
        return ((bid + ask) / 2).quantize(tick(ask))
    return price(trade["p"]) if trade else None


def bars(body: Any) -> list[Bar]:
    return [*map(_bar, body.get("bars") or ())]


def _bar(body: Any) -> Bar:
    first, high, low, close = (price(body[key]) for key in "ohlc")
    return Bar(time(body["t"]).date(), first, high, low, close, int(body["v"]))


def corporate_actions(body: Any) -> list[CorporateAction]:
    lists = body.get("corporate_actions") or {}
    return [_action(kind, each) for kind in ACTION_TYPES for each in lists.get(f"{kind}s") or ()]


def _action(kind: str, body: Any) -> CorporateAction:
    """Reads an action. Each type has its own names for the same things."""

    def first(*keys: str) -> str:
        return next((str(body[key]) for key in keys if body.get(key)), "")

    def ratio(new: str, old: str) -> Decimal:
        return price(body[new]) / price(body[old])

    action = CorporateAction(
        str(body["id"]),
        "other",
        first("symbol", "old_symbol", "source_symbol", "acquiree_symbol"),
        dt.date.fromisoformat(first("ex_date", "effective_date", "process_date")),
        first("new_symbol", "acquirer_symbol"),
    )
    match kind:
        case "forward_split" | "reverse_split":
            return replace(action, kind="split", ratio=ratio("new_rate", "old_rate"))
        case "stock_dividend":
            return replace(action, kind="split", ratio=1 + price(body["rate"]))
        case "name_change":
            return replace(action, kind="rename")
        case "spin_off" if action.new_symbol:
            return replace(action, kind="spin_off", ratio=ratio("new_rate", "source_rate"))
        case "stock_merger" | "stock_and_cash_merger" if action.new_symbol:
            cash = number(body.get("cash_rate", 0)) / price(body["acquiree_rate"])
            given = ratio("acquirer_rate", "acquiree_rate")
            return replace(action, kind="merger", ratio=given, cash=cash)
        case "cash_merger" | "redemption" | "worthless_removal":
            cash = number(body.get("rate", 0))
            return replace(action, kind="removal", new_symbol="", ratio=Decimal(0), cash=cash)
    return action


def equity_closes(body: Any) -> list[Close]:
    """Reads the daily equity, without the days before the account was funded."""
    pairs = zip(body["timestamp"], body["equity"], strict=True)
    days = (
        (dt.datetime.fromtimestamp(int(when), NEW_YORK), value) for when, value in pairs if value
    )
    closes = [Close(when.date(), number(value).quantize(CENT)) for when, value in days]
    if (base := _positive(body, "base_value")) and body.get("base_value_asof"):
        closes.append(Close(dt.date.fromisoformat(body["base_value_asof"]), base.quantize(CENT)))
    return sorted(map(Close._make, dict(reversed(closes)).items()))


def transfer_page(body: Any) -> dict[str, Transfer | None]:
    """Reads activities by their ids, which name the next page. A cancelled one is None."""
    return {
        str(each["id"]): None if each.get("status") == "canceled" else _transfer(each)
        for each in body
    }


def _transfer(body: Any) -> Transfer:
    # A day that is given as midnight in UTC must not become its eve in New York.
    day = body["date"][:10] if body.get("date") else str(time(body["created_at"]).date())
    amount = _optional(body, "net_amount")
    is_valued = amount or body.get("activity_type") in CASH_TRANSFERS
    return Transfer(dt.date.fromisoformat(day), amount if is_valued else None)


def stories(body: Any) -> list[Story]:
    return [*map(_story, body.get("news") or ())]


def _story(body: Any) -> Story:
    return Story(
        time(body["created_at"]),
        str(body["headline"]),
        str(body.get("summary") or ""),
        str(body.get("source") or "Alpaca"),
        body.get("url"),
        tuple(map(str, body.get("symbols") or ())),
    )


def time(text: str) -> dt.datetime:
    found = dt.datetime.fromisoformat(text)
    return found.replace(tzinfo=found.tzinfo or dt.UTC, microsecond=0).astimezone(NEW_YORK)


def price(value: Any) -> Decimal:
    if (found := number(value)) <= 0:
        raise ValueError(f"{value} is no price")
    return found


def number(value: Any) -> Decimal:
    try:
        if (found := Decimal(str(value))).is_finite():
            return found
    except ArithmeticError:
        pass
    raise ValueError(f"it has {value!r} in place of a number")


def _positive(body: Any, key: str) -> Decimal | None:
    """Reads a price, or None: a position with no value must not block the others' sales."""
    with suppress(ValueError):
        return price(body.get(key))
    return None


def _optional(body: Any, key: str) -> Decimal | None:
    return None if body.get(key) in (None, "") else number(body[key])
