"""Defines the commands that write to the memory."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdmem.cli.completion import names_of
from mdmem.document.encoding import decode
from mdmem.document.entry import ENTRY_LIMIT
from mdmem.errors import MdmemError, listed
from mdmem.memory.access import access
from mdmem.memory.api import Memory
from mdmem.terminal.arguments import TakesText
from mdmem.terminal.output import complain, even_if_undelivered, json_option, report, say

if TYPE_CHECKING:
    from mdmem.memory.saving import Save


@click.command(cls=TakesText)
@click.argument("file", shell_complete=names_of("logs"))
@click.argument("text")
@click.option("--title", default="", metavar="T", help="A title for the entry.")
@click.option("--key", metavar="K", help="Add nothing if an entry was already added with K.")
@click.option("--date", metavar="D", help="File it under an earlier day.")
@click.option(
    "--due", metavar="D", help="From this day or time it is in every context, until done."
)
@click.option("--every", metavar="PERIOD", help="With --due: week, month or year.")
@click.option("--about", metavar="SUBJECT", help="It is a fact, and replaces earlier ones on this.")
@click.option("--until", metavar="D", help="After this day it is history.")
@click.option("--rule", metavar="LINE", help="For a lesson: what to show when room is short.")
@json_option
@click.pass_obj
def append(folder: Path, /, file: str, text: str, as_json: bool, **options: Any) -> None:
    """Add an entry to a log, and save it. TEXT can be - to read stdin.

    Example: mdmem append memory/lessons.md "Wait out the open." --title "Gaps"
    """
    from mdmem.memory.appending import NewEntry, append_entry

    body = _text(text)
    if as_json:  # A repeated key is then told as a warning.
        report(Memory(folder).append(file, body, **options), True, str)
    else:  # In words it is the result, since "Saved" would be untrue.
        with access(folder, in_scope=True) as opened:
            title, key, date = map(options.pop, ("title", "key", "date"))
            done = append_entry(opened, NewEntry(file, body, title, key, date, options))
        say(str(done))


@click.command(cls=TakesText)
@click.argument("entry_id", metavar="ID")
@click.argument("text")
@json_option
@click.pass_obj
def amend(folder: Path, entry_id: str, text: str, as_json: bool) -> None:
    """Correct a log's entry by adding an amendment. TEXT can be - to read stdin.

    Example: mdmem amend 3f9c1a7be204 "Filled at 150.10."
    """
    from mdmem.memory.appending import Appended

    entry = Memory(folder, complain).amend(entry_id, _text(text))
    report(entry, as_json, lambda _: str(Appended(entry)))


@click.command(cls=TakesText)
@click.argument("entry_id", metavar="ID")
@click.argument("text", default="")
@json_option
@click.pass_obj
def done(folder: Path, entry_id: str, text: str, as_json: bool) -> None:
    """Close a follow-up. One that repeats moves to its next date.

    Example: mdmem done 3f9c1a7be204 "Sent by post."
    """
    from mdmem.memory.amending import in_words

    saved = Memory(folder, complain).done(entry_id, _text(text))
    report(saved, as_json, lambda _: in_words(saved, entry_id))


@click.command(cls=TakesText)
@click.argument("entry_id", metavar="ID")
@click.argument("text", default="")
@json_option
@click.pass_obj
def withdraw(folder: Path, entry_id: str, text: str, as_json: bool) -> None:
    """Stop an entry from being read. It stays in its log. TEXT says why.

    Example: mdmem withdraw 3f9c1a7be204 "The owner likes early flights now."
    """
    from mdmem.memory.amending import in_words

    saved = Memory(folder, complain).withdraw(entry_id, _text(text))
    report(saved, as_json, lambda _: in_words(saved, entry_id))


@click.command()
@click.option("-m", "--message", help="The commit message.")
@click.option("--rules", is_flag=True, help="Also save CLAUDE.md, mdmem.toml, skills and routines.")
@json_option
@click.pass_obj
def save(folder: Path, message: str | None, rules: bool, as_json: bool) -> None:
    """Save the memory edits in this working copy.

    Example: mdmem save -m "Tighten the stop"
    """

    def warn(done: "Save") -> None:
        for refusal in done.refusals:
            complain(f"Not saved: {refusal}.")
        for path in done.conflicts:
            complain(
                f"Conflict in {path}: the other writer's text stays. `mdmem status` has yours."
            )

    with even_if_undelivered(warn):
        warn(done := Memory(folder).save(message, rules=rules))
    report(done, as_json, _save_in_words)
    # Without `--rules`, leaving the rules out is what was asked for.
    if done.conflicts or any(rules or each.code != "rules-file" for each in done.refusals):
        sys.exit(1)


@click.command()
@json_option
@click.pass_obj
def archive(folder: Path, as_json: bool) -> None:
    """Move the oldest entries of each log that is past its size to its archive.

    Example: mdmem archive
    """

    def in_words(created: list[str]) -> str:
        return f"Moved old entries to {listed(created)}." if created else "No log is past its size."

    report(Memory(folder).archive(), as_json, in_words)


def _text(given: str) -> str:
    if given != "-":
        return given
    data = sys.stdin.buffer.read(2 * ENTRY_LIMIT + 3)  # UTF-16 takes twice the room.
    if len(data) > 2 * ENTRY_LIMIT + 2:
        raise MdmemError(
            "An entry may hold 1 MB, and stdin has more. Save the text as a page.", code="too-large"
        )
    if (decoded := decode(data)) is None:
        raise MdmemError("What came on stdin is binary. An entry has to be text.", code="not-text")
    return decoded.text


def _save_in_words(done: "Save") -> str:
    whole = [path for path in done.wrote if path not in done.conflicts]
    if done.commit and (whole or not done.conflicts):
        return f"Saved {', '.join(whole) or 'whitespace'} in {done.commit[:7]}."
    if done.conflicts:
        return ""
    return "Nothing was saved." if done.kept_out else "Nothing to save."
