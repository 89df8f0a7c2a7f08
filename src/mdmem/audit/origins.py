"""Who wrote an entry or a line, and when."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from mdmem.document.encoding import decode
from mdmem.document.entry import Entry
from mdmem.store.branches import renames
from mdmem.store.commits import Commit, blame, read_commits
from mdmem.store.files import ContentError
from mdmem.store.repo import Repo
from mdmem.store.snapshot import Snapshot

_LINES = 20  # Of an entry, by which it is known.


class Origins:
    def __init__(
        self,
        repo: Repo,
        memory: Snapshot,
        changes_to: Callable[[str], Sequence[Commit]] | None = None,
    ) -> None:
        """`changes_to` gives a file's commits along the first parents, newest first."""
        self._repo, self._memory, self._tip = repo, memory, memory.commit or ""
        self._changes_to = changes_to or (lambda path: self._read_changes(self._tip, path))
        self._text = lru_cache(maxsize=64)(self._read_text)

    def of_entry(self, entry: Entry) -> Commit | None:
        """None if it is not saved."""
        config = self._memory.config
        if config.kind_of(entry.path) != "log":
            return self.of_lines(
                entry.path, entry.line, entry.line + entry.text.rstrip().count("\n")
            )
        lines = [line.strip() for line in entry.text.split("\n") if line.strip()][:_LINES]
        found = self._introduction(self._changes_to(entry.path), entry.path, lines)
        if found and (log := config.log_of(entry.path)) != entry.path:
            # That was the rollover. Before it, the entry was in the live log.
            changes = self._changes_to(log)
            place = next((n for n, each in enumerate(changes) if each.id == found.id), None)
            if place is None and found.parents:
                changes, place = self._read_changes(found.parents[0], log), -1
            return self._introduction(changes[(place or 0) + 1 :], log, lines) or found
        return found

    def of_lines(self, path: str, first: int, last: int) -> Commit | None:
        """The latest change to these lines of the saved file."""
        ids = blame(self._repo, self._tip, path, first, last)
        found = read_commits(self._repo, ["-1", "--date-order", *ids])
        return found[0] if found else None

    def _introduction(
        self, changes: Sequence[Commit], path: str, lines: list[str]
    ) -> Commit | None:
        """A log only grows, so the first version with the lines is found by halving."""

        def has(index: int) -> bool:
            text = self._text(changes[index].files.get(path))
            return all(line in text for line in lines)

        if not changes or not has(0):
            return None
        low, high = 0, 1
        while high < len(changes) and has(high):
            low, high = high, high * 4
        high = min(high, len(changes))
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if has(middle) else (low, middle)
        return self._further_back(changes[low], path, lines) or changes[low]

    def _further_back(self, commit: Commit, path: str, lines: list[str]) -> Commit | None:
        """A merge only brought them in, and a rename only moved them."""
        places = [(parent, path) for parent in commit.parents[1:]]
        if commit.parents and None in commit.files.values():
            moves = renames(self._repo, commit.parents[0], commit.id)
            places += [(commit.parents[0], old) for old, new in moves.items() if new == path]
        found = (self._introduction(self._read_changes(*each), each[1], lines) for each in places)
        return next(filter(None, found), None)

    def _read_changes(self, tip: str, path: str) -> list[Commit]:
        return read_commits(self._repo, ["--first-parent", "--full-diff", tip], [path])

    def _read_text(self, blob: str | None) -> str:
        with suppress(ContentError):
            if decoded := blob and decode(self._repo.objects.content(blob, "a log")):
                return decoded.text
        return ""
