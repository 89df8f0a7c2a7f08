"""The audit trail's commands."""

import re
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdmem.cli.output import complain, json_option, report, report_saved, say, table
from mdmem.errors import UsageError
from mdmem.memory.access import access
from mdmem.memory.facade import Memory
from mdmem.run.ledger import Run

if TYPE_CHECKING:
    from mdmem.audit.undo import Undone
    from mdmem.audit.why import Why

_SCREENFUL = 20
_TAIL = 2000  # Characters of a transcript's file.


@click.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@click.option("--prompt", is_flag=True, help="Build RUN's prompt again, and check it by its hash.")
@click.option("--routine", metavar="R", help="Only this routine's.")
@click.option("--outcome", type=click.Choice(["ok", "skipped", "failed"]))
@click.option("--since", metavar="D", help="Only those of this day or later.")
@click.option("--until", metavar="D", help="Only those of this day or earlier.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"List the newest N. The default is {_SCREENFUL}, or all with --json.",
)
@json_option
@click.pass_obj
def runs(
    folder: Path,
    /,
    run_id: str | None,
    prompt: bool,
    limit: int | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """List the ledger, newest first, or show one run.

    Example: mdmem runs --outcome failed --since 2026-03-01
    """
    if run_id is None and prompt:
        raise UsageError("Name the run whose prompt you want, as in `mdmem runs RUN --prompt`.")
    if run_id is not None:
        (_show_prompt if prompt else _show_run)(folder, run_id, as_json)
        return
    found = Memory(folder).runs(limit or (None if as_json else _SCREENFUL), **filters)
    nothing = (
        "No run matches."
        if any(filters.values())
        else "No runs yet. Start one with `mdmem run ROUTINE`."
    )
    report(found, as_json, lambda _: table(list(map(_row, found))) or nothing)


@click.command()
@click.argument("target", metavar="FILE:LINE|ID")
@json_option
@click.pass_obj
def why(folder: Path, target: str, as_json: bool) -> None:
    """Name the run or the person that wrote a line or an entry.

    Example: mdmem why memory/positions.md:7
    """
    from mdmem.audit import why as asking
    from mdmem.recall.search import find

    with access(folder) as opened:
        if place := re.fullmatch(r"(.+):(\d{1,9})", target, re.DOTALL):
            entry = asking.entry_at(opened.view, opened.path(place[1]), int(place[2]))
        elif "." in target or "/" in target:
            raise UsageError(f"Name a line too, as in `mdmem why {target}:1`, or an entry's id.")
        else:
            entry = find(opened.cache, opened.view, target, complain)
            entry = next((each for each in entry.amendments if each.id == target), entry)
        found = asking.why(opened.home.repo, opened.latest(), entry)
    report(found, as_json, _why)


@click.command()
@click.argument("run_id", metavar="RUN")
@json_option
@click.pass_obj
def undo(folder: Path, run_id: str, as_json: bool) -> None:
    """Take a run's changes to the memory back, in a new commit. Later work stays.

    Example: mdmem undo 3f9c1a7be204
    """
    from mdmem.audit import undo as undoing

    with access(folder) as opened:
        if opened.session:
            raise UsageError("A run can't undo another. Only a person does that.")
        opened.recover()
        report_saved(lambda: undoing.undo(opened.home, run_id), as_json, _undone)


def _show_run(folder: Path, run_id: str, as_json: bool) -> None:
    from mdmem.audit.changes import changes_in, transcript_of
    from mdmem.audit.moments import known_run
    from mdmem.harness.process import tail
    from mdmem.store.commits import commits_of_run

    with access(folder) as opened:
        repo, memory = opened.home.repo, opened.latest()
        run = known_run(memory, run_id)
        commits = commits_of_run(repo, memory.commit or "", run.id)
        run = replace(run, commit=commits[-1].id if commits else None)
        diff, files = "".join(map(str, changes_in(repo, commits))), transcript_of(repo, run.id)
    said = (
        f"{f}, ending:\n{tail(f, _TAIL).strip()}" if f.suffix != ".prompt" else str(f)
        for f in files
    )
    sections = {
        "": _facts(run),
        "Its last message": run.message,
        "What it changed": diff or "No memory file.",
        "Its transcript": "\n\n".join(said) or "This machine has none.",
    }
    value = {
        **asdict(run),
        "commits": [each.id for each in commits],
        "diff": diff,
        "transcript": files,
    }
    text = "\n\n".join(
        f"{title}:\n{body.rstrip()}" if title else body for title, body in sections.items() if body
    )
    report(value, as_json, lambda _: text)


def _show_prompt(folder: Path, run_id: str, as_json: bool) -> None:
    from mdmem.audit.moments import known_run
    from mdmem.audit.prompts import MISMATCH, rebuild_prompt

    with access(folder) as opened:
        found = rebuild_prompt(opened.home.repo, known_run(opened.latest(), run_id), complain)
    if as_json:
        report(found, as_json, str)
    else:
        say(found.prompt, exactly=True)
    complain("It matches the hash in the ledger." if found.matches else MISMATCH)
    sys.exit(0 if found.matches else 1)


def _row(run: Run) -> list[str]:
    said = (run.detail or run.message.partition("\n")[0])[:70]
    return [
        run.id,
        f"{run.started:%Y-%m-%d %H:%M}" if run.started else "",
        run.routine,
        run.outcome,
        said,
    ]


def _facts(run: Run, *names: str) -> str:
    rows = []
    for name, value in asdict(run).items():
        if name in names or not (names or name in ("message", "given")):
            values = value.split("; ") if name in ("shown", "left_out") and value else value
            for n, each in enumerate(
                values if isinstance(values, list | tuple) else [value] * bool(value)
            ):
                rows.append(
                    [
                        "" if n else name.replace("_", " "),
                        f"${each:.4f}" if name == "cost" else str(each),
                    ]
                )
    return table(rows)


def _why(found: "Why") -> str:
    lines = found.text.rstrip().split("\n")
    quoted = "\n".join(f"  {line[:200]}" for line in [*lines[:6], *["…"] * (len(lines) > 6)])
    if not found.commit:
        return (
            f"{found.path}:{found.line}\n{quoted}\n\nIt is not saved yet, so it is an edit in "
            "this working copy."
        )
    who = f"Run {found.run.id} of {found.run.routine}" if found.run else found.author
    parts = [
        f"{found.path}:{found.line}\n{quoted}",
        f"{who} wrote it on {found.time:%Y-%m-%d at %H:%M}, in {found.commit[:9]}: {found.subject}",
    ]
    if found.run and found.run.base:
        parts.append(_facts(found.run, "outcome", "model", "base", "shown", "left_out"))
        parts.append(f"`mdmem runs {found.run.id} --prompt` prints all that it was told.")
    return "\n\n".join(parts)


def _undone(done: "Undone") -> str:
    lines = [f"Restored {path}." for path in done.restored] + [
        f"Kept {each}." for each in done.kept
    ]
    lines += [f"Retracted by amendment: {', '.join(done.retracted)}."] * bool(done.retracted)
    nothing = f"Run {done.run} has nothing left to undo."
    return "\n".join(
        [*lines, f"Saved in {done.commit[:9]}." if done.commit else nothing, done.note]
    )
