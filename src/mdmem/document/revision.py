"""Turns whatever an agent did to a log into additions, which is all that a log allows."""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from mdmem.document.blocks import RULE, Opaque, is_delimiter_row, scan
from mdmem.document.compare import Comparison, compare, parse_revision
from mdmem.document.encoding import BOM, lines_of, newline_of, with_newline
from mdmem.document.entry import Entry, Marker, derive_id, gist, without_markers
from mdmem.document.insert import Addition, insert, suits
from mdmem.document.log import Log, Record
from mdmem.document.seal import clean, has_conflict_markers
from mdmem.document.style import Draft, content_of, style_of


class Revised(NamedTuple):
    """A log after a revision has been applied to it."""

    text: str
    added: list[Draft]
    """New entries and amendments."""
    restored: int
    """How many entries the revision had deleted."""


def amendment(of: Entry, entry_id: str, date: dt.date, body: str) -> Draft:
    """An entry that corrects `of`. All the corrections of an entry name the first version."""
    original = of.amends or of.id
    about = "" if of.amends else ", ".join(filter(None, [of.title[:60], str(of.date or "")]))
    title = f"Amends {original}" + (f" ({about.replace('*', '')})" if about else "")
    return Draft(Marker(entry_id, original), date, title, body)


def apply_revision(
    base: Log, text: str, tip: Log, today: dt.date, new_id: Callable[[], str] | None = None
) -> Revised:
    """Adds to `tip` what `text` added to `base`. Edits become amendments; deletions are ignored.

    An entry that `tip` already has is taken to be this one, delivered earlier. A caller that
    knows better passes `new_id`, and the entry is added again under an id of its own.
    """
    ours = parse_revision(base, text)
    changes = compare(base, ours)
    typed = [_typed(record, today) for record in changes.added]
    derived = [
        *(each for old, new in changes.edited if (each := _edit(base, ours, old, new, today))),
        *_loose_text(base, ours, tip, today),
    ]
    if tip.text == base.text and not derived and _stands_as_typed(base, ours, changes, typed):
        return Revised(text, [each.draft for each in typed], 0)

    landed = {record.entry.id: record for record in tip.records}
    additions = []
    for addition in [*typed, *derived]:
        marker, original = addition.draft.marker, addition.original
        twin = landed.get(marker.id)
        if twin and original and original.span.head.marker and not _same(twin, original):
            marker = marker._replace(id=derive_id(marker.id, gist(original.entry.text)))
            twin = landed.get(marker.id)  # Two writers made up the same id.
        elif twin and new_id and not marker.amends:
            marker, twin = marker._replace(id=new_id()), None
        if twin:
            continue
        if marker != addition.draft.marker:
            draft = addition.draft
            addition = Addition(Draft(marker, draft.date, draft.title, draft.body))
        additions.append(addition)
    return Revised(insert(tip, additions), [each.draft for each in additions], len(changes.removed))


def _same(one: Record, other: Record) -> bool:
    return gist(" ".join(content_of(one))) == gist(" ".join(content_of(other)))


def _typed(record: Record, today: dt.date) -> Addition:
    """A new entry, which keeps its source unless that could disturb others."""
    entry, marker = record.entry, record.span.head.marker
    copied_id = marker is not None and marker.id != entry.id
    draft = Draft(Marker(entry.id, entry.amends), entry.date or today, *content_of(record))
    if copied_id or has_conflict_markers(entry.text) or _left_open(entry.text):
        return Addition(draft)
    return Addition(draft, record)


def _left_open(source: str) -> bool:
    return any(isinstance(found, Opaque) and not found.closed for found in scan(source))


def _edit(base: Log, ours: Log, old: Record, new: Record, today: dt.date) -> Addition | None:
    before, after = (clean(without_markers(each.entry.text)) for each in (old, new))
    if gist(before) == gist(after):
        return None
    earlier = sum(record.entry.amends == old.entry.id for record in base.records)
    entry_id = derive_id(old.entry.id, earlier, gist(after))
    if after.startswith(before + "\n"):
        more = after[len(before) :]
        if new == ours.records[-1]:  # Lines added to the end of the file, with no heading.
            return Addition(Draft(Marker(entry_id), today, "", more))
        return Addition(amendment(old.entry, entry_id, today, more))
    title, body = content_of(new)
    if new.span.head.shape == "heading" and new.span.head.text != old.span.head.text:
        body = f"**{new.span.head.text if new.entry.date != old.entry.date else title}**\n\n{body}"
    return Addition(amendment(old.entry, entry_id, today, body))


def _loose_text(base: Log, ours: Log, tip: Log, today: dt.date) -> list[Addition]:
    """New text outside any entry, such as a bare note, becomes an entry."""
    frames = list(ours.frames())
    if not tip.text.strip() and not base.text.strip() and ours.records:
        del frames[0]  # A new log brings its own preamble.
    known = _lines(base.frames()) | _lines(tip.frames())
    additions = []
    for index, frame in enumerate(frames):
        new = []
        for line in lines_of(frame.removeprefix(BOM)):
            if known[gist(line)] > 0:
                known[gist(line)] -= 1
            elif not RULE.fullmatch(line):
                new.append(line)
        if not _only_structure(new, keep_headings=index > 0 and tip.text != base.text):
            body = clean("".join(new))
            entry_id = derive_id(base.path, len(base.records), today, gist(body))
            additions.append(Addition(Draft(Marker(entry_id), today, "", body)))
    return additions


def _lines(frames: Iterable[str]) -> Counter[str]:
    lines = (gist(line.removeprefix(BOM)) for frame in frames for line in lines_of(frame))
    return Counter(filter(None, lines))


def _only_structure(lines: list[str], keep_headings: bool) -> bool:
    """Whether these lines are just a title, a heading over a group, or a table's header."""
    return all(
        not line.strip()
        or (line.startswith("#") and not keep_headings)
        or is_delimiter_row(line)
        or is_delimiter_row(following)
        for line, following in zip(lines, [*lines[1:], ""], strict=False)
    )


def _stands_as_typed(base: Log, ours: Log, changes: Comparison, typed: list[Addition]) -> bool:
    """Whether the revision only added well-formed entries, so that its bytes can be kept."""
    if changes.removed or changes.edited or not all(each.original for each in typed):
        return False
    if base.text.strip() and not typed:
        return False
    style = style_of(base)
    if base.records and not all(suits(record, style) for record in changes.added):
        return False
    if "\n" in base.text and with_newline(ours.text, newline_of(base.text)) != ours.text:
        return False
    remaining = iter(lines_of(ours.text))
    *whole, last = lines_of(base.text) or [""]
    return (
        all(line in remaining for line in whole)
        and (not last or any(line.startswith(last) for line in remaining))
        and len(ours.reparse(ours.text).records) == len(ours.records)
    )
