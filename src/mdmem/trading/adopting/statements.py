"""Reads what an agent's own markdown says of its trades and positions, in the usual shapes."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import groupby
from typing import Literal, NamedTuple

from mdmem.document.markdown.tables import cells, is_delimiter_row

_LABELS = {
    "symbol": r"symbol|ticker|stock|sym",
    "side": r"side|action|type",
    "shares": r"shares|qty|quantity|sh",
    "entry": r"(?:avg |average )?(?:entry|cost|fill|buy)(?: price)?|avg(?: price)?",
    "price": r"(?:current |last |close )?price|current|last|close|now|mark",
    "stop": r"(?:trailing |current )?stop(?: loss| level| price)?",
    "thesis": r"(?:entry )?thesis",
    "reason": r"reason(?:ing)?|rationale|why|catalyst",
    "exit": r"exit(?: price| date)?|sold|closed",
    "status": r"status",
    "date": r"date",
}
_NUMBER = r"\d[\d,]*(?:\.\d+)?"
_SYMBOL = (
    r"(?!(?:TOTAL|CASH|NONE|TRADE|BUY|SELL|SOLD|EOD|GTC|STOP|ORDER)\b)[A-Z]{1,5}(?:\.[A-Z])?\b"
)
_SIDE = r"\b(?P<side>(?i:buy|bought|sell|sold|exit|closed|stopped out))(?![\w-])"
_COUNT = rf"(?:(?P<shares>{_NUMBER}) ?(?:x |sh(?:ares?)? (?:of )?)? *)?"
_TRADES = (
    re.compile(rf"{_SIDE}:? +{_COUNT}\$?(?P<symbol>{_SYMBOL})"),
    re.compile(rf"\b(?P<symbol>{_SYMBOL})[ :(—–-]+(?:side=)?{_SIDE}"),
)
_SECTION = re.compile(
    r"(?m)^(?=#{1,6} |[-* ]*(?:[\d-]{10}[ :*—–-]+)?(?:BUY|SELL|Bought|Sold|BOUGHT|SOLD) .*\d)"
)
_NOT_DONE = re.compile(
    r"(?i)\b(?:plan(?:ned|s)?|watch\w*|ideas?|candidates?|skip\w*|reject\w*|cancel\w*|refused|"
    r"fail\w*|unfilled|proposed|example|no|not|if)\b"
)
_PAST = re.compile(r"(?i)\b(?:closed (?:trades|positions)|closed$|sold|history|exits|realized)\b")
_HOLDINGS = re.compile(r"(?i)snapshot|position|holding|portfolio|\beod\b|end.of.day|summary")
_FLAT = re.compile(r"(?im)^\W*(?:no (?:open )?positions\b|(?:open )?positions\W+(?:none|0)\b)")
_FENCED = re.compile(r"(?ms)^ *(```|~~~).*?^ *\1")

_Fields = dict[str, str]


@dataclass(frozen=True, slots=True)
class StatedHolding:
    """Holds what is known of one position, or of one trade."""

    symbol: str
    shares: Decimal | None = None
    entry: Decimal | None = None
    price: Decimal | None = None
    stop: Decimal | None = None
    thesis: str = ""


class Statement(NamedTuple):
    """Holds one trade, or all that was held at one time."""

    kind: Literal["buy", "sell", "held"]
    holdings: list[StatedHolding]
    heading: str = ""


def statements_in(text: str) -> Iterator[Statement]:
    """Yields the statements in order. Code blocks hold examples, and are passed over."""
    for section in _SECTION.split(_FENCED.sub("", text.replace("\r", "").lstrip("\ufeff"))):
        first = section.partition("\n")[0]
        heading = "" if "|" in first[:1] else _plain(first).lstrip("#- ")
        tables = [each for rows in _tables(section) for each in _from_table(rows, heading)]
        if not any(each.kind != "held" for each in tables):
            yield from _trade(heading, section)
        if not tables and _HOLDINGS.search(heading) and _FLAT.search(section):
            yield Statement("held", [], heading)
        yield from tables


def json_holdings(text: str) -> list[StatedHolding] | None:
    """Reads a list such as `open_positions: [{"symbol": …}]`, if the text has one."""
    for found in re.finditer(r"""(?i)(?<!\w)(?:open_?)?(?:positions|holdings)"?: *(?=\[)""", text):
        with suppress(ValueError, RecursionError):
            items = json.JSONDecoder().raw_decode(text, found.end())[0]
            if all(isinstance(each, dict) for each in items):
                rows = (_fields((k, str(v or "")) for k, v in each.items()) for each in items)
                return [each for each in map(_holding, rows) if each and each.shares]
    return None


def described_holdings(text: str) -> list[StatedHolding]:
    """Reads positions that each have a heading, with lines such as `Shares: 10` below it."""
    found, is_open = [], True
    for section in _SECTION.split(_FENCED.sub("", text.replace("\r", ""))):
        heading = _plain(section.partition("\n")[0]).lstrip("# ")
        named = re.match(_SYMBOL, heading)
        holding = named and _holding(_fields_in(section) | {"symbol": named[0]})
        is_current = not (_PAST.search(heading) or _NOT_DONE.search(heading))
        if not (holding and holding.shares):
            is_open = is_current if not named or heading.isupper() else is_open
        elif is_open and is_current:
            found.append(holding)
    return found


def _tables(section: str) -> Iterator[list[list[str]]]:
    """Yields the rows of each table. Agents often leave the delimiter row out."""
    for is_table, lines in groupby(section.split("\n"), lambda line: line.count("|") > 1):
        rows = [cells(line) for line in lines if is_table and not is_delimiter_row(line)]
        for start, row in enumerate(rows):
            if "symbol" in (labels := set(map(_label, row))) and labels & {"shares", "side"}:
                yield rows[start:]
                break


