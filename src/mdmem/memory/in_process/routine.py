"""Runs a routine whose agent is the caller's own code, in a `with` block."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from mdmem.errors import MdmemError, NotStartedError
from mdmem.harness.turn import Failure
from mdmem.memory.access import access
from mdmem.memory.in_process.calls import OpenCalls, counting_calls
from mdmem.reporting import Progress
from mdmem.routines.parse import load_routine
from mdmem.run.failures import RunFailedError
from mdmem.run.inbox.repeats import notice_repeats
from mdmem.run.ledger.entries import Run
from mdmem.run.locate import Pointer, point_to_run
from mdmem.run.notify.send import flush_queue
from mdmem.run.read_phase import read_phase
from mdmem.run.start import ActiveRun, RunRequest, new_run, recoverable
from mdmem.run.write_phase import ExpectedWork, clear_up, write_phase
from mdmem.store.write.edits import Edit

M = TypeVar("M")


class RoutineBlock(Generic[M]):
    """Describes a run whose agent is the code in a `with` block."""

    def __init__(self, run_id: str, prompt: str, workspace: Path, memory: M) -> None:
        self.id = run_id
        self.prompt = prompt
        """The context and the task, as any agent would get them."""
        self.memory = memory
        """Reads and writes for this run. A write through any other memory is no part of it."""
        self.message = ""
        """Set it to what the owner is to be told."""
        self.cost: float | None = None
        """Set it to the US dollars that the run has cost, for the ledger and the caps."""
        self._workspace = workspace
        self._result: Run | None = None

    @property
    def result(self) -> Run:
        """Gives the run as the ledger has it, once the block has ended."""
        if not self._result:
            raise MdmemError("The run has no result yet. Read it after the block.", code="run-open")
        return self._result

    def missing(self) -> list[str]:
        """Lists what the routine has to write, and has not written yet."""
        with access(self._workspace, in_scope=True) as opened:
            if not (saver := opened.run):
                raise MdmemError("The run has ended.", code="run-ended")
            so_far, routine = saver.saved_so_far(), load_routine(saver.base, saver.state.routine)
            edited = (each.path for each in saver.changes(so_far) if isinstance(each, Edit))
            return routine.unwritten({*so_far.wrote, *edited})


@contextmanager
def as_agent(
    folder: Path,
    progress: Progress,
    name: str,
    force: bool,
    open_memory: Callable[[Path, str | None], M],
) -> Iterator[RoutineBlock[M]]:
    """Reads before the block, and writes and notifies after it. An exception fails the run."""
    raised, block = None, None
    with access(folder, progress, in_scope=True) as opened:
        opened.require_owner("start another run of the same memory", scheduled=True)
        home, memory = opened.home, opened.sync().snapshot
        request = RunRequest(force=force, in_process=True)
        run = new_run(home, memory, load_routine(memory, name), None, request)
        with recoverable(run.saver), counting_calls(Path(run.saver.state.workspace)) as calls:
            try:
                block = _begin(run, read_phase(run, memory, request).prompt, open_memory)
            except RunFailedError as error:
                result = write_phase(run.saver, error.failure, run.seconds())
            else:
                opened.reporter.flush()
                try:
                    yield block
                except BaseException as error:  # The caller's own, which is not to be reworded.
                    raised = error
                result = block._result = _end(run, block, raised, calls)
            clear_up(run.saver, result)
        flush_queue(home.repo)
        notice_repeats(home, result.wrote, result.scope)
    if raised:
        raise raised
    if not block:
        raise NotStartedError(f"{name} was not started: {result.verdict}. {result.detail}", result)


def _begin(
    run: ActiveRun, prompt: str, open_memory: Callable[[Path, str | None], M]
) -> RoutineBlock[M]:
    saver, state = run.saver, run.saver.state
    workspace = Path(state.workspace)
    state.phase, state.run = "act", replace(state.run, read_seconds=run.seconds())
    (saver.folder.path / "act.prompt").write_text(prompt, "utf-8", "replace")
    saver.folder.write_state(state)
    point_to_run(Pointer(workspace, saver.home.repo.root, state.id, ()))
    return RoutineBlock(state.id, prompt, workspace, open_memory(workspace, state.run.scope))


def _end(
    run: ActiveRun, block: RoutineBlock[M], raised: BaseException | None, calls: OpenCalls
) -> Run:
    state, routine, message = run.saver.state, run.routine, str(block.message or "")
    seconds = round(run.seconds() - (state.run.read_seconds or 0), 2)
    calls.close()
    cost = _dollars(block.cost)
    state.run = replace(
        state.run,
        message=message,
        act_seconds=seconds,
        cost=cost,
        cost_source="harness" if cost else None,
    )
    verdict: Failure | ExpectedWork = ExpectedWork(routine, run.task, message, may_repair=False)
    if isinstance(raised, Exception):
        verdict = Failure("exception", f"The agent raised {type(raised).__name__}: {raised}")
    elif raised:
        verdict = Failure("interrupted", "The run was interrupted.")
    elif seconds > routine.timeout:
        detail = f"It ended after its {routine.timeout:g} s. Raise the routine's `timeout`."
        verdict = Failure("timeout", detail)
    result = write_phase(run.saver, verdict, run.seconds(), cut_off=raised is not None)
    assert isinstance(result, Run)
    return result


def _dollars(given: float | None) -> float | None:
    """Reads the caller's figure. One that is no cost is unknown, and does not fail the run."""
    with suppress(TypeError, ValueError):
        if 0 < (cost := float(given or 0)) < math.inf:
            return cost
    return None
