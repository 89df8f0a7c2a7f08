"""Writes and reads `runs/inbox.md`: an entry for each item, and an amendment that settles it.

An agent's or the owner's text is quoted line by line, so that none of it can pass for a field.
"""

import datetime as dt
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from mdmem import clock
from mdmem.config.model import INBOX
from mdmem.document.encoding import replace_invalid
from mdmem.document.entry import Entry, Marker, derive_id
from mdmem.document.log.escape import as_one_line, clean
from mdmem.document.log.format import Draft
from mdmem.document.quotations import BLANK
from mdmem.errors import MdmemError, UsageError, clipped
from mdmem.store.files.base import FileSet
from mdmem.store.files.tombstones import Tombstones, path_id
from mdmem.store.git.history import ROUTINE, RUN
from mdmem.store.write.transaction import Transaction

QUESTION, PROPOSAL, FORGET, REPEAT, ORDER = "question", "proposal", "forget", "repeat", "order"
"""The kinds of item. A later release may add others."""
OPEN, ANSWERED, APPROVED, REJECTED, EXPIRED = "open", "answered", "approved", "rejected", "expired"

_PREAMBLE = (
    b"# Inbox\n\nWhat waits for the owner. `mdmem inbox` lists it. Only mdmem writes here.\n"
)
_TITLES = {
    QUESTION: "Question",
    PROPOSAL: "Proposal",
    FORGET: "Request to forget",
    REPEAT: "Repeated lesson",
    ORDER: "Held order",
}
_HOW = {
    QUESTION: '`mdmem answer {0} "TEXT"`',
    PROPOSAL: '`mdmem approve {0}` or `mdmem reject {0} "WHY"`',
    FORGET: "`mdmem forget {1}` shows what would go, and asks. Or `mdmem reject {0}`",
    REPEAT: '`mdmem answer {0} "WHAT TO DO"` or `mdmem reject {0}`',
    ORDER: '`mdmem approve {0}` or `mdmem reject {0} "WHY"`',
}
_VERBS = {
    **dict.fromkeys((QUESTION, REPEAT), (ANSWERED, REJECTED)),
    **dict.fromkeys((PROPOSAL, FORGET, ORDER), (APPROVED, REJECTED)),
}


@dataclass(frozen=True, slots=True)
class InboxItem:
    """Describes one thing that waits for the owner, or has been settled."""

    id: str
    kind: str
    """`question`, `proposal`, `forget`, `repeat` or `order`."""
    text: str
    """For a proposal, its diff."""
    date: dt.date | None = None
    routine: str | None = None
    run: str | None = None
    path: str | None = None
    """The file of a proposal, or the id or the path that is to be forgotten."""
    state: str = OPEN
    """`open`, `answered`, `approved`, `rejected` or `expired`."""
    reply: str = ""
    """The owner's answer or reason."""
    settled: dt.date | None = None
    why: str = ""
    """For a proposal, the start of its run's last message."""
    base: str | None = None
    """For a proposal, the commit whose version of the file the agent edited."""
    expires: dt.datetime | None = None
    """For an order, when it can no longer be approved."""
    scope: str | None = None
    """The scope that it was asked in."""

    @property
    def summary(self) -> str:
        """Says in one line what the item is."""
        return f"{self.label} {self.id}: {self.gist}"

    @property
    def label(self) -> str:
        return _TITLES.get(self.kind, self.kind)

    @property
    def takes_an_answer(self) -> bool:
        return ANSWERED in _VERBS.get(self.kind, ())

    @property
    def gist(self) -> str:
        words = clipped(" ".join(self.text.split()), 1000)
        if self.kind == PROPOSAL:
            added, removed = (len(re.findall(f"(?m)^[{sign}] ", self.text)) for sign in "+-")
            words = f"a change to {self.path} (+{added} -{removed} lines)"
        elif self.kind == FORGET:
            words = f"{self.path}, because: {words}"
        return words

    @property
    def how_to_settle(self) -> str:
        commands = _HOW.get(self.kind, "Upgrade mdmem to settle it")
        by = f", before {self.expires.isoformat(' ', 'minutes')}" if self.expires else ""
        return commands.format(self.id, shlex.quote(self.path or "")) + f"{by}."


def read_inbox(memory: FileSet) -> list[InboxItem]:
    """Lists every item, oldest first."""
    entries = memory.log(INBOX).entries() if memory.read(INBOX) else []
    gone = Tombstones(memory)
    return [item for each in entries if not each.amends and (item := item_in(each, gone))]


