"""Words the limits, and the room that they leave, for a prompt and for `trade account`."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from mdmem.trading.brokers.base import dollars
from mdmem.trading.records.journal import OrderEvent
from mdmem.trading.rules.room import Room
from mdmem.trading.settings import TradingSettings


def limits_text(rules: TradingSettings) -> str:
    nearest = min(rules.min_stop_percent, rules.stop_percent)
    tighter = ((gain, max(trail, nearest)) for gain, trail in rules.tighten)
    steps = "".join(f", by {t}% from a gain of {g}%" for g, t in tighter if t < rules.stop_percent)
    lines = [
        f"At most {rules.max_positions} positions, {rules.max_trades_per_week} buys a week, and "
        f"{rules.max_position_percent}% of equity in one stock. Long only, with cash.",
        f"Each position has a stop that trails by {rules.stop_percent}%{steps}. A buy may name a "
        f"higher stop, at least {nearest}% under the price, which stays there until the trail "
        "passes it. You can't move a stop later, but you can sell.",
        f"A position that is down {rules.cut_percent}% is sold at the start of a run. Nothing "
        "sells at a target.",
    ]
    if rules.require_research:
        lines.append(
            "A buy needs a line `Decision: BUY SYMBOL: reason` in today's entry of "
            f"{rules.research_log}."
        )
    if rules.approve_above is not None:
        lines.append(
            f"A day's buys of one stock past {dollars(rules.approve_above)} wait for the owner, "
            "until the close."
        )
    if rules.sectors and rules.sector_losses:
        sectors = "; ".join(
            f"{name} ({', '.join(_stocks(name, rules))})"
            for name in sorted(set(rules.sectors.values()))
        )
        listing = f" The sectors: {sectors}." if len(rules.sectors) <= 30 else ""
        lines.append(
            f"{rules.sector_losses} losses in a row close a sector for {rules.sector_pause_days} "
            f"days.{listing}"
        )
    return _as_list(lines)


def room_text(
    room: Room, rules: TradingSettings, halts: Sequence[str], held: Sequence[OrderEvent]
) -> str:
    lines = [
        *(halt_sentence(reason) for reason in halts[:1]),
        f"Buys left this week: {room.buys_left} of {rules.max_trades_per_week}. Free places: "
        f"{room.free_places} of {rules.max_positions}.",
        f"Free cash: {dollars(max(room.cash, Decimal(0)))}. The most in one stock: "
        f"{dollars(room.per_position)}.",
        *block_sentences(room.blocks, rules),
        *room.closed_sectors.values(),
        *(
            f"A buy of {e.quantity} {e.symbol} waits for the owner, and is not counted here."
            for e in held
        ),
        *(
            f"{e.quantity} {e.symbol} will be sold after the open."
            for e in room.portfolio.deferred.values()
        ),
    ]
    return _as_list(
        lines if room.blocks or room.closed_sectors else [*lines, "Nothing is blocked."]
    )


def halt_sentence(reason: str) -> str:
    return (
        f"Buying is halted until the owner resumes it: {reason.removesuffix('.')}. Sales and "
        "stops go on."
    )


def block_sentences(blocks: Sequence[OrderEvent], rules: TradingSettings) -> Iterator[str]:
    longest = {e.symbol: e for e in sorted(blocks, key=lambda e: (not e.until, str(e.until)))}
    for name, block in longest.items():
        stocks = f" ({', '.join(found)})" if (found := _stocks(name, rules)) else ""
        until = f" to the end of {block.until}" if block.until else ""
        reason = f" Reason: {block.reason}" if block.reason else ""
        yield f"Blocked{until}: {name}{stocks}.{reason}"


def _stocks(sector: str, rules: TradingSettings) -> list[str]:
    return [symbol for symbol, each in rules.sectors.items() if each == sector]


def _as_list(lines: Sequence[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
