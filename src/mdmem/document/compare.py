"""What one version of a log did to the entries of another."""

import re
from collections import deque
from typing import NamedTuple

from mdmem.document.entry import gist, without_markers
from mdmem.document.log import Log, Record

_CANDIDATES = 50  # How many vanished entries a changed one is compared with.


class Comparison(NamedTuple):
    """Each list is oldest first. A pair is the earlier version of an entry, then the later."""

    kept: list[tuple[Record, Record]]
    edited: list[tuple[Record, Record]]
    added: list[Record]
    removed: list[Record]


def parse_revision(base: Log, text: str) -> Log:
    """Parses a later version of `base`, so that a fence left open in it can't reach old entries."""
    breaks = []
    if text.startswith(base.text):
        breaks.append(len(base.text))
    elif base.records and text.endswith(tail := base.text[base.records[0].start :]):
        breaks.append(len(text) - len(tail))
    return base.reparse(text, breaks)


def compare(base: Log, later: Log) -> Comparison:
    """Matches the entries of two versions by content, then by id, then by likeness."""
    waiting: dict[str, deque[Record]] = {}
    for record in base.oldest_first:
        waiting.setdefault(gist(record.entry.text), deque()).append(record)
    kept, new = [], []
    for record in later.records[::-1] if base.newest_first else later.records:
        if twins := waiting.get(gist(record.entry.text)):
            kept.append((twins.popleft(), record))
        else:
            new.append(record)
    matched = {old.start for old, _ in kept}
    gone = {old.entry.id: old for old in base.oldest_first if old.start not in matched}

    # With every old entry gone and fewer in their place, the file was written over, not edited.
    overwritten = not kept and len(new) < len(gone)
    by_date: dict[object, list[Record]] = {}
    for old in gone.values():
        by_date.setdefault(old.entry.date, []).append(old)
    edited, added = [], []
    for record in new:
        candidates = by_date.get(record.entry.date, [])
        earlier = gone.get(record.entry.id)
        if earlier and earlier.entry.date != record.entry.date and _likeness(earlier, record) < 0.9:
            earlier = None  # Another day's entry, with a marker copied from this one.
        if not earlier and not overwritten:
            earlier = _most_alike(record, candidates)
        if earlier:
            by_date[earlier.entry.date].remove(gone.pop(earlier.entry.id))
            edited.append((earlier, record))
        else:
            added.append(record)
    return Comparison(kept, edited, added, list(gone.values()))


def _most_alike(record: Record, candidates: list[Record]) -> Record | None:
    scores = [(_likeness(old, record), old) for old in candidates[:_CANDIDATES]]
    score, best = max(scores, key=lambda pair: pair[0], default=(0.0, None))
    return best if score >= 0.6 else None


def _likeness(old: Record, new: Record) -> float:
    """From 0 to 1: the share of words in common, or 0.6 at least under the same heading."""
    before, after = gist(without_markers(old.entry.text)), gist(without_markers(new.entry.text))
    if after.startswith(before):
        return 1.0
    old_words, new_words = (set(re.findall(r"\w[\w.:-]*", text)) for text in (before, after))
    shared = 2 * len(old_words & new_words) / (len(old_words) + len(new_words) or 1)
    same_heading = old.span.head.shape == "heading" and old.span.head.text == new.span.head.text
    return max(shared, 0.6 + shared * 0.4) if same_heading else shared
