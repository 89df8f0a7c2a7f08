"""Takes a run up to its prompt, whoever starts its agent: its checks, locks and context."""

import datetime as dt
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mdmem import clock
from mdmem.config.model import Spend
from mdmem.errors import MdmemError, listed
from mdmem.harness.turn import Failure
from mdmem.harness_index import INSTRUCTIONS
from mdmem.recall.context.build import Context, build_context
from mdmem.routines.calendars import CALENDARS
from mdmem.routines.pauses import pause_at, read_pauses
from mdmem.routines.routine import Routine
from mdmem.run.context_request import in_parts
from mdmem.run.failures import RunFailedError, lock_failure
from mdmem.run.ledger.entries import CHANGED, CLOSED, NOTHING_NEW, PAUSED
from mdmem.run.ledger.given import Given
from mdmem.run.packs.base import pack_variables, packs_of
from mdmem.run.packs.task import NothingNewError
from mdmem.run.prompt import act_prompt, briefed_reading, hash_of, task_prompt
from mdmem.run.recovery import is_unrecovered
from mdmem.run.start import ActiveRun, RunRequest
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.lock_set import LockedError
from mdmem.store.write.pending.backups import backups_elsewhere
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.save import sync

_FILES_NAMED = 15
_PRECHECK = "what the routine's precheck printed"


class AgentInput(NamedTuple):
    """Holds a run's prompt, and the parts of it that a repair turn is shown again."""

    prompt: str
    context: Context
    texts: Mapping[str, str]
    """See `TaskInput.texts`."""
    dollars: float | None = None
    """What the caps leave for the run, if there are any."""


def read_phase(run: ActiveRun, loaded: Snapshot, request: RunRequest) -> AgentInput:
    """Builds a run's prompt and its workspace, or raises `RunFailedError`.

    `loaded` is the memory from which its routine was loaded, before any wait for the locks.
    """
    home, state = run.saver.home, run.saver.state
    facts = {} if request.force else _check_calendar(run.routine, request.slot, state.started)
    has_own_scheduler = state.is_self_started or request.in_process  # Which knows of no pause.
    if has_own_scheduler and not request.force:
        _check_pause(loaded, run.routine, state.started)
    _check_variables(run.routine)
    _take_locks(run)
    memory = sync(home, is_fetched=run.saver.locks.is_fetched).snapshot
    if _definition(memory, run.routine) != _definition(loaded, run.routine):
        detail = f"{run.routine.path} or its agent's settings changed while the run waited."
        raise RunFailedError(Failure(CHANGED, detail))
    waiting = waiting_memory(home, memory)
    facts |= waiting
    state.add_notes(*waiting.values())
    if loaded.config.packs and not run.routine.scope:  # A pack's facts are the whole memory's.
        facts |= _prepare_packs(run, loaded)
        memory = latest(home)
    state.run = replace(state.run, started=clock.now(memory.config.timezone).replace(microsecond=0))
    return _read_if_wanted(run, within(memory, run.routine.scope), facts, request.force)


def _read_if_wanted(
    run: ActiveRun, memory: Snapshot, facts: Mapping[str, str], force: bool
) -> AgentInput:
    """Goes on only if there is work and money. The packs have had their turn, whatever comes."""
    routine, repo, now, dollars = run.routine, run.saver.home.repo, run.saver.state.started, None
    if not (routine.only_if or routine.precheck or memory.config.spend != Spend()):
        return _read(run, memory, facts)
    from mdmem.run import gates

    if routine.only_if and not force:
        gates.check_conditions(repo, memory, routine, now)
    if memory.config.spend != Spend():  # First, since a precheck may mark what it finds as seen.
        dollars = gates.check_spending(repo.state_dir, memory, now.date())
    if routine.precheck:
        withheld = pack_variables(memory.config).difference(routine.pass_env)
        if printed := gates.run_precheck(run, withheld, force):
            facts = {**facts, _PRECHECK: printed}
    return _read(run, memory, facts)._replace(dollars=dollars)


def _check_pause(memory: Snapshot, routine: Routine, now: dt.datetime) -> None:
    if pause := pause_at(read_pauses(memory), routine.name, now):
        raise RunFailedError(
            Failure(PAUSED, f"The owner has paused it {pause.how_long}. Do nothing.")
        )


def _check_calendar(routine: Routine, slot: dt.datetime | None, now: dt.datetime) -> dict[str, str]:
    """Skips a run on a day that its calendar is closed. Gives the facts for the prompt."""
    if not routine.calendar:
        return {}
    calendar = CALENDARS[routine.calendar]
    if closed := calendar.why_closed(slot or now):
        raise RunFailedError(Failure(CLOSED, closed))
    return {"today": notice} if (notice := calendar.notice(now)) else {}


