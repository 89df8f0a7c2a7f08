"""Starts a run: builds its state, and records it so that a crash can be recovered."""

import datetime as dt
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.harness.turn import Harness, Options
from mdmem.redaction.redact import redact, secrets_in
from mdmem.redaction.values import fingerprint
from mdmem.routines.routine import Routine
from mdmem.run.consolidation import task_of
from mdmem.run.ledger.entries import Run
from mdmem.run.ledger.given import Given
from mdmem.run.notify.send import addresses, outcomes_to_notify, send
from mdmem.run.packs.base import packs_of
from mdmem.run.packs.denied import check_denied_tools
from mdmem.run.packs.task import Task
from mdmem.run.saver import RunSaver
from mdmem.run.state import RunState, create_workspace_folder
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.transaction import new_id


class Agent(NamedTuple):
    """Pairs a harness with the model, arguments and permissions that it is started with."""

    harness: Harness
    options: Options


@dataclass(frozen=True, slots=True)
class RunRequest:
    """Says what a run is started for."""

    run_id: str = field(default_factory=new_id)
    slot: dt.datetime | None = None
    force: bool = False
    """Whether it runs even if its calendar, its conditions or a pause would skip it."""
    task: Task | None = None
    in_process: bool = False
    """Whether the caller's own code is the agent."""


@dataclass(frozen=True, slots=True)
class ActiveRun:
    """Holds what the phases of a run share, in the process that started it."""

    saver: RunSaver
    routine: Routine
    task: Task
    began: float = field(default_factory=time.monotonic)

    def progress(self, line: str) -> None:
        self.saver.home.reporter.progress(line)

    def seconds(self) -> float:
        """Gives the time since the run began."""
        return round(time.monotonic() - self.began, 2)


def new_run(
    home: HomeBranch, memory: Snapshot, routine: Routine, agent: Agent | None, request: RunRequest
) -> ActiveRun:
    """Builds a run's state. There is no `agent` to start if it is in-process or self-started."""
    memory, has_workspace = within(memory, routine.scope), bool(agent or request.in_process)
    harness = "python" if request.in_process else "self-started"
    home.repo.ensure_usable(memory)  # Else not even its failure could be recorded.
    check_denied_tools(routine, memory.config)
    config, run_id, task = memory.config, request.run_id, request.task or task_of(routine)
    secrets = secrets_in(os.environ, config, (*routine.needs, *routine.pass_env))
    read_only = (pack.read_only(config, routine) for pack in packs_of(config))
    what = f"run {run_id} of {routine.name}" + ("" if has_workspace else ", until `mdmem finish`")
    state = RunState(
        run=Run(
            run_id,
            routine.name,
            started=clock.now(config.timezone).replace(microsecond=0),
            slot=request.slot,
            scope=routine.scope,
            harness=agent.harness.name if agent else harness,
            model=agent.options.model if agent else None,
            given=Given({}, task.recipe).encode(),  # So that an early failure names its task.
        ),
        workspace=str(
            create_workspace_folder(home.repo, run_id) if has_workspace else home.repo.root
        ),
        is_self_started=not has_workspace,
        may_write=routine.writable,
        proposes=routine.proposes,
        deny=routine.deny,
        read_only={path: reason for each in read_only for path, reason in each.items()},
        checks_pages=task.checks_pages,
        generated_files=tuple(agent.harness.generated_files) if agent else (),
        fingerprints=[list(fingerprint(each)) for each in secrets],
        locks=task.locks(routine, memory),
        lock_owner=LockOwner.here(run_id, what).description,
        notifies=outcomes_to_notify(routine),
    )
    return ActiveRun(RunSaver(home, state, secrets), routine, task)


@contextmanager
def recoverable(saver: RunSaver) -> Iterator[None]:
    """Records a run on disk. If the block doesn't end it, the next command that writes does."""
    try:
        with saver.home.repo.write_lock():
            saver.folder.begin(saver.state)
        yield
    except (MdmemError, OSError) as error:
        warning = f"It could not be saved yet: {redact(str(error), saver.secrets)}"
        for address in addresses():
            send(address, f"{saver.state.routine}: failed", warning, failed=True)
        raise
    finally:
        saver.locks.abandon()
        saver.folder.alive.release()
