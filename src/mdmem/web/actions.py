"""Carries out the site's forms, each by the method of `Memory` that its command uses."""

import shlex
import threading
from collections.abc import Callable

from mdmem.errors import MdmemError
from mdmem.memory.amending import in_words
from mdmem.memory.api import Memory
from mdmem.memory.inbox import Settled
from mdmem.web.site import Params

Action = Callable[[Memory, Params], str]
"""Takes a form's fields, and says what came of it."""

_CLOSING = threading.Lock()


def _settled(done: Settled) -> str:
    if not done.forgotten:
        return done.in_words
    return (
        f"{done.path} is forgotten. Git's history still has it: "
        f"`mdmem forget {shlex.quote(done.path or '')}` says how to take it out of that too."
    )


def _done(memory: Memory, form: Params) -> str:
    """Closes a follow-up. A form that is sent twice must not close its next date too."""
    with _CLOSING:
        due = next((each.fields["due"] for each in memory.due() if each.id == form["id"]), None)
        if due and due != form["due"]:
            raise MdmemError(
                f"Nothing was changed: since that page was shown, it has moved to {due[:10]}.",
                code="not-due",
            )
        return in_words(memory.done(form["id"], form["text"]), form["id"])


def _tell(memory: Memory, form: Params) -> str:
    memory.tell(form["text"], until=form["until"] or None, routine=form["routine"] or None)
    return "Your note is saved. The next run is told."


def _pause(memory: Memory, form: Params) -> str:
    return " ".join(map(str, memory.pause(form["routine"] or None, until=form["until"] or None)))


def _resume(memory: Memory, form: Params) -> str:
    left = memory.resume(form["routine"] or None)
    return " ".join([f"{form['routine'] or 'Every routine'} is on again.", *map(str, left)])


ACTIONS: dict[str, tuple[str, Action]] = {
    "answer": ("inbox", lambda memory, form: _settled(memory.answer(form["id"], form["text"]))),
    "approve": ("inbox", lambda memory, form: _settled(memory.approve(form["id"]))),
    "reject": ("inbox", lambda memory, form: _settled(memory.reject(form["id"], form["text"]))),
    "tell": ("inbox", _tell),
    "done": ("due", _done),
    "pause": ("", _pause),
    "resume": ("", _resume),
}
"""By name: the page to go to afterwards, and the work."""
