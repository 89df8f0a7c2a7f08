"""A trading desk from the template."""

import re
from decimal import Decimal

from mdmem.memory.templates import create_from_template
from mdmem.trading.open import open_desk
from mdmem.trading.pack import PACK

from support.repos import Clone

TRADE_LOG, POSITIONS = "memory/trade_log.md", "memory/positions.md"
RESEARCH, STRATEGY = "memory/research_log.md", "memory/strategy.md"


class Desk(Clone):
    @classmethod
    def new(cls, root, *settings):
        create_from_template(root, PACK.template, "trading")
        desk = cls(root)
        if settings:
            desk.set(*settings)
        return desk

    def set(self, *settings):
        """Commits these lines under [trading], in the place of any with the same keys."""
        text = self.read("mdmem.toml")
        for line in settings:
            text = re.sub(rf"(?m)^{line.split()[0]} = .*\n", "", text)
            text = re.sub(
                r"(?m)^\[trading\].*\n", lambda found, line=line: f"{found[0]}{line}\n", text
            )
        self.commit({"mdmem.toml": text})
        if self.git("remote"):
            self.git("push", "-q")

    def do(self, action):
        with open_desk(self.root) as desk:
            return action(desk)

    def buy(self, symbol, quantity, reason="It looks cheap.", **prices):
        prices = {name: Decimal(price) for name, price in prices.items()}
        return self.do(lambda desk: desk.buy(symbol, quantity, reason, **prices))

    def sell(self, symbol, quantity=None):
        return self.do(lambda desk: desk.sell(symbol, quantity, "It looks dear."))

    def reconcile(self):
        return self.do(lambda desk: desk.reconcile())

    def titles(self):
        return [entry.title for entry in self.memory.entries(TRADE_LOG)]
