"""Defines a repo's settings, and the kind that they give each file."""

import re
from collections.abc import Mapping
from datetime import UTC, tzinfo
from functools import cached_property, lru_cache
from typing import Annotated, Literal

from msgspec import Meta, Struct

from mdmem.config.data_files import STRUCTURED, folders_of, is_data_by_default, may_be_data
from mdmem.config.globs import most_specific
from mdmem.harness_index import INSTRUCTIONS, RULES_FILES
from mdmem.paths import is_glob, matches, steps_to

Kind = Literal["log", "state", "page", "data", "source", "rules"]

CONFIG = "mdmem.toml"
FORMAT = 1
"""The format of a new repo."""
FORMAT_WITH_TOMBSTONES = NEWEST_FORMAT = 2
ROLLOVER = 100_000
"""Bytes at which mdmem's own logs roll over, and other logs on request, unless a size is set."""
LEDGER, FORGOTTEN, INBOX = "runs/ledger.md", "runs/forgotten.md", "runs/inbox.md"
OWNER_NOTES, PAUSES = "OWNER.md", "runs/pauses.json"
CLAIMS, ALERTS, CONSOLIDATED = "runs/schedule.json", "runs/alerts.json", "runs/consolidated.json"
OWN_LOGS = "runs/"
"""The folder that only mdmem writes. Its markdown files are logs, and its JSON is no memory."""

# A harness obeys these in any folder, so a broad glob must not make them writable.
_RULES_NAMES = frozenset(
    {*map(str.lower, INSTRUCTIONS), ".mcp.json", ".agents", ".github", *RULES_FILES}
    | {".gitattributes", ".gitignore", ".gitmodules"}
)
_RULES_FOLDERS = ("skills/", "routines/")
_ARCHIVE = r"(?s)(.*/|)archive/([^/]+)/\d{6}-(?:[\d-]{10}|undated)\.md"

_Text = Annotated[str, Meta(min_length=1)]
_Count = Annotated[int, Meta(ge=1)]
_Dollars = Annotated[float, Meta(ge=0, le=1e9)]
_Words = tuple[Annotated[str, Meta(pattern=r"^[^\0]*$")], ...]  # A process takes no NUL.
_Variables = tuple[Annotated[str, Meta(pattern=r"(?a)^(?!\d)\w+\Z")], ...]


class Routines(Struct, frozen=True):
    """Holds `[routines]`, which lets routines written for another runner stay as they are."""

    folder: str = "routines"
    ignore_keys: _Words = ()
    pass_env: _Words = ()
    """For the routines that don't set their own."""


class Secrets(Struct, frozen=True):
    """Names the variables that are secret, or are not, whatever their names and values suggest."""

    variables: _Variables = ()
    plain: _Variables = ()


class Spend(Struct, frozen=True):
    """Holds `[spend]`: the US dollars that all runs together may cost."""

    per_day: _Dollars | None = None
    per_month: _Dollars | None = None


