"""Keeps locks across machines: a ref on the remote for each, moved only by compare-and-swap.

A lease is a commit with no files, whose message is its record. Each is a child of the one before,
so a host that allows only fast-forwards takes them too.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.paths import slug
from mdmem.store.branch.home import LEASES
from mdmem.store.git.command import GitError
from mdmem.store.git.remote import (
    RefMove,
    Remote,
    UnreachableError,
    has_moved,
    is_contention,
    lacks_atomic,
    was_refused,
)
from mdmem.store.git.repo import Repo
from mdmem.store.locks.owner import LockOwner, LockRecord
from mdmem.system import write_cache

# Some hosts refuse refs outside refs/heads, perhaps only to some users. So all are always read.
_PLACES = (LEASES, "refs/heads/mdmem/locks/")
_TRIES = 5
_TRIES_IN_A_PLACE = 4  # A push that the host itself rejects counts as two.
_DAMAGED = LockRecord("", LockOwner("", "no one"))


class LeasesUnsupportedError(Exception):
    """Reports that the host takes neither kind of ref."""


class Lease(NamedTuple):
    """Holds a lease as the remote has it."""

    ref: str
    commit: str
    record: LockRecord
    """For a damaged lease, a record that has no owner and has lapsed."""


class Leases:
    """Handles one owner's leases. They are on the remote alone, so any process can do so."""

    def __init__(
        self, repo: Repo, remote: Remote, branch: str, owner: LockOwner, seconds: float
    ) -> None:
        """`branch` is the home branch, beside which a host may allow branches."""
        self._repo, self._remote = repo, remote
        self._owner, self._seconds = owner, seconds
        family, slash, _ = branch.partition("/")
        self._all_places = (*_PLACES, *[f"refs/heads/{family}/mdmem/locks/"] * bool(slash))
        self._places = list(self._all_places)
        self._first_seen: dict[str, float] = {}
        self._is_atomic = True

    def try_take(
        self,
        locks: Sequence[str],
        listed: Mapping[str, str],
        list_again: Callable[[], Mapping[str, str]],
    ) -> tuple[str, LockOwner] | None:
        """Takes all these leases in one push, or gives one of them with whoever is in its way.

        `listed` has the remote's refs as last seen. `list_again` is called after each push.
        """
        found, failures = self.among(listed, locks), 0
        if self.rival(found) or self._ours(found):
            found = self.among(list_again(), locks)
        while not (rival := self.rival(found)) and (lacking := set(locks) - set(self._ours(found))):
            if not self._places:
                raise LeasesUnsupportedError("the remote refuses both kinds of lease")
            moves = self.moves_to_take(sorted(lacking), found)
            pushed = self._remote.push_all(moves, is_atomic=self._is_atomic)
            found = self.among(list_again(), locks)  # The answer to a push can be lost.
            if lacks_atomic(pushed):
                self._is_atomic = False
            elif set(locks) - set(self._ours(found)) and not self.rival(found):
                failures += 2 if was_refused(pushed) else 1
                if is_contention(pushed) and failures > 1:
                    rival = min(lacking), LockOwner("", "another machine")
                    break
                if failures >= _TRIES_IN_A_PLACE:
                    del self._places[0]
                    failures = 0
                elif not is_contention(pushed):
                    time.sleep(0.1 * failures)
        self._note(self._ours(found).values())
        if rival and self._ours(found):  # Each has some, or took one in another place.
            self.release(locks)
        return rival

    def moves_to_take(self, locks: Iterable[str], found: Sequence[Lease]) -> list[RefMove]:
        commits, moves = {lease.ref: lease.commit for lease in found}, []
        for lock in locks:
            old = commits.get(ref := self._places[0] + self._name(lock))
            commit = self._write(LockRecord(lock, self._owner), old, self._seconds)
            moves.append(RefMove(ref, commit, old or ""))
        return moves

    def moves_to_keep(self, locks: Iterable[str], *, release: bool) -> list[RefMove] | None:
        """Gives the moves that renew or free the leases, which fail unless each is still ours.

        It goes by what this clone has noted of them, and gives None if it lacks any.
        """
        known = self._ours(self._noted())
        if any(lock not in known for lock in locks):
            return None
        moves = []
        for lease in (known[lock] for lock in locks):
            # One that was extended for a self-started run must not be cut short.
            seconds = max(self._seconds, lease.record.expires - clock.now().timestamp())
            commit = None if release else self._write(lease.record, lease.commit, seconds)
            moves.append(RefMove(lease.ref, commit, lease.commit))
        return moves

    def note_moved(self, moves: Iterable[RefMove]) -> None:
        """Notes what a push has made of the leases."""
        refs = {lease.ref: lease.commit for lease in self._noted()}
        refs |= {move.ref: move.new or "" for move in moves}
        self._note(self._lease(ref, commit) for ref, commit in refs.items() if commit)

    def renew(self, locks: Iterable[str], *, only_if_old: bool = False) -> set[str]:
        """Extends the leases, and gives those that are no longer ours."""
        waiting, lost = set(locks), set[str]()
        for _ in range(_TRIES):
            ours = self._ours(self.read(waiting)) if waiting else {}
            self.note_moved(RefMove(lease.ref, lease.commit) for lease in ours.values())
            lost |= waiting - ours.keys()
            soon = clock.now().timestamp() + self._seconds / 2
            old = [e for e in ours.values() if not (only_if_old and e.record.expires > soon)]
            waiting = {lease.record.lock for lease in self._move(old, self._seconds)}
        if waiting and not lost:
            raise UnreachableError(f"the remote {self._remote.name} did not renew a lease")
        return lost

    def release(self, locks: Iterable[str]) -> None:
        """Frees those of these leases that are ours."""
        held = list(locks)
        moves = self.moves_to_keep(held, release=True)
        self._note([])
        if moves and self._remote.push_all(moves, is_atomic=False).ok:
            return
        for _ in range(2):
            ours = self._ours(self.read(held)) if held else {}
            held = [lock for lock, lease in ours.items() if not self._free(lease)]

    def break_open(self, lock: str) -> list[LockOwner]:
        """Frees a lease, whoever holds it."""
        owners: list[LockOwner] = []
        for _ in range(_TRIES):  # Its owner may renew it just as we try.
            held = [each for each in self.read([lock]) if each.record.expires]
            if not held:
                return owners
            for lease in held:
                owners.append(lease.record.owner)
                self._free(lease)
        raise MdmemError(
            f"The remote would not free the lease on {lock}. It lapses if left alone.",
            code="locked",
        )

    def _free(self, lease: Lease) -> bool:
        """Deletes a lease, or where the host forbids that, puts a lapsed one in its place."""
        deleted = self._remote.push(None, lease.ref, expecting=lease.commit).ok
        return deleted or not self._move([lease], None)

    def read(self, locks: Iterable[str] | None = None) -> list[Lease]:
        """Reads the leases on these locks, or on all of this memory's, from the remote."""
        return self.among(self._remote.refs(*(f"{place}*" for place in self._all_places)), locks)

    def among(self, refs: Mapping[str, str], locks: Iterable[str] | None) -> list[Lease]:
        """Reads those leases from a listing of the remote's refs."""
        names = None if locks is None else {self._name(lock) for lock in locks}
        leases = []
        for ref, commit in refs.items():
            place, _, name = ref.rpartition("/")
            if f"{place}/" not in self._all_places or (names is not None and name not in names):
                continue
            if not self._repo.resolve(commit):
                self._remote.download(ref)
            lock = (lease := self._lease(ref, commit)).record.lock
            # Another memory in the same repo has leases of its own there.
            if names is not None or not lock or name == self._name(lock):
                leases.append(lease)
        return leases

    def _lease(self, ref: str, commit: str) -> Lease:
        if found := self._repo.objects.read(commit):
            return Lease(
                ref, commit, LockRecord.decode(found[1].rpartition(b"\n\n")[2]) or _DAMAGED
            )
        # It was moved again while we looked, so someone is at work.
        return Lease(
            ref, commit, LockRecord("", LockOwner(commit, "another machine"), float("inf"))
        )

    @property
    def _notes(self) -> Path:
        """Gives the file from which the owner's other processes know where its leases stand."""
        return self._repo.state_dir / "leases" / slug(self._owner.id)

    def _noted(self) -> list[Lease]:
        with suppress(OSError, ValueError):
            rows = (line.split(" ") for line in self._notes.read_text("utf-8").splitlines())
            return [self._lease(ref, commit) for ref, commit in rows]
        return []

    def _note(self, leases: Iterable[Lease]) -> None:
        if text := "".join(f"{each.ref} {each.commit}\n" for each in leases if each.record.expires):
            write_cache(self._notes, text.encode())
        elif self._owner.id:
            self._notes.unlink(missing_ok=True)

    def is_live(self, lease: Lease) -> bool:
        """Tells whether a lease holds. It lapses by the clock, or when seen unrenewed as long."""
        watched = time.monotonic() - self._first_seen.setdefault(lease.commit, time.monotonic())
        if watched >= max(self._seconds, lease.record.term):
            return False
        return lease.record.expires > clock.now().timestamp()

    def _name(self, lock: str) -> str:
        return slug(self._repo.prefix + lock)

    def _ours(self, leases: list[Lease]) -> dict[str, Lease]:
        ours = (each for each in leases if each.record.owner.id == self._owner.id)
        return {each.record.lock: each for each in ours if each.record.expires}

    def rival(self, leases: list[Lease]) -> tuple[str, LockOwner] | None:
        """Finds a lock that another owner holds, and that owner."""
        live = (lease for lease in leases if self.is_live(lease))
        others = (lease for lease in live if lease.record.owner.id != self._owner.id)
        return next(((each.record.lock, each.record.owner) for each in others), None)

    def _move(self, leases: list[Lease], seconds: float | None) -> list[Lease]:
        """Gives the leases a new term, or with None ends them. Lists those that did not move."""
        with suppress(GitError):
            moves = [
                RefMove(e.ref, self._write(e.record, e.commit, seconds), e.commit) for e in leases
            ]
            if moves:
                pushed = self._remote.push_all(moves, is_atomic=False)
                self.note_moved(each for each in moves if has_moved(pushed, each.ref))
                return [each for each in leases if not has_moved(pushed, each.ref)]
        return leases

    def _write(self, old: LockRecord, parent: str | None, seconds: float | None) -> str:
        expires = clock.now().timestamp() + seconds if seconds else 0
        kept = old.stored if old.owner.id == self._owner.id else {}
        record = LockRecord(old.lock, self._owner, expires, seconds or 0, kept)
        message = f"mdmem lock [skip ci]\n\n{record.encode()}\n"
        return self._repo.commit(self._repo.objects.write_tree(None, {}), parent, message)
