"""Tells a run what the owner has settled since it last ran, and what still waits."""

import datetime as dt

from mdmem import clock
from mdmem.errors import clipped
from mdmem.recall.context.request import ContextRequest
from mdmem.recall.text.quoting import as_data, escaped, tagged
from mdmem.run.inbox.items import EXPIRED, OPEN, PROPOSAL, InboxItem, read_inbox
from mdmem.store.git.snapshot import Snapshot

_SHOWN_FOR = dt.timedelta(days=7)
_DIFF_LENGTH = 500  # Characters.


def with_inbox(
    reading: ContextRequest, memory: Snapshot, last_read: Snapshot | None
) -> ContextRequest:
    """Adds the inbox. `last_read` is the memory as the routine's last successful run read it."""
    items = read_inbox(memory)[::-1]
    today = reading.today or clock.now(memory.config.timezone).date()
    known = {each.id for each in read_inbox(last_read) if each.settled} if last_read else set()

    def is_news(item: InboxItem) -> bool:
        # A routine that has never succeeded is told all that it has asked, however long ago.
        is_own = item.routine is not None and item.routine == reading.routine
        is_unread = item.id not in known and (last_read or is_own)
        return bool(item.settled and (is_unread or item.settled >= today - _SHOWN_FOR))

    news = list(filter(is_news, items))
    news.sort(key=lambda each: (each.id not in known, each.settled), reverse=True)
    waiting = [_described(each) for each in items if each.state == OPEN]
    answers = (_settled(each, was_seen=each.id in known) for each in news)
    return reading._replace(answers=tuple(answers), waiting=tuple(waiting))


def _described(item: InboxItem) -> str:
    source = ", ".join(str(each) for each in (item.routine, item.date) if each)
    changed = (line for line in item.text.split("\n") if line[:1] in ("+", "-"))
    diff = "\n" + clipped("\n".join(changed), _DIFF_LENGTH) if item.kind == PROPOSAL else ""
    return f"{item.summary} ({source}){diff}"


def _settled(item: InboxItem, was_seen: bool) -> str:
    """Gives the item as data, since an agent wrote it, and then the owner's own words."""
    words = f"{item.state.capitalize()}. {item.reply}".removeprefix("Answered. ")
    if item.state == EXPIRED:  # The owner has said nothing.
        return as_data(f"{_described(item)}\n{words}")[:-1]
    seen = {"seen": "by your last run, which may have acted on it"} if was_seen else {}
    reply = tagged("owner", escaped(words), on=item.id, date=str(item.settled), **seen)
    return as_data(_described(item))[:-1] + reply
