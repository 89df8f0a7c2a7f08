"""The memory as one commit has it."""

import datetime as dt
import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from mdmem import clock
from mdmem.document.encoding import decode
from mdmem.document.entry import gist
from mdmem.store.config import archive_folder
from mdmem.store.files import Files
from mdmem.store.git import Git
from mdmem.store.objects import FOLDER, LINK, Node, Objects

_HALF_YEAR = dt.timedelta(days=180)


class Snapshot(Files):
    """The files of a commit. With no commit, an empty repo."""

    def __init__(self, git: Git, objects: Objects, commit: str | None) -> None:
        self._git = git
        self._objects = objects
        self._last_read: tuple[str, bytes] = ("", b"")
        self.commit = commit

    @cached_property
    def tree(self) -> str | None:
        return (
            self._objects.content(self.commit).split(None, 2)[1].decode() if self.commit else None
        )

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Every file, link and submodule."""
        return {path: now for path, _, now in self._objects.differences(None, self.tree) if now}

    def node(self, path: str) -> Node | None:
        """What is at `path`, which may be a folder. Links are not followed."""
        node = Node(FOLDER, self.tree) if self.tree else None
        for name in path.split("/"):
            node = self._objects.tree(node.oid).get(name) if node and node.mode == FOLDER else None
        return node

    def changes_since(self, older: "Snapshot") -> Iterator[tuple[str, Node | None, Node | None]]:
        """Each path that differs, with its older version and this one."""
        return self._objects.differences(older.tree, self.tree)

    def paths(self) -> Sequence[str]:
        return sorted(self.stamps())

    def stamps(self) -> Mapping[str, str]:
        nodes = ((p, node if node.is_file else self._followed(p)) for p, node in self.nodes.items())
        return {path: node.oid for path, node in nodes if node}

    def blob_id(self, data: bytes) -> str:
        return self._objects.blob_id(data)

    def archives(self, log: str) -> list[str]:
        folder = archive_folder(log)
        node = self.node(folder)
        names = self._objects.tree(node.oid) if node and node.mode == FOLDER else {}
        paths = (f"{folder}/{name}" for name in names)
        return sorted(path for path in paths if self.config_or_default().log_of(path) == log)

    def read(self, path: str) -> bytes | None:
        if (node := self._followed(path)) is None:
            return None
        if self._last_read[0] != node.oid:
            self._last_read = node.oid, self._objects.content(node.oid, called=path)
        return self._last_read[1]

    def content(self, node: Node) -> bytes:
        """A file's bytes, or a link's target."""
        return self._objects.content(node.oid)

    def _followed(self, path: str) -> Node | None:
        """The file at `path`, through links that stay inside the repo."""
        node = self.node(path)
        for _ in range(8):
            if not node or node.mode != LINK:
                break
            target = os.fsdecode(self._objects.content(node.oid))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            node = self.node(path)
        return node if node and node.is_file else None

    def last_changed(self, path: str, entry: str = "") -> dt.date:
        found = self._last_commit(path)
        return self.written_by(path, entry, found[1] if found else clock.now().date())

    def written_by(self, path: str, entry: str, day: dt.date) -> dt.date:
        """`day`, or that of a commit which had the text `entry` over half a year earlier."""
        text = gist(entry)
        while text and (found := self._last_commit(path, f"--before={day - _HALF_YEAR}T00:00:00Z")):
            older = decode(Snapshot(self._git, self._objects, found[0]).read(path) or b"")
            if found[1] >= day or not older or text not in gist(older.text):
                break
            day = found[1]
        return day

    def _last_commit(self, path: str, *options: str) -> tuple[str, dt.date] | None:
        args = ("-1", "--no-show-signature", "--format=%H %as %cs", *options)
        row = self.commit and self._git("log", *args, self.commit, "--", f":(literal){path}")
        commit, *days = (row or "").split(" ")
        return (commit, dt.date.fromisoformat(min(days))) if days else None
