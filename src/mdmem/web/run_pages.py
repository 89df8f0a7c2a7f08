"""Makes the pages of runs and commits, and a pack's own page."""

import datetime as dt
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from mdmem.audit.changes import FileChange, changes_in, transcript_of
from mdmem.audit.prompts import MISMATCH, rebuild_prompt
from mdmem.config.model import INBOX, OWNER_NOTES
from mdmem.errors import MdmemError, UsageError
from mdmem.harness.process import tail
from mdmem.recall.context.picks import WHY, picked_ids
from mdmem.recall.index.database import Index
from mdmem.recall.text.summary import in_one_line
from mdmem.run.ledger.entries import Run, Selection
from mdmem.run.ledger.spending import total_cost
from mdmem.run.notify.message import how_to_run_again, what_to_check
from mdmem.run.packs.base import load_pack
from mdmem.run.packs.page_parts import Chart, Figures, Graph, Table
from mdmem.run.state import RunFolder
from mdmem.slots.claim_slot import MISSED
from mdmem.store.git.history import Commit, read_commits
from mdmem.store.write.conflicts import CONFLICTS
from mdmem.web.charts import Drawing, Plot, draw, plot
from mdmem.web.pagination import Pager
from mdmem.web.places import Places
from mdmem.web.site import MemoryView, NotFoundError, Page, Params

_RUNS, _LINES, _FILES = 50, 1500, 100  # On one page.
_TAIL = 50_000  # Of each file of a transcript.
_PART_KINDS = {Figures: "figures", Plot: "plot", Table: "table", Drawing: "drawing", str: "text"}
_WHY_WHOLE = {OWNER_NOTES: WHY["notes"], INBOX: "the inbox", CONFLICTS: WHY["conflicts"]}
_SIGNS = {"+": "ins", "-": "del", "@": "hunk"}


class Diff(NamedTuple):
    """Holds the lines that are shown of one file's change."""

    change: FileChange
    lines: list[tuple[str, str]]
    """Each with its class."""
    left_out: int


class Shown(NamedTuple):
    """Describes one part of a run's context."""

    path: str
    title: str
    """Empty for a file that was there whole."""
    url: str | None
    why: str


def runs_page(view: MemoryView, run_id: str, query: Params) -> Page:
    """Shows one run, or with no `run_id` the list of runs."""
    if run_id:
        return _run(view, view.known_run(run_id))
    filters = {key: query.get(key, "") for key in ("routine", "outcome", "since", "until")}
    days = _day(filters["since"]), _day(filters["until"])
    selection, outcome = Selection(filters["routine"] or None, None, *days), filters["outcome"]
    found = view.history.runs
    if any(filters.values()):
        found = [e for e in found if selection(e) and (not outcome or outcome in _marks(e))]
    pager = Pager.of(query, len(found), _RUNS)
    names = view.cached("routines", lambda: sorted({run.routine for run in view.history.runs}))
    cost = (
        total_cost(found)
        if any(filters.values())
        else view.cached("cost", lambda: total_cost(found))
    )
    values = {"runs": found[pager.span], "total": len(found), "pager": pager, "cost": cost}
    is_shown = pager.number == 1 and not (any(filters.values()) or view.url.is_static)
    others = {"filters": filters, "routines": names, "running": _running(view) if is_shown else []}
    misses = _unrecorded_misses(view, selection) if outcome == MISSED else []
    return Page("runs", "Runs", values | others | {"misses": misses})


def _unrecorded_misses(view: MemoryView, wanted: Selection) -> list[str]:
    """Describes the missed slots that no tick has yet put in the ledger."""
    status, zone, found = view.status(), view.memory.config.timezone, []
    for each in (*status.findings, *status.notes):
        if each.code == "no-tick" and each.missed and wanted.routine in (None, each.about):
            first, last = (e.astimezone(zone).date() for e in (each.missed.first, each.missed.last))
            if wanted.overlaps(first, last):
                found.append(each.message)
    return found


def _marks(run: Run) -> tuple[str, ...]:
    """Lists the choices of the filter that find a run."""
    if run.reason == MISSED:
        return (MISSED,)
    others = ["undone"] * run.is_undone + ["ran"] * (run.outcome != "skipped")
    return (run.outcome, run.listed_outcome, *others)


def _running(view: MemoryView) -> list[str]:
    """Describes the runs that are at work in this clone, and the slots taken on any machine."""
    repo, local = view.home.repo, {}
    for file in sorted(repo.state_dir.glob("live/*")):
        with suppress(MdmemError, OSError):  # It has just ended.
            folder = RunFolder(repo, file.name)
            if folder.alive.is_held() or folder.is_awaited():
                state = folder.state()
                local[state.id] = f"{state.routine} has been at work since {state.started:%H:%M}."
    notes = (each for each in view.status().notes if each.kind == "running")
    return [*local.values(), *(each.message for each in notes if each.about not in local)]


