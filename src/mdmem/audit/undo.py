"""`undo`: takes a run's changes back in a new commit, and keeps what came later."""

from dataclasses import dataclass, field, replace
from functools import partial

from mdmem.audit.changes import new_entries, sides_of
from mdmem.audit.moments import known_run, snapshot_of
from mdmem.document.conflict import Conflict
from mdmem.document.entry import Entry, derive_id
from mdmem.document.revision import amendment
from mdmem.errors import MdmemError, UndeliveredError
from mdmem.run.ledger import Run, amend_run
from mdmem.run.recovery import is_unrecovered
from mdmem.store.commits import Commit, commits_of_run
from mdmem.store.config import CONSOLIDATED
from mdmem.store.holder import Holder
from mdmem.store.home import Home
from mdmem.store.keepers import kept_files
from mdmem.store.locks import Locks
from mdmem.store.merge_file import merge_file
from mdmem.store.permissions import is_blocked
from mdmem.store.stage import Stage, new_id
from mdmem.store.write import save, sync

NOT_UNDONE = "Orders, messages and anything else that it did outside the memory are not undone."
UNDONE = "It was undone on"
_WAIT = 600


@dataclass(slots=True)
class Undone:
    run: str
    commit: str | None = None
    """None if there was nothing to undo."""
    restored: list[str] = field(default_factory=list)
    retracted: list[str] = field(default_factory=list)
    """The ids of its entries."""
    kept: list[str] = field(default_factory=list)
    """What stays, as `path: reason`."""
    note: str = NOT_UNDONE


def undo(home: Home, run_id: str) -> Undone:
    memory = sync(home).snapshot
    run = known_run(memory, run_id)
    commits = commits_of_run(home.repo, memory.commit or "", run.id)
    if run.base:
        snapshot_of(home.repo, run.base)  # Else some of its commits may be missing here.
    state = {
        path for each in commits for path in each.files if memory.config.kind_of(path) == "state"
    }
    locks = Locks(home, Holder.here(new_id(), f"the undoing of run {run.id}"), sorted(state))

    def plan(stage: Stage) -> Undone:
        done = Undone(run.id)
        if any(note.startswith(UNDONE) for note in known_run(stage.tip, run.id).notes):
            return done
        if lost := locks.lost():
            raise MdmemError(f"Nothing was undone: the lock on {min(lost)} was lost. Try again.")
        for commit in reversed(commits):
            _take_back(home, stage, run, commit, done)
        if stage.files:
            note = f"{UNDONE} {stage.today}."
            amend_run(
                stage, Run(run.id, run.routine, run.outcome, run.reason, run.detail, notes=(note,))
            )
            stage.message = f"Undo run {run.id} of {stage.subject(run.routine)}\n\n{NOT_UNDONE}"
        return done

    try:
        locks.acquire(_WAIT, partial(is_unrecovered, home))
        saved = save(home, plan)
    finally:
        locks.release()
    done = replace(saved.value, commit=saved.commit)
    done.restored, done.kept = sorted(set(done.restored)), sorted(set(done.kept))
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered, done)
    return done


def _take_back(home: Home, stage: Stage, run: Run, commit: Commit, done: Undone) -> None:
    (before, after), config = sides_of(home.repo, commit), stage.config
    for path in (each for each in commit.files if each not in kept_files(config)):
        kind, was, became = config.kind_of(path), before.read(path), after.read(path)
        if path == CONSOLIDATED and stage.read(path) == became:
            stage.put(path, was)  # So that its entries are read again.
        elif not config.is_memory(path) or config.log_of(path) != path or was == became:
            continue
        elif kind == "log" and stage.tip.node(path):
            for entry in new_entries(home.repo, commit, path):
                _retract(stage, run, path, entry)
                done.retracted.append(entry.id)
        elif kind == "source":
            done.kept.append(f"{path}: a source is never removed")
        elif reason := _restore(stage, path, was, became, done):
            done.kept.append(f"{path}: {reason}")


def _retract(stage: Stage, run: Run, log: str, entry: Entry) -> None:
    what = (
        f"Its amendment {entry.id} no longer holds, and what stood before does."
        if entry.amends
        else "Disregard this entry."
    )
    text = f"Retracted: run {run.id} of {run.routine} was undone. {what} {NOT_UNDONE}"
    stage.add(log, amendment(entry, derive_id("undo", entry.id), stage.today, text))


def _restore(
    stage: Stage, path: str, was: bytes | None, became: bytes | None, done: Undone
) -> str | None:
    """Gives the reason if any of the run's change stays."""
    now, overlaps = stage.read(path), []

    def later_stays(conflict: Conflict) -> str:
        overlaps.append(conflict)
        return conflict.theirs

    if now == was:
        return None
    if is_blocked(stage.tip, path) or (now != became and not (was and became and now)):
        return "it has been changed since, so it is left as it is"
    merged = (
        was
        if now == became
        else merge_file(path, "page", became or b"", was or b"", now or b"", later_stays)
    )
    if now != became and merged is None:
        return "it has been changed since, and is not text"
    if merged != now:
        stage.put(path, merged)
        done.restored.append(path)
    return "later work changed the same lines, and those stay" if overlaps else None
