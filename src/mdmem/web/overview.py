"""Makes the front page, which says what waits for the owner, what happened and what it cost."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from mdmem import clock
from mdmem.health.status import Status
from mdmem.routines.pauses import read_pauses
from mdmem.run.ledger.entries import Run, dollars
from mdmem.run.ledger.spending import total_cost
from mdmem.run.packs.base import load_pack
from mdmem.run.packs.page_parts import Chart
from mdmem.slots.claim_slot import MISSED, missed_span
from mdmem.slots.timetable import read_timetable, unpaused_slots
from mdmem.web.charts import Plot, plot
from mdmem.web.owner_pages import follow_ups
from mdmem.web.site import MemoryView, Page, Params

_DAYS, _MOST_COMMITS = 28, 20_000
_WORST_FIRST = ("failed", "partly saved", "missed", "ok", "skipped")


class Cell(NamedTuple):
    """Holds one routine's day in the calendar."""

    day: dt.date
    state: str
    """Empty for a day with no run."""
    runs: list[Run]


class Figure(NamedTuple):
    """Holds one of the week's figures, and the page that has its details."""

    label: str
    value: str
    url: str
    is_bad: bool = False
    note: str = ""


def overview_page(view: MemoryView, subject: str, query: Params) -> Page:
    """Shows what waits for the owner, the last seven days, the calendar of runs and the charts."""
    zone, runs, status = view.memory.config.timezone, view.history.runs, view.status()
    today = clock.now(zone).date()
    newest = runs[0].started.date() if runs and runs[0].started else today
    # A replay's runs, or those of an agent that has stopped, are long ago.
    last = today if 0 <= (today - newest).days < _DAYS else newest
    days = [last - dt.timedelta(each) for each in reversed(range(_DAYS))]
    recent = list(takewhile(lambda run: not run.started or run.started.date() >= days[0], runs))
    key = (last, status.findings, status.notes)
    missed = view.cached(("missed", *key), lambda: list(_missed(view, status, days)))
    due = (each for each in follow_ups(view) if each.state != "later")
    values = {
        "status": status,
        "faults": [each for each in status.findings if each.kind not in ("inbox", "overdue")],
        "due": [each for each in due if view.serves(each.path)],
        "days": days,
        "is_current": last == today,
        "week": view.cached(("week", *key), lambda: _week(view, recent, missed, days[-7], last)),
        "calendar": view.cached(
            ("calendar", *key), lambda: _calendar(status, recent, missed, days)
        ),
        "charts": view.cached(("charts", last), lambda: _charts(view, recent, days)),
        "latest": runs[:5],
    }
    return Page("overview", "Overview", values)


def _week(
    view: MemoryView,
    recent: list[Run],
    missed: list[tuple[str, dt.date]],
    first: dt.date,
    last: dt.date,
) -> list[Figure]:
    """Sums up seven days, from the ledger and the packs' own records."""
    own = (run for run in recent if run.started and first <= run.started.date() <= last)
    runs = [each for each in own if each.outcome != "skipped" and each.reason != MISSED]
    failed, misses = sum(e.outcome == "failed" for e in runs), sum(d >= first for _, d in missed)
    cost, *unknown = re.split(r" (?=and |\()", str(total_cost(runs)))

    def listing(**filters: str) -> str:
        return view.url("runs", since=first, until=last, **filters)

    return [
        Figure("Runs", f"{len(runs):,}", listing(outcome="ran")),
        Figure("Failed", f"{failed:,}", listing(outcome="failed"), is_bad=bool(failed)),
        Figure("Slots missed", f"{misses:,}", listing(outcome=MISSED), is_bad=bool(misses)),
        *(
            Figure(label, f"{count:,}", view.url("pack", name))
            for name in view.memory.config.packs
            for label, count in load_pack(name).counts(view.home, first, last).items()
        ),
        Figure("Cost", cost, listing(), note="".join(unknown)),
    ]


