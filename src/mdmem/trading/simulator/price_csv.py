"""Reads daily prices from CSV, as Yahoo, Stooq, Nasdaq or a spreadsheet saves it."""

import csv
import datetime as dt
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from mdmem.document.encoding import BOM, decode
from mdmem.errors import UsageError
from mdmem.trading.brokers.base import Bar, tick
from mdmem.trading.simulator.csv_columns import CsvError, read_dates, read_numbers
from mdmem.trading.simulator.splits import PriceRow, Split, read_ratio, splits_in

_LARGEST = 64 * 1024 * 1024
_PRICES = ("open", "high", "low", "close")
_LABELS = {
    "date": r"date|data|datum|fecha|timestamp|datetime|trade ?date",
    "open": r"open(?:ing)?|otwarcie",
    "high": r"high|najwy[zż]szy",
    "low": r"low|najni[zż]szy",
    "close": r"clos(?:e|ing)|close last|last|zamkni[eę]cie|close close price.*",
    "symbol": r"symbol|ticker|stock",
    "volume": r"volume|vol|wolumen",
    "adjusted": r"adj(?:usted)? ?close.*",
    "split": r"(?:stock )?splits?(?: ?(?:ratio|factor|coefficient))?",
}
_NOT_SYMBOLS = ("PRICES", "DATA", "BOOK1", "SHEET1", "TABLE", "EXPORT", "STOCKS", "QUOTES")
_NO_PRICE = re.compile(r"(?i)|null|nan|#?n/?a|--?|.*(?:dividend|split).*")
_TOTAL = re.compile(r"(?i)total|sum|average|mean")

_Row = tuple[int, dict[str, str]]
"""The number of a line, and its cells by their keys in `_LABELS`."""


def read_prices(place: Path) -> tuple[dict[str, list[Bar]], list[Split]]:
    """Reads each symbol's bars, oldest first, and the splits, from a file or a folder of them."""
    files = [place]
    if place.is_dir():
        found = (f for f in place.iterdir() if f.suffix.lower() in (".csv", ".tsv", ".txt"))
        files = sorted(each for each in found if not each.name.startswith((".", "~$")))
    if not files or not files[0].is_file():
        message = f"There is no price file at {place}. Correct `prices` under [trading]."
        raise UsageError(message, code="bad-prices")
    days: dict[str, dict[dt.date, PriceRow]] = {}
    for file in files:
        try:
            for symbol, row in _price_rows(file):
                if days.setdefault(symbol, {}).setdefault(row.bar.date, row).bar[:5] != row.bar[:5]:
                    clash = f"{symbol} has other prices for {row.bar.date} elsewhere"
                    raise CsvError(row.line, f"{clash}. Keep one row a day")
        except CsvError as error:
            where = f"{file}, line {error.line}" if error.line else file
            raise UsageError(f"{where}: {error}.", code="bad-prices") from None
    rows = {symbol: [each[day] for day in sorted(each)] for symbol, each in days.items()}
    splits = [split for symbol, each in rows.items() for split in splits_in(symbol, each)]
    return {symbol: [row.bar for row in each] for symbol, each in rows.items()}, splits


def _price_rows(file: Path) -> Iterator[tuple[str, PriceRow]]:
    if file.stat().st_size > _LARGEST or not (decoded := decode(file.read_bytes())):
        raise CsvError(0, "it is not a CSV file of at most 64 MB. Save it as CSV")
    lines = re.findall(r".*\n|.+", decoded.text.removeprefix(BOM))
    all_rows = list(_rows(lines))
    if not (rows := [each for each in all_rows if "only" not in each[1]]):
        raise CsvError(0, "it has a header, but no prices")
    stated = {(r["date"], r.get("symbol")): r["split"] for _, r in all_rows if "only" in r}
    is_nasdaq = any("Close/Last" in line for line in lines[: rows[0][0]])
    dates = read_dates([(line, row["date"]) for line, row in rows], month_first=is_nasdaq)
    has_adjusted = all(re.fullmatch(r"\D*[\d.,]+\D*", row.get("adjusted", "")) for _, row in rows)
    names = (*_PRICES, "adjusted") if has_adjusted else _PRICES
    numbers = iter(read_numbers([(line, row[name]) for line, row in rows for name in names]))
    for (line, row), date in zip(rows, dates, strict=True):
        first, high, low, close = (each.quantize(tick(each)) for each in islice(numbers, 4))
        slack = max(high / 200, tick(high))  # Vendors' rows are a little off now and then.
        if (
            not 0 < low <= min(first, close) + slack
            or max(first, close, low) > high + slack
            or not min(first, close)
        ):
            raise CsvError(
                line,
                f"the open {first} and the close {close} are not between a low of {low} "
                f"and a high of {high}. Correct the row, or delete it",
            )
        prices = (first, high, low, close)
        bar = Bar(date, first, max(prices), min(prices), close, _volume(row.get("volume", "")))
        split = stated.get((row["date"], row.get("symbol")), row.get("split"))
        ratio = None if split is None else read_ratio(line, split)
        adjusted = next(numbers) if has_adjusted else None
        yield _symbol(line, row.get("symbol"), file), PriceRow(bar, file, line, adjusted, ratio)


