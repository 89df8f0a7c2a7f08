"""Gives a context what the owner has said: the notes in force, and the answers to the agent."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import partial

from mdmem.config.model import OWNER_NOTES
from mdmem.document.owner_notes import OwnerNote, notes_in, text_in_force
from mdmem.errors import counted
from mdmem.recall.text.quoting import as_data, plain, tagged
from mdmem.recall.text.tokens import count_tokens
from mdmem.store.files.base import FileSet

_WAITING = (
    "These wait for the owner. Don't ask or propose them again, and don't act as if they were "
    "settled.\n\n"
)
_ANSWERED = (
    "The owner has settled these. Every routine is shown them for some days, so do nothing twice, "
    "and write down what lasts.\n\n"
)


def owner_notes(memory: FileSet) -> list[OwnerNote]:
    """Reads all the notes. A file of that name that the config makes memory has none."""
    if memory.config.kind_of(OWNER_NOTES) != "rules" or memory.read(OWNER_NOTES) is None:
        return []
    return notes_in(plain(memory.text(OWNER_NOTES)), partial(memory.last_changed, OWNER_NOTES))


def routine_named(memory: FileSet, name: str) -> str | None:
    """Finds the routine that a note names. A phone may have given the name a capital."""
    for each in (name, name.lower()):
        start = f"{memory.config.routines.folder}/{each}"
        if "/../" not in start and any(memory.read(start + end) for end in (".md", "/SKILL.md")):
            return each
    return None


def notes_for(memory: FileSet, routine: str | None, today: dt.date) -> str:
    """Writes the notes that hold for a reader today, or nothing if there are none."""

    def holds(note: OwnerNote) -> bool:
        named = [routine_named(memory, each) for each in note.routines]
        # A note to a routine whose name is mistyped is better shown to all than to none. But in a
        # scope, the routine may be another's.
        is_to_all = not named or (None in named and not memory.scope)
        return (note.until or today) >= today and (is_to_all or (routine or "") in named)

    text = text_in_force(owner_notes(memory), holds)
    return tagged("owner", text, path=OWNER_NOTES) if text else ""


def answers_within(answers: Sequence[str], room: int) -> str:
    """Writes the newest answers that fit in `room` tokens, and counts the others."""
    shown = list(_fitting(answers, room))
    return _ANSWERED + "".join(shown) + _rest(len(answers) - len(shown), "inbox --all")


def waiting_within(waiting: Sequence[str], room: int) -> str:
    """Writes the newest open items that fit in `room` tokens, and counts the others."""
    shown = list(_fitting(waiting, room))
    listing = as_data("\n".join(shown), part="waiting for the owner") if shown else ""
    return _WAITING + listing + _rest(len(waiting) - len(shown), "inbox")


def _fitting(texts: Sequence[str], room: int) -> Iterator[str]:
    for text in texts:
        if (tokens := count_tokens(text)) <= room:
            room -= tokens
            yield text


def _rest(count: int, command: str) -> str:
    return (
        f"`mdmem {command}` has {counted(count, 'more item', 'more items')}.\n\n" if count else ""
    )
