"""Collects many entries, and saves them in one commit."""

import datetime as dt
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mdmem.document.entry import Entry
from mdmem.errors import UndeliveredError, UsageError, counted
from mdmem.memory.access import access
from mdmem.memory.appending import NewEntry, append_entries


class EntryBatch:
    """Takes the entries that are saved together when its `with` block ends."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        """After the block: the saved entries, in the order in which they were given."""
        self._waiting: list[NewEntry] | None = []

    def append(
        self,
        path: str | os.PathLike[str],
        text: str,
        *,
        title: str = "",
        key: str | None = None,
        date: dt.date | str | None = None,
        due: dt.date | str | None = None,
        every: str | None = None,
        about: str | None = None,
        until: dt.date | str | None = None,
        rule: str | None = None,
    ) -> None:
        """Takes what `Memory.append` takes. The entry is checked and saved when the block ends."""
        if self._waiting is None:
            raise UsageError("Nothing was added: this batch has ended. Begin another.")
        fields = {"due": due, "every": every, "about": about, "until": until, "rule": rule}
        self._waiting.append(NewEntry(path, text, title or "", key, date, fields))


@contextmanager
def batch(folder: Path) -> Iterator[EntryBatch]:
    """Saves all of a block's entries or, if it raises or one of them is refused, none."""
    collected = EntryBatch()
    try:
        yield collected
    finally:
        waiting, collected._waiting = collected._waiting, None
    if not waiting:
        return
    with access(folder, in_scope=True) as opened:
        done = append_entries(opened, waiting)
        if repeats := sum(each.repeat is not None for each in done):
            were = counted(repeats, "entry was", "entries were")
            opened.reporter.warn(f"{were} not added again, since the key had been used.")
    collected.entries = [each.entry for each in done]
    if done[0].undelivered:
        raise UndeliveredError(done[0].undelivered, collected.entries)
