"""Decides, before any model is called, whether a run has work to do and money left for it."""

import datetime as dt
import os
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from mdmem import clock
from mdmem.config.data_files import names_data
from mdmem.config.model import INBOX, OWNER_NOTES
from mdmem.document.encoding import replace_invalid
from mdmem.errors import clipped
from mdmem.harness.process import run_agent, tail
from mdmem.harness.turn import Failure, Options, Tools, Turn
from mdmem.paths import matches
from mdmem.recall.index.database import Index
from mdmem.recall.index.follow_ups import open_follow_ups
from mdmem.recall.index.open import with_index
from mdmem.redaction.redact import redact
from mdmem.routines.routine import Routine
from mdmem.run.context_request import last_runs
from mdmem.run.failures import RunFailedError
from mdmem.run.inbox.items import read_inbox
from mdmem.run.ledger.entries import CAPPED, IDLE, PRECHECK, newest_runs
from mdmem.run.ledger.outcomes import Outcomes
from mdmem.run.ledger.spending import allowance, spending
from mdmem.run.notify.send import addresses
from mdmem.run.start import ActiveRun
from mdmem.store.git.command import LOCATING_VARIABLES
from mdmem.store.git.history import read_commits
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot

_PRECHECK_SECONDS = 60
_PRINTED = 7500  # Characters of a precheck's output that the agent is given.
_READ = 100_000  # Bytes of it that are redacted first, so that the cut leaves no half of a key.
_WITHHELD = (*LOCATING_VARIABLES, "MDMEM_NOTIFY", "MDMEM_HEARTBEAT")


def check_conditions(repo: Repo, memory: Snapshot, routine: Routine, now: dt.datetime) -> None:
    """Skips a run unless one of its `only_if` holds."""
    if "due" in routine.only_if and _is_anything_due(repo.state_dir, memory, now):
        return
    if "new" in routine.only_if and _is_anything_new(repo, memory, routine):
        return
    raise RunFailedError(Failure(IDLE, f"Nothing is {' or '.join(routine.only_if)}."))


def _is_anything_due(cache: Path, memory: Snapshot, now: dt.datetime) -> bool:
    def work(index: Index) -> bool:
        found = open_follow_ups(index, memory.config.timezone, now.date())
        dates = (index.threaded(e.unit).fields["due"] for e in found if not e.is_old_text)
        deadlines = (each.deadline for each in found if not each.is_old_text)
        return any(
            "T" not in due or when <= now for due, when in zip(dates, deadlines, strict=True)
        )

    return with_index(cache, memory, work)


def _is_anything_new(repo: Repo, memory: Snapshot, routine: Routine) -> bool:
    """Tells whether anyone else has written what the routine reads, since its last success."""
    *_, succeeded = last_runs(memory, routine)
    since = succeeded and succeeded.base and repo.resolve(succeeded.base)
    if not (succeeded and since and repo.contains(memory.commit, since)):
        return True
    before = within(repo.snapshot(since), memory.scope)

    def is_read(path: str) -> bool:
        log = memory.config.log_of(path)  # A rollover alone is no news.
        if memory.config.kind_of(path) == "data":
            return names_data(routine.reads, path)
        is_wanted = routine.reads is None or matches(log, routine.reads)
        return path == OWNER_NOTES or (is_wanted and memory.config.is_memory(path) and log == path)

    changed = [path for path, _, _ in memory.changes_since(before)]
    if INBOX in changed and _settled(memory) - _settled(before):
        return True
    if not (paths := list(filter(is_read, changed))):
        return False
    later = takewhile(lambda run: run.id != succeeded.id, newest_runs(memory))
    own = {succeeded.id, *(run.id for run in later if run.routine == routine.name)}
    commits = read_commits(repo, ["--first-parent", f"{since}..{memory.commit}"], paths[:200])
    return any(each.run not in own for each in commits)


def _settled(memory: Snapshot) -> set[str]:
    return {each.id for each in read_inbox(memory) if each.settled}


def check_spending(cache: Path, memory: Snapshot, today: dt.date) -> float | None:
    """Skips a run at a cap. Gives the dollars that it may spend, or None if there is no cap."""
    found = allowance(memory.config.spend, spending(Outcomes(memory, cache), today), today)
    if found and not found.left:
        # The first run with a detail is the one that tells the owner, so this must be another.
        untold = "" if addresses() else " Nobody is notified, since MDMEM_NOTIFY is not set here."
        raise RunFailedError(Failure(CAPPED, found.when_reached + untold))
    return found and found.left


def run_precheck(run: ActiveRun, withheld: Iterable[str], force: bool) -> str:
    """Runs the routine's precheck in the checkout. Gives what it printed, for the prompt."""
    saver, routine = run.saver, run.routine
    kept_back = {*_WITHHELD, *withheld}
    environment = {name: value for name, value in os.environ.items() if name not in kept_back}
    seconds, stem = min(routine.timeout, _PRECHECK_SECONDS), saver.folder.path / "precheck"
    turn = Turn(
        "",
        saver.home.repo.root,
        environment | clock.variables() | {"MDMEM_ROUTINE": routine.name},
        seconds,
        stem,
        progress=lambda line: None,
        must_stop=lambda: None,
        tools=Tools(Path(), (), Path(), None),
        options=Options(),
    )
    ended = run_agent(["/bin/sh", "-c", routine.precheck or ""], turn, "stdout", turn.progress, "")
    errors = redact(tail(stem.with_suffix(".stderr"), _READ), saver.secrets).strip()
    # Python and many others exit 1 when they crash, but then they say why.
    finds_none = ended.code == 1 and not errors
    if finds_none and not force:
        raise RunFailedError(Failure(IDLE, "Its precheck found nothing to do."))
    if ended.failure and not finds_none:
        how = f"exited with code {ended.code}"
        if ended.failure.reason == "timeout":
            how = f"was ended after {seconds:g} s"
        elif ended.stdout.stat().st_size > _READ and (ended.code or 0) < 0:
            how = "was ended, since it printed too much"
        cause = clipped(errors.rpartition("\n")[2], 300).rstrip(".")
        raise RunFailedError(Failure(PRECHECK, f"Its precheck {how}{cause and ': '}{cause}."))
    with ended.stdout.open("rb") as file:
        data = file.read(_READ)
    text = redact(replace_invalid(data.decode("utf-8", "replace")), saver.secrets).strip()
    return text[:_PRINTED] + ("\n[cut short]" if len(text) > _PRINTED else "")
