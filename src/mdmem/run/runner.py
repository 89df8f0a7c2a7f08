"""One run of a routine: read, act, write, then notify."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mdmem import clock
from mdmem.errors import MdmemError
from mdmem.harness import choose_harness
from mdmem.harness.turn import Failure, Harness, Reply
from mdmem.recall.context import BudgetError, Context, build_context
from mdmem.run.agent import lock_failure, take_turn
from mdmem.run.ending import clear_up, end_run
from mdmem.run.ledger import Run
from mdmem.run.notify import addresses, send, send_owed
from mdmem.run.prompt import act_prompt, reading_for, repair_prompt
from mdmem.run.record import Terms, workspace_path
from mdmem.run.recovery import is_unrecovered
from mdmem.run.routine import Routine, load_routine
from mdmem.run.session import Session
from mdmem.store.files import ContentError
from mdmem.store.holder import Holder
from mdmem.store.home import Home
from mdmem.store.locks import LockedError
from mdmem.store.secrets import redact, secrets_in
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Report, new_id
from mdmem.store.write import sync


class _FailedError(Exception):
    """The run can't go on. What it has written is still saved."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _RepairNeededError(Exception):
    """Stops the save, so that the agent can complete the memory first."""

    def __init__(self, report: Report) -> None:
        self.report = report


def run_routine(
    home: Home,
    memory: Snapshot,
    name: str,
    harness: str | None,
    command: str | None,
    progress: Callable[[str], None],
) -> Run:
    """Runs a routine as `memory`, the tip that was just fetched, has it."""
    routine = load_routine(memory, name)
    if harness is None and command is None:
        harness, command = memory.config.harness, memory.config.command
    runner = _Runner(home, memory, routine, choose_harness(harness, command), progress)
    interrupt = None
    with runner.recorded():
        try:
            runner.check_needs()
            context = runner.read(runner.lock())
            runner.act(context)
            run = runner.write(context)
        except _FailedError as stop:
            run = runner.fail(stop.failure)
        except KeyboardInterrupt as error:
            run, interrupt = runner.fail(Failure("interrupted", "The run was interrupted.")), error
        clear_up(runner.session, run)
    home.warnings += send_owed(home.repo)
    if interrupt:
        raise interrupt
    return run


