"""One version of the memory, read as text and as entries."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property

from mdmem.document.encoding import Decoded, decode
from mdmem.document.entry import Entry
from mdmem.document.log import Log, parse_log
from mdmem.document.sections import parse_sections
from mdmem.errors import MdmemError, UsageError, did_you_mean
from mdmem.store.config import CONFIG, Config, is_own_log, parse_config

FILE_LIMIT = 64 * 1024 * 1024


class ContentError(MdmemError):
    """A file is not text, or it or an entry is past its limit."""


def too_large(path: str, size: int) -> ContentError:
    return ContentError(
        f"{path} is {size / 2**20:.0f} MB, and a file may hold 64 MB. Split it into smaller files."
    )


def as_text(path: str, data: bytes | None) -> Decoded:
    if (decoded := decode(data or b"")) is None:
        raise ContentError(f"{path} is not a text file. If it should be, save it as UTF-8.")
    return decoded


class Files(ABC):
    """The files of a commit, or of a working copy."""

    @abstractmethod
    def paths(self) -> Sequence[str]:
        """Every file, sorted."""

    @abstractmethod
    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if there is no such file."""

    @abstractmethod
    def last_changed(self, path: str) -> dt.date:
        """The day of the file's last change, which dates the entries that name no year."""

    @cached_property
    def config(self) -> Config:
        return parse_config(self.read(CONFIG))

    def config_or_default(self) -> Config:
        """The config, for work that has to go on even if it is broken."""
        try:
            return self.config
        except UsageError:
            return Config()

    def text(self, path: str) -> str:
        """A file's text. A file that the config names is empty until it is first written."""
        data = self.read(path)
        if data is None and path not in self.config.files:
            known = (each for each in self.paths() if self.config.kind_of(each))
            raise MdmemError(f"There is no file {path}. {did_you_mean(path, known)}")
        return as_text(path, data).text

    def log(self, path: str, text: str | None = None) -> Log:
        """A log, or the given version of it."""
        if text is None:
            text = as_text(path, self.read(path)).text
        # mdmem's own logs are in the order of saving, even where a set clock went back.
        last_changed = cache(lambda: self.last_changed(path))
        return parse_log(path, text, last_changed, always_newest_last=is_own_log(path))

    def entries(self, path: str) -> list[Entry]:
        """A file's entries, in file order."""
        text = self.text(path)
        if self.config.kind_of(path) == "log":
            return self.log(path, text).entries()
        return parse_sections(path, text)

    def find(self, entry_id: str) -> Entry:
        """The entry with this id. For an amendment, the entry that it corrects."""
        if (found := self.get(entry_id)) is None:
            raise MdmemError(
                f"No entry has the id {entry_id!r}. `mdmem entries FILE` lists a file's ids."
            )
        return found

    def get(self, entry_id: str) -> Entry | None:
        kinds = {path: kind for path in self.paths() if (kind := self.config.kind_of(path))}
        for path in sorted(kinds, key=lambda path: kinds[path] != "log"):
            try:
                entries = {entry.id: entry for entry in self.entries(path)}
            except ContentError:
                continue
            if found := entries.get(entry_id):
                return entries.get(found.amends or "", found)
        return None
