"""What a routine's schedule calls for at a given moment."""

import datetime as dt
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from mdmem.run.ledger import Run, newest_runs
from mdmem.run.record import Record
from mdmem.run.routine import Routine
from mdmem.run.routine_file import routine_paths
from mdmem.schedule.claims import Claim, read_claims
from mdmem.schedule.slots import slots_after
from mdmem.store import history
from mdmem.store.home import Home
from mdmem.store.locks import lapsed_leases
from mdmem.store.snapshot import Snapshot
from mdmem.system import replace_file

_RUNS_READ = 3000
# The keys, and a cron line in a list.
_SETTINGS = (
    r"""^["']*(schedule|cron|timezone|calendar)["']* *:"""
    r"""|^ *- +["']?(@[a-z]+ly|([0-9*][0-9*/,-]* +){2}([^ ]+ +){2}[^ ]+)["']? *(#.*)?.?$"""
)


@dataclass(frozen=True, slots=True)
class Missed:
    first: dt.datetime
    last: dt.datetime
    count: int


@dataclass(frozen=True, slots=True)
class Due:
    slot: dt.datetime | None = None
    attempt: int = 1
    missed: Missed | None = None
    vanished: Claim | None = None
    """The claim of a run whose machine has gone silent."""
    is_running: bool = False

    def __bool__(self) -> bool:
        return bool(self.slot or self.missed or self.vanished)


class Agenda:
    """It only reads. A tick asks once to see if it is idle, and again on the tip that it claims."""

    def __init__(self, home: Home, memory: Snapshot, now: dt.datetime) -> None:
        self._home, self._memory, self._now = home, memory, now.astimezone(dt.UTC)
        self._zone = memory.config.timezone
        self.claims = read_claims(memory)
        self._runs: dict[str, Run] = {}
        self._unread = newest_runs(memory)

    def signature(self, routine: Routine) -> str:
        settings = (*routine.schedule, routine.timezone or self._zone, routine.calendar)
        return ", ".join(str(each) for each in settings if each)

    def due(self, routine: Routine, watched_since: dt.datetime | None) -> Due:
        """`watched_since` is when this machine first saw the schedule, if it has."""
        claim, now = self.claims.get(routine.name), self._now
        grace = dt.timedelta(seconds=routine.grace)
        ended = self.ended(claim) if claim and not claim.missed else None
        vanished = (
            claim if claim and not claim.missed and not ended and self.has_vanished(claim) else None
        )
        if claim and not (claim.missed or ended or vanished):
            return Due(is_running=True)  # The next slot waits, for as long as its grace.

        since = self._known_since(routine, claim, watched_since)
        earliest = now - grace - dt.timedelta(seconds=1)
        start = min(since or earliest, earliest)
        slots = list(
            slots_after(routine, self._zone, max(start, claim.slot) if claim else start, now)
        )
        slot = slots.pop() if slots and slots[-1] > earliest else None
        if slot and self._has_run_otherwise(routine, claim, slot):
            slot = None
        if missed := self._missed(routine, [each for each in slots if since and each > since]):
            return Due(slot, missed=missed, vanished=vanished)
        if slot or not claim or claim.missed or claim.attempt > routine.retries:
            return Due(slot, vanished=vanished)
        if ended and (ended.outcome != "failed" or ended.reason == "undelivered"):
            return Due()
        end = claim.at + dt.timedelta(seconds=(ended and ended.seconds) or 0)
        is_in_time = now <= end + grace
        return Due(claim.slot if is_in_time else None, claim.attempt + 1, vanished=vanished)

    def overdue(self, routine: Routine, last_run: Run | None) -> Missed | None:
        """The slots past their grace that no tick has dealt with, and no run has made up for."""
        claim, now = self.claims.get(routine.name), self._now
        times = [claim and claim.slot, last_run and last_run.started]
        if not claim or claim.schedule != self.signature(routine):
            times.append(self._changed(routine) or (claim and now))
        if not (known := [each for each in times if each]):
            return None
        late = slots_after(
            routine, self._zone, max(known), now - dt.timedelta(seconds=routine.grace + 1)
        )
        return self._missed(routine, list(late))

    def ended(self, claim: Claim) -> Run | None:
        """The ledger's entry for a claim, looked for no further back than it could be."""
        if claim.run not in self._runs:
            for run in self._unread:
                self._runs[run.id] = run
                if run.id == claim.run or _is_older(run, claim):
                    break
        return self._runs.get(claim.run)

    def has_vanished(self, claim: Claim) -> bool:
        """Only on firm evidence, since a retry of a run that is still at work would double it."""
        if Record(self._home.repo, claim.run).alive.path.exists():
            return False  # It is this clone's, and is at work or will be recovered.
        return bool(claim.deadline and self._now > claim.deadline) or claim.run in self._lapsed

    def _has_run_otherwise(self, routine: Routine, claim: Claim | None, slot: dt.datetime) -> bool:
        """Whether it was renamed after this slot ran, or moved to this time after that had come."""
        if claim and claim.schedule == self.signature(routine):
            return False
        if claim:
            changed = None if claim.missed else self._changed(routine)
            return bool(changed and changed > slot)
        gone = self.claims.keys() - routine_paths(self._memory).keys()
        return any(self.claims[name].slot == slot and not self.claims[name].missed for name in gone)

    @cached_property
    def _lapsed(self) -> set[str]:
        return {each.holder.id for each in lapsed_leases(self._home)}

    def _known_since(
        self, routine: Routine, claim: Claim | None, watched_since: dt.datetime | None
    ) -> dt.datetime | None:
        """From when on a slot counts as missed. A new schedule has no missed past."""
        if claim and claim.schedule == self.signature(routine):
            return claim.slot
        times = [watched_since]
        # A fresh clone has not been watching. But if others have, the routine's commit tells.
        if not watched_since and self.claims and (changed := self._changed(routine)):
            times.append(max(changed, min(each.first_seen for each in self.claims.values())))
        return min(filter(None, times), default=None)

    def _missed(self, routine: Routine, slots: list[dt.datetime]) -> Missed | None:
        if slots and (changed := self._changed(routine)):  # It may have been taken off for a while.
            slots = [each for each in slots if each > changed]
        return Missed(slots[0], slots[-1], len(slots)) if slots else None

    def _changed(self, routine: Routine) -> dt.datetime | None:
        commit = self._memory.commit
        time = commit and history.last_change(self._home.repo, commit, routine.path, _SETTINGS)
        return time if time and time <= self._now else None


