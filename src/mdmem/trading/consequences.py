"""Says what new settings will do to the open positions, before a reconcile does it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from mdmem import clock
from mdmem.config.model import Config
from mdmem.errors import MdmemError, listed
from mdmem.memory.access import Access
from mdmem.store.branch.home import HomeBranch
from mdmem.trading.brokers.base import Order, Position, dollars, format_price, round_down
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.open import desk_for
from mdmem.trading.records.positions_file import stated_figures, stated_holdings
from mdmem.trading.rules.stops import Sell, SetStop, next_step
from mdmem.trading.settings import TradingSettings, home_settings, read_settings

_Held = list[tuple[Position, list[Order]]]
"""Each position, with its open sell orders."""


def consequences(home: HomeBranch, config: Config) -> list[str]:
    try:
        old = home_settings(home, lenient=True)
    except MdmemError:  # It had no desk, or none that worked, so every rule is new.
        old = None
    if old == (new := read_settings(config)):
        return []
    held, equity, source = _look(DeskMemory(Access.without_run(home)), old or new)
    if held and old and (old.broker, old.live) != (new.broker, new.live):
        names = listed([position.symbol for position, _ in held])
        return [
            f"The desk will no longer look after {names} at {old.broker}. Their stops stay as they "
            f"are, and {new.positions} will show the new account."
        ]
    steps = [each for position, sales in held if (each := _new_step(position, sales, old, new))]
    when = f"By {source}, the next run or reconcile while the market is open will"
    return [*(f"{when} {each}" for each in steps), *_left_as_they_are(held, equity, old, new)]


def _look(memory: DeskMemory, settings: TradingSettings) -> tuple[_Held, Decimal | None, str]:
    """Asks the broker or, where its keys are not set or it does not answer, the positions file."""
    text = memory.latest().text_if_any(settings.positions) or ""
    try:
        with desk_for(memory, settings) as desk:
            state = desk.room().state
        held = [(each, state.open_orders("sell", s)) for s, each in state.positions.items()]
        return held, state.account.equity, "the prices now"
    except MdmemError:
        stated = stated_holdings(text).values()
        held = [(each, [_as_stop(each, level)] if level else []) for each, level in stated]
        figures = stated_figures(text)
        return held, figures[2] if figures else None, f"the prices in {settings.positions}"


def _as_stop(position: Position, level: Decimal) -> Order:
    """Stands in for a stop of which only the level is known, as one that trails from there."""
    gap = 100 - level * 100 / position.price if position.price else None
    stop = Order("", "sell", position.symbol, position.quantity, "stop", "open", clock.now())
    return replace(stop, trail_percent=gap, stop_price=level)


def _new_step(
    position: Position, sales: Sequence[Order], old: TradingSettings | None, new: TradingSettings
) -> str | None:
    before, step = (
        rules
        and next_step(
            position, sales, None, rules, market_open=True, may_sell=True, may_improve=True
        )
        for rules in (old, new)
    )
    if isinstance(step, Sell) and not isinstance(before, Sell):
        advice = "To keep it, change the limit back before then."
        return f"SELL all {position.quantity} {position.symbol}. {step.reason} {advice}"
    if isinstance(step, SetStop) and not (isinstance(before, SetStop) and before[:3] == step[:3]):
        level = step.level or position.price * (100 - (step.trail or 0)) / 100
        was = (
            f" from ${format_price(round_down(step.old.stop_price))}"
            if step.old and step.old.stop_price
            else ""
        )
        trail = f", trailing {step.trail}%" if step.trail else ""
        return (
            f"move the stop of {position.symbol}{was} to ${format_price(round_down(level))}{trail}."
        )
    return None


def _left_as_they_are(
    held: _Held, equity: Decimal | None, old: TradingSettings | None, new: TradingSettings
) -> Iterator[str]:
    if len(held) > new.max_positions and new.max_positions != (old and old.max_positions):
        yield (
            f"The desk has {len(held)} positions, and may have {new.max_positions}. None is sold, "
            "and no new one is opened until there is a place."
        )
    if equity and new.max_position_percent != (old and old.max_position_percent):
        most = equity * new.max_position_percent / 100
        for position in (each for each, _ in held if each.price * each.quantity > most):
            yield (
                f"{position.symbol} is over the new cap of {dollars(most)}. It is not sold, and "
                "can't be added to."
            )
    if held and old and new.stop_percent > old.stop_percent:
        names = listed([position.symbol for position, _ in held])
        yield f"A stop is never lowered, so those of {names} stay. The wider trail is for new buys."
