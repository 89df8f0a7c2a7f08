"""Saves a change. Every write to the memory takes this one path:

check kinds → redact secrets → merge onto the tip → commit → compare-and-swap → refresh the checkout
                                    ↑________ the tip moved ________|
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from mdmem.config.model import Config
from mdmem.document.encoding import was_converted
from mdmem.document.entry import Entry
from mdmem.errors import MdmemError
from mdmem.store.branch.home import BlockedError, HomeBranch, PushRefusedError
from mdmem.store.git.history import FORGETS
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.archive import logs_past_their_size, roll_over_logs
from mdmem.store.write.delivery import Start, Tries, back_up, deliver, deliver_after_refusal
from mdmem.store.write.derived_files import regenerate
from mdmem.store.write.pending import queue as pending
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.report import Report
from mdmem.store.write.save_ids import SAVE
from mdmem.store.write.transaction import Transaction, new_id

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class SaveResult(Generic[T]):
    """Holds what came of a save."""

    value: T
    """What the plan returned."""
    report: Report
    find_entry: Callable[[str, str], Entry | None]
    """Finds an entry by its log and id as this save wrote it, even if the remote refused it."""
    base: Snapshot
    """The memory that the plan saw."""
    snapshot: Snapshot
    """The memory afterwards."""
    commit: str | None
    """None if there was nothing to change."""
    undelivered: str | None = None
    """If the memory is saved only in this clone: a message that says why."""


def save(
    home: HomeBranch,
    plan: Callable[[Transaction], T],
    policy: WritePolicy | None = None,
    *,
    queue_if_blocked: bool = True,
    start: Start = "assume",
) -> SaveResult[T]:
    """Commits what `plan` puts in a transaction, and delivers it to the home branch.

    `plan` is called again, on the new tip, after each lost race. A save that can't be delivered is
    left pending. One that is worthless unless it lands now passes `queue_if_blocked=False`, and
    raises instead.
    """
    repo, tries = home.repo, Tries(home, start)
    with repo.write_lock():
        while True:
            tip = tries.next_tip()
            if not (saved := _planned(home, tip, plan, policy, is_assumed=tries.is_assumed)):
                continue
            if not (saved.commit or queue_if_blocked):
                return saved
            base, newest = saved.base.commit, saved.snapshot.commit
            try:
                if deliver(home, tip, newest, may_queue=queue_if_blocked):
                    tries.landed()
                    return saved
                if tries.is_last:
                    raise BlockedError("other writers kept moving it")
                pending.hold(repo, tip, base)
            except BlockedError as error:
                home.further_refs.clear()
                if queue_if_blocked:
                    pending.hold(repo, tip, newest)
                    return _after_block(home, saved, error)
                if tries.is_last or base == tip or not _clear_the_queue(home, error):
                    message = f"{home.name} can't be written to, because {error}."
                    raise MdmemError(message, code="branch-blocked") from None
            finally:
                home.further_refs.clear()


def save_for_later(
    home: HomeBranch, plan: Callable[[Transaction], T], policy: WritePolicy | None = None
) -> SaveResult[T]:
    """Saves in this clone, for the next save to deliver. With no remote, that is a whole save."""
    if home.remote:
        with home.repo.write_lock():
            if saved := _planned(home, tip := home.tip(), plan, policy, is_assumed=True):
                pending.hold(home.repo, tip, saved.snapshot.commit)
                return saved
    return save(home, plan, policy, start="fetch")


def sync(home: HomeBranch, *, is_fetched: bool = False) -> SaveResult[None]:
    """Catches up with the remote, and delivers what waits. It works with a broken config too."""
    start: Start = "fetched" if is_fetched else "fetch"
    return save(home, lambda transaction: None, WritePolicy(config=Config()), start=start)


def _planned(
    home: HomeBranch,
    tip: str | None,
    plan: Callable[[Transaction], T],
    policy: WritePolicy | None,
    *,
    is_assumed: bool,
) -> SaveResult[T] | None:
    """Commits a plan on `tip` and this clone's pending saves, and moves no ref.

    Only a push can prove a tip that `is_assumed`. So this gives None for what would need no push,
    such as an error, and for a rollover, which must not be left pending.
    """
    repo = home.repo
    base = pending.rebased(repo, tip)
    try:
        transaction = Transaction(repo, repo.snapshot(base), policy or WritePolicy())
        value = plan(transaction)
        if is_assumed and transaction.rolls_over and any(logs_past_their_size(transaction)):
            return None
        commit = _commit(home, transaction)
    except MdmemError:
        if is_assumed:
            return None
        raise
    if is_assumed and not commit:
        return None
    if commit and base != tip and FORGETS in transaction.trailers:
        from mdmem.store.write.pending.rebase import forgetting_first

        commit = forgetting_first(repo, tip, commit)
    report, find = transaction.report, transaction.find_entry
    return SaveResult(value, report, find, transaction.tip, repo.snapshot(commit or base), commit)


def _commit(home: HomeBranch, transaction: Transaction) -> str | None:
    transaction.record_conflicts()
    if transaction.meets_tombstones:
        from mdmem.store.write.forgotten import keep_out

        wording = keep_out(home.repo, transaction)
        if wording and wording.is_quoted_in(transaction.message):
            transaction.message = ""  # It then names the files.
    regenerate(transaction)
    # Offline, another clone might roll the same entries over.
    if transaction.rolls_over and not home.fetch_error:
        roll_over_logs(transaction)
    if not transaction.files or (tree := transaction.write_tree()) == transaction.tip.tree:
        return None
    for path, data in transaction.files.items():
        is_text = transaction.config.kind_of(path) in ("log", "state", "page", "data")
        if data and is_text and was_converted(transaction.tip.read(path) or b"", data):
            home.reporter.warn(f"{path} was in a legacy code page, and is now UTF-8.")
    if home.remote:
        transaction.trailers[SAVE] = new_id()
    return home.repo.commit(tree, transaction.tip.commit, transaction.commit_message())


def _clear_the_queue(home: HomeBranch, error: BlockedError) -> bool:
    """Delivers or sets aside the pending saves, since the remote may have refused one of them."""
    if not isinstance(error, PushRefusedError):
        return False
    sync(home)
    return not pending.waiting(home.repo, home.tip())


def _after_block(home: HomeBranch, saved: SaveResult[T], error: BlockedError) -> SaveResult[T]:
    """Completes the result of a save that is left pending."""
    if not isinstance(error, PushRefusedError):
        return replace(saved, undelivered=back_up(home, error))
    is_kept, message = deliver_after_refusal(home, saved.commit, saved.report)
    memory = pending.latest(home)
    commit = memory.commit if is_kept else None
    return replace(saved, snapshot=memory, commit=commit, undelivered=message)
