"""Takes the order lock, syncs the repo, and fetches the broker's state.

Every buy, sale and reconcile runs inside one such session. The lock's lease costs a push, so it is
taken only before something is changed at the broker.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from mdmem.errors import MdmemError
from mdmem.run.recovery import is_unrecovered
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.save import sync
from mdmem.store.write.transaction import new_id
from mdmem.trading.brokers.base import Broker
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.orders.sender import OrderSender
from mdmem.trading.orders.unreported import UnreportedOrders
from mdmem.trading.records.journal import JOURNAL
from mdmem.trading.records.own_positions import require_own_positions
from mdmem.trading.records.recorder import Recorder
from mdmem.trading.settings import REPLAY, TradingSettings, home_settings

_LOCK_WAIT = 300


@dataclass(frozen=True, slots=True)
class OrderSession:
    """Holds all that placing an order needs, while the order lock is held."""

    memory: DeskMemory
    broker: Broker
    settings: TradingSettings
    recorder: Recorder
    sender: OrderSender
    locks: LockSet
    unreported: UnreportedOrders

    def take_lease(self) -> None:
        """Takes the lease unless that is done, and catches up with what happened before it."""
        if not self.locks.is_settled:
            self.locks.lease(_LOCK_WAIT)
            self.recorder.reread()
            self.recorder.fetch_state()

    @property
    def has_owner(self) -> bool:
        """Tells whether anyone could approve a buy, which no one can in a replay."""
        return not self.memory.latest().node(REPLAY)


@contextmanager
def order_session(
    memory: DeskMemory, broker: Broker, unreported: UnreportedOrders, *, lenient: bool
) -> Iterator[OrderSession]:
    home = memory.home
    locks = LockSet(home, LockOwner.here(new_id(), "an order"), [JOURNAL])
    with home.fail_fast():
        try:
            locks.acquire(_LOCK_WAIT, partial(is_unrecovered, home), lease_later=True)
            sync(home, is_fetched=locks.is_fetched)
            settings = home_settings(home, lenient=lenient)
            require_own_positions(memory, settings)
            recorder = Recorder(memory, broker, settings, locks)
            recorder.fetch_state()
            unreported.prune(recorder)
            sender = OrderSender(broker, recorder)
            yield OrderSession(memory, broker, settings, recorder, sender, locks, unreported)
        finally:
            with suppress(MdmemError):
                locks.release()
