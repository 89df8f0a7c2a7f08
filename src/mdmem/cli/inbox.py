"""Defines the commands that pass between the owner and the agent."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mdmem.cli.completion import names_of
from mdmem.memory.api import Memory
from mdmem.terminal.arguments import TakesText
from mdmem.terminal.output import complain, json_option, quoted, report

if TYPE_CHECKING:
    from mdmem.memory.inbox import Settled
    from mdmem.memory.notes import Told

_item = click.argument("item_id", metavar="ID")


@click.command(cls=TakesText)
@click.argument("text")
@click.option("--until", metavar="D", help="The last day on which it holds.")
@click.option(
    "--routine",
    metavar="R",
    multiple=True,
    shell_complete=names_of("routines"),
    help="Only for this one. It can be repeated.",
)
@json_option
@click.pass_obj
def tell(
    folder: Path, text: str, until: str | None, routine: tuple[str, ...], as_json: bool
) -> None:
    """Leave a note in OWNER.md, which runs take as an instruction.

    Example: mdmem tell "No tech this week." --until Friday
    """

    def in_words(told: "Told") -> str:
        when = f"to the end of {told.until}" if told.until else "until you take it out of OWNER.md"
        return f"Saved. Each run{f' of {told.routine}' if told.routine else ''} is told so {when}."

    names = ",".join(routine) if routine else None
    report(Memory(folder).tell(text, until=until, routine=names), as_json, in_words)


@click.command(cls=TakesText)
@click.argument("text")
@click.option("--forget", metavar="ID|PATH", help="Ask for this to be forgotten. TEXT says why.")
@json_option
@click.pass_obj
def ask(folder: Path, text: str, forget: str | None, as_json: bool) -> None:
    """Ask the owner a question. A later run is shown the answer.

    Example: mdmem ask "Which insurer do you want?"
    """
    from mdmem.memory.listings import asked

    report(Memory(folder, complain).ask(text, forget=forget), as_json, asked)


@click.command()
@click.option("--all", "settled", is_flag=True, help="Also what has been settled.")
@json_option
@click.pass_obj
def inbox(folder: Path, settled: bool, as_json: bool) -> None:
    """List what waits for the owner: questions, proposals and other requests.

    Example: mdmem inbox
    """
    from mdmem.memory.listings import inbox_text

    found = Memory(folder).inbox(settled=settled)
    report(found, as_json, lambda _: quoted(inbox_text(found)) or "Nothing waits for the owner.")


@click.command(cls=TakesText)
@_item
@click.argument("text")
@json_option
@click.pass_obj
def answer(folder: Path, item_id: str, text: str, as_json: bool) -> None:
    """Answer a question in the inbox.

    Example: mdmem answer 3f9c1a7be204 "The one in Leeds."
    """
    report(Memory(folder, complain).answer(item_id, text), as_json, _in_words)


@click.command()
@_item
@json_option
@click.pass_obj
def approve(folder: Path, item_id: str, as_json: bool) -> None:
    """Apply a proposal, place a held order, or grant a request to forget.

    Example: mdmem approve 3f9c1a7be204
    """
    report(Memory(folder, complain).approve(item_id), as_json, _in_words)


@click.command(cls=TakesText)
@_item
@click.argument("text", default="")
@json_option
@click.pass_obj
def reject(folder: Path, item_id: str, text: str, as_json: bool) -> None:
    """Turn down an item in the inbox. The agent is given TEXT as the reason.

    Example: mdmem reject 3f9c1a7be204 "One bad week is too few."
    """
    report(Memory(folder, complain).reject(item_id, text), as_json, _in_words)


def _in_words(done: "Settled") -> str:
    if done.forgotten:
        from mdmem.cli.forget import outcome_in_words

        return outcome_in_words(done.forgotten, is_listed=True)
    return done.in_words
