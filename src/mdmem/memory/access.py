"""Opens a memory repo for one call, which a person makes or a run's agent does."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from mdmem.config.model import FORGOTTEN
from mdmem.config.scope import narrower
from mdmem.errors import MdmemError, UndeliveredError, UsageError, from_os_error
from mdmem.memory.in_process.calls import ENDED, begin_call
from mdmem.memory.scoping import SCOPE, path_in_scope
from mdmem.paths import repo_path
from mdmem.reporting import Progress, Reporter, silent
from mdmem.run.locate import (
    TOOL_IN_USE,
    chats_folder,
    enclosing_run,
    is_started_by_an_agent,
    is_under_harness,
    named_run,
    open_run_id,
)
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within

if TYPE_CHECKING:
    from mdmem.run.saver import RunSaver
    from mdmem.run.state import RunState
    from mdmem.store.files.base import FileSet
    from mdmem.store.git.snapshot import Snapshot
    from mdmem.store.write.policy import WritePolicy
    from mdmem.store.write.save import SaveResult
    from mdmem.store.write.transaction import Transaction

T = TypeVar("T")


class Access:
    """Gives one call its way to read and save, and tells the owner from a run's agent.

    Inside a run, reading sees the workspace, and saving follows the run's permissions.
    """

    def __init__(self, start: Path, root: Path, origin: Repo, run_id: str | None) -> None:
        self._start, self._run_id = start, run_id
        self._policy: WritePolicy | None = None
        self._scope = SCOPE.get()
        self.root = root
        """The top of the working copy: the checkout, or a run's workspace."""
        self._repo, self.reporter = origin, origin.reporter

    @cached_property
    def home(self) -> HomeBranch:
        (home := HomeBranch(self._repo)).fetch_if_left_out()
        return home

    @classmethod
    def without_run(cls, home: HomeBranch, policy: WritePolicy | None = None) -> Access:
        """Wraps an open branch for mdmem's own work, which is not that of any run's agent."""
        opened = cls(home.repo.root, home.repo.root, home.repo, None)
        opened.home, opened.run, opened._policy = home, None, policy
        opened.scope = None
        return opened

    @property
    def in_workspace(self) -> bool:
        """Tells whether the caller is an agent that mdmem started."""
        return bool(self._run_id)

    @property
    def in_conversation(self) -> bool:
        """Tells whether the caller is a coding agent, in a checkout where hooks have run."""
        return is_under_harness() and chats_folder(self._repo.checkout_state_dir).is_dir()

    def require_owner(self, action: str, *, scheduled: bool = False) -> None:
        """Refuses `action`, such as "free a lock", unless the caller can be the owner.

        While a run is begun in a checkout, every caller there counts as its agent. The exception is
        an action that is `scheduled`, such as a tick or a run, which must not be lost to an open
        run: it is refused only to a caller that is known to be an agent.
        """
        if self.in_workspace or is_started_by_an_agent(self._repo.state_dir):
            raise UsageError(
                f"A run can't {action}. Only the owner does that, outside a run.", code="owner-only"
            )
        if self.run and (is_under_harness() or not scheduled):
            state = self.run.state
            raise UsageError(
                f"A run can't {action}, and run {state.id} of {state.routine} is open in this "
                "checkout. If you are the owner, end it with `mdmem finish`, or wait until it "
                f"times out at {state.times_out_at:%H:%M on %Y-%m-%d}.",
                code="owner-only",
            )

    def require_tool(self, name: str) -> None:
        """Refuses a tool that the caller's routine lists under `deny`."""
        if (state := self._run_state) and name in state.deny:
            message = f"The routine {state.routine} may not use {name}. Go on without it."
            raise MdmemError(message, code="denied")

    @cached_property
    def scope(self) -> str | None:
        """Gives the folder that the call is confined to, by its caller or by its run."""
        return narrower(self._run_state.run.scope if self._run_state else None, self._scope)

    def require_whole(self) -> None:
        """Refuses work that can't keep to a scope. The owner may work beside a begun run."""
        if scope := self.scope if self.in_workspace else self._scope:
            raise UsageError(
                f"This works on the whole memory, so it can't be used in the scope {scope}. The "
                "owner can use it with no scope.",
                code="out-of-scope",
            )

    @cached_property
    def _run_state(self) -> RunState | None:
        """Reads the state of the caller's run. One that is begun here takes in no other scope."""
        if not (run_id := self._run_id or open_run_id(self._repo.checkout_state_dir)):
            return None
        from mdmem import stored
        from mdmem.run.state import RunFolder

        record = RunFolder(self._repo, run_id)
        if not (record.exists() if self._run_id else record.is_awaited()):
            return None
        with stored.with_way_out("Edit the files in place: they are saved when the run ends."):
            state = record.state()
        return state if self._run_id or self._scope in (None, state.run.scope) else None

    @cached_property
    def run(self) -> RunSaver | None:
        """Gives the saver of the caller's run: its workspace's, or one that is open here."""
        repo = self._repo
        if not (run_id := self._run_id or open_run_id(repo.checkout_state_dir)):
            return None
        from mdmem.run.state import RunFolder

        record = RunFolder(repo, run_id)
        if not self._run_id and not (self._run_state if self._scope else record.is_awaited()):
            return None
        if not record.exists():
            raise MdmemError(
                f"The run {self._run_id} has ended, so its workspace can't save.", code="run-ended"
            )
        from mdmem.run.saver import load_saver

        return load_saver(self.home, record)

    @cached_property
    def view(self) -> FileSet:
        """Gives the files that the reading commands see."""
        from mdmem.store.changes.views import CheckoutView

        if self.scope:  # Unlike a checkout, what is saved can be listed without the other scopes.
            is_runs = self.run and self.run.state.run.scope == self.scope
            return self.run.view() if self.run and is_runs else self.latest()
        return self.run.view() if self.in_workspace and self.run else CheckoutView(self.home)

    @property
    def cache(self) -> Path:
        """Gives the index's folder. A run's workspace shares its repo's."""
        return self.home.repo.state_dir

    def latest(self) -> Snapshot:
        """Gives the memory as it is saved, with the saves that are pending."""
        from mdmem.store.write.pending.queue import latest

        (memory := latest(self.home)).check_format()
        return within(memory, self.scope)

    def path(self, given: str | os.PathLike[str]) -> str:
        """Turns a caller's path into one within the repo."""
        if self.scope:
            return path_in_scope(self.root, self.scope, self.latest().config, given)
        return repo_path(self.root, self._start, given)

    def save(
        self,
        plan: Callable[[Transaction], T],
        paths: Collection[str] = (),
        *,
        recover: bool = True,
        later: bool = False,
        queue_if_blocked: bool = True,
    ) -> SaveResult[T]:
        """Saves what `plan` stages. `paths` are the files that a run's workspace is to follow.

        With `later`, it is left to the caller's next save to deliver it.
        """
        from mdmem.store.write.policy import WritePolicy
        from mdmem.store.write.save import save, save_for_later

        if recover:
            self.recover()
        if self.run:
            return self.run.save(plan, paths, later=later)
        policy = self._policy or WritePolicy(scope=self.scope)
        if later:
            return save_for_later(self.home, plan, policy)
        return save(self.home, plan, policy, queue_if_blocked=queue_if_blocked)

    def sync(self) -> SaveResult[None]:
        """Recovers dead runs, catches up with the remote, and delivers what waits."""
        from mdmem.store.write.save import sync

        self.recover()
        saved = sync(self.home)
        return replace(saved, snapshot=within(saved.snapshot, self.scope))

    def recover(self) -> None:
        """Finishes what dead runs left undone. Each command that writes starts with this."""
        state_dir = self.home.repo.state_dir
        if not self._run_id and any(any(state_dir.glob(f"{each}/*")) for each in ("live", "owed")):
            from mdmem.run.recovery import recover

            recover(self.home)

    def drop_forgotten(self) -> None:
        """Removes this clone's copies of what is forgotten, if the call has seen the branch."""
        if self.in_workspace or "home" not in vars(self):
            return
        from mdmem.store.write.pending.queue import latest

        try:
            if not latest(self.home).node(FORGOTTEN):
                return
        except (MdmemError, OSError):  # The call has reported what is wrong with the repo.
            return
        from mdmem.forgetting.local_copies import drop_local_copies

        try:
            drop_local_copies(self.home)
        except (MdmemError, OSError) as error:  # The next call tries again.
            self.reporter.warn(f"This clone may still have copies of forgotten text: {error}")

    def delivered(self, saved: SaveResult[Any], result: T) -> T:
        """Passes a save's notes on, and gives `result`. Raises if the save is still pending."""
        self.reporter.warn(*saved.report.notes)
        if saved.undelivered:
            raise UndeliveredError(saved.undelivered, result)
        return result


