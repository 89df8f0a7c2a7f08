"""Decides what another version of a log has that today's lacks, and in what form it comes back."""

import datetime as dt
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from mdmem.document.compare import shared_words
from mdmem.document.encoding import lines_of, readable
from mdmem.document.entry import Marker, derive_id, gist, without_markers
from mdmem.document.holdings import Holdings, substance
from mdmem.document.insert import Addition
from mdmem.document.log import Log, Record, first_id
from mdmem.document.loose import loose_text
from mdmem.document.revision import amendment, as_correction, is_left_open, says_the_same
from mdmem.document.seal import clean
from mdmem.document.style import Draft, content_of
from mdmem.document.versions import Change

_ALIKE = 0.6  # The share of words from which two entries are versions of one.
_YEAR = dt.timedelta(days=350)


class Stray(NamedTuple):
    """Text that one version of a log has, and that may be lost."""

    text: str
    day: dt.date
    """Its date, or else that of the entry before it or of its commit."""
    record: Record | None = None
    """None for text that was outside any entry."""
    was: Record | None = None
    """The entry that it is an edit of."""


def added_by(change: Change, day: dt.date) -> tuple[list[Stray], bool]:
    """What a change added, and whether it also rewrote a part that the log keeps as state."""
    before, after, entries = change
    days, is_dated = _days(after, day), any(record.span.written for record in after.records)
    strays = [Stray(new.entry.text, days[new.start], new) for new in entries.added]
    rewrote = False
    for old, new in entries.edited:
        if is_dated and not new.entry.date and not _extends(new.entry.text, old.entry.text):
            rewrote = True  # A section such as "Open positions".
        else:
            strays.append(Stray(new.entry.text, days[new.start], new, old))
    frames = "".join(before.frames())
    loose = loose_text(after, [frames], has_new_entries=bool(entries.added))
    if loose.notes and not loose.is_structure:
        if set(substance(frames)) <= set(substance(after.text)):
            strays += [Stray(note, day) for note in loose.notes]
        else:
            rewrote = True
    return strays, rewrote


def removed_by(change: Change, day: dt.date) -> list[Stray]:
    """The entries that a change deleted, or cut down to a summary."""
    before, after, entries = change
    days, kept = _days(before, day), {record.span.head.text for record in after.records}
    cut = [old for old, new in entries.edited if len(new.entry.text) * 2 < len(old.entry.text)]
    return [
        Stray(old.entry.text, days[old.start], old)
        for old in (*entries.removed, *cut)
        if old.entry.date or old.span.head.text not in kept
    ]


def _days(log: Log, committed: dt.date) -> dict[int, dt.date]:
    days, day = {}, committed
    for record in log.oldest_first:
        days[record.start] = day = record.entry.date or day
    return days


class Recovery:
    """It remembers what it has let back, so offer it the longest version of an entry first."""

    def __init__(
        self,
        log: Log,
        holdings: Holdings,
        today: dt.date,
        redact: Callable[[str], str],
        was_corrected: Callable[[str], bool] = lambda text: False,
    ) -> None:
        """`was_corrected` says whether the log once had an entry, and has since edited it."""
        self._log, self._holdings, self._today = log, holdings, today
        self._redact, self._was_corrected = redact, was_corrected

    def admit(self, stray: Stray) -> Addition | None:
        """None if the log says it already."""
        holdings, record = self._holdings, stray.record
        entry_id = first_id(self._log.name, stray.text)
        if record and record.span.head.marker:
            entry_id = record.entry.id
        if holdings.has(stray.text) or (entry_id in holdings.ids and not stray.was):
            return None
        if record and (correction := self._correction(stray, record)):
            return self._amendment(stray, *correction)
        title, body = map(self._safe, content_of(record) if record else ("", stray.text))
        safe = self._safe(stray.text)
        if holdings.has(safe) or holdings.has_retyped(stray.day, title, body):
            return None
        if record and self._is_superseded(record):
            return None
        is_taken = entry_id in holdings.ids
        entry_id = derive_id(entry_id, gist(stray.text)) if is_taken else entry_id
        holdings.add(stray.text)
        draft = Draft(Marker(entry_id, record and record.entry.amends), stray.day, title, body)
        keeps_form = record and safe == stray.text and not is_taken and self._can_stand(record)
        return Addition(draft, record if keeps_form else None, is_late=True)

    def _safe(self, text: str) -> str:
        return self._redact(readable(text))

    def _can_stand(self, record: Record) -> bool:
        written, date = record.span.written, record.entry.date
        # Once it is committed again, history would date it a year late.
        loses_year = written and not written.year and date and self._today - date > _YEAR
        return not loses_year and not is_left_open(record.entry.text)

    def _correction(self, stray: Stray, record: Record) -> tuple[Record, str] | None:
        """The entry that this one goes on from or corrects, and what it adds to that."""
        lines, namesakes = substance(stray.text), self._holdings.namesakes(record)
        was = stray.was and _extends(stray.text, stray.was.entry.text) and stray.was.entry.text
        for ours in sorted(namesakes, key=lambda each: -len(each.entry.text))[:50]:
            known = substance(ours.entry.text)
            shared = sum(
                1
                for _ in takewhile(lambda pair: pair[0] == pair[1], zip(known, lines, strict=False))
            )
            if (was and shared >= len(substance(was))) or shared == len(known) > 1:
                rest = _after(stray.text, shared)
                return ours, "" if Holdings((), [ours.entry.text]).has(rest) else rest
        if stray.was and (ours_too := self._most_alike(stray.was, record)):
            new = set(lines).difference(substance(stray.was.entry.text))
            is_said = new <= set(substance(ours_too.entry.text)) or says_the_same(ours_too, record)
            return ours_too, "" if is_said else as_correction(ours_too, record)
        return None

    def _amendment(self, stray: Stray, of: Record, text: str) -> Addition | None:
        holdings, text = self._holdings, self._safe(text)
        # A save makes an entry of its own from lines that are added at the end of a log.
        as_saved = derive_id(of.entry.id, gist(without_markers(stray.text)))
        if not text or as_saved in holdings.ids or holdings.has_amendment(of.entry, text):
            return None
        holdings.add_amendment(of.entry.id, text)
        day = max(stray.day, of.entry.date or stray.day)
        return Addition(
            amendment(of.entry, derive_id(of.entry.id, gist(text)), day, text), None, True
        )

    def _most_alike(self, record: Record, later: Record) -> Record | None:
        best = max(
            self._candidates(record), key=lambda each: shared_words(each, record), default=None
        )
        return best if best and shared_words(best, later) >= _ALIKE else None

    def _candidates(self, record: Record) -> Iterator[Record]:
        yield from self._holdings.namesakes(record)[-50:]
        yield from self._holdings.of_that_day(record)

    def _is_superseded(self, record: Record) -> bool:
        """A branch that was squashed in keeps the first version of what was corrected later."""
        holdings, is_heading = self._holdings, record.span.head.shape == "heading"
        others = holdings.namesakes(record)[-50:] if is_heading else holdings.of_that_day(record)
        is_alike = any(shared_words(each, record) >= _ALIKE for each in others)
        return is_alike and self._was_corrected(record.entry.text)


def _extends(longer: str, shorter: str) -> bool:
    start = substance(shorter)
    return substance(longer)[: len(start)] == start


def _after(text: str, count: int) -> str:
    """`text` without its first `count` lines of substance."""
    lines = lines_of(without_markers(text))
    said = [index for index, line in enumerate(lines) if substance(line)]
    return clean("".join(lines[said[count] :])) if count < len(said) else ""
