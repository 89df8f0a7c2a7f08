"""Reads a date as people write it at the head of an entry."""

import datetime as dt
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_ENGLISH = (
    "january jan|february feb|march mar|april apr|may|june jun|july jul|august aug|"
    "september sep sept|october oct|november nov|december dec"
)
# Spanish, Portuguese, French, Italian, German and Dutch.
_OTHER = (
    "enero janeiro janvier gennaio januar jänner januari|"
    "febrero fevereiro février fevrier febbraio februar februari|"
    "marzo março mars märz maerz maart|abril avril aprile|mayo maio mai maggio mei|"
    "junio junho juin giugno juni|julio julho juillet luglio juli|agosto août aout augustus|"
    "septiembre setembro septembre settembre|octubre outubro octobre ottobre oktober|"
    "noviembre novembro novembre|diciembre dezembro décembre decembre dicembre dezember"
)
# Some of these are also words, so they count only with a year.
_OTHER_SHORT = (
    "ene janv gen|fev févr|mär mrz mrt|abr avr|mag|giu|juil lug|ago|set|out ott okt||dic dez déc"
)


def _numbered(*tables: str) -> dict[str, int]:
    return {
        name: number
        for table in tables
        for number, names in enumerate(table.split("|"), start=1)
        for name in names.split()
    }


_MONTHS = _numbered(_ENGLISH, _OTHER)
_SHORT_MONTHS = _numbered(_OTHER_SHORT)

_WORD = r"[^\W\d_]{3,10}"
_YEAR = r"(?:19|20|21)\d\d"
_ISO = re.compile(rf"(?<!\d)({_YEAR})([-/._‐‑–])(\d\d?)\2(\d\d?)(?!\d)")
# The other spellings are compiled on first use, since most logs need none of them.
_CJK = rf"(?:({_YEAR}) ?[年년] ?|(?<!\d))(\d\d?) ?[月월] ?(\d\d?) ?[日일]"
_NUMERIC = rf"(?<![\d./$-])(\d\d?)([-/.])(\d\d?)\2({_YEAR}|(?<=/)\d\d|(?<=\.\d\d\.)\d\d)(?![\d/])"
_DAY_FIRST = (
    rf"(?<![\w#$:.])(\d\d?)(?:st|nd|rd|th|er|[.º])?[ -](?:de |of )?({_WORD})\b\.?"
    rf"(?:,?[ -](?:del? )?({_YEAR})\b|-(\d\d)\b|(?! \d\d?\b(?!:)))"
)
_MONTH_FIRST = (
    rf"\b({_WORD})\.?[ -](\d\d?)(?:st|nd|rd|th)?\b(?![:%]|\.\d)(?:(?:, ?|[ -])({_YEAR})\b)?"
)

_TEMPLATE = (
    r"(?i)\b(?:YYYY[-/.]MM[-/.]DD|DD[-/.]MM[-/.]YYYY|MM/DD/YYYY|MMM DD|AAAA-MM-(?:DD|JJ))\b"
    r"|[\[<{]date[\]>}](?!\()"
)
_INTRODUCTION = (
    r"(?i)(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?|week|ending|ended|of|date"
)
_AFTER_DATE = re.compile(
    r"(?:[T ,]{1,2}~?\d\d?:[\dx]{2}(?::\d\d(?:\.\d+)?)?(?: ?[APap][Mm]\b)?"
    r"(?:Z|[+-]\d\d:?\d\d| (?:UTC|GMT|[ECMP][SD]?T|CES?T)\b)?)?"
)
_REACH = 1000  # Characters of a heading that are searched.


class ParsedDate(NamedTuple):
    """Holds a date as it stands in a line: perhaps with no year, perhaps readable two ways."""

    start: int
    end: int
    year: int | None
    month: int
    day: int
    day_first: bool | None = None
    """For a date such as 01/02/2026: the order, where the date itself shows it."""
    ambiguous: bool = False
    """Month and day could be the other way round. They are given as month first."""


def find_date(line: str) -> ParsedDate | None:
    """Finds the first date in `line`."""
    return _find_date(line[:_REACH].replace("\xa0", " "))


@lru_cache(maxsize=8192)  # A save reads each of a log's headings several times.
def _find_date(line: str) -> ParsedDate | None:
    if found := _ISO.match(line):  # As nearly every heading has it.
        if _exists(first := _iso_date(found)):
            return first
    elif not re.search(r"\d", line):
        return None
    iso = next((each for each in _iso_dates(line) if _exists(each)), None)
    if iso and not any(map(str.isdigit, line[: iso.start])):
        return iso
    others = [each for each in _other_dates(line) if _exists(each)]
    return min([iso, *others] if iso else others, key=lambda each: each.start, default=None)


def _iso_dates(line: str) -> Iterator[ParsedDate]:
    return map(_iso_date, _ISO.finditer(line))


def _iso_date(found: re.Match[str]) -> ParsedDate:
    return ParsedDate(*found.span(), int(found[1]), int(found[3]), int(found[4]))