@contextmanager
def access(start: Path, progress: Progress = silent, *, in_scope: bool = False) -> Iterator[Access]:
    """Opens the repo for one call. At its end, warnings go to the `mdmem` logger.

    Under a scope it refuses, unless the call says that it can work `in_scope`: that it shows only
    what it reads through `view` and `latest`, and writes only through `save`.
    """
    reporter = Reporter(progress)
    with explaining_os_errors(), ExitStack() as stack:
        stack.callback(begin_call(start))
        if run := enclosing_run(start):
            repo = stack.enter_context(Repo(run.origin, reporter=reporter))
            opened = Access(start, run.workspace, repo, run.run_id)
        elif start.name == "workspace" and not start.parent.exists():
            raise MdmemError(ENDED, code="run-ended")
        else:
            repo = stack.enter_context(Repo(start, reporter=reporter))
            opened = Access(start, repo.root, repo, named_run(repo.state_dir))
        stack.callback(reporter.flush)
        if not repo.state_dir.exists() and repo.head().node(FORGOTTEN):
            from mdmem.forgetting.local_copies import note_new_clone

            note_new_clone(repo)
        if not in_scope:
            opened.require_whole()
        if tool := TOOL_IN_USE.get():
            opened.require_tool(tool)
        try:
            yield opened
        finally:
            opened.drop_forgotten()


def root_for_owner(start: Path, action: str, *, scheduled: bool = False) -> Path:
    """Refuses `action` to a run, and gives the repo's top folder. For servers and other set-up."""
    with access(start) as opened:
        opened.require_owner(action, scheduled=scheduled)
        return opened.root


@contextmanager
def explaining_os_errors() -> Iterator[None]:
    """Turns an error of the system into one of mdmem's, which says what to do."""
    try:
        yield
    except BrokenPipeError:  # Whoever reads the output has gone, which is no failure to report.
        raise
    except OSError as error:
        raise from_os_error(error) from error
