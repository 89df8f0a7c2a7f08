"""Splits a log that is past its size into archive files and a shorter live file."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from mdmem.document.encoding import BOM, newline_of, with_newline
from mdmem.document.log.archive_header import ArchiveHeader, archive_title, find_pointer
from mdmem.document.log.parse import LocatedEntry, Log, first_id
from mdmem.document.log.state_parts import texts_of, with_texts
from mdmem.document.markdown.blocks import is_spacing
from mdmem.document.markdown.frontmatter import frontmatter_end
from mdmem.document.markdown.tables import table_header


class Rollover(NamedTuple):
    """Holds the texts of the files that a log is split into."""

    live: str
    archives: list[tuple[dt.date | None, str]]
    """Oldest first, each with the date of its oldest entry."""
    parts: list[Log]
    """The archives as they were parsed to check them, though under the live file's path."""


def roll_over(log: Log, size: int, parts: int, link: str) -> Rollover | None:
    """Keeps the newest entries that fit half of `size`, and moves the rest, byte for byte.

    `parts` is the number of archive files so far, and `link` leads to them. Gives None if there is
    nothing to move, or if any entry would read differently afterwards.
    """
    # The parts that are state are taken out meanwhile, so that none goes along with an entry.
    whole, state = log, texts_of(log.text, log.state)
    if state:
        log = log._replace(state=()).reparse(
            with_texts(log.text, log.state, dict.fromkeys(state, ""))
        )
    bounds = _bounds(log.oldest_first, size)
    if len(bounds) < 3:
        return None
    runs = [log.oldest_first[start:end] for start, end in pairwise(bounds)]
    *earlier, last = _headers(log, runs, parts)
    start, groups = _groups(log, bounds[-2])
    newline = newline_of(log.text)
    texts = [
        _archive(log, each, first, end, groups, newline)
        for each, (first, end) in zip(earlier, pairwise(bounds), strict=False)
    ]
    last = last._replace(last=None, unknown=log.continues.unknown)
    live = _remainder(log, bounds[-2], start, groups)
    live = _with_pointer(with_texts(live, whole.state, state), last, link)
    parsed = [*map(log.reparse, texts)]
    for run, part in zip(runs, [*parsed, whole.reparse(live)], strict=True):
        if _comparable(part.oldest_first) != _comparable(run):
            return None
    archives = [(each.first, text) for each, text in zip(earlier, texts, strict=True)]
    return Rollover(live, archives, parsed)


def _comparable(records: Sequence[LocatedEntry]) -> list[object]:
    return [(r.entry.id, r.entry.date, r.entry.text, r.span.columns) for r in records]


def _bounds(oldest_first: Sequence[LocatedEntry], size: int) -> list[int]:
    """Finds where each file's entries start, and then the end. The last file is the live one."""
    cut, kept = len(oldest_first), 0
    while cut and (not kept or kept + _size(oldest_first[cut - 1]) <= size // 2):
        cut -= 1
        kept += _size(oldest_first[cut])
    bounds, filled = [0], 0
    for index, record in enumerate(oldest_first[:cut]):
        if filled and filled + _size(record) > size:
            bounds.append(index)
            filled = 0
        filled += _size(record)
    return [*bounds, cut, len(oldest_first)] if cut else []


def _size(record: LocatedEntry) -> int:
    return len(record.entry.text.encode("utf-8", "replace")) + 1


def _headers(log: Log, runs: list[Sequence[LocatedEntry]], parts: int) -> Iterator[ArchiveHeader]:
    level, day_first = log.level, log.day_first
    seen = Counter(log.continues.duplicates)
    for number, run in enumerate(runs):
        dates = [record.entry.date for record in run if record.entry.date]
        ids = [first_id(log.name, each.entry.text) for each in run if not each.span.head.marker]
        yield ArchiveHeader(
            parts + number,
            dates[0] if dates else None,
            max(dates, default=None),
            log.newest_first,
            day_first,
            level,
            {each: seen[each] for each in ids if seen[each]},
        )
        seen.update(ids)


def _groups(log: Log, cut: int) -> tuple[int, list[str]]:
    """Finds where the live file's preamble ends, and for each entry the heading that groups it.

    The first group's heading is preamble, unless all of that group is moving out.
    """
    gaps = list(log.gaps())[:-1]
    examples = [range(span.head.start, span.end) for span in log.templates]
    starts = [0, *(record.end for record in log.records)]
    first, group, groups = log.records[0].start, "", []
    for index, (start, gap) in enumerate(zip(starts, gaps, strict=False)):
        headings = [found.start() for found in re.finditer(r"(?m)^#{2,6} ", gap)]
        if headings and not any(start + headings[-1] in each for each in examples):
            group = gap[headings[-1] :]
            first = first if index else headings[-1]
        groups.append(group)
    moves_out = not log.newest_first and groups[cut] != groups[0]
    return first if moves_out else log.records[0].start, groups


def _archive(
    log: Log, archive_header: ArchiveHeader, first: int, end: int, groups: list[str], newline: str
) -> str:
    """Writes the file for `oldest_first[first:end]`. A gap goes with the entry below it."""
    records, count = log.records, len(log.records)
    top, bottom = (count - end, count - first) if log.newest_first else (first, end)
    above = _above(log, top, groups[top])
    header = f"{archive_title(log.name)}\n\n{archive_header}\n\n"
    if (columns := records[top].span.columns) and "|" not in above:
        above += with_newline(table_header(columns), newline)
    moved = log.text[records[top].start : records[bottom - 1].end]
    return with_newline(header, newline) + above + moved


def _remainder(log: Log, cut: int, start: int, groups: list[str]) -> str:
    """Writes the live file. An example of the format stays in it, wherever it stood."""
    text, records = log.text, log.records
    end = records[-cut - 1].end if log.newest_first else records[cut - 1].end
    moved = range(end, records[-1].end) if log.newest_first else range(records[0].start, end)
    examples = "".join(
        text[span.head.start : span.end] + newline_of(text)
        for span in log.templates
        if span.head.start in moved and span.head.shape == "heading" == records[0].span.head.shape
    )
    if log.newest_first:
        return text[:start] + examples + text[start:end] + text[records[-1].end :]
    group = groups[cut] if groups[cut] != groups[0] else ""
    return text[:start] + examples + _above(log, cut, group) + text[records[cut].start :]


def _above(log: Log, index: int, group: str) -> str:
    """Gives the text that goes above an entry that has become the first of its file."""
    records = log.records
    gap = log.text[records[index - 1].end : records[index].start] if index else ""
    gap = "" if is_spacing(gap) else gap
    return gap if gap.endswith(group) else group + gap


def _with_pointer(text: str, archive_header: ArchiveHeader, link: str) -> str:
    pointer = with_newline(f"{archive_header}\nOlder entries are in {link}.\n\n", newline_of(text))
    bom, text = BOM if text.startswith(BOM) else "", text.removeprefix(BOM)
    if old := find_pointer(text):
        return bom + text[: old.start()] + pointer + text[old.end() :]
    offset = frontmatter_end(text)
    title = re.compile(r"\s*# (?!\W*\d).*\n(?:\r?\n)*").match(text, offset)
    offset = title.end() if title else offset
    return bom + text[:offset] + pointer + text[offset:]
