"""Takes a run's changes back in a new commit, and keeps what came later."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from mdmem.audit.as_of import known_run, snapshot_of
from mdmem.audit.blame import Blame
from mdmem.audit.changes import new_entries, sides_of
from mdmem.config.model import CONSOLIDATED, LEDGER
from mdmem.document.conflict import Conflict
from mdmem.document.entry import UNDONE, Entry, normalize_whitespace, undo_id
from mdmem.document.log.append_only import amendment
from mdmem.document.log.escape import as_one_line
from mdmem.errors import MdmemError, UndeliveredError
from mdmem.run.ledger.entries import UNDO_NOTE, Run, amend_run
from mdmem.run.recovery import is_unrecovered
from mdmem.store.branch.home import HomeBranch
from mdmem.store.branch.unmerged import renames
from mdmem.store.files.merge import merge_file
from mdmem.store.git.commits import commits_of_run
from mdmem.store.git.history import Commit
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.derived_files import derived_paths
from mdmem.store.write.policy import NEVER, WritePolicy, is_blocked
from mdmem.store.write.report import Refusal
from mdmem.store.write.save import save, sync
from mdmem.store.write.state_in_logs import with_state_of
from mdmem.store.write.transaction import Transaction, new_id

NOT_UNDONE = "Orders, messages and anything else that it did outside the memory are not undone."
_LOCK_WAIT = 600
_NOTE_EXCEPTIONS = ", but for "  # It is part of the format of `UNDO_NOTE`.


@dataclass(frozen=True, slots=True)
class Undone:
    """Describes what an undo took back, and what it had to keep."""

    run: str
    commit: str | None
    """None if there was nothing to undo."""
    restored: tuple[str, ...]
    removed: tuple[str, ...]
    retracted: tuple[str, ...]
    """The ids of the run's entries."""
    kept: tuple[str, ...]
    """The changes that stay, as `path: reason`."""
    refusals: tuple[Refusal, ...]
    """The changes of `kept`, each with a code."""
    note: str = NOT_UNDONE


@dataclass(slots=True)
class _Tally:
    """Collects the results of one attempt at the commit."""

    restored: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)
    retracted: list[str] = field(default_factory=list)
    kept: set[Refusal] = field(default_factory=set)

    def result(self, run_id: str, commit: str | None) -> Undone:
        kept = tuple(sorted(self.kept, key=str))
        restored, removed = tuple(sorted(self.restored - self.removed)), tuple(sorted(self.removed))
        return Undone(
            run_id, commit, restored, removed, tuple(self.retracted), tuple(map(str, kept)), kept
        )


class _Change(NamedTuple):
    """Names what one commit did to one file."""

    repo: Repo
    commit: Commit
    path: str
    path_now: str


def undo(home: HomeBranch, run_id: str) -> Undone:
    """Locks the state files that a run changed, and saves the reverse of its changes."""
    memory = sync(home).snapshot
    run = known_run(memory, run_id)
    changes = _changes_of(home.repo, memory, run)
    state = {each.path_now for each in changes if memory.config.has_state(each.path_now)}
    locks = LockSet(home, LockOwner.here(new_id(), f"the undoing of run {run.id}"), sorted(state))

    def plan(transaction: Transaction) -> _Tally:
        if lost := locks.lost_for_save():
            raise MdmemError(
                f"Nothing was undone: the lock on {min(lost)} was lost. Try again.",
                code="lock-lost",
            )
        recorded, derived = known_run(transaction.tip, run.id), derived_paths(transaction.tip)
        # What has been undone once is left alone: any later change to it is someone else's.
        left = [c for c in changes if c.path not in derived and not _was_undone(c, recorded)]
        tally = _Tally()
        for change in left:
            _take_back(change, transaction, run, tally)
        if transaction.files:
            _record(transaction, run, left, {each.path for each in tally.kept})
        return tally

    try:
        locks.acquire(_LOCK_WAIT, partial(is_unrecovered, home))
        saved = save(home, plan, WritePolicy(read_at=NEVER))
    finally:
        locks.release()
    done = saved.value.result(run.id, saved.commit)
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered, done)
    return done


def _was_undone(change: _Change, run: Run) -> bool:
    exceptions = (n.partition(_NOTE_EXCEPTIONS)[2] for n in run.notes if n.startswith(UNDO_NOTE))
    path = as_one_line(change.path_now)
    return as_one_line(change.path) in run.undone or any(path not in each for each in exceptions)


def _changes_of(repo: Repo, memory: Snapshot, run: Run) -> list[_Change]:
    """Lists a run's changes, newest first."""
    commits = commits_of_run(repo, memory.commit or "", run.id)
    if run.base and repo.is_shallow:
        snapshot_of(repo, run.base)  # Else some of its commits may be missing here.
    moves = renames(repo, commits[-1].id, memory.commit or "") if commits else {}
    return [
        _Change(repo, commit, path, moves.get(path, path))
        for commit in reversed(commits)
        for path in commit.files
        if path != LEDGER
    ]