def has_expired(item: InboxItem) -> bool:
    """Tells whether an item's time is up, though the inbox still has it as open."""
    return bool(item.state == OPEN and item.expires and item.expires <= clock.now())


def current_items(memory: FileSet) -> list[InboxItem]:
    """Lists every item in the state that it has by now."""
    return [replace(e, state=EXPIRED) if has_expired(e) else e for e in read_inbox(memory)]


def open_items(memory: FileSet) -> list[InboxItem]:
    return [each for each in current_items(memory) if each.state == OPEN]


def item_to_settle(memory: FileSet, item_id: str, state: str) -> InboxItem:
    """Finds an item that can be settled in this way, and raises if there is none."""
    item = next((each for each in current_items(memory) if each.id == item_id), None)
    if not item:
        message = f"The inbox has no item {item_id!r}. `mdmem inbox` lists them."
        raise MdmemError(message, code="no-such-item")
    if item.state != OPEN:
        when = f" on {item.settled}" if item.settled else ""
        how = "has expired" if item.state == EXPIRED else f"was {item.state} already{when}"
        raise MdmemError(f"Nothing was changed: {item.id} {how}.", code="settled-already")
    if state not in _VERBS.get(item.kind, ()):
        message = f"Nothing was changed: {item.id} can't be {state}. {item.how_to_settle}"
        raise UsageError(message, code="wrong-verb")
    return item


def item_in(entry: Entry, gone: Tombstones) -> InboxItem | None:
    """Builds the item that an entry and its amendments record."""
    values = fields_in(entry)
    if not (kind := values.get("kind")):
        return None
    text, path = quoted_in(entry), values.get("path")
    if kind == PROPOSAL:
        text = "\n".join(text.split("\n")[1:-1])  # Less its fence.
    facts = (entry.id, kind, text, entry.date, values.get("routine"), values.get("run"), path)
    item = InboxItem(*facts, why=values.get("why", ""), base=values.get("base"))
    item = replace(item, scope=values.get("scope"))
    with suppress(ValueError):
        if (expires := dt.datetime.fromisoformat(values.get("expires", ""))).tzinfo:
            item = replace(item, expires=expires)
    if end := next((each for each in entry.amendments if each.status), None):
        return replace(item, state=end.status or "", reply=quoted_in(end), settled=end.date)
    is_gone = path == BLANK or path in gone.ids or path_id(path or "") in gone.files
    return replace(item, state=APPROVED) if kind == FORGET and is_gone else item


def fields_in(entry: Entry) -> dict[str, str]:
    return dict(re.findall(r"(?m)^- ([a-z]+): (.*?)\r?$", entry.text))


def quoted_in(entry: Entry) -> str:
    text = "\n".join(re.findall(r"(?m)^> ?(.*?)\r?$", entry.text))
    return text.replace("&lt;!-- mdmem ", "<!-- mdmem ")


def add_item(
    transaction: Transaction, item_id: str, kind: str, text: str, more: Mapping[str, str | None]
) -> None:
    """Stages a new item, as that of the transaction's run if it has one. `more` are its fields."""
    trailers = transaction.trailers
    values = {"kind": kind, "routine": trailers.get(ROUTINE), "run": trailers.get(RUN), **more}
    values["scope"] = transaction.policy.scope
    fields = [f"- {name}: {as_one_line(value)}" for name, value in values.items() if value]
    if kind == PROPOSAL:  # Its file was redacted as it was checked.
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        text = f"{fence}diff\n{text}\n{fence}"
    else:
        text = _safe(transaction, text)
    if transaction.read(INBOX) is None:
        transaction.put(INBOX, _PREAMBLE)
    draft = Draft(
        Marker(item_id), transaction.today, _TITLES[kind], "\n".join([*fields, _quote(text)])
    )
    transaction.add(INBOX, draft, own=True)


def settle_item(transaction: Transaction, item: InboxItem, state: str, text: str) -> None:
    """Stages the amendment that settles an item."""
    marker = Marker(derive_id("settled", item.id), item.id, state)
    body = f"{state.capitalize()}.\n{_quote(_safe(transaction, text))}"
    transaction.add(INBOX, Draft(marker, transaction.today, f"Amends {item.id}", body), own=True)
    transaction.message = f"{_TITLES[item.kind]} {item.id} is {state}"


def _safe(transaction: Transaction, text: str) -> str:
    return clean(transaction.redacted(INBOX, replace_invalid(text)))


def _quote(text: str) -> str:
    return "".join(f"\n> {line}" if line else "\n>" for line in text.split("\n")) if text else ""