def _other_dates(line: str) -> Iterator[ParsedDate]:
    if not line.isascii():
        for found in re.finditer(_CJK, line):
            yield ParsedDate(*found.span(), _year(found[1]), int(found[2]), int(found[3]))
    for found in re.finditer(_NUMERIC, line):
        first, second, year = int(found[1]), int(found[3]), _year(found[4])
        if first > 12 or found[2] == ".":
            yield ParsedDate(*found.span(), year, second, first, day_first=True)
        elif second > 12:
            yield ParsedDate(*found.span(), year, first, second, day_first=False)
        else:
            yield ParsedDate(*found.span(), year, first, second, ambiguous=first != second)
    for found in re.finditer(_DAY_FIRST, line):
        year = _year(found[3] or found[4])
        if month := month_named(found[2], year):
            yield ParsedDate(*found.span(), year, month, int(found[1]))
    for found in re.finditer(_MONTH_FIRST, line):
        year = _year(found[3])
        if month := month_named(found[1], year):
            yield ParsedDate(*found.span(), year, month, int(found[2]))


def _year(digits: str | None) -> int | None:
    if not digits:
        return None
    return int(digits) + (2000 if len(digits) == 2 else 0)


def month_named(word: str, year: int | None) -> int | None:
    """Gives the number of a month's name. One that is also a word counts only with a year."""
    if year:
        return _MONTHS.get(word.lower()) or _SHORT_MONTHS.get(word.lower())
    return None if word in ("may", "march", "mar") else _MONTHS.get(word.lower())


def _exists(written: ParsedDate) -> bool:
    try:
        dt.date(written.year or 2000, written.month, written.day)
    except ValueError:
        return False
    return True


def time_in(line: str) -> int | None:
    """Finds the time near the start of a line, as a minute of the day, whatever its zone."""
    found = re.search(r"(?i)(?<![\d:])([012]?\d):([0-5][\dx])(?::\d\d)? ?([ap]m\b)?", line[:60])
    if not found:
        return None
    hour = int(found[1]) % 12 + 12 * (found[3].lower() == "pm") if found[3] else int(found[1])
    return hour * 60 + int(found[2].lower().replace("x", "0"))


def date_in_name(path: str) -> dt.date | None:
    """Reads the day that a file is named for, as in `memory/2026-03-02-standup.md`."""
    found = _ISO.match(path.rpartition("/")[2])
    try:
        return dt.date(int(found[1]), int(found[3]), int(found[4])) if found else None
    except ValueError:
        return None


def find_template(line: str) -> tuple[int, int] | None:
    """Finds the span of a placeholder such as `YYYY-MM-DD`, which marks an example entry."""
    found = re.search(_TEMPLATE, line[:_REACH])
    return found.span() if found else None


def starts_line(line: str, start: int) -> bool:
    """Tells whether only decoration, a weekday or "Week ending" comes before offset `start`."""
    return not start or all(
        re.fullmatch(_INTRODUCTION, word) for word in re.findall(r"[^\W\d_]{2,}", line[:start])
    )


def leading_date(line: str) -> ParsedDate | None:
    """Finds the date that `line` opens with."""
    written = find_date(line)
    return written if written and starts_line(line, written.start) else None


def after_date(line: str, keep_time: bool = False) -> str:
    """Gives `line` without the date and time that it opens with, if it does."""
    if not (written := leading_date(line)):
        return line
    time = _AFTER_DATE.match(line.replace("\xa0", " "), written.end)
    rest = line[time.end() if time else written.end :]
    opened = line[: written.start]
    rest = rest.lstrip("])" if "[" in opened or "(" in opened else "").removeprefix(":")
    if "*" in opened:
        rest = rest.lstrip("*") if rest.startswith("*") else rest.replace("**", "", 1)
    rest = re.sub(r"^(?:[\s—–:|·,]|-(?=\s))+", "", rest)
    return f"{time[0].lstrip('T ,')} {rest}".strip() if keep_time and time else rest


def has_leading_template(line: str) -> bool:
    """Tells whether `line` opens with a placeholder for a date."""
    template = find_template(line)
    return template is not None and starts_line(line, template[0])


def is_label(line: str, start: int) -> bool:
    """Tells whether the date at `start` labels the line, and is not part of a sentence."""
    pieces = re.split(r"[-—–:|(\[,·@]", line[:start])
    return starts_line(line, start) or (
        len(pieces) > 1 and starts_line(pieces[-1], len(pieces[-1]))
    )


def is_dated_heading(heading: str) -> bool:
    """Tells whether a heading can start an entry or a template at any depth."""
    if written := find_date(heading):
        return is_label(heading, written.start)
    return has_leading_template(heading)


def dates_in(text: str) -> Iterator[ParsedDate]:
    """Yields every date in a text of any length, in no order."""
    offset = 0
    for line in text.replace("\xa0", " ").split("\n"):
        if re.search(r"\d", line):
            found = [*_iso_dates(line), *(_other_dates(line) if _has_other_date(line) else ())]
            for each in filter(_exists, found):
                yield each._replace(start=offset + each.start, end=offset + each.end)
        offset += len(line) + 1


def _has_other_date(line: str) -> bool:
    """Tells whether a line may have a date that is not ISO, much faster than a search would."""
    words = re.findall(r"[^\W\d_]+", line.lower())
    is_named = not (_MONTHS.keys().isdisjoint(words) and _SHORT_MONTHS.keys().isdisjoint(words))
    return is_named or bool(re.search(r"\d[-/.]\d\d?[-/.]\d\d(?<!\d{4}-\d\d-\d\d)|[月월]", line))
