"""Gathers and orders lessons: entries of lesson files, and bullets under a lesson heading."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mdmem.config.lessons import is_lessons_file
from mdmem.config.model import Config
from mdmem.document.dates.parse import find_date
from mdmem.document.entry import Entry, without_markers
from mdmem.document.markdown.citations import with_marks
from mdmem.document.words import STOP_WORDS, folded, split_words
from mdmem.recall.context.hand_off import is_template
from mdmem.recall.context.shorten import Span
from mdmem.recall.index.database import File, Index, sql_list, temporary_index
from mdmem.recall.index.evidence import outdated_at
from mdmem.recall.search.query import parse_query, phrase
from mdmem.recall.text.quoting import plain
from mdmem.recall.text.words import are_alike, capitals, content_words

MOST_READ = 2000
"""The newest lessons that a context weighs. An older one needs a match from search."""

_ALIKE = 0.7  # The share of their words that two lessons have in common if one repeats the other.
_COMPARED = 100  # Lessons with which each is compared.
_FIRST_WORDS = 8  # By so many words, two bullets open the same way.
_REPEAT = 0.7  # What is left of a bullet's score for each better one that opens the same way.
_NEGATIONS = frozenset({"no", "not", "never", "nor", "t", "without", "always", "before", "after"})
_NUMBERING = re.compile(r"\d{4}-\d\d-\d\d|\b\d\d?:\d\d\b|^\s*\d+[.)]")
_NAMES = re.compile(r"(?<=[a-z,] )[A-Z]\w+")
_MOST_WORDS = 200
_ROUTINE, _NAME = 0.5, 3  # The weights of a word of the routine and of a name, against other words.
_HALF_NEW = 10  # The place in the list, newest first, at which newness counts half.
_REPEATED, _FILED = 0.2, 0.5  # Gains: for being written again, and for being no mere bullet.
_TITLED = 1500  # Characters, up to which an entry headed "Lesson" is one lesson.


@dataclass(frozen=True, slots=True)
class Lesson(Entry):
    """Holds an entry of a lesson log, or one bullet of the entry that has this id."""

    count: int = 1
    """How often it has been written, in these words or nearly."""


class FoundLesson(NamedTuple):
    """Locates a lesson in the index."""

    unit: int
    span: Span | None
    """None for a whole entry."""
    text: str
    earlier: tuple["FoundLesson", ...] = ()
    """The other times that it was written, newest first."""

    @property
    def times(self) -> int:
        return 1 + len(self.earlier)


def holds_lessons(config: Config, file: File) -> bool:
    """Tells whether every entry of a file is a lesson."""
    return file.kind in ("log", "page") and is_lessons_file(config, file.log)


def gather(
    index: Index, config: Config, files: Sequence[File], most: int, also: Collection[int] = ()
) -> list[FoundLesson]:
    """Lists the `most` newest lessons and those in the units `also`, each once and newest first."""
    whole = [each.file for each in files if holds_lessons(config, each)]
    # A page often sums up a source, whose "Key takeaways" must not become the agent's decisions.
    logs = [each.file for each in files if each.kind == "log" and config.lessons is None]
    searched = {*whole, *logs}
    order = "ORDER BY day DESC, line DESC, id, start"
    select = (
        "SELECT * FROM (SELECT day, line, id, unit, start, end FROM lessons CROSS JOIN units "
        f"USING (unit) WHERE file IN ({sql_list(searched)}) AND {index.current} UNION ALL "
        "SELECT day, line, id, unit, NULL, NULL FROM units "
        f"WHERE file IN ({sql_list(whole)}) AND is_entry AND {index.current} "
        "AND unit NOT IN (SELECT unit FROM lessons))"
    )
    rows = index.database.execute(f"{select} {order} LIMIT ?", [most]).fetchall()
    if also and len(rows) == most:
        rows += index.database.execute(f"{select} WHERE unit IN ({sql_list(also)}) {order}")
    in_lesson_file = set(whole)
    found: dict[tuple[int, Span | None], FoundLesson] = {}
    for *_, unit, start, end in rows:
        thread, text = index.thread(unit), index.entry(unit).text
        # In a lesson log, "## Lesson" is just an entry's title, and all of the entry is the lesson.
        is_title = start is not None and len(text) < _TITLED and "\n#" not in text[:start]
        if start is None or (is_title and index.file_of(unit).file in in_lesson_file):
            texts = (index.entry(each).text for each in thread)
            found.setdefault((thread[0], None), FoundLesson(thread[0], None, "\n".join(texts)))
        else:
            found.setdefault((unit, (start, end)), FoundLesson(unit, (start, end), text[start:end]))
    return _without_repeats(each for each in found.values() if _says_something(index, each))


def by_query(
    lessons: Sequence[FoundLesson], query: str, hits: Sequence[int] = ()
) -> list[FoundLesson]:
    """Lists the lessons that match a query, best first. `hits` are the units that search found."""
    scores = _scores(lessons, dict.fromkeys(parse_query(query).strong_forms, 1.0))
    # With a model, search also finds entries that share no word with the query.
    places = {unit: place for place, unit in enumerate(hits)}
    for number, lesson in enumerate(lessons):
        if lesson.span is None and lesson.unit in places:
            scores[number] = scores.get(number, 0) + 1 / (2 + places[lesson.unit])
    # A lesson that each review words anew, with new figures, must not fill the list.
    starts: list[set[str]] = []
    for number in sorted(scores, key=lambda n: (-scores[n], n))[:_COMPARED]:
        if lessons[number].span:
            start = set(split_words(lessons[number].text)[:_FIRST_WORDS])
            scores[number] *= _REPEAT ** sum(are_alike(start, each) for each in starts)
            starts.append(start)
    return [lessons[number] for number in sorted(scores, key=lambda n: (-scores[n], n))]


def by_situation(lessons: Sequence[FoundLesson], situation: str, routine: str) -> list[FoundLesson]:
    """Orders lessons by how they bear on the present and the task, and by how new they are."""
    weights: dict[str, float] = {}
    for text, weight in ((routine, _ROUTINE), (situation, 1.0)):
        words = sorted(content_words(text), key=lambda word: (-len(word), word))[:_MOST_WORDS]
        weights |= {phrase(split_words(word)): weight for word in words}
        names = dict.fromkeys([*capitals(text), *_NAMES.findall(text)])
        weights |= {
            phrase([word.lower()]): _NAME * weight
            for word in list(names)[:_MOST_WORDS]
            if len(word) > 1 and word.lower() not in STOP_WORDS
        }
    scores = _scores(lessons, weights)

    def worth(number: int) -> float:
        newness = 1 / (1 + number / _HALF_NEW)
        lesson = lessons[number]
        weight = _REPEATED * math.log(lesson.times) + (0 if lesson.span else _FILED)
        return scores.get(number, 0) + newness + weight

    return [lessons[number] for number in sorted(range(len(lessons)), key=lambda n: -worth(n))]


def as_entry(index: Index, found: FoundLesson) -> Lesson:
    """Gives a lesson as the library returns it."""
    entry = index.threaded(found.unit) if found.span is None else index.entry(found.unit)
    line, text = entry.line, entry.text
    if found.span:
        line, text = line + text.count("\n", 0, found.span[0]), found.text + "\n"
        thread = index.thread(found.unit)
        later = thread[thread.index(found.unit) + 1 :]
        entry = replace(entry, amendments=tuple(map(index.entry, later)))
    facts = (entry.id, entry.path, line, entry.date, entry.title, text)
    outdated = tuple(each for each in outdated_at(index, found.unit) if each.text.strip() in text)
    return Lesson(
        *facts,
        entry.amends,
        entry.amendments,
        outdated=outdated,
        columns=entry.columns,
        day_first=entry.day_first,
        count=found.times,
    )


def text_with_count(lesson: Lesson) -> str:
    """Gives a lesson for reading: after the amendment in force, and with its count."""
    texts = [plain(each.text).rstrip() for each in lesson.amendments[-1:]]
    texts.append(with_marks(plain(lesson.text).rstrip(), lesson.outdated))
    return "\n".join([*texts, *([f"[Written {lesson.count} times.]"] if lesson.count > 1 else [])])


def _scores(lessons: Sequence[FoundLesson], weights: dict[str, float]) -> dict[int, float]:
    """Gives each matching lesson's BM25, where the best has 1."""
    scores: dict[int, float] = {}
    with temporary_index(("", folded(each.text)) for each in lessons) as database:
        query = "SELECT rowid, bm25(texts) FROM texts WHERE texts MATCH ?"
        for term, weight in weights.items():
            for number, score in database.execute(query, [term]):
                scores[number] = scores.get(number, 0) - score * weight
    best = max(scores.values(), default=0) or 1
    return {number: round(score / best, 6) for number, score in scores.items()}


