"""Finds the memory that is only on unmerged branches, or only in history."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple, TypeVar

from mdmem import clock
from mdmem.adopt.kinds import is_named_as_state
from mdmem.adopt.past import Past
from mdmem.document.encoding import decode
from mdmem.document.entry import gist
from mdmem.document.insert import Addition
from mdmem.document.recovery import Recovery, Stray, added_by, removed_by
from mdmem.document.revision import is_too_large
from mdmem.document.seal import has_conflict_markers
from mdmem.store import history
from mdmem.store.branches import Branch, renames
from mdmem.store.config import OWN_LOGS
from mdmem.store.files import ContentError, Files
from mdmem.store.objects import Node
from mdmem.store.permissions import is_blocked
from mdmem.store.repo import Repo
from mdmem.store.secrets import redact, secrets_in
from mdmem.store.snapshot import Snapshot

T = TypeVar("T")


class Loss(NamedTuple):
    path: str
    source: str
    """A branch, or the commit that trimmed it."""
    addition: Addition


class LostFile(NamedTuple):
    """A page or a source that the home branch never had."""

    path: str
    branch: Branch
    data: bytes


@dataclass(frozen=True, slots=True)
class Left:
    """A change on a branch that is not brought back."""

    path: str
    source: str
    reason: str


@dataclass(slots=True)
class Losses:
    entries: list[Loss] = field(default_factory=list)
    files: dict[str, LostFile] = field(default_factory=dict)
    left: list[Left] = field(default_factory=list)


class Finder:
    """It can be asked again about a newer tip, and then reads no branch a second time."""

    def __init__(
        self, repo: Repo, tip: Snapshot, memory: Files, progress: Callable[[str], None]
    ) -> None:
        """`memory` is `tip`, with the config to go by."""
        self._repo, self._tip, self._memory, self._progress = repo, tip, memory, progress
        self._redact = partial(redact, secrets=secrets_in(os.environ))
        self._past = cache(partial(Past, repo, memory))
        self._renames = cache(partial(renames, repo, new=tip.commit or ""))
        self._strays: dict[str, list[tuple[str, Stray]]] = {}
        self._corrected = cache(self._corrected_in)
        self._found = Losses()

    def read_branches(self, branches: Sequence[Branch]) -> None:
        # Branches with one fork go together, so that its files are read once.
        forks = {each.fork: place for place, each in reversed(list(enumerate(branches)))}
        commits: dict[str, Branch] = {}
        for branch in sorted(branches, key=lambda each: forks[each.fork]):
            commits.setdefault(branch.commit, branch)
        for branch in self._counted(list(commits.values()), "branches"):
            base = self._repo.snapshot(branch.fork)
            for path, was, now in self._repo.snapshot(branch.commit).changes_since(base):
                if now and now != self._tip.node(path) and not path.startswith(OWN_LOGS):
                    try:
                        reason = self._read_change(branch, path, was, now)
                    except ContentError as error:
                        reason = str(error).replace(path, "it", 1).removesuffix(".")
                    if reason:
                        self._found.left.append(Left(path, branch.name, reason))

    def read_history(self, commits: Sequence[str]) -> None:
        """`commits` is as for `git log`."""
        config, by_log = self._memory.config, dict[str, list[history.Revision]]()
        for each in history.revisions(self._repo, commits, [".md", ".markdown"]):
            if config.is_memory(each.path) and config.kind_of(each.path) == "log":
                by_log.setdefault(config.log_of(each.path), []).append(each)
        for path in self._counted(sorted(by_log), "logs' histories"):
            if self._memory.read(path) is None or self._memory.text_if_any(path) is not None:
                for revision, change in self._past(path).rewrites(by_log[path]):
                    strays = removed_by(change, revision.day)
                    self._note(path, f"trimmed in {revision.commit[:9]}", strays)

    def losses(self, memory: Files | None = None) -> Losses:
        """What `memory` lacks of all that was read. By default, that is the tip."""
        found = Losses([], {}, list(self._found.left))
        latest = memory or self._memory
        found.files = {p: each for p, each in self._found.files.items() if latest.read(p) is None}
        for path, strays in sorted(self._strays.items()):
            past = Past(self._repo, memory, path) if memory else self._past(path)
            was_corrected = partial(self._was_corrected, path)
            recovery = Recovery(
                past.log, past.holdings(), clock.now().date(), self._redact, was_corrected
            )
            longest_first = sorted(enumerate(strays), key=lambda each: -len(each[1][1].text))
            admitted = {index: recovery.admit(stray) for index, (_, stray) in longest_first}
            for index, (source, _) in enumerate(strays):
                if (addition := admitted[index]) and is_too_large(addition.draft):
                    found.left.append(Left(path, source, "an entry may hold 1 MB"))
                elif addition:
                    found.entries.append(Loss(path, source, addition))
        return found

    def _read_change(self, branch: Branch, path: str, was: Node | None, now: Node) -> str | None:
        """Gives the reason if some of it is left."""
        config, tip = self._memory.config, self._tip
        if was and branch.fork and not tip.node(path):
            path = self._renames(branch.fork).get(path, path)
        kind = config.kind_of(path)
        if not config.is_memory(path):
            return "rules" if kind else "not memory"
        if not now.is_file or is_blocked(tip, path):
            return "it is a link or a submodule, here or there"
        if kind == "log":
            past, day = self._past(config.log_of(path)), branch.time.date()
            before = past.version(was.oid if was and was.is_file else None)
            strays, rewrote = added_by(past.change(before, past.version(now.oid), day), day)
            self._note(past.log.path, branch.name, strays)
            return "stale state, outside the log's dated entries" if rewrote else None
        if kind == "state" or is_named_as_state(path):
            return "stale state"
        if was or tip.node(path):
            return f"another version of a {kind}"
        return self._read_new_file(branch, path, now)

    def _read_new_file(self, branch: Branch, path: str, node: Node) -> str | None:
        if node in self._tip.nodes.values():
            return None  # It was renamed.
        if history.first_commit_with(self._repo, self._tip.commit or "", path):
            return "the home branch has deleted it"
        data = self._repo.objects.content(node.oid, path)
        if decoded := decode(data):
            if has_conflict_markers(decoded.text):
                return "it holds conflict markers"
            data = decoded.encode(self._redact(decoded.text))
        other = self._found.files.setdefault(path, LostFile(path, branch, data))
        if other.data == data:
            return None
        older, newer = sorted(
            [other, LostFile(path, branch, data)], key=lambda each: each.branch.time
        )
        self._found.files[path] = newer
        self._found.left.append(Left(path, older.branch.name, "an older version of a new file"))
        return None

    def _note(self, path: str, source: str, strays: list[Stray]) -> None:
        if strays:
            self._strays.setdefault(path, []).extend((source, each) for each in strays)

    def _was_corrected(self, path: str, text: str) -> bool:
        return gist(text) in self._corrected(path)

    def _corrected_in(self, path: str) -> set[str]:
        revisions = history.revisions(self._repo, [self._tip.commit or ""], [path])
        changes = self._past(path).rewrites([each for each in revisions if each.path == path])
        return {
            gist(old.entry.text)
            for _, change in changes
            for old, new in change.entries.edited
            if len(new.entry.text) * 2 >= len(old.entry.text)
        }

    def _counted(self, items: list[T], what: str) -> Iterator[T]:
        shown = time.monotonic() - 0.5
        for done, item in enumerate(items):
            if time.monotonic() - shown > 1 or (not done and len(items) >= 50):
                self._progress(f"reading {what}: {done:,} of {len(items):,}")
                shown = time.monotonic()
            yield item
