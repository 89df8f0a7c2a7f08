"""Defines the command `mdmem trade`."""

import datetime as dt
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from mdmem.errors import UndeliveredError
from mdmem.memory.access import access
from mdmem.store.git.location import NoRepoError
from mdmem.terminal.arguments import TakesText
from mdmem.terminal.output import json_option, report
from mdmem.trading import market, output
from mdmem.trading.desk import checked_price
from mdmem.trading.open import open_desk, open_memory
from mdmem.trading.orders import halts
from mdmem.trading.replay_cli import DAY, compare, replay
from mdmem.trading.replay_cli import demo as demo
from mdmem.trading.research import research as ask_perplexity

_SHARES = click.IntRange(min=1)
_reason = click.option("--reason", required=True, metavar="TEXT", help="Why, for the trade log.")


@click.group()
def trade() -> None:
    """The trading desk's tools. Its broker and its rules are under [trading] in mdmem.toml.

    Example: mdmem trade quote AAPL
    """


@trade.command()
@json_option
@click.pass_obj
def account(folder: Path, as_json: bool) -> None:
    """Show the equity, the cash, and the room that the limits leave for buying.

    Example: mdmem trade account
    """
    from mdmem.trading.readiness import room_now

    with open_desk(folder) as desk:
        room, halted, text = desk.room(), halts.halt_reasons(desk.memory), room_now(desk)
    found, name = room.state.account, desk.broker.name
    value = {**asdict(found), "broker": name, "halted": bool(halted), "free_cash": room.cash}
    value |= {"buys_left": room.buys_left, "free_places": room.free_places}
    value["blocked"] = sorted({*(each.symbol for each in room.blocks), *room.closed_sectors})
    report(value, as_json, lambda _: output.format_account(found, name, text))


@trade.command()
@json_option
@click.pass_obj
def positions(folder: Path, as_json: bool) -> None:
    """List the positions.

    Example: mdmem trade positions
    """
    with open_desk(folder) as desk:
        report(desk.positions(), as_json, output.format_positions)


@trade.command()
@click.argument("symbols", metavar="SYMBOL...", nargs=-1, required=True)
@json_option
@click.pass_obj
def quote(folder: Path, symbols: tuple[str, ...], as_json: bool) -> None:
    """Show each price, and the last ten closes, oldest first.

    Example: mdmem trade quote AAPL IBM
    """
    with open_desk(folder) as desk:
        report(market.quotes(desk.broker, symbols), as_json, output.format_quotes)


@trade.command()
@click.argument("symbol")
@click.option(
    "--days", type=int, default=20, show_default=True, metavar="N", help="How many sessions."
)
@json_option
@click.pass_obj
def bars(folder: Path, symbol: str, days: int, as_json: bool) -> None:
    """Show daily prices and volume, with the 20, 50 and 200-day averages and the year's range.

    Example: mdmem trade bars AAPL --days 10
    """
    with open_desk(folder) as desk:
        report(market.price_history(desk.broker, symbol, days), as_json, output.format_history)