class Config(Struct, frozen=True, dict=True):
    """Holds a repo's settings. A field's name and type are those of its key in `mdmem.toml`."""

    format: _Count = FORMAT
    timezone: tzinfo = UTC
    harness: _Text | None = None
    command: _Text | None = None
    model: _Text | None = None
    args: _Words = ()
    allow: _Words = ()
    budget: _Count = 12_000
    branch: _Text | None = None
    lease: _Count = 60
    """Seconds until the locks of a machine that has gone silent lapse."""
    rollover: _Count | None = None
    embeddings: _Text | None = None
    check_since: _Text | None = None
    lessons: _Words | None = None
    """The files that hold lessons. None for the files and headings that are so named."""
    routines: Routines = Routines()
    secrets: Secrets = Secrets()
    spend: Spend = Spend()
    files: Mapping[str, Kind] = {}
    """Paths and globs. Of those that match a file, the most specific gives its kind."""
    state_in_logs: Mapping[str, _Words] = {}
    """For a log, the headings of its sections that are state, and `top` for what is above it."""
    packs: Mapping[str, Mapping[str, object]] = {}
    """The table of each pack that is in use. The pack itself checks what is in it."""

    @cached_property
    def _kinds(self) -> dict[str, Kind | None]:
        return {}

    @cached_property
    def _globs(self) -> list[str]:
        return list(filter(is_glob, self.files))

    @cached_property
    def data_folders(self) -> dict[str, bool]:
        """Gives a glob for each folder, and whether files there with a data ending are data."""
        return folders_of(self.files)

    @cached_property
    def rules_names(self) -> frozenset[str]:
        """Gives the names, in lower case, that are rules in any folder, whatever a glob says."""
        own = (each for each, kind in self.files.items() if kind == "rules" and each[:3] == "**/")
        return _RULES_NAMES.union(each[3:].lower() for each in own)

    def kind_of(self, path: str) -> Kind | None:
        """Gives the kind of a file, or None if it is no part of the memory."""
        if path not in self._kinds:
            self._kinds[path] = self._work_out_kind(path)
        return self._kinds[path]

    def _work_out_kind(self, path: str) -> Kind | None:
        folded = path.lower()
        if folded == CONFIG:
            return "rules"
        if path.startswith(OWN_LOGS) and path.endswith(".json"):
            return None
        if is_own_log(path) or self.log_of(path) != path:
            return "log"
        if path in self.files:
            return self.files[path]
        if path == OWNER_NOTES:
            return "rules"
        if folded.startswith(_RULES_FOLDERS) or self.rules_names.intersection(folded.split("/")):
            return "rules"
        if path.startswith(f"{self.routines.folder}/"):
            return "rules"
        pattern = self._pattern_for(path)
        kind = self.files[pattern] if pattern else None
        # A glob for all that is in a folder of pages or logs makes neither of a JSON file.
        is_swept_up = kind in ("page", "log") and not pattern.lower().endswith(STRUCTURED)
        is_open = not kind or (is_swept_up and folded.endswith(STRUCTURED))
        if is_open and is_data_by_default(path, self.data_folders):
            return "data"
        kind = kind or ("page" if path.startswith("memory/") and is_markdown(path) else None)
        # The archive of a log that was renamed must still never change.
        return "source" if kind == "page" and _archived_log(path) else kind

    def has_state(self, path: str) -> bool:
        """Tells whether a file is state, or a log with a part that is."""
        return self.kind_of(path) == "state" or path in self.state_in_logs

    def _pattern_for(self, path: str) -> str:
        """Gives the most specific glob or folder of `[files]` that has a file, or "" for none."""
        folders = (each for each in steps_to(path) if each in self.files)
        every = (*folders, *(each for each in self._globs if matches(path, [each])))
        found = tuple(e for e in every if self.files[e] != "data" or may_be_data(path, e))
        guarded = tuple(each for each in found if self.files[each] in ("source", "rules"))
        return most_specific(found, guarded) if found else ""

    def is_procedure(self, path: str) -> bool:
        """Tells whether a file is a skill or a routine, whose words a routine may propose."""
        is_inside = path.startswith(("skills/", f"{self.routines.folder}/")) and is_markdown(path)
        # A routines' folder may itself be a harness's, but nothing below it may be.
        below = path.removeprefix(f"{self.routines.folder}/").lower().split("/")
        return is_inside and self.kind_of(path) == "rules" and self.rules_names.isdisjoint(below)

    def log_of(self, path: str) -> str:
        """Gives the log that an archive file came from, or `path` itself for any other file."""
        if not (log := _archived_log(path)):
            return path
        if self.kind_of(f"{log}.md") == "log":
            return f"{log}.md"
        return log if self.kind_of(log) == "log" else path

    def is_memory(self, path: str) -> bool:
        """Tells whether agents read and write this file as their memory."""
        return self.kind_of(path) not in (None, "rules") and not is_own_log(path)

    def is_indexed(self, path: str) -> bool:
        """Tells whether a file is memory that a search or a context can find, as data is not."""
        return self.is_memory(path) and self.kind_of(path) != "data"

    def is_missed_if_ignored(self, path: str) -> bool:
        """Tells whether to say that git ignores a file. Ignored data is a cache, unless named."""
        return self.is_indexed(path) or (path in self.files and self.is_memory(path))


@lru_cache(maxsize=8192)
def _archived_log(path: str) -> str | None:
    """Gives the log, less its `.md`, in whose archive `path` lies by the look of it."""
    found = re.fullmatch(_ARCHIVE, path) if "archive/" in path else None
    return found[1] + found[2] if found else None


def archive_folder(log: str) -> str:
    folder, slash, name = log.rpartition("/")
    return f"{folder}{slash}archive/{name.removesuffix('.md')}"


def is_markdown(path: str) -> bool:
    return path.lower().endswith((".md", ".markdown"))


def is_own_log(path: str) -> bool:
    """Tells whether a file is one of the logs that only mdmem writes."""
    return path.startswith(OWN_LOGS) and is_markdown(path)
