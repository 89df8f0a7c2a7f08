"""Adds entries to logs, and tells when a key has been used already."""

import datetime as dt
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from mdmem import clock
from mdmem.config.lessons import may_have_lessons
from mdmem.document.entry import Entry, Marker, normalize_whitespace, without_markers
from mdmem.document.log.format import Draft
from mdmem.document.log.insert import Addition
from mdmem.errors import MdmemError, UndeliveredError, listed, require_text
from mdmem.memory.access import Access
from mdmem.reporting import log_warnings
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import SaveResult
from mdmem.store.write.transaction import Transaction, key_id, new_id

if TYPE_CHECKING:
    from mdmem.document.fields.given import Given


@dataclass(frozen=True, slots=True)
class Appended:
    """Holds an append's entry, and prints as what came of it."""

    entry: Entry
    repeat: str | None = None
    """If nothing was added, because the key had been used: a message that says so."""
    undelivered: str | None = None
    """If it is saved only in this clone: a message that says why."""

    def delivered(self) -> "Appended":
        if self.undelivered:
            log_warnings(*filter(None, [self.repeat]))
            raise UndeliveredError(self.undelivered, self.entry)
        return self

    def __str__(self) -> str:
        fields, said = self.entry.fields, f"Saved {self.entry.id} in {self.entry.path}."
        if due := fields.get("due"):
            said += f" It is due {due.replace('T', ' ')}."
        if until := fields.get("until"):  # A pasted text may have such a line, unnoticed.
            said += f" After {until} it is history."
        return self.repeat or said


@dataclass(frozen=True, slots=True)
class NewEntry:
    """Holds an entry that is asked for."""

    path: str | os.PathLike[str]
    text: str
    title: str = ""
    key: str | None = None
    date: "Given" = None
    fields: "Mapping[str, Given]" = field(default_factory=dict)
    id: str = field(default_factory=new_id)
    """Unless it has a key. It is the same in each try, so that none adds the entry twice."""


def append_entry(opened: Access, new: NewEntry) -> Appended:
    """Adds an entry and saves it. If that is not delivered, the error's result is the entry."""
    [done] = append_entries(opened, [new])
    return done.delivered()


def append_entries(
    opened: Access, entries: Sequence[NewEntry], *, queue_if_blocked: bool = True
) -> list[Appended]:
    """Adds all the entries in one commit, or raises and adds none."""
    for each in (text for new in entries for text in (new.text, new.title)):
        require_text(each, "An entry's text or title")
    paths = {given: opened.path(given) for given in {each.path for each in entries}}
    logs, drafts, added = [paths[each.path] for each in entries], list[Draft](), set[int]()
    policy = WritePolicy()

    def plan(transaction: Transaction) -> None:
        nonlocal policy
        now, policy = clock.now(transaction.config.timezone), transaction.policy
        drafts[:] = map(partial(_draft, transaction, now), logs, entries)
        places: dict[str, list[int]] = {}
        for place, (log, new) in enumerate(zip(logs, entries, strict=True)):
            if new.key is None or not transaction.is_archived(log, drafts[place].marker.id):
                places.setdefault(log, []).append(place)
        added.clear()
        for log, own in places.items():
            additions = [
                Addition(drafts[n], is_late=drafts[n].date < transaction.today) for n in own
            ]
            added.update(own[index] for index in transaction.add_all(log, additions))
        title = f": {transaction.subject(entries[0].title)}" if entries[0].title else ""
        names = listed(sorted(set(logs)))
        transaction.message = (
            f"Add {len(logs):,} entries to {names}" if logs[1:] else f"Add to {names}{title}"
        )

    saved = opened.save(plan, set(logs), queue_if_blocked=queue_if_blocked)
    opened.reporter.warn(*saved.report.notes)
    results = []
    for place, (log, draft) in enumerate(zip(logs, drafts, strict=True)):
        entry = saved_entry(saved, log, draft.marker.id)
        is_repeat = place not in added and entries[place].key is not None
        repeat = (
            _repeat(Transaction(opened.home.repo, saved.snapshot, policy), entry, draft)
            if is_repeat
            else None
        )
        results.append(Appended(entry, repeat, saved.undelivered))
    config = saved.base.config
    learned = {logs[n] for n in added if may_have_lessons(config, logs[n], results[n].entry.text)}
    if learned and not opened.run:
        from mdmem.run.inbox.repeats import notice_repeats

        notice_repeats(opened.home, sorted(learned), opened.scope)
    return results


def _draft(transaction: Transaction, now: dt.datetime, log: str, new: NewEntry) -> Draft:
    day, fields = transaction.today, dict[str, str]()
    if any(each is not None for each in (new.date, *new.fields.values())):
        from mdmem.document.fields.given import checked_date, checked_fields

        fields = checked_fields(new.fields, now, day := checked_date(new.date, now))
    entry_id = new.id if new.key is None else key_id(log, new.key)
    if entry_id in transaction.tombstones.ids:
        raise MdmemError(
            "Nothing was added: the owner has had the entry with this key forgotten.",
            code="forgotten",
        )
    return Draft(Marker(entry_id), day, new.title, new.text, fields)


def _repeat(scratch: Transaction, entry: Entry, draft: Draft) -> str:
    said = f"Nothing was added: this key was already used for {entry.id} in {entry.path}."
    if _has_text(entry, scratch, draft._replace(marker=Marker(new_id()))):
        return said
    return (
        f"{said} Its text differs from yours. To correct it, use `amend` with the id {entry.id}. "
        "To add a new entry, use another key."
    )


def saved_entry(saved: SaveResult[Any], log: str, entry_id: str) -> Entry:
    found = saved.find_entry(log, entry_id)
    if found is None:
        raise MdmemError(f"The entry {entry_id} was saved, but is not in {log}.")
    return found


def _has_text(entry: Entry, scratch: Transaction, draft: Draft) -> bool:
    """Compares after writing the text to a scratch transaction, since writing reshapes it."""
    log = scratch.config.log_of(entry.path)
    scratch.add(log, draft._replace(date=entry.date or draft.date))
    again = scratch.find_entry(log, draft.marker.id)
    return again is not None and _wording(again) == _wording(entry)


def _wording(entry: Entry) -> str:
    """Gives an entry's text without its id, or the rule that parts it from the next."""
    return normalize_whitespace(without_markers(entry.text)).removesuffix(" ---")
