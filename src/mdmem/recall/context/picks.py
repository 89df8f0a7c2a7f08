"""Describes what a context shows of logs and pages, and records that as one line of the ledger.

A *pick* is a candidate that got a place, in the form in which it is shown. The line is a file
format. Its version is 1 unless it starts with `version:N`. A release may add a reason and keep the
version: older ones skip such a word, and report that the prompt's hash does not match.
"""

import re
from typing import Literal, NamedTuple, cast, get_args

from mdmem.errors import MdmemError, UpgradeNeededError
from mdmem.recall.context.shorten import Span
from mdmem.recall.index.database import Index

Reason = Literal[
    "overdue",
    "due",
    "soon",
    "coming",
    "message",
    "new",
    "newest",
    "lesson",
    "fact",
    "subjects",
    "query",
    "named",
    "digest",
    "related",
    "recent",
]
DUE_REASONS = ("overdue", "due", "soon")
WHY: dict[str, str] = {
    "rules": "rules",
    "skill": "one of the routine's skills",
    "notes": "the owner's notes",
    "answers": "what the owner has settled",
    "waiting": "what waits for the owner",
    "state": "state",
    "conflicts": "open conflicts",
    "overdue": "it is overdue",
    "due": "it is due today",
    "soon": "it is due in the coming week",
    "coming": "it names a day in the coming week",
    "message": "an earlier run's last message",
    "new": "newly written",
    "newest": "the newest entry of its log",
    "lesson": "a lesson",
    "fact": "the current fact on its subject",
    "subjects": "the subjects in use",
    "query": "it matches the query",
    "named": "the routine names its file",
    "digest": "a digest of the logs",
    "related": "it shares a rare word with the state or the routine",
    "recent": "one of the latest entries of its log",
}
"""Each reason for which a part is in a context, in words."""

_VERSION = 1
_WORD = re.compile(r"([a-z-]+):(.*?)(?:\*(\d+))?")
_PIECE = re.compile(r"([\w-]+)(?:~(\d+))?(?:@([\d,-]+))?")


class Piece(NamedTuple):
    """Names a unit, or some spans of its text."""

    unit: int
    spans: tuple[Span, ...] | None = None


class Pick(NamedTuple):
    """Describes an entry as a context shows it: after its amendments, the one in force first."""

    reason: Reason
    pieces: tuple[Piece, ...]
    """With none, the pick stands for a run's message, the subjects, or entries that had no room."""
    times: int = 1
    """How many entries it stands for."""
    run: str = ""
    """For a message: its run."""

    @property
    def unit(self) -> int:
        """Gives the unit of the original entry."""
        return self.pieces[-1].unit

    @property
    def is_whole(self) -> bool:
        return all(each.spans is None for each in self.pieces)


def encode_picks(index: Index, picks: list[Pick]) -> str:
    """Writes picks as words such as `new:3f9c1a7be204@0-80,900-1500*2`, for the ledger."""

    def word(piece: Piece) -> str:
        entry_id = index.entry(piece.unit).id
        place = index.with_id(entry_id).index(piece.unit)
        spans = ",".join(f"{start}-{end}" for start, end in piece.spans or ())
        return entry_id + (f"~{place}" if place else "") + (f"@{spans}" if spans else "")

    words = (
        f"{pick.reason}:{pick.run or '+'.join(map(word, pick.pieces))}"
        + (f"*{pick.times}" if pick.times > 1 else "")
        for pick in picks
    )
    return " ".join(words) or "none"


def decode_picks(index: Index, line: str, may_lack: bool = False) -> list[Pick]:
    """Reads what `encode_picks` wrote, in an index of the same commit, which `may_lack` some."""

    def piece(word: str) -> Piece:
        entry_id, place, listed = cast(re.Match[str], _PIECE.fullmatch(word)).groups()
        pairs = (each.partition("-") for each in listed.split(",")) if listed else ()
        spans = tuple((int(start), int(end)) for start, _, end in pairs)
        return Piece(index.with_id(entry_id)[int(place or 0)], spans or None)

    picks = []
    for word in line.split() if line != "none" else ():
        try:
            name, ids, count = cast(re.Match[str], _WORD.fullmatch(word)).groups()
            if name == "version" and int(ids) > _VERSION:
                raise UpgradeNeededError(
                    "A later release of mdmem recorded what this run was shown. Upgrade mdmem."
                )
            if name == "message":
                picks.append(Pick("message", (), run=ids))
            elif name in get_args(Reason) and (not may_lack or _are_there(index, ids)):
                pieces = tuple(map(piece, filter(None, ids.split("+"))))
                picks.append(Pick(cast(Reason, name), pieces, int(count or 1)))
        except (ValueError, IndexError, AttributeError):
            raise MdmemError(
                f"The run's `picked` in the ledger has {word[:60]!r}, which names no entry. "
                "`git log -p runs/` shows who changed that line, and what to put back.",
                code="damaged-record",
            ) from None
    return picks


def _are_there(index: Index, ids: str) -> bool:
    return all(index.with_id(re.split("[~@]", each)[0]) for each in ids.split("+") if each)


def picked_ids(line: str) -> list[tuple[str, str]]:
    """Reads each pick's reason, and the id of its entry or its run, with no index."""
    words = filter(None, map(_WORD.fullmatch, line.split()))
    pairs = ((each[1], re.split("[~@]", each[2].rpartition("+")[2])[0]) for each in words)
    return [(reason, entry_id) for reason, entry_id in pairs if entry_id and reason in WHY]
