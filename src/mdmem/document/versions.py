"""Compares many versions of one log, parsing only the part of each that changed."""

import datetime as dt
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mdmem.document.blocks import line_end, table_header
from mdmem.document.compare import Comparison, compare, parse_revision
from mdmem.document.continuation import Continuation
from mdmem.document.encoding import BOM, with_newline
from mdmem.document.log import Log, Record, parse_log
from mdmem.document.seal import has_conflict_markers

_SMALL = 20_000  # Characters that are quicker to parse than to cut.
_NEIGHBOURS = 3  # Unchanged entries that are kept on each side, for their years.
_CONFLICT_MARKER = re.compile(r"(?m)^(?:(?:<{7}|>{7}|\|{7})(?: .*)?|={7})$\n?")


class Change(NamedTuple):
    """Lines are counted from the start of the part that was parsed."""

    before: Log
    after: Log
    entries: Comparison


class Versions:
    def __init__(self, log: Log) -> None:
        """`log` is today's version. Where others have its entries, they can be cut."""
        self._log = log
        self._reading = Continuation(0, None, None, log.newest_first, log.day_first, log.level)
        self._landmarks: dict[str, Record] = {}
        self._note(log)

    def compare(self, before: str, after: str, day: dt.date) -> Change:
        """`day` is when `after` was committed."""
        before, after = _regular(before), _regular(after)
        if len(before) > _SMALL:
            before, after = self._cut(before, after)
        old = parse_log(self._log.path, before, lambda _: day)
        new = parse_revision(old, after)
        self._note(old)
        return Change(old, new, compare(old, new))

    def _note(self, log: Log) -> None:
        for record in log.records:
            text = with_newline(record.entry.text, "\n")
            if record.span.written:
                whole = record._replace(entry=replace(record.entry, text=text))
                self._landmarks[text[: line_end(text, 0)]] = whole

    def _cut(self, before: str, after: str) -> tuple[str, str]:
        start, tail = _common_ends(before, after)
        earlier = _nth(self._entries(before, _lines_above(before, start)))
        later = _nth(self._entries(before, _lines_below(before, len(before) - tail)))
        first, header = 0, ""
        if earlier:
            first, columns = earlier[0], earlier[1].span.columns
            header = f"# Log\n\n{self._reading}\n\n" + table_header(columns) * bool(columns)
        rest = len(before) - later[0] if later else 0
        return header + before[first : len(before) - rest], header + after[
            first : len(after) - rest
        ]

    def _entries(self, text: str, starts: Iterator[int]) -> Iterator[tuple[int, Record]]:
        for start in starts:
            record = self._landmarks.get(text[start : line_end(text, start)])
            if record and text.startswith(record.entry.text, start):
                yield start, record


def only_adds(before: str, after: str) -> bool:
    """Whether `after` is `before` with lines put in at one place."""
    if after.startswith(before):
        return True
    start, tail = _common_ends(before, after)
    return start + tail == len(before) and "\n" in after[start : len(after) - tail]


def without_conflict_markers(text: str) -> str:
    return _CONFLICT_MARKER.sub("", text) if has_conflict_markers(text) else text


def _regular(text: str) -> str:
    text = text.removeprefix(BOM)
    return without_conflict_markers(with_newline(text, "\n") if "\r" in text else text)


def _common_ends(one: str, other: str) -> tuple[int, int]:
    """How many characters they share at the start, and how many more at the end."""
    most, start, tail, step = min(len(one), len(other)), 0, 0, 1 << 16
    while step:
        if start + step <= most and one[start : start + step] == other[start : start + step]:
            start += step
        else:
            step //= 2
    step = 1 << 16
    while step:
        reach = tail + step
        if start + reach <= most and one[-reach : -tail or None] == other[-reach : -tail or None]:
            tail = reach
        else:
            step //= 2
    return start, tail


def _lines_above(text: str, offset: int) -> Iterator[int]:
    while offset := text.rfind("\n", 0, max(offset - 1, 0)) + 1:
        yield offset


def _lines_below(text: str, offset: int) -> Iterator[int]:
    while (offset := line_end(text, offset)) < len(text):
        yield offset


def _nth(entries: Iterator[tuple[int, Record]]) -> tuple[int, Record] | None:
    return next((each for count, each in enumerate(entries) if count == _NEIGHBOURS), None)
