"""Fills a context's room with entries."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from mdmem.document.entry import Entry
from mdmem.recall.excerpt import around_match
from mdmem.recall.index import File, Index
from mdmem.recall.quoting import as_data, escaped, plain
from mdmem.recall.tokens import count_tokens

_SMALLEST_EXCERPT = 90
_MOST_MISSES = 60


class Pick(NamedTuple):
    """An entry as the context shows it: under its amendments, with the one in force first."""

    units: list[int]
    file: File
    entry: Entry
    text: str
    cost: int
    is_whole: bool
    header: str
    """That of the table that it is a row of."""


class Packing:
    def __init__(self, index: Index, room: int, query: str) -> None:
        self._index, self._query = index, query
        self.room = room
        self._long = max(room // 5, _SMALLEST_EXCERPT)
        self.picks: dict[int, Pick] = {}
        """By the unit of the original entry."""
        self._paid: set[tuple[object, ...]] = set()  # The tags and headers that have their room.

    def take_newest(self, logs: Mapping[str, Sequence[File]], tokens: int) -> None:
        """The logs take turns, each going back from its newest entry until one does not fit."""
        floor = max(self.room - tokens, 0)
        queues = {name: self._index.newest_first(files) for name, files in logs.items()}
        is_first = True
        while queues:
            for place, name in enumerate(list(queues)):
                # Each log's newest entry is shown before any log gets a second, even in part.
                share = self.room // (len(logs) - place + 1) if is_first else self.room - floor
                if not self._take_next(queues[name], share, may_cut=is_first):
                    del queues[name]
            is_first = False

    def take_relevant(self, units: Iterable[int], tokens: int) -> None:
        """An entry that does not fit is skipped, since a shorter one further down may."""
        floor, misses = max(self.room - tokens, 0), 0
        for unit in units:
            misses += not self._take(unit, self.room - floor, is_older=True)
            if misses > _MOST_MISSES or self.room - floor < 15:
                return

    def take_pages(self, files: Iterable[File]) -> None:
        newest = sorted(files, key=lambda file: file.newest or "~", reverse=True)
        self.take_relevant((u for file in newest for u in self._index.in_order(file)), self.room)

    def complete_excerpts(self) -> None:
        for unit, pick in list(self.picks.items()):
            if not pick.is_whole and (whole := self._whole(pick.units, self.room + pick.cost)):
                self.room -= whole.cost - pick.cost
                self.picks[unit] = whole

    def _take_next(self, queue: Iterator[int], allowance: int, may_cut: bool) -> bool:
        unseen = (unit for unit in queue if self._index.thread(unit)[0] not in self.picks)
        return any(self._take(unit, allowance, False, may_cut) for unit in islice(unseen, 1))

    def _take(self, unit: int, allowance: int, is_older: bool, may_cut: bool = False) -> bool:
        units = self._index.thread(unit)
        if units[0] in self.picks:
            return True
        file = self._index.file_of(units[0])
        is_older &= file.kind == "log"
        header = self._header(units[0])
        frames = {
            (file.log, is_older): block(file, [], is_older),
            (file.path, is_older, header): header,
        }
        overhead = sum(
            count_tokens(text) + 1 for key, text in frames.items() if key not in self._paid
        )
        allowance -= overhead
        # One long entry may not crowd out the rest. It is completed later, if there is room.
        pick = self._whole(units, min(allowance, self._long))
        if not pick and (may_cut or not self._whole(units, self._long)):
            pick = self._excerpt(units, min(allowance, self._long))
        if pick:
            self.picks[units[0]] = pick
            self._paid.update(frames)
            self.room -= pick.cost + overhead
        return pick is not None

    def _whole(self, units: list[int], allowance: int) -> Pick | None:
        entries = list(map(self._index.entry, units))
        text = "".join(_shown(entry.text) for entry in reversed(entries))
        return self._pick(units, entries[0], text, allowance, is_whole=True)

    def _excerpt(self, units: list[int], allowance: int) -> Pick | None:
        if allowance < _SMALLEST_EXCERPT:
            return None
        entries = list(map(self._index.entry, units))
        mark = f"[An excerpt. `mdmem show {entries[0].id}` has all of it.]\n"
        parts = [*entries[1:][-1:], entries[0]]
        size = allowance * 4
        while size > 20:
            cut = (
                around_match(plain(each.text), self._query, size // len(parts)) for each in parts
            )
            text = "".join(map(_shown, cut)) + mark
            if pick := self._pick(units, entries[0], text, allowance, is_whole=False):
                return pick
            size = size * 4 // 5
        return None

    def _pick(
        self, units: list[int], entry: Entry, text: str, allowance: int, is_whole: bool
    ) -> Pick | None:
        if len(text) > 20 * allowance or (cost := count_tokens(text) + 1) > allowance:
            return None
        return Pick(
            units,
            self._index.file_of(units[0]),
            entry,
            text,
            cost,
            is_whole,
            self._header(units[0]),
        )

    def _header(self, unit: int) -> str:
        return escaped(self._index.lead_of(unit)) if self._index.file_of(unit).kind == "log" else ""


def _shown(text: str) -> str:
    return escaped(plain(text)).rstrip() + "\n"


def block(file: File, picks: Iterable[Pick], is_older: bool) -> str:
    """Some entries of one file, marked as data."""
    texts, header = [], ""
    for pick in picks:
        texts += [
            pick.header * (pick.header != header),
            "\n" * pick.text.startswith("#"),
            pick.text,
        ]
        header = pick.header
    spaced = "".join(texts).lstrip("\n")
    return as_data(spaced, path=file.log, kind=file.kind, **({"part": "older"} if is_older else {}))
