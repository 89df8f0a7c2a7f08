"""An open git repo: its folders, settings, refs and commits."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from mdmem import clock
from mdmem.errors import MdmemError, UsageError
from mdmem.store.git import Git, GitError
from mdmem.store.objects import Objects
from mdmem.store.snapshot import Snapshot
from mdmem.system import FileLock, sync_folder

_LOCK_WAIT = 600


class NoRepoError(UsageError):
    """A folder is not under git."""


class Repo:
    """A working copy and its git folder. One thread uses it, and closes it."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. `mdmem init DIR` creates a memory repo.")
        asked = (
            "--show-toplevel",
            "--absolute-git-dir",
            "--git-common-dir",
            "--show-object-format",
        )
        found = Git(folder).attempt("rev-parse", *asked)
        if not found.ok and "not a git repository" in found.complaint:
            raise NoRepoError(
                f"{folder} is not in a git repo. Go to your memory repo, name it with `-C DIR`, "
                "or make one with `mdmem init`. `mdmem adopt` takes on a folder that has markdown."
            )
        if not found.ok:
            raise UsageError(f"{folder} is not a working copy that git can use: {found.complaint}")
        root, git_dir, common_dir, algorithm = os.fsdecode(found.output).splitlines()
        self.root = Path(root).resolve()
        self.git_dir = Path(git_dir).resolve()
        self.common_dir = (folder / common_dir).resolve()
        self.private = self.common_dir / "mdmem"
        """What mdmem keeps for this clone alone, out of git."""
        self.git = Git(self.root)
        self.objects = Objects(self.git, algorithm)
        self._lock = FileLock(self.private / "write.lock")
        self._snapshots: dict[str | None, Snapshot] = {}

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.git.close()

    @cached_property
    def settings(self) -> Mapping[str, str]:
        """Git's own configuration."""
        pairs = (item.partition("\n") for item in self.git("config", "--list", "-z").split("\0"))
        return {key: value if given else "true" for key, given, value in pairs}

    def is_on(self, setting: str) -> bool:
        return self.settings.get(setting, "").lower() in ("true", "yes", "on", "1")

    def ignores(self, path: str) -> bool:
        return self.git.attempt("check-ignore", "-q", "--", f"./{path}").ok

    def snapshot(self, commit: str | None) -> Snapshot:
        if commit not in self._snapshots:
            self._snapshots[commit] = Snapshot(self.git, self.objects, commit)
        return self._snapshots[commit]

    def staged(self) -> Snapshot:
        """What `git commit` would commit. In a hook, that can be an index of git's own making."""
        index = {k: str(Path(v).resolve()) for k, v in os.environ.items() if k == "GIT_INDEX_FILE"}
        tree = self.git("write-tree", env=index)
        args = ("commit-tree", "--no-gpg-sign", "-m", "Staged", tree)
        parent = ["-p", head] if (head := self.resolve("HEAD")) else []
        return self.snapshot(self.git(*args, *parent, env=self._identity()))

    def resolve(self, revision: str) -> str | None:
        return self.objects.resolve(revision)

    def target_of(self, ref: str) -> str | None:
        """The ref that a symbolic ref, such as HEAD, points to."""
        if self.settings.get("extensions.refstorage", "files") != "files":
            return os.fsdecode(self.git.attempt("symbolic-ref", "-q", ref).output).strip() or None
        try:
            content = ((self.git_dir if ref == "HEAD" else self.common_dir) / ref).read_bytes()
        except OSError:
            return None
        return os.fsdecode(content[5:]).strip() if content.startswith(b"ref: ") else None

    def contains(self, descendant: str | None, ancestor: str | None) -> bool:
        """Whether `ancestor` is in the history of `descendant`, or is that commit."""
        if ancestor in (None, descendant):
            return True
        if not descendant or not ancestor:
            return False
        if f"\nparent {ancestor}\n".encode() in self.objects.content(descendant).split(b"\n\n")[0]:
            return True
        return self.git.attempt("merge-base", "--is-ancestor", ancestor, descendant).ok

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes this clone's writers take turns. The compare-and-swap guards against all others."""
        if self._lock.descriptor is not None:
            yield
            return
        if not self._lock.acquire(_LOCK_WAIT, holder=f"process {os.getpid()}"):
            raise MdmemError(
                f"Waited {_LOCK_WAIT} s to write to {self.root}, which {self._lock.holder()} is "
                "doing. Nothing was saved. End that process if it is stuck, and try again."
            )
        try:
            yield
        finally:
            self._lock.release()

    def commit(
        self, tree: str, parent: str | None, message: str, env: Mapping[str, str] | None = None
    ) -> str:
        """Makes a commit that no ref points to yet."""
        args = ["commit-tree", tree, *(["-p", parent] if parent else [])]
        args.append("-S" if self.is_on("commit.gpgsign") else "--no-gpg-sign")
        text = message.replace("\0", "").encode("utf-8", "replace")
        return self.git(*args, stdin=text, env={**self._identity(), **(env or {})})

    def _identity(self) -> dict[str, str]:
        """Fills in what git would otherwise guess or refuse, as on a fresh CI machine."""
        env = {}
        for role in ("author", "committer"):
            for part, default in (("name", "mdmem"), ("email", "mdmem@localhost")):
                variable = f"GIT_{role}_{part}".upper()
                known = self.settings.get(f"{role}.{part}") or self.settings.get(f"user.{part}")
                fallback = os.environ.get("EMAIL") if part == "email" else None
                env[variable] = os.environ.get(variable) or known or fallback or default
            if os.environ.get("MDMEM_NOW"):
                env[f"GIT_{role.upper()}_DATE"] = f"@{max(int(clock.now().timestamp()), 0)} +0000"
        return env

    def swap(self, ref: str, old: str | None, new: str) -> bool:
        """Moves `ref` to `new` if it is still at `old`. Returns False if it has moved."""
        args = ("update-ref", "-m", "mdmem: save", ref, new, old or "")
        done = self.git.attempt(*args, holding=self._lock.descriptor)
        if done.ok:
            sync_folder((self.common_dir / ref).parent)
        elif self.resolve(ref) == old:
            raise GitError(_cannot_move(ref, done.complaint))
        return done.ok

    def set_private_ref(self, ref: str, commit: str | None) -> None:
        """Sets or deletes a ref that only the holder of the write lock touches."""
        (self.common_dir / f"{ref}.lock").unlink(missing_ok=True)  # Left by a power cut.
        args = (ref, commit) if commit else ("-d", ref)
        unhooked = ("-c", f"core.hooksPath={os.devnull}", "update-ref")
        done = self.git.attempt(*unhooked, *args, holding=self._lock.descriptor)
        if not done.ok:
            raise GitError(_cannot_move(ref, done.complaint))
        sync_folder((self.common_dir / ref).parent)


def _cannot_move(ref: str, complaint: str) -> str:
    if lock := re.search(r"Unable to create '([^']+\.lock)': File exists", complaint):
        return stale_lock(Path(lock[1]))
    if "aborted by hook" in complaint:
        return f"the repo's reference-transaction hook refused to move {ref}: {complaint}"
    return f"git could not move {ref}: {complaint}"


def stale_lock(path: Path) -> str:
    return f"git's lock file {path} is in the way. If no git command is running, delete it"
