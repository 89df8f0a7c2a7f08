"""The end of a run, however it came: its last save, its ledger entry, and clearing up."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mdmem.document.encoding import decode, readable
from mdmem.harness.turn import Failure
from mdmem.run.ledger import Run, find_run, record_failure, record_run
from mdmem.run.notify import owe
from mdmem.run.session import Session
from mdmem.store.files import FILE_LIMIT
from mdmem.store.paths import stays_inside
from mdmem.store.secrets import redact
from mdmem.store.stage import Refusal, Report, Stage
from mdmem.store.write import save
from mdmem.system import replace_file

_MESSAGE_LENGTH = 20_000
_DETAIL_LENGTH = 1000
_LISTED = 50


def end_run(
    session: Session, run: Run, judge: Callable[[Report], Failure | None], *, crashed: bool = False
) -> Run:
    """Saves the agent's changes and the ledger entry in one commit. `judge` decides the outcome."""

    def safe(text: str) -> str:
        return redact(readable(text), session.terms.secrets)

    message = safe(run.message)
    if len(message) > _MESSAGE_LENGTH:
        message = "[The start is in the transcript.]\n" + message[-_MESSAGE_LENGTH:]

    def conclude(stage: Stage) -> Run:
        # A crash or Ctrl-C may have come after its last save.
        if recorded := find_run(stage.tip, run.id, archived_too=crashed):
            stage.files.clear()
            stage.report.conflicts.clear()
            return recorded
        report = stage.report
        failure = judge(report)
        conflicts = {path: None for path, _ in report.conflicts}
        notes = [*run.notes, *report.notes, *(_unsettled(path) for path in conflicts)]
        ended = replace(
            run,
            outcome="failed" if failure else "ok",
            reason=failure and failure.reason,
            detail=failure and safe(failure.detail)[:_DETAIL_LENGTH],
            wrote=tuple(map(safe, sorted(report.wrote))),
            kept_out=_capped([safe(f"{path}: {why}") for path, why in report.refused]),
            notes=_capped([safe(note) for note in notes]),
            message=message,
        )
        _keep_out(session, report.refused)
        record_run(stage, ended)
        return ended

    with session.home.repo.writing():
        saved = session.finish(conclude, crashed=crashed)
        ended = replace(saved.value, commit=saved.commit)
        if saved.undelivered and ended.reason != "undelivered":
            return _mark_undelivered(session, ended, saved.undelivered)
        return ended


def _mark_undelivered(session: Session, run: Run, why: str) -> Run:
    """Amends the entry, and doesn't rewrite it: a push whose answer was lost may have landed."""
    earlier = f" Before that, it had failed: {run.detail}" if run.detail else ""
    failed = replace(run, outcome="failed", reason="undelivered", detail=why + earlier)
    save(session.home, lambda stage: record_failure(stage, failed), session.writer())
    return failed


def _unsettled(path: str) -> str:
    return f"{path} has a conflict that is not settled. `mdmem status` shows it."


def _capped(lines: list[str]) -> tuple[str, ...]:
    more = [f"and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
    return (*lines[:_LISTED], *more)


def _keep_out(session: Session, refused: list[Refusal]) -> None:
    """Keeps each refused change with the transcript."""
    root = Path(session.terms.workspace)
    for path, _ in refused:
        source, copy = root / path, session.record.folder / "kept-out" / path
        if not source.is_symlink() and source.is_file() and stays_inside(root, path):
            with suppress(PermissionError):
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, copy)


def clear_up(session: Session, run: Run) -> None:
    """Frees the locks and queues the notification. Then removes all but the redacted transcript."""
    session.locks.release()
    if session.terms.notifies:
        owe(session.home.repo, run)
    for folder, _, names in os.walk(session.record.folder):
        for file in (Path(folder, name) for name in names):
            if file.suffix != ".json" or folder != str(session.record.folder):
                _redact_file(file, session)
    shutil.rmtree(Path(session.terms.workspace).parent, ignore_errors=True)
    session.record.close()


def _redact_file(file: Path, session: Session) -> None:
    if file.stat().st_size <= FILE_LIMIT and (decoded := decode(file.read_bytes())):
        safe = redact(decoded.text, session.terms.secrets)
        if safe != decoded.text:
            replace_file(file, decoded.encode(safe))
