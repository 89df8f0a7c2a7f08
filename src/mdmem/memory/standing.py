"""Lists what stands now: the open follow-ups, the current facts, and a page's outdated claims."""

import datetime as dt
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path

from mdmem import clock
from mdmem.document.entry import Entry, OutdatedClaim
from mdmem.document.fields.values import subject_key
from mdmem.document.markdown.citations import cited_ids
from mdmem.memory.reading import reading
from mdmem.recall.index.database import Index
from mdmem.recall.index.evidence import outdated_in
from mdmem.recall.index.follow_ups import (
    current_facts,
    field_warning,
    open_follow_ups,
    unreadable_fields,
)
from mdmem.recall.index.open import with_index
from mdmem.reporting import Progress, log_warnings

_WARNED_OF = 5  # The latest fields that can't be read. `check` lists them all.


@dataclass(frozen=True, slots=True)
class DueEntry(Entry):
    """Holds an open follow-up. Its date is in `fields`."""

    state: str = "later"
    """`overdue`, `today` or `later`."""


def read_due(folder: Path, progress: Progress) -> list[DueEntry]:
    """Lists the open follow-ups, the earliest first, and warns of dates that can't be read."""
    with reading(folder, in_scope=True) as reader:
        memory = reader.files()

        def work(index: Index) -> list[DueEntry]:
            log_warnings(*(field_warning(*each) for each in unreadable_fields(index)[-_WARNED_OF:]))
            return follow_ups_in(index, memory.config.timezone)

        return with_index(reader.cache, memory, work, progress)


def follow_ups_in(index: Index, zone: dt.tzinfo) -> list[DueEntry]:
    found, now = [], clock.now(zone)
    for deadline, unit, _ in open_follow_ups(index, zone):
        state = "today" if deadline.date() == now.date() else "later"
        entry = replace(index.threaded(unit), history=index.history_of(unit))
        values = {each.name: getattr(entry, each.name) for each in fields(entry)}
        found.append(DueEntry(**values, state="overdue" if deadline < now else state))
    return found


def read_facts(folder: Path, progress: Progress, subject: str) -> list[Entry]:
    """Lists the current facts by subject, or those whose subject has all the words of `subject`."""
    words = subject_key(subject).split("/")

    def work(index: Index) -> list[Entry]:
        keyed = (
            (subject_key(e.fields["about"]), e) for e in map(index.threaded, current_facts(index))
        )
        found = [(key, entry) for key, entry in keyed if all(word in key for word in words)]
        found.sort(key=lambda each: (each[0], each[1].path))
        log_warnings(*(_rivals(a, b) for (key, a), (same, b) in pairwise(found) if key == same))
        return [entry for _, entry in found]

    with reading(folder, in_scope=True) as reader:
        return with_index(reader.cache, reader.files(), work, progress)


def _rivals(one: Entry, other: Entry) -> str:
    return (
        f"{one.path} and {other.path} each state {one.fields['about']} on the same day, so both "
        f"are current. Withdraw {one.id} or {other.id}, if it no longer holds."
    )


def outdated_claims(
    folder: Path, path: str, text: str, at: dt.date | str | None = None
) -> tuple[OutdatedClaim, ...]:
    """Lists the outdated claims in the text of a page or a state file."""
    if not cited_ids(text):
        return ()
    with reading(folder, at, in_scope=True) as reader:
        memory = reader.files()
        if memory.config.kind_of(reader.path(path)) not in ("page", "state"):
            return ()
        return with_index(
            reader.cache, memory, lambda index: outdated_in(index, text), today=reader.day
        )
