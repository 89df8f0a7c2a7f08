"""Defines the index, a disposable SQLite cache of the memory's entries, and reads from it.

The index is updated from the files before every use, in the same transaction, and holds nothing
else. So it is never stale, and the same memory always ranks the same.
"""

import datetime as dt
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from mdmem.document.entry import Entry, History, derive_id
from mdmem.document.markdown.tables import cells
from mdmem.reporting import Progress
from mdmem.store.files.base import FileSet
from mdmem.store.files.tombstones import Tombstones

_TOKENIZER = "porter unicode61 remove_diacritics 2"
PASSAGE_BITS = 20
"""A passage's row is its unit's number, followed by this many bits for its own."""
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (
    file INTEGER PRIMARY KEY, path BLOB UNIQUE, log BLOB, kind TEXT, blob TEXT, fingerprint TEXT,
    dated TEXT, entries INTEGER, units INTEGER, newest TEXT, neighbour_weight REAL, problem TEXT,
    state_parts TEXT
);
CREATE TABLE IF NOT EXISTS units (
    unit INTEGER PRIMARY KEY, file INTEGER, position INTEGER, line INTEGER, id TEXT, amends TEXT,
    date TEXT, size INTEGER, is_entry INTEGER, digest TEXT, day TEXT, day_first INTEGER,
    ends TEXT  -- The first day on which it is history. It is empty for one that is withdrawn.
);
CREATE INDEX IF NOT EXISTS units_in_order ON units (file, position);
CREATE INDEX IF NOT EXISTS units_by_id ON units (id);
CREATE INDEX IF NOT EXISTS amendments ON units (amends) WHERE amends IS NOT NULL;
CREATE TABLE IF NOT EXISTS texts (
    unit INTEGER PRIMARY KEY, title TEXT, text TEXT, lead TEXT, about TEXT
);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    subject, place, body, marks, content='', tokenize='{_TOKENIZER}'
);
-- Only of the units that are longer than one.
CREATE VIRTUAL TABLE IF NOT EXISTS passages USING fts5 (
    heading, body, content='', tokenize='{_TOKENIZER}'
);
-- The spans of the lessons in a unit, and the later days that it names. Both are for contexts.
CREATE TABLE IF NOT EXISTS lessons (
    unit INTEGER, start INTEGER, end INTEGER, PRIMARY KEY (unit, start)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS mentions (
    unit INTEGER, day TEXT, start INTEGER, PRIMARY KEY (unit, day)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS mentions_by_day ON mentions (day);
-- For each entry that has fields, what they come to after its amendments. See `standings.py`.
CREATE TABLE IF NOT EXISTS standings (
    unit INTEGER PRIMARY KEY, subject TEXT, about TEXT, dated TEXT, expires TEXT, replaced TEXT,
    due TEXT, is_done INTEGER, is_typed INTEGER, has_problem INTEGER,
    is_rescheduled INTEGER  -- The fact that replaces it has a due date of its own.
);
CREATE INDEX IF NOT EXISTS facts ON standings (subject, dated) WHERE subject IS NOT NULL;
CREATE INDEX IF NOT EXISTS latest_facts ON standings (coalesce(replaced, '9'), dated)
    WHERE subject IS NOT NULL;
CREATE INDEX IF NOT EXISTS follow_ups ON standings (due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS unreadable_fields ON standings (unit) WHERE has_problem;
PRAGMA user_version = 1;
"""


class File(NamedTuple):
    """Describes a file in the index."""

    file: int
    path: str
    log: str
    """For an archive file, its live log. Otherwise `path` again."""
    kind: str
    blob: str
    fingerprint: str
    """What `FileSet.fingerprints` gave for it. While that stays, the file is not read."""
    dated: str | None
    """The day of its last change, if its entries' years depend on that."""
    entries: int
    units: int
    newest: str | None
    neighbour_weight: float
    """From 0 to 1: how far an entry gets credit for the words of its neighbours."""
    problem: str | None
    """Why it could not be read."""
    state_parts: str
    """For a log, the names of its parts that are state, a line each."""

    @property
    def group(self) -> str:
        """Gives the mark that a log shares with its archive and its files by day, or all pages."""
        return _group_of(self.log if self.kind == "log" else "pages")

    @property
    def is_form(self) -> bool:
        """Tells whether the file is named as a template, which is to be copied and filled in."""
        if "template" not in self.path.lower():
            return False
        names = self.path.lower().removesuffix(".md").replace("_", "-").split("/")
        return any(
            name in ("template", "templates") or name.endswith("-template") for name in names
        )

    @property
    def age(self) -> tuple[str, bool, str]:
        """Gives a key that sorts a log's files from the oldest."""
        return self.log, self.path == self.log, self.path


@lru_cache(maxsize=1024)  # A log can have thousands of archive files.
def _group_of(log: str) -> str:
    return "0g" + derive_id(re.sub(r"\d{4}-\d\d[^/]*", "", log)) + "0"


class Index:
    """Reads units from an open index, by their numbers."""

    def __init__(
        self, database: sqlite3.Connection, progress: Progress, today: dt.date, gone: Tombstones
    ) -> None:
        self.database, self.progress, self.today, self.gone = database, progress, today, gone
        self.current = is_current_on(today)
        """The condition on `units` for those that are neither history nor withdrawn."""
        self.files: dict[int, File] = {}
        self._loaded: object = None

    def load(self) -> None:
        """Reads the list of files, if anyone has changed the index since the last time."""
        version = (
            self.database.execute("PRAGMA data_version").fetchone(),
            self.database.total_changes,
        )
        if version != self._loaded:
            rows = self.database.execute("SELECT * FROM files")
            self.files = {
                r[0]: File._make((r[0], os.fsdecode(r[1]), os.fsdecode(r[2]), *r[3:])) for r in rows
            }
            self._loaded = version

    def entry(self, unit: int) -> Entry:
        entry_id, file, line, date, title, text, amends, lead, day_first = self.database.execute(
            "SELECT id, file, line, date, title, text, amends, lead, day_first FROM units "
            "JOIN texts USING (unit) WHERE unit = ?",
            [unit],
        ).fetchone()
        day = dt.date.fromisoformat(date) if date else None
        is_row = lead and self.files[file].kind == "log"
        return Entry(
            *(entry_id, self.files[file].path, line, day, title, text, amends),
            columns=tuple(cells(lead.partition("\n")[0])) if is_row else (),
            day_first=None if day_first is None else bool(day_first),
        )

    def history_of(self, unit: int) -> History | None:
        """Says why a unit is no longer current, if it is not."""
        query = "SELECT ends FROM units WHERE unit = ?"
        (ends,) = self.database.execute(query, [unit]).fetchone()
        if ends is None or ends > str(self.today):
            return None
        if not ends:
            return "withdrawn"
        query = "SELECT 1 FROM standings WHERE unit = ? AND replaced <= ?"
        found = self.database.execute(query, [self.thread(unit)[0], str(self.today)]).fetchone()
        return "superseded" if found else "expired"

    def file_of(self, unit: int) -> File:
        return self.files[self._column("file", unit)]

    def position_of(self, unit: int) -> int:
        return self._column("position", unit)

    def is_entry(self, unit: int) -> bool:
        return bool(self._column("is_entry", unit))

    def _column(self, column: str, unit: int) -> int:
        query = f"SELECT {column} FROM units WHERE unit = ?"
        return int(self.database.execute(query, [unit]).fetchone()[0])

    def matching(self, match: str, limit: int) -> list[int]:
        """Lists up to `limit` units that have an FTS5 phrase, in no order."""
        query = "SELECT rowid FROM words WHERE words MATCH ? LIMIT ?"
        return [unit for (unit,) in self.database.execute(query, [match, limit])]

    def with_id(self, entry_id: str) -> list[int]:
        return self._in_order("id = ?", entry_id)

    def amending(self, entry_id: str) -> list[int]:
        return self._in_order("amends = ?", entry_id)

    def thread(self, unit: int, *, whole: bool = False) -> list[int]:
        """Lists the unit of the original entry, then those of its amendments.

        Unless it is to be `whole`, that is without the amendments which are or do withdraw.
        """
        entry_id, amends, file = self.database.execute(
            "SELECT id, amends, file FROM units WHERE unit = ?", [unit]
        ).fetchone()
        log = self.files[file].log
        original = self._in_order("id = ?", amends, log)[:1] if amends else []
        first = original[0] if original else unit
        condition = "amends = ?" if whole else "amends = ? AND ends IS NOT ''"
        later = self._in_order(condition, amends if original else entry_id, log)
        return [first, *(each for each in later if each != first)]

    def threaded(self, unit: int, *, whole: bool = False) -> Entry:
        """Gives the original entry, with its amendments."""
        original, *amendments = map(self.entry, self.thread(unit, whole=whole))
        return replace(original, amendments=tuple(amendments))

    def lead_of(self, unit: int) -> str:
        """Gives what stands above a unit: its table's header, or its page's name and headings."""
        query = "SELECT lead FROM texts WHERE unit = ?"
        return str(self.database.execute(query, [unit]).fetchone()[0])

    def in_order(self, file: File) -> list[int]:
        query = "SELECT unit FROM units WHERE file = ? ORDER BY position"
        return [unit for (unit,) in self.database.execute(query, [file.file])]

    def entries_in(self, file: File) -> list[tuple[int, str, str]]:
        """Lists a file's current entries in order: each one's unit, id, and date or nothing."""
        query = (
            "SELECT unit, id, coalesce(date, '') FROM units "
            f"WHERE file = ? AND is_entry AND {self.current} ORDER BY position"
        )
        return self.database.execute(query, [file.file]).fetchall()

    def newest_first(self, files: Iterable[File]) -> Iterator[int]:
        """Yields current units by date, as logs grow at both ends, and reads files as needed."""

        def newness(file: File) -> tuple[str, tuple[str, bool, str]]:
            return file.newest or "", file.age

        waiting = sorted(files, key=newness)
        ready: list[tuple[str, tuple[str, bool, str], int, int]] = []
        while waiting or ready:
            if waiting and (not ready or newness(waiting[-1]) > ready[-1][:2]):
                file = waiting.pop()
                query = f"SELECT day, position, unit FROM units WHERE file = ? AND {self.current}"
                rows = self.database.execute(query, [file.file])
                ready = sorted(ready + [(day, file.age, place, unit) for day, place, unit in rows])
            else:
                yield ready.pop()[3]

    def _in_order(self, condition: str, value: str, log: str | None = None) -> list[int]:
        query = f"SELECT file, position, unit FROM units WHERE {condition}"
        rows = self.database.execute(query, [value])
        found = [(self.files[file].age, position, unit) for file, position, unit in rows]
        return [unit for age, _, unit in sorted(found) if log in (None, age[0])]


def is_current_on(day: dt.date) -> str:
    """Gives the condition on `units` for those that are neither history nor withdrawn on a day."""
    return f"(ends IS NULL OR ends > '{day.isoformat()}')"


def sql_list(numbers: Iterable[int]) -> str:
    """Joins numbers for SQL's `IN (…)`."""
    return ", ".join(map(str, numbers))


@contextmanager
def temporary_index(rows: Iterable[Sequence[str]]) -> Iterator[sqlite3.Connection]:
    """Indexes pairs of a heading and a body, in memory, as the rows of `texts` from 0."""
    with closing(sqlite3.connect(":memory:")) as database:
        columns = f"heading, body, content='', tokenize='{_TOKENIZER}'"
        database.execute(f"CREATE VIRTUAL TABLE texts USING fts5 ({columns})")
        numbered = ((number, *row) for number, row in enumerate(rows))
        database.executemany("INSERT INTO texts (rowid, heading, body) VALUES (?, ?, ?)", numbered)
        yield database


def has_version(file: File, memory: FileSet, fingerprint: str) -> bool:
    """Tells whether the index has this version of the file, going by its fingerprint alone."""
    return (
        bool(fingerprint)
        and fingerprint in (file.fingerprint, file.blob)
        and reads_the_same(file, memory)
    )


def reads_the_same(file: File, memory: FileSet) -> bool:
    """Tells whether all that decides a file's entries, apart from its bytes, is as it was."""
    config = memory.config
    if file.kind != config.kind_of(file.path) or file.log != config.log_of(file.path):
        return False
    if file.state_parts != "\n".join(config.state_in_logs.get(file.path, ())):
        return False
    return not file.dated or file.dated == memory.last_changed(file.path).isoformat()
