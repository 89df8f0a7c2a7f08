"""Runs a desk's routines over history, on the simulated broker, in a copy of the desk."""

import datetime as dt
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from mdmem import clock
from mdmem.config.model import OWN_LOGS
from mdmem.document.log.archive_header import POINTER
from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import access
from mdmem.routines.nyse import NEW_YORK
from mdmem.routines.parse import load_routine, routine_paths
from mdmem.routines.routine import Routine
from mdmem.run.act_phase import choose_agent
from mdmem.run.ledger.entries import Run, read_runs
from mdmem.run.runner import run_routine
from mdmem.run.start import RunRequest
from mdmem.slots.timetable import slots_after
from mdmem.store.files.base import as_text
from mdmem.store.git.objects import LINK
from mdmem.store.git.path_rules import ATTRIBUTES
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.setup.create import create_repo
from mdmem.system import FileLock, replace_file
from mdmem.trading.open import open_desk, open_memory, prices_path
from mdmem.trading.pack import PACK
from mdmem.trading.review import Review, review_period
from mdmem.trading.settings import REPLAY, TradingSettings
from mdmem.trading.simulator.prices import load_prices

_FAILURES_IN_A_ROW = 3


@dataclass(frozen=True, slots=True)
class Replay:
    """Holds the result of a replay."""

    path: Path
    runs: int
    failed: int
    earlier: int
    """How many of the runs were in the copy before this call."""
    buys: int
    cost: float | None
    """What the runs cost, in US dollars, as far as that is known."""
    review: Review

    @property
    def figures(self) -> dict[str, str]:
        cost = "" if self.cost is None else f"${self.cost:,.2f}"
        runs = f"{self.runs}, of which {self.failed} failed"
        return self.review.figures | {"Buys": str(self.buys), "Runs": runs, "Cost": cost}


@dataclass(frozen=True, slots=True)
class ReplayRequest:
    """Says which days to replay, and with which agent."""

    first: dt.date
    last: dt.date
    agent: tuple[str | None, str | None, str | None]
    """The harness, the command and the model."""
    on_run: Callable[[Run], None]


def replay(
    folder: Path,
    request: ReplayRequest,
    into: Path | None,
    changes: Mapping[str, bytes | None] | None = None,
) -> Replay:
    """Replays the days in a new copy with these `changes`, or goes on in the copy that is there."""
    first, last = request.first, request.last
    with open_memory(folder) as (memory, settings):
        memory.access.require_owner("start a replay")
        root, snapshot = memory.home.repo.root, memory.latest()
        place = prices_path(memory.home, settings)
        days = load_prices(place).days
        if not days[0] <= first <= last <= days[-1]:
            raise UsageError(
                f"The prices cover {days[0]} to {days[-1]}. Give a --from and then a --to among "
                "those days."
            )
        routines = [load_routine(snapshot, name) for name in routine_paths(snapshot)]
        slots = _slots(routines, snapshot, first, last, set(days))
        for routine in {routine for _, routine in slots}:
            choose_agent(snapshot.config, routine, *request.agent)
        copy = into or root.with_name(f"{root.name}-replay-{first}")
        if copy.is_relative_to(root):
            raise UsageError(f"The copy can't be inside the desk. Name a folder outside {root}.")
        with clock.replaying(dt.datetime.combine(first, dt.time(), NEW_YORK)):
            _copy(snapshot, settings, first, copy, place.resolve(), root, changes or {})
    lock = FileLock(copy / ".git/mdmem/replaying")
    if not lock.acquire():
        raise MdmemError(
            f"Another replay is at work in {copy}. Wait for it, or pass --into.", code="locked"
        )
    try:
        return _result(copy, request, _run_slots(copy, slots, request))
    finally:
        lock.release()


def _result(copy: Path, request: ReplayRequest, ran: int) -> Replay:
    end = dt.datetime.combine(request.last, dt.time(23, 59), NEW_YORK)
    with clock.replaying(end), open_desk(copy) as desk:
        runs = read_runs(desk.memory.home.repo, desk.memory.latest())
        review = review_period(desk, request.first, request.last)
        buys = sum(each.side == "buy" for each in desk.broker.orders(end.replace(year=1970)))
    outcomes = {(each.started, each.routine): each.outcome for each in runs[::-1]}
    failed, costs = list(outcomes.values()).count("failed"), [e.cost for e in runs if e.cost]
    cost = round(sum(costs), 6) if costs else None
    return Replay(copy, len(outcomes), failed, len(outcomes) - ran, buys, cost, review)


