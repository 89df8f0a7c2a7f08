"""The commands that run routines and list the runs."""

import sys
from dataclasses import fields
from pathlib import Path

import click

from mdmem.cli.output import complain, json_option, report, table
from mdmem.errors import MdmemError, UndeliveredError
from mdmem.memory.facade import Memory
from mdmem.run.ledger import Run
from mdmem.system import interrupt_on_termination

_SCREENFUL = 20
_force = click.option("--force", is_flag=True, help="Run it even if its calendar skips today.")


@click.command()
@click.argument("routine")
@click.option(
    "--harness", metavar="NAME", help="claude, codex, gemini, opencode, openclaw or builtin."
)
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
    sum_up(done)


@click.command()
@click.argument("routine")
@_force
@json_option
@click.pass_obj
def begin(folder: Path, routine: str, force: bool, as_json: bool) -> None:
    """Begin a routine in this checkout, and print its prompt. For an agent that started itself.

    Example: mdmem begin pre-market
    """
    from mdmem.memory import begun
    from mdmem.run.prompt import begun_mark

    interrupt_on_termination()
    done = begun.begin(folder, routine, complain, force=force)
    if not isinstance(done, Run):  # First, since a harness may keep only the start of the output.
        complain(f"{begun_mark(done.id)}. End it with `mdmem finish` by {done.deadline:%H:%M}.")
    report(done, as_json, lambda each: "" if isinstance(each, Run) else each.prompt)
    if isinstance(done, Run):
        sum_up(done)


@click.command()
@click.option("-m", "--message", default="", help="The last message, for the ledger and the owner.")
@json_option
@click.pass_obj
def finish(folder: Path, message: str, as_json: bool) -> None:
    """Save and end the routine that was begun. A missing write gets one more chance.

    Example: mdmem finish -m "No trades today."
    """
    from mdmem.memory import begun

    done = begun.finish(folder, message)
    report(done, as_json, lambda each: "" if isinstance(each, Run) else each.prompt)
    if not isinstance(done, Run):
        sys.exit(1)
    sum_up(done)


def sum_up(done: Run) -> None:
    from mdmem.run.ending import summary

    complain("\n".join(summary(done)))
    if done.outcome == "failed":
        sys.exit(UndeliveredError.exit_code if done.reason == "undelivered" else 1)


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List the newest N. The default is {_SCREENFUL}, or all with --json.",
)
@json_option
@click.pass_obj
def runs(folder: Path, run_id: str | None, limit: int | None, as_json: bool) -> None:
    """List the ledger, newest first, or show one run.

    Example: mdmem runs --limit 5
    """
    memory = Memory(folder)
    if run_id is None:
        report(memory.runs(limit or (None if as_json else _SCREENFUL)), as_json, _listing)
    elif found := next((each for each in memory.runs() if each.id == run_id), None):
        report(found, as_json, _details)
    else:
        raise MdmemError(f"The ledger has no run {run_id!r}. `mdmem runs` lists them.")


def _listing(found: list[Run]) -> str:
    rows = [
        [
            each.id,
            f"{each.started:%Y-%m-%d %H:%M}" if each.started else "",
            each.routine,
            each.outcome,
            (each.detail or each.message.partition("\n")[0])[:70],
        ]
        for each in found
    ]
    return table(rows) or "No runs yet. Start one with `mdmem run ROUTINE`."


def _details(found: Run) -> str:
    rows = []
    for name in (each.name for each in fields(found) if each.name != "message"):
        value = getattr(found, name)
        for each in value if isinstance(value, tuple) else [value] if value else []:
            rows.append([name.replace("_", " "), str(each)])
    return f"{table(rows)}\n\n{found.message}".rstrip()
