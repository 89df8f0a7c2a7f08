"""Ranks entries for a query: BM25 finds candidates, and then their surroundings are weighed."""

import datetime as dt
import math
from collections.abc import Collection, Mapping
from itertools import accumulate
from typing import NamedTuple, Protocol

from mdmem.document.encoding import readable
from mdmem.recall.index import Index
from mdmem.recall.query import Query, parse_query

_CANDIDATES = 150
_POSTINGS = 15_000  # Candidates come from the rarest terms, up to this many matches between them.
_BM25 = "bm25(words)"
# What a neighbour's match is worth, by its distance. An entry answers the one before it.
_NEIGHBOURS = {-2: 0.5, -1: 0.8, 1: 0.5, 2: 0.4}
_SUBJECT = 0.5  # The boost where the query names who or what an entry is about.
_DATE = 1.5  # The weight of a date that the query names, against a word that is as rare.
_LENGTH = 0.2
_MEANING = 2.0  # The weight of one standard deviation of nearness in meaning.


class Scope(NamedTuple):
    """Which entries may be found."""

    files: Collection[int] | None = None
    since: dt.date | None = None
    until: dt.date | None = None

    def sql(self) -> str:
        files = "" if self.files is None else f" AND file IN ({_numbers(self.files)})"
        since = f" AND date >= '{self.since.isoformat()}'" if self.since else ""
        return files + since + (f" AND date <= '{self.until.isoformat()}'" if self.until else "")


class Place(NamedTuple):
    file: int
    position: int
    date: str
    id: str
    size: int


class Similar(Protocol):
    """Nearness to the query in meaning."""

    def nearest(self, scope: Scope, count: int) -> list[int]: ...

    def scores(self, units: Collection[int]) -> Mapping[int, float]: ...


def rank(
    index: Index, text: str, scope: Scope, limit: int, similar: Similar | None = None
) -> list[int]:
    """Up to `limit` units, best first, and no two of them an entry and its amendment."""
    text = readable(text).replace("\0", " ").strip()
    query, wanted = parse_query(text), max(_CANDIDATES, 3 * limit)
    if query.terms:
        ranked = _by_words(index, query, scope, wanted, None if query.phrases else similar)
    else:
        ranked = _by_characters(index, text, scope, wanted)
    exact = [] if scope != Scope() else index.with_id(text)
    threads: dict[int, None] = {}
    for unit in [*exact, *ranked]:
        if len(threads) < limit:
            threads.setdefault(index.thread(unit)[0])
    return list(threads)


def _by_characters(index: Index, text: str, scope: Scope, wanted: int) -> list[int]:
    """A query with no words, such as a quotation mark or an emoji, is looked for as it is."""
    rows = index.database.execute(
        f"SELECT unit FROM texts JOIN units USING (unit) WHERE instr(text, ?){scope.sql()} "
        "ORDER BY date DESC, id LIMIT ?",
        [text, wanted],
    )
    return [unit for (unit,) in rows] if text else []


