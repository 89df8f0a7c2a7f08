"""A query as terms for the index. Nothing that a user types is syntax, apart from quotes."""

import re
from itertools import pairwise
from typing import NamedTuple

from mdmem.document.dates import find_date, leads, month_named
from mdmem.recall.words import STOP_WORDS, UNSPACED, capital_mark, capitals, date_marks, tokens

_MOST_TERMS = 60


class Query(NamedTuple):
    terms: list[str]
    """FTS5 phrases, of which a hit needs one."""
    phrases: list[str]
    """Those that were in quotes, of which a hit needs all."""
    dates: list[str]
    """The terms that stand for dates."""


def parse_query(text: str) -> Query:
    text = text[:10_000].replace("“", '"').replace("”", '"')
    exact = [each for each in re.findall(r'"([^"]+)"', text) if tokens(each)]
    quoted = [phrase(tokens(each)) for each in exact]
    required = list(quoted)
    for number, each in enumerate(exact):
        # An entry's own date is indexed as a date, and not as words.
        if (found := find_date(each)) and leads(each, found.start):
            parts = [
                date_marks(found.year, found.month, found.day)[-1:],
                tokens(re.sub(r"^\W*\d\d?:\d\d\S*", "", each[found.end :])),
            ]
            quoted += (others := [phrase(part) for part in parts if part])
            required[number] = f"({required[number]} OR ({' AND '.join(others)}))"
    dates, spelt, rest = _dates(re.sub(r'"[^"]+"', " ", text))
    words = [term for word in rest.split() for term in _terms(word)]
    telling = [term for term in words if term.strip('"') not in STOP_WORDS]
    marks = [
        phrase([capital_mark(word)]) for word in capitals(rest) if len(word) > 1 or not telling
    ]
    # Common words count only when there are no others.
    terms = [*quoted, *dates, *spelt, *(telling if telling or quoted or dates else words), *marks]
    return Query(list(dict.fromkeys(terms))[:_MOST_TERMS], required[:_MOST_TERMS], dates)


def phrase(words: list[str]) -> str:
    return f'"{" ".join(words)}"'


def _terms(word: str) -> list[str]:
    parts = tokens(re.sub(r"['’]s\b", "", word))
    if len(parts) < 2:
        return [phrase(parts)] if parts else []
    if not word.isascii() and re.search(f"[{UNSPACED}]", "".join(parts)):
        spaced = [part for part in parts if not re.match(f"[{UNSPACED}]", part)]
        pairs = [[a, b] for a, b in pairwise(parts) if a not in spaced and b not in spaced]
        return [phrase(each) for each in (parts, *pairs, *([part] for part in spaced))]
    # BRK.B and DEC-0054 mean just that. "stop-loss" may also stand as two words far apart.
    if re.fullmatch(r"\W*[^\W_]+(?:[-._:][^\W_]+)+\W*", word) and re.search(
        r"\d|_|[A-Z]\W*$", word
    ):
        return [phrase(parts)]
    whole = [] if re.search("['’]", word) else [phrase(parts)]
    return [*whole, *(phrase([part]) for part in parts)]


def _dates(text: str) -> tuple[list[str], list[str], str]:
    """Terms for the entries of the dates named, terms for those that mention them, and the rest."""
    marks: list[str] = []
    spelt: list[str] = []
    while len(spelt) < 4 and (found := find_date(text)):
        marks += date_marks(found.year, found.month, found.day)
        if found.ambiguous:
            marks += date_marks(found.year, found.day, found.month)
        spelt.append(phrase(tokens(text[found.start : found.end])))
        if found.year:
            spelt.append(f'"{found.year} {found.month:02} {found.day:02}"')
        text = f"{text[: found.start]} {text[found.end :]}"
    words = re.findall(r"\d{4}-\d\d\b|\w+", text)
    for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False):
        year = int(after) if re.fullmatch(r"(?:19|20)\d\d", after) else None
        if re.fullmatch(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])", word):
            marks += date_marks(int(word[:4]), int(word[5:]), None)
        elif (month := month_named(word, year)) and (year or before or word != "May"):
            marks += date_marks(year, month, None)
            if year:
                spelt.append(phrase(tokens(f"{word} {after}")))
                text = re.sub(rf"{word}\W+{after}", " ", text)
        elif re.fullmatch(r"(?:19|20)\d\d", word) and not month_named(before, int(word)):
            marks += date_marks(int(word), None, None)
    return [phrase([mark]) for mark in marks], spelt, text
