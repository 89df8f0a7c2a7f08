"""Finds entries: by words, or by id."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path

from mdmem.document.entry import Entry
from mdmem.errors import MdmemError, UsageError, did_you_mean
from mdmem.recall.index import Index, with_index
from mdmem.recall.ranking import Scope, rank
from mdmem.store.config import Config
from mdmem.store.files import Files
from mdmem.store.paths import matches

Progress = Callable[[str], None]


def search(
    cache: Path,
    memory: Files,
    query: str,
    limit: int,
    within: tuple[str | None, dt.date | None, dt.date | None],
    progress: Progress,
) -> list[Entry]:
    """The best entries, each after its amendments, the latest of which is in force.

    `within` is a path or glob, and two dates.
    """
    pattern, since, until = within

    def work(index: Index) -> list[Entry]:
        files = None
        if pattern:
            known = index.files.values()
            files = [
                f.file for f in known if matches(f.path, [pattern]) or matches(f.log, [pattern])
            ]
            if not files and pattern not in memory.config.files:
                advice = did_you_mean(pattern, {file.log for file in known})
                raise UsageError(f"No memory file matches {pattern}. {advice}")
        scope = Scope(files, since, until)
        units = ranked(cache, index, memory.config, query, scope, limit, progress)
        return [e for hit in map(index.threaded, units) for e in (*hit.amendments[::-1], hit)]

    return with_index(cache, memory, work, progress)


def ranked(
    cache: Path,
    index: Index,
    config: Config,
    query: str,
    scope: Scope,
    limit: int,
    progress: Progress,
) -> list[int]:
    """The ranking by words, fused with that by meaning if the repo has chosen a model."""
    if not config.embeddings:
        return rank(index, query, scope, limit)
    from mdmem.recall.embeddings import Meanings

    return rank(
        index, query, scope, limit, Meanings(cache, config.embeddings, index, query, progress)
    )


def find(cache: Path, memory: Files, entry_id: str, progress: Progress) -> Entry:
    """The entry with this id, with its amendments. For an amendment, the entry that it corrects."""

    def work(index: Index) -> Entry | None:
        units = index.with_id(entry_id.encode("utf-8", "replace").decode())
        return index.threaded(units[0]) if units else None

    if found := with_index(cache, memory, work, progress):
        return found
    # The ledger and the rules have entries too, but are not indexed.
    config = memory.config
    for path in memory.paths():
        if config.kind_of(path) and not config.is_memory(path) and config.log_of(path) == path:
            entries = (
                {entry.id: entry for entry in memory.entries(path)} if path.endswith(".md") else {}
            )
            if entry := entries.get(entry_id):
                return entries.get(entry.amends or "", entry)
    raise MdmemError(f"No entry has the id {entry_id!r}. `mdmem entries FILE` lists a file's ids.")
