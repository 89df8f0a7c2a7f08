"""Reads the memory as one commit has it."""

import datetime as dt
import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from mdmem import clock
from mdmem.config.model import CONFIG, archive_folder
from mdmem.document.encoding import decode
from mdmem.document.entry import normalize_whitespace
from mdmem.store.files.base import FileSet
from mdmem.store.git.command import Git
from mdmem.store.git.filters import Filters
from mdmem.store.git.objects import FOLDER, LINK, Objects, TreeEntry
from mdmem.store.git.path_rules import ATTRIBUTES, IGNORE, GitRules, RuleFiles

IGNORED = "git ignores it ({rule}), so it stays on this machine"

_HALF_YEAR = dt.timedelta(days=180)


class Storage(NamedTuple):
    """Holds the means of reading a repo's commits. Its git runs at the top of the checkout."""

    git: Git
    objects: Objects
    rules: GitRules
    filters: Filters


class Snapshot(FileSet):
    """Reads the files of a commit that lie in the memory's folder. No commit has no files."""

    def __init__(self, storage: Storage, commit: str | None, prefix: str = "") -> None:
        self._storage = storage
        self._git, self._objects, self._rules, self.filters = storage
        self._last_read: tuple[str, bytes] = ("", b"")
        self._rule_files: dict[tuple[str, str], RuleFiles] = {}
        self.commit = commit
        self.prefix = prefix
        """The memory's folder with a final slash, or nothing if it is the whole repo."""

    @property
    def whole(self) -> "Snapshot":
        """Gives this version with every scope in it."""
        return self

    @cached_property
    def top_tree(self) -> str | None:
        """Gives the tree of the whole repo."""
        return self.commit and self._objects.content(self.commit).split(None, 2)[1].decode()

    @cached_property
    def tree(self) -> str | None:
        """Gives the tree of the memory's folder."""
        if not self.prefix:
            return self.top_tree
        node = self._node_in(self.top_tree, self.prefix.removesuffix("/"))
        return node.oid if node and node.mode == FOLDER else None

    def with_tree(self, tree: str) -> "Snapshot":
        """Gives this version with another tree for the memory's folder."""
        changed = Snapshot(self._storage, self.commit, self.prefix)
        changed.tree = changed.top_tree = tree
        if self.prefix:
            folder = {self.prefix.removesuffix("/"): TreeEntry(FOLDER, tree)}
            changed.top_tree = self._objects.write_tree(self.top_tree, folder)
        return changed

    @cached_property
    def nodes(self) -> dict[str, TreeEntry]:
        """Lists every file, link and submodule."""
        return self._objects.files_in(self.tree)

    def names_in(self, folder: str) -> list[str]:
        """Lists the names directly in a folder, or for "" at the top."""
        node = self.node(folder) if folder else TreeEntry(FOLDER, self.tree or "")
        return [*self._objects.tree(node.oid or None)] if node and node.mode == FOLDER else []

    def nodes_at(self, path: str) -> dict[str, TreeEntry]:
        """Lists one file, or all that is in a folder."""
        if (node := self.node(path)) and node.mode == FOLDER:
            return self._objects.files_in(node.oid, f"{path}/")
        return {path: node} if node else {}

    def inner_memories(self) -> list[str]:
        """Lists the folders that have a config, if this has none."""
        paths = () if self.node(CONFIG) else self.nodes
        return [posixpath.dirname(path) for path in paths if posixpath.basename(path) == CONFIG]

    def node(self, path: str) -> TreeEntry | None:
        """Finds what is at `path`, which may be a folder. Links are not followed."""
        return self._node_in(self.tree, path)

    def _node_in(self, tree: str | None, path: str) -> TreeEntry | None:
        node = TreeEntry(FOLDER, tree) if tree else None
        for name in path.split("/"):
            node = self._objects.tree(node.oid).get(name) if node and node.mode == FOLDER else None
        return node

    def changes_since(
        self, older: "Snapshot"
    ) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
        """Lists each path that differs, with its older version and this one."""
        return self._objects.differences(older.tree, self.tree)

    def fingerprints(self) -> Mapping[str, str]:
        nodes = ((p, n if n.is_file else self._followed(p)[1]) for p, n in self.nodes.items())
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
        path, node = self._followed(path)
        if node is None:
            return None
        if self._last_read[0] != node.oid:
            self._last_read = node.oid, self.read_blob(path, node.oid)
        return self._last_read[1]

    def read_blob(self, path: str, blob: str) -> bytes:
        """Reads any version of a file, through the filter that this commit gives it."""
        if name := self.filter_of(path):
            return self.filters.smudge(name, self.prefix + path, blob)
        return self._objects.content(blob, path=path)

    def checked_out(self, path: str, node: TreeEntry) -> bytes:
        """Reads a file as `git checkout` would: with no limit, and raw if its filter is missing."""
        name = self.filter_of(path) if node.is_file else None
        if name and name in self.filters.names:
            return self.filters.smudge(name, self.prefix + path, node.oid, limited=False)
        return self._objects.content(node.oid)

    def filter_of(self, path: str) -> str | None:
        """Names the filter that git stores a file through."""
        if posixpath.basename(path) == ATTRIBUTES:
            return None
        return self._rules.filter_of(self.prefix + path, self._files_above(path, ATTRIBUTES))

    def cipher_of(self, path: str) -> str | None:
        """Names a file's filter if that encrypts it, and this clone has it."""
        name = self.filter_of(path) if self.filters.may_encrypt else None
        return name if self.filters.encrypts(name, self.prefix + path) else None

    def ignoring_rule(self, path: str) -> str | None:
        """Names the line that makes git ignore a path, here or in the working copy."""
        return self._rules.ignoring_rule(self.prefix + path, self._files_above(path, IGNORE))

    def why_not_stored(self, path: str, tracked_in: "Snapshot | None" = None) -> str | None:
        """Says why git's own rules keep a file from being committed on top of this commit."""
        if not (tracked_in or self).node(path) and (rule := self.ignoring_rule(path)):
            return IGNORED.format(rule=rule)
        if self.filters.may_encrypt and not self.filter_of(path):
            name = self._rules.attribute_in_checkout(self.prefix + path, "filter")
            if self.filters.encrypts(name, self.prefix + path):
                return (
                    f"your checkout encrypts it, and the home branch's {ATTRIBUTES} does not. "
                    f"Commit and push your {ATTRIBUTES} first"
                )
        return None

    def _files_above(self, path: str, name: str) -> RuleFiles:
        """Reads each file called `name` in the folders on the way to `path`."""
        return self._files_down_to(posixpath.dirname(self.prefix + path), name)

    def _files_down_to(self, folder: str, name: str) -> RuleFiles:
        if (folder, name) not in self._rule_files:
            found = self._files_down_to(posixpath.dirname(folder), name) if folder else ()
            node = self._node_in(self.top_tree, path := posixpath.join(folder, name))
            if node and node.is_file:
                found += ((path, self._objects.small_content(node.oid)),)
            self._rule_files[folder, name] = found
        return self._rule_files[folder, name]

    def _followed(self, path: str) -> tuple[str, TreeEntry | None]:
        """Finds the file at `path` and its own path, through links that stay inside the memory."""
        node = self.node(path)
        for _ in range(8):
            if not node or node.mode != LINK:
                break
            target = os.fsdecode(self._objects.content(node.oid))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            node = self.node(path)
        return path, node if node and node.is_file else None

    def last_changed(self, path: str, entry: str = "") -> dt.date:
        found = self._last_commit(path)
        return self.written_by(path, entry, found[1] if found else clock.now().date())

    def written_by(self, path: str, entry: str, day: dt.date) -> dt.date:
        """Gives `day`, or that of a commit which had the text `entry` over half a year earlier."""
        text = normalize_whitespace(entry)
        while text and (found := self._last_commit(path, f"--before={day - _HALF_YEAR}T00:00:00Z")):
            older = decode(Snapshot(self._storage, found[0], self.prefix).read(path) or b"")
            if found[1] >= day or not older or text not in normalize_whitespace(older.text):
                break
            day = found[1]
        return day

    def _last_commit(self, path: str, *options: str) -> tuple[str, dt.date] | None:
        args = ("-1", "--no-show-signature", "--format=%H %as %cs", *options)
        row = self.commit and self._git(
            "log", *args, self.commit, "--", f":(literal){self.prefix}{path}"
        )
        commit, *days = (row or "").split(" ")
        return (commit, dt.date.fromisoformat(min(days))) if days else None
