"""Defines the command that lists the runs, or shows one."""

import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdmem.config.model import LEDGER
from mdmem.errors import UsageError, counted
from mdmem.memory.api import Memory
from mdmem.run.ledger.entries import Run
from mdmem.terminal.output import (
    complain,
    json_option,
    quoted,
    report,
    say,
    table,
)

if TYPE_CHECKING:
    from mdmem.audit.prompts import RunPrompt
    from mdmem.memory.audits import RunDetails

_NONE_YET = "No runs yet. Start one with `mdmem run ROUTINE`."
_NO_MATCH = "No run matches."
_NONE_OPEN = "No such run needs attention."
_NOT_LISTED = ("record", "message", "given", "picked", "cost_source", "stands_for")
_SCREENFUL = 20
_TAIL = 2000  # Characters of a transcript's file.


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--prompt", is_flag=True, help="Build RUN's prompt again, and check it by its hash.")
@click.option("--routine", metavar="R", help="Only this routine's.")
@click.option(
    "--outcome", type=click.Choice(["ok", "skipped", "failed"]), help="Only those that ended so."
)
@click.option("--since", metavar="D", help="Only those of this day or later.")
@click.option("--until", metavar="D", help="Only those of this day or earlier.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List the newest N. The default is {_SCREENFUL}, or all with --json.",
)
@click.option("--open", "only_open", is_flag=True, help="Only those that need attention.")
@click.option("--dismiss", is_flag=True, help="Mark RUN as dealt with, or else all that are open.")
@json_option
@click.pass_obj
def runs(
    folder: Path,
    /,
    run_id: str | None,
    prompt: bool,
    limit: int | None,
    only_open: bool,
    dismiss: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """List the ledger, newest first, or show one run, or dismiss what `status` reports of it.

    Example: mdmem runs --outcome failed --since 2026-03-01
    """
    if run_id is None and prompt:
        raise UsageError("Name the run whose prompt you want, as in `mdmem runs RUN --prompt`.")
    memory = Memory(folder, complain)
    if dismiss:
        if prompt or limit or (run_id is not None and any(filters.values())):
            raise UsageError(
                "--dismiss takes a run, or else any of --routine, --outcome, --since and --until."
            )
        report(memory.dismiss(run_id, **filters), as_json, _dismissed)
    elif run_id is None:
        limit = limit or (None if as_json or only_open else _SCREENFUL)
        nothing = _NONE_OPEN if only_open else _NO_MATCH if any(filters.values()) else _NONE_YET
        found = memory.runs(limit, only_open=only_open, **filters)
        report(found, as_json, lambda _: _listing(found) or nothing)
    elif prompt:
        _show_prompt(memory.run_prompt(run_id), run_id, as_json)
    else:
        report(memory.run_details(run_id), as_json, lambda run: quoted(_details(run), run=run.id))


def _dismissed(found: list[Run]) -> str:
    if not found:
        return _NONE_OPEN
    outcomes = Counter(f"{run.routine}: {run.listed_outcome}" for run in found)
    lines = (f"  {what} ({count:,})" for what, count in outcomes.items())
    return "\n".join([f"Dismissed {counted(len(found), 'run', 'runs')}:", *lines])


def _details(run: "RunDetails") -> str:
    from mdmem.harness.process import tail

    files = (
        str(file) if file.suffix == ".prompt" else f"{file}, ending:\n{tail(file, _TAIL).strip()}"
        for file in run.transcript
    )
    sections = {
        "Its last message": run.message,
        "What it changed": run.diff
        or ("This clone can't tell." if run.wrote else "No memory file."),
        "Its transcript": "\n\n".join(files) or "This machine has none.",
    }
    facts = (each.name for each in fields(Run) if each.name not in _NOT_LISTED)
    parts = (f"{title}:\n{body.rstrip()}" for title, body in sections.items() if body)
    return "\n\n".join([facts_of(run, "record", *facts), *parts])


def _show_prompt(found: "RunPrompt", run_id: str, as_json: bool) -> None:
    from mdmem.audit.prompts import MISMATCH

    if as_json:
        report(found, as_json, str)
    else:
        say(quoted(found.prompt, run=run_id), exactly=True)
    complain("It matches the hash in the ledger." if found.matches else MISMATCH)
    sys.exit(0 if found.matches else 1)


def _listing(found: list[Run]) -> str:
    has_costs = any(run.cost for run in found)
    return quoted(table([_row(run, has_costs) for run in found]), path=LEDGER)


def _row(run: Run, with_cost: bool) -> list[str]:
    cost = run.cost_in_words.replace("about ", "~").removesuffix(", estimated")
    return [
        run.id,
        f"{run.started:%Y-%m-%d %H:%M}" if run.started else "",
        f"{run.routine} {_task_of(run)}".rstrip(),
        f"{run.listed_outcome}, undone" if run.is_undone else run.listed_outcome,
        *([cost] if with_cost else []),
        run.headline[:100],
    ]


def _task_of(run: Run) -> str:
    """Names what a run was given to do, such as a wiki's source."""
    if not run.given:
        return ""
    from mdmem.run.ledger.given import Given

    recipe = Given.decode(run.given).recipe
    return " ".join(recipe[1].split())[:40] if recipe else ""


def facts_of(run: Run, *names: str) -> str:
    """Lays out the named fields of a run that are set, with a row for each item of a list."""
    rows = []
    for name in names:
        value = run.listed_outcome if name == "outcome" else getattr(run, name)
        if not (value := run.cost_in_words if name == "cost" else value):
            continue
        if name in ("shown", "left_out"):
            value = tuple(value.split("; "))
        first, *others = value if isinstance(value, tuple) else (value,)
        rows.append([name.replace("_", " "), str(first)])
        rows += [["", str(each)] for each in others]
    return table(rows)
