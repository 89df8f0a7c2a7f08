"""Takes a run's changes into the write path, for the runner and for the agent's tools."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mdmem import stored
from mdmem.config.scope import is_inside
from mdmem.document.conflict import Conflict
from mdmem.document.encoding import Decoded, decode
from mdmem.document.entry import normalize_whitespace
from mdmem.errors import MdmemError, listed
from mdmem.redaction.values import Secret
from mdmem.routines.routine import routine_lock
from mdmem.run.changes.base import ChangeSource, FileChange
from mdmem.run.changes.checkout import CheckoutChanges
from mdmem.run.changes.workspace import WorkspaceChanges
from mdmem.run.state import OpenConflict, RunFolder, RunState, SavedSoFar
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.views import WorkspaceView
from mdmem.store.files.base import ContentError
from mdmem.store.git import history
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.edits import Edit, apply_edits, differ_in_words
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import SaveResult, save, save_for_later
from mdmem.store.write.transaction import Transaction

T = TypeVar("T")

PROPOSED_AT_THE_END = "is not in force. It is proposed to the owner when you end."


class RunSaver:
    """Saves for one run, under its permissions and its locks."""

    def __init__(
        self, home: HomeBranch, state: RunState, secrets: tuple[Secret, ...] | None = None
    ) -> None:
        self.home = home
        self.state = state
        self.secrets = state.secrets() if secrets is None else secrets
        """The values in the process that started the run, and their fingerprints in any other."""
        self.folder = RunFolder(home.repo, state.id)
        source = CheckoutChanges if state.is_self_started else WorkspaceChanges
        self.source: ChangeSource = source(home, state)

    @cached_property
    def locks(self) -> LockSet:
        state, owner = self.state, LockOwner(self.state.id, self.state.lock_owner)
        return LockSet(self.home, owner, state.locks, state.leased, state.deadline)

    @property
    def base(self) -> Snapshot:
        """Gives the memory as the run read it."""
        return within(self.home.repo.snapshot(self.state.run.base), self.state.run.scope)

    def policy(self) -> WritePolicy:
        """Says what the run's saves may change, and how they are checked and labelled."""
        return WritePolicy(
            may_write=self.state.may_write,
            scope=self.state.run.scope,
            proposes=self.state.proposes,
            read_only=self.state.read_only,
            secrets=self.secrets,
            read_at=self.state.run.base,
            trailers={history.RUN: self.state.id, history.ROUTINE: self.state.routine},
            validate=self._check_page if self.state.checks_pages else None,
        )

    def changes(self, so_far: SavedSoFar, *, crashed: bool = False) -> list[FileChange]:
        """Lists the agent's unsaved changes, with those that are to be proposed."""
        return self.source.changes(
            so_far, replace(self.policy(), is_proposing=True), crashed=crashed
        )

    def is_proposed(self, path: str) -> bool:
        """Tells whether the run's changes to a file wait for the owner."""
        return bool(self.state.proposes) and self.policy().waits_for_owner(self.base.config, path)

    def view(self) -> WorkspaceView:
        """Gives the latest memory with the agent's unsaved edits on top."""
        changes = self.changes(self.saved_so_far())
        edits = {each.path: (each.before, each.after) for each in changes if isinstance(each, Edit)}
        scope = self.state.run.scope
        own = {path: edit for path, edit in edits.items() if is_inside(path, scope)}
        return WorkspaceView(within(latest(self.home), scope), own)

    def save(
        self,
        plan: Callable[[Transaction], T],
        paths: Collection[str] | None = None,
        *,
        later: bool = False,
    ) -> SaveResult[T]:
        """Saves in mid-run: the agent's edits to `paths` (or to all), and what `plan` stages."""
        conflicts: list[tuple[str, Conflict]] = []

        def with_edits(transaction: Transaction) -> T:
            if lost := self._unlocked(transaction, touched, self.locks.lost_for_save):
                message = f"Nothing was saved: this run has lost its lock on {min(lost)}."
                raise MdmemError(message, code="lock-lost")
            self._apply(transaction, changes)
            value = plan(transaction)
            self.source.before_commit(transaction, changes)
            # They are the repair turn's to settle. Only what it leaves goes into the repo.
            conflicts[:], transaction.report.conflicts = transaction.report.conflicts, []
            return value

        with self.home.repo.write_lock():
            so_far = self.saved_so_far()
            changes = [each for each in self.changes(so_far) if paths is None or each.path in paths]
            if waiting := [each.path for each in changes if self.is_proposed(each.path)]:
                self.home.reporter.warn(f"Your change to {listed(waiting)} {PROPOSED_AT_THE_END}")
            changes = [each for each in changes if each.path not in waiting]
            named = (path for path in paths or () if not self.is_proposed(path))
            touched = {*named, *(change.path for change in changes)}
            tried = [*so_far.tried, *(change.path for change in changes)]
            if changes:
                self._record(replace(so_far, tried=tried))
            saved = (save_for_later if later else save)(self.home, with_edits, self.policy())
            saved.report.conflicts = conflicts
            if conflicts:
                so_far.conflicts += [
                    OpenConflict(path, each, _count_versions(saved.snapshot.read(path), each))
                    for path, each in conflicts
                ]
                self._record(replace(so_far, tried=tried))
            self.source.after_save(saved, changes, touched, so_far)
            so_far.wrote = sorted({*so_far.wrote, *saved.report.wrote})
            so_far.notes += [note for note in saved.report.notes if note not in so_far.notes]
            self._record(so_far)
        return saved

    def apply_last_changes(
        self,
        transaction: Transaction,
        changes: list[FileChange],
        so_far: SavedSoFar,
        lost_locks: Callable[[], set[str]],
        *,
        crashed: bool,
    ) -> None:
        """Stages a run's last changes, and adds its earlier saves to the transaction's report."""
        proposed = [e for e in changes if isinstance(e, Edit) and self.is_proposed(e.path)]
        changes = [each for each in changes if not any(each is other for other in proposed)]
        paths = [change.path for change in changes]
        self._apply(transaction, changes, self._unlocked(transaction, paths, lost_locks))
        if proposed:
            from mdmem.run.inbox.proposals import propose

            propose(self.home.repo, transaction, self.base, proposed, self.state.run.message)
        report = transaction.report
        report.wrote.update(so_far.wrote)
        report.wrote -= {path for path in so_far.wrote if self._is_undone(path)}
        earlier = (note for note in so_far.notes if note not in report.notes)
        report.notes = dict.fromkeys(earlier, "earlier-save") | report.notes
        report.conflicts += [each[:2] for each in so_far.conflicts if _is_open(transaction, each)]
        if not crashed:
            self.source.complete_report(transaction)

    def saved_so_far(self) -> SavedSoFar:
        """Reads what the run has saved. Without that record, its edits are merged a second time."""
        file = self.folder.progress_file
        return stored.read_or_set_aside(file, SavedSoFar, self.home.reporter) or SavedSoFar()

    def _record(self, so_far: SavedSoFar) -> None:
        stored.write_record(self.folder.progress_file, so_far, durable=True)

    def _apply(
        self, transaction: Transaction, changes: list[FileChange], unlocked: Collection[str] = ()
    ) -> None:
        state = self.state
        unleased = set(state.locks) - set(state.leased) if self.home.remote else set()
        apply_edits(transaction, changes, unlocked, unleased=unleased, root=Path(state.workspace))

    def _unlocked(
        self, transaction: Transaction, paths: Collection[str], lost_locks: Callable[[], set[str]]
    ) -> set[str]:
        """Finds the state files among `paths` whose locks are lost. Ask on each new tip."""
        files = {path for path in paths if transaction.config.kind_of(path) == "state"}
        if not files:
            return set()
        # Leased or not: should the commit wait, no lock guards these files meanwhile.
        transaction.trailers[history.LEASED] = "yes"
        lost = lost_locks()
        # Without its routine's lock, the run may have been replaced by another.
        own = routine_lock(self.state.routine, self.state.run.scope)
        return files if own in lost else files & lost

    def _is_undone(self, path: str) -> bool:
        """Tells whether a file that the agent rewrote and saved is back to what it was."""
        if not self.state.run.base or self.base.config.kind_of(path) == "log":
            return False
        with suppress(ContentError):
            if self.source.is_at_hand():
                return not differ_in_words(self.base.read(path), self.source.read(path))
        return False

    def _check_page(self, memory: Snapshot, before: str, after: str) -> str | None:
        # These are slow to import, and few runs check their pages.
        from mdmem.routines.parse import load_routine
        from mdmem.run.consolidation import task_of

        task = task_of(load_routine(self.base, self.state.routine))
        memory = within(memory, self.state.run.scope)
        return task.check_page(memory, self.home.repo.state_dir, before, after)


def load_saver(home: HomeBranch, folder: RunFolder) -> RunSaver:
    """Gives the saver of a run that another process started."""
    with stored.with_way_out("Edit the files in place: they are saved when the run ends."):
        return RunSaver(home, folder.state())


def _count_versions(data: bytes | None, conflict: Conflict) -> tuple[int, int]:
    """Counts how often a file has our version of a conflict, and how often theirs."""
    versions = ((decode(data or b"") or Decoded("")).text, conflict.ours, conflict.theirs)
    text, ours, theirs = (f" {normalize_whitespace(each)} " for each in versions)
    return text.count(ours), text.count(theirs)


def _is_open(transaction: Transaction, earlier: OpenConflict) -> bool:
    """Tells whether the agent has neither put its version in, nor changed the other writer's."""
    ours, theirs = _count_versions(transaction.read(earlier.path), earlier.conflict)
    return ours <= earlier.counts[0] and theirs >= earlier.counts[1]
