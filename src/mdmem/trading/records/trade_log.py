"""Words the trade log's entry for each event of the journal that a reader has to know of."""

from decimal import Decimal
from typing import NamedTuple

from mdmem.document.log.escape import as_one_line
from mdmem.trading.brokers.base import dollars, format_price, round_down
from mdmem.trading.records.journal import OURS, OrderEvent
from mdmem.trading.records.portfolio import Portfolio


class TradeLogEntry(NamedTuple):
    """Holds the title and the listed facts of one entry."""

    title: str
    facts: dict[str, object]

    @property
    def text(self) -> str:
        return "\n".join(f"- {name}: {as_one_line(str(v))}" for name, v in self.facts.items() if v)

    @property
    def sentence(self) -> str:
        texts = (self.facts.get(name) for name in ("Result", "Reason"))
        return " ".join(
            [f"{self.title}.", *(str(each).removesuffix(".") + "." for each in texts if each)]
        )


def entry_for(event: OrderEvent, portfolio: Portfolio) -> TradeLogEntry | None:
    intent = portfolio.intents.get(event.id)
    what = f"{event.side} {event.quantity or 'all'} {event.symbol}"
    match event.kind:
        case "ended" if event.quantity and event.price:
            return _fill(event, intent, portfolio)
        case "ended" if intent and intent.type != "stop":
            title = f"NOT FILLED: {event.side} {intent.quantity} {event.symbol}"
            limit = f" Its limit was ${format_price(intent.limit)}." if intent.limit else ""
            reason = f"It was {event.status}.{limit}"
            return TradeLogEntry(title, {"Order": event.id, "Reason": reason})
        case "unsent":
            what = f"stop for {event.quantity} {event.symbol}" if event.type == "stop" else what
            return TradeLogEntry(f"NOT PLACED: {what}", {"Order": event.id, "Reason": event.reason})
        case "open" if intent and intent.type == "stop" and intent.rule:
            level = f" at ${format_price(round_down(event.level))}" if event.level else ""
            trail = f", trailing {event.trail.normalize():f}%" if event.trail else ""
            title = f"STOP SET for {event.quantity} {event.symbol}{level}{trail}"
            return TradeLogEntry(
                title, {"Order": event.id, "Rule": intent.rule, "Reason": intent.reason}
            )
        case "open" if intent and intent.type != "stop":
            return TradeLogEntry(f"WAITING: {what}", {"Order": event.id, "Reason": intent.reason})
        case "deferred":
            return TradeLogEntry(f"AT THE OPEN: {what}", {"Reason": event.reason})
        case "adjusted":
            entry = f" from ${format_price(event.price)}" if event.price else ""
            return TradeLogEntry(
                f"HOLDING {event.quantity} {event.symbol}{entry}", {"Reason": event.reason}
            )
        case "refused":
            return TradeLogEntry(f"REFUSED: {what}", {"Rule": event.rule, "Reason": event.reason})
        case "halted" | "resumed":
            return TradeLogEntry(f"BUYING {event.kind.upper()}", {"Reason": event.reason})
        case "blocked" | "unblocked":
            until = f" until {event.until}" if event.until else ""
            title = f"{event.kind.upper()}: {event.symbol}{until}"
            return TradeLogEntry(title, {"Reason": event.reason})
        case "held":
            return TradeLogEntry(
                f"HELD FOR THE OWNER: {what}",
                {
                    "Order": event.id,
                    "Limit": event.limit,
                    "Stop": event.level,
                    "Reason": event.reason,
                },
            )
        case "alerted":
            return TradeLogEntry(f"NEEDS THE OWNER: {event.symbol}", {"Reason": event.reason})
        case "carried":
            return _carried(event, portfolio)
    return None


def _carried(event: OrderEvent, portfolio: Portfolio) -> TradeLogEntry:
    entry = f" from ${format_price(event.price)}" if event.price else ""
    now = f"now {event.quantity} {event.symbol}{entry}" if event.quantity else f"no {event.symbol}"
    return TradeLogEntry(
        f"{event.type.upper().replace('_', '-')}: {now}",
        {"Result": _signed(portfolio.gains.get(event.id)), "Reason": event.reason},
    )


def _signed(gain: Decimal | None) -> str | None:
    return None if gain is None else ("+" if gain >= 0 else "") + dollars(gain)


def _fill(event: OrderEvent, intent: OrderEvent | None, portfolio: Portfolio) -> TradeLogEntry:
    assert event.price
    is_stop = (event.side, event.type) == ("sell", "stop")
    part = "" if event.status == "filled" else f", in part; the rest was {event.status}"
    placer = "by another clone of the desk" if event.id.startswith(OURS) else "outside the desk"
    reason = (
        "The stop filled." if is_stop else intent.reason if intent else f"It was placed {placer}."
    )
    return TradeLogEntry(
        f"{'STOP' if is_stop else event.side.upper()} {event.quantity} {event.symbol} at "
        f"${format_price(event.price)}",
        {
            "Order": event.id,
            "Filled": f"{event.time:%Y-%m-%d %H:%M}{part}",
            "Result": _signed(portfolio.gains.get(event.id)),
            "Rule": intent.rule if intent and not is_stop else None,
            "Reason": reason,
        },
    )