def _is_older(run: Run, claim: Claim) -> bool:
    """A run that failed may have been recorded long after it started."""
    return run.outcome == "ok" and bool(
        run.started and run.started < claim.at - dt.timedelta(days=7)
    )


def watch(home: Home, signatures: dict[str, str], now: dt.datetime) -> dict[str, dt.datetime]:
    """When this clone's ticks first saw each schedule. It is kept out of git."""
    file, before = home.repo.private / "watched.json", {}
    with suppress(FileNotFoundError, ValueError):
        before = json.loads(file.read_bytes())
    same = {name: seen for name, seen in before.items() if seen[0] == signatures.get(name)}
    after = {name: same.get(name, [each, now.isoformat()]) for name, each in signatures.items()}
    if after != before:
        replace_file(file, json.dumps(after).encode())
    return {name: dt.datetime.fromisoformat(seen[1]) for name, seen in same.items()}


def since_last_success(memory: Snapshot, routines: list[Routine]) -> dict[str, list[Run]]:
    """Each routine's runs, newest first, back to its last good one."""
    runs: dict[str, list[Run]] = {each.name: [] for each in routines}
    unsettled = set(runs)
    for run in islice(newest_runs(memory), _RUNS_READ):
        if run.routine in unsettled:
            runs[run.routine].append(run)
            unsettled -= {run.routine} if run.outcome == "ok" else set()
        if not unsettled:
            break
    return runs
