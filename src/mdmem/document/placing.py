"""Puts entries that were lost back into a log, each by its date and as it was written."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from mdmem.document.entry import gist
from mdmem.document.insert import Addition, holds, insert, spliced
from mdmem.document.log import Log
from mdmem.document.style import Style, style_of


def place(log: Log, additions: Sequence[Addition]) -> str:
    """One that would not read the same there is given the log's own form, and an id."""
    usual = style_of(log)
    tables = {record.span.columns for record in log.records}
    groups: dict[Style, list[Addition]] = {}
    for addition in additions:
        style, span = usual, addition.original and addition.original.span
        if span and span.columns and span.columns in tables:
            style = replace(usual, shape="row", columns=span.columns, gap="")
        groups.setdefault(style, []).append(addition)
    for style, group in groups.items():
        # Entries with no year are read by when the file last changed.
        newest = max(each.draft.date for each in group)
        log = _placed(_changed_on(log, newest), style, group)
    return log.text


def _changed_on(log: Log, day: dt.date) -> Log:
    earlier = log.last_changed
    return replace(log, last_changed=lambda entry: max(earlier(entry), day))


def _placed(log: Log, style: Style, additions: list[Addition]) -> Log:
    text, sources = spliced(log, style, additions, log.newest_first)
    after = log.reparse(text)
    dates = {gist(record.entry.text): record.entry.date for record in after.records}
    retyped = [
        each._replace(original=None) if _is_misread(each, gist(source), dates) else each
        for each, source in zip(additions, sources, strict=True)
    ]
    if retyped != additions:
        return _placed(log, style, retyped)
    if holds(after, [*(record.entry.text for record in log.records), *sources]):
        return after
    if len(additions) > 1:  # One of them swallows an entry that was there.
        half = len(additions) // 2
        return _placed(_placed(log, style, additions[:half]), style, additions[half:])
    if additions[0].original:
        return _placed(log, style, [additions[0]._replace(original=None)])
    return log.reparse(insert(log, additions))


def _is_misread(addition: Addition, source: str, dates: dict[str, dt.date | None]) -> bool:
    if not addition.original:
        return False
    date = addition.original.entry.date
    return source not in dates or bool(date and dates[source] != date)
