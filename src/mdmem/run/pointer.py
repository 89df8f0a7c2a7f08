"""How a command finds out that it is part of a run."""

import json
import os
from pathlib import Path

from mdmem.store.repo import Repo

_POINTER = "mdmem-run.json"


def point_to_run(workspace: Path, repo: Repo, run_id: str) -> None:
    (workspace.parent / _POINTER).write_text(json.dumps([str(repo.root), run_id]), "utf-8")


def enclosing_run(repo: Repo) -> tuple[Path, str] | None:
    """The repo that the run belongs to, and the run's id.

    An agent that names the real checkout with `-C` is still held to its run's terms.
    """
    pointer = repo.root.parent / _POINTER
    if repo.root.name == "workspace" and pointer.is_file():
        root, run_id = json.loads(pointer.read_bytes())
        return Path(root), run_id
    run_id = os.environ.get("MDMEM_RUN", "")
    is_ours = run_id.isalnum() and (repo.private / "runs" / run_id).is_dir()
    return (repo.root, run_id) if is_ours else None
