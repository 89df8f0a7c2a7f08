"""Reads and writes git's objects, without touching any index or working copy."""

import hashlib
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mdmem.paths import is_safe
from mdmem.store.files.base import FILE_LIMIT, too_large
from mdmem.store.git.command import Git, GitError
from mdmem.system import replace_file

FILE, EXECUTABLE, LINK, FOLDER, SUBMODULE = "100644", "100755", "120000", "40000", "160000"

_PACKED_FROM = 50  # Blobs at once. Fewer are quicker to store one by one.


class TreeEntry(NamedTuple):
    """Holds what a name in a tree points to."""

    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")


class Objects:
    """Reads and writes a repo's object database."""

    def __init__(self, git: Git, algorithm: str, folder: Path) -> None:
        """`folder` is the repo's `objects`."""
        self._git, self.folder = git, folder
        self.algorithm = algorithm
        self._trees: dict[str, dict[str, TreeEntry]] = {}
        self._small: dict[str, bytes] = {}

    def read(self, name: str, path: str | None = None) -> tuple[str, bytes] | None:
        """Gives an object's id and content. With a file's `path`, refuses one that is too large."""
        if "\n" in name:  # Git would answer twice. Only a damaged record can hold such a name.
            return None
        try:
            header, stream = self._git.batch(("cat-file", "--batch"), os.fsencode(name) + b"\n")
        except GitError:
            if not any(key.endswith(".promisor") for key in self._git.settings):
                raise
            # Git's own words can quote the remote's URL, with its credentials.
            raise GitError(
                f"This partial clone lacks {path or 'a file'}, and could not download it. "
                "Try again when `git fetch` works."
            ) from None
        if header.endswith((b" missing", b" ambiguous")):
            return None
        oid, _, size = header.decode().split()
        if path and int(size) > FILE_LIMIT:
            self._git.close()  # Quicker than reading it to the end.
            raise too_large(path, int(size))
        content = stream.read(int(size))
        stream.read(1)
        return oid, content

    def content(self, oid: str, path: str | None = None) -> bytes:
        if oid in self._small:
            return self._small[oid]
        if (found := self.read(oid, path)) is None:
            raise GitError(f"{self._git.folder} lacks the object {oid}. Run `git fsck` there.")
        return found[1]

    def small_content(self, oid: str) -> bytes:
        """Reads an object that many commits share, only once."""
        if oid not in self._small:
            self._small[oid] = self.content(oid)
        return self._small[oid]

    def resolve(self, revision: str) -> str | None:
        """Finds the commit that a ref or revision names now."""
        found = self.read(f"{revision}^{{commit}}")
        return found[0] if found else None

    def blob_id(self, data: bytes) -> str:
        return hashlib.new(self.algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest()

    def tree(self, oid: str | None) -> Mapping[str, TreeEntry]:
        if oid is None:
            return {}
        if oid not in self._trees:
            data, width = self.content(oid), len(oid) // 2
            nodes, offset = {}, 0
            while offset < len(data):
                end = data.index(b"\0", offset)
                mode, _, name = os.fsdecode(data[offset:end]).partition(" ")
                offset = end + 1 + width
                nodes[name] = TreeEntry(mode.lstrip("0"), data[end + 1 : offset].hex())
            self._trees[oid] = nodes
        return self._trees[oid]

    def files_in(self, tree: str | None, folder: str = "") -> dict[str, TreeEntry]:
        """Lists all that a tree holds, at any depth, by its path."""
        found = {}
        for name, node in sorted(self.tree(tree).items()):
            if "/" in name or not is_safe(name):
                continue
            if node.mode == FOLDER:
                found.update(self.files_in(node.oid, f"{folder}{name}/"))
            else:
                found[folder + name] = node
        return found

    def differences(
        self, old: str | None, new: str | None, folder: str = ""
    ) -> Iterator[tuple[str, TreeEntry | None, TreeEntry | None]]:
        """Lists each path that differs between two trees, with its two versions."""
        before, after = self.tree(old), self.tree(new)
        for name in sorted(before.keys() | after.keys()):
            sides = before.get(name), after.get(name)
            if sides[0] == sides[1] or "/" in name or not is_safe(name):
                continue
            was, now = (node if node and node.mode != FOLDER else None for node in sides)
            if was or now:
                yield folder + name, was, now
            inner = [node.oid if node and node.mode == FOLDER else None for node in sides]
            if any(inner):
                yield from self.differences(inner[0], inner[1], f"{folder}{name}/")

    def write(self, kind: str, data: bytes) -> str:
        """Stores one object, durably. Starting git for that would be most of a save's time."""
        stored = b"%b %d\0%b" % (kind.encode(), len(data), data)
        oid = hashlib.new(self.algorithm, stored).hexdigest()
        if self._git.settings.get("core.sharedrepository"):  # Git knows which modes that asks for.
            self._git("hash-object", "-w", "--no-filters", "-t", kind, "--stdin", stdin=data)
        else:
            file = self.folder / oid[:2] / oid[2:]
            replace_file(file, zlib.compress(stored, 1), durable=True, via=self.folder)
        if kind == "commit":
            self._small[oid] = data
        return oid

    def write_blobs(self, contents: Sequence[bytes]) -> list[str]:
        if len(contents) < _PACKED_FROM:
            return [self.write("blob", data) for data in contents]
        stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in contents)
        self._git(
            "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0", stdin=stream
        )
        return [self.blob_id(data) for data in contents]

    def write_tree(self, base: str | None, changes: Mapping[str, TreeEntry | None]) -> str:
        """Stores `base` with these paths replaced or removed. Only their folders are read."""
        nodes = dict(self.tree(base))
        below: dict[str, dict[str, TreeEntry | None]] = {}
        for path, node in changes.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = node
            elif node:
                nodes[name] = node
            else:
                nodes.pop(name, None)
        for name, inner in below.items():
            old = nodes.pop(name, None)
            oid = self.write_tree(old.oid if old and old.mode == FOLDER else None, inner)
            if self._trees[oid]:
                nodes[name] = TreeEntry(FOLDER, oid)
        # Git sorts a folder as if its name ended in a slash.
        rows = sorted(
            (os.fsencode(name) + b"/" * (n.mode == FOLDER), os.fsencode(name), n)
            for name, n in nodes.items()
        )
        data = b"".join(
            b"%b %b\0%b" % (n.mode.encode(), name, bytes.fromhex(n.oid)) for _, name, n in rows
        )
        oid = self.write("tree", data)
        self._trees[oid] = nodes
        return oid
