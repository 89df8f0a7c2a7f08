"""`why`: the run or the person behind an entry or a line."""

import datetime as dt
from dataclasses import dataclass, replace

from mdmem.audit.origins import Origins
from mdmem.document.entry import Entry
from mdmem.errors import UsageError
from mdmem.run.ledger import Run, find_run
from mdmem.store.files import Files
from mdmem.store.repo import Repo
from mdmem.store.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Why:
    """All but the first three are None for what is not saved yet."""

    path: str
    line: int
    text: str
    commit: str | None = None
    author: str | None = None
    time: dt.datetime | None = None
    subject: str | None = None
    run: Run | None = None
    """None if no run wrote it."""


def entry_at(files: Files, path: str, line: int) -> Entry:
    """The log's entry that has this line, or else the line by itself, with no id."""
    lines = files.text(path).removesuffix("\n").split("\n")
    if not 1 <= line <= len(lines):
        raise UsageError(f"{path} has {len(lines)} lines. Name one from 1 to {len(lines)}.")
    entries = files.log(path).entries() if files.config.kind_of(path) == "log" else []
    inside = (
        each for each in entries if each.line <= line <= each.line + each.text.rstrip().count("\n")
    )
    return next(inside, Entry("", path, line, None, "", lines[line - 1]))


def why(repo: Repo, memory: Snapshot, entry: Entry) -> Why:
    """`entry` is as the working copy has it, which may differ from `memory`."""
    found, origins, commit = Why(entry.path, entry.line, entry.text), Origins(repo, memory), None
    log = memory.config.log_of(entry.path)
    if entry.id and memory.config.kind_of(log) == "log":
        commit = origins.of_entry(entry)
        if not commit and memory.node(log):  # It has rolled over since the checkout's version.
            moved = next((each for each in memory.entries(log) if each.id == entry.id), None)
            commit = origins.of_entry(moved) if moved else None
    elif first := _saved_line(memory, entry):
        commit = origins.of_lines(entry.path, first, first + entry.text.rstrip().count("\n"))
    if not commit:
        return found
    run = find_run(memory, commit.run, archived_too=True) if commit.run else None
    if commit.run and not run:
        run = Run(commit.run, "(it has not ended)")
    time = commit.time.astimezone(memory.config.timezone)
    return replace(
        found, commit=commit.id, author=commit.author, time=time, subject=commit.subject, run=run
    )


def _saved_line(memory: Snapshot, entry: Entry) -> int | None:
    """Where the saved file has the same lines, nearest to where they are now."""
    saved = [
        line.strip().lstrip("\ufeff") for line in (memory.text_if_any(entry.path) or "").split("\n")
    ]
    lines = [line.strip().lstrip("\ufeff") for line in entry.text.rstrip().split("\n")]
    starts = (
        n + 1
        for n, line in enumerate(saved)
        if line == lines[0] and saved[n : n + len(lines)] == lines
    )
    return (
        min(starts, key=lambda each: abs(each - entry.line), default=None)
        if memory.node(entry.path)
        else None
    )
