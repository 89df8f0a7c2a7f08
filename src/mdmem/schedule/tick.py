"""One tick: runs what is due, each slot once however many machines see it."""

import datetime as dt
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from mdmem import clock
from mdmem.errors import MdmemError, UsageError, did_you_mean
from mdmem.run.agent import REPAIR_TIMEOUT, choose_agent
from mdmem.run.ledger import VANISHED, Run, amend_run, record_run
from mdmem.run.notify import addresses, is_owing, owe, send_owed
from mdmem.run.opening import Occasion
from mdmem.run.routine import Routine
from mdmem.run.runner import run_routine
from mdmem.schedule.agenda import Agenda, Due, Missed, since_last_success, watch
from mdmem.schedule.alerts import UNSTARTED, Remark, alert
from mdmem.schedule.claims import Claim, put_claims
from mdmem.schedule.heartbeat import beat, heartbeat_url
from mdmem.schedule.slots import read_timetable
from mdmem.store.history import ROUTINE, RUN
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.store.stage import Stage, new_id
from mdmem.store.write import save_or_fail, sync
from mdmem.system import host_name

MISSED = "missed"

_SLACK = 900  # Seconds for a run's reading and saving.
_RETRY_PAUSE = 10


@dataclass(slots=True)
class Tick:
    runs: list[Run] = field(default_factory=list)
    """Those that it ran, and those that it recorded as missed or lost."""
    running: list[str] = field(default_factory=list)
    """The routines whose latest slot is claimed, and has not ended."""
    problems: list[str] = field(default_factory=list)

    @property
    def has_failed(self) -> bool:
        last = {run.routine: run.outcome for run in self.runs}
        return bool(self.problems) or "failed" in last.values()


def tick(home: Home, only: Sequence[str], progress: Callable[[str], None]) -> Tick:
    """The earliest slot goes first. `only` limits it to some routines."""
    memory, done = sync(home).snapshot, Tick()
    try:
        routines, broken = read_timetable(memory)
        agenda = Agenda(home, memory, now := clock.now().replace(microsecond=0))
    except MdmemError as error:
        alert(home, [Remark("config", str(error))], lambda kind, about: False)
        raise
    known = [*(each.name for each in routines), *broken]
    for name in (each for each in only if each not in known):
        raise UsageError(f"There is no routine {name!r}. {did_you_mean(name, known)}")
    problems = [
        Remark("routine", why, name) for name, why in broken.items() if name in (only or known)
    ]
    watched = watch(home, {each.name: agenda.signature(each) for each in routines}, now)
    chosen = [each for each in routines if each.schedule and each.name in (only or known)]
    dues = {each: agenda.due(each, watched.get(each.name)) for each in chosen}
    done.running += [routine.name for routine, due in dues.items() if due.is_running]
    for routine in sorted(filter(dues.__getitem__, dues), key=lambda each: dues[each].slot or now):
        try:
            _deal_with(home, routine, watched.get(routine.name), done, progress)
        except MdmemError as error:
            problems.append(Remark(UNSTARTED, f"{routine.name} was not run. {error}", routine.name))
    done.problems += [each.message for each in problems]
    if home.obstacle and not problems:
        done.problems.append(f"No slot can be claimed, because {home.obstacle}.")
    _tell(home, done, problems, chosen, only)
    return done


def _tell(
    home: Home, done: Tick, problems: list[Remark], chosen: list[Routine], only: Sequence[str]
) -> None:
    """A routine that can't start has no run to send word of it."""
    started = {run.routine for run in done.runs if run.reason != MISSED}

    def was_checked(kind: str, about: str) -> bool:
        if kind == UNSTARTED:
            return about in started
        return kind == "config" or (kind == "routine" and (not only or about in only))

    alert(home, problems, was_checked)
    home.warnings += send_owed(home.repo)
    if heartbeat_url() and not done.has_failed and not is_owing(home.repo):
        streaks = since_last_success(latest(home), chosen).values()
        if not any(run.outcome == "failed" for runs in streaks for run in runs):
            home.warnings += beat()


