"""A run's private copy of the memory: a repo of its own, with nowhere to push."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from mdmem.errors import MdmemError
from mdmem.store.apply import Edit
from mdmem.store.files import ContentError
from mdmem.store.git import Git
from mdmem.store.objects import EXECUTABLE, LINK, Node, Objects
from mdmem.store.paths import stays_inside
from mdmem.store.repo import Repo
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Refusal
from mdmem.store.worktree import read_file
from mdmem.system import replace_file


class Workspace:
    """Changes are found by reading its files: the agent may have done anything to its `.git`."""

    def __init__(self, repo: Repo, root: Path, start: Snapshot) -> None:
        self._repo = repo
        self.root = root
        self.start = start

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        """What is checked out: all but the archives, so that a run costs the same at any age."""
        log_of = self.start.config.log_of
        return {path: node for path, node in self.start.nodes.items() if log_of(path) == path}

    def create(self, branch: str, humours_git: bool) -> None:
        """Checks `start` out, borrowing the repo's objects so that history costs nothing.

        With `humours_git` it is its own `origin`, so that a push succeeds and goes nowhere.
        """
        repo, git_dir = self._repo, self.root / ".git"
        self.root.mkdir(parents=True)
        for path, node in self._nodes.items():
            target = self.root / path
            target.parent.mkdir(parents=True, exist_ok=True)
            if node.is_file:
                target.write_bytes(repo.objects.content(node.oid))
                if node.mode == EXECUTABLE:
                    target.chmod(0o755)
        links = [path for path, node in self._nodes.items() if node.mode == LINK]
        for path in links:
            (self.root / path).symlink_to(self._link_target(self._nodes[path]))
        for path in [each for each in links if not stays_inside(self.root, each)]:
            (self.root / path).unlink()

        git = Git(self.root)
        form = f"--object-format={repo.objects.algorithm}"
        git("init", "--quiet", "--template=", f"--initial-branch={branch}", form)
        (git_dir / "objects/info/alternates").write_bytes(
            bytes(repo.common_dir / "objects") + b"\n"
        )
        if humours_git:
            git("remote", "add", "origin", ".")
            for key, value in {
                f"branch.{branch}.remote": "origin",
                f"branch.{branch}.merge": f"refs/heads/{branch}",
                "receive.denyCurrentBranch": "ignore",
                "user.name": "mdmem",
                "user.email": "mdmem@localhost",
                "commit.gpgSign": "false",
            }.items():
                git("config", key, value)
        if repo.is_shallow:
            shutil.copy(repo.common_dir / "shallow", git_dir)
        if self.start.commit:
            unhooked = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsync=none")
            git(*unhooked, "reset", "--quiet", self.start.commit)
            if humours_git:
                git(*unhooked, "update-ref", f"refs/remotes/origin/{branch}", self.start.commit)
        if absent := self.start.nodes.keys() - self._nodes.keys():
            names = os.fsencode("".join(f"{path}\0" for path in absent))
            git("update-index", "--skip-worktree", "-z", "--stdin", stdin=names)

    def changes(self, bases: Mapping[str, str | None]) -> list[Edit | Refusal]:
        """How the files differ from `start`, or for a path in `bases` from that blob."""
        found: list[Edit | Refusal] = []
        present = dict(self._walk(self.root, ""))
        ignored = self._ignored([path for path in present if path not in self._nodes])
        for path in sorted({*present, *self._nodes, *bases} - ignored):
            node, mode = self._nodes.get(path), present.get(path)
            if node and not node.is_file and path not in bases:
                if mode and not self._is_link_to(path, node):
                    found.append(Refusal(path, "it replaces a link or a submodule"))
            elif mode and not stat.S_ISREG(mode):
                found.append(Refusal(path, "it is a link or a device, and not a plain file"))
            elif change := self._change(path, bases.get(path, node and node.oid), bool(mode)):
                found.append(change)
        taken = {*bases, *(change.path for change in found)}
        return [*found, *(edit for edit in self._on_side_branches() if edit.path not in taken)]

    def _on_side_branches(self) -> list[Edit]:
        """What the agent committed to a branch that it then left."""
        git_dir, edits = self.root / ".git", {}
        head = (read_file(git_dir, "HEAD") or b"").removeprefix(b"ref: ").strip()
        refs = [path for path, _ in self._walk(git_dir / "refs/heads", "refs/heads/")]
        tips = {read_file(git_dir, ref) or b"" for ref in refs if os.fsencode(ref) != head}
        commits = {tip.strip().decode() for tip in tips if tip.strip().isalnum()} - {
            self.start.commit
        }
        if not commits:
            return []
        git = Git(self._repo.root, borrowing=git_dir / "objects")  # Never the agent's own config.
        objects = Objects(git, self._repo.objects.algorithm)
        with closing(git), suppress(MdmemError):
            for commit in sorted(filter(None, commits)):
                branch = Snapshot(git, objects, objects.resolve(commit))
                for path, _, now in branch.changes_since(self.start):
                    if now and now.is_file:
                        edits[path] = Edit(path, self.start.read(path), branch.read(path))
        return list(edits.values())

    def _change(self, path: str, base: str | None, exists: bool) -> Edit | Refusal | None:
        objects = self._repo.objects
        try:
            after = read_file(self.root, path) if exists else None
            if (None if after is None else objects.blob_id(after)) == base:
                return None
            return Edit(path, objects.content(base, called=path) if base else None, after)
        except ContentError as error:
            if base and objects.blob_id((self.root / path).read_bytes()) == base:
                return None
            return Refusal(path, str(error).removesuffix("."))
        except PermissionError:
            return Refusal(path, "it can't be read")

    def added_lines(self, path: str) -> str:
        """The lines of a file that it did not have at the start."""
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

    def _ignored(self, new_paths: list[str]) -> set[str]:
        """Scratch files that the repo's own ignore rules cover, such as caches."""
        others = [path for path in new_paths if not self.start.config.is_memory(path)]
        if not others:
            return set()
        names = os.fsencode("".join(f"./{path}\0" for path in others))
        done = self._repo.git.attempt("check-ignore", "-z", "--stdin", "--no-index", stdin=names)
        return {path.removeprefix("./") for path in os.fsdecode(done.output).split("\0")}

    def _link_target(self, node: Node) -> str:
        return os.fsdecode(self._repo.objects.content(node.oid))

    def _is_link_to(self, path: str, node: Node) -> bool:
        link = self.root / path
        return (
            node.mode == LINK
            and link.is_symlink()
            and (link.readlink() == Path(self._link_target(node)))
        )
