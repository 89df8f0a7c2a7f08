"""Judges whether a memory's runs and saves are well. Any clone can, so any can be the watchdog."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, get_args

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.health.alerts import alert
from mdmem.health.delivery import checkout_findings, delivery_findings, stranded_findings
from mdmem.health.failed_runs import run_findings, until_next_run
from mdmem.health.finding import NoteKind, StatusFinding
from mdmem.health.follow_ups import memory_findings
from mdmem.health.heartbeat import send_heartbeat
from mdmem.health.owner import owner_findings
from mdmem.recall.context.build import uncut_tokens
from mdmem.recall.context.request import ContextRequest
from mdmem.routines.pauses import Pause, pause_at
from mdmem.routines.routine import Routine
from mdmem.run.context_request import reading_for
from mdmem.run.ledger.entries import IDLE, Run, newest_runs
from mdmem.run.ledger.outcomes import Outcomes
from mdmem.run.ledger.spending import Spending, spending
from mdmem.run.notify.send import addresses, flush_queue, has_queued, unsent_count
from mdmem.run.packs.base import packs_of
from mdmem.run.recovery import dead_runs
from mdmem.slots.claim_slot import MISSED, describe_missed
from mdmem.slots.due import MissedSlots, SlotFacts, done_until
from mdmem.slots.state import ScheduleState
from mdmem.slots.timetable import read_timetable, unpaused_slots
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.lock_set import held_locks, lapsed_leases
from mdmem.store.write.conflicts import open_conflicts
from mdmem.store.write.pending.queue import latest

_NEARLY_FULL = 0.9
_OF_THE_LOGS = ("overdue", "bad-field", "behind")  # These are no faults of a run or a save.
_TOLD_ALREADY = ("inbox", "spend", "pack")  # The run that brought them about has sent word.
_NEED_THE_CONFIG = (
    "failing",
    "dropped",
    "missed",
    "clock",
    "unended",
    "routine",
    "budget",
    *_OF_THE_LOGS,
)


@dataclass(frozen=True, slots=True)
class RoutineStatus:
    """Holds a routine's last run and next slot."""

    name: str
    last: Run | None
    next: dt.datetime | None
    failures: int
    """How many runs in a row have failed, up to the last."""
    missed: int
    """How many slots were missed since the last run."""
    pause: Pause | None = None


@dataclass(frozen=True, slots=True)
class Budget:
    """Says how much of a context's token budget is taken."""

    tokens: int
    uncut: int
    """What the rules and state take, for the routine that reads the most."""
    last_context: int | None


@dataclass(frozen=True, slots=True)
class Status:
    """Holds all that `status` reports."""

    branch: str
    commit: str | None
    routines: tuple[RoutineStatus, ...]
    budget: Budget | None
    findings: tuple[StatusFinding, ...]
    """What needs someone's attention."""
    notes: tuple[StatusFinding, ...]
    spend: Spending | None = None


def read_status(home: HomeBranch, is_watchdog: bool = False) -> Status:
    """Judges the memory, for `status`, the site and every heartbeat alike.

    It asks the remote, and changes nothing. A watchdog expects every schedule to be kept.
    """
    tip, memory = home.fetch(), latest(home)
    found = [*delivery_findings(home, tip), *_unsent_findings(home)]
    for run_id in dead_runs(home):
        message = f"Run {run_id} never ended. `mdmem sync` ends it."
        found.append(StatusFinding("dead-run", message, run_id))
    rows, note_kinds = list[RoutineStatus](), set(get_args(NoteKind))
    budget, spent, outcomes = None, None, Outcomes(memory, home.repo.state_dir)
    try:
        state = ScheduleState(home, memory, clock.now())
        routines, unreadable = read_routines(memory, state)
        outcomes = state.outcomes
        found += [*unreadable, *run_findings(outcomes)]
        if not (is_watchdog or state.claims):
            note_kinds.add("missed")  # A schedule that nothing has ever kept may be a template's.
        for facts in map(state.facts, routines):
            count, missed = _missed_slots(state, facts)
            rows.append(_routine_status(outcomes, facts, count))
            found += [*missed, *_claim_findings(outcomes, facts)]
        spent = spending(outcomes, (now := clock.now(state.zone)).date())
        found += owner_findings(memory, state.pauses, spent, now)
        found += _pack_findings(home, memory)
        budget = _budget(memory, routines)
        found += _budget_findings(budget)
        found += memory_findings(home.repo.state_dir, memory, routines)
    except MdmemError as error:
        found.append(StatusFinding("config", str(error), code=error.code))
    reported = {each.about for each in found if each.kind not in note_kinds}
    found += _lock_findings(home, outcomes, reported)
    found += [*_conflict_findings(memory), *stranded_findings(home, memory)]
    found += checkout_findings(home, tip)
    findings = tuple(each for each in found if each.kind not in note_kinds)
    notes = tuple(each for each in found if each.kind in note_kinds)
    return Status(home.name, tip, tuple(rows), budget, findings, notes, spent)