def _from_table(table: list[list[str]], heading: str) -> Iterator[Statement]:
    rows = [_fields(zip(table[0], row, strict=False)) for row in table[1:]]
    found = [(row, holding) for row in rows if (holding := _holding(row))]
    labels, is_named = set(map(_label, table[0])), _HOLDINGS.search(heading)
    if _NOT_DONE.search(heading) and not is_named:
        return
    has_sides = any(_side(row.get("side", "")) for row, _ in found)
    if has_sides or "exit" in labels or ("date" in labels and not is_named):
        for row, holding in found:
            side = _side(row.get("side", "")) or (None if has_sides else "buy")
            if _is_closed(row) or (_PAST.search(heading) and not has_sides):
                yield Statement("sell", [replace(holding, shares=None)])
            elif side and not _NOT_DONE.search(f"{row.get('status')} {row.get('side')}"):
                yield Statement(side, [replace(holding, entry=holding.entry or holding.price)])
    elif "shares" in labels and labels & {"entry", "price"} and not _PAST.search(heading):
        is_about_trades = re.search(r"(?i)trade|order|buy|sell|plan|watch", heading)
        if is_named or not is_about_trades:
            held = [each for row, each in found if each.shares and not _is_closed(row)]
            yield Statement("held", held, heading)


def _trade(heading: str, section: str) -> Iterator[Statement]:
    """Reads a section about one trade. If it is about several, its thesis is no one's."""
    fields, named = (
        _fields_in(section),
        [each for form in _TRADES for each in form.finditer(heading)],
    )
    if named:
        title = heading[: named[0].end() + 12]
        inline = {
            "shares": rf"(?:qty[=: ]+|\bx ?|\()({_NUMBER})|({_NUMBER}) ?sh",
            "entry": rf"(?:@ ?\$?|\bat \$)({_NUMBER})",
            "stop": rf"(?i)\bstop\W+({_NUMBER}%?)",
            "thesis": r"(?i)\bthesis: *(.+)",
        }
        for label, form in inline.items():
            if found := re.search(form, heading):
                fields.setdefault(label, found[found.lastindex or 0])
        fields |= {label: value for label, value in named[0].groupdict().items() if value}
    else:
        title = heading
    side, holding = _side(fields.get("side", "")), _holding(fields)
    if not side or not holding or _NOT_DONE.search(f"{title} {fields.get('status')}"):
        return
    is_list = named and re.match(rf" ?(?:,|and|&|\+|/) *{_SYMBOL}", heading[named[0].end() :])
    if is_list or len({each["symbol"] for each in named}) > 1:
        holding = StatedHolding(holding.symbol)
    yield Statement(side, [replace(holding, entry=holding.entry or holding.price)])


def _fields_in(section: str) -> _Fields:
    """Reads lines such as `- Entry: $5 | Stop: $4`, and the rows of a table of two columns."""
    pairs = []
    for line in re.sub(r"\n {2,}(?![-*| ])", " ", section).split("\n")[1:]:
        if line.startswith("|"):
            pairs += [(row[0], row[1])] if len(row := cells(line)) == 2 else []
        else:
            parts = (each.partition(":") for each in _plain(line).lstrip("- ").split(" | "))
            pairs += [(label, value) for label, colon, value in parts if colon]
    labels = [_label(label) for label, _ in pairs]
    return _fields(each for each in pairs if labels.count(_label(each[0])) == 1)


def _fields(pairs: Iterable[tuple[str, str]]) -> _Fields:
    return {name: value.strip() for label, value in [*pairs][::-1] if (name := _label(label))}


def _label(text: str) -> str:
    words = " ".join(re.findall(r"[a-z%]+", re.sub(r"\(.*?\)", "", text[:60].lower())))
    return next((name for name, form in _LABELS.items() if re.fullmatch(form, words)), "")


def _holding(fields: _Fields) -> StatedHolding | None:
    if not (symbol := re.match(_SYMBOL, _plain(fields.get("symbol", "")).lstrip("$["))):
        return None
    shares, entry, price = (_number(fields.get(each, "")) for each in ("shares", "entry", "price"))
    words = (fields.get(each, "") for each in ("thesis", "reason"))
    thesis = next((each for each in words if re.search(r"[^\W\d]{2}", each)), "")
    return StatedHolding(symbol[0], shares, entry, price, _stop(fields.get("stop", "")), thesis)


def _stop(text: str) -> Decimal | None:
    """Reads a stop's level, and not its trail, its high-water mark or an order's id."""
    text = re.sub(rf"(?i)(?:hwm|high[\w -]*|peak|target|entry)\W*{_NUMBER}", "", _plain(text))
    found = re.search(rf"(?:^|\$)({_NUMBER})(?![\d.,]* ?%|[\w-])", text)
    return _number(found[1]) if found else None


def _number(text: str) -> Decimal | None:
    found = re.match(rf"[~$ ]*(-?{_NUMBER})(?![\d.,]*[%/-])", _plain(text))
    return Decimal(found[1].replace(",", "")) if found else None


def _side(text: str) -> Literal["buy", "sell"] | None:
    found = re.match(_SIDE, _plain(text))
    return None if not found else "buy" if found[0].lower() in ("buy", "bought") else "sell"


def _is_closed(row: _Fields) -> bool:
    is_so_marked = re.search(r"(?i)closed|sold|stopped|exited", row.get("status", ""))
    return bool(is_so_marked or re.search(r"\d", row.get("exit", "")))


def _plain(text: str) -> str:
    return re.sub(r"[*`]|<!--.*?-->", "", text).strip()
