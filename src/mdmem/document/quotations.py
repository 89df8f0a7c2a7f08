"""Recognises the words of forgotten entries in other text: quoted whole, in part or reflowed."""

import calendar
import datetime as dt
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse

from mdmem.document.entry import UNDONE, Entry, without_markers
from mdmem.document.words import STOP_WORDS, folded, has_unspaced

BLANK = "[forgotten]"

# So many words in a row make a quotation. A long text has more runs that others share by chance.
_RUN, _RUN_IF_LONG, _RUN_OF_CHARACTERS, _LONG = 3, 5, 6, 100
_SHORT = 40  # Words. Of a longer entry, only those of the title are a sign by themselves.
_SHORTEST_SENTENCE = 20  # Bytes, which counts a character of a script with no spaces as three.
_CALENDAR = {
    name.lower() for name in (*calendar.day_name, *calendar.month_name, "today", "tomorrow")
}
_NO_WORDING = r"(?im)^\W*(?:due|every|until|about)\W{0,3}:.*|\d{4}-\d\d-\d\d(?:T[\d:]+)?"
_SENTENCE_END = r"(?<=[.!?;])\s|[\n|。！？]"
_ID = r"\b[0-9a-f]{12}\b"
_ESCAPE = r"\\(?:u([0-9a-fA-F]{4})|[nrt])"
_SIGNS_TO_SPACES = bytes(n if n > 127 or chr(n).isalnum() else 32 for n in range(256))


