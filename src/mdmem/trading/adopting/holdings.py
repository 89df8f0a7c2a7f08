"""Works out the open positions, with their stops and theses, from a desk's own files."""

import re
from dataclasses import replace
from decimal import Decimal
from textwrap import shorten

from mdmem.document.markdown.tables import table_header
from mdmem.store.files.base import FileSet
from mdmem.trading.adopting.statements import (
    StatedHolding,
    Statement,
    described_holdings,
    json_holdings,
    statements_in,
)

_NEAR, _SAME = Decimal("0.01"), Decimal("0.0005")
_CURRENT = re.compile(r"(?i)(?:open|current|active) (?:positions|holdings|portfolio)")


class TradeHistory:
    """Follows a trade log from its start, to learn what is held and which buys that came from."""

    def __init__(self, files: FileSet, log: str) -> None:
        self.held: dict[str, StatedHolding] = {}
        self.source = f"the trades in {log}"
        self._buys: dict[str, list[StatedHolding]] = {}
        self._lapsed: dict[str, list[StatedHolding]] = {}
        """The buys of a stock that a later snapshot lacked, though no sale was logged."""
        rest, texts = _parts(files, log)
        outside = list(statements_in(rest))
        state = [each for each in outside if _CURRENT.search(each.heading)]
        if (listed := json_holdings(rest)) is not None:
            state.append(Statement("held", listed, "its list of open positions"))
        dated = (each for text in texts for each in statements_in(text))
        for each in (*(each for each in outside if each not in state), *dated, *state):
            if each.kind == "held":
                self._snapshot(each.holdings)
                self.source = f"{log}, at {shorten(each.heading, 40, placeholder='…') or 'a table'}"
            elif each.kind == "buy":
                self._buy(each.holdings[0])
            else:
                self._sell(each.holdings[0])
        if state:
            self.source = f"the list that {log} keeps"

    def completed(self, holding: StatedHolding) -> StatedHolding:
        """Fills in what a position lacks, but only from records of that very position."""
        known = [*self._buys_of(holding)]
        if (last := self.held.get(holding.symbol)) and _is_near(last.entry, holding.entry, _NEAR):
            known.append(last)
            holding = replace(holding, price=holding.price or last.price)
        stop = next(filter(None, (each.stop for each in (holding, *known[::-1]))), None)
        thesis = next(filter(None, (each.thesis for each in (holding, *known[::-1]))), "")
        return replace(holding, stop=stop, thesis=thesis)

    def _buys_of(self, holding: StatedHolding) -> list[StatedHolding]:
        buys = self._buys.get(holding.symbol, [])
        prices = [each.entry for each in buys if each.entry]
        if prices and holding.entry:
            fits = min(prices) * (1 - _NEAR) <= holding.entry <= max(prices) * (1 + _NEAR)
            return buys if fits else []
        lapsed = self._lapsed.get(holding.symbol, [])
        return buys or [each for each in lapsed if _is_near(each.entry, holding.entry, _SAME)]

    def _snapshot(self, holdings: list[StatedHolding]) -> None:
        before, self.held = self.held, {}
        for each in holdings:
            self.held[each.symbol] = each
            if (old := before.get(each.symbol)) and _is_near(old.entry, each.entry, _SAME):
                self.held[each.symbol] = replace(
                    each,
                    price=each.price or old.price,
                    stop=each.stop or old.stop,
                    thesis=each.thesis or old.thesis,
                )
        for symbol in self._buys.keys() - self.held.keys():
            self._lapsed[symbol] = self._buys.pop(symbol)

    def _buy(self, buy: StatedHolding) -> None:
        self._buys.setdefault(buy.symbol, []).append(buy)
        old = self.held.get(buy.symbol)
        if not buy.shares or (old and (old.shares, old.entry) == (buy.shares, buy.entry)):
            return  # It is told twice.
        if old and old.shares and (total := old.shares + buy.shares):
            cost = old.entry and buy.entry and old.entry * old.shares + buy.entry * buy.shares
            entry = round(cost / total, 4) if cost else None
            buy = replace(buy, shares=total, entry=entry, stop=buy.stop or old.stop)
        self.held[buy.symbol] = buy

    def _sell(self, sale: StatedHolding) -> None:
        old = self.held.pop(sale.symbol, None)
        if old and old.shares and sale.shares and abs(sale.shares) < old.shares:
            self.held[sale.symbol] = replace(old, shares=old.shares - abs(sale.shares))
        else:
            self._buys.pop(sale.symbol, None)
            self._lapsed.pop(sale.symbol, None)


def loosely_stated(text: str) -> list[StatedHolding] | None:
    """Reads a positions file that has no table of the desk's form. None if it says nothing."""
    if described := json_holdings(text) or described_holdings(text):
        return described
    return next((each.holdings for each in statements_in(text) if each.kind == "held"), None)


def _parts(files: FileSet, log: str) -> tuple[str, list[str]]:
    """Splits a log into its text outside the entries, and its entries from the oldest on."""
    live = files.log(log)
    rest, start = [], 0
    for entry in live.entries():
        if (found := live.text.find(entry.text, start)) >= 0:
            rest.append(live.text[start:found])
            start = found + len(entry.text)
    entries = files.entries(log)[:: -1 if live.newest_first else 1]
    texts = [
        (table_header(each.columns) if each.columns else "") + each.text
        for each in entries
        if all(amendment.status != "withdrawn" for amendment in each.amendments)
    ]
    return "".join([*rest, live.text[start:]]), texts


def _is_near(one: Decimal | None, other: Decimal | None, part: Decimal) -> bool:
    return bool(one and other and abs(one - other) <= other * part)
