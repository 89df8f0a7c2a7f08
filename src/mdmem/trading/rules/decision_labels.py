"""Finds the labels `Decision:` in an entry of the research log, with what stands under each."""

import re
from collections.abc import Iterator
from typing import NamedTuple

WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"

_LABEL = re.compile(
    r"(?i)(?P<before>\b(?:[a-z'’-]{1,30} ){0,2})decisions?"
    r"(?:(?P<after> ?\([^)]{0,60}\)|(?: [\w'’-]+){1,3}?) ?:| *(?::|[–—-] |$))"
)
_START = re.compile(r"(?:^[\W\d]*|[.!?] +)$")  # Of a line or a sentence.
# After one of these words, a decision is another day's, someone else's, or was not taken.
_NOT_IN_FORCE = re.compile(
    r"(?i)\b(?:yesterday|tomorrow|previous|prior|last|next|earlier|old|no|rejected|withdrawn"
    rf"|cancell?ed|superseded|alternative|example|fed|fomc|rates?|{WEEKDAY}(?=['’]s))\b"
)
_OVERRULING = re.compile(r"(?i)\b(?:final|revised|updated?|new|corrected)\b")
_FIRM = re.compile(
    r"(?i:today(?:['’]s)?|the|my|our|for|of|on|at|as|day|daily|made|trad(?:e|es|ing)|investment|buy"
    r"|portfolio|entry|pre|market|premarket|open|morning|midday|intraday|afternoon|am|pm)"
    r"|[A-Z.]{1,6}"
)


class Decision(NamedTuple):
    """Holds what stands under one label."""

    lines: list[str]
    is_firm: bool
    """False if its label has other words than the usual ones, as "Draft decision" has."""
    overrules: bool
    """Whether its label says that it replaces those before it."""


def decisions_in(text: str) -> Iterator[Decision]:
    """Yields what follows each label: the rest of its line, or else the next lines."""
    lines = [" ".join(re.sub(r"[*_`]", "", e).split()) for e in _own_words(text).splitlines()]
    for number, line in enumerate(lines):
        labels = list(_LABEL.finditer(line)) if "decision" in line.lower() else []
        ends = [*(each.start() for each in labels[1:]), len(line)]
        for label, end in zip(labels, ends, strict=False):
            is_at_start = _START.search(line[max(label.start() - 20, 0) : label.start()])
            rest = line[label.end() : end].strip()
            if _NOT_IN_FORCE.search(label["before"]) or not (rest or is_at_start):
                continue
            words = f"{label['before']} {label['after'] or ''}"
            others = re.findall(r"[^\W\d][\w'’.]*", _OVERRULING.sub("", words))
            yield Decision(
                [rest] if rest else list(_listed(lines[number + 1 : number + 40])),
                bool(is_at_start) and all(map(_FIRM.fullmatch, others)),
                bool(_OVERRULING.search(words)),
            )


def _own_words(text: str) -> str:
    """Takes out code, quotations, comments and what is struck out."""
    text = re.sub(r"(?ms)^ *(```|~~~).*?(?:^ *\1|\Z)|^ *>[^\n]*|<!--.*?-->|~~[^~\n]+~~", "", text)
    return re.sub(r'["“][^"“”\n]*["”]', lambda q: "" if "decision" in q[0].lower() else q[0], text)


def _listed(lines: list[str]) -> Iterator[str]:
    """Yields the first line that has text, and the items or orders that follow it."""
    for index, each in enumerate(filter(None, lines)):
        if _LABEL.search(each) or (
            index and not re.match(r"[-+] |\d+[.)] |(?:BUY|SELL|HOLD)\b", each)
        ):
            break
        yield re.sub(r"^\d+[.)] ", "", each)