def _record(transaction: Transaction, run: Run, tried: list[_Change], kept: set[str]) -> None:
    """Amends the run's ledger entry with the files that are undone, and names the commit."""
    undone = tuple(sorted({each.path for each in tried if each.path_now not in kept}))
    exceptions = _NOTE_EXCEPTIONS + ", ".join(sorted(kept)) if kept else ""
    notes = (f"{UNDO_NOTE} {transaction.today}{exceptions}.",)
    amend_run(
        transaction,
        Run(run.id, run.routine, run.outcome, run.reason, run.detail, notes=notes, undone=undone),
    )
    transaction.message = f"Undo run {run.id} of {transaction.subject(run.routine)}\n\n{NOT_UNDONE}"


def _take_back(change: _Change, transaction: Transaction, run: Run, tally: _Tally) -> None:
    config, path = transaction.config, change.path_now
    was, became = (side.read(change.path) for side in sides_of(change.repo, change.commit))
    if path == CONSOLIDATED and transaction.read(path) == became:
        transaction.put(path, was)  # So that its entries are read again.
    elif not config.is_memory(path) or config.log_of(path) != path or was == became:
        return
    elif config.kind_of(path) == "log" and transaction.tip.node(path):
        for written, entry in _entries_now(change, transaction.tip):
            if transaction.tombstones.has(written):
                continue
            if not entry:
                reason = f"the entry {written.id} is no longer there as it was"
                tally.kept.add(Refusal(path, reason, "changed-since"))
            elif not transaction.find_entry(path, undo_id(entry.id)):
                _retract(transaction, run, path, entry)
                tally.retracted.append(entry.id)
        if path in config.state_in_logs and was and became:
            _restore_state(transaction, path, was, became, tally)
    elif config.kind_of(path) == "source":
        tally.kept.add(Refusal(path, "a source is never removed", "source-file"))
    elif why_kept := _restore(transaction, path, was, became, tally):
        tally.kept.add(Refusal(path, why_kept, "changed-since"))


def _restore_state(
    transaction: Transaction, path: str, was: bytes, became: bytes, tally: _Tally
) -> None:
    """Puts a log's state back as it was, around later work, and leaves its entries."""
    old, new = (with_state_of(transaction, path, each) for each in (was, became))
    if old != new and (why_kept := _restore(transaction, path, old, new, tally)):
        tally.kept.add(Refusal(path, why_kept, "changed-since"))


def _entries_now(change: _Change, memory: Snapshot) -> Iterator[tuple[Entry, Entry | None]]:
    """Pairs each entry that a change added with the same entry today, whose id may differ."""
    now = {each.id: each for each in memory.entries(change.path_now)}
    blame = Blame(change.repo, memory)
    for written in new_entries(change.repo, change.commit, change.path):
        head = normalize_whitespace(written.text.partition("\n")[0])
        alike = (
            each
            for each in now.values()
            if normalize_whitespace(each.text.partition("\n")[0]) == head
        )
        same = (e.id for e in alike if (by := blame.of_entry(e)) and by.id == change.commit.id)
        yield written, now.pop(written.id if written.id in now else next(same, ""), None)


def _retract(transaction: Transaction, run: Run, log: str, entry: Entry) -> None:
    what = (
        f"Its amendment {entry.id} no longer holds, and what stood before does."
        if entry.amends
        else "Disregard this entry."
    )
    text = f"Retracted: run {run.id} of {run.routine} was undone. {what} {NOT_UNDONE}"
    transaction.add(log, amendment(entry, undo_id(entry.id), transaction.today, text, UNDONE))


def _restore(
    transaction: Transaction, path: str, was: bytes | None, became: bytes | None, tally: _Tally
) -> str | None:
    """Puts a file back as it was, around later work. Gives the reason if any change stays."""
    now, overlaps, kind = transaction.read(path), [], transaction.config.kind_of(path)

    def later_stays(conflict: Conflict) -> str:
        overlaps.append(conflict)
        return conflict.theirs

    if now == was:
        return None
    if is_blocked(transaction.tip, path) or (now != became and not (was and became and now)):
        return "it has been changed since, so it is left as it is"
    merged = (
        was
        if now == became
        else merge_file(
            path,
            "data" if kind == "data" else "page",
            became or b"",
            was or b"",
            now or b"",
            later_stays,
        )
    )
    if now != became and merged is None:
        return "it has been changed since, and is not text"
    if merged != now:
        transaction.put(path, merged)
        (tally.removed if merged is None else tally.restored).add(path)
    return "later work changed the same lines, and those stay" if overlaps else None
