"""Ends a run, however it went: checks its writes, and saves them with its ledger entry."""

import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple, overload

from mdmem.document.encoding import replace_invalid
from mdmem.document.entry import derive_id
from mdmem.errors import listed
from mdmem.harness.turn import Failure
from mdmem.redaction.redact import redact
from mdmem.routines.routine import Routine
from mdmem.run.failures import lock_failure
from mdmem.run.ledger.entries import (
    CAPPED,
    SKIP_REASONS,
    UNDELIVERED,
    VANISHED,
    Run,
    amend_run,
    conflict_note,
    find_run,
    join_run,
    record_run,
)
from mdmem.run.ledger.outcomes import Outcomes
from mdmem.run.ledger.record import with_record
from mdmem.run.leftovers import choose_copies, keep_copies, redact_folder
from mdmem.run.notify.message import is_silent
from mdmem.run.notify.send import enqueue
from mdmem.run.packs.task import Task
from mdmem.run.pruning import prune_transcripts
from mdmem.run.saver import RunSaver
from mdmem.store.write.edits import Edit
from mdmem.store.write.report import Report
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction

_MESSAGE_LENGTH = 20_000
_DETAIL_LENGTH = 1000
_LISTED = 50


class ExpectedWork(NamedTuple):
    """Holds what an agent's work is checked against."""

    routine: Routine
    task: Task
    message: str
    """The agent's latest message, which is part of the work for some tasks."""
    may_repair: bool = True
    """Whether an agent that has left something wrong gets a second turn."""


class NeedsRepair(NamedTuple):
    """Says that nothing was saved, because the agent is to complete the memory first."""

    report: Report


@overload
def write_phase(
    saver: RunSaver,
    verdict: Failure,
    seconds: float | None,
    *,
    cut_off: bool = False,
    crashed: bool = False,
) -> Run: ...
@overload
def write_phase(
    saver: RunSaver, verdict: Failure | ExpectedWork, seconds: float, *, cut_off: bool = False
) -> Run | NeedsRepair: ...
def write_phase(
    saver: RunSaver,
    verdict: Failure | ExpectedWork,
    seconds: float | None,
    *,
    cut_off: bool = False,
    crashed: bool = False,
) -> Run | NeedsRepair:
    """Saves the agent's changes and the ledger entry in one commit.

    `verdict` is the run's failure, or else the work that is expected of it. If the agent
    was `cut_off` or the runner `crashed`, a state file or page that may be unfinished is kept out.
    """
    state = saver.state

    def plan(transaction: Transaction) -> Run | NeedsRepair:
        lost_locks = cache(saver.locks.lost_for_save)
        saver.apply_last_changes(transaction, changes, so_far, lost_locks, crashed=crashed)
        # A crash or Ctrl-C may have come after the run's last save.
        recorded = find_run(transaction.tip, state.id, archived_too=crashed)
        if recorded and recorded.reason != VANISHED:
            _unstage(transaction)
            saver.source.before_commit(transaction, changes)
            return recorded
        failure = verdict if isinstance(verdict, Failure) else lock_failure(lost_locks())
        if isinstance(verdict, ExpectedWork) and not failure:
            failure = _check_writes(transaction, verdict)
            may_repair = verdict.may_repair and state.phase != "repair"
            if (failure or transaction.report.conflicts) and may_repair:
                return NeedsRepair(_unstage(transaction))
            if not failure:
                verdict.task.conclude(transaction)
        run = _ledger_entry(saver, transaction.report, failure, seconds)
        run, needs_owner = with_record(run, transaction, saver.base)
        state.needs_owner |= needs_owner or _is_first_at_cap(transaction, run)
        if not (joined := not recorded and join_run(transaction, run)):
            (amend_run if recorded else record_run)(transaction, run)
        saver.source.before_commit(transaction, changes)
        saver.locks.release_with_save()
        return joined or run

    with saver.home.repo.write_lock():
        so_far = saver.saved_so_far()
        changes = [
            replace(each, was_cut_off=crashed or cut_off) if isinstance(each, Edit) else each
            for each in saver.changes(so_far, crashed=crashed)
        ]
        saved = save(saver.home, plan, saver.policy())
        if isinstance(saved.value, NeedsRepair):
            return saved.value
        # After a crash here, recovery refuses the same files, and copies them.
        root, refused = Path(state.workspace), saved.report.refused_paths
        if state.is_self_started:  # The checkout keeps them, and they may be another user's.
            refused = refused - {e.path for e in saved.report.refused if e.code == "out-of-scope"}
        saver.home.reporter.warn(*keep_copies(root, refused, saver.folder.kept_out))
        saver.source.after_last_save(saved, crashed=crashed)
        run = replace(saved.value, commit=saved.commit)
        if saved.undelivered and run.reason != UNDELIVERED and not run.has_done_nothing:
            return _mark_undelivered(saver, run, saved.undelivered)
        return run