def _volume(text: str) -> int | None:
    found = re.fullmatch(r"(\d{1,3}(?:[,.'\s]\d{3})+|\d{1,15})(?:[.,]\d{1,2})?", text)
    return int(re.sub(r"\D", "", found[1])) if found else None


def _rows(lines: list[str]) -> Iterator[_Row]:
    """Gives the rows under the header that hold prices."""
    # The header settles the delimiter. The whole file can't: titles and decimal commas mislead.
    is_header = re.compile(f"(?is)(?=.*(?:{_LABELS['high']}))(?=.*(?:{_LABELS['low']}))").match
    delimiter = max(",;\t|", key="".join(filter(is_header, lines[:50])).count)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        table = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise CsvError(reader.line_num, f"it is not CSV ({error})") from None
    columns, width, ticker, has_prices = None, 0, dict[str, str](), False
    for line, cells in table:
        if not columns:
            columns, width = _columns(line, cells), len(cells)
            continue
        row = {name: cells[index] if index < len(cells) else "" for name, index in columns.items()}
        prices = [row[name] for name in _PRICES]
        is_dated, is_priced = (re.search(r"\d", each) for each in (row["date"], "".join(prices)))
        is_other = not is_priced and _columns(line, cells) not in (None, columns)
        if is_other or (row["date"] == "Ticker" and has_prices):
            raise CsvError(line, "another table starts here. Save each in a file of its own")
        if row["date"] == "Ticker":  # yfinance's second header line.
            ticker = {"symbol": row["close"]}
        elif all(map(_NO_PRICE.fullmatch, prices)):
            # It is a blank, a dividend or a day with no trading, unless it tells of a split.
            if split := next((each for each in prices if "split" in each.lower()), None):
                yield line, ticker | row | {"split": split, "only": "split"}
        elif not is_dated:
            if is_priced and not any(map(_TOTAL.search, cells)):
                raise CsvError(line, "it has prices, but no date. Add one, or delete the row")
        elif any(cells[width:]):
            advice = "Put quotes around a number that has a comma"
            raise CsvError(line, f"it has more cells than the header. {advice}")
        else:
            has_prices = True
            yield line, ticker | row
    if not columns:
        raise CsvError(0, "no line names the columns Date, Open, High, Low and Close. Add one")


def _columns(line: int, cells: list[str]) -> dict[str, int] | None:
    """Maps each column's name to its index, if the cells are a header."""
    words = (re.findall(r"[^\W\d_]+", re.sub(r"[(\[].*?[)\]]", "", c).lower()) for c in cells)
    labels = [" ".join(each).removesuffix(" price") for each in words]
    found = {
        name: [index for index, label in enumerate(labels) if re.fullmatch(form, label)]
        for name, form in _LABELS.items()
    }
    if labels[:1] in (["price"], [""]):  # As yfinance and pandas write their index.
        found["date"].append(0)
    if not all(found[name] for name in ("date", *_PRICES)):
        return None
    if twice := [name for name in _PRICES if len(found[name]) > 1]:
        raise CsvError(line, f"two columns are named {twice[0]}. Save one symbol to a file")
    return {name: indexes[0] for name, indexes in found.items() if indexes}


def _symbol(line: int, cell: str | None, file: Path) -> str:
    """Reads a row's symbol, or the file's. Stooq writes `aapl_us_d`, and Yahoo `BRK-B`."""
    given = re.sub(r" ?\(\d+\)$", "", file.stem if cell is None else cell).upper()
    name = re.sub(r"[._]US(?:_D)?$", "", given).replace("-", ".")
    is_symbol = re.fullmatch(r"\^?[A-Z][A-Z0-9]{0,5}(?:\.[A-Z]{1,2})?", name)
    if cell is None and (not is_symbol or name in _NOT_SYMBOLS):
        advice = "Name it as in AAPL.csv, or add a column Symbol"
        raise CsvError(0, f"it does not say whose prices these are. {advice}")
    if not is_symbol:
        raise CsvError(line, f"{cell!r} is not a symbol. Give each row one, such as AAPL")
    return name
