"""Takes named locks: first within this clone, and then as leases on the remote, if any."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.store.branch.home import FurtherRefs, HomeBranch
from mdmem.store.git.command import GitResult
from mdmem.store.git.remote import RefMove, Remote, UnreachableError, lacks_atomic, was_refused
from mdmem.store.git.repo import Repo
from mdmem.store.locks.local import LocalLock, local_records
from mdmem.store.locks.owner import LockOwner, LockRecord
from mdmem.store.locks.remote import Leases, LeasesUnsupportedError
from mdmem.system import FileLock

_LONGEST_PAUSE = 5.0


class LockedError(MdmemError):
    """Reports that a lock was not free in time."""

    code = "locked"


class LockSet:
    """Takes, renews and frees the locks of one owner."""

    def __init__(
        self,
        home: HomeBranch,
        owner: LockOwner,
        names: Iterable[str],
        leased: Iterable[str] = (),
        until: float = 0,
    ) -> None:
        self._home, self._repo, self._remote, self._owner = home, home.repo, home.remote, owner
        self.names = sorted(names)  # One order for everyone, so that no two can deadlock.
        self._local = {name: LocalLock(home.repo, name) for name in self.names}
        self.leased = list(leased)
        """The names that are held on the remote too, and whose files were fetched after that."""
        self.note: str | None = None
        """Set if the locks hold only on this machine."""
        self._seconds = home.repo.snapshot(home.tip()).config_or_default().lease
        self._leases = home.remote and Leases(
            home.repo, home.remote, home.branch, owner, self._seconds
        )
        self.is_fetched = False
        """Whether taking the locks has just fetched the home branch."""
        self._may_hold = True
        self._failed_pushes = 0
        """How often a save's push that had the leases in it has failed. A refusal counts as two."""
        self._until = until
        self._requests: list[FileLock] = []
        self._taken_over: set[str] = set()
        self._renewer: threading.Thread | None = None
        self._ended = threading.Event()

    def acquire(
        self, wait: float, is_unrecovered: Callable[[str], bool], *, lease_later: bool = False
    ) -> None:
        """Takes every lock and fetches the home branch, or raises after `wait` seconds.

        A dead owner keeps its place while `is_unrecovered` says that it has writes still to save.
        With `lease_later`, it only waits until the leases are free, and takes none.
        """
        deadline, self._may_hold = time.monotonic() + wait, False
        for name in self.names:
            self._requests.append(self._local[name].join(self._owner))
            self._until_free(
                partial(self._ahead_of_us, name, is_unrecovered), wait, deadline, pace=0
            )
        if not (self._leases and self.names):
            return
        if not lease_later:
            self.lease(wait, deadline)
            return
        with suppress(UnreachableError):
            leases = self._leases
            self._until_free(
                lambda: leases.rival(leases.among(self._listing(), self.names)),
                wait,
                deadline,
                pace=10,
            )
        self.is_fetched = not self._home.fetch_error

    @property
    def is_settled(self) -> bool:
        """Tells whether the leases are taken, or can't be."""
        return bool(self.leased or self.note or not self._leases)

    def lease(self, wait: float, deadline: float | None = None) -> None:
        """Takes the leases, and fetches the home branch after that."""
        assert self._leases
        take, self._may_hold = partial(self._leases.try_take, self.names), True
        try:
            deadline = deadline or time.monotonic() + wait
            self._until_free(
                lambda: take(self._home.remote_refs, self._listing), wait, deadline, pace=10
            )
        except (LeasesUnsupportedError, UnreachableError) as error:
            self.note = f"Ran under local locks only, because {error}."
        else:
            self._hold()
        self.is_fetched = not self._home.fetch_error

    def lease_with_save(self) -> bool:
        """Makes the push of the save being planned take the leases. False if it can't."""
        if not (leases := self._leases) or not self._may_go_with_save():
            return False
        found = leases.among(self._home.remote_refs, self.names)
        if leases.rival(found):
            return False
        self._may_hold = True
        self._add_to_save(leases.moves_to_take(self.names, found), then=self._hold)
        return True

    def _listing(self) -> Mapping[str, str]:
        """Lists the remote's refs by a fetch. A lease is no guard for an edit to a stale copy."""
        self._home.fetch()
        if self._home.fetch_error:
            raise UnreachableError(self._home.fetch_error)
        return self._home.remote_refs

    def _hold(self) -> None:
        assert self._remote
        self.leased[:] = self.names
        self._touch()
        self._renewer = threading.Thread(
            target=self._keep_renewing, args=[self._remote.target], daemon=True
        )
        self._renewer.start()

    def _touch(self) -> None:
        for name in self.leased:
            self._local[name].touch(self._owner.id)

    def _until_free(
        self,
        attempt: Callable[[], tuple[str, LockOwner] | None],
        wait: float,
        deadline: float,
        pace: float,
    ) -> None:
        reported, began = None, time.monotonic()
        while (tried := time.monotonic()) and (found := attempt()):
            now, name, rival = time.monotonic(), found[0] or self.names[0], found[1]
            if now >= deadline:
                raise LockedError(
                    f"Waited {wait:g} s for the lock on {name}, which is held by "
                    f"{rival.description}. If that is stuck, run `mdmem unlock {name}`."
                )
            if rival.id != reported:
                self._repo.reporter.progress(
                    f"waiting for {name}, which is held by {rival.description}"
                )
                reported = rival.id
            from random import uniform  # Most runs never wait.

            pause = max(0.01, (now - tried) * pace, (now - began) / 50)
            time.sleep(min(min(pause, _LONGEST_PAUSE) * uniform(0.5, 1.5), deadline - now))

    def hold_until(self, until: float) -> None:
        """Makes the locks last until that time, with no process to renew them."""
        self._stop_renewing()
        self._until = until
        for name in self.names:
            self._local[name].extend(self._owner, until)
        if self._remote and self.leased:
            seconds = max(until - clock.now().timestamp(), 1)
            with suppress(UnreachableError):  # They lapse sooner, and are checked at each save.
                leases = Leases(self._repo, self._remote, self._home.branch, self._owner, seconds)
                self._taken_over |= leases.renew(self.leased)

    def lost(self, *, ask_remote: bool = True) -> set[str]:
        """Lists the locks that were freed by hand or taken over, or may have been in an outage."""
        lapsed: set[str] = set()
        if ask_remote and self._leases and self.leased:
            try:
                self._taken_over |= self._leases.renew(self.leased, only_if_old=True)
            except UnreachableError:
                ages = {name: self._local[name].age(self._owner.id) for name in self.leased}
                if clock.now().timestamp() >= self._until:
                    lapsed = {name for name, age in ages.items() if age > self._seconds}
        freed = {name for name in self.names if not self._local[name].has(self._owner.id)}
        return freed | lapsed | self._taken_over

    def lost_for_save(self) -> set[str]:
        """Does as `lost` does, for the plan of a save, whose push then fails if a lease is lost.

        That takes no request of its own, and leaves no time between the check and the push.
        """
        leases = self._leases
        ages = (self._local[name].age(self._owner.id) for name in self.leased)
        is_sure = not self._failed_pushes and (
            max(ages, default=0) < self._seconds or clock.now().timestamp() < self._until
        )
        if not (leases and self.leased and self._may_go_with_save()):
            return self.lost()
        lost = self.lost(ask_remote=not is_sure)
        if not lost and (moves := leases.moves_to_keep(self.leased, release=False)):
            self._add_to_save(moves, then=self._touch)
        elif is_sure:
            return self.lost()
        return lost

    def release_with_save(self) -> None:
        """Makes the push of the save being planned free the leases, if it can."""
        if self._leases and self.leased and self._may_go_with_save() and not self._taken_over:
            is_checked = self._owner.id in self._home.further_refs
            # A save that needs no lease must not fail for one a second time.
            if (is_checked or not self._failed_pushes) and (
                moves := self._leases.moves_to_keep(self.leased, release=True)
            ):
                self._add_to_save(moves, then=self._note_released)

    def _note_released(self) -> None:
        self._stop_renewing()
        self._may_hold = False

    def _may_go_with_save(self) -> bool:
        return self._failed_pushes < 2 and not self._home.fetch_error

    def _add_to_save(self, moves: list[RefMove], then: Callable[[], None]) -> None:
        def on_landed() -> None:
            assert self._leases
            self._leases.note_moved(moves)
            then()

        def on_failed(pushed: GitResult) -> None:
            self._failed_pushes += 2 if was_refused(pushed) or lacks_atomic(pushed) else 1

        self._home.further_refs[self._owner.id] = FurtherRefs(moves, on_landed, on_failed)

    def release(self) -> None:
        """Frees the leases, and then the local locks."""
        self._stop_renewing()
        try:
            if self._leases and self.names and self._may_hold:  # We may have died in mid-push.
                with suppress(UnreachableError):  # They lapse.
                    self._leases.release(self.names)
        finally:
            for name in self.names:
                self._local[name].remove(self._owner.id)
            self.abandon()

    def abandon(self) -> None:
        """Leaves the locks as a dead process would."""
        self._stop_renewing()
        while self._requests:
            self._requests.pop().release()

    def _ahead_of_us(
        self, name: str, is_unrecovered: Callable[[str], bool]
    ) -> tuple[str, LockOwner] | None:
        queue = self._local[name]
        while (first := queue.first()) and first[0].id != self._owner.id:
            owner, is_alive = first
            if is_alive or is_unrecovered(owner.id):
                return name, owner
            if self._remote:  # A dead edit leaves no record, only this request.
                with suppress(UnreachableError):
                    Leases(
                        self._repo, self._remote, self._home.branch, owner, self._seconds
                    ).release([name])
            queue.remove(owner.id)
        return None

    def _keep_renewing(self, target: str) -> None:
        pause = self._seconds / 3
        while not self._ended.wait(pause):
            pause = self._seconds / 12  # Unless this try succeeds.
            with (
                suppress(UnreachableError, MdmemError, OSError),
                Repo(self._repo.top, self._repo.prefix) as repo,
            ):
                leases = Leases(
                    repo, Remote(repo, target), self._home.branch, self._owner, self._seconds
                )
                self._taken_over |= leases.renew(names := list(self.leased))
                for name in names:
                    LocalLock(repo, name).touch(self._owner.id)
                pause = self._seconds / 3

    def _stop_renewing(self) -> None:
        self._ended.set()
        # If the remote is silent, the renewer is waiting for an answer that won't come.
        if self._renewer and not (self._remote and self._remote.is_silent):
            self._renewer.join()


