"""Defines what `status` reports."""

from dataclasses import dataclass
from typing import Literal

from mdmem.slots.due import MissedSlots

CloneKind = Literal["remote", "undelivered", "dead-run", "diverged", "clock", "unstarted", "unsent"]
"""The kinds of problem that one clone has, and another may not."""
SharedKind = Literal[
    "failing",
    "dropped",
    "missed",
    "unended",
    "conflict",
    "stranded",
    "budget",
    "routine",
    "config",
    "overdue",
    "bad-field",
    "behind",
    "inbox",
    "spend",
    "pack",
]
"""The kinds of problem that every clone sees."""
NoteKind = Literal[
    "running", "lock", "checkout", "old-lines", "backlog", "paused", "uncounted", "pack-note"
]
"""The kinds that need no attention."""


@dataclass(frozen=True, slots=True)
class StatusFinding:
    """Describes one problem, or one note, for people and for programs."""

    kind: CloneKind | SharedKind | NoteKind
    message: str
    about: str = ""
    """With the kind, this names a problem for as long as it lasts."""
    run: str = ""
    """The id of the run in the ledger that shows more, if there is one."""
    code: str = ""
    """The exact cause, where a kind has several. By default it is the kind."""
    missed: MissedSlots | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", self.code or self.kind)
