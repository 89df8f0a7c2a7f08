"""Looks back: at the writer of a line, at one run in full, and at the runs that need attention."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mdmem.audit.as_of import known_run
from mdmem.audit.changes import changes_in, transcript_of
from mdmem.audit.why import Why, entry_at, trace
from mdmem.errors import UsageError
from mdmem.memory.access import Access
from mdmem.recall.search.find import find
from mdmem.run.ledger.entries import Run, Selection, read_runs, record_dismissal
from mdmem.run.ledger.outcomes import Outcomes
from mdmem.store.git.commits import UNSHALLOW, commits_of_run


@dataclass(frozen=True, slots=True)
class RunDetails(Run):
    """Adds to a run's ledger entry what it changed, and where its transcript is."""

    commits: tuple[str, ...] = ()
    diff: str = ""
    """The changes to memory files, as a unified diff."""
    transcript: tuple[Path, ...] = ()
    """Empty on any machine but the one that ran it."""


def why(opened: Access, target: str) -> Why:
    """Finds the line or the entry that `target` names, and who wrote it."""
    line = None
    if place := re.fullmatch(r"(.+):(\d{1,9})", target, re.DOTALL):
        entry = entry_at(opened.view, opened.path(place[1]), line := int(place[2]))
    elif "." in target or "/" in target:
        raise UsageError(f"Name a line too, as in `mdmem why {target}:1`, or an entry's id.")
    else:
        entry = find(opened.cache, opened.view, target, opened.reporter.progress)
        entry = next((each for each in entry.amendments if each.id == target), entry)
    return trace(opened.home.repo, opened.latest(), opened.view, entry, line)


def run_details(opened: Access, run_id: str) -> RunDetails:
    repo, memory = opened.home.repo, opened.latest()
    run = known_run(memory, run_id)
    commits = commits_of_run(repo, memory.commit or "", run.id)
    if repo.is_shallow and not (run.base and repo.resolve(run.base)) and run.wrote:
        opened.reporter.warn(f"This clone lacks some of the run's history. {UNSHALLOW}")
    return RunDetails(
        **asdict(replace(run, commit=commits[-1].id if commits else None)),
        commits=tuple(each.id for each in commits),
        diff="".join(map(str, changes_in(repo, commits, memory.whole))),
        transcript=tuple(transcript_of(repo, run.id)),
    )


def runs_needing_attention(opened: Access, selection: Selection) -> list[Run]:
    """Lists the runs that `status` reports, newest first."""
    opened.home.fetch()  # As `status` does, so that the two agree.
    outcomes = Outcomes(memory := opened.latest(), opened.cache)
    ids = {each.id for each in (*outcomes.open_failures(), *outcomes.open_drops())}
    runs = read_runs(opened.home.repo, memory, None, selection) if ids else []
    return [run for run in runs if run.id in ids]


def dismiss(opened: Access, run_id: str | None, selection: Selection) -> list[Run]:
    """Marks one run as dealt with, or else each selected run that needs attention."""
    opened.require_owner("dismiss a run")
    if run_id is None:
        found = runs_needing_attention(opened, selection)
    else:
        opened.home.fetch()
        found = [known_run(opened.latest(), run_id)]
    if not found:
        return []
    return opened.delivered(opened.save(lambda each: record_dismissal(each, found)), found)
