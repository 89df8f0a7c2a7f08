"""Copies the saves that the home branch does not take to another branch, and finds them there."""

import re
from contextlib import suppress
from typing import NamedTuple

from mdmem.store.branch import rewinds
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.remote import Remote, UnreachableError, was_refused
from mdmem.store.git.repo import Repo
from mdmem.store.write.pending import queue as pending
from mdmem.store.write.save_ids import SAVE, delivered, seems_merged, trailer
from mdmem.system import replace_file, write_cache

_HEADS = "refs/heads/"
_WAITS_FOR = "Mdmem-Waits-For"
"""The trailer of a save's copy on a working branch. Its value is the home branch."""
_SIDE_BRANCH = re.compile(r"(?:^|/)mdmem[/-]undelivered-[0-9a-f]+$")
_FETCHED_AT_ONCE = 30


class Backup(NamedTuple):
    """Describes a branch of the remote on which saves wait."""

    branch: str
    saves: list[str]
    """The commits there that the home branch lacks, oldest first."""


def push_backup(home: HomeBranch) -> str | None:
    """Copies the waiting saves to a branch of the remote, in case this clone is lost. Names it."""
    repo, commits = home.repo, pending.waiting(home.repo, home.tip())
    if not home.remote or home.fetch_error or not commits:
        return None
    names, current = [f"mdmem/undelivered-{commits[0][:12]}"], _current_branch(repo)
    if "/" in current:  # Some hosts let a job push only to branches named like its own.
        names.append(f"{current.partition('/')[0]}/mdmem-undelivered-{commits[0][:12]}")
    for name in names:
        if _push(home.remote, commits[-1], name):
            listing = {**_pushed_backups(repo), name: commits[-1]}
            text = "".join(f"{branch} {commit}\n" for branch, commit in listing.items())
            replace_file(repo.state_dir / "parked", text.encode())
            return name
    if current in ("", home.branch):
        return None
    with suppress(UnreachableError):
        if _copy_to_branch(home, home.remote, current, commits):
            return current
    return None


def delete_backup(home: HomeBranch) -> None:
    """Removes our side branches once they are delivered, unless others added to them."""
    if home.remote and (pushed := _pushed_backups(home.repo)):
        for name, commit in pushed.items():
            home.remote.push(None, _HEADS + name, expecting=commit)
        (home.repo.state_dir / "parked").unlink()


def backups_elsewhere(home: HomeBranch, memory: str | None) -> list[Backup]:
    """Finds the saves that wait on the remote's branches, and that the commit `memory` lacks.

    It goes by the branches that the last fetch listed, and downloads those that are new to it.
    """
    repo, cache = home.repo, home.repo.state_dir / "plain-branches"
    plain: set[str] = set()  # The commits of the branches on which nothing waits.
    with suppress(OSError, ValueError):
        plain = set(cache.read_text("ascii").split())
    unread = {
        name: commit
        for name, commit in home.remote_branches.items()
        if name != home.branch and commit not in plain and "/mdmem/locks/" not in f"/{name}"
    }
    if not (unread and home.remote and memory):
        return []
    if missing := [name for name, commit in unread.items() if not repo.resolve(commit)]:
        family = _current_branch(repo).partition("/")[0] + "/"
        missing.sort(key=lambda name: (not _SIDE_BRANCH.search(name), not name.startswith(family)))
        home.remote.download(*(_HEADS + name for name in missing[:_FETCHED_AT_ONCE]))
    read = {name: commit for name, commit in unread.items() if repo.resolve(commit)}
    found = backups_on(repo, read, memory)
    plain |= {read[name] for name in read.keys() - {each.branch for each in found}}
    write_cache(cache, " ".join(plain & {*home.remote_branches.values()}).encode())
    return found


def backups_on(repo: Repo, branches: dict[str, str], memory: str) -> list[Backup]:
    """Finds the saves that were copied to these branches, and that the commit `memory` lacks."""
    gone = [memory, *(each.commit for each in rewinds.rewinds(repo, memory))]
    parents = repo.commit_graph([*branches.values(), *(f"^{each}" for each in gone)])
    copies = {each for each in parents if trailer(repo, each, _WAITS_FOR)}
    found: list[Backup] = []
    landed: set[str] | None = None
    for name, tip in sorted(branches.items()):
        is_side_branch = bool(_SIDE_BRANCH.search(name))
        if not (copies or is_side_branch):
            continue
        saves = [each for each in _history(tip, parents) if is_side_branch or each in copies]
        ids = {each: trailer(repo, each, SAVE) for each in saves if _touches_memory(repo, each)}
        if ids and landed is None:
            landed = delivered(repo, memory)
        unknown = (each for each, id_ in ids.items() if id_ and id_ not in (landed or ()))
        if lacking := [c for c in unknown if not seems_merged(repo, c, repo.snapshot(memory))]:
            found.append(Backup(name, lacking))
    return found


def _history(tip: str, parents: dict[str, list[str]]) -> list[str]:
    """Lists the commits of `parents` that `tip` has, oldest first."""
    reached, stack = set[str](), [tip]
    while stack:
        if (commit := stack.pop()) in parents and commit not in reached:
            reached.add(commit)
            stack += parents[commit]
    return [each for each in reversed(parents) if each in reached]


def _touches_memory(repo: Repo, commit: str) -> bool:
    """Says whether a save is this memory's, and not that of another folder of the repo."""
    return repo.snapshot(commit).tree != repo.before(commit).tree


def _copy_to_branch(home: HomeBranch, remote: Remote, branch: str, commits: list[str]) -> bool:
    """Adds the saves to what the remote has of the checked-out branch, and nothing else."""
    from mdmem.store.write.pending.rebase import rebase_commits

    repo, tip = home.repo, home.tip()
    pushed = remote.fetch(_HEADS + branch, repo.private_ref("working-branch"))
    base = tip if repo.contains(tip, pushed) else pushed
    waits_for = f"{_WAITS_FOR}: {home.branch}\n"
    copy = rebase_commits(repo, commits, base, reword=lambda _, message: message + waits_for)
    if not copy or (copy != pushed and not _push(remote, copy, branch)):
        return False
    if not repo.contains(repo.resolve(_HEADS + branch), copy):
        home.reporter.warn(
            f"The remote's {branch} now has saves that your checkout lacks. Before you push it, "
            f"run `git pull --no-rebase {remote.name} {branch}`."
        )
    return True


def _push(remote: Remote, commit: str, branch: str) -> bool:
    """Pushes to a branch, and once more if the request failed."""
    pushed = remote.push(commit, _HEADS + branch)
    return pushed.ok or (not was_refused(pushed) and remote.push(commit, _HEADS + branch).ok)


def _current_branch(repo: Repo) -> str:
    return (repo.target_of("HEAD") or "").removeprefix(_HEADS)


def _pushed_backups(repo: Repo) -> dict[str, str]:
    with suppress(FileNotFoundError, ValueError):
        lines = (repo.state_dir / "parked").read_text("utf-8").splitlines()
        return dict(line.split(" ") for line in lines)
    return {}