class Wording:
    """Holds the signs of some entries: runs of their words, their rare words, lines and ids."""

    def __init__(self, entries: Sequence[Entry], paths: Iterable[str] = ()) -> None:
        """Starts with every sign. The caller takes out those that the rest of the memory has."""
        self.phrases: set[int] = set()
        """The hash of each run of words."""
        self.lines = {line for each in entries for line in _worded_lines(each.text)}
        self.sentences = {
            line
            for each in entries
            for line in _worded_lines(re.sub(_NO_WORDING, "", each.body))
            if len(line.encode("utf-8", "replace")) >= _SHORTEST_SENTENCE and not each.status
        }
        """The lines of their bodies that nobody would write again by chance."""
        self.paths = set(paths)
        """Of the files that are forgotten whole."""
        self.places = {each.path for each in entries} | self.paths
        """Where the text was, by which the scopes that could have seen it are known."""
        self.first_day = min((each.date or dt.date.min for each in entries), default=dt.date.min)
        self._ids = {each.id for each in entries}
        self._lengths: set[int] = set()
        self._words: set[str] = set()
        for entry in (each for each in entries if each.status != UNDONE):
            self._add(entry)
        if len(self._words) > 10 * _SHORT:  # Many entries together have most words.
            self._words = set()
        self.rare_words = self._words - _CALENDAR

    def _add(self, entry: Entry) -> None:
        is_titled = not entry.amends and entry.title.rstrip("…") not in entry.body
        title = words_in(re.sub(_NO_WORDING, "", entry.title)) if is_titled else []
        text = re.sub(_NO_WORDING, "\n", entry.body)
        sentences = list(filter(None, map(words_in, re.split(_SENTENCE_END, text))))
        count = sum(map(len, sentences))
        most = _RUN_OF_CHARACTERS if has_unspaced(text) else _RUN if count < _LONG else _RUN_IF_LONG
        # A short sentence counts whole, and a single word if the entry says nothing longer.
        longest = max(map(len, sentences), default=0)
        least = most - 1 if count >= _LONG else 1 if longest == 1 and not entry.amends else 2
        for words in (*(s for s in sentences if len(s) >= least), *([title] if title[1:] else ())):
            self._lengths.add(length := min(len(words), most))
            self.phrases.update(_runs(words, length))
        if not entry.status:
            self._words.update(title, *(sentences if count <= _SHORT else ()))

    def add_claim(self, claim: str) -> None:
        """Counts the lines of a claim that rested on the entries as signs too."""
        self.lines.update(_worded_lines(claim))

    def is_quoted_in(self, text: str, *, loosely: bool = False) -> bool:
        """Tells whether a text has more of the entries than their ids."""
        return bool(self.quoting_lines(re.sub(_ID, "", text), loosely=loosely))

    def phrases_in(self, words: Sequence[str]) -> set[int]:
        """Gives the phrases that stand among these words, which `words_in` gave."""
        return {p for n in self._lengths for p in self.phrases.intersection(_runs(words, n))}

    def names_a_path(self, text: str) -> bool:
        names = re.findall(r"[\w./-]+\.\w+", text) if self.paths else ()
        spaced = (path for path in self.paths if " " in path)
        return not self.paths.isdisjoint(names) or any(path in text for path in spaced)

    def quoting_lines(self, text: str, *, loosely: bool = False) -> set[int]:
        """Gives the number, from 0, of each line that has a sign. JSON's escapes are read too.

        A rare word is a sign beside another of the entry's words. Read `loosely`, a long one is a
        sign alone, which suits only a record of an agent that had read the entry.
        """
        lines = text.split("\n")
        found = {n for n, line in enumerate(lines) if line.strip() in self.lines}
        plain = re.sub(_ESCAPE, _unescaped, text) if "\\" in text else text
        every = words_in(plain)
        if self.phrases_in(every) or self.rare_words.intersection(every) or self._ids & {*every}:
            by_line = list(map(words_in, plain.split("\n")))
            found.update(n for n, words in enumerate(by_line) if self._has_words(words, loosely))
            numbers = [n for n, words in enumerate(by_line) for _ in words]
            for start, end in self._matches([word for words in by_line for word in words]):
                found.update(numbers[start:end])
        if self.names_a_path(text):
            found.update(n for n, line in enumerate(lines) if self.names_a_path(line))
        return found

    def _has_words(self, words: list[str], loosely: bool) -> bool:
        if not self._ids.isdisjoint(words):  # What stands beside an entry's id is about the entry.
            return True
        if not (rare := self.rare_words.intersection(words)):
            return False
        # One character, as in Chinese, or a figure or two, is worth half a word.
        shared = sum(1 if len(each) > 2 else 0.5 for each in self._words.intersection(words))
        return shared >= 2 or (loosely and any(len(each) >= 5 for each in rare))

    def without_lines(self, text: str, *, loosely: bool = False) -> str:
        """Replaces each line that has a sign."""
        quoting = self.quoting_lines(text, loosely=loosely)
        lines = enumerate(text.split("\n") if quoting else [text])
        return "\n".join(blanked(line) if n in quoting else line for n, line in lines)

    def without_sentences(self, line: str) -> str:
        """Replaces just what a line quotes word for word, so that it loses nothing of its own."""
        if self.phrases_in(words_in(line)):
            for sentence in sorted((s for s in self.sentences if s in line), key=len, reverse=True):
                line = line.replace(sentence, BLANK)
        return line

    def _matches(self, words: Sequence[str]) -> Iterator[tuple[int, int]]:
        for length in self._lengths:
            runs = enumerate(_runs(words, length))
            yield from ((start, start + length) for start, run in runs if run in self.phrases)


def blanked(line: str, start: int = 0) -> str:
    """Replaces a line from `start` on, and keeps its carriage return."""
    return line[:start] + BLANK + line[len(line.rstrip("\r")) :]


def words_in(text: str) -> list[str]:
    """Lists the words of a text that say something, in order."""
    # The whole memory goes through here, and bytes split several times as fast as a pattern does.
    text = re.sub(r"[^\x00-\x7f]+", lambda found: _folded_run(found[0]), without_markers(text))
    words = text.encode().translate(_SIGNS_TO_SPACES).decode().lower().split()
    return list(filterfalse(STOP_WORDS.__contains__, words))


@lru_cache(maxsize=1024)
def _folded_run(characters: str) -> str:
    return re.sub(r"[\W_]", " ", folded(characters))


def _worded_lines(text: str) -> Iterator[str]:
    return (line.strip() for line in text.split("\n") if re.search(r"[^\W_]", line))


def _runs(words: Sequence[str], length: int) -> Iterator[int]:
    return map(hash, zip(*(words[start:] for start in range(length)), strict=False))


def _unescaped(found: re.Match[str]) -> str:
    character = chr(int(found[1], 16)) if found[1] else " "
    return character if character.isprintable() else " "
