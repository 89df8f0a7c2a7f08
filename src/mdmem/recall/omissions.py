"""What a context left out, and how it says so."""

import shlex
from collections import Counter
from dataclasses import dataclass

from mdmem.recall.index import File, Index
from mdmem.recall.packing import Pick
from mdmem.recall.quoting import escaped
from mdmem.recall.tokens import count_tokens

_LISTED = 12


@dataclass(frozen=True, slots=True)
class Omission:
    """What a context left out of one file, or showed only in part."""

    path: str
    entries: int
    command: str


def omissions(index: Index, files: list[File], picks: list[Pick]) -> list[Omission]:
    entries: Counter[str] = Counter()
    units: Counter[str] = Counter()
    for file in files:
        entries[file.log] += file.entries
        units[file.log] += file.units + bool(file.problem)
    for pick in (each for each in picks if each.is_whole):
        entries[pick.file.log] -= sum(map(index.is_entry, pick.units))
        units[pick.file.log] -= len(pick.units)
    found = (
        Omission(
            path,
            entries[path] or count,
            f"mdmem {'entries' if entries[path] else 'show'} {shlex.quote(path)}",
        )
        for path, count in units.items()
        if count > 0
    )
    return sorted(found, key=lambda each: (-each.entries, each.path))


class Footer:
    """Says what was left out, in room that is set aside before that is known."""

    def __init__(self, everything: list[Omission], budget: int) -> None:
        costs = sorted((count_tokens(self._line(each)) + 2 for each in everything), reverse=True)
        self._lines = min(len(costs), _LISTED)
        while self._lines > 1 and sum(costs[: self._lines]) > budget // 8:
            self._lines -= 1
        frame = self._text([], everything if self._lines < len(costs) else [])
        self.most_tokens = count_tokens(frame) + sum(costs[: self._lines]) if everything else 0

    def text(self, omitted: list[Omission]) -> str:
        return self._text(omitted[: self._lines], omitted[self._lines :]) if omitted else ""

    def _text(self, listed: list[Omission], rest: list[Omission]) -> str:
        more = (
            f"- {sum(each.entries for each in rest)} in {len(rest)} other files\n" if rest else ""
        )
        return (
            f"Entries left out:\n{''.join(map(self._line, listed))}{more}"
            'Find them with `mdmem search "WORDS"`.\n'
        )

    @staticmethod
    def _line(omission: Omission) -> str:
        return escaped(" ".join(f"- {omission.entries}: `{omission.command}`".split())) + "\n"
