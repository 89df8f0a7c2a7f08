"""What git's history says about the memory."""

import datetime as dt

from mdmem.store.repo import Repo

OUTCOME = "Mdmem-Outcome"
"""The trailer of the commit that ends a run."""
RUN = "Mdmem-Run"
ROUTINE = "Mdmem-Routine"
LEASED = "Mdmem-Leased"
"""The trailer of a commit whose state edits relied on a lease."""


def ending_commits(repo: Repo, tip: str, limit: int | None = None) -> dict[str, str]:
    """For each of the latest runs, the commit that has its ledger entry."""
    fields = "%x00".join(
        f"%(trailers:key={key},valueonly,separator=%x20)" for key in (RUN, OUTCOME)
    )
    args = ["--no-show-signature", f"--format=%H%x00{fields}", f"--grep=^{OUTCOME}: "]
    rows = repo.git("log", *args, *([f"-{limit}"] if limit else []), tip).splitlines()
    found = (row.split("\0") for row in reversed(rows))
    return {run: commit for commit, run, outcome in found if outcome}


def last_change(repo: Repo, tip: str, path: str, lines: str) -> dt.datetime | None:
    """When a line of a file that matches `lines` last changed. A shallow clone can't tell."""
    if (repo.common_dir / "shallow").exists():
        return None
    args = ("-1", "--no-show-signature", "--first-parent", "--format=%ct", "-s", f"-G{lines}")
    seconds = repo.git("log", *args, tip, "--", f":(literal){path}").strip()
    return dt.datetime.fromtimestamp(int(seconds), dt.UTC) if seconds else None


def one_line_log(repo: Repo, limit: int) -> list[str]:
    """The latest commits, as `git log --oneline` shows them."""
    return repo.git("log", "--no-show-signature", "--format=%h %s", f"-{limit}").splitlines()
