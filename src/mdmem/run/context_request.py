"""Works out what a routine is to read: its files, and what has happened since it last ran."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from mdmem.config.model import INBOX
from mdmem.config.scope import is_inside
from mdmem.document.encoding import replace_invalid
from mdmem.errors import MdmemError
from mdmem.recall.context.request import ContextRequest, HandOff, LastMessage, NewWrites
from mdmem.recall.context.whole_files import read_whole
from mdmem.recall.text.parts import PART
from mdmem.routines.parse import load_routine, routine_paths
from mdmem.routines.routine import Routine
from mdmem.run.ledger.entries import Run, newest_runs
from mdmem.store.files.base import FileSet
from mdmem.store.git import history
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot

_RUNS_READ = 2000
_FILES_READ = 60
_MESSAGE_LENGTH = 1200
_PART = PART - 2000  # A part ends with a line, and so can be a little short.
_LEAST_RECORDS = 8000  # Bytes for the hand-off and the lessons.


def reading_for(routine: Routine | None, budget: int, query: str = "") -> ContextRequest:
    """Says what a routine reads, or with none a conversation, apart from its hand-off."""
    if routine is None:
        return ContextRequest(budget, query=query)
    writes = (*(routine.writes or ()), *(routine.may_write or ()), *routine.proposes)
    return ContextRequest(
        budget,
        routine.reads,
        routine.skills,
        routine.prompt,
        query,
        writes=writes,
        routine=routine.name,
    )


def with_hand_off(
    reading: ContextRequest,
    repo: Repo,
    memory: Snapshot,
    routine: Routine | None,
    files: FileSet | None = None,
) -> ContextRequest:
    """Adds what earlier runs have left. `files` is `memory` as it is read, if that differs."""
    files = files or memory
    latest, own, succeeded = last_runs(memory, routine)
    # A run that failed may have acted on nothing that it read.
    since = succeeded and succeeded.base and repo.resolve(succeeded.base)
    since = since if since and repo.contains(memory.commit, since) else None

    def counts(path: str) -> bool:
        return is_inside(path, memory.scope) and files.config.is_indexed(path)

    paths, start = history.recent_changes(repo, memory.commit, since, counts)
    written = _written(repo.snapshot(start), files, list(filter(reading.covers, paths)))
    runs = {run.id: run for run in (own, latest) if run and (run.message or run.outcome != "ok")}
    hand_off = HandOff(tuple(written), tuple(map(_message, runs.values())), bool(since))
    reading = reading._replace(hand_off=hand_off, digests=_digests(files))
    if not memory.node(INBOX):
        return reading
    from mdmem.run.inbox.briefing import with_inbox

    return with_inbox(reading, memory, repo.snapshot(since) if since else None)


def in_parts(reading: ContextRequest, memory: FileSet, beside: int) -> ContextRequest:
    """Fits a context, with `beside` other bytes, into as few of a harness's outputs as will do."""
    uncut = sum(len(each.text.encode("utf-8", "replace")) for each in read_whole(memory, reading))
    parts = math.ceil((beside + uncut + _LEAST_RECORDS) / _PART)
    return reading._replace(most_bytes=parts * _PART - beside)


def last_runs(memory: Snapshot, routine: Routine | None) -> tuple[Run | None, ...]:
    """Finds the last run of all, the routine's last, and its last that succeeded."""
    latest = own = None
    for run in islice(newest_runs(memory), _RUNS_READ):
        if run.outcome == "skipped" or not run.base:  # It started no agent.
            continue
        latest = latest or run
        if routine is None:
            break
        if (run.routine, run.scope) == (routine.name, routine.scope):
            own = own or run
            if run.outcome == "ok":
                return latest, own, run
    return latest, own, None


def _written(before: Snapshot, now: FileSet, paths: list[str]) -> Iterator[NewWrites]:
    """Yields the new lines of each file. Those that only moved to an archive are not new."""
    config = now.config
    live = [path for path in paths if config.kind_of(path) in ("log", "page")][:_FILES_READ]
    for path in live:
        old = _lines(before, path) | _lines(before, config.log_of(path))
        if lines := _lines(now, path) - old:
            yield NewWrites(path, frozenset(lines))


def _lines(files: FileSet, path: str) -> set[str]:
    text = replace_invalid(files.text_if_any(path) or "").removeprefix("\ufeff")
    return set(map(str.strip, text.split("\n"))) - {""}


def _message(run: Run) -> LastMessage:
    text, half = run.message or "It left no message.", _MESSAGE_LENGTH // 2
    if run.is_undone:
        text = "The owner has undone this run, so what it wrote and said no longer holds."
    elif len(text) > _MESSAGE_LENGTH:
        text = f"{text[:half]}\n[…]\n{text[-half:]}"
    when = f" at {run.started:%Y-%m-%d %H:%M}" if run.started else ""
    failure = f", which failed ({run.reason})" if run.outcome == "failed" else ""
    return LastMessage(run.id, f"the last message of {run.routine}{when}{failure}", text)


def _digests(memory: FileSet) -> tuple[str, ...]:
    """Lists what the routines that consolidate write."""
    patterns: list[str] = []
    for name, path in routine_paths(memory).items():
        with suppress(MdmemError):  # A routine that can't be read stops no other.
            if b"consolidates" in (memory.read(path) or b""):
                routine = load_routine(memory, name)
                patterns += (routine.writes or ()) if routine.consolidates else ()
    return tuple(patterns)
