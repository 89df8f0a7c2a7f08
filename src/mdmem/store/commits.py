"""Commits, as the audit trail reads them."""

import datetime as dt
import re
from collections.abc import Sequence
from typing import NamedTuple

from mdmem.store.history import RUN
from mdmem.store.repo import Repo

_FORMAT = (
    f"--format=%x01%H%x02%P%x02%aI%x02%(trailers:key={RUN},valueonly,separator=%x20)%x02%an%x02%s"
)


UNSHALLOW = "Run `git fetch --unshallow`."


class Commit(NamedTuple):
    id: str
    parents: list[str]
    time: dt.datetime
    run: str | None
    author: str
    subject: str
    files: dict[str, str | None]
    """What it changed from its first parent: each file's new blob, or None if it is gone."""


def read_commits(repo: Repo, options: Sequence[str], paths: Sequence[str] = ()) -> list[Commit]:
    """Newest first. `options` are for `git log`."""
    args = (
        "-z",
        "--raw",
        "--no-abbrev",
        "--no-renames",
        "--diff-merges=first-parent",
        "--no-show-signature",
    )
    pathspecs = (f":(literal){each}" for each in paths)
    fields = iter(repo.git("log", *args, "--root", _FORMAT, *options, "--", *pathspecs).split("\0"))
    found: list[Commit] = []
    for field in (each.lstrip("\n") for each in fields):
        if field.startswith("\x01"):
            commit, parents, time, run, author, subject = field[1:].split("\x02", 5)
            when = dt.datetime.fromisoformat(time) if time else dt.datetime.fromtimestamp(0, dt.UTC)
            found.append(Commit(commit, parents.split(), when, run or None, author, subject, {}))
        elif field.startswith(":"):
            _, mode, _, blob, _ = field.split()
            found[-1].files[next(fields)] = blob if mode.startswith("100") else None
    return found


def is_cut_off(repo: Repo, commit: Commit) -> bool:
    """Whether it is the oldest of a shallow clone, which seems to have written everything."""
    return not commit.parents and repo.is_shallow


def commits_of_run(repo: Repo, tip: str, run_id: str) -> list[Commit]:
    """Oldest first."""
    found = read_commits(repo, ["--fixed-strings", f"--grep={RUN}: {run_id}", tip])
    return [each for each in reversed(found) if each.run == run_id]


def commit_before(repo: Repo, tip: str, time: dt.datetime) -> str | None:
    time = time.replace(2099, 1, 1) if time.year > 2099 else time  # Git reads no later year.
    before = f"--before={time.isoformat()}"
    return repo.git("rev-list", "-1", "--first-parent", before, tip, "--") or None


def blame(repo: Repo, tip: str, path: str, first: int, last: int) -> list[str]:
    """The commits that wrote these lines."""
    args = ("--porcelain", "-w", "--no-textconv", "--ignore-revs-file=", f"-L{first},{last}", tip)
    output = repo.git("blame", *args, "--", path)
    return list(dict.fromkeys(re.findall(r"(?m)^([0-9a-f]{40,64}) \d+ \d+", output)))


def hunks(repo: Repo, before: str | None, after: str | None) -> str:
    """The difference between two blobs, without the header that names them."""
    if not (before and after):
        data = repo.objects.content(before or after or "")
        lines = [] if b"\0" in data else data.decode("utf-8", "replace").splitlines()
        return "".join(f"{'+' if after else '-'}{line}\n" for line in lines)
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--unified=2")
    output = repo.git.attempt("diff", *options, before, after).output
    start = output.find(b"\n@@")
    return output[start + 1 :].decode("utf-8", "replace") if start >= 0 else ""


def sizes(repo: Repo, commit: str) -> dict[str, int]:
    """Each file's bytes."""
    rows = (
        row.split(None, 3)
        for row in repo.git("ls-tree", "-r", "-l", "-z", commit).split("\0")
        if row
    )
    found = (rest.partition("\t") for _, kind, _, rest in rows if kind == "blob")
    return {path: int(size) for size, _, path in found}