def _deal_with(
    home: Home,
    routine: Routine,
    watched_since: dt.datetime | None,
    done: Tick,
    progress: Callable[[str], None],
) -> None:
    while True:
        now = clock.now().replace(microsecond=0)
        occasion, recorded = Occasion(), list[Run]()
        saved = save_or_fail(home, _Claiming(home, routine, now, watched_since, occasion, recorded))
        done.runs += recorded
        for run in recorded:
            if addresses() and not (run.reason == MISSED and run.notes):
                owe(home.repo, run)
        due = saved.value
        done.running += [routine.name] * due.is_running
        if not due.slot:
            return
        progress(
            f"{routine.name}: the slot of {due.slot:%Y-%m-%d %H:%M}"
            + f", try {due.attempt}" * (due.attempt > 1)
        )
        agent = choose_agent(saved.snapshot.config, routine, None, None, None)
        run = run_routine(
            home, saved.snapshot, routine, agent, replace(occasion, slot=due.slot), progress
        )
        done.runs.append(run)
        if run.outcome != "failed" or due.attempt > routine.retries:
            return
        time.sleep(0 if clock.is_set() else _RETRY_PAUSE * due.attempt)


@dataclass(frozen=True, slots=True)
class _Claiming:
    """The plan of the save that claims a slot. If another got there first, it stages nothing."""

    home: Home
    routine: Routine
    now: dt.datetime
    watched_since: dt.datetime | None
    occasion: Occasion
    recorded: list[Run]

    def __call__(self, stage: Stage) -> Due:
        routine, agenda = self.routine, Agenda(self.home, stage.tip, self.now)
        due, claim = agenda.due(routine, self.watched_since), agenda.claims.get(routine.name)
        at = clock.now(stage.config.timezone).replace(microsecond=0)
        fresh = Claim(agenda.signature(routine), at, "", at, claim.first_seen if claim else at)
        self.recorded.clear()
        if due.vanished:
            self._give_up(stage, due.vanished)
        if due.missed:
            claim = self._record_missed(stage, due.missed, claim, fresh)
        if due.slot:
            try:
                choose_agent(stage.config, routine, None, None, None)
            except UsageError:
                if not self.recorded:
                    raise  # The slot stays due, in case that is put right within its grace.
                due = Due()
        if due.slot:
            # It may wait for its locks as long as it may act, and then have a repair turn.
            seconds = 2 * routine.timeout + min(routine.timeout, REPAIR_TIMEOUT) + _SLACK
            deadline = (at.astimezone(dt.UTC) + dt.timedelta(seconds=seconds)).astimezone(at.tzinfo)
            run_id = self.occasion.run_id
            claim = replace(
                fresh,
                slot=due.slot,
                run=run_id,
                host=host_name(),
                attempt=due.attempt,
                deadline=deadline,
            )
            stage.message = (
                f"{stage.subject(routine.name)}: start the slot of {due.slot:%Y-%m-%d %H:%M}"
            )
            stage.trailers = {RUN: run_id, ROUTINE: routine.name}
        if claim and (due.slot or self.recorded):
            put_claims(stage, {**agenda.claims, routine.name: claim})
        return due

    def _give_up(self, stage: Stage, claim: Claim) -> None:
        detail = (
            f"It began on {claim.host}, and that machine has gone silent. If it comes back, what "
            "the run wrote is saved then."
        )
        run = Run(
            claim.run,
            self.routine.name,
            "failed",
            VANISHED,
            detail,
            started=claim.at,
            slot=claim.slot,
        )
        self._record(stage, run)

    def _record_missed(
        self, stage: Stage, missed: Missed, claim: Claim | None, fresh: Claim
    ) -> Claim:
        """Misses in a row share the first one's entry."""
        earlier = claim if claim and claim.missed else None
        first = (earlier and earlier.missed_from) or missed.first
        count = missed.count + (earlier.missed if earlier else 0)
        detail = describe_missed(Missed(first, missed.last, count))
        run = Run(
            earlier.run if earlier else new_id(),
            self.routine.name,
            "skipped",
            MISSED,
            detail,
            started=fresh.at,
            slot=first,
        )
        if earlier:
            amend_run(stage, replace(run, started=None, slot=None))
            self.recorded.append(
                replace(run, notes=("More have been missed since it was first recorded.",))
            )
        else:
            self._record(stage, run)
        return replace(fresh, slot=missed.last, run=run.id, missed=count, missed_from=first)

    def _record(self, stage: Stage, run: Run) -> None:
        record_run(stage, run)
        stage.trailers |= {RUN: run.id, ROUTINE: run.routine}
        self.recorded.append(run)


def describe_missed(missed: Missed) -> str:
    if missed.count == 1:
        return f"The slot of {missed.first:%Y-%m-%d %H:%M} was missed."
    return (
        f"{missed.count} slots were missed, from {missed.first:%Y-%m-%d %H:%M} to "
        f"{missed.last:%Y-%m-%d %H:%M}."
    )
