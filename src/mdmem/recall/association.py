"""Finds the older entries that bear on the present: an old lesson on a stock that is now held.

A state file is not a query. It has hundreds of words, and most say nothing. So only words that few
entries have are followed, which also keeps the cost the same at any size of memory.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from mdmem.recall.index import Index
from mdmem.recall.query import phrase
from mdmem.recall.words import STOP_WORDS, capital_mark, capitals, folded

_MOST_TERMS = 160
_MOST_MATCHES = 200
_MOST_RANKED = 5000
_NARROWED_TERMS = 30
_NARROWED_GROUPS = 8


class _Candidate(NamedTuple):
    group: str
    length: float
    tiebreak: tuple[str, str]
    terms: dict[str, float]


def associated(index: Index, state: str, routine: str, files: Collection[int]) -> Iterator[int]:
    """Units of `files`, best first. Each pick makes its terms count less, so all get a turn."""
    groups = {number: index.files[number].group for number in files}
    sizes: Counter[str] = Counter()
    for number, group in groups.items():
        sizes[group] += index.files[number].units
    largest = sorted(sizes, key=lambda group: (-sizes[group], group))[:_NARROWED_GROUPS]
    matches: dict[str, tuple[float, list[int]]] = {}
    for place, (term, weight) in enumerate(_terms(state, routine)):
        units = _few(index, term)
        if units is None and place < _NARROWED_TERMS:
            # A ticker can fill the trade log, and still be rare among the lessons.
            units = [unit for group in largest for unit in _best(index, term, group, weight > 3)]
        matches[term] = weight, units or []

    everything = ", ".join({str(unit) for _, units in matches.values() for unit in units})
    rows = index.database.execute(
        f"SELECT unit, file, size, coalesce(date, ''), id FROM units WHERE unit IN ({everything})"
    )
    candidates = {
        unit: _Candidate(groups[file], math.sqrt(1 + size / 400), (date, entry_id), {})
        for unit, file, size, date, entry_id in rows
        if file in groups
    }
    for term, (weight, units) in matches.items():
        having = [candidates[unit] for unit in units if unit in candidates]
        counts = Counter(each.group for each in having)
        for each in having:
            each.terms[term] = weight * min(math.log(1 + sizes[each.group] / counts[each.group]), 4)
    return _diverse(candidates)


def _terms(state: str, routine: str) -> list[tuple[str, float]]:
    """Tickers and names first, then the longer words, which tend to be the rarer."""
    weights: dict[str, float] = {}
    for text, weight in ((state, 1.5), (routine, 1.0)):
        for word in re.findall(r"[^\W\d_]\w{2,}|[^\W\d_] +[^\W\x00-\u0dff]", folded(text)):
            if word.lower() not in STOP_WORDS:
                term = phrase(word.lower().replace("_", " ").split())
                weights[term] = max(weights.get(term, 0), weight * (1.3 if word.istitle() else 1))
        for word in capitals(text):
            weights.pop(phrase([word.lower()]), None)
            weights.setdefault(phrase([capital_mark(word)]), weight * (4 if len(word) > 1 else 1))
    best = sorted(weights, key=lambda term: (-max(weights[term], 2), -len(term), term))
    return [(term, weights[term]) for term in best[:_MOST_TERMS]]


def _few(index: Index, match: str) -> list[int] | None:
    """The units that match, or None if they are too many to tell anything."""
    query = f"SELECT rowid FROM words WHERE words MATCH ? LIMIT {_MOST_MATCHES + 1}"
    units = [unit for (unit,) in index.database.execute(query, [match])]
    return units if len(units) <= _MOST_MATCHES else None


def _best(index: Index, term: str, group: str, is_ticker: bool) -> list[int]:
    """The group's units with the term. For a ticker that many have, those most about it."""
    match = f'{term} AND "{group}"'
    if (units := _few(index, match)) is not None or not is_ticker:
        return units or []
    count = f"SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT {_MOST_RANKED})"
    word = term.replace(capital_mark(""), "")
    for narrower in (f"{word} AND {match}", f"subject: {word} AND {match}"):
        if index.database.execute(count, [narrower]).fetchone()[0] < _MOST_RANKED:
            rows = index.database.execute(
                "SELECT unit FROM words CROSS JOIN units ON unit = words.rowid WHERE words MATCH ? "
                "ORDER BY bm25(words, 3, 1, 0), date DESC, id LIMIT 10",
                [narrower],
            )
            return [unit for (unit,) in rows]
    return []


def _diverse(candidates: dict[int, _Candidate]) -> Iterator[int]:
    picked: Counter[tuple[str, str]] = Counter()

    def score(each: _Candidate) -> float:
        values = sorted(
            value / (1 + picked[each.group, term]) for term, value in each.terms.items()
        )
        # Many weak words must not outweigh one that matters.
        return round((values[-1] + 0.3 * math.fsum(values[-6:-1])) / each.length, 6)

    newest = sorted(candidates, key=lambda unit: candidates[unit].tiebreak, reverse=True)
    heap = [(-score(candidates[unit]), age, unit) for age, unit in enumerate(newest)]
    heapq.heapify(heap)
    while heap:
        stale, age, unit = heapq.heappop(heap)
        each = candidates[unit]
        if (now := -score(each)) > stale:
            heapq.heappush(heap, (now, age, unit))
        else:
            picked.update((each.group, term) for term in each.terms)
            yield unit
