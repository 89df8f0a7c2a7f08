"""Reads and saves the desk's files, whether a person, an agent or the runner is at work."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from mdmem.document.entry import Entry
from mdmem.memory.access import Access
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.save import SaveResult
from mdmem.store.write.transaction import Transaction

T = TypeVar("T")


class DeskMemory:
    """Adds to an `Access` a cache of the parsed logs, and a save that nothing else holds up."""

    def __init__(self, access: Access) -> None:
        self.access, self.home, self.run = access, access.home, access.run
        self.latest = access.latest
        self._parsed: dict[tuple[str, str], list[Any]] = {}

    def records(self, snapshot: Snapshot, log: str, parse: Callable[[Entry], T]) -> list[T]:
        """Parses the entries of one of the desk's logs, oldest first, and each blob only once."""
        records: list[T] = []
        for path in (*snapshot.archives(log), log):
            if node := snapshot.node(path):
                if (path, node.oid) not in self._parsed:
                    self._parsed[path, node.oid] = [*map(parse, snapshot.log(path).entries())]
                records += self._parsed[path, node.oid]
        return records

    def save(
        self, plan: Callable[[Transaction], T], paths: Collection[str] = (), *, later: bool = False
    ) -> SaveResult[T]:
        """Saves `plan`, and in a run the agent's edits to `paths` before it.

        Neither a lost lock nor a dead run that awaits recovery may keep an order off the record.
        """
        if self.run:
            kind_of = self.latest().config.kind_of
            if any(kind_of(path) == "state" for path in paths) and self.run.locks.lost():
                paths = [path for path in paths if kind_of(path) != "state"]
        return self.access.save(plan, paths, recover=False, later=later)
