"""What git's history says about the memory."""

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


def one_line_log(repo: Repo, limit: int) -> list[str]:
    """The latest commits, as `git log --oneline` shows them."""
    return repo.git("log", "--no-show-signature", "--format=%h %s", f"-{limit}").splitlines()
