"""The desk's way into the memory, whether a person, an agent or the runner is at work."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeVar

from mdmem.document.entry import Entry
from mdmem.run.session import Session
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.store.permissions import Writer
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Stage
from mdmem.store.write import Saved, save

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Office:
    home: Home
    session: Session | None = None
    """The run whose agent is asking. What is saved then counts among the agent's writes."""
    writer: Writer | None = None

    def latest(self) -> Snapshot:
        return latest(self.home)

    def save(self, plan: Callable[[Stage], T], paths: Collection[str] = ()) -> Saved[T]:
        """`paths` are the files whose unsaved edits go first, and that the workspace follows."""
        if not self.session:
            return save(self.home, plan, self.writer)
        # A lost lock may keep the agent's edits out, but never the record of an order.
        kind_of = self.latest().config.kind_of
        if any(kind_of(path) == "state" for path in paths) and self.session.locks.lost():
            paths = [path for path in paths if kind_of(path) != "state"]
        return self.session.save(plan, paths)


def entries_of(memory: Snapshot, log: str) -> list[Entry]:
    """A log's entries, archived ones too. It need not exist yet."""
    return memory.entries(log) if memory.node(log) else []
