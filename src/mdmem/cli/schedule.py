"""Defines the commands that run routines on time."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from mdmem.errors import MdmemError, UsageError, require_extra
from mdmem.memory.access import root_for_owner
from mdmem.memory.api import Memory
from mdmem.routines.pauses import Pause
from mdmem.system import interrupt_on_termination
from mdmem.terminal.output import complain, json_option, report, table

_SCHEDULING = "schedule other runs"

_queue = click.option(
    "--task-queue",
    "queue",
    default="mdmem",
    show_default=True,
    metavar="NAME",
    help="For Temporal.",
)


@click.group()
def schedule() -> None:
    """Run routines at the times in their frontmatter.

    Example: mdmem schedule list
    """


@schedule.command("list")
@click.option(
    "--count",
    type=click.IntRange(1, 1000),
    default=3,
    show_default=True,
    metavar="N",
    help="Runs for each routine.",
)
@json_option
@click.pass_obj
def list_(folder: Path, count: int, as_json: bool) -> None:
    """Show each routine's next runs, in the time zone of its schedule.

    Example: mdmem schedule list --count 5
    """
    found, rows = Memory(folder).schedule(count), []
    for each in found.routines:
        times = ", ".join(f"{slot:%a %Y-%m-%d %H:%M %Z}" for slot in each.next)
        paused = f"paused {each.pause.how_long}" if each.pause else ""
        when = ", then ".join(filter(None, [paused, times]))
        rows.append([each.routine, when or ("never" if each.schedule else "no schedule")])
    report(found.routines, as_json, lambda _: table(rows) or "There are no routines.")
    _fail_on(found.problems)


@schedule.command()
@click.argument("routine", required=False)
@click.option("--until", metavar="D", help="Its last day, or the time at which it ends.")
@json_option
@click.pass_obj
def pause(folder: Path, routine: str | None, until: str | None, as_json: bool) -> None:
    """Stop the slots of one routine, or of all, on every machine.

    Example: mdmem schedule pause --until 2027-08-31
    """
    report(Memory(folder).pause(routine, until=until), as_json, _pauses_in_words)


@schedule.command()
@click.argument("routine", required=False)
@json_option
@click.pass_obj
def resume(folder: Path, routine: str | None, as_json: bool) -> None:
    """Start the slots of one routine, or of all, again.

    Example: mdmem schedule resume
    """
    report(Memory(folder).resume(routine), as_json, _pauses_in_words)


def _pauses_in_words(pauses: list[Pause]) -> str:
    return "\n".join(map(str, pauses)) or "No routine is paused."


@schedule.command()
@click.argument("routines", metavar="[ROUTINE]...", nargs=-1)
@json_option
@click.pass_obj
def tick(folder: Path, routines: tuple[str, ...], as_json: bool) -> None:
    """Run what is due, and exit. Any cron can call this, on any number of machines.

    Example: mdmem schedule tick
    """
    interrupt_on_termination()
    done = Memory(folder, complain).tick(*routines)
    lines = (
        f"{run.routine}: {run.listed_outcome}. {run.detail or ''}".rstrip() for run in done.runs
    )
    report(done, as_json, lambda _: "\n".join(lines))
    _fail_on(done.problems)
    sys.exit(1 if done.has_failed else 0)


@schedule.command()
@click.option(
    "--every",
    type=click.FloatRange(0.5, 3600),
    default=60,
    metavar="SECONDS",
    help="By default 60.",
)
@click.pass_obj
def serve(folder: Path, every: float) -> None:
    """Tick until a signal comes.

    Example: mdmem schedule serve
    """
    from mdmem.schedule.serve import serve as tick_for_ever

    interrupt_on_termination()
    root = root_for_owner(folder, _SCHEDULING, scheduled=True)
    complain(f"Running the routines of {root} on time. Ctrl-C stops that.")
    tick_for_ever(root, every)


@schedule.command()
@click.argument(
    "target", type=click.Choice(["github", "systemd", "launchd", "cron", "claude", "temporal"])
)
@click.argument("repos", metavar="[REPO]...", nargs=-1)
@click.option("--into", type=Path, metavar="DIR", help="Write the workflow or the units there.")
@click.option("--source", metavar="URL", help="Where another machine is to install mdmem from.")
@_queue
@json_option
@click.pass_obj
def export(
    folder: Path,
    target: str,
    repos: tuple[str, ...],
    into: Path | None,
    source: str | None,
    queue: str,
    as_json: bool,
) -> None:
    """Write what a scheduler needs. For temporal, name any number of checkouts or URLs.

    Example: mdmem schedule export systemd
    """
    if target == "temporal":
        _export_temporal(folder, repos, queue, as_json)
        return
    if repos:
        raise UsageError("Only temporal takes several repos. Name this one with `-C DIR`.")
    done = Memory(folder).export_schedule(target, into=into, source=source)
    value = {"files": list(done.files), "text": done.text, "advice": done.advice}
    report(value, as_json, lambda _: done.text)
    if not as_json:
        complain("\n".join([*(f"Wrote {file}" for file in done.files), done.advice]).strip())


@schedule.command()
@_queue
@click.option("--clones", type=Path, metavar="DIR", help="Where it keeps its clones.")
@click.option(
    "--at-once",
    type=click.IntRange(min=1),
    default=8,
    show_default=True,
    metavar="N",
    help="Runs at one time.",
)
@click.option("--only", multiple=True, metavar="PREFIX", help="Work only for URLs that start so.")
@click.pass_obj
def worker(
    folder: Path, queue: str, clones: Path | None, at_once: int, only: tuple[str, ...]
) -> None:
    """Run the slots that Temporal hands out, until a signal comes.

    Example: mdmem schedule worker --at-once 4
    """
    _check_for_temporal(folder)
    import asyncio

    from mdmem.schedule.temporal.worker import WorkerSettings, work
    from mdmem.store.setup.clones import default_clones

    clones = (clones or default_clones()).expanduser()
    asyncio.run(work(WorkerSettings(queue, clones, at_once, only, complain)))


def _export_temporal(folder: Path, repos: tuple[str, ...], queue: str, as_json: bool) -> None:
    _check_for_temporal(folder)
    import asyncio

    from mdmem.schedule.temporal.export import export_temporal

    steps = asyncio.run(export_temporal(folder, repos, queue))
    lines = (
        f"{each.url}: {len(each.scheduled)} scheduled, {len(each.removed)} removed"
        for each in steps
    )
    report(steps, as_json, lambda _: "\n".join(lines))
    _fail_on([f"{each.url}: {problem}" for each in steps for problem in each.problems])


def _check_for_temporal(folder: Path) -> None:
    """Checks the caller and the extra. Temporal's commands need no memory repo."""
    try:
        root_for_owner(folder, _SCHEDULING, scheduled=True)
    except MdmemError as error:
        if error.code == "owner-only":
            raise
    require_extra("Temporal", "temporal", "temporalio")


def _fail_on(problems: Sequence[str]) -> None:
    if problems:
        complain("\n".join(f"Error: {each}" for each in problems))
        sys.exit(1)
