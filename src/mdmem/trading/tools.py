"""Defines the desk's tools for agents. Their docstrings are what the model is told."""

from pathlib import Path

from mdmem.errors import UndeliveredError
from mdmem.run.packs.base import Tool
from mdmem.trading import market, output
from mdmem.trading.desk import checked_price
from mdmem.trading.open import open_desk, open_memory
from mdmem.trading.orders import halts
from mdmem.trading.readiness import room_now
from mdmem.trading.research import research
from mdmem.trading.review import checked_day, log_review, review_period


def trade_account(folder: Path) -> str:
    """Show the equity and the cash, whether the market is open, and the room left for buying."""
    with open_desk(folder) as desk:
        return output.format_account(desk.broker.account(), desk.broker.name, room_now(desk))


def trade_positions(folder: Path) -> str:
    """List the positions as the broker has them now."""
    with open_desk(folder) as desk:
        return output.format_positions(desk.positions())


def trade_quote(folder: Path, symbol: str) -> str:
    """Show a stock's price, and its last ten closes, oldest first. Spaces separate several."""
    with open_desk(folder) as desk:
        return output.format_quotes(market.quotes(desk.broker, symbol.replace(",", " ").split()))


def trade_bars(folder: Path, symbol: str, days: int = 20) -> str:
    """Show a stock's daily prices and volume, its 20, 50 and 200-day averages, and its range."""
    with open_desk(folder) as desk:
        return output.format_history(market.price_history(desk.broker, symbol, days))


def trade_stops(folder: Path) -> str:
    """List the stops that are open. The desk sets and tightens them itself."""
    with open_desk(folder) as desk:
        return output.format_stops(output.open_stops(desk.broker))


def trade_news(folder: Path, symbols: str = "") -> str:
    """Show the broker's news since this routine last ran, on these symbols or the whole market."""
    with open_desk(folder) as desk:
        return output.format_news(*market.news(desk, symbols.replace(",", " ").split(), 10))


def trade_research(folder: Path, question: str) -> str:
    """Have a question researched on the web. The answer cites its sources."""
    with open_memory(folder, lenient=True):  # Which refuses a routine that may not use this.
        return output.format_research(research(question))


def trade_buy(
    folder: Path,
    symbol: str,
    quantity: int,
    reason: str,
    limit: float | None = None,
    stop: float | None = None,
) -> str:
    """Buy now, if the desk's rules allow it. This also sets the stop, and logs it all.

    Today's research has to have `Decision: BUY` for the symbol. `reason` becomes the position's
    thesis. `limit` is the most to pay for a share, and `stop` the price of a tighter stop.
    """
    prices = checked_price("limit", limit), checked_price("stop", stop)
    with open_desk(folder) as desk:
        return output.format_order(desk.buy(symbol, quantity, reason, *prices))


def trade_sell(folder: Path, symbol: str, reason: str, quantity: int | None = None) -> str:
    """Sell at the market: `quantity` shares, or else all. This sees to the stop, and logs it."""
    with open_desk(folder, lenient=True) as desk:
        return output.format_order(desk.sell(symbol, quantity, reason))


def trade_reconcile(folder: Path) -> str:
    """Correct the memory by the broker, and apply the stop rules. Each run starts with this."""
    with open_desk(folder) as desk:
        return output.format_reconciliation(desk.reconcile())


def trade_review(
    folder: Path,
    grade: str = "",
    lessons: str = "",
    adjustments: str = "",
    first_day: str | None = None,
    last_day: str | None = None,
) -> str:
    """Show this week's figures, or other days'. With `grade` (A to F) and `lessons`, log them."""
    with open_desk(folder) as desk:
        review = review_period(desk, checked_day(first_day), checked_day(last_day))
        if not (grade or lessons or adjustments):
            return review.text
        if undelivered := log_review(desk, review, grade, lessons, adjustments):
            raise UndeliveredError(undelivered)
        return f"{review.text}\n\nThe review is logged."


def trade_halt(folder: Path, reason: str) -> str:
    """Stop all buying, if something is badly wrong. Only a person can resume it."""
    with open_memory(folder, lenient=True) as (memory, settings):
        return halts.halt(memory, settings, reason)


def trade_block(folder: Path, name: str, reason: str, until: str | None = None) -> str:
    """Bar buying a stock or a sector, to the end of the day `until`. Only the owner can lift it."""
    with open_memory(folder, lenient=True) as (memory, settings):
        return halts.block(memory, settings, name, until, reason)


TOOLS = (
    *(
        Tool(each, "reads", reaches_out=True)
        for each in (
            trade_account,
            trade_positions,
            trade_quote,
            trade_bars,
            trade_stops,
            trade_news,
            trade_research,
        )
    ),
    *(
        Tool(each, "acts", destroys=True, reaches_out=True)
        for each in (trade_buy, trade_sell, trade_reconcile)
    ),
    Tool(trade_review, "writes", reaches_out=True),
    Tool(trade_halt, "writes"),
    Tool(trade_block, "writes", is_idempotent=True),
)
