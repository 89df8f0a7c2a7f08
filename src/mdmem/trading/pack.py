"""What the trading pack offers the core."""

from collections.abc import Sequence
from pathlib import Path

from mdmem.run.packs import Pack, Tool


class _Trading:
    template = Path(__file__).parent / "template"
    first_routine = "pre-market"
    command = "trade"

    def tools(self) -> Sequence[Tool]:
        from mdmem.trading.tools import TOOLS

        return TOOLS


PACK: Pack = _Trading()
