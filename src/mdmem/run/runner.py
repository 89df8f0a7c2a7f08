"""Runs one routine: read, act, write, then notify."""

from mdmem.harness.turn import Failure
from mdmem.routines.routine import Routine
from mdmem.run.act_phase import act_phase, repair_turn
from mdmem.run.failures import RunFailedError
from mdmem.run.inbox.repeats import notice_repeats
from mdmem.run.ledger.entries import Run
from mdmem.run.notify.send import flush_queue
from mdmem.run.read_phase import read_phase
from mdmem.run.start import Agent, RunRequest, new_run, recoverable
from mdmem.run.write_phase import ExpectedWork, NeedsRepair, clear_up, write_phase
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.snapshot import Snapshot

_INTERRUPTED = Failure("interrupted", "The run was interrupted.")


def run_routine(
    home: HomeBranch, memory: Snapshot, routine: Routine, agent: Agent, request: RunRequest
) -> Run:
    """Runs a routine of `memory`, the tip that was just fetched, and gives its ledger entry."""
    run = new_run(home, memory, routine, agent, request)
    saver, interrupt = run.saver, None
    with recoverable(saver):
        try:
            given = read_phase(run, memory, request)
            reply = act_phase(run, agent, given)
            run.progress("write: checking the changes")
            expected = ExpectedWork(routine, run.task, reply.message)
            # This loops at most once: a run that has had its repair turn fails instead.
            while isinstance(result := write_phase(saver, expected, run.seconds()), NeedsRepair):
                reply = repair_turn(run, agent, given, reply, result.report)
                expected = ExpectedWork(routine, run.task, reply.message)
        except RunFailedError as error:
            result = write_phase(saver, error.failure, run.seconds(), cut_off=True)
        except KeyboardInterrupt as error:
            interrupt = error
            result = write_phase(saver, _INTERRUPTED, run.seconds(), cut_off=True)
        clear_up(saver, result)
    flush_queue(home.repo)
    notice_repeats(home, result.wrote, result.scope)
    if interrupt:
        raise interrupt
    return result
