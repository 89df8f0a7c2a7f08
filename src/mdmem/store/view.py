"""What the reading commands see: the working copy, and any saves that it lacks."""

import datetime as dt
import os
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from mdmem import clock
from mdmem.store.config import CONFIG
from mdmem.store.files import Files
from mdmem.store.home import Home
from mdmem.store.merge_file import merge_file
from mdmem.store.objects import Node
from mdmem.store.pending import latest
from mdmem.store.snapshot import Snapshot
from mdmem.store.worktree import read_file


class Overlay(Files):
    """What an agent's tools see: the saved memory, with the agent's unsaved edits merged in."""

    def __init__(self, saved: Snapshot, edits: Mapping[str, tuple[bytes | None, bytes | None]]):
        self._saved = saved
        self._edits = {path: edit for path, edit in edits.items() if saved.config.is_memory(path)}

    def paths(self) -> Sequence[str]:
        return sorted(self.stamps())

    def stamps(self) -> Mapping[str, str]:
        stamps = {**self._saved.stamps(), **dict.fromkeys(self._edits, "")}
        return {
            path: stamp for path, stamp in stamps.items() if stamp or self.read(path) is not None
        }

    def read(self, path: str) -> bytes | None:
        saved = self._saved.read(path)
        if path not in self._edits:
            return saved
        before, after = self._edits[path]
        kind = self._saved.config.kind_of(path)
        if after is None or saved is None:
            return after
        return merge_file(path, kind, before or b"", after, saved, lambda each: each.ours) or after

    def blob_id(self, data: bytes) -> str:
        return self._saved.blob_id(data)

    def last_changed(self, path: str) -> dt.date:
        return clock.now().date() if path in self._edits else self._saved.last_changed(path)


class View(Files):
    """A checkout on another branch, or one that waits for a delivery, lacks some saves."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._repo = home.repo
        self._head = home.repo.snapshot(home.repo.resolve("HEAD"))
        self._saved = latest(home)

    @cached_property
    def _fork(self) -> Snapshot:
        """The last commit that the checkout and the saved memory share."""
        head, saved = self._head.commit, self._saved.commit
        if head == saved or not saved:
            return self._saved
        found = self._repo.git.attempt("merge-base", head or saved, saved)
        return (
            self._repo.snapshot(found.output.decode().strip()) if head and found.ok else self._head
        )

    @cached_property
    def behind(self) -> dict[str, Node | None]:
        """The files that were saved since the fork, as they are now."""
        return {path: now for path, _, now in self._saved.changes_since(self._fork)}

    def paths(self) -> Sequence[str]:
        return sorted(self.stamps())

    def stamps(self) -> Mapping[str, str]:
        root, stamps = self._repo.root, {}
        # A file can change again within the tick of its time stamp, so a recent one proves nothing.
        recent = time.time_ns() - 2_000_000_000
        listed = self._repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        for path in listed.split("\0"):
            with suppress(OSError):
                file = os.stat(f"{root}/{path}")  # noqa: PTH116 (Path is several times slower)
                if stat.S_ISREG(file.st_mode):
                    stamp = f"{file.st_ino} {file.st_size} {file.st_mtime_ns} {file.st_ctime_ns}"
                    stamps[path] = stamp if file.st_ctime_ns < recent else ""
        for path, node in self.behind.items():
            if node and node.is_file and path not in stamps and not self._fork.node(path):
                stamps[path] = node.oid
            elif self.config.kind_of(path) and self.read(path) is not None:
                stamps[path] = ""
            else:
                stamps.pop(path, None)
        return stamps

    def blob_id(self, data: bytes) -> str:
        return self._repo.objects.blob_id(data)

    def read(self, path: str) -> bytes | None:
        worktree = self._home.checkout.worktree
        if path not in self.behind:
            return read_file(self._repo.root, path)
        base, saved = self._fork.read(path), self._saved.read(path)
        mine = worktree.read(path, base)
        if mine == base:
            return saved
        base = worktree.saved_version(path, self._head.node(path), default=base)
        if mine == base or mine is None or saved is None:
            return saved if mine == base else mine
        kind = "rules" if path == CONFIG else self.config.kind_of(path)
        return merge_file(path, kind, base or b"", mine, saved, lambda each: each.ours) or mine

    def last_changed(self, path: str) -> dt.date:
        for snapshot in (self._saved, self._head):
            if snapshot.read(path) == self.read(path):
                return snapshot.last_changed(path)
        return clock.now().date()
