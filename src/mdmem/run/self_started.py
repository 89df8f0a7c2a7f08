"""Runs a routine whose agent started itself: `begin` reads, and `finish` writes."""

import datetime as dt
from contextlib import suppress
from dataclasses import dataclass, replace

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.harness.turn import Failure
from mdmem.routines.parse import load_routine
from mdmem.routines.routine import Routine
from mdmem.run.consolidation import task_of
from mdmem.run.failures import RunFailedError
from mdmem.run.inbox.repeats import notice_repeats
from mdmem.run.ledger.entries import Run
from mdmem.run.locate import open_run_file, open_run_id
from mdmem.run.notify.send import flush_queue, outcomes_to_notify
from mdmem.run.prompt import what_is_missing
from mdmem.run.read_phase import read_phase
from mdmem.run.recovery import recover
from mdmem.run.saver import RunSaver
from mdmem.run.start import RunRequest, new_run, recoverable
from mdmem.run.state import RunFolder, RunState
from mdmem.run.write_phase import ExpectedWork, NeedsRepair, clear_up, write_phase
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.agent_rules import AgentRules
from mdmem.store.changes.checkout import rules_edits
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.stored import DamagedRecordError
from mdmem.system import replace_file


@dataclass(frozen=True, slots=True)
class OpenRun:
    """Describes a run that waits for its agent."""

    id: str
    routine: str
    deadline: dt.datetime
    prompt: str
    """What the agent is to do now."""


def open_run_state(repo: Repo) -> RunState | None:
    """Reads the state of the run that is open in this checkout, if one is."""
    with suppress(FileNotFoundError, DamagedRecordError):  # Recovery ends a damaged run.
        if run_id := open_run_id(repo.checkout_state_dir):
            return RunFolder(repo, run_id).state()
    return None


def open_run(repo: Repo) -> OpenRun:
    """Gives the run that is open in this checkout, with the prompt that it got."""
    if not (state := open_run_state(repo)) or not state.deadline:
        message = "No run is open in this checkout. Begin one, which gives its first part."
        raise MdmemError(message, code="no-open-run")
    file = RunFolder(repo, state.id).path / "act.prompt"
    try:
        return _waiting(state, file.read_text("utf-8"))
    except (FileNotFoundError, UnicodeError):
        raise DamagedRecordError(
            f"The open run's prompt, {file}, is missing or damaged. Read the memory with "
            f"`mdmem context --routine {state.routine}`, and go on with the run."
        ) from None


def begin_routine(
    home: HomeBranch, memory: Snapshot, routine: Routine, request: RunRequest
) -> OpenRun | Run:
    """Takes the locks and builds the prompt. Gives the ended run if it failed before that."""
    run = new_run(home, memory, routine, None, request)
    saver, state = run.saver, run.saver.state
    with home.repo.write_lock():
        if other := open_run_state(home.repo):
            raise MdmemError(
                f"Run {other.id} of {other.routine} is open in this checkout, and there can be "
                "only one. End it with `mdmem finish`, or begin in another clone.",
                code="run-open",
            )
        replace_file(open_run_file(home.repo.checkout_state_dir), state.id.encode(), durable=True)
        saver.folder.begin(state)
    with recoverable(saver):
        try:
            prompt = read_phase(run, memory, request).prompt
        except RunFailedError as error:
            result = write_phase(saver, error.failure, None)
            clear_up(saver, result)
        else:
            (saver.folder.path / "act.prompt").write_text(prompt, "utf-8", "replace")
            with home.repo.write_lock():
                AgentRules(home).begin_run(rules_edits(home))
            state.phase, state.deadline = "act", clock.now().timestamp() + routine.timeout
            saver.locks.hold_until(state.deadline)
            saver.folder.write_state(state)
            return _waiting(state, prompt)
    flush_queue(home.repo)
    return result


def finish_routine(
    home: HomeBranch, message: str, harness: str | None = None, failure: Failure | None = None
) -> OpenRun | Run:
    """Saves and ends the open run. The first time that a write is missing, the run stays open.

    With a `failure`, its agent can't go on, so it ends as failed at once.
    """
    state = open_run_state(home.repo)
    folder = RunFolder(home.repo, state.id) if state and state.deadline else None
    if not folder or not folder.alive.acquire():
        recover(home)  # The run's record may be damaged.
        raise MdmemError(
            "No run is waiting to be finished in this checkout. One that timed out is in "
            "`mdmem runs`, and `mdmem save` saves the edits that it left.",
            code="no-open-run",
        )
    try:
        result = _finish(RunSaver(home, folder.state()), message, harness, failure)
    finally:
        folder.alive.release()
    flush_queue(home.repo)
    if isinstance(result, Run):
        notice_repeats(home, result.wrote, result.scope)
    return result


def _finish(
    saver: RunSaver, message: str, harness: str | None, failure: Failure | None
) -> OpenRun | Run:
    state, now, earlier = saver.state, clock.now(), saver.state.run.message
    routine = load_routine(saver.base, state.routine)
    message = message.strip().removeprefix(earlier).strip()  # Some give the whole turn's words.
    state.notifies = state.notifies or outcomes_to_notify(routine)
    state.run = replace(
        state.run, message=f"{earlier}\n\n{message}".strip(), harness=harness or state.run.harness
    )
    task = task_of(routine)
    task.brief(saver.base, saver.home.repo.state_dir)  # As its agent was shown.
    verdict = failure or ExpectedWork(routine, task, message)
    if not failure and now.timestamp() > state.deadline:
        detail = f"It was finished after its {routine.timeout:g} s. Raise the routine's `timeout`."
        verdict = Failure("timeout", detail)
    seconds = round((now - state.started).total_seconds(), 2)
    result = write_phase(saver, verdict, seconds, cut_off=failure is not None)
    if isinstance(result, NeedsRepair):
        saver.save(lambda transaction: None)  # The agent may never come back.
        state.phase = "repair"
        saver.folder.write_state(state)
        return _waiting(state, what_is_missing(routine, result.report))
    clear_up(saver, result)
    return result


def _waiting(state: RunState, prompt: str) -> OpenRun:
    return OpenRun(state.id, state.routine, state.times_out_at, prompt)
