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


@click.command()
@click.argument("routine")
@click.option("--harness", metavar="NAME", help="The agent to start: claude.")
@click.option("--command", metavar="CMD", help="Any program as the agent.")
@click.option("--dry-run", is_flag=True, help="Print the prompt, and run nothing.")
@json_option
@click.pass_obj
def run(
    folder: Path,
    routine: str,
    harness: str | None,
    command: str | None,
    dry_run: bool,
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
    done = memory.run(routine, harness=harness, command=command)
    report(done, as_json, lambda each: each.message if each.reason != "undelivered" else "")
    for line in done.kept_out:
        complain(f"Not saved: {line}.")
    if done.kept_out:
        complain(f"What was not saved is kept in .git/mdmem/runs/{done.id}/kept-out.")
    for note in done.notes:
        complain(note)
    if done.outcome == "failed":
        complain(f"Run {done.id} failed ({done.reason}). {done.detail}")
        sys.exit(UndeliveredError.exit_code if done.reason == "undelivered" else 1)
    complain(f"Run {done.id} is saved in {(done.commit or '')[:7]}: {', '.join(done.wrote)}")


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
