"""Writes the open positions where the desk's first reconcile will find them."""

from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from mdmem.store.files.base import FileSet, as_text
from mdmem.trading.adopting.holdings import TradeHistory, loosely_stated
from mdmem.trading.adopting.instructions import with_section
from mdmem.trading.adopting.statements import StatedHolding
from mdmem.trading.records.positions_file import (
    new_table,
    stated_figures,
    stated_holdings,
    stated_positions,
    stated_theses,
    with_blanks_filled,
)
from mdmem.trading.settings import TradingSettings


class OpenPositions(NamedTuple):
    """Holds the positions that were found, and the positions file that has them."""

    holdings: list[StatedHolding]
    source: str
    notes: list[str]
    data: bytes


def open_positions(files: FileSet, settings: TradingSettings) -> OpenPositions:
    """Takes the positions from their own file or else from the trade log, which fills the gaps."""
    path = settings.positions
    stored = as_text(path, files.read(path))
    text, history = stored.text, TradeHistory(files, settings.trade_log)
    rows = in_table(text)
    has_table = bool(stated_positions(text)[0])
    # An empty table that the desk wrote itself is that of another account, such as the simulator's.
    is_stated = rows or (has_table and not stated_figures(text))
    own = rows if is_stated else None if has_table else loosely_stated(text)
    notes: list[str] = []
    holdings = [history.completed(each) for each in (history.held.values() if own is None else own)]
    stated_stops = {each.symbol for each in rows if each.stop}
    holdings = [e if e.symbol in stated_stops else _with_likely_stop(e, notes) for e in holdings]
    if own is not None and (more := history.held.keys() - {each.symbol for each in own}):
        notes.append(
            f"{settings.trade_log} also seems to hold {', '.join(sorted(more))}. Add a row for any "
            "that is still open."
        )
    cells = {each.symbol: _cells(each) for each in holdings}
    if has_table:
        text = with_blanks_filled(text, cells)
    else:
        heading = "## Open positions" if text.strip() else "# Positions"
        text = with_section(text, f"{heading}\n\n{new_table(cells.values())}")
    source = history.source if own is None else path
    return OpenPositions(in_table(text), source, notes, stored.encode(text))


def in_table(text: str) -> list[StatedHolding]:
    """Reads the positions in the table that the desk keeps."""
    theses = stated_theses(text)
    return [
        StatedHolding(
            symbol,
            Decimal(each.quantity),
            each.entry_price or None,
            each.price if each.price != each.entry_price else None,
            stop,
            theses[symbol],
        )
        for symbol, (each, stop) in stated_holdings(text).items()
    ]


def _with_likely_stop(holding: StatedHolding, notes: list[str]) -> StatedHolding:
    """Drops a stop that must be a slip, since the desk would set it at the broker."""
    stop, price = holding.stop, holding.price
    if not stop or ((price or holding.entry or 0) < stop * 2 and not (price and stop >= price)):
        return holding
    notes.append(
        f"The stop of {holding.symbol} is logged as {stop}, which can't be right at a price of "
        f"{price or holding.entry}. It is left out."
    )
    return replace(holding, stop=None)


def _cells(holding: StatedHolding) -> dict[str, str]:
    figures = {
        "Shares": holding.shares,
        "Entry": holding.entry,
        "Price": holding.price,
        "Stop": holding.stop,
    }
    shown = {name: f"{value:f}" for name, value in figures.items() if value}
    return {"Symbol": holding.symbol, **shown, "Thesis": holding.thesis}