def prompt_page(view: MemoryView, run_id: str, query: Params) -> Page:
    """Shows the prompt that a run was given."""
    run = view.known_run(run_id)
    rebuilt = rebuild_prompt(view.home.repo, view.memory, run)
    values = {"run": run, "rebuilt": rebuilt, "mismatch": MISMATCH}
    return Page("prompt", f"The prompt of {run.routine}", values)


def commit_page(view: MemoryView, commit_id: str, query: Params) -> Page:
    """Shows what a commit changed."""
    repo, found = view.home.repo, view.history.commits.get(commit_id)
    is_full_id = not found and commit_id.isalnum() and repo.resolve(commit_id) == commit_id
    if is_full_id and repo.contains(view.memory.commit, commit_id):
        [found] = read_commits(repo, ["-1", commit_id])
    if not found:
        raise NotFoundError("The memory's history has no such commit.")
    return Page("commit", found.subject, {"commit": found, **_diffs(view, [found])})


def pack_page(view: MemoryView, name: str, query: Params) -> Page:
    """Shows the page that a pack offers."""
    if name not in view.memory.config.packs:
        raise NotFoundError("This memory has no such pack.")

    def parts() -> list[tuple[str, object]]:
        found = load_pack(name).web_page(view.home, view.memory).parts
        drawn = (
            plot(p) if isinstance(p, Chart) else draw(p) if isinstance(p, Graph) else p
            for p in found
        )
        return [(_PART_KINDS[type(each)], each) for each in drawn if each]

    return Page(
        "pack", load_pack(name).title, {"parts_of_page": view.cached(("pack", name), parts)}
    )


def _run(view: MemoryView, run: Run) -> Page:
    commits = view.history.of_run.get(run.id, [])[::-1]
    # Transcripts stay on this machine, so an export has none.
    files = [] if view.url.is_static else transcript_of(view.home.repo, run.id)
    transcript = {each.name: tail(each, _TAIL) for each in files if each.name != "act.prompt"}
    values = {
        "run": run,
        "transcript": transcript,
        "shown": view.indexed(partial(_reasons, view, run)) if run.base else [],
        "advice": what_to_check(run),
        "again": _again(view, run),
    }
    return Page("run", f"{run.routine}: {run.listed_outcome}", values | _diffs(view, commits))


def _again(view: MemoryView, run: Run) -> str:
    """Gives the command that tries a failed run again, with its agent if the repo names none."""
    command, config = how_to_run_again(run), view.memory.config
    if not command or config.harness or config.command:
        return command
    if run.harness == "command":
        return f"{command} --command COMMAND"
    return f"{command} --harness {'NAME' if run.harness in (None, 'self-started') else run.harness}"


def _diffs(view: MemoryView, commits: list[Commit]) -> dict[str, object]:
    diffs, changes = [], changes_in(view.home.repo, commits, view.memory)
    for change in islice(changes, _FILES):
        lines = change.hunks.removesuffix("\n").split("\n") if change.hunks else []
        shown = [(_SIGNS.get(line[:1], ""), line.rstrip("\r")[:5000]) for line in lines[:_LINES]]
        diffs.append(Diff(change, shown, len(lines) - len(shown)))
    return {"diffs": diffs, "has_more": next(changes, None) is not None}


def _reasons(view: MemoryView, run: Run, index: Index) -> list[Shown]:
    """Says why each part of a run's context was there, from its ledger entry."""
    config, places, found = view.memory.config, Places(view, index), []
    for path in (each for each in (run.shown or "").split("; ") if each and each[-1] != ")"):
        kind = "skill" if path.startswith("skills/") else config.kind_of(path) or "named"
        why = _WHY_WHOLE.get(path) or WHY.get("state" if config.has_state(path) else kind)
        found.append(
            Shown(path, "", None, "" if path.endswith(" more files") else why or WHY["named"])
        )
    for reason, entry_id in picked_ids(run.picked or ""):
        if units := index.with_id(entry_id):
            entry, path = index.entry(units[0]), index.file_of(units[0]).log
            title = in_one_line(entry, 80).rstrip(".")
            found.append(Shown(path, title or entry_id, places.of_id(entry_id), WHY[reason]))
        else:
            title = (
                f"Run {entry_id}" if reason == "message" else f"{entry_id}, which has changed since"
            )
            found.append(Shown("", title, places.of_id(entry_id), WHY[reason]))
    return found


def _day(text: str) -> dt.date | None:
    with suppress(ValueError):
        return dt.date.fromisoformat(text) if text else None
    raise UsageError(f"{text[:40]!r} is not a date. Write it like 2026-03-02.")
