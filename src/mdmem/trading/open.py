"""Opens the desk with the broker that its settings name."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from mdmem.memory.access import access
from mdmem.store.branch.home import HomeBranch
from mdmem.trading.brokers.base import Broker, BrokerSetup
from mdmem.trading.brokers.registry import SIMULATED, load_broker
from mdmem.trading.desk import Desk
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.settings import REPLAY, TradingSettings, home_settings
from mdmem.trading.simulator.broker import SimulatedBroker
from mdmem.trading.simulator.prices import SHIPPED, load_prices


@contextmanager
def open_memory(
    folder: Path, *, lenient: bool = False
) -> Iterator[tuple[DeskMemory, TradingSettings]]:
    """Opens the desk's memory and reads its settings, for work that needs no broker."""
    with access(folder) as opened:
        yield DeskMemory(opened), home_settings(opened.home, lenient=lenient)


@contextmanager
def open_desk(folder: Path, *, lenient: bool = False) -> Iterator[Desk]:
    with (
        open_memory(folder, lenient=lenient) as (memory, settings),
        desk_for(memory, settings) as desk,
    ):
        yield desk


@contextmanager
def desk_for(memory: DeskMemory, settings: TradingSettings) -> Iterator[Desk]:
    """Connects to the broker, and gives the desk of a memory that is open already."""
    broker: Broker
    if settings.broker == SIMULATED or memory.latest().node(REPLAY):
        prices = load_prices(prices_path(memory.home, settings))
        broker = SimulatedBroker(memory, prices, settings.cash)
    else:
        name, home = settings.broker, memory.home
        table = home.repo.snapshot(home.tip()).config.packs["trading"].get(name)
        options = table if isinstance(table, dict) else {}
        broker = load_broker(name)(BrokerSetup(name, settings.live, options))
    with closing(broker):
        yield Desk(memory, broker, settings)


def prices_path(home: HomeBranch, settings: TradingSettings) -> Path:
    """Finds the simulator's prices. A replay's stay with its desk, out of the agent's sight."""
    if not settings.prices:
        return SHIPPED
    origin = home.repo.state_dir / "replay-of"
    root = Path(os.fsdecode(origin.read_bytes())) if origin.exists() else home.repo.root
    return root / Path(settings.prices).expanduser()
