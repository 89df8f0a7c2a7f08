"""Keeps the simulator from overwriting the positions of a desk that trades somewhere else."""

from mdmem.config.model import CONFIG
from mdmem.errors import UsageError, listed
from mdmem.trading.brokers.registry import SIMULATED
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.records.journal import read_events
from mdmem.trading.records.positions_file import stated_holdings
from mdmem.trading.settings import REPLAY, TradingSettings


def require_own_positions(memory: DeskMemory, settings: TradingSettings) -> None:
    """Raises if the broker is the simulator, and the positions are of some other account."""
    latest = memory.latest()
    if settings.broker != SIMULATED or latest.node(REPLAY):
        return
    held = stated_holdings(latest.text_if_any(settings.positions) or "")
    if not held:
        return
    accounts = {each.account for each in read_events(memory, latest) if each.kind == "started"}
    is_chosen = "broker" in latest.config.packs["trading"]
    if SIMULATED not in accounts and not (accounts and is_chosen):
        raise UsageError(
            f"{settings.positions} holds {listed(list(held))}, which the simulated broker "
            "does not, "
            f"so the desk would erase them. Set `broker` under [trading] in {CONFIG} to where they "
            "are held, or take them out of the file.",
            code="foreign-positions",
        )