def _says_something(index: Index, lesson: FoundLesson) -> bool:
    """Tells whether a lesson is more than a form to fill in, or a page's title and preamble."""
    file = index.file_of(lesson.unit)
    is_first = lesson.span is None and file.units > 1 and not index.position_of(lesson.unit)
    has_list = re.search(r"(?m)^\s*(?:[-*+]|\d+\.) ", lesson.text)
    is_title = is_first and file.kind == "page" and not has_list
    return not (is_title or is_template(index.entry(lesson.unit).text))


def _without_repeats(lessons: Iterable[FoundLesson]) -> list[FoundLesson]:
    """Keeps the newest of lessons that share most words, and every figure, name and negation."""
    kept: list[FoundLesson] = []
    earlier: dict[int, list[FoundLesson]] = {}
    alike: dict[frozenset[str], list[tuple[int, set[str]]]] = {}
    for lesson in lessons:
        text = _NUMBERING.sub(" ", without_markers(lesson.text))
        if lesson.span is None and (date := find_date(text[:100])):
            text = text[: date.start] + text[date.end :]
        words = {each for each in split_words(text) if each not in STOP_WORDS or each in _NEGATIONS}
        decisive = {each for each in words if each in _NEGATIONS or re.search(r"\d", each)}
        key = frozenset({*decisive, *capitals(text), *_NAMES.findall(text)} - {"A"})
        for place, other in alike.setdefault(key, [])[-_COMPARED:]:
            if len(words & other) >= _ALIKE * len(words | other):
                earlier.setdefault(place, []).append(lesson)
                break
        else:
            alike[key].append((len(kept), words))
            kept.append(lesson)
    return [each._replace(earlier=tuple(earlier.get(n, ()))) for n, each in enumerate(kept)]