def _check_writes(transaction: Transaction, expected: ExpectedWork) -> Failure | None:
    """Decides from the diff whether the agent did its work, and never from its exit code.

    A failure reaches the ledger only after a repair turn, and is worded for that.
    """
    report = transaction.report
    report.faults = expected.task.faults(transaction, expected.message)
    after = ", even after a repair turn" if expected.may_repair else ""
    if report.repairable:
        paths = listed(sorted(report.repairable))
        return Failure("unsound", f"{paths} could not be saved{after}.")
    if missing := ", ".join(expected.routine.unwritten(report.wrote | report.proposed)):
        return Failure("no-write", f"Nothing was written to {missing}{after}.")
    if report.faults:
        start = "A repair turn did not put this right: " if expected.may_repair else ""
        return Failure("unsound", start + report.faults[0])
    return None


def _is_first_at_cap(transaction: Transaction, run: Run) -> bool:
    """Tells whether a run is the first, on any machine, that this period's cap has stopped."""
    if run.reason != CAPPED:
        return False
    earlier = Outcomes(transaction.tip, transaction.cache).all()
    return all(each.detail_digest != derive_id(run.detail) for each in earlier)


def _unstage(transaction: Transaction) -> Report:
    """Leaves a transaction with nothing to commit, and gives its report as it was."""
    report = replace(transaction.report)
    transaction.files.clear()
    transaction.report.conflicts = []
    return report


def _ledger_entry(
    saver: RunSaver, report: Report, failure: Failure | None, seconds: float | None
) -> Run:
    """Completes a run's record from the report of its last save, with its secrets redacted."""

    def safe(text: str) -> str:
        return redact(replace_invalid(text), saver.secrets)

    run, message = saver.state.run, safe(saver.state.run.message)
    if len(message) > _MESSAGE_LENGTH:
        message = "[The start is in the transcript.]\n" + message[-_MESSAGE_LENGTH:]
    conflicts = tuple(report.conflicted_paths)
    notes = [*run.notes, *report.notes, *map(conflict_note, conflicts)]
    _, uncopied = choose_copies(Path(saver.state.workspace), report.refused_paths)
    if uncopied and not saver.state.is_self_started:  # A checkout still has them.
        notes.insert(0, f"No copy is kept of {listed(uncopied)}: too large, or not readable.")
    return replace(
        run,
        outcome="ok" if not failure else "skipped" if failure.reason in SKIP_REASONS else "failed",
        reason=failure and failure.reason,
        detail=failure and safe(failure.detail)[:_DETAIL_LENGTH],
        seconds=seconds,
        repairs=int(saver.state.phase == "repair"),
        wrote=tuple(map(safe, sorted(report.wrote))),
        kept_out=_capped([safe(str(each)) for each in report.refused]),
        conflicts=tuple(map(safe, conflicts[:_LISTED])),
        notes=_capped([safe(note) for note in notes]),
        message=message,
        given=run.given and safe(run.given),
    )


def _capped(lines: list[str]) -> tuple[str, ...]:
    more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
    return (*lines[:_LISTED], *more)


def _mark_undelivered(saver: RunSaver, run: Run, why: str) -> Run:
    """Amends the entry, and doesn't rewrite it: a push whose answer was lost may have landed."""
    earlier = f" Before that, it had failed: {run.detail}" if run.detail else ""
    failed = replace(run, outcome="failed", reason=UNDELIVERED, detail=why + earlier)
    change = Run(run.id, run.routine, "failed", failed.reason, failed.detail)
    save(saver.home, lambda transaction: amend_run(transaction, change), saver.policy())
    return failed


def clear_up(saver: RunSaver, run: Run) -> None:
    """Frees the locks and queues the notification. Then removes all but the redacted transcript."""
    saver.locks.release()
    state = saver.state
    # A desk may have sold a stock before its run was skipped.
    outcome = "ok" if run.outcome == "skipped" and run.record else run.outcome
    is_wanted = ("failed" if run.dropped else outcome) in state.notifies and not is_silent(run)
    if is_wanted or (state.notifies and state.needs_owner):
        enqueue(saver.home.repo, run)
    redact_folder(saver.folder.path, saver.secrets)
    saver.source.close()
    saver.folder.close()
    if run.id != state.id:  # It has joined an earlier run's entry, so nothing leads to its folder.
        shutil.rmtree(saver.folder.path, ignore_errors=True)
    prune_transcripts(saver.home.repo)
