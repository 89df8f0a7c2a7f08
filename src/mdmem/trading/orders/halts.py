"""Bars buying, by a halt or a block, and allows it again. None of this needs the broker."""

import datetime as dt
import re
from dataclasses import replace
from pathlib import Path

from mdmem import clock
from mdmem.document.fields.given import checked_fields
from mdmem.errors import UndeliveredError, UsageError, did_you_mean, listed
from mdmem.routines.nyse import NEW_YORK
from mdmem.store.write.transaction import Transaction, new_id
from mdmem.system import replace_file
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.records.journal import JOURNAL, OrderEvent, read_events
from mdmem.trading.records.portfolio import Portfolio
from mdmem.trading.records.recorder import log_events
from mdmem.trading.settings import TradingSettings


def halt(memory: DeskMemory, settings: TradingSettings, reason: str) -> str:
    """Halts buying. A local file does so at once, since the save may have to wait its turn."""
    reason = " ".join(reason.split()) or "no reason was given"
    mark = _marks(memory) / new_id()
    replace_file(mark, reason.encode("utf-8", "replace"), durable=True)
    now = clock.now(NEW_YORK).replace(microsecond=0)

    def plan(transaction: Transaction) -> None:
        safe = transaction.redacted(JOURNAL, reason)  # First, or the cut could leave half of a key.
        event = OrderEvent("halted", now, mark.name, reason=safe[:1000])
        log_events(transaction, [event], Portfolio("", ()), settings.trade_log)

    saved = memory.save(plan, [settings.trade_log])
    mark.unlink(missing_ok=True)
    return _delivered("Buying is halted.", "Only in this clone so far.", saved.undelivered)


def resume(memory: DeskMemory, settings: TradingSettings) -> str:
    """Lifts the halts that this clone knows of, and no later one."""
    memory.access.require_owner("resume buying")
    marks, now = list(_marks(memory).glob("*")), clock.now(NEW_YORK).replace(microsecond=0)

    def plan(transaction: Transaction) -> bool:
        portfolio = Portfolio("", read_events(memory, transaction.tip))
        events = [
            OrderEvent("resumed", now, each, reason="By a person.") for each in portfolio.halts
        ]
        log_events(transaction, events, portfolio, settings.trade_log)
        return bool(events)

    saved = memory.save(plan)
    for mark in marks:
        mark.unlink(missing_ok=True)
    message = "Buying is resumed." if saved.value or marks else "Buying was not halted."
    return _delivered(message, "Other clones are still halted.", saved.undelivered)


def block(
    memory: DeskMemory, settings: TradingSettings, given: str, until: str | None, reason: str
) -> str:
    """Bars buying a stock or a sector. It never shortens a block that is there."""
    name, now = _stock_or_sector(given, settings), clock.now(NEW_YORK).replace(microsecond=0)
    day = checked_fields({"until": until}, now, now.date()).get("until")
    last = dt.date.fromisoformat(day[:10]) if day else None
    if last and last < now.date():
        raise UsageError(f"Nothing was blocked: {last} is past.", code="bad-date")

    def plan(transaction: Transaction) -> dt.date:
        portfolio = Portfolio("", read_events(memory, transaction.tip))
        ends = [e.until or dt.date.max for e in portfolio.blocks_on(now.date()) if e.symbol == name]
        if (last or dt.date.max) > max(ends, default=dt.date.min):
            safe = transaction.redacted(JOURNAL, " ".join(reason.split()))[:1000]
            event = OrderEvent("blocked", now, new_id(), symbol=name, until=last, reason=safe)
            log_events(transaction, [event], portfolio, settings.trade_log)
        return max([last or dt.date.max, *ends])

    saved = memory.save(plan, [settings.trade_log])
    how_long = (
        "until it is unblocked" if saved.value == dt.date.max else f"to the end of {saved.value}"
    )
    stocks = [symbol for symbol, sector in settings.sectors.items() if sector == name]
    covers = f" That covers {listed(stocks)}, as listed under [trading.sectors]." if stocks else ""
    message = f"{name} can't be bought {how_long}.{covers} Nothing is sold."
    return _delivered(message, "Only in this clone so far.", saved.undelivered)


def unblock(memory: DeskMemory, settings: TradingSettings, given: str) -> str:
    memory.access.require_owner("lift a block")
    now = clock.now(NEW_YORK).replace(microsecond=0)
    memory.access.sync()

    def plan(transaction: Transaction) -> str:
        portfolio = Portfolio("", read_events(memory, transaction.tip))
        blocks, wanted = portfolio.blocks_on(now.date()), _spelling(given)
        if not (own := [each for each in blocks if _spelling(each.symbol) == wanted]):
            names = listed(sorted({each.symbol for each in blocks})) or "nothing"
            raise UsageError(
                f"{given[:40]!r} has no block. Blocked now: {names}.", code="bad-arguments"
            )
        ended = (
            replace(e, kind="unblocked", time=now, until=None, reason="By a person.") for e in own
        )
        log_events(transaction, list(ended), portfolio, settings.trade_log)
        sector = settings.sectors.get(own[0].symbol)
        rest = (
            f" Its sector, {sector}, still is." if any(e.symbol == sector for e in blocks) else ""
        )
        return f"{own[0].symbol} is no longer blocked.{rest}"

    saved = memory.save(plan)
    return _delivered(saved.value, "Other clones still have the block.", saved.undelivered)


def _spelling(name: str) -> str:
    return re.sub("[/-]", ".", name.strip().removeprefix("$").casefold())


def _stock_or_sector(given: str, settings: TradingSettings) -> str:
    """Tells a sector from a symbol, so that a sector's misspelt name blocks no stock instead."""
    name, sectors = " ".join(given.split()).removeprefix("$"), set(settings.sectors.values())
    if name.title() in sectors:
        return name.title()
    is_symbol = re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,4}(?:[./-][A-Za-z]{1,2})?", name)
    if is_symbol and (name.isupper() or name.upper() in settings.sectors):
        return re.sub("[/-]", ".", name.upper())
    raise UsageError(
        f"{given[:40]!r} is no sector under [trading.sectors]. "
        f"{did_you_mean(name.title(), sectors)} "
        "For a stock, write its symbol in capitals.",
        code="bad-arguments",
    )


def halt_reasons(memory: DeskMemory) -> list[str]:
    """Lists the reasons of the halts that this clone knows of, saved or not."""
    reasons = []
    for mark in _marks(memory).glob("[!.]*"):
        try:
            reasons.append(mark.read_text("utf-8", "replace"))
        except FileNotFoundError:
            continue  # It is in the journal by now, which is read next.
    return reasons + [
        each.reason for each in Portfolio("", read_events(memory, memory.latest())).halts.values()
    ]


def _marks(memory: DeskMemory) -> Path:
    return memory.home.repo.state_dir / "halts"


def _delivered(message: str, caveat: str, undelivered: str | None) -> str:
    if undelivered:
        raise UndeliveredError(f"{message} {caveat} {undelivered}", message)
    return message
