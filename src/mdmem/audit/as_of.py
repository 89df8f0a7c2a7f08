"""Finds the memory as it was: on a day, in a commit, or after a run."""

import datetime as dt
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from mdmem.document.dates.parse import find_date
from mdmem.errors import MdmemError, UsageError
from mdmem.run.ledger.entries import Run, find_run
from mdmem.store.git.commits import UNSHALLOW, commit_before, commits_of_run
from mdmem.store.git.history import read_commits
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.forgotten_past import without_forgotten


def known_run(memory: Snapshot, run_id: str) -> Run:
    """Finds a run in the ledger or its archive, and raises if there is none."""
    if run := run_id.isascii() and run_id and find_run(memory, run_id, archived_too=True):
        return run
    raise MdmemError(
        f"The ledger has no run {run_id!r}. `mdmem runs` lists them.", code="unknown-run"
    )


def memory_at(repo: Repo, memory: Snapshot, when: str) -> Snapshot:
    """Gives the version that `when` names, less what `memory` has had forgotten since."""
    then = without_forgotten(repo, _version_at(repo, memory, when), memory.whole)
    return within(then, memory.scope)


def _version_at(repo: Repo, memory: Snapshot, when: str) -> Snapshot:
    """Finds the version that `when` names. A run stands for what it left, `RUN^` for its base."""
    when, tip = when.strip(), memory.commit or ""
    name = when.removesuffix("^")
    may_be_a_run = len(name) > 7 and name.isalnum() and name.isascii()
    if may_be_a_run and (run := find_run(memory, name, archived_too=True)):
        commits = commits_of_run(repo, tip, name)
        if when != name and (run.base or commits):
            return snapshot_of(repo, run.base or f"{commits[0].id}^")
        return snapshot_of(repo, commits[-1].id if commits else f"of run {name}")
    if commit := when.isprintable() and when and repo.resolve(when):
        return repo.snapshot(commit)
    if not (time := _parse_time(when, memory.config.timezone)):
        raise UsageError(
            f"{when!r} is no run, commit or date. Give one such as 2026-03-02, 2026-03-02T09:30, "
            "or an id from `mdmem runs`.",
            code="bad-date",
        )
    if not (commit := tip and commit_before(repo, tip, time)):
        raise MdmemError(
            f"This clone has no commit from before {time:%Y-%m-%d %H:%M}. Name a later time.",
            code="missing-history",
        )
    return repo.snapshot(commit)


def day_of(repo: Repo, memory: Snapshot, when: str) -> dt.date:
    """Gives the day that `when` stands for, given the memory as it was then."""
    zone = memory.config_or_default().timezone
    if time := None if repo.resolve(when.strip()) else _parse_time(when.strip(), zone):
        return time.astimezone(zone).date()
    return read_commits(repo, ["-1", memory.commit or ""])[0].time.astimezone(zone).date()


def snapshot_of(repo: Repo, commit: str) -> Snapshot:
    """Gives a commit's files, and raises with advice if this clone lacks the commit."""
    if found := commit.isprintable() and repo.resolve(commit):
        return repo.snapshot(found)
    advice = UNSHALLOW if repo.is_shallow else "It was never pushed, or history was rewritten."
    raise MdmemError(f"This clone lacks the commit {commit[:24]}. {advice}", code="missing-history")


def cache_for_the_past(cache: Path) -> Path:
    """Gives the folder of a second index, so that a look back costs the next run no rebuild."""
    folder = cache / "past"
    with suppress(OSError, sqlite3.Error):
        folder.mkdir(parents=True, exist_ok=True)
        for index in (each for each in cache.glob("*.sqlite") if not (folder / each.name).exists()):
            with (
                closing(sqlite3.connect(index)) as now,
                closing(sqlite3.connect(folder / index.name)) as then,
            ):
                now.backup(then)
    return folder


def _parse_time(when: str, zone: dt.tzinfo) -> dt.datetime | None:
    """Parses a time or a day. A day stands for its end."""
    with suppress(ValueError):
        if ":" in when:
            time = dt.datetime.fromisoformat(when)
            return time if time.tzinfo else time.replace(tzinfo=zone)
    found = None if ":" in when else find_date(when)
    if not found or not found.year or found.ambiguous:
        return None
    return dt.datetime(found.year, found.month, found.day, 23, 59, 59, tzinfo=zone)