class _Runner:
    """The phases of one run, and what they pass on to each other."""

    def __init__(
        self,
        home: Home,
        memory: Snapshot,
        routine: Routine,
        harness: Harness,
        progress: Callable[[str], None],
    ) -> None:
        self._routine, self._harness, self._progress = routine, harness, progress
        self._now = clock.now(memory.config.timezone).replace(microsecond=0)
        self._began = time.monotonic()
        self._replies: list[Reply] = []
        self._run = Run(new_id(), routine.name, started=self._now, harness=harness.name)
        terms = Terms(
            self._run.id,
            routine.name,
            self._now.isoformat(),
            harness.name,
            str(workspace_path(home.repo, self._run.id)),
            may_write=None if routine.writable is None else list(routine.writable),
            secrets=list(secrets_in(os.environ, routine.needs)),
            holder=Holder.here(self._run.id, f"run {self._run.id} of {routine.name}").description,
            locks=routine.locks(memory),
            notifies=bool(addresses()),
        )
        self.session = Session(home, terms)

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """If the run gets no further than this, the next command that writes finishes it."""
        session = self.session
        try:
            with session.home.repo.writing():
                session.record.begin(session.terms)
            yield
        except (MdmemError, OSError) as error:
            warning = f"It could not be saved yet: {redact(str(error), session.terms.secrets)}"
            for address in addresses():
                send(address, f"{self._routine.name}: failed", warning, failed=True)
            raise
        finally:
            session.locks.abandon()
            session.record.alive.release()

    def check_needs(self) -> None:
        if missing := [
            name for name in self._routine.needs if not os.environ.get(name, "").strip()
        ]:
            detail = f"The routine needs {', '.join(missing)}. Set that where mdmem runs."
            raise _FailedError(Failure("missing-variable", detail))

    def lock(self) -> Snapshot:
        """Waits its turn, and gives the memory as the run before it left it."""
        home, locks = self.session.home, self.session.locks
        try:
            locks.acquire(self._routine.timeout, partial(is_unrecovered, home), self._progress)
        except LockedError as error:
            raise _FailedError(Failure("locked", str(error))) from None
        self.session.terms.leased = locks.leased
        if failure := lock_failure(locks.lost(ask_remote=False)):
            raise _FailedError(failure)
        memory = sync(home).snapshot
        self._now = clock.now(memory.config.timezone).replace(microsecond=0)
        self._run = replace(self._run, started=self._now, notes=(locks.note,) if locks.note else ())
        return memory

    def read(self, memory: Snapshot) -> Context:
        try:
            reading = reading_for(self._routine, memory.config.budget)
            context = build_context(self.session.home.repo.private, memory, reading, self._progress)
        except (BudgetError, ContentError) as error:
            raise _FailedError(Failure("unreadable", str(error))) from None
        self.session.open_workspace(memory.commit)
        notes = (*self._run.notes, *context.warnings)
        self._run = replace(
            self._run, base=memory.commit, context_tokens=context.tokens, notes=notes
        )
        self._progress(f"read: {context.tokens:,} of {context.budget:,} tokens")
        return context

    def act(self, context: Context) -> None:
        prompt = act_prompt(context, self._routine, self._now)
        digest = hashlib.sha256(prompt.encode("utf-8", "replace")).hexdigest()
        self._run = replace(self._run, prompt_hash=digest)
        self._progress(f"act: {self._harness.name}")
        self._take_turn("act", prompt)

    def write(self, context: Context) -> Run:
        """The diff decides whether the agent wrote, never its exit code or its words."""

        def judge(report: Report) -> Failure | None:
            missing = self._routine.unwritten(report.wrote)
            if failure := lock_failure(self.session.locks.lost()):
                return failure
            if (missing or report.conflicts) and not self._run.repairs:
                raise _RepairNeededError(report)
            detail = f"Nothing was written to {', '.join(missing)}, even after a repair turn."
            return Failure("no-write", detail) if missing else None

        self._progress("write: checking the changes")
        try:
            return self._end(judge)
        except _RepairNeededError as needed:
            self._repair(context, needed.report)
        return self._end(judge)

    def fail(self, failure: Failure) -> Run:
        return self._end(lambda report: failure)

    def _repair(self, context: Context, report: Report) -> None:
        self._progress("repair: one more turn, to complete the memory")
        written = {path: self.session.workspace.added_lines(path) for path in sorted(report.wrote)}
        if report.conflicts:  # The agent has to see the other writer's version in the file.
            self.session.save(lambda stage: None)
        self._run = replace(self._run, repairs=1)
        reply = self._replies[0]
        prompt = repair_prompt(context, self._routine, self._now, reply, report, written)
        self._take_turn("repair", prompt)

    def _take_turn(self, phase: str, prompt: str) -> None:
        reply = take_turn(self.session, self._routine, self._harness, phase, prompt, self._progress)
        self._replies.append(reply)
        if reply.failure:
            raise _FailedError(reply.failure)

    def _end(self, judge: Callable[[Report], Failure | None]) -> Run:
        replies = self._replies
        run = replace(
            self._run,
            seconds=round(time.monotonic() - self._began, 2),
            message="\n\n".join(dict.fromkeys(reply.message for reply in replies if reply.message)),
            input_tokens=sum(reply.input_tokens or 0 for reply in replies) or None,
            output_tokens=sum(reply.output_tokens or 0 for reply in replies) or None,
            cost=round(sum(reply.cost or 0 for reply in replies), 6) or None,
        )
        return end_run(self.session, run, judge)
