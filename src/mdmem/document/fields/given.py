"""Checks the fields and the date that a caller gives for a new entry."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from mdmem.document.fields.lines import fields_in
from mdmem.document.fields.values import (
    FieldError,
    deadline_of,
    read_day,
    read_due,
    read_period,
    read_subject,
    subject_key,
)
from mdmem.errors import UsageError

Given = dt.date | str | None

_FIRST_PLAIN_DAY = dt.date(2000, 1, 1)  # Years before it get the parser's check.


def checked_date(given: Given, now: dt.datetime) -> dt.date:
    """Gives the day to file an entry under: today, or the earlier one that is given."""
    if given is None:
        return now.date()
    if type(given) is dt.date and _FIRST_PLAIN_DAY <= given <= now.date():  # As in a large import.
        return given
    with _explaining("date", given):
        text = _as_text(given)
        due, rest = read_due(text, now.date() if text.isalpha() else None, None)
        _require_nothing_in(rest)
        if (day := deadline_of(due, now.tzinfo or dt.UTC).date()) > now.date():
            raise FieldError(f"is after today, {now.date()}. For what is still to come, give `due`")
        return day


def checked_end(given: dt.date | str, now: dt.datetime) -> dt.datetime:
    """Gives the instant at which something ends: at a time, or after all of a day."""
    with _explaining("until", given):
        due, rest = read_due(_as_text(given), now.date(), None)
        _require_nothing_in(rest)
        end = deadline_of(due, now.tzinfo or dt.UTC) + dt.timedelta(microseconds="T" not in due)
        if end <= now:
            raise FieldError("has passed")
        return end


def checked_fields(given: Mapping[str, Given], now: dt.datetime, day: dt.date) -> dict[str, str]:
    """Gives the fields that are set, as an entry of `day` is to have them."""
    fields = {}
    for name, value in given.items():
        if value is not None:
            with _explaining(name, value):
                fields[name] = _checked(name, _as_text(value), now, day)
    if "every" in fields and "due" not in fields:
        raise UsageError(
            "Nothing was added: `every` needs `due`, its first date.", code="bad-field"
        )
    if fields.get("due", "")[:10] > fields.get("until", "9"):
        raise UsageError(
            "Nothing was added: `until` is before `due`, so the entry would never be due.",
            code="bad-date",
        )
    return fields


def _checked(name: str, text: str, now: dt.datetime, day: dt.date) -> str:
    if name == "due":
        due, rest = read_due(text, day, None)
        _require_nothing_in(rest)
        instant = deadline_of(due, now.tzinfo or dt.UTC)
        if instant.fold:  # The clocks have just gone back, so the time alone is an hour earlier.
            return instant.isoformat(timespec="minutes")
        return f"{instant:%Y-%m-%d %H:%M}" if "T" in due else due
    if name == "until":
        last, rest = read_day(text, day, None)
        _require_nothing_in(rest)
        if last < day:
            raise FieldError(f"is before the day that it is written for, {day}")
        return last.isoformat()
    if name == "every":
        return read_period(text)
    if not text:
        raise FieldError("is empty")
    if name == "rule":
        return text
    subject = read_subject(text, is_given=True)
    read_back = [subject_key(each.value) for each in fields_in(f"\nAbout: {subject}", day)]
    if read_back != [subject_key(subject)]:
        raise FieldError("is not a plain name, like owner/city")
    return subject


def _as_text(value: dt.date | str) -> str:
    return value.isoformat() if isinstance(value, dt.date) else " ".join(str(value).split())


def _require_nothing_in(rest: str) -> None:
    if rest.strip(". "):
        raise FieldError("has more than a date. Write it like 2026-03-02")


@contextmanager
def _explaining(name: str, value: dt.date | str) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        code = "bad-date" if name in ("date", "due", "until") else "bad-field"
        message = f"Nothing was saved: `{name}` is {_as_text(value)[:80]!r}, which {error}."
        raise UsageError(message, code=code) from None
