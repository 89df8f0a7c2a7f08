"""Finds what a half-written table `[trading]` leaves out."""

from collections.abc import Iterator

from mdmem.config.model import CONFIG
from mdmem.errors import listed
from mdmem.store.files.base import FileSet
from mdmem.trading.adopting.holdings import TradeHistory
from mdmem.trading.records.journal import JOURNAL
from mdmem.trading.records.positions_file import stated_holdings
from mdmem.trading.settings import REPLAY, missing_file, read_settings


def gaps(files: FileSet) -> Iterator[str]:
    """Says why the desk could not guard this repo as its table stands."""
    settings = read_settings(files.config)
    for key in ("research_log", "strategy"):
        if files.read(getattr(settings, key)) is None:
            yield missing_file(settings, key)
    if "broker" in files.config.packs["trading"] or files.read(JOURNAL) or files.read(REPLAY):
        return
    stated = stated_holdings(files.text_if_any(settings.positions) or "")
    if held := list(stated or TradeHistory(files, settings.trade_log).held):
        yield (
            f"[trading] in {CONFIG} has no `broker`, so the desk would use the simulator, which "
            f"does not hold {listed(held)}. Name the broker that does."
        )