def held_locks(home: HomeBranch) -> list[LockRecord]:
    """Lists the locks that are held, here and on the remote if that answers."""
    records = local_records(home.repo)
    if leases := _anyones_leases(home):
        with suppress(UnreachableError):
            records += [each.record for each in leases.read() if leases.is_live(each)]
    return list({(each.lock, each.owner.id): each for each in records if each.lock}.values())


def lapsed_leases(home: HomeBranch) -> list[LockRecord]:
    """Lists the leases that their owners neither renewed nor gave back."""
    if leases := _anyones_leases(home):
        with suppress(UnreachableError):
            found = (each for each in leases.read() if not leases.is_live(each))
            return [each.record for each in found if each.record.expires]
    return []


def unlock(home: HomeBranch, name: str) -> list[LockOwner]:
    """Frees a lock, whoever holds it, and gives those who did."""
    owners = []
    if leases := _anyones_leases(home):
        try:
            owners += leases.break_open(name)
        except UnreachableError as error:
            home.reporter.warn(f"A lease may remain until it lapses, because {error}.")
    queue = LocalLock(home.repo, name)
    # If another machine had the lease, the first in this clone's queue was only waiting for it.
    if (first := queue.first()) and (not owners or first[0].id in (each.id for each in owners)):
        queue.remove(first[0].id)
        owners.append(first[0])
    return list({owner.id: owner for owner in owners}.values())


def _anyones_leases(home: HomeBranch) -> Leases | None:
    if not (home.remote and home.asks_remote):
        return None
    return Leases(home.repo, home.remote, home.branch, LockOwner("", "no one"), float("inf"))
