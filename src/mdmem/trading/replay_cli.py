"""Defines the commands that run a desk over history: `trade replay`, `trade compare` and `demo`."""

import datetime as dt
import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mdmem.system import interrupt_on_termination
from mdmem.terminal.output import complain, json_option, report, table

if TYPE_CHECKING:
    from mdmem.run.ledger.entries import Run
    from mdmem.trading.compare import Compared
    from mdmem.trading.replay import Replay, ReplayRequest

DAY = click.DateTime(["%Y-%m-%d"])
_OPTIONS = (
    click.option("--from", "first", type=DAY, required=True, metavar="D", help="As in 2012-01-03."),
    click.option("--to", "last", type=DAY, required=True, metavar="D", help="The last day."),
    click.option(
        "--into", type=Path, metavar="DIR", help="Where the copy goes; by default beside the desk."
    ),
    click.option("--harness", metavar="NAME", help="The agent to start."),
    click.option("--model", metavar="NAME", help="The model, as the harness names it."),
    click.option("--command", metavar="CMD", help="Any program as the agent."),
    json_option,
    click.pass_obj,
)


def _replay_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.command()
@_replay_options
def replay(folder: Path, into: Path | None, as_json: bool, **options: Any) -> None:
    """Run the routines over history, in a copy of the desk. If stopped, run it again to go on.

    Example: mdmem trade replay --from 2012-01-03 --to 2012-01-31 --harness claude
    """
    from mdmem.trading import replay as replaying

    def in_words(done: "Replay") -> str:
        figures = (
            f"- {name}: {value}" for name, value in done.figures.items() if value and name != "Runs"
        )
        summary = f"{done.runs} runs, of which {done.failed} failed. The copy is in {done.path}."
        return "\n".join([summary, *figures])

    done = replaying.replay(folder, _request(**options), _resolved(folder, into))
    report(done, as_json, in_words)
    _exit_after(done)


@click.command()
@click.argument("revisions", metavar="A B", nargs=2)
@_replay_options
def compare(
    folder: Path, revisions: tuple[str, str], into: Path | None, as_json: bool, **options: Any
) -> None:
    """Replay two git revisions of the strategy and lessons on the same days, side by side.

    Example: mdmem trade compare HEAD~20 HEAD --from 2012-01-03 --to 2012-01-31 --harness claude
    """
    from mdmem.trading import compare as comparing

    def in_words(sides: "list[Compared]") -> str:
        figures = [
            each.replay.figures | {"Closed": str(len(each.replay.review.trades))} for each in sides
        ]
        rows = [[name, *(each[name] or "-" for each in figures)] for name in figures[0]]
        head = ["", *(f"{each.revision} ({each.commit[:7]})" for each in sides)]
        copies = " and ".join(str(each.replay.path) for each in sides)
        shown = table([head, *(row for row in rows if row[1:] != ["-", "-"])])
        return f"{shown}\n\nThe copies are in {copies}."

    sides = comparing.compare(
        folder, revisions, _request(**options), _resolved(folder, into), complain
    )
    report(sides, as_json, in_words)
    _exit_after(*(each.replay for each in sides))


def _request(
    first: dt.datetime,
    last: dt.datetime,
    harness: str | None,
    command: str | None,
    model: str | None,
) -> "ReplayRequest":
    from mdmem.trading.replay import ReplayRequest

    def show(run: "Run") -> None:
        summary = run.message.partition("\n")[0] if run.outcome == "ok" else f"Failed: {run.detail}"
        complain(f"{run.started:%a %Y-%m-%d %H:%M}  {run.routine:<13}  {summary[:200]}")

    interrupt_on_termination()
    return ReplayRequest(first.date(), last.date(), (harness, command, model), show)


def _resolved(folder: Path, into: Path | None) -> Path | None:
    return into and (folder / into.expanduser()).resolve()


def _exit_after(*replays: "Replay") -> None:
    if earlier := sum(each.earlier for each in replays):
        complain(
            f"{earlier} of them were there already, from the desk as it was then. To start "
            "afresh, delete the copy."
        )
    sys.exit(1 if any(each.failed for each in replays) else 0)


@click.command()
@click.argument("directory", metavar="[DIR]", required=False, type=Path)
@json_option
@click.pass_obj
def demo(folder: Path, directory: Path | None, as_json: bool) -> None:
    """Create a trading desk and replay two weeks of real prices. It needs no key.

    Example: mdmem demo
    """
    from mdmem.memory.templates import require_owner_at
    from mdmem.trading.demo.run import FIRST_DAY, LAST_DAY, run_demo
    from mdmem.trading.demo.summary import summarize

    names = (folder / ("mdmem-demo" if n == 1 else f"mdmem-demo-{n}") for n in count(1))
    chosen = (
        folder / directory.expanduser() if directory else next(n for n in names if not n.exists())
    )
    require_owner_at(chosen.resolve())
    complain(
        f"Replaying {FIRST_DAY} to {LAST_DAY} on real prices, with a simulated broker.\n"
        "The agent is a script that follows fixed rules, not a model. Each run starts from\n"
        "nothing, and knows only its prompt and what the broker tells it.\n"
    )

    def show(time: dt.datetime, who: str, what: str) -> None:
        complain(f"{time:%a %b %d %H:%M}  {who:<13}  {what}")

    runs = run_demo(chosen.resolve(), show)
    report({"path": chosen, "runs": runs}, as_json, lambda _: summarize(chosen.resolve()))
