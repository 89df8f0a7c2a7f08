"""Creates a run's workspace: the memory's files, in a repo that has nowhere to push."""

import hashlib
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mdmem.paths import stays_inside
from mdmem.store.branch.checkout_files import CheckoutFiles
from mdmem.store.files.base import ContentError, FilterError
from mdmem.store.git.command import Git
from mdmem.store.git.encryption import cipher_of
from mdmem.store.git.objects import EXECUTABLE, LINK, TreeEntry
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.stored import DamagedRecordError, read_record, write_record

_QUICKLY = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsync=none")
_IDENTITY = {"user.name": "mdmem", "user.email": "mdmem@localhost", "commit.gpgSign": "false"}


@dataclass(slots=True)
class WorkspaceLayout:
    """Records how a workspace differs from its commit, in `layout.json` beside it."""

    digests: dict[str, str] = field(default_factory=dict)
    """For each file that went through a filter, the SHA-256 of what came out."""
    left_out: list[str] = field(default_factory=list)
    """The files that are no part of the memory, and that a sparse checkout leaves out."""
    own_commit: str | None = None
    """The commit that stands for the start, where the repo's own can't be shared."""

    @classmethod
    def of(cls, workspace: Path) -> "WorkspaceLayout":
        """Reads a workspace's layout. With none, its files are compared with the commit's."""
        with suppress(FileNotFoundError, DamagedRecordError):
            return read_record(workspace.parent / "layout.json", cls)
        return cls()

    def nodes(self, start: Snapshot) -> dict[str, TreeEntry]:
        """Lists what is checked out. Archives are not, so that a run costs the same at any age."""
        log_of, left_out = start.config.log_of, set(self.left_out)
        return {p: node for p, node in start.nodes.items() if log_of(p) == p and p not in left_out}


def create_workspace(
    repo: Repo, root: Path, start: Snapshot, branch: str, fake_origin: bool
) -> None:
    """Checks `start` out. With `fake_origin`, a push succeeds there and goes nowhere."""
    sparse = CheckoutFiles(repo).sparse_paths()
    layout = WorkspaceLayout(left_out=sorted(p for p in sparse if not start.config.kind_of(p)))
    nodes = layout.nodes(start)
    root.mkdir(parents=True)
    repo.download(start, nodes.values())
    _write_files(repo, root, start, nodes, layout)

    git = Git(root)
    form = f"--object-format={repo.objects.algorithm}"
    git("init", "--quiet", "--template=", f"--initial-branch={branch}", form)
    if layout.digests or repo.prefix or repo.promisor or start.scope:
        commit: str | None = _commit_files(git)
        layout.own_commit = commit
    else:
        _share_history(repo, git, start, nodes)
        commit = start.commit
    if fake_origin:
        _fake_origin(git, branch, commit)
    if layout != WorkspaceLayout():
        write_record(root.parent / "layout.json", layout)


def _write_files(
    repo: Repo, root: Path, start: Snapshot, nodes: dict[str, TreeEntry], layout: WorkspaceLayout
) -> None:
    is_encrypted = cipher_of(start, start.config)
    for path, node in nodes.items():
        target = root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if not node.is_file:
            continue
        data = None
        if start.filter_of(path):
            data = _unfiltered(start, path, node, may_decrypt=bool(is_encrypted))
        if data is not None:
            layout.digests[path] = hashlib.sha256(data).hexdigest()
        target.write_bytes(repo.objects.content(node.oid) if data is None else data)
        if node.mode == EXECUTABLE:
            target.chmod(0o755)
    links = [path for path, node in nodes.items() if node.mode == LINK]
    for path in links:
        (root / path).symlink_to(os.fsdecode(repo.objects.content(nodes[path].oid)))
    for path in [each for each in links if not stays_inside(root, each)]:
        (root / path).unlink()


def _unfiltered(start: Snapshot, path: str, node: TreeEntry, may_decrypt: bool) -> bytes | None:
    """Reads a file through its filter. None for one that the agent gets as it is stored.

    A project's encrypted files stay so unless the memory is encrypted too, since the agent could
    quote them in its ledger entry.
    """
    try:
        return start.read_blob(path, node.oid) if may_decrypt or not start.cipher_of(path) else None
    except ContentError:
        return None
    except FilterError:
        if start.config.kind_of(path) not in (None, "data"):
            raise
        return None


def _share_history(repo: Repo, git: Git, start: Snapshot, nodes: dict[str, TreeEntry]) -> None:
    """Borrows the repo's objects, so that history costs nothing."""
    git_dir = git.folder / ".git"
    (git_dir / "objects/info/alternates").write_bytes(bytes(repo.common_dir / "objects") + b"\n")
    if repo.is_shallow:
        shutil.copy(repo.common_dir / "shallow", git_dir)
    if start.commit:
        git(*_QUICKLY, "reset", "--quiet", start.commit)
    if absent := start.nodes.keys() - nodes.keys():
        names = os.fsencode("".join(f"{path}\0" for path in absent))
        git("update-index", "--skip-worktree", "-z", "--stdin", stdin=names)


def _commit_files(git: Git) -> str:
    """Starts a history from the files as they lie, so that the agent's git sees them unchanged."""
    (git.folder / ".git/info").mkdir(exist_ok=True)
    (git.folder / ".git/info/attributes").write_bytes(b"* -filter -text !diff\n")
    identity = [each for pair in _IDENTITY.items() for each in ("-c", "=".join(pair))]
    git(*_QUICKLY, "add", "--all", "--force")
    git(*_QUICKLY, *identity, "commit", "--quiet", "--allow-empty", "-m", "The memory")
    return git("rev-parse", "HEAD")


def _fake_origin(git: Git, branch: str, commit: str | None) -> None:
    git("remote", "add", "origin", ".")
    for key, value in {
        f"branch.{branch}.remote": "origin",
        f"branch.{branch}.merge": f"refs/heads/{branch}",
        "receive.denyCurrentBranch": "ignore",
        **_IDENTITY,
    }.items():
        git("config", key, value)
    if commit:
        git(*_QUICKLY, "update-ref", f"refs/remotes/origin/{branch}", commit)
