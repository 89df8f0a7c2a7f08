"""Notices a rewrite that put a note such as "the rest is unchanged" in the place of text."""

import re
from bisect import bisect_left
from collections import Counter
from typing import NamedTuple

from mdmem.document.encoding import lines_of

_WHAT = (
    r"(?:the |all (?:the )?)?(?:rest|remainder|remaining|other|previous|prior"
    r"|earlier|existing|original|old(?:er)?|everything|above|below|content|sections?|text)\b"
)
_SAME = (
    r"\b(?:unchanged|unmodified|untouched"
    r"|(?:the )?same(?: as \w+)?|as (?:before|is|above|it was)"
    r"|omitted|elided|truncated|preserved|kept|retained|intact|remains?"
    r"|continues?|(?:goes )?here|not shown)"
)
_TAIL = r"(?: (?:for brevity|above|below|here|from \w+(?: \w+){0,2}|as \w+(?: \w+)?))?"
_NOTE = re.compile(
    rf"(?i){_WHAT}[^.:;|\d]{{0,60}}{_SAME}{_TAIL}|(?:keep|leave|retain) {_WHAT}[^.:;|\d]{{0,40}}"
    r"|same as (?:before|above|previous\w*)(?: \w+)?|(?:omitted|truncated) for brevity"
    r"|(?:el )?resto\b.{0,40}(?:sin cambios|igual|inalterado)|(?:le )?reste\b.{0,40}inchangé"
    r"|(?:der )?rest\b.{0,40}unverändert|其[余餘他].{0,12}(?:不变|不變|省略|同上)"
)
# These are a note only where brackets or dots set them off.
_ASIDE = re.compile(rf"(?i){_WHAT}[^.:;|]{{0,60}}|{_SAME}{_TAIL}|no changes?|snip|\d+ more \w+|")
_BRACKETED = re.compile(
    r"(?:[(\[{]|<!--|\.\.\.|…)([^()\[\]{}]{0,120}?)(?:[)\]}]|-->|\.\.\.|…)[\s*_|.]*$"
)
_DECORATION = " \t\r\n.…*_-#>/|`<!()[]{}。"


class Elision(NamedTuple):
    note: str
    replaced: str
    """The text that it stands in the place of."""


def find_elision(before: str, after: str) -> Elision | None:
    old, new = lines_of(before), lines_of(after)
    places: dict[str, list[int]] = {}
    for index, each in enumerate(old):
        places.setdefault(each.strip(), []).append(index)
    left, present = Counter(line.strip() for line in old), {line.strip() for line in new}
    # Each stretch of new lines lies between two lines that both versions have.
    start, stretch = 0, list[str]()
    for line in (*new, None):
        key = line.strip() if line else ""
        if line is not None and (not key or left[key] <= 0):
            stretch += [line] * bool(key)
            continue
        left[key] -= 1
        found = places.get(key, [])
        end = len(old) if line is None else found[min(bisect_left(found, start), len(found) - 1)]
        if notes := [each for each in stretch if _is_note(each)]:
            gone = [each for each in old[start:end] if each.strip() and each.strip() not in present]
            written = sum(len(each) for each in stretch if each not in notes)
            if gone and (sum(map(len, gone)) > written or len(gone) > len(stretch)):
                return Elision(notes[0].strip(), "".join(old[start:end]))
        start, stretch = max(start, end + 1) if len(found) == 1 else start, []
    return None


def _is_note(line: str) -> bool:
    if len(line) > 2000:
        return False
    words = " ".join(line.strip(_DECORATION).split())
    if len(words) <= 160 and _NOTE.fullmatch(words):
        return True
    if not (aside := _BRACKETED.search(line[-200:])):
        return not words and ("..." in line or "…" in line)
    inner = " ".join(aside[1].strip(_DECORATION).split())
    if inner == words:  # It is all that the line says.
        return bool(_NOTE.fullmatch(inner) or _ASIDE.fullmatch(inner)) and bool(
            inner or "." in line or "…" in line
        )
    return bool(_NOTE.fullmatch(inner))