def _by_words(
    index: Index, query: Query, scope: Scope, wanted: int, similar: Similar | None
) -> list[int]:
    database = index.database
    count = "SELECT count(*) FROM words WHERE words MATCH ?"
    counts = {term: database.execute(count, [term]).fetchone()[0] for term in query.terms}
    terms = sorted((term for term in counts if counts[term]), key=counts.__getitem__)
    nearest = similar.nearest(scope, wanted // 3) if similar else []
    found = [*_candidates(index, query, terms, counts, scope, wanted), *nearest]
    places = _surroundings(index, found, "0" if query.phrases else scope.sql())
    total = sum(file.units for file in index.files.values())
    matches = {term: _matches(index, term, counts[term], total, places) for term in terms}
    for term in filter(matches.__contains__, query.dates):
        matches[term] = dict.fromkeys(matches[term], _DATE * _rarity(counts[term], total))
    words = [term for term in terms if term not in query.dates]
    about = _about(index, words, places)

    meanings = similar.scores(places) if similar else {}

    at = {(place.file, place.position): unit for unit, place in places.items()}
    scores = {}
    # A hit has some word of the query itself, or is near it in meaning.
    for unit in set(nearest).union(*matches.values()):
        place = places[unit]
        trust = index.files[place.file].cohesion
        near = ((at.get((place.file, place.position + d)), w) for d, w in _NEIGHBOURS.items())
        around = [(each, weight * trust) for each, weight in near if each and trust]
        score = _MEANING * _with_neighbours(meanings, unit, around) + sum(
            _with_neighbours(each, unit, around if term in words else [])
            for term, each in matches.items()
        )
        # Borrowed words would otherwise lift a bare "Thanks!" as high as an answer.
        substance = (place.size / 150) ** (_LENGTH * trust)
        scores[unit] = score * substance * (1 + _SUBJECT * trust * (unit in about))
    newest = sorted(scores, key=lambda unit: _recency(index, places[unit]), reverse=True)
    return sorted(newest, key=lambda unit: -round(scores[unit], 6))


def _with_neighbours(
    scores: Mapping[int, float], unit: int, around: list[tuple[int, float]]
) -> float:
    return max([scores.get(unit, 0), *(scores.get(each, 0) * weight for each, weight in around)])


def _recency(index: Index, place: Place) -> tuple[object, ...]:
    return place.date, index.files[place.file].age, place.position


def _candidates(
    index: Index, query: Query, terms: list[str], counts: dict[str, int], scope: Scope, wanted: int
) -> list[int]:
    postings = accumulate(counts[term] for term in terms)
    rare = terms[: max(sum(total <= _POSTINGS for total in postings), 1)]
    found: list[int] = []
    for chosen in dict.fromkeys([tuple(rare), tuple(terms)]):
        if chosen and len(found) < wanted // 3:
            match = " AND ".join([*query.phrases, f"({' OR '.join([*chosen, *query.phrases])})"])
            rows = index.database.execute(
                "SELECT unit FROM words CROSS JOIN units ON unit = words.rowid "
                f"WHERE words MATCH ?{scope.sql()} "
                f"ORDER BY {_BM25}, date DESC, line DESC, id LIMIT ?",
                [match, wanted],
            )
            found += [unit for (unit,) in rows]
    return found


def _surroundings(index: Index, units: list[int], condition: str) -> dict[int, Place]:
    """The places of these units, and of their neighbours that meet the condition."""
    select = "SELECT unit, file, position, coalesce(date, ''), id, size FROM units WHERE "
    rows = index.database.execute(f"{select} unit IN ({_numbers(units)})").fetchall()
    for _, file, position, *_ in list(rows) if condition != "0" else []:
        if index.files[file].cohesion:
            near = f"{select} file = ? AND position BETWEEN ? AND ?{condition}"
            rows += index.database.execute(near, [file, position - 2, position + 2])
    return {row[0]: Place(*row[1:]) for row in rows}


def _matches(
    index: Index, term: str, count: int, total: int, units: Collection[int]
) -> dict[int, float]:
    """The term's BM25 in each of these units that has it."""
    rows = index.database.execute(
        f"SELECT rowid, {_BM25} FROM words WHERE words MATCH ? AND +rowid IN ({_numbers(units)})",
        [term],
    )
    # SQLite gives no weight at all to a term that half of the entries have.
    sqlites = max(math.log((total - count + 0.5) / (count + 0.5)), 0) or 1e-6
    return {unit: -score / sqlites * _rarity(count, total) for unit, score in rows}


def _rarity(count: int, total: int) -> float:
    return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _about(index: Index, terms: list[str], units: Collection[int]) -> set[int]:
    if not terms or not any(file.cohesion for file in index.files.values()):
        return set()
    query = f"SELECT rowid FROM words WHERE words MATCH ? AND +rowid IN ({_numbers(units)})"
    return {unit for (unit,) in index.database.execute(query, [f"subject: ({' OR '.join(terms)})"])}


def _numbers(numbers: Collection[int]) -> str:
    return ", ".join(map(str, numbers))
