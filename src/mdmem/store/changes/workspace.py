"""Finds an agent's changes in a run's workspace, which is a repo with nowhere to push."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from mdmem.errors import MdmemError
from mdmem.paths import stays_inside
from mdmem.store.changes.workspace_setup import WorkspaceLayout, create_workspace
from mdmem.store.files.base import ContentError, FilterError
from mdmem.store.files.folder import read_file
from mdmem.store.git.command import Git
from mdmem.store.git.objects import LINK, Objects, TreeEntry
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.derived_files import derived_paths
from mdmem.store.write.edits import Edit
from mdmem.store.write.policy import WritePolicy, refusal_to_rewrite
from mdmem.store.write.report import Refusal
from mdmem.store.write.sizes import refusals_by_size
from mdmem.system import replace_file


class Workspace:
    """Compares a workspace's files with its start. The agent may have ruined its `.git`."""

    def __init__(self, repo: Repo, root: Path, start: Snapshot) -> None:
        self._repo = repo
        self.root = root
        self.start = start

    @cached_property
    def _layout(self) -> WorkspaceLayout:
        return WorkspaceLayout.of(self.root)

    @cached_property
    def _nodes(self) -> dict[str, TreeEntry]:
        return self._layout.nodes(self.start)

    def create(self, branch: str, fake_origin: bool) -> None:
        """Checks `start` out. With `fake_origin`, a push succeeds there and goes nowhere."""
        create_workspace(self._repo, self.root, self.start, branch, fake_origin)

    def changes(
        self, bases: Mapping[str, str | None], policy: WritePolicy | None = None
    ) -> list[Edit | Refusal]:
        """Says how the files differ from `start`, or for a path in `bases` from that blob.

        A file that its path or its size keeps out is refused without being read into memory.
        """
        refused: dict[str, Refusal] = {}
        changed: dict[str, str | None] = {}
        present, config = dict(self._walk(self.root, "")), self.start.config
        self._repo.rules.reread_checkout()
        for path in {*present, *self._nodes, *bases}:
            node, mode = self._nodes.get(path), present.get(path)
            base = bases.get(path, node and node.oid)
            is_scratch = not node and not config.is_missed_if_ignored(path)
            if is_scratch and self.start.ignoring_rule(path):
                continue  # A scratch file that the repo expects, such as a cache.
            if node and not node.is_file and path not in bases:
                if mode and not self._is_link_to(path, node):
                    refused[path] = Refusal(path, "it replaces a link or a submodule", "not-a-file")
            elif mode and not stat.S_ISREG(mode):
                reason = "it is a link or a device, and not a plain file"
                refused[path] = Refusal(path, reason, "not-a-file")
            elif not (self._is_unchanged(path, base) if mode else base is None):
                refusal = refusal_to_rewrite(self.start, config, policy or WritePolicy(), path)
                if refusal and path not in derived_paths(self.start):
                    refused[path] = refusal
                else:
                    changed[path] = base
        sizes = {path: self._sizes(path, base) for path, base in changed.items() if path in present}
        refused |= refusals_by_size(sizes)
        edits = (self._edit(p, changed[p], p in present) for p in changed.keys() - refused.keys())
        found = sorted([*refused.values(), *filter(None, edits)], key=lambda e: e.path)
        taken = {*bases, *(change.path for change in found)}
        return [*found, *(edit for edit in self._on_side_branches() if edit.path not in taken)]

    def _is_unchanged(self, path: str, base: str | None) -> bool:
        """Compares by hashing, a piece at a time. It may miss that a filtered file is the same."""
        if base is None:
            return False
        node, digest = self._nodes.get(path), self._layout.digests.get(path)
        with suppress(OSError), (self.root / path).open("rb") as file:
            if digest and node and node.oid == base:
                return hashlib.file_digest(file, "sha256").hexdigest() == digest
            header = b"blob %d\0" % os.fstat(file.fileno()).st_size
            hashed = hashlib.new(self._repo.objects.algorithm, header)
            return hashlib.file_digest(file, lambda: hashed).hexdigest() == base
        return False

    def _sizes(self, path: str, base: str | None) -> tuple[int, int]:
        with suppress(OSError, ContentError, FilterError):
            after = (self.root / path).stat().st_size
            return len(self.start.read_blob(path, base)) if base else 0, after
        return 0, 0

    def _edit(self, path: str, base: str | None, exists: bool) -> Edit | Refusal | None:
        try:
            before = self.start.read_blob(path, base) if base else None
            after = read_file(self.root, path) if exists else None
        except (ContentError, FilterError) as error:
            return Refusal.from_error(path, error)
        except PermissionError:
            return Refusal(path, "it can't be read", "unreadable")
        return None if before == after else Edit(path, before, after)

    def _on_side_branches(self) -> list[Edit]:
        """Lists the edits that the agent committed to a branch which it then left."""
        git_dir, edits = self.root / ".git", {}
        head = (read_file(git_dir, "HEAD") or b"").removeprefix(b"ref: ").strip()
        refs = [path for path, _ in self._walk(git_dir / "refs/heads", "refs/heads/")]
        tips = {read_file(git_dir, ref) or b"" for ref in refs if os.fsencode(ref) != head}
        first = self._layout.own_commit or self.start.commit
        commits = {tip.strip().decode() for tip in tips if tip.strip().isalnum()} - {first}
        if not commits:
            return []
        # The repo's git reads them, so that the agent's own config has no say.
        git = Git(self._repo.top, {"GIT_ALTERNATE_OBJECT_DIRECTORIES": str(git_dir / "objects")})
        objects = Objects(git, self._repo.objects.algorithm, self._repo.objects.folder)
        storage = self._repo.storage._replace(git=git, objects=objects)
        with closing(git), suppress(MdmemError):
            for commit in sorted(filter(None, commits)):
                branch = Snapshot(storage, objects.resolve(commit))
                for path, _, now in branch.changes_since(Snapshot(storage, first)):
                    if now and now.is_file:
                        after = objects.content(now.oid, path=path)
                        edits[path] = Edit(path, self.start.read(path), after)
        return list(edits.values())

    def added_lines(self, path: str) -> str:
        """Gives the lines of a file that it did not have at the start."""
        old = set((self.start.read(path) or b"").splitlines())
        lines = (read_file(self.root, path) or b"").splitlines()
        return b"\n".join(line for line in lines if line not in old).decode("utf-8", "replace")

    def put(self, path: str, data: bytes | None) -> None:
        """Shows the agent a file as it was saved."""
        if not stays_inside(self.root, path):
            return
        if data is None:
            (self.root / path).unlink(missing_ok=True)
        else:
            replace_file(self.root / path, data, via=self.root.parent)

    def _walk(self, folder: Path, prefix: str) -> Iterator[tuple[str, int]]:
        try:
            with os.scandir(folder) as listing:
                items = [item for item in listing if item.name.lower() != ".git"]
        except OSError:
            return
        for item in items:
            if item.is_dir(follow_symlinks=False):
                yield from self._walk(Path(item.path), f"{prefix}{item.name}/")
            else:
                plain = item.is_file(follow_symlinks=False)
                yield prefix + item.name, stat.S_IFREG if plain else stat.S_IFLNK

    def _is_link_to(self, path: str, node: TreeEntry) -> bool:
        if node.mode != LINK or not (link := self.root / path).is_symlink():
            return False
        return link.readlink() == Path(os.fsdecode(self._repo.objects.content(node.oid)))
