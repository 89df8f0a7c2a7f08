"""Finds the splits in a file of prices. Prices that are adjusted already have none."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from mdmem.errors import UsageError
from mdmem.trading.brokers.base import Bar, tick
from mdmem.trading.simulator.csv_columns import CsvError

_USUAL = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100)
_NEAR = Decimal("0.1")  # How far from a usual ratio a night's move can leave a split.
_LEAST = Decimal("1.2")  # A smaller step in the adjusted close is taken for a dividend.


class Split(NamedTuple):
    """Says that from a day on, each share is `ratio` shares."""

    date: dt.date
    symbol: str
    ratio: Decimal

    def adjusted(self, bar: Bar) -> Bar:
        """Gives a bar from before the split in the prices of after it."""
        prices = (each / self.ratio for each in (bar.open, bar.high, bar.low, bar.close))
        first, high, low, close = (each.quantize(tick(each)) for each in prices)
        return Bar(bar.date, first, high, low, close, bar.volume and int(bar.volume * self.ratio))


class PriceRow(NamedTuple):
    """Holds a bar, and what its file says of splits on that day."""

    bar: Bar
    file: Path
    line: int
    adjusted_close: Decimal | None
    split: Decimal | None
    """1 for none. None if the file does not say."""


def read_ratio(line: int, text: str) -> Decimal:
    """Reads a split as 4, 4:1, 4/1 or 4-for-1. A blank and 0 mean none."""
    number = r"(\d{1,6}(?:[.,]\d+)?)"
    found = re.fullmatch(
        rf"(?i){number}(?:\s*(?::|/|-?for-?)\s*{number})?(?:\s*(?:stock\s*)?splits?)?", text
    )
    if not found and re.search(r"\d", text):
        raise CsvError(line, f"{text!r} is no split. Write it like 4:1")
    new, old = (Decimal(each.replace(",", ".")) for each in found.groups("1")) if found else (0, 0)
    return Decimal(new) / old if new and old else Decimal(1)


def splits_in(symbol: str, rows: Sequence[PriceRow]) -> Iterator[Split]:
    """Yields each split that the prices show. Raises for one that could as well be a real move."""
    for before, row in pairwise(rows):
        jump, ratio = before.bar.close / row.bar.open, row.split
        if ratio is None and before.adjusted_close and row.adjusted_close:
            step = row.adjusted_close / row.bar.close / (before.adjusted_close / before.bar.close)
            ratio = _simplest(step) if max(step, 1 / step) >= _LEAST else Decimal(1)
        if ratio is None:
            if any(abs(max(jump, 1 / jump) / each - 1) < _NEAR for each in _USUAL):
                raise UsageError(
                    f"{row.file}, line {row.line}: {symbol} goes from {before.bar.close} to "
                    f"{row.bar.open} overnight, which may be a split. Add a column Split, with the "
                    "ratio on that day, as in 2:1, or with 1 if the move is real.",
                    code="bad-prices",
                )
        elif ratio != 1 and abs((jump / ratio).ln()) < abs(jump.ln()):
            yield Split(row.bar.date, symbol, ratio)


def _simplest(step: Decimal) -> Decimal:
    """Rounds to a ratio that a company would choose. A dividend on the day blurs the step."""
    size = Fraction(max(step, 1 / step))
    tried = [size.limit_denominator(most) for most in (1, 2, 4, 5, 10, 100)]
    near = next((each for each in tried if abs(each / size - 1) < 0.012), tried[-1])
    ratio = Decimal(near.numerator) / near.denominator
    return ratio if step > 1 else 1 / ratio
