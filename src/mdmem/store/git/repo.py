"""Opens a git repo: its folders, settings, refs and commits."""

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from mdmem import clock
from mdmem.config.model import LEDGER, OWN_LOGS
from mdmem.document.entry import derive_id
from mdmem.errors import MdmemError, UsageError
from mdmem.reporting import Reporter
from mdmem.store.git.command import Git, GitError
from mdmem.store.git.filters import Filters
from mdmem.store.git.location import locate
from mdmem.store.git.objects import Objects, TreeEntry
from mdmem.store.git.path_rules import ATTRIBUTES, IGNORE, GitRules
from mdmem.store.git.snapshot import Snapshot, Storage
from mdmem.store.git.subfolder import memory_prefix
from mdmem.system import FileLock, sync_folder

_LOCK_WAIT = 600
_PLAIN_PERSON = re.compile(r"(\w[\w .'-]*\w <\w[\w.+@-]*\w>) @(\d+ [-+]\d{4})")


class Repo:
    """Opens a working copy and its git folder. One thread uses it, and closes it."""

    def __init__(
        self, folder: Path, prefix: str | None = None, reporter: Reporter | None = None
    ) -> None:
        """Opens the repo around `folder`. By default the memory is the one that it lies in."""
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. `mdmem init DIR` creates a memory repo.")
        self.top, self.git_dir, self.common_dir, algorithm, settings = locate(folder)
        """`top` is that of the working copy."""
        self.reporter = reporter or Reporter()
        self.top_git = Git(self.top)
        self.top_git.settings = settings
        self.objects = Objects(self.top_git, algorithm, self.common_dir / "objects")
        self.rules = GitRules(self.top_git, self.git_dir, self.common_dir)
        self.filters = Filters(self.top_git, self.objects, self.rules)
        self.storage = Storage(self.top_git, self.objects, self.rules, self.filters)
        self.prefix = memory_prefix(self.top, folder, self.rules) if prefix is None else prefix
        """The memory's folder with a final slash, or nothing if it is the whole repo."""
        self.root = self.top / self.prefix
        """The memory's folder. Paths are relative to it."""
        self.git = Git(self.root) if self.prefix else self.top_git
        self._own_name = "mdmem"
        if self.prefix:  # Several memories can share a clone.
            self._own_name += f"/folders/{derive_id(self.prefix)}"
        self.state_dir = self.common_dir / self._own_name
        """What mdmem keeps of this memory for this clone alone, out of git."""
        self.checkout_state_dir = self.git_dir / self._own_name
        """The same, for this one of the clone's working copies."""
        self._lock = FileLock(self.common_dir / "mdmem" / "write.lock")
        self._snapshots: dict[tuple[str | None, str], Snapshot] = {}

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    @property
    def promisor(self) -> str | None:
        """Names the remote from which a partial clone gets the objects that it lacks."""
        keys = (key for key in self.settings if re.fullmatch(r"remote\..+\.promisor", key))
        names = (key[len("remote.") : -len(".promisor")] for key in keys if self.config_flag(key))
        return next(names, self.settings.get("extensions.partialclone"))

    def download(self, memory: Snapshot, nodes: Iterable[TreeEntry]) -> None:
        """Gets the files that a partial clone lacks in one request. Git would make one for each."""
        if not (remote := self.promisor) or not memory.tree:
            return
        listing = self.git("rev-list", "--objects", "--missing=print", memory.tree).splitlines()
        missing = {row[1:] for row in listing if row.startswith("?")}
        if wanted := "".join(f"{node.oid}\n" for node in nodes if node.oid in missing):
            options = ("--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--stdin")
            fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--filter=blob:none")
            self.git.run(*fetch, *options, "--", remote, stdin=wanted.encode(), timeout=600)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.git.close()
        self.top_git.close()
        self.rules.close()

    @property
    def settings(self) -> Mapping[str, str]:
        """Gives git's own configuration."""
        return self.top_git.settings

    def private_ref(self, name: str) -> str:
        """Gives the full name of a ref that belongs to this memory in this clone."""
        return f"refs/{self._own_name}/{name}"

    def config_flag(self, setting: str) -> bool:
        return self.settings.get(setting, "").lower() in ("true", "yes", "on", "1")

    def ignores(self, path: str) -> bool:
        return self.git.run("check-ignore", "-q", "--", f"./{path}").ok

    def ensure_usable(self, memory: Snapshot) -> None:
        """Raises if git's own rules would keep a run from reading the memory, or being recorded."""
        config = memory.config_or_default()
        read = (path for path in memory.nodes if config.kind_of(path) not in (None, "data"))
        has_filters = (
            self.rules.user_sets_filters
            or any(p.endswith(ATTRIBUTES) for p in memory.nodes)
            or self.prefix
        )
        for path in (LEDGER, *read) if has_filters else ():
            if name := memory.filter_of(path):
                self.filters.require(name, path)
        if not memory.node(LEDGER) and (rule := memory.ignoring_rule(LEDGER)):
            raise UsageError(
                f"Git ignores {LEDGER} ({rule}), and every run has to be recorded there. Add the "
                f"line !/{self.prefix}{OWN_LOGS} to the end of {IGNORE}, and commit that.",
                code="not-stored",
            )
        if reason := memory.why_not_stored(LEDGER):
            raise UsageError(f"No run can be recorded in {LEDGER}: {reason}.", code="not-stored")

    def snapshot(self, commit: str | None) -> Snapshot:
        """Gives the memory as a commit has it."""
        return self._snapshot(commit, self.prefix)

    def head(self) -> Snapshot:
        """Gives the memory as the checked-out commit has it."""
        return self.snapshot(self.resolve("HEAD"))

    def before(self, commit: str) -> Snapshot:
        """Gives the memory as a commit's first parent has it."""
        return self.snapshot(self.resolve(commit + "^"))

    def changed_in(self, commit: str) -> list[str]:
        """Lists the memory's files that differ between a commit and its first parent."""
        return [path for path, _, _ in self.snapshot(commit).changes_since(self.before(commit))]

    def whole_snapshot(self, commit: str | None) -> Snapshot:
        """Gives all of a commit's files, those outside the memory's folder too."""
        return self._snapshot(commit, "")

    def _snapshot(self, commit: str | None, prefix: str) -> Snapshot:
        if (commit, prefix) not in self._snapshots:
            self._snapshots[commit, prefix] = Snapshot(self.storage, commit, prefix)
        return self._snapshots[commit, prefix]

    def staged(self) -> Snapshot:
        """Gives what `git commit` would commit. In a hook, git may have an index of its own."""
        index = {k: str(Path(v).resolve()) for k, v in os.environ.items() if k == "GIT_INDEX_FILE"}
        tree = self.git("write-tree", env=index)
        args = ("commit-tree", "--no-gpg-sign", "-m", "Staged", tree)
        parent = ["-p", head] if (head := self.resolve("HEAD")) else []
        return self.snapshot(self.git(*args, *parent, env=self._identity()))

    def resolve(self, revision: str) -> str | None:
        return self.objects.resolve(revision)

    def target_of(self, ref: str) -> str | None:
        """Names the ref that a symbolic ref, such as HEAD, points to."""
        if self.settings.get("extensions.refstorage", "files") != "files":
            return self.git.run("symbolic-ref", "-q", ref).text or None
        try:
            content = ((self.git_dir if ref == "HEAD" else self.common_dir) / ref).read_bytes()
        except OSError:
            return None
        return os.fsdecode(content[5:]).strip() if content.startswith(b"ref: ") else None

    def contains(self, descendant: str | None, ancestor: str | None) -> bool:
        """Tells whether `ancestor` is in the history of `descendant`, or is that commit."""
        if ancestor in (None, descendant):
            return True
        if not descendant or not ancestor:
            return False
        if f"\nparent {ancestor}\n".encode() in self.objects.content(descendant).split(b"\n\n")[0]:
            return True
        return self.git.run("merge-base", "--is-ancestor", ancestor, descendant).ok

    def merge_base(self, one: str | None, *others: str | None) -> str | None:
        """Finds the newest commit that the history of `one` shares with that of the others."""
        if not one or not any(others):
            return None
        return self.git.run("merge-base", one, *filter(None, others)).text or None

    def commit_graph(self, revisions: Iterable[str], *options: str) -> dict[str, list[str]]:
        """Gives the parents of each commit that `git rev-list` finds, newest first."""
        listing = "".join(f"{each}\n" for each in revisions).encode()
        rows = self.git("rev-list", "--parents", *options, "--stdin", stdin=listing).splitlines()
        return {commit: parents for commit, *parents in map(str.split, rows)}

    def oldest(self, commit: str) -> list[str]:
        """Lists the commits at which this clone's history of `commit` begins."""
        return self.git("rev-list", "--max-parents=0", commit, "--").split()

    def is_cut_off(self, commit: str) -> bool:
        """Says whether a shallow clone lacks some of a commit's history."""
        headers = (self.objects.content(each).split(b"\n\n")[0] for each in self.oldest(commit))
        return any(b"\nparent " in each for each in headers)

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Makes this clone's writers take turns. The compare-and-swap guards against all others."""
        if self._lock.descriptor is not None:
            yield
            return
        if not self._lock.acquire(_LOCK_WAIT, owner=f"process {os.getpid()}"):
            raise MdmemError(
                f"Waited {_LOCK_WAIT} s to write to {self.root}, which {self._lock.owner()} is "
                "doing. Nothing was saved. End that process if it is stuck, and try again.",
                code="locked",
            )
        try:
            yield
        finally:
            self._lock.release()

    def commit(
        self, tree: str, parent: str | None, message: str, env: Mapping[str, str] | None = None
    ) -> str:
        """Makes a commit that no ref points to yet. `tree` is that of the memory's folder."""
        if self.prefix and self.objects.tree(tree):  # A lease has no files at all.
            tree = self.snapshot(parent).with_tree(tree).top_tree or tree
        return self.whole_commit(tree, [parent] if parent else [], message, env)

    def whole_commit(
        self, tree: str, parents: list[str], message: str, env: Mapping[str, str] | None = None
    ) -> str:
        """Makes a commit of the whole repo's tree, which no ref points to yet."""
        text = message.replace("\0", "").encode("utf-8", "replace")
        env = {**self._identity(), **(env or {})}
        if people := self._plain_people(env):
            lines = [f"tree {tree}", *(f"parent {each}" for each in parents), *people]
            return self.objects.write("commit", "\n".join([*lines, "\n"]).encode() + text)
        args = ["commit-tree", tree, *(word for each in parents for word in ("-p", each))]
        args.append("-S" if self.config_flag("commit.gpgsign") else "--no-gpg-sign")
        return self.git(*args, stdin=text, env=env)

    def _plain_people(self, env: Mapping[str, str]) -> list[str] | None:
        """Words a commit's author and committer, unless git has to sign it or to tidy them."""
        if self.config_flag("commit.gpgsign") or "i18n.commitencoding" in self.settings:
            return None
        lines, now = [], time.strftime(f"@{int(time.time())} %z")
        for role in ("AUTHOR", "COMMITTER"):
            date = env.get(f"GIT_{role}_DATE") or os.environ.get(f"GIT_{role}_DATE", now)
            person = f"{env[f'GIT_{role}_NAME']} <{env[f'GIT_{role}_EMAIL']}> {date}"
            if not (found := _PLAIN_PERSON.fullmatch(person)):
                return None
            lines.append(f"{role.lower()} {found[1]} {found[2]}")
        return lines

    def _identity(self) -> dict[str, str]:
        """Fills in what git would otherwise guess or refuse, as on a fresh CI machine."""
        env = {}
        for role in ("author", "committer"):
            for part, default in (("name", "mdmem"), ("email", "mdmem@localhost")):
                variable = f"GIT_{role}_{part}".upper()
                known = self.settings.get(f"{role}.{part}") or self.settings.get(f"user.{part}")
                fallback = os.environ.get("EMAIL") if part == "email" else None
                env[variable] = os.environ.get(variable) or known or fallback or default
            if clock.is_set():
                env[f"GIT_{role.upper()}_DATE"] = f"@{max(int(clock.now().timestamp()), 0)} +0000"
        return env

    def compare_and_swap(self, ref: str, old: str | None, new: str) -> bool:
        """Moves `ref` to `new` if it is still at `old`. Returns False if it has moved."""
        args = ("update-ref", "-m", "mdmem: save", ref, new, old or "")
        done = self.git.run(*args, holding=self._lock.descriptor)
        if done.ok:
            sync_folder((self.common_dir / ref).parent)
        elif self.resolve(ref) == old:
            raise GitError(_cannot_move(ref, done.stderr))
        return done.ok

    def set_private_ref(self, ref: str, commit: str | None) -> None:
        """Sets or deletes a ref that is touched only under the write lock."""
        (self.common_dir / f"{ref}.lock").unlink(missing_ok=True)  # Left by a power cut.
        args = (ref, commit) if commit else ("-d", ref)
        unhooked = ("-c", f"core.hooksPath={os.devnull}", "update-ref")
        done = self.git.run(*unhooked, *args, holding=self._lock.descriptor)
        if not done.ok:
            raise GitError(_cannot_move(ref, done.stderr))
        sync_folder((self.common_dir / ref).parent)


def _cannot_move(ref: str, stderr: str) -> str:
    if lock := re.search(r"Unable to create '([^']+\.lock)': File exists", stderr):
        return stale_lock(Path(lock[1]))
    if "aborted by hook" in stderr:
        return f"the repo's reference-transaction hook refused to move {ref}: {stderr}"
    return f"git could not move {ref}: {stderr}"


def stale_lock(path: Path) -> str:
    return f"git's lock file {path} is in the way. If no git command is running, delete it"
