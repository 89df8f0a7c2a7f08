"""Opens the index, and updates it first if the files have changed."""

import datetime as dt
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from mdmem import clock
from mdmem.config.scope import safe_name
from mdmem.errors import MdmemError
from mdmem.recall.index.database import SCHEMA, File, Index, has_version
from mdmem.reporting import Progress, silent
from mdmem.store.files.base import FileSet
from mdmem.store.files.tombstones import Tombstones

T = TypeVar("T")

SCOPES = "scopes"
_NAME = "index-8.sqlite"  # The number changes with the schema, and with what `rows.py` gives.
_OLDER = "index-[1-7].sqlite*"
_LOCK_TIMEOUT = 120  # Seconds to wait for another process's build, before making one's own.
_NOT_DAMAGED = ("SQLITE_BUSY", "SQLITE_READONLY")


def with_index(
    folder: Path,
    memory: FileSet,
    work: Callable[[Index], T],
    progress: Progress = silent,
    today: dt.date | None = None,
) -> T:
    """Runs `work` on an index of `memory`. A damaged or read-only index costs only time.

    `today` decides what is current. By default it is the day in the repo's zone.
    """
    today = today or clock.now(memory.config.timezone).date()
    if memory.scope:  # With an index of its own, it is not even ranked by the others' words.
        folder = folder / SCOPES / safe_name(memory.scope)
    is_indexed, place = memory.config.is_indexed, folder / _NAME
    fingerprints = {path: each for path, each in memory.fingerprints().items() if is_indexed(path)}
    for _ in range(2):  # A damaged index is deleted, and built once more.
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not place.exists():
                _delete_older(folder)
            return _use(str(place), memory, fingerprints, work, progress, today)
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGED):
                break
            for suffix in ("", "-wal", "-shm"):
                with suppress(OSError):
                    Path(f"{place}{suffix}").unlink()
    try:
        return _use("", memory, fingerprints, work, progress, today)  # A temporary file.
    except sqlite3.Error as error:
        raise MdmemError(
            f"SQLite could not build an index, even a temporary one: {error}. It needs FTS5, and "
            "room in the temporary folder.",
            code="no-index",
        ) from None


def _delete_older(folder: Path) -> None:
    """Deletes earlier releases' index files, including those that `--as-of` made."""
    for file in [*folder.glob(_OLDER), *folder.glob(f"*/{_OLDER}")]:
        with suppress(OSError):
            file.unlink()


def _use(
    name: str,
    memory: FileSet,
    fingerprints: dict[str, str],
    work: Callable[[Index], T],
    progress: Progress,
    today: dt.date,
) -> T:
    with closing(sqlite3.connect(name, timeout=_LOCK_TIMEOUT, isolation_level=None)) as database:
        database.execute("PRAGMA synchronous = NORMAL")
        if not database.execute("PRAGMA user_version").fetchone()[0]:
            database.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {SCHEMA} COMMIT;")
        index = Index(database, progress, today, Tombstones(memory))
        database.execute("BEGIN")
        index.load()
        if not _is_up_to_date(index, memory, fingerprints):
            from mdmem.recall.index.update import update_index

            database.execute("COMMIT")
            update_index(index, memory, fingerprints)
        try:
            return work(index)
        finally:
            database.commit()


def _is_up_to_date(index: Index, memory: FileSet, fingerprints: dict[str, str]) -> bool:
    """Compares the index with the files. One just written has no fingerprint, and is read."""

    def has(file: File) -> bool:
        if (fingerprint := fingerprints.get(file.path)) == "":
            with suppress(MdmemError, OSError):
                return has_version(file, memory, memory.blob_id(memory.read(file.path) or b""))
        return has_version(file, memory, fingerprint or "")

    return len(index.files) == len(fingerprints) and all(map(has, index.files.values()))
