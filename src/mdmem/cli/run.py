"""Defines the commands that run routines."""

import shlex
import sys
from pathlib import Path

import click

from mdmem.cli.completion import names_of
from mdmem.harness_index import BUILT_IN
from mdmem.memory.api import Memory
from mdmem.run.ledger.entries import Run
from mdmem.system import interrupt_on_termination
from mdmem.terminal.output import complain, json_option, report, sum_up

_force = click.option(
    "--force",
    is_flag=True,
    help="Run it even if its calendar, its conditions or a pause would skip it.",
)


@click.command()
@click.argument("routine", shell_complete=names_of("routines"))
@click.option("--harness", metavar="NAME", help=f"{', '.join(BUILT_IN)}, or a plugin.")
@click.option("--model", metavar="NAME", help="The model, as the harness names it.")
@click.option("--command", metavar="CMD", help="Any program as the agent.")
@click.option("--dry-run", is_flag=True, help="Print the prompt, and run nothing.")
@_force
@json_option
@click.pass_obj
def run(
    folder: Path,
    routine: str,
    harness: str | None,
    model: str | None,
    command: str | None,
    dry_run: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Run a routine: read, act, write, then notify.

    Example: mdmem run pre-market --harness claude
    """
    memory = Memory(folder, complain)
    if dry_run:
        report({"prompt": memory.prompt(routine)}, as_json, lambda each: each["prompt"])
        return
    interrupt_on_termination()
    done = memory.run(routine, harness=harness, command=command, model=model, force=force)
    report(done, as_json, lambda each: each.message if each.reason != "undelivered" else "")
    sum_up(done, folder)


@click.command()
@click.argument("routine", shell_complete=names_of("routines"))
@click.option(
    "--part",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Print a later part of the open run's prompt, if that is long.",
)
@click.option(
    "--fresh-clone",
    is_flag=True,
    help="First take in parked saves, and move this branch forward to the memory.",
)
@_force
@json_option
@click.pass_obj
def begin(
    folder: Path, routine: str, part: int, fresh_clone: bool, force: bool, as_json: bool
) -> None:
    """Begin a routine in this checkout, and print its prompt. For an agent that started itself.

    Example: mdmem begin pre-market
    """
    from mdmem.memory.self_started import part_of_prompt
    from mdmem.run.prompt import begin_marker

    interrupt_on_termination()
    done = Memory(folder, complain).begin(
        routine, force=force, resume=part != 1, fresh_clone=fresh_clone
    )
    if not isinstance(done, Run):  # First, since a harness may keep only the start of the output.
        complain(f"{begin_marker(done.id)}. End it with `mdmem finish` by {done.deadline:%H:%M}.")
    how = f"Run `mdmem begin {shlex.quote(routine)} --part {{next}}` before you start."
    report(
        done,
        as_json,
        lambda each: "" if isinstance(each, Run) else part_of_prompt(each, part, how),
    )
    if isinstance(done, Run):
        sum_up(done, folder)


@click.command()
@click.argument("text", metavar="[MESSAGE]", default="")
@click.option("-m", "--message", default="", help="The last message, for the ledger and the owner.")
@json_option
@click.pass_obj
def finish(folder: Path, text: str, message: str, as_json: bool) -> None:
    """Save and end the routine that was begun. A missing write gets one more chance.

    Example: mdmem finish -m "No trades today."
    """
    done = Memory(folder).finish(f"{message} {text}".strip())
    report(done, as_json, lambda each: "" if isinstance(each, Run) else each.prompt)
    if not isinstance(done, Run):
        sys.exit(1)
    sum_up(done, folder)