@trade.command()
@click.argument("symbols", metavar="[SYMBOL]...", nargs=-1)
@click.option(
    "--limit",
    type=click.IntRange(1, 500),
    default=10,
    show_default=True,
    metavar="N",
    help="How many stories.",
)
@json_option
@click.pass_obj
def news(folder: Path, symbols: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Show the broker's news since the routine last ran, or outside a run of the last few days.

    Example: mdmem trade news AAPL
    """
    with open_desk(folder) as desk:
        stories, since = market.news(desk, symbols, limit)
    report(stories, as_json, lambda _: output.format_news(stories, since))


@trade.command(cls=TakesText)
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@json_option
@click.pass_obj
def research(folder: Path, words: tuple[str, ...], as_json: bool) -> None:
    """Ask Perplexity, and show the answer with its sources.

    Example: mdmem trade research "Why is IBM down today?"
    """
    with suppress(NoRepoError), access(folder):  # Which refuses a routine that may not use this.
        pass
    report(ask_perplexity(" ".join(words)), as_json, output.format_research)


@trade.command()
@click.argument("symbol")
@click.argument("quantity", metavar="QTY", type=_SHARES)
@_reason
@click.option("--limit", metavar="PRICE", help="The most to pay; by default just over the price.")
@click.option("--stop", metavar="PRICE", help="A tighter stop, until the usual trail passes it.")
@json_option
@click.pass_obj
def buy(
    folder: Path,
    symbol: str,
    quantity: int,
    reason: str,
    limit: str | None,
    stop: str | None,
    as_json: bool,
) -> None:
    """Buy now if the rules allow it, set a stop, and log it.

    Example: mdmem trade buy IBM 10 --reason "It beat its earnings."
    """
    prices = checked_price("limit", limit), checked_price("stop", stop)
    with open_desk(folder) as desk:
        report(desk.buy(symbol, quantity, reason, *prices), as_json, output.format_order)


@trade.command()
@click.argument("symbol")
@click.argument("quantity", metavar="[QTY]", type=_SHARES, required=False)
@_reason
@json_option
@click.pass_obj
def sell(folder: Path, symbol: str, quantity: int | None, reason: str, as_json: bool) -> None:
    """Sell some shares or all at the market, and log it.

    Example: mdmem trade sell IBM --reason "The thesis is broken."
    """
    with open_desk(folder, lenient=True) as desk:
        report(desk.sell(symbol, quantity, reason), as_json, output.format_order)


@trade.command()
@json_option
@click.pass_obj
def stops(folder: Path, as_json: bool) -> None:
    """List the stops that are open.

    Example: mdmem trade stops
    """
    with open_desk(folder) as desk:
        report(output.open_stops(desk.broker), as_json, output.format_stops)


@trade.command()
@json_option
@click.pass_obj
def reconcile(folder: Path, as_json: bool) -> None:
    """Correct the memory by the broker, and apply the stop rules. Exits 1 if a problem is left.

    Example: mdmem trade reconcile
    """
    with open_desk(folder) as desk:
        report(done := desk.reconcile(), as_json, output.format_reconciliation)
    sys.exit(1 if done.problems else 0)


@trade.command()
@click.option("--from", "first", type=DAY, metavar="D", help="The first day; by default Monday.")
@click.option("--to", "last", type=DAY, metavar="D", help="The last day; by default today.")
@click.option("--grade", default="", metavar="A-F", help="Log the review, with this grade.")
@click.option("--lessons", default="", metavar="TEXT", help="What the week taught.")
@click.option("--adjustments", default="", metavar="TEXT", help="What to change in the strategy.")
@json_option
@click.pass_obj
def review(
    folder: Path,
    first: dt.datetime | None,
    last: dt.datetime | None,
    grade: str,
    lessons: str,
    adjustments: str,
    as_json: bool,
) -> None:
    """Show the return, win rate, profit factor, drawdown and refusals of this week or any days.

    Example: mdmem trade review
    """
    from mdmem.trading.review import log_review, review_period

    with open_desk(folder) as desk:
        found = review_period(desk, first.date() if first else None, last.date() if last else None)
        is_judged = grade or lessons or adjustments
        undelivered = is_judged and log_review(desk, found, grade, lessons, adjustments)
    text = f"{found.text}\n\nThe review is logged." if is_judged else found.text
    report(found, as_json, lambda _: text)
    if undelivered:
        raise UndeliveredError(undelivered)


@trade.command()
@click.option("--reason", default="", metavar="TEXT", help="Why, for the trade log.")
@json_option
@click.pass_obj
def halt(folder: Path, reason: str, as_json: bool) -> None:
    """Stop all buying, until a person resumes it. Sales and stops go on.

    Example: mdmem trade halt --reason "The prices look wrong."
    """
    with open_memory(folder, lenient=True) as (memory, settings):
        report(halts.halt(memory, settings, reason), as_json, str)


@trade.command()
@json_option
@click.pass_obj
def resume(folder: Path, as_json: bool) -> None:
    """Let the desk buy again.

    Example: mdmem trade resume
    """
    with open_memory(folder) as (memory, settings):
        report(halts.resume(memory, settings), as_json, str)


@trade.command()
@click.argument("name", metavar="SYMBOL|SECTOR")
@click.option("--until", metavar="D", help="The last day on which it holds.")
@click.option("--reason", default="", metavar="TEXT", help="Why. Each run is told.")
@json_option
@click.pass_obj
def block(folder: Path, name: str, until: str | None, reason: str, as_json: bool) -> None:
    """Bar buying a stock, or a sector of [trading.sectors]. Nothing is sold.

    Example: mdmem trade block MSFT --until Friday
    """
    with open_memory(folder, lenient=True) as (memory, settings):
        report(halts.block(memory, settings, name, until, reason), as_json, str)


@trade.command()
@click.argument("name", metavar="SYMBOL|SECTOR")
@json_option
@click.pass_obj
def unblock(folder: Path, name: str, as_json: bool) -> None:
    """Lift a block.

    Example: mdmem trade unblock MSFT
    """
    with open_memory(folder) as (memory, settings):
        report(halts.unblock(memory, settings, name), as_json, str)


trade.add_command(replay)
trade.add_command(compare)
