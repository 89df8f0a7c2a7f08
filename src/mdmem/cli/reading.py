"""The commands that read the memory."""

from pathlib import Path

import click

from mdmem.cli.output import json_option, report, table
from mdmem.document.entry import Entry
from mdmem.memory.facade import Memory


@click.command()
@click.option("--routine", metavar="R", help="Read as this routine would.")
@click.option("--budget", type=click.IntRange(min=1), metavar="N", help="Use at most N tokens.")
@json_option
@click.pass_obj
def context(folder: Path, routine: str | None, budget: int | None, as_json: bool) -> None:
    """Print what a run would read.

    Example: mdmem context --routine pre-market
    """
    report(Memory(folder).context(routine=routine, budget=budget), as_json, lambda each: each.text)


@click.command()
@click.argument("file")
@json_option
@click.pass_obj
def entries(folder: Path, file: str, as_json: bool) -> None:
    """List a file's entries.

    Example: mdmem entries memory/lessons.md
    """

    def in_words(found: list[Entry]) -> str:
        rows = [
            [each.id, str(each.date or ""), each.title + " (amended)" * bool(each.amendments)]
            for each in found
        ]
        return table(rows) or f"{file} has no entries yet."

    report(Memory(folder).entries(file), as_json, in_words)


@click.command()
@click.argument("target", metavar="ID|FILE")
@json_option
@click.pass_obj
def show(folder: Path, target: str, as_json: bool) -> None:
    """Print one entry with its amendments, or one file.

    Example: mdmem show memory/positions.md
    """
    found = Memory(folder).show(target)
    if isinstance(found, str):
        report({"path": target, "text": found}, as_json, lambda each: each["text"])
    else:
        thread = (found, *found.amendments)
        report(found, as_json, lambda _: "\n".join(each.text.rstrip() + "\n" for each in thread))
