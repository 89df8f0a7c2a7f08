"""Brings a throwaway clone up to the last run's memory, wherever that run was able to push it."""

from contextlib import suppress

from mdmem.adopt.rescue.apply import rescue
from mdmem.errors import UndeliveredError
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.remote import UnreachableError
from mdmem.store.write.pending.queue import latest


def catch_up(home: HomeBranch) -> None:
    """Takes in the saves that earlier runs parked, and puts the memory's files on disk.

    The agent edits those files, and an edit to a stale one would conflict.
    """
    with suppress(UndeliveredError):  # This clone's run sees them, and parks them with its own.
        rescue(home, apply=True, history=False, parked=True)
    repo, commit = home.repo, latest(home).commit
    if not commit or (branch := repo.target_of("HEAD")) == home.local_ref:
        return
    if branch and home.remote and commit != home.tip():
        with suppress(UnreachableError):  # If they were copied there, git can go on pushing it.
            copy = home.remote.fetch(branch, repo.private_ref("working-branch"))
            if copy and repo.snapshot(copy).tree == repo.snapshot(commit).tree:
                commit = copy
    with repo.write_lock():
        is_moved = repo.git.run("merge", "--ff-only", "--quiet", commit).ok
    if not is_moved:
        home.reporter.warn(
            "This checkout has work of its own, so it was not moved, and the memory's files on "
            "disk may be old. Read them with `mdmem show`."
        )
