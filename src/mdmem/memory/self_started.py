"""Begins and finishes a run, for an agent that started itself."""

from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import Access
from mdmem.recall.text.parts import part_of
from mdmem.routines.parse import load_routine
from mdmem.run.ledger.entries import Run
from mdmem.run.self_started import OpenRun, begin_routine, finish_routine, open_run, open_run_state
from mdmem.run.start import RunRequest


def begin(
    opened: Access, routine: str, force: bool, resume: bool, fresh_clone: bool
) -> OpenRun | Run:
    """Starts a run in this checkout, or with `resume` gives the one that is open."""
    _refuse_in_workspace(opened)
    if resume:
        _refuse_from_another_scope(opened)
        run = open_run(opened.home.repo)
        if load_routine(opened.latest(), routine).name != run.routine:
            raise UsageError(f"The open run is of {run.routine}. Name that routine.")
        return run
    memory = opened.sync().snapshot
    if fresh_clone and not opened.run:
        from mdmem.adopt.rescue.fresh_clone import catch_up

        load_routine(memory, routine)  # A wrong name changes nothing.
        catch_up(opened.home)
        memory = opened.latest()
    return begin_routine(
        opened.home, memory, load_routine(memory, routine), RunRequest(force=force)
    )


def part_of_prompt(run: OpenRun, part: int, how: str) -> str:
    """Gives as much of a prompt as a harness shows. `how` says how to get the next part."""
    piece, more = part_of(run.prompt, part, how)
    return f"{more}\n\n{piece}\n{more}" if more else piece


def finish(opened: Access, message: str) -> OpenRun | Run:
    """Ends the run in this checkout, or says what its agent still has to write."""
    _refuse_in_workspace(opened)
    _refuse_from_another_scope(opened)
    ended = finish_routine(opened.home, message)
    opened.recover()
    return ended


def _refuse_from_another_scope(opened: Access) -> None:
    state = open_run_state(opened.home.repo)
    if state and opened.scope not in (None, state.run.scope):
        raise MdmemError(f"No run is open in the scope {opened.scope}.", code="no-open-run")


def _refuse_in_workspace(opened: Access) -> None:
    if opened.in_workspace:
        raise UsageError(
            "mdmem started this run, so it needs no `begin` or `finish`. Do the routine, and end.",
            code="in-workspace",
        )
