"""Defines the command that forgets."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from mdmem.cli.completion import names_of
from mdmem.document.entry import Entry
from mdmem.errors import clipped, listed
from mdmem.forgetting.forget import Forgotten
from mdmem.memory.api import Memory
from mdmem.recall.text.summary import in_one_line
from mdmem.terminal.output import complain, even_if_undelivered, json_option, report, say

_LISTED = 20


@click.command()
@click.argument(
    "targets", metavar="ID|PATH...", nargs=-1, required=True, shell_complete=names_of("files")
)
@click.option("--yes", is_flag=True, help="Don't ask first.")
@json_option
@click.pass_obj
def forget(folder: Path, targets: tuple[str, ...], yes: bool, as_json: bool) -> None:
    """Take entries or files out of the memory, and out of every copy that mdmem made.

    It shows what will go, and asks. With no terminal and no --yes, it changes nothing and exits 1.

    Example: mdmem forget 3f9c1a7be204
    """
    memory = Memory(folder, complain)
    if not yes and _takes_something(planned := memory.forget(*targets, dry_run=True)):
        report(planned, as_json, _plan_in_words)
        if as_json or not sys.stdin.isatty():
            complain("Nothing was forgotten. To go ahead, add --yes.")
            sys.exit(1)
        if not click.confirm("\nForget it?", err=True):
            complain("Nothing was forgotten.")
            sys.exit(1)

    def in_words(done: Forgotten) -> str:
        return outcome_in_words(done, is_listed=yes)

    with even_if_undelivered(lambda done: None if as_json else say(in_words(done))):
        done = memory.forget(*targets)
    report(done, as_json, in_words)


def _takes_something(found: Forgotten) -> bool:
    return bool(found.entries or found.files)


def _plan_in_words(found: Forgotten) -> str:
    return "\n\n".join([_what_goes("This will go:", found), *_what_stays(found)])


def outcome_in_words(done: Forgotten, is_listed: bool) -> str:
    """Says what was done. What went `is_listed` unless the owner has just been shown that."""
    parts = [_what_goes("Forgotten:", done) if is_listed else "Forgotten."]
    if not _takes_something(done):
        parts = ["That is forgotten already."]
    parts += _what_stays(done) if is_listed or not _takes_something(done) else []
    if done.in_checkout:
        parts.append(
            f"Your working copy still has it, in {', '.join(done.in_checkout)}, because it is on "
            "another branch or has changes of its own there. Delete it by hand."
        )
    if done.purge:
        parts += [
            "Git's history still has it. Other clones drop their own copies when they next sync. "
            "To take it out of history too, stop the schedule, install git-filter-repo, and run:",
            done.purge,
            "Then run `mdmem sync` in each clone, and not `git pull`. If git says that an object "
            "is bad, history has been rewritten since: forget the same again, for new commands.",
        ]
    return "\n\n".join(parts)


def _what_goes(heading: str, found: Forgotten) -> str:
    whole = set(found.files)
    lines = [
        *_capped([f"{path}, all of it" for path in found.files]),
        *_capped([_line(each) for each in found.entries if each.path not in whole]),
        *_capped(
            [f"{c.path}, the claim {clipped(' '.join(c.text.split()), 100)}" for c in found.claims]
        ),
        *_capped([f"{each.path}, the line {clipped(each.text, 100)}" for each in found.quotations]),
        "this clone's index, and what quotes it in stored prompts, transcripts and kept-out files",
    ]
    return "\n  ".join([heading, *lines])


def _what_stays(found: Forgotten) -> Iterator[str]:
    if subjects := sorted({e.fields["about"] for e in found.entries if "about" in e.fields}):
        yield f"An earlier fact on {listed(subjects)} becomes current again, if there is one."
    if found.other_files:
        heading = "These files are not memory, and stay. Remove them with git, if they should not:"
        yield "\n  ".join([heading, *_capped(found.other_files)])
    if found.repeats:
        heading = "These repeat some of it, and stay. Forget or edit them too, if they should not:"
        yield "\n  ".join([heading, *_capped(list(map(_line, found.repeats)))])


def _line(entry: Entry) -> str:
    return f"{entry.path}:{entry.line}  {entry.id}  {entry.date or ''}  {in_one_line(entry)}"


def _capped(lines: Sequence[str]) -> list[str]:
    more = [f"and {len(lines) - _LISTED:,} more, which --json lists"] if lines[_LISTED:] else []
    return [*lines[:_LISTED], *more]
