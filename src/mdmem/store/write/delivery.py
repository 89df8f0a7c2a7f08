"""Gets a commit onto the home branch, and reports on a save that the branch does not take."""

import time
from typing import Literal

from mdmem.store.branch import turns
from mdmem.store.branch.home import BlockedError, HomeBranch
from mdmem.store.git.packing import pack_if_due
from mdmem.store.write.pending import backups
from mdmem.store.write.pending import queue as pending
from mdmem.store.write.report import Report
from mdmem.store.write.save_ids import save_id

_PATIENCE = 300.0  # Seconds of lost races, after which a save is left pending.

Start = Literal["assume", "fetch", "fetched"]
"""Whether a save first builds on the known tip, asks the remote, or follows a fetch just made."""


class Tries:
    """Gives a save the tip for each of its tries, and paces them."""

    def __init__(self, home: HomeBranch, start: Start) -> None:
        self._home, self._start = home, start
        self._started = self._began = time.monotonic()
        self._count = self._losses = 0
        self.is_assumed = False
        """Whether this try builds on the known tip, about which the remote has not been asked."""
        self.is_last = False

    def next_tip(self) -> str | None:
        home, is_first = self._home, not self._count
        has_lost, home.lost_race = home.lost_race and not is_first, False
        if has_lost:
            self._back_off()
        self._count, self._began = self._count + 1, time.monotonic()
        self.is_last = self._began - self._started >= _PATIENCE
        home.further_refs.clear()
        home.recover_checkout()
        self.is_assumed = is_first and self._start == "assume" and home.can_assume_tip()
        if self.is_assumed:
            turns.give_way(home.repo)
        if self.is_assumed or (is_first and self._start == "fetched"):
            return home.tip()
        return home.fetch_moved() if has_lost else home.fetch()

    def landed(self) -> None:
        if self._home.remote:
            turns.note_save(self._home.repo, self._home.push_seconds, has_lost=bool(self._losses))

    def _back_off(self) -> None:
        """Waits at first, to thin the crowd. Then it presses harder, so that no writer starves.

        With a remote on this machine it waits ever longer: a lost try takes the winner's CPU.
        """
        import random

        self._losses += 1
        is_local = (remote := self._home.remote) and remote.on_disk
        spread = min(2**self._losses, 16) if is_local else 2 / self._losses
        time.sleep(random.uniform(0, min((time.monotonic() - self._began) * spread, 10)))


def deliver(home: HomeBranch, tip: str | None, commit: str | None, may_queue: bool = True) -> bool:
    """Moves the home branch from `tip` to `commit`. Gives False if another writer was first."""
    # A tip that only this clone has is pushed too, or no other could tell what a run has read.
    if commit and (commit != tip or not (home.has(tip) or home.fetch_error)):
        if home.remote and may_queue:
            # If we die in mid-push, the next command must know the commit to look for.
            pending.hold(home.repo, tip, commit)
        if not home.compare_and_swap(tip, commit):
            return False
        pack_if_due(home.repo)
    pending.hold(home.repo, commit, commit)
    if not home.fetch_error:
        backups.delete_backup(home)
    home.refresh_checkout()
    return True


def back_up(home: HomeBranch, error: BlockedError) -> str:
    """Copies the pending saves to another branch if it can, and says where they wait, and why."""
    branch = backups.push_backup(home)
    copy = f" A copy is on the remote's branch {branch}." if branch else ""
    return (
        f"Saved in this clone, but not yet on {home.name}: {error}.{copy} "
        "`mdmem sync` or the next save delivers it."
    )


def deliver_after_refusal(
    home: HomeBranch, commit: str | None, report: Report
) -> tuple[bool, str | None]:
    """Sets aside the pending saves that the remote refuses, and delivers the others.

    `commit` is the caller's own save. Tells whether that is still part of the memory, and gives
    the message for the caller if anything of theirs is undelivered.
    """
    from mdmem.store.write.pending.refused import deliver_the_rest, refused

    own, earlier = commit and save_id(home.repo, commit), refused(home.repo)
    is_kept, message = bool(own), None
    try:
        deliver_the_rest(home)
        deliver(home, home.tip(), home.tip())
    except BlockedError as error:
        message = back_up(home, error)
    for each in (save for save in refused(home.repo) if save not in earlier):
        # The remote's own words are only shown, and never saved: they may quote what it refused.
        home.reporter.warn(f"The remote said of save {each.id}: {each.reason}")
        if each.id == own:
            report.wrote.clear()
            report.notes[f"The remote refused save {each.id}, which is set aside."] = "set-aside"
            is_kept, message = False, each.explanation(home)
        elif own or message:
            home.reporter.warn(each.explanation(home))
        else:
            message = each.explanation(home)
    return is_kept, message
