"""Defines the tools that read and write the memory. The model is shown their docstrings."""

import hashlib
from pathlib import Path

from mdmem.document.markdown.citations import with_marks, without_marks
from mdmem.document.markdown.tags import without_data_marks
from mdmem.document.merge.three_way import merge
from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import access
from mdmem.memory.amending import in_words
from mdmem.memory.api import Memory
from mdmem.memory.appending import Appended, NewEntry, append_entry
from mdmem.memory.contexts import read_context
from mdmem.memory.listings import asked, due_table, facts_table, inbox_text, thread_of
from mdmem.memory.saving import save_working_copy
from mdmem.memory.standing import outdated_claims
from mdmem.recall.context.lessons import text_with_count
from mdmem.recall.search.output import hits_as_data
from mdmem.recall.text.parts import part_of
from mdmem.recall.text.quoting import as_data, plain
from mdmem.reporting import silent
from mdmem.run.conversations import all_chats, save_for_any_chat
from mdmem.run.packs.base import Tool
from mdmem.run.saver import PROPOSED_AT_THE_END
from mdmem.store.files.base import as_text
from mdmem.tools.text import in_style_of

LOCK_WAIT = 20  # Seconds. Clients give a call a minute or so.


def context(folder: Path, query: str = "", routine: str = "", part: int = 1) -> str:
    """Read the memory: the rules, the state, the lessons and the latest entries. Call this first.

    `query` brings in older entries on a topic. `routine` reads as that routine would.
    """
    found = read_context(folder, silent, routine or None, query, for_a_tool=True)
    piece, more = part_of(found.text, part, "Call again with part={next} before you go on.")
    return f"{more}\n\n{piece}" if more else piece


def lessons(folder: Path, query: str = "", limit: int = 20) -> str:
    """List the lessons that you have learned, newest first, or those for a situation."""
    found = Memory(folder).lessons(query, limit=limit)
    shown = "".join(as_data(text_with_count(each), path=each.path, id=each.id) for each in found)
    piece, more = part_of(shown, 1, "Ask for fewer, or give a `query`.")
    return piece + more or "No lesson was found."


def due(folder: Path) -> str:
    """List the open follow-ups, later ones too, the earliest first."""
    return _listing(due_table(Memory(folder).due())) or "No follow-up is open."


def facts(folder: Path, subject: str = "") -> str:
    """List the current fact on each subject, or on the subjects that have these words."""
    return _listing(facts_table(Memory(folder).facts(subject))) or "No current fact was found."


def _listing(rows: list[list[str]]) -> str:
    piece, more = part_of(
        "".join(f"{' | '.join(row)}\n" for row in rows), 1, "The rest is left out."
    )
    return as_data(piece) + more if rows else ""


def search(
    folder: Path,
    query: str,
    limit: int = 10,
    file: str = "",
    since: str = "",
    until: str = "",
    history: bool = False,
) -> str:
    """Find entries anywhere in the memory, best first. Put quotes around a phrase that must occur.

    A long entry comes as its best passages, and `show` has all of it. "Yesterday", "last week" and
    "the last time" are understood.

    `file` is a file, folder or glob to search in. `since` and `until` are days, as 2026-03-02.
    `history` also finds what no longer holds: superseded facts, and expired or withdrawn entries.
    """
    hits = Memory(folder).search(
        query,
        limit=min(limit, 50),
        file=file or None,
        since=since or None,
        until=until or None,
        history=history,
    )
    return hits_as_data(hits) or "No match. Try fewer words, or other ones."


def show(folder: Path, target: str, part: int = 1) -> str:
    """Read one entry by its id, or one file by its path. A long one comes in parts.

    A file comes with its version, which `write_state` asks for.
    """
    found = Memory(folder).show(target)
    if isinstance(found, str):
        text = with_marks(plain(found), outdated_claims(folder, target, found))
        about = {"path": target, "version": _version(found)}
    else:
        text = plain(thread_of(found))
        about = {"path": found.path, "id": found.id}
    piece, more = part_of(text, part)
    return as_data(piece, **about) + more


def append(
    folder: Path,
    file: str,
    text: str,
    title: str = "",
    key: str = "",
    date: str = "",
    due: str = "",
    every: str = "",
    about: str = "",
    until: str = "",
    rule: str = "",
) -> str:
    """Add an entry to a log, and save it. The date is added for you.

    `file` is the log's path. A call that repeats an earlier `key` adds nothing. Days are
    written as 2026-03-02, and `date` files the entry under an earlier one.

    With `due`, a day or a time, you are shown the entry from then on, until you call `done`.
    `every` (week, month or year) makes it come back. `about` is the subject of a fact, such as
    owner/city: it replaces the earlier facts on that subject, so reuse those that `facts` lists.
    After `until`, the entry no longer holds. `rule` is a lesson in one line.
    """
    given = {"date": date, "due": due, "every": every, "about": about, "until": until, "rule": rule}
    with access(folder, in_scope=True) as opened:
        options = {name: value or None for name, value in given.items()}
        return str(
            append_entry(
                opened, NewEntry(file, text, title, key or None, options.pop("date"), options)
            )
        )


