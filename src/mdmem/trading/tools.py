"""The desk's tools for agents. Their docstrings are what the model is told."""

from pathlib import Path

from mdmem.run.packs import Tool
from mdmem.trading.desk import open_desk


def trade_account(folder: Path) -> str:
    """Show the equity and the cash, and whether the market is open."""
    with open_desk(folder) as desk:
        found = desk.broker.account()
    market = "open" if found.market_open else "closed"
    return f"Equity ${found.equity:,}, cash ${found.cash:,}. The market is {market}."


def trade_buy(folder: Path, symbol: str, quantity: int, reason: str) -> str:
    """Buy at the market, set a trailing stop, and log it."""
    with open_desk(folder) as desk:
        order = desk.buy(symbol.upper(), quantity, reason)
    return f"Bought {order.quantity} {order.symbol} at ${order.fill_price}."


TOOLS = (Tool(trade_account, "reads"), Tool(trade_buy, "acts"))
