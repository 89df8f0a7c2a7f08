"""Reads one version of the memory as text and as entries."""

from __future__ import annotations

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

from mdmem.config.model import CONFIG, Config, is_own_log
from mdmem.config.parse import parse_config
from mdmem.document.encoding import Decoded, decode
from mdmem.document.entry import Entry, attach_amendments
from mdmem.errors import MdmemError, UpgradeNeededError, UsageError, did_you_mean

if TYPE_CHECKING:
    from mdmem.document.log.parse import Log

FILE_LIMIT = 64 * 1024 * 1024

_KEPT_PARSED = 2**19
_last_parsed: dict[str, Log] = {}
"""The last version of a few logs whose dates need no history. The next save starts from it."""


class ContentError(MdmemError):
    """Reports that a file is not text, or that it or an entry is past its limit."""

    code = "bad-content"


class FilterError(MdmemError):
    """Reports that a filter which git stores a file through is missing, or has failed."""

    code = "filter-failed"


def too_large(path: str, size: int) -> ContentError:
    return ContentError(
        f"{path} is {size / 2**20:.0f} MB, and a file may hold 64 MB. Split it into smaller files.",
        code="too-large",
    )


def as_text(path: str, data: bytes | None) -> Decoded:
    if (decoded := decode(data or b"")) is None:
        raise ContentError(
            f"{path} is not a text file. If it should be, save it as UTF-8.", code="not-text"
        )
    return decoded


class FileSet(ABC):
    """Reads the files of a commit, or of a working copy."""

    scope: str | None = None
    """The folder that they are confined to, if they are."""

    def paths(self) -> Sequence[str]:
        """Lists every file, sorted."""
        return sorted(self.fingerprints())

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """Gives a file's bytes, or None if there is no such file."""

    @abstractmethod
    def fingerprints(self) -> Mapping[str, str]:
        """Gives each file's blob id, or other text that changes with it, or "" for neither."""

    @abstractmethod
    def blob_id(self, data: bytes) -> str: ...

    @abstractmethod
    def last_changed(self, path: str, entry: str = "") -> dt.date:
        """Gives the day of the file's last change, which dates the entries that name no year.

        With an `entry`, changes that came over half a year after that text are passed over.
        """

    @cached_property
    def config(self) -> Config:
        return parse_config(self.read(CONFIG))

    def config_or_default(self) -> Config:
        """Gives the config, or the default one for work that must go on when it is broken."""
        try:
            return self.config
        except UsageError:
            return Config()

    def check_format(self) -> None:
        """Raises if the files are in a later release's format. A broken config passes."""
        try:
            _ = self.config
        except UpgradeNeededError:
            raise
        except UsageError:
            pass

    def text(self, path: str) -> str:
        """Gives a file's text. A file that the config names is empty until it is first written."""
        data = self.read(path)
        if data is None and path not in self.config.files:
            known = (each for each in self.paths() if self.config.kind_of(each))
            raise MdmemError(
                f"There is no file {path}. {did_you_mean(path, known)}", code="not-found"
            )
        return as_text(path, data).text

    def text_if_any(self, path: str) -> str | None:
        """Gives a file's text, or None if the file is missing or can't be read as text."""
        with suppress(ContentError, PermissionError):
            if (data := self.read(path)) is not None:
                return as_text(path, data).text
        return None

    def archives(self, log: str) -> list[str]:
        """Lists a log's archive files, oldest first."""
        return [path for path in self.paths() if path != log == self.config.log_of(path)]

    def log(self, path: str, text: str | None = None) -> Log:
        """Parses a live log or an archive file, or the given `text` of it."""
        from mdmem.document.log.parse import parse_log  # A search of a fresh index needs none.

        if text is None:
            text = as_text(path, self.read(path)).text
        last_changed = cache(partial(self.last_changed, path))
        config = self.config_or_default()
        name, state = config.log_of(path), config.state_in_logs.get(path, ())
        # mdmem's own logs are in the order of saving, even where a set clock went back.
        if (last := _last_parsed.get(path)) and (last.text, last.name, last.state) == (
            text,
            name,
            state,
        ):
            return last._replace(last_changed=last_changed)
        log = parse_log(path, text, last_changed, (), name, is_own_log(path), state)
        if len(text) < _KEPT_PARSED and not last_changed.cache_info().misses:
            if len(_last_parsed) >= 8:
                _last_parsed.clear()
            _last_parsed[path] = log._replace(last_changed=lambda entry: dt.date.min)
        return log

    def entries(self, path: str) -> list[Entry]:
        """Lists a file's entries in file order, with a log's archive at its old end."""
        from mdmem.document.markdown.sections import parse_sections

        text = self.text(path)
        if self.config.kind_of(path) != "log":
            return parse_sections(path, text)
        parts = chain(map(self.log, self.archives(path)), [live := self.log(path, text)])
        entries = attach_amendments(record.entry for part in parts for record in part.oldest_first)
        return entries[::-1] if live.newest_first else entries


class WithConfig(FileSet):
    """Reads other files as if they had this config, and lists them only once."""

    def __init__(
        self, files: FileSet, config: Config, fingerprints: Mapping[str, str] | None = None
    ) -> None:
        self._files, self.config, self.scope = files, config, files.scope
        self._fingerprints = files.fingerprints() if fingerprints is None else fingerprints

    def fingerprints(self) -> Mapping[str, str]:
        return self._fingerprints

    def read(self, path: str) -> bytes | None:
        return self._files.read(path)

    def blob_id(self, data: bytes) -> str:
        return self._files.blob_id(data)

    def last_changed(self, path: str, entry: str = "") -> dt.date:
        return self._files.last_changed(path, entry)


class WithExtraFiles(WithConfig):
    """Reads some files together with others that are not there yet."""

    def __init__(self, files: FileSet, others: Mapping[str, bytes]) -> None:
        super().__init__(files, files.config_or_default())
        self._others = {path: others[path] for path in others if path not in self._fingerprints}
        added = {path: self.blob_id(data) for path, data in self._others.items()}
        self._fingerprints = {**self._fingerprints, **added}

    def read(self, path: str) -> bytes | None:
        return self._others[path] if path in self._others else super().read(path)


class WithChanges(WithConfig):
    """Reads files as they would be after some changes. None stands for no file."""

    def __init__(self, files: FileSet, changes: Mapping[str, bytes | None]) -> None:
        changed = {**files.fingerprints(), **dict.fromkeys(changes, "")}
        kept = {path: mark for path, mark in changed.items() if changes.get(path, b"") is not None}
        super().__init__(files, files.config_or_default(), kept)
        self._changes = changes

    def read(self, path: str) -> bytes | None:
        return self._changes[path] if path in self._changes else super().read(path)
