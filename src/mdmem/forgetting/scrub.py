"""Takes forgotten text out of this clone's indexes, prompts, transcripts and other records."""

import os
import re
import shutil
import sqlite3
import stat
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from mdmem.document.encoding import decode
from mdmem.document.quotations import Wording
from mdmem.recall.index.database import Index
from mdmem.recall.index.open import SCOPES, with_index
from mdmem.store.branch.home import HomeBranch
from mdmem.store.branch.rewinds import rewinds
from mdmem.store.files.tombstones import Tombstones, content_id, path_id
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.erase import json_without, remains_of
from mdmem.store.write.forgotten import recover
from mdmem.system import replace_file

_RECORDS = ("owed/*.json", "alerts.json", "chats/*.json*", "refused/*", "damaged/*")
_CACHES = ("outcomes-*.json", "wiki-index-*.json")
_AMENDMENT = r"(?m)^<!-- mdmem id=\S+ amends=(\S+) .*\n((?:(?!#{1,6} |</memory>).*\n)*)"
_PIECE = 2**22  # Bytes of a transcript that are read at a time.


def scrub_clone(
    home: HomeBranch,
    memory: Snapshot,
    gone: Tombstones,
    wording: Wording | None,
    running: Collection[str],
) -> None:
    """Clears the indexes, and blanks the lines that quote the text. It leaves `running` runs."""
    repo, folder = home.repo, home.repo.state_dir
    _clear_indexes(folder, memory)
    if not wording:
        former = [repo.resolve("HEAD"), *(each.commit for each in rewinds(repo, memory.commit))]
        erased = recover(repo, memory, gone, list(map(repo.snapshot, former)))
        wording = remains_of(erased, memory, gone).wording
    for file in folder.glob("runs/*/act.prompt"):
        # An amendment that this clone made while it was offline is known only from here.
        for amends, text in re.findall(_AMENDMENT, file.read_text("utf-8", "replace")):
            wording.lines.update(
                filter(None, map(str.strip, text.split("\n"))) if amends in gone.ids else ()
            )
    folders = {folder, repo.checkout_state_dir}
    for file in (each for f in folders for pattern in _RECORDS for each in f.glob(pattern)):
        text = file.read_bytes().decode("utf-8", "surrogateescape")
        _replace(file, json_without(text, wording).encode("utf-8", "surrogateescape"))
    for run in (each for each in folder.glob("runs/*") if each.name not in running):
        if run.name in gone.ids:  # It was a run of a scope that has gone whole.
            shutil.rmtree(run)
        for file in _files_in(run):
            _scrub_copy(file, file.relative_to(run).as_posix(), gone, wording)
    if (log := repo.git_dir / "mdmem-cron.log").is_file():
        _scrub_copy(log, "", gone, wording)


def _files_in(folder: Path) -> Iterator[Path]:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return (each for each in files if not each.is_symlink())


def _scrub_copy(file: Path, name: str, gone: Tombstones, wording: Wording) -> None:
    """Blanks the quoting lines of a run's file. A copy of a forgotten file is deleted."""
    if name.startswith("kept-out/"):
        data = file.read_bytes()
        if path_id(name.removeprefix("kept-out/")) in gone.files or content_id(data) in gone.ids:
            file.unlink()
        elif stored := decode(data):
            _replace(file, stored.encode(wording.without_lines(stored.text)))
        return
    pieces, is_changed = [], False
    with file.open("rb") as source:
        while piece := source.read(_PIECE) + source.readline():
            text = wording.without_lines(piece.decode("utf-8", "surrogateescape"), loosely=True)
            pieces.append(text.encode("utf-8", "surrogateescape"))
            is_changed |= pieces[-1] != piece
    if is_changed:
        _replace(file, b"".join(pieces))


def _replace(file: Path, data: bytes) -> None:
    if data != file.read_bytes():
        replace_file(file, data, mode=stat.S_IMODE(file.stat().st_mode))


def _clear_indexes(folder: Path, memory: Snapshot) -> None:
    """Rewrites the index and the vectors, since SQLite keeps what is deleted in its free pages."""
    for name in ("past", SCOPES):
        shutil.rmtree(folder / name, ignore_errors=True)
    for file in (each for pattern in _CACHES for each in folder.glob(pattern)):
        file.unlink(missing_ok=True)

    def compact(index: Index) -> bool:
        database = index.database
        for table in ("words", "passages"):
            database.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")
        digests = {digest for (digest,) in database.execute("SELECT digest FROM units")}
        database.commit()
        database.execute("VACUUM")
        for file in folder.glob("vectors-*.sqlite"):
            _keep_vectors(file, digests)
        is_busy = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        # A temporary index has no file, and the one on disk is then as it was.
        return not is_busy and bool(database.execute("PRAGMA database_list").fetchone()[2])

    if not (any(folder.glob("index-*.sqlite")) and with_index(folder, memory, compact)):
        for file in (*folder.glob("index-*.sqlite*"), *folder.glob("vectors-*.sqlite*")):
            file.unlink(missing_ok=True)


def _keep_vectors(file: Path, digests: Collection[str]) -> None:
    with suppress(sqlite3.Error), closing(sqlite3.connect(file, timeout=120)) as vectors:
        known = vectors.execute("SELECT digest FROM vectors").fetchall()
        with vectors:
            unwanted = (row for row in known if row[0] not in digests)
            vectors.executemany("DELETE FROM vectors WHERE digest = ?", unwanted)
        vectors.execute("VACUUM")
        return
    file.unlink(missing_ok=True)
