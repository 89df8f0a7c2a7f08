"""Works out the room that the limits leave for buying, for the guardrails and for the prompt."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from functools import cached_property

from mdmem.trading.brokers.base import Shares, dollars
from mdmem.trading.records.broker_state import BrokerState, monday_of
from mdmem.trading.records.portfolio import Portfolio
from mdmem.trading.settings import TradingSettings


class Room:
    """Adds up what an account holds and has on order. `price_of` values open market orders."""

    def __init__(
        self,
        state: BrokerState,
        portfolio: Portfolio,
        rules: TradingSettings,
        price_of: Callable[[str], Decimal],
    ) -> None:
        self.state, self.portfolio, self._rules = state, portfolio, rules
        now = state.account.time
        intents = [each for each in portfolio.unresolved.values() if each.side == "buy"]
        self._pending = [
            (o.symbol, o.amount or o.unfilled * (o.limit_price or price_of(o.symbol)))
            for o in state.open_orders("buy")
        ] + [(e.symbol, e.quantity * (e.limit or e.price or Decimal(0))) for e in intents]
        self.cash = state.account.cash - sum(cost for _, cost in self._pending)
        self.per_position = state.account.equity * rules.max_position_percent / 100
        self.symbols = {*state.positions, *(symbol for symbol, _ in self._pending)}
        """Those that take up a place."""
        buys = (each for each in state.orders if each.side == "buy")
        counted = (not o.ended or (bool(o.filled) and o.ended >= monday_of(now)) for o in buys)
        self.buys = sum(counted) + len(intents)
        """This week's."""
        self.buys_left = max(rules.max_trades_per_week - self.buys, 0)
        self.free_places = max(rules.max_positions - len(self.symbols), 0)
        self.blocks = portfolio.blocks_on(now.date())

    def shares_of(self, symbol: str) -> Shares:
        position = self.state.positions.get(symbol)
        return max(position.quantity, 0) if position else 0

    def pending_for(self, symbol: str) -> Decimal:
        """Gives what the buys of a symbol that have not filled yet may cost."""
        return sum((cost for each, cost in self._pending if each == symbol), Decimal(0))

    def spent_today(self, symbol: str) -> Decimal:
        """Gives the cost of today's buys of a symbol, filled or not."""
        today = self.state.account.time.date()
        buys = (o for o in self.state.orders if (o.side, o.symbol) == ("buy", symbol))
        fills = (o.filled * (o.fill_price or 0) for o in buys if o.submitted.date() == today)
        return self.pending_for(symbol) + sum(fills)

    def sector_of(self, symbol: str) -> str | None:
        return next(filter(None, map(self._rules.sectors.get, self.portfolio.names(symbol))), None)

    @cached_property
    def closed_sectors(self) -> dict[str, str]:
        """Maps each sector that its losses have closed to a sentence on that."""
        closed, count = {}, self._rules.sector_losses
        for sector in sorted(set(self._rules.sectors.values())) if count else ():
            last = [t for t in self.portfolio.trades if self.sector_of(t.symbol) == sector][-count:]
            if len(last) == count and all(each.gain < 0 for each in last):
                until = last[-1].closed + dt.timedelta(min(self._rules.sector_pause_days, 36_500))
                losses = ", ".join(f"{each.symbol} {dollars(each.gain)}" for each in last)
                if self.state.account.time.date() < until:
                    closed[sector] = (
                        f"{sector} is closed until {until}, after {count} losses in a row: "
                        f"{losses}."
                    )
        return closed
