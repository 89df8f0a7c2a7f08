"""Commits that are saved in this clone, and wait on a private ref to reach the home branch."""

from contextlib import suppress

from mdmem.store.git import GitError
from mdmem.store.home import Home
from mdmem.store.repo import Repo
from mdmem.store.snapshot import Snapshot
from mdmem.system import replace_file

PENDING = "refs/mdmem/pending"
# The tip that the waiting commits were made on. Without it, history that a person has since
# removed from the remote would look like ours to deliver.
_BASE = "refs/mdmem/pending-base"


def latest(home: Home) -> Snapshot:
    """The memory as it is saved: the home branch, and what waits to join it. Nothing is fetched."""
    return home.repo.snapshot(rebased(home.repo, home.tip()))


def waiting(repo: Repo, tip: str | None) -> list[str]:
    """The commits that `tip` lacks, oldest first."""
    if not (pending := repo.resolve(PENDING)):
        return []
    # `rev-list` would be misled by commits that are older than their parents, as under a set clock.
    known = [commit for commit in (tip, repo.resolve(_BASE)) if commit]
    shared = repo.git.attempt("merge-base", "--all", pending, *known).output.decode().split()
    commits: list[str] = []
    commit: str | None = pending
    while commit and commit not in shared and b"\nMdmem-Format: " in repo.objects.content(commit):
        commits.append(commit)
        commit = repo.resolve(commit + "^")
    return commits[::-1]


def rebased(repo: Repo, tip: str | None) -> str | None:
    """`tip` with the waiting commits on top. They are merged again if it has moved."""
    commits = waiting(repo, tip)
    if commits and repo.resolve(commits[0] + "^") == tip:
        return commits[-1]
    if not commits:
        return tip
    from mdmem.store.replay import replay  # Reading commands seldom need the write path.

    return replay(repo, commits, tip)


def hold(repo: Repo, tip: str | None, commit: str | None) -> None:
    """Makes the commits after `tip`, up to `commit`, the ones that wait."""
    if commit == tip:
        if repo.resolve(PENDING):
            try:
                repo.set_private_ref(PENDING, None)
            except GitError:  # Deleting needs one more of git's locks than moving does.
                repo.set_private_ref(PENDING, tip)
        return
    if tip and repo.resolve(_BASE) != tip:
        repo.set_private_ref(_BASE, tip)
    if repo.resolve(PENDING) != commit:
        repo.set_private_ref(PENDING, commit)


def park(home: Home) -> str | None:
    """Copies the waiting commits to a side branch of the remote, in case this clone is lost."""
    repo, commits = home.repo, waiting(home.repo, home.tip())
    if not home.remote or home.obstacle or not commits:
        return None
    names = [f"mdmem/undelivered-{commits[0][:12]}"]
    current = (repo.target_of("HEAD") or "").removeprefix("refs/heads/")
    if "/" in current:  # Some hosts let a job push only to branches named like its own.
        names.append(f"{current.partition('/')[0]}/mdmem-undelivered-{commits[0][:12]}")
    for name in names:
        if home.remote.push(commits[-1], f"refs/heads/{name}").ok:
            listing = {**_parked(repo), name: commits[-1]}
            text = "".join(f"{branch} {commit}\n" for branch, commit in listing.items())
            replace_file(repo.private / "parked", text.encode())
            return name
    return None


def unpark(home: Home) -> None:
    """Removes our side branches once they are delivered, unless others added to them."""
    if home.remote and (parked := _parked(home.repo)):
        for name, commit in parked.items():
            home.remote.push(None, f"refs/heads/{name}", expecting=commit)
        (home.repo.private / "parked").unlink()


def _parked(repo: Repo) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError):
        lines = (repo.private / "parked").read_text("utf-8").splitlines()
        return dict(line.split(" ") for line in lines)
    return {}
