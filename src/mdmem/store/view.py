"""What the reading commands see: the working copy, and any saves that it lacks."""

import datetime as dt
from collections.abc import Sequence
from functools import cached_property

from mdmem import clock
from mdmem.store import pending
from mdmem.store.config import CONFIG
from mdmem.store.files import Files
from mdmem.store.home import Home
from mdmem.store.merge_file import merge_file
from mdmem.store.objects import Node
from mdmem.store.paths import stays_inside
from mdmem.store.snapshot import Snapshot
from mdmem.store.worktree import read_file


class View(Files):
    """A checkout on another branch, or one that waits for a delivery, lacks some saves."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._repo = home.repo
        self._head = home.repo.snapshot(home.repo.resolve("HEAD"))
        self._saved = pending.latest(home)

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
        root = self._repo.root
        listed = self._repo.git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        here = {p for p in listed.split("\0") if (root / p).is_file() and stays_inside(root, p)}
        return sorted(
            path for path in {*here, *self.behind} if path not in self.behind or self._exists(path)
        )

    def _exists(self, path: str) -> bool:
        return bool(self.config.kind_of(path)) and self.read(path) is not None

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