def _calendar(
    status: Status, recent: list[Run], misses: list[tuple[str, dt.date]], days: list[dt.date]
) -> dict[str, list[Cell]]:
    found: dict[tuple[str, dt.date], list[Run]] = defaultdict(list)
    for run in recent:
        if (when := run.slot or run.started) and run.reason != MISSED:
            found[run.routine, when.date()].append(run)
    missed = set(misses)
    names = {each.name for each in status.routines} | {name for name, _ in found}

    def cell(name: str, day: dt.date) -> Cell:
        runs = found.get((name, day), [])
        states = {run.listed_outcome for run in runs}
        if (name, day) in missed:
            states.add("missed")
        return Cell(day, next((each for each in _WORST_FIRST if each in states), ""), runs)

    return {name: [cell(name, day) for day in days] for name in sorted(names)}


def _missed(view: MemoryView, status: Status, days: list[dt.date]) -> Iterator[tuple[str, dt.date]]:
    """Yields the routine and the day of each missed slot. Misses in a row share one entry."""
    zone, pauses = view.memory.config.timezone, read_pauses(view.memory)
    routines = {each.name: each for each in read_timetable(view.files).routines}
    spans = [(run.routine, *span) for run in view.history.runs if (span := missed_span(run))]
    findings = (*status.findings, *status.notes)
    spans += [(e.about, e.missed.first, e.missed.last) for e in findings if e.missed]
    seen = set[tuple[str, dt.datetime]]()  # A finding can be about slots that the ledger has too.
    start = dt.datetime.combine(days[0], dt.time(), zone) - dt.timedelta(seconds=1)
    for name, first, last in spans:
        if last.date() >= days[0] and name in routines:
            slots = unpaused_slots(routines[name], zone, pauses, start, start + dt.timedelta(_DAYS))
            # The ledger has the last slot only as a wall clock showed it.
            end = last.replace(tzinfo=None)
            own = (each for each in slots if first <= each and each.replace(tzinfo=None) <= end)
            new = {(name, each) for each in own} - seen
            seen |= new
            yield from ((name, each.date()) for _, each in new)


def _charts(
    view: MemoryView, recent: list[Run], days: list[dt.date]
) -> list[tuple[str, Plot | None]]:
    zone, repo = view.memory.config.timezone, view.home.repo
    context, cost = defaultdict[dt.date, float](float), defaultdict[dt.date, float](float)
    for run in recent:
        if run.started and run.context_tokens:
            context[run.started.date()] = max(context[run.started.date()], run.context_tokens)
        if run.started and run.cost:
            cost[run.started.date()] += run.cost
    ends: dict[dt.date, str] = {}
    for commit in islice(view.history.first_parents, _MOST_COMMITS):
        ends.setdefault(max(day := commit.time.astimezone(zone).date(), days[0]), commit.id)
        if day < days[0]:
            break
    commits = sorted((day, commit) for day, commit in ends.items() if day <= days[-1])
    size = [(day, view.history.size_at(repo, view.memory, commit)) for day, commit in commits]
    used = sorted((day, 100 * n / view.memory.config.budget) for day, n in context.items())
    # A day on which agents ran, and no cost is known, did not cost nothing.
    unknown = context.keys() - cost.keys()
    spent = (
        [(d, cost.get(d, 0)) for d in days if d >= min(cost) and d not in unknown] if cost else []
    )
    charts = (
        Chart("Memory size", {"Size": size}, "bytes"),
        Chart("Fullest context, of the budget", {"Used": used}, "%"),
        Chart("Cost a day", {"Cost": spent}, "$"),
    )
    *others, costs = map(plot, charts)  # The last day's cost would say little of the weeks shown.
    plots = [*others, costs and costs._replace(latest=f"{dollars(sum(cost.values()))} in all")]
    return [(each.title, drawn) for each, drawn in zip(charts, plots, strict=True)]