def amend(folder: Path, id: str, text: str) -> str:
    """Correct the log entry that has this id, and save that. The entry stays."""
    return str(Appended(Memory(folder).amend(id, text)))


def done(folder: Path, id: str, text: str = "") -> str:
    """Close the follow-up that has this id. One that repeats moves to its next date."""
    return in_words(Memory(folder).done(id, text), id)


def withdraw(folder: Path, id: str, text: str = "") -> str:
    """Withdraw a log entry that is wrong or no longer wanted, so that no run reads it. Say why."""
    return in_words(Memory(folder).withdraw(id, text), id)


def ask(folder: Path, text: str, forget: str = "") -> str:
    """Ask the owner what only they can decide. A later run is shown the answer, so don't wait.

    With `forget`, an entry's id or a file's path, it asks them to erase that, and `text` says why.
    """
    return asked(Memory(folder).ask(text, forget=forget or None))


def inbox(folder: Path, settled: bool = False) -> str:
    """List what waits for the owner. With `settled`, also what they have answered or decided."""
    piece, more = part_of(
        inbox_text(Memory(folder).inbox(settled=settled)[::-1]), 1, "The rest is older."
    )
    return as_data(piece) + more if piece else "Nothing waits for the owner."


def write_state(folder: Path, file: str, text: str, version: str) -> str:
    """Replace the whole text of a state file, a page or a data file, and save it.

    `version` is the one that `show` gave with the text that you read, or "new" for a new file.
    """
    with access(folder, in_scope=True) as opened:
        path = opened.path(file)
        if (kind := opened.view.config.kind_of(path)) == "log":
            raise UsageError(f"{path} is a log, and is never rewritten. Use `append` or `amend`.")
        if opened.run and opened.run.is_proposed(path):
            stored = as_text(path, opened.run.source.read(path))
            new = _checked(path, _as_shown(folder, path), text, version)
            opened.run.source.write(path, stored.encode(new))
            return f"Your change to {path} {PROPOSED_AT_THE_END}"
        # `show` has included the agent's own unsaved edits.
        had_edits = bool(opened.run and opened.save(lambda transaction: None, [path]).commit)
    with Memory(folder).edit(path, wait=LOCK_WAIT) as current:
        shown = _as_shown(folder, path)
        text = _checked(path, shown, text, version)
        # An unsaved edit in the working copy may be a person's, so only the change is saved.
        is_saved = plain(shown) == plain(current.text)
        if not is_saved:
            data_path = path if kind == "data" else None
            text = merge(shown, text, current.text, lambda each: each.ours, None, data_path)
        is_changed, current.text = text != current.text, text
    version = _version(_as_shown(folder, path))
    if not is_changed and not had_edits:
        return f"Nothing was changed: {path} has that text already. Its version is {version}."
    return f"Saved {path}. Its version is now {version}."


def save(folder: Path, message: str = "") -> str:
    """Save the edits that you have made to memory files with other tools."""
    with access(folder, in_scope=True) as opened:
        # Where hooks run, they know which edits were there before the agent.
        if not (opened.run or opened.scope) and all_chats(opened.home):
            with opened.home.repo.write_lock():
                saved = save_for_any_chat(opened.home, message)
        else:
            saved = save_working_copy(opened, message, rules=False)
        opened.reporter.warn(*saved.report.notes)
    conflicts = saved.report.conflicted_paths
    if saved.undelivered:
        lines = [f"{saved.undelivered} Do not repeat the call."]
    elif wrote := saved.report.wrote_whole:
        lines = [f"Saved {', '.join(wrote)}."]
    else:
        lines = [] if conflicts else ["Nothing new was saved."]
    lines += [f"Not saved: {refusal}." for refusal in saved.report.refused]
    lines += [
        f"Another writer changed the same part of {path}, and their text stays. `show` the file, "
        "and put your change in with `write_state`."
        for path in conflicts
    ]
    if saved.report.refused or conflicts:
        raise MdmemError("\n".join(lines))
    return lines[0]


def _checked(path: str, shown: str, text: str, version: str) -> str:
    """Gives a file's new text in its own style, unless the model has read another version."""
    if version.strip() != _version(shown):
        piece, more = part_of(plain(shown), 1)
        raise MdmemError(
            f"Nothing was saved: {path} is not at version {version[:40]!r}. Make your change "
            "to the text below, and call again with its version.\n\n"
            + as_data(piece, path=path, version=_version(shown))
            + more
        )
    if not text.strip():
        raise UsageError("The text is empty. Give the whole of the file's new text.")
    return in_style_of(shown, without_marks(without_data_marks(plain(shown), text)))


def _as_shown(folder: Path, path: str) -> str:
    with access(folder, in_scope=True) as opened:
        return as_text(path, opened.view.read(path)).text


def _version(text: str) -> str:
    text = plain(text)
    return hashlib.sha256(text.encode()).hexdigest()[:12] if text else "new"


TOOLS = (
    *(Tool(each, "reads") for each in (context, lessons, due, facts, inbox, search, show)),
    *(Tool(each, "writes") for each in (append, amend, done)),
    Tool(withdraw, "writes", destroys=True),
    Tool(ask, "writes"),
    *(Tool(each, "writes", destroys=True, is_idempotent=True) for each in (write_state, save)),
)
