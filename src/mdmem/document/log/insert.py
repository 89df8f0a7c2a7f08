"""Adds entries to a log, in its own shape and order, changing no byte that is already there."""

import datetime as dt
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mdmem.document.dates.parse import time_in
from mdmem.document.encoding import BOM, with_newline
from mdmem.document.entry import normalize_whitespace
from mdmem.document.log.format import Draft, LogFormat, format_of
from mdmem.document.log.parse import LocatedEntry, Log
from mdmem.document.markdown.blocks import RULE
from mdmem.document.sequences import longest_rising_run


class Addition(NamedTuple):
    """Holds an entry to add, and what decides its place and its form."""

    draft: Draft
    original: LocatedEntry | None = None
    """The entry as its writer typed it. It is kept so, by its date, if it suits the log."""
    is_late: bool = False
    """It goes by the draft's date, whatever form it takes."""
    group: str = ""
    """The heading that its row or item stood under."""


def insert(log: Log, additions: Sequence[Addition], style: LogFormat | None = None) -> str:
    """Gives the log's text with `additions`, which come oldest first."""
    if not additions:
        return log.text
    style = style or format_of(log)
    composed = [Addition(each.draft) for each in additions]
    attempts = [additions] if any(each.original or each.is_late for each in additions) else []
    for attempt in [*attempts, composed] if log.newest_first else attempts:
        text, sources = splice(log, style, attempt, log.newest_first)
        is_composed = not any(each.original for each in attempt)
        is_at_the_end = is_composed and not log.newest_first and text.startswith(log.text)
        if is_at_the_end or has_exactly(
            log.reparse(text), [*(record.entry.text for record in log.records), *sources]
        ):
            return text
    # An entry with a marker, after all the others, can neither be absorbed nor absorb one.
    return splice(log, style, composed, newest_first=False)[0]


def has_exactly(log: Log, sources: Iterable[str]) -> bool:
    """Tells whether the log's entries are exactly these, each whole."""
    expected = Counter(map(normalize_whitespace, sources))
    return Counter(record.normalized for record in log.records) == expected


def matches_format(record: LocatedEntry, style: LogFormat) -> bool:
    """Tells whether an entry has the shape of the log that it is to join."""
    span = record.span
    return span.head.shape == style.shape and len(span.columns) == len(style.columns)


def splice(
    log: Log, style: LogFormat, additions: Sequence[Addition], newest_first: bool
) -> tuple[str, list[str]]:
    """Inserts additions without checking that they stay apart. Gives the text and their sources."""
    peers = [record for record in log.records if record.span.head.shape == style.shape]
    if newest_first:
        # Undated sections above the newest entry, such as a key to the format, stay on top.
        dated = next((index for index, record in enumerate(peers) if record.entry.date), 0)
        peers = peers[dated:][::-1]
    slots: dict[int, list[str]] = {}
    # Only the entries that are in order count, so that a misplaced one misleads no addition.
    is_placed_by_date = any(_date_of(each) < dt.date.max for each in additions)
    in_order = longest_rising_run([peer.entry.date for peer in peers]) if is_placed_by_date else []
    written = [""] * len(additions)
    for index, addition in _oldest_first(additions)[::-1]:
        newer = bisect_right(in_order, (_date_of(addition), len(peers)))
        slot = in_order[newer][1] if newer < len(in_order) else len(peers)
        while slot and _is_later_that_day(peers[slot - 1], addition):
            slot -= 1
        if addition.original and matches_format(addition.original, style):
            source = with_newline(addition.original.entry.text, "\n").rstrip("\n") + "\n"
        elif newest_first and peers and style.shape == "heading":
            # A shallower heading would take the undated entries below it as its body.
            prefix = max(style.prefix, peers[max(slot - 1, 0)].span.head.prefix, key=len)
            source = style._replace(prefix=prefix).render(addition.draft)
        else:
            source = style.render(addition.draft)
        slots.setdefault(slot, []).append(source)
        written[index] = source

    splices = []
    for slot, sources in slots.items():
        block = style.gap.join(sources if newest_first else sources[::-1])
        if not peers:
            offset, block = _into_empty(log, style, block)
        elif newest_first == (slot > 0):
            offset, block = peers[max(slot - 1, 0)].start, block + style.gap
        else:
            offset, block = _after(log, style, peers[max(slot - 1, 0)].end, block)
        splices.append((offset, with_newline(block, style.newline)))
    pieces, done = [], 0
    for offset, block in sorted(splices):
        pieces += [log.text[done:offset], block]
        done = offset
    return "".join([*pieces, log.text[done:]]), written


def _oldest_first(additions: Sequence[Addition]) -> list[tuple[int, Addition]]:
    """Numbers the additions, and sorts them by day, and by time if all of a day's have one."""
    untimed = {_date_of(each) for each in additions if _minute(each) is None}

    def key(each: tuple[int, Addition]) -> tuple[dt.date, int]:
        day = _date_of(each[1])
        return day, 0 if day in untimed else _minute(each[1]) or 0

    return sorted(enumerate(additions), key=key)


def _is_later_that_day(peer: LocatedEntry, addition: Addition) -> bool:
    if peer.entry.date != addition.draft.date or (minute := _minute(addition)) is None:
        return False
    return (time_in(peer.span.head.text) or -1) > minute


def _minute(addition: Addition) -> int | None:
    original = addition.original
    return time_in(original.span.head.text) if original and addition.is_late else None


def _date_of(addition: Addition) -> dt.date:
    if addition.is_late:
        return addition.draft.date
    original = addition.original
    return original.entry.date if original and original.entry.date else dt.date.max


def _after(log: Log, style: LogFormat, end: int, block: str) -> tuple[int, str]:
    """Puts `block` after the entry that ends at `end`."""
    rest = log.text[end:]
    if style.shape == "heading" and RULE.fullmatch(rest):  # Each entry is closed by a separator.
        return len(log.text), f"{_blank_line_after(log.text)}{block}\n{rest.strip()}\n"
    if style.shape == "heading" and not rest.strip() and not style.gap.strip():
        return len(log.text), _blank_line_after(log.text) + block
    return end, ("" if log.text.endswith("\n", 0, end) else "\n") + style.gap + block


def _into_empty(log: Log, style: LogFormat, block: str) -> tuple[int, str]:
    examples = [span for span in log.templates if span.head.shape == style.shape]
    if examples and style.shape != "heading":
        return _after(log, style, examples[-1].end, block)
    return len(log.text), _blank_line_after(log.text) + block


def _blank_line_after(text: str) -> str:
    """Gives the line ends that `text` lacks to end in a blank line."""
    tail = text[-4:].replace("\r", "").removeprefix(BOM)
    return "" if not tail or tail.endswith("\n\n") else "\n" if tail.endswith("\n") else "\n\n"