def _check_variables(routine: Routine) -> None:
    if missing := [name for name in routine.needs if not os.environ.get(name, "").strip()]:
        detail = f"The routine needs {', '.join(missing)}. Set that where mdmem runs."
        raise RunFailedError(Failure("missing-variable", detail))


def _take_locks(run: ActiveRun) -> None:
    locks = run.saver.locks
    try:
        locks.acquire(run.routine.timeout, partial(is_unrecovered, run.saver.home))
    except LockedError as error:
        raise RunFailedError(Failure("locked", str(error))) from None
    run.saver.state.leased = list(locks.leased)
    if failure := lock_failure(locks.lost(ask_remote=False)):
        raise RunFailedError(failure)


def _prepare_packs(run: ActiveRun, memory: Snapshot) -> dict[str, str]:
    """Lets each pack get ready for the run. Gives their facts for the prompt."""
    saver, facts = run.saver, dict[str, str]()
    for pack in packs_of(memory.config):
        try:
            briefing = pack.prepare(saver.home, saver.policy(), run.routine)
        except MdmemError as error:
            raise RunFailedError(Failure("not-ready", str(error))) from None
        facts |= briefing.facts
        saver.state.add_notes(*briefing.notes)
        saver.state.needs_owner |= briefing.needs_owner
    return facts


def _read(run: ActiveRun, memory: Snapshot, facts: Mapping[str, str]) -> AgentInput:
    """Builds the context, the workspace and the prompt, and notes them for the ledger."""
    repo, state, routine = run.saver.home.repo, run.saver.state, run.routine
    now, budget = state.started, memory.config.budget
    if run.saver.locks.note:  # A run that is skipped has no use for its locks.
        state.add_notes(run.saver.locks.note)
    try:
        brief = run.task.brief(memory, repo.state_dir)
        request = briefed_reading(repo, memory, routine, brief)._replace(today=now.date())
        if state.is_self_started:
            task = task_prompt(routine, now, facts, "a run", brief.texts)
            request = in_parts(request, memory, beside=len(task))
        context, picked = build_context(repo.state_dir, memory, request, run.progress)
    except NothingNewError as error:
        raise RunFailedError(Failure(NOTHING_NEW, str(error))) from None
    except MdmemError as error:
        raise RunFailedError(Failure("unreadable", str(error))) from None
    run.saver.source.open(memory, fake_origin=_tells_to_use_git(memory, routine))
    self_started_id = state.id if state.is_self_started else None
    prompt = act_prompt(context, routine, now, facts, self_started_id, brief.texts)
    # It may be someone's mail, which only the agent may choose to put in git.
    recorded = {about: "[not kept]" if about == _PRECHECK else facts[about] for about in facts}
    state.run = replace(
        state.run,
        base=memory.commit,
        prompt_hash=hash_of(prompt),
        context_tokens=context.tokens + budget - request.budget,
        shown=_counted(context.shown),
        left_out=_counted({each.path: each.entries for each in context.omitted}),
        picked=picked,
        given=Given(recorded, run.task.recipe).encode(),
    )
    state.add_notes(*context.warnings)
    run.progress(f"read: {state.run.context_tokens:,} of {budget:,} tokens")
    return AgentInput(prompt, context, brief.texts)


def waiting_memory(home: HomeBranch, memory: Snapshot) -> dict[str, str]:
    """Gives the fact that a run is told if earlier saves wait on other branches of the remote."""
    if not (backups := backups_elsewhere(home, memory.commit)):
        return {}
    return {
        "memory that is missing here": (
            f"Earlier saves could not be pushed to {home.name}, and wait on the remote's "
            f"{listed([each.branch for each in backups])}. This run does not see them, so what it "
            "reads may be out of date. The owner brings them in with `mdmem rescue --apply`."
        )
    }


def _definition(memory: Snapshot, routine: Routine) -> tuple[object, ...]:
    """Gives all that says what a routine does, and which agent does it with what permissions."""
    config = memory.config_or_default()
    agent = (config.harness, config.command, config.model, config.args, config.allow)
    return memory.read(routine.path), config.routines, *agent


def _counted(files: Mapping[str, int | None]) -> str | None:
    named = [f"{path} ({count:,})" if count else path for path, count in files.items()]
    more = [f"{len(named) - _FILES_NAMED:,} more files"] if len(named) > _FILES_NAMED else []
    return "; ".join([*named[:_FILES_NAMED], *more]) or None


def _tells_to_use_git(memory: Snapshot, routine: Routine) -> bool:
    """Tells whether the prompts are from before mdmem, and have the agent push for itself."""
    paths = (routine.path, *routine.skills, *INSTRUCTIONS)
    texts = ((memory.read(path) or b"").replace(b"\0", b"") for path in paths)
    return any(
        re.search(rb"\bgit (?:commit|push|pull|fetch)\b|\b(?i:commit (?:and|&|\+) push)", each)
        for each in texts
    )
