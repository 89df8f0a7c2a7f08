"""Finds the lessons in an entry: what stands under a heading or a label such as "Key lessons"."""

import re
from collections.abc import Iterator
from functools import lru_cache

from mdmem.document.encoding import lines_of

_PLURAL = (
    r"lessons|learnings|takeaways|mistakes|gotchas|pitfalls|anti[ -]?patterns"
    r"|lecciones|aprendizajes|lições|aprendizados|leçons|enseignements|lezioni|erkenntnisse"
    r"|lektionen|lessen|уроки|выводы"
)
_SINGULAR = r"lesson|takeaway|lección|lição|leçon|lezione|lektion|урок"
_UNSPACED = r"教训|教訓|心得|교훈"
_CLUES = f"{_PLURAL}|{_SINGULAR}|learn|{_UNSPACED}".replace("anti[ -]?", "").split("|")
# "Piano lessons" and "Lesson 3" are no such headings, so only a few words may qualify the noun.
_QUALIFIER = r"(?:key|main|top|new|big(?:gest)?|important|hard|the|my|our|\w+'s|\w+ly|\d+) "
_SEQUEL = (
    r"(?: (?:learn\w+|aprendidas|apprises|of|on|from|for|this|today|so far|to|and)\b.*| ?[&/+].*)?"
)
_HEADING = (
    rf"(?:{_QUALIFIER}){{0,3}}(?:{_PLURAL}|{_SINGULAR}){_SEQUEL}|key learning"
    rf"|.{{0,40}}(?:\band|[&/+]) ?(?:{_PLURAL})|(?:what (?:i|we)(?: have)? |things )?learn(?:ed|t)"
    rf"|.{{0,12}}(?:{_UNSPACED}).{{0,12}}"
)
_FILE = rf"(?i)(?:^|[\W_])(?:{_PLURAL})(?:$|[\W_])|{_UNSPACED}"
_TITLE = r" {0,3}(#{1,6})[ \t]+(.*)"
_LABEL = r"\s{0,8}(?:[-*+] +)?[*_]{0,2}([^:：*\n]{2,50})(?:[:：][*_]{0,2}|[*_]{2}[:：]?)(.*)"
_ITEM = r"(\s*)(?:[-*+•]|\d+[.)])\s"
_PLACEHOLDER = r"(?i)[\W\d_]*(?:(?:none|n/a|nothing|tbd|todo)(?: \w+){0,3}|\[[^]]*]|<[^>]*>)\W*"
_LABEL_END = r":[*_]{0,2}(?=\s|$)"  # Not the colon of "9:45" or "2:1".
_LABEL_LEVEL = 7


@lru_cache(maxsize=1024)
def is_named_for_lessons(path: str) -> bool:
    """Tells whether a file, or a folder above it, has a name like `lessons.md` or `.learnings/`."""
    return bool(re.search(_FILE, path))


def speaks_of_lessons(text: str) -> bool:
    """Tells, quickly, whether a text has a word that a heading of lessons needs."""
    return any(map(text.lower().__contains__, _CLUES))


def find_lessons(text: str) -> list[tuple[int, int]]:
    """Gives the span of each bullet under a lesson heading, or each paragraph if it has none."""
    if not speaks_of_lessons(text):
        return []
    spans = (span for section in _sections(text) for span in _items(text, section))
    return [(start, end) for start, end in spans if not _is_empty(text[start:end])]


def _sections(text: str) -> Iterator[list[tuple[int, str]]]:
    """Yields the lines under each lesson heading or label, with their offsets."""
    lines: list[tuple[int, str]] = []
    level, offset, is_fenced = 0, 0, False
    for line in lines_of(text):
        is_fenced ^= line.lstrip().startswith(("```", "~~~"))
        title = None if is_fenced else re.match(_TITLE, line)
        if level and _ends(level, lines, line, title):
            yield lines
            level, lines = 0, []
        if level:
            lines.append((offset, line))
        elif title and _names_lessons(title[2]):
            level = len(title[1])
        elif not is_fenced and (label := re.match(_LABEL, line)) and _names_lessons(label[1]):
            if label[2].strip():
                yield [(offset, line)]
            else:
                level = _LABEL_LEVEL
        offset += len(line)
    yield lines


def _ends(level: int, lines: list[tuple[int, str]], line: str, title: re.Match[str] | None) -> bool:
    if title or line.strip() in ("---", "***"):
        return not title or len(title[1]) <= level
    # A label holds only for the list under it.
    is_listed = re.match(_ITEM, line) or line[:1].isspace()
    return level == _LABEL_LEVEL and not is_listed and any(each.strip() for _, each in lines)


def _names_lessons(heading: str) -> bool:
    parts = re.split(r"[—–:：(|·]| - ", heading.lower())
    words = (re.sub(r"^[\W_]+|[\W_]+$", "", part) for part in parts[:3])
    return any(re.fullmatch(_HEADING, each) for each in words)


def _items(text: str, lines: list[tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """Splits a section at its subheadings, or else its outermost bullets, or its paragraphs."""
    lines = [(at, line) for at, line in lines if not line.startswith("<!--")]
    indents = [len(item[1]) for _, line in lines if (item := re.match(_ITEM, line))]
    starts = [at for at, line in lines if re.match(_TITLE, line)] or [
        at for at, line in lines if (item := re.match(_ITEM, line)) and len(item[1]) == min(indents)
    ]
    if not starts:
        before = ["", *(line for _, line in lines)]
        pairs = zip(lines, before, strict=False)
        starts = [at for (at, line), above in pairs if line.strip() and not above.strip()]
    ends = [*starts[1:], lines[-1][0] + len(lines[-1][1])] if starts else []
    for start, end in zip(starts, ends, strict=True):
        yield start, start + len(text[start:end].rstrip())


def _is_empty(lesson: str) -> bool:
    """Tells whether a lesson is a placeholder, such as "- None this week." or a row of dots."""
    label = re.search(_LABEL_END, lesson) if len(lesson) < 60 else None
    content = lesson[label.end() :] if label else lesson
    # After a label, a figure is enough, as in "- Largest position: 5%".
    has_content = re.search(r"[^\W_]" if label else r"[^\W\d_]", content)
    return not has_content or bool(re.fullmatch(_PLACEHOLDER, content.strip()))
