"""Carries out the commands of the inbox: asking the owner, listing what waits, and settling it."""

from dataclasses import asdict, dataclass, replace
from functools import partial

from mdmem.document.entry import normalize_whitespace
from mdmem.errors import MdmemError, UsageError
from mdmem.forgetting.forget import Forgotten, forget
from mdmem.memory.access import Access
from mdmem.memory.notes import check_length
from mdmem.recall.text.tokens import count_tokens
from mdmem.run.inbox import items
from mdmem.run.inbox.items import InboxItem, add_item, item_to_settle, read_inbox, settle_item
from mdmem.run.inbox.proposals import apply_proposal
from mdmem.run.notify.send import announce
from mdmem.run.packs.base import packs_of
from mdmem.run.recovery import is_unrecovered
from mdmem.store.files.base import WithChanges
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction, new_id

_MOST_OPEN = 50
_LOCK_WAIT = 600


@dataclass(frozen=True, slots=True)
class Settled(InboxItem):
    """Holds an item as the owner has just settled it."""

    commit: str | None = None
    forgotten: Forgotten | None = None
    """For a request to forget that is approved, what came of that."""
    result: str = ""
    """For an order that is approved, what came of it."""

    @property
    def in_words(self) -> str:
        if self.result:
            return f"{self.id} is approved. {self.result}"
        changed = f", and {self.path} is changed" if self.state == items.APPROVED else ""
        return f"{self.id} is {self.state}{changed}. The next run is told."


def ask(opened: Access, text: str, to_forget: str | None) -> InboxItem:
    """Puts a question or a request to forget in the inbox, unless the same is open already."""
    check_length(text, "question")
    kind = items.QUESTION if to_forget is None else items.FORGET
    if to_forget is not None:  # This raises if there is nothing of that name to forget.
        planned = forget(opened.home, [to_forget], opened.path, True, opened.scope)
        is_an_entry = any(each.id == to_forget for each in planned.entries)
        to_forget = to_forget if is_an_entry else opened.path(to_forget)

    def plan(transaction: Transaction) -> tuple[InboxItem, bool]:
        waiting = items.open_items(transaction.in_scope)
        for each in (e for e in waiting if (e.kind, e.path) == (kind, to_forget)):
            if to_forget or _wording(each.text) == _wording(text):
                return each, False
        if len(waiting) >= _MOST_OPEN:
            message = f"Nothing was asked: {len(waiting)} items wait for the owner already."
            raise MdmemError(f"{message} Decide by yourself, or wait.", code="inbox-full")
        add_item(transaction, new_id(), kind, text, {"path": to_forget})
        transaction.message = "Ask the owner"
        return read_inbox(WithChanges(transaction.tip, transaction.files))[-1], True

    saved = opened.save(plan)
    item, is_new = saved.value
    if not is_new:
        opened.reporter.warn(f"That has waited since {item.date}, so it is not asked again.")
    elif not opened.run and not saved.undelivered:  # A run's own notification has it.
        announce(opened.home.repo, [item])
    return opened.delivered(saved, item)


def list_inbox(opened: Access, settled_too: bool) -> list[InboxItem]:
    """Lists the items as the home branch has them, and never as a file in the checkout says."""
    if not opened.run:
        with opened.home.fail_fast():
            opened.home.fetch()
        if error := opened.home.fetch_error:
            opened.reporter.warn(f"This may not be all that waits, because {error}.")
    return (items.current_items if settled_too else items.open_items)(opened.latest())


def settle(opened: Access, item_id: str, state: str, text: str) -> Settled:
    """Answers, approves or rejects an item. Of two machines that do so at once, one fails."""
    opened.require_owner("settle what waits for the owner")
    if text.strip() or state == items.ANSWERED:
        check_length(text, "answer")
    home, memory = opened.home, opened.sync().snapshot
    item = item_to_settle(memory, item_id, state)
    if count_tokens(text) > (most := memory.config.budget // 8):
        message = f"Nothing was saved: a run has room for an answer of {most:,} tokens. Shorten it."
        raise UsageError(message, code="too-large")
    if (item.kind, state) == (items.ORDER, items.APPROVED):
        return _place_order(opened, item)
    is_applied = (item.kind, state) == (items.PROPOSAL, items.APPROVED)
    is_state = is_applied and memory.config.kind_of(item.path or "") == "state"
    locks = LockSet(
        home,
        LockOwner.here(new_id(), f"the approval of {item.id}"),
        [item.path or ""] if is_state else [],
    )

    def plan(transaction: Transaction) -> InboxItem:
        if lost := locks.lost_for_save():
            message = f"Nothing was changed: the lock on {min(lost)} was lost. Try again."
            raise MdmemError(message, code="lock-lost")
        found = item_to_settle(transaction.tip, item_id, state)
        if is_applied:
            apply_proposal(home.repo, transaction, found)
        settle_item(transaction, found, state, text)
        after = read_inbox(WithChanges(transaction.tip, transaction.files))
        return next(each for each in after if each.id == item_id)

    try:
        locks.acquire(_LOCK_WAIT, partial(is_unrecovered, home))
        # Were it to wait in this clone, another machine could settle it the other way meanwhile.
        saved = save(home, plan, WritePolicy(config=memory.config), queue_if_blocked=False)
    finally:
        locks.release()
    done = opened.delivered(saved, Settled(**asdict(saved.value), commit=saved.commit))
    if (item.kind, state) != (items.FORGET, items.APPROVED):
        return done
    return replace(done, forgotten=forget(home, [item.path or ""], str, False, opened.scope))


def _place_order(opened: Access, item: InboxItem) -> Settled:
    """Has the pack that held an order place it, which settles the item."""
    for pack in packs_of(opened.latest().config):
        if result := pack.approve(opened.home, item.id):
            after = next(each for each in read_inbox(opened.latest()) if each.id == item.id)
            return Settled(**asdict(after), commit=opened.latest().commit, result=result)
    message = f"Nothing was changed: no pack of this memory holds {item.id}. Reject it."
    raise MdmemError(message, code="no-such-item")


def _wording(text: str) -> str:
    return normalize_whitespace(text).casefold().rstrip("?.! ")