def read_routines(
    memory: Snapshot, state: ScheduleState
) -> tuple[list[Routine], list[StatusFinding]]:
    """Loads the routines whose file and claim can be read, and gives a finding for each other."""
    routines, broken = read_timetable(memory)
    findings = [StatusFinding("routine", why, name) for name, why in broken.items()]
    for name in (each.name for each in routines):
        if error := state.claim_errors.get(name):
            findings.append(StatusFinding("routine", str(error), name, code=error.code))
    return [each for each in routines if each.name not in state.claim_errors], findings


def send_alerts(home: HomeBranch, status: Status) -> Status:
    """Sends a watchdog's findings and its heartbeat. Gives the status as it is after that."""
    found = {(each.kind, each.about) for each in status.findings}
    kinds = {kind for kind, _ in found}

    def was_checked(kind: str, about: str) -> bool:
        if kind in ("missed", "clock") and ("routine", about) in found:
            return False
        if kind in _NEED_THE_CONFIG and "config" in kinds:
            return False
        return kind != "unstarted" and not (kind == "stranded" and kind in kinds)

    if not addresses():
        home.reporter.warn("No one is alerted, because MDMEM_NOTIFY is not set.")
    # An alert that says that alerts don't arrive would only join the queue.
    findings = [each for each in status.findings if each.kind != "unsent"]
    alert(home, [each for each in findings if each.kind not in _TOLD_ALREADY], was_checked)
    if has_queued(home.repo):
        flush_queue(home.repo)
    status = replace(status, findings=(*findings, *_unsent_findings(home)))
    send_heartbeat_if_well(home, status)
    return status


def send_heartbeat_if_well(home: HomeBranch, status: Status) -> None:
    """Sends the heartbeat, unless a fault needs attention. What is overdue is no such fault."""
    if all(each.kind in (*_OF_THE_LOGS, *_TOLD_ALREADY) for each in status.findings):
        home.reporter.warn(*send_heartbeat())


def _unsent_findings(home: HomeBranch) -> Iterator[StatusFinding]:
    if count := unsent_count(home.repo):
        message = (
            f"Notifications that could not be sent: {count}. Check MDMEM_NOTIFY, and run "
            f"`mdmem sync`. To give them up, delete {home.repo.state_dir / 'owed'}."
        )
        yield StatusFinding("unsent", message)


def _pack_findings(home: HomeBranch, memory: Snapshot) -> Iterator[StatusFinding]:
    for each in (each for pack in packs_of(memory.config) for each in pack.findings(home)):
        kind: Literal["pack", "pack-note"] = "pack" if each.needs_owner else "pack-note"
        yield StatusFinding(kind, each.message, each.about, code=each.code)


def _lock_findings(
    home: HomeBranch, outcomes: Outcomes, reported: set[str]
) -> Iterator[StatusFinding]:
    """Reports the runs whose lease has lapsed, if not `reported` yet, and the locks now held."""
    for owner in {each.owner for each in lapsed_leases(home) if each.lock.startswith("routines/")}:
        if owner.id not in reported and not outcomes.run(owner.id):
            who = owner.description[0].upper() + owner.description[1:]
            yield StatusFinding("unended", f"{who} began, and never ended.", owner.id)
    for held in held_locks(home):
        yield StatusFinding("lock", f"{held.lock} is locked by {held.owner.description}.")


