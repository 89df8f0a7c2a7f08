"""Gives the reading commands their files: the working copy, and any saves that it lacks."""

import datetime as dt
from collections.abc import Mapping
from functools import cached_property

from mdmem import clock
from mdmem.config.model import CONFIG
from mdmem.store.branch.home import HomeBranch
from mdmem.store.files.base import FileSet
from mdmem.store.files.folder import day_modified, fingerprints_on_disk, read_file
from mdmem.store.files.merge import merge_file
from mdmem.store.git.filters import LFS, is_lfs_pointer
from mdmem.store.git.objects import TreeEntry
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.pending.queue import latest


class WorkspaceView(FileSet):
    """Shows an agent's tools the saved memory, with the agent's unsaved edits merged in."""

    def __init__(self, saved: Snapshot, edits: Mapping[str, tuple[bytes | None, bytes | None]]):
        self._saved, self.scope = saved, saved.scope
        self._edits = {path: edit for path, edit in edits.items() if saved.config.is_memory(path)}

    def fingerprints(self) -> Mapping[str, str]:
        found = {**self._saved.fingerprints(), **dict.fromkeys(self._edits, "")}
        return {path: mark for path, mark in found.items() if mark or self.read(path) is not None}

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

    def last_changed(self, path: str, entry: str = "") -> dt.date:
        if path in self._edits:
            return self._saved.written_by(path, entry, clock.now().date())
        return self._saved.last_changed(path, entry)


class CheckoutView(FileSet):
    """Shows a checkout with the saves that it lacks: pending ones, or another branch's."""

    def __init__(self, home: HomeBranch) -> None:
        self._home = home
        self._repo = home.repo
        self._head = home.repo.head()
        self._saved = latest(home)

    @cached_property
    def _fork(self) -> Snapshot:
        """Finds the last commit that the checkout and the saved memory share."""
        head, saved = self._head.commit, self._saved.commit
        if head == saved or not saved:
            return self._saved
        fork = self._repo.merge_base(head, saved)
        return self._repo.snapshot(fork) if fork else self._head

    @cached_property
    def behind(self) -> dict[str, TreeEntry | None]:
        """Lists the files that were saved since the fork, as they are now."""
        return {path: now for path, _, now in self._saved.changes_since(self._fork)}

    @cached_property
    def _sparse(self) -> set[str]:
        return self._home.checkout.files.sparse_paths()

    def fingerprints(self) -> Mapping[str, str]:
        listed = self._repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        fingerprints = fingerprints_on_disk(self._repo.root, listed.split("\0"))
        for path in self._sparse - fingerprints.keys():
            if (node := self._saved.node(path)) and node.is_file:
                fingerprints[path] = node.oid
        for path, node in self.behind.items():
            if node and node.is_file and path not in fingerprints and not self._fork.node(path):
                fingerprints[path] = node.oid
            elif self.config.kind_of(path) and self.read(path) is not None:
                fingerprints[path] = ""
            else:
                fingerprints.pop(path, None)
        return fingerprints

    def blob_id(self, data: bytes) -> str:
        return self._repo.objects.blob_id(data)

    def read(self, path: str) -> bytes | None:
        files = self._home.checkout.files
        if path in self._sparse and not (self._repo.root / path).exists():
            return self._saved.read(path)
        if name := self._saved.filter_of(path):  # Without it, the checkout has the cipher text.
            self._repo.filters.require(name, path)
            if name == LFS and is_lfs_pointer(read_file(self._repo.root, path)):
                return self._saved.read(path)
        if path not in self.behind:
            return read_file(self._repo.root, path)
        base, saved = self._fork.read(path), self._saved.read(path)
        mine = files.read(path, base)
        if mine == base:
            return saved
        base = files.saved_version(path, self._head.node(path), default=base)
        if mine == base or mine is None or saved is None:
            return saved if mine == base else mine
        if path == CONFIG and self._home.source():  # Each branch may have written its own.
            from mdmem.store.files.merge_config import merge_config

            return merge_config(base, saved, mine)
        kind = "rules" if path == CONFIG else self.config.kind_of(path)
        return merge_file(path, kind, base or b"", mine, saved, lambda each: each.ours) or mine

    def last_changed(self, path: str, entry: str = "") -> dt.date:
        if not (self._saved.node(path) or self._head.node(path)):
            return day_modified(self._repo.root / path)
        for snapshot in (self._saved, self._head):
            if snapshot.read(path) == self.read(path):
                return snapshot.last_changed(path, entry)
        return self._head.written_by(path, entry, clock.now().date())