def _slots(
    routines: list[Routine], snapshot: Snapshot, first: dt.date, last: dt.date, days: set[dt.date]
) -> list[tuple[dt.datetime, Routine]]:
    zone, second = snapshot.config.timezone, dt.timedelta(seconds=1)
    start, end = (
        dt.datetime.combine(day, dt.time(), zone) for day in (first, last + dt.timedelta(1))
    )
    slots = [
        (slot, routine)
        for routine in routines
        if not routine.consolidates
        for slot in slots_after(routine, zone, start - second, end - second)
        if not routine.calendar or slot.astimezone(NEW_YORK).date() in days
    ]
    if not slots:
        raise UsageError(f"No routine has a `schedule` that falls from {first} to {last}.")
    return sorted(slots, key=lambda each: (each[0], each[1].name))


def _run_slots(
    copy: Path,
    slots: list[tuple[dt.datetime, Routine]],
    request: ReplayRequest,
) -> int:
    """Runs the slots that have not run, and counts them."""
    with clock.replaying(slots[0][0]), access(copy) as opened:
        opened.recover()
        earlier = read_runs(opened.home.repo, opened.latest(), 1)
    failures = ran = 0
    for slot, routine in slots:
        # Time can't go back, so only the very last slot is tried again if it failed.
        if earlier and earlier[0].started:
            place, reached = (slot, routine.name), (earlier[0].started, earlier[0].routine)
            if place < reached or (place == reached and earlier[0].outcome == "ok"):
                continue
        request.on_run(run := _run(copy, slot, routine.name, request))
        ran += 1
        failures = failures + 1 if run.outcome == "failed" else 0
        if failures == _FAILURES_IN_A_ROW or run.reason == "harness-missing":
            raise MdmemError(
                f"The replay has stopped at {slot:%Y-%m-%d %H:%M}. {run.detail} The same command "
                "goes on from there.",
                code="replay-stopped",
            )
    return ran


def _run(copy: Path, slot: dt.datetime, name: str, request: ReplayRequest) -> Run:
    """Runs a routine with no web, shell or keys, which could show the future or trade for real."""
    with clock.replaying(slot), access(copy) as opened:
        snapshot = opened.latest()
        routine = load_routine(snapshot, name)
        needs = tuple(n for n in routine.needs if not PACK.is_secret_variable(n, snapshot.config))
        routine = replace(routine, needs=needs, pass_env=(), allow=())
        chosen = choose_agent(snapshot.config, routine, *request.agent)
        return run_routine(opened.home, snapshot, routine, chosen, RunRequest(slot=slot))


def _copy(
    snapshot: Snapshot,
    settings: TradingSettings,
    first: dt.date,
    copy: Path,
    prices: Path,
    root: Path,
    changes: Mapping[str, bytes | None],
) -> None:
    mark = (
        f"# This desk is a replay, and always uses the simulated broker.\nfrom = {first}\n".encode()
    )
    if (copy / REPLAY).is_file() and (copy / REPLAY).read_bytes() == mark:
        return
    if copy.is_dir() and any(each.name != ".git" for each in copy.iterdir()):
        raise UsageError(
            f"{copy} is not empty, and is no replay from {first}. Name another with --into."
        )
    config, files, modes = snapshot.config, {REPLAY: mark}, {}
    for path, node in snapshot.nodes.items():
        # The copy is a new repo, which has none of this one's filters.
        if path.endswith(ATTRIBUTES) and b"filter" in snapshot.checked_out(path, node):
            continue
        is_left = path.startswith(OWN_LOGS) or config.log_of(path) != path or path == REPLAY
        if (
            is_left
            or (root / path).is_relative_to(prices)
            or not (node.is_file or node.mode == LINK)
        ):
            continue
        modes[path], files[path] = node.mode, snapshot.checked_out(path, node)
        if config.kind_of(path) == "log" and node.is_file:
            files[path] = _before(
                snapshot, path, dt.date.min if path == settings.trade_log else first
            )
    for path, data in changes.items():
        files.pop(path, None)
        modes.pop(path, None)
        files |= {} if data is None else {path: data}
    files[settings.positions] = (PACK.template / TradingSettings().positions).read_bytes()
    modes.pop(settings.positions, None)
    replace_file(copy / ".git/mdmem/replay-of", os.fsencode(root))
    create_repo(copy, files, f"Copy the desk, to replay it from {first}", modes)


def _before(snapshot: Snapshot, path: str, first: dt.date) -> bytes:
    """Gives a log's bytes with only the entries from before the replay."""
    stored = as_text(path, snapshot.read(path))
    preamble = POINTER.sub("", next(snapshot.log(path).gaps()))
    kept = [each.text for each in snapshot.entries(path) if (each.date or dt.date.min) < first]
    spaced = (text.rstrip("\r\n") + ("\n\n" if text.startswith("#") else "\n") for text in kept)
    return stored.encode(preamble + "".join(spaced))
