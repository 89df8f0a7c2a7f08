"""The trading pack's commands."""

from pathlib import Path

import click

from mdmem.cli.output import json_option, report, report_saved, table
from mdmem.trading.broker import Account, Order, Position, Quote
from mdmem.trading.desk import open_desk

_SHARES = click.IntRange(min=1)
_reason = click.option("--reason", required=True, metavar="TEXT", help="Why, for the trade log.")


@click.group()
def trade() -> None:
    """The trading desk's tools, on a simulated broker.

    Example: mdmem trade quote AAPL
    """


@trade.command()
@json_option
@click.pass_obj
def account(folder: Path, as_json: bool) -> None:
    """Show the equity and the cash."""

    def in_words(found: Account) -> str:
        market = "open" if found.market_open else "closed"
        return f"Equity ${found.equity:,}, cash ${found.cash:,}. The market is {market}."

    with open_desk(folder) as desk:
        report(desk.broker.account(), as_json, in_words)


@trade.command()
@json_option
@click.pass_obj
def positions(folder: Path, as_json: bool) -> None:
    """List the positions."""

    def in_words(found: list[Position]) -> str:
        rows = [
            f"{p.symbol} {p.quantity} {p.entry_price} {p.price} {p.price / p.entry_price - 1:+.1%}"
            for p in found
        ]
        lines = ["Symbol Shares Entry Price Change", *rows]
        return table([line.split() for line in lines]) if rows else "No positions."

    with open_desk(folder) as desk:
        report(desk.broker.positions(), as_json, in_words)


@trade.command()
@click.argument("symbols", metavar="SYMBOL...", nargs=-1, required=True)
@json_option
@click.pass_obj
def quote(folder: Path, symbols: tuple[str, ...], as_json: bool) -> None:
    """Show each price, and the last ten closes, oldest first."""

    def in_words(found: list[Quote]) -> str:
        return table(
            [[q.symbol, str(q.price), "closes:", " ".join(map(str, q.closes))] for q in found]
        )

    with open_desk(folder) as desk:
        report([desk.broker.quote(symbol.upper()) for symbol in symbols], as_json, in_words)


@trade.command()
@json_option
@click.pass_obj
def stops(folder: Path, as_json: bool) -> None:
    """List the stops that are open, and those that have filled."""
    with open_desk(folder) as desk:
        report(desk.stops(), as_json, lambda found: "\n".join(map(_order, found)) or "No stops.")


@trade.command()
@click.argument("symbol")
@click.argument("quantity", metavar="QTY", type=_SHARES)
@_reason
@json_option
@click.pass_obj
def buy(folder: Path, symbol: str, quantity: int, reason: str, as_json: bool) -> None:
    """Buy at the market, set a 10% trailing stop, and log it."""
    with open_desk(folder) as desk:
        report_saved(lambda: desk.buy(symbol.upper(), quantity, reason), as_json, _order)


@trade.command()
@click.argument("symbol")
@click.argument("quantity", metavar="[QTY]", type=_SHARES, required=False)
@_reason
@json_option
@click.pass_obj
def sell(folder: Path, symbol: str, quantity: int | None, reason: str, as_json: bool) -> None:
    """Sell some shares or all at the market, and log it."""
    with open_desk(folder) as desk:
        report_saved(lambda: desk.sell(symbol.upper(), quantity, reason), as_json, _order)


def _order(order: Order) -> str:
    what = f"{order.id}: {order.side} {order.quantity} {order.symbol}"
    if order.status == "filled":
        return f"{what}, filled at ${order.fill_price} on {order.filled_on}"
    return f"{what}, open, trailing by {order.trail_percent}%, now at ${order.stop_price}"