def _conflict_findings(memory: Snapshot) -> Iterator[StatusFinding]:
    for entry in open_conflicts(memory):
        quoted = "".join(f"\n    {line}".rstrip() for line in entry.text.splitlines()[2:40] if line)
        advice = f'Make the file right, then settle it: `mdmem amend {entry.id} "how"`.'
        yield StatusFinding("conflict", f"{entry.title}{quoted}\n  {advice}", entry.id)


def _routine_status(outcomes: Outcomes, facts: SlotFacts, missed: int) -> RoutineStatus:
    name, start = facts.routine.name, max(facts.now, done_until(facts) or facts.now)
    upcoming = next(unpaused_slots(facts.routine, facts.zone, facts.pauses, start), None)
    last = outcomes.newest(name, lambda each: each.outcome != "skipped" or each.reason == IDLE)
    pause = pause_at(facts.pauses, name, facts.now)
    return RoutineStatus(name, last, upcoming, outcomes.streak(name), missed, pause)


def _missed_slots(state: ScheduleState, facts: SlotFacts) -> tuple[int, list[StatusFinding]]:
    """Counts the slots missed since a routine's last run, and reports them."""
    name, claim, outcomes = facts.routine.name, facts.claim, state.outcomes
    newest = outcomes.newest(name, lambda each: True)
    recorded = newest if newest and newest.reason == MISSED and facts.routine.schedule else None
    count = claim.missed if claim and recorded else 0
    last = outcomes.newest(name, lambda each: each.reason != MISSED)
    if slots := state.overdue(facts, last.latest or last.started if last else None):
        message = f"{name}: {describe_missed(slots)} Is a scheduler calling `mdmem schedule tick`?"
        finding = StatusFinding("missed", message, name, code="no-tick", missed=slots)
        return count + slots.count, [finding]
    if not recorded or outcomes.is_dismissed(recorded.id):
        return count, []
    if claim and claim.missed_from:
        slots = MissedSlots(claim.missed_from, claim.slot, claim.missed)
    message = f"{name}: {recorded.detail} {until_next_run(recorded)}"
    return count, [StatusFinding("missed", message, name, recorded.id, missed=slots)]


def _claim_findings(outcomes: Outcomes, facts: SlotFacts) -> Iterator[StatusFinding]:
    """Reports a claim that is dated ahead, or whose run has not ended."""
    if not (claim := facts.claim):
        return
    name, when = facts.routine.name, f"{claim.at:%Y-%m-%d %H:%M}"
    if not facts.valid_claim:
        if facts.routine.schedule and not outcomes.is_dismissed(claim.run):
            message = (
                f"{name}: the clock of {claim.host or 'the last tick'} said {when}, which is still "
                "to come by this one. Set the wrong one right. Slots that have not run stay due."
            )
            advice = f" {until_next_run(facts.ended)}" if facts.ended else ""
            yield StatusFinding("clock", message + advice, name)
    elif not claim.missed and not facts.ended:
        began = f"Run {claim.run} of {name} began on {claim.host} at {when}"
        if facts.has_vanished:
            yield StatusFinding("unended", f"{began}, and never ended.", claim.run)
        else:
            yield StatusFinding("running", f"{began}, and has not ended yet.", claim.run)


def _budget(memory: Snapshot, routines: list[Routine]) -> Budget:
    tokens = memory.config.budget
    requests = [reading_for(each, tokens) for each in routines] or [ContextRequest(tokens)]
    uncut = max(sum(uncut_tokens(memory, each).values()) for each in requests)
    contexts = (run.context_tokens for run in islice(newest_runs(memory), 20))
    return Budget(tokens, uncut, next(filter(None, contexts), None))


def _budget_findings(budget: Budget) -> Iterator[StatusFinding]:
    if budget.uncut > budget.tokens * _NEARLY_FULL:
        message = (
            f"The rules and state take {budget.uncut:,} of the budget's {budget.tokens:,} tokens, "
            "and runs fail once they don't fit. Shorten them, or raise `budget`."
        )
        yield StatusFinding("budget", message)
