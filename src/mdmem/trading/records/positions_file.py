"""Brings the positions file into line with the broker, and leaves the agent's words as they are."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal

from mdmem.document.encoding import lines_of, newline_of, with_newline
from mdmem.document.log.escape import as_one_line
from mdmem.document.markdown.tables import cells, is_delimiter_row, table_header
from mdmem.trading.brokers.base import Position, dollars, format_price, format_stop, shares
from mdmem.trading.records.broker_state import BrokerState

_COLUMNS = {
    "Symbol": r"symbol|ticker|stock",
    "Shares": r"shares|qty|quantity",
    "Entry": r"(?:avg\.? |average )?(?:entry|cost)(?: price)?|avg\.? price",
    "Price": r"(?:current |last )?price|current|last",
    "Stop": r"(?:trailing )?stop(?:[ -]loss)?",
    "Thesis": r"thesis|reason|rationale|why|notes?",
}
_SUMMARY = re.compile(r"(?m)^As of [^\n]*?: cash [^\n]*\n|^No trades yet\.\n")
# Plans and closed trades have tables of symbols and shares too.
_OTHER_HEADING = re.compile(r"(?i)plan|watch|idea|closed|sold|history")
_OTHER_COLUMN = re.compile(r"(?i)\| *(?:exit(?: price| date)?|sold|closed|realized.*?) *\|")
_SYMBOL = re.compile(r"[A-Z][A-Z0-9./]*")

_Row = dict[str, str]


def corrected(
    text: str, state: BrokerState, theses: Mapping[str, str], former: Mapping[str, Sequence[str]]
) -> tuple[str, list[str]]:
    """Gives the file's new text, and how its rows differed.

    `theses` fill the rows with none. A position takes over the row of any of its `former` symbols.
    """
    before, header, rows, after = _split(with_newline(text, "\n"))
    # A pipe that the agent typed in its text has made one more cell than the table has.
    last = len(header) - 1
    rows = [
        [*row[:last], " \\| ".join(row[last:])] if len(row) > len(header) else row for row in rows
    ]
    names = [_name(cell) for cell in header]
    names = [name if name not in names[:index] else str(index) for index, name in enumerate(names)]
    header += [name for name in _COLUMNS if name not in names]
    names += header[len(names) :]
    old = [dict(zip(names, row, strict=False)) for row in rows]
    held = _by_symbol(old)
    new = []
    for symbol, position in state.positions.items():
        row = next(filter(None, map(held.get, (symbol, *former.get(symbol, ())))), {})
        thesis = row.get("Thesis") or _cell(theses.get(symbol, ""))
        new.append(row | _figures(position, state) | {"Thesis": thesis})
    lines = (
        "| " + " | ".join(row.get(name, "") for name in names) + " |\n"
        for row in (*new, *(r for r in old if _is_note(r)))
    )
    account = state.account
    figures = f": cash {dollars(account.cash)}, equity {dollars(account.equity)}.\n"
    summary = f"As of {account.time:%Y-%m-%d %H:%M}{figures}"
    table = table_header(header) + "".join(lines)
    if not (found := _SUMMARY.search(before)):
        before = f"{before.rstrip()}\n\n{summary}\n".lstrip("\n")
    elif not found[0].endswith(figures) or old != [*new, *filter(_is_note, old)]:
        before = before[: found.start()] + summary + before[found.end() :]
    return with_newline(before + table + after, newline_of(text)), list(_differences(held, state))


def stated_figures(text: str) -> tuple[dt.date, Decimal, Decimal] | None:
    """Reads the day, cash and equity that the desk last wrote in the file."""
    found = re.search(r"(?m)^As of (\S+) \S+: cash (\S+), equity (\S+)\.\r?$", text)
    cash, equity = map(_number, found.groups()[1:] if found else ("", ""))
    with suppress(ValueError):
        if found and cash is not None and equity:
            return dt.date.fromisoformat(found[1]), cash, equity
    return None


def stated_positions(text: str) -> tuple[list[str], list[list[str]]]:
    """Reads the header and the rows of the table of positions."""
    return _split(with_newline(text, "\n"))[1:3]


def stated_holdings(text: str) -> dict[str, tuple[Position, Decimal | None]]:
    """Reads each position that the file has, with the price of its stop if it gives one."""
    header, rows = stated_positions(text)
    found = {}
    for symbol, row in _by_symbol(
        [dict(zip(map(_name, header), r, strict=False)) for r in rows]
    ).items():
        entry, price = (_number(row.get(name, "")) or Decimal(0) for name in ("Entry", "Price"))
        count = shares(_number(row.get("Shares", "")) or 0)
        level = re.search(r"(?<![\d.,])\d[\d,]*(?:\.\d+)?(?![\d.,]* ?%)", row.get("Stop", ""))
        position = Position(symbol, count, entry, price or entry, is_priced=bool(entry and price))
        if count:
            found[symbol] = position, _number(level[0]) if level else None
    return found


def stated_theses(text: str) -> dict[str, str]:
    """Reads each position's thesis, which may be empty."""
    header, rows = stated_positions(text)
    held = _by_symbol([dict(zip(map(_name, header), row, strict=False)) for row in rows])
    return {symbol: _words(row.get("Thesis", "")) for symbol, row in held.items()}


def new_table(rows: Iterable[Mapping[str, str]]) -> str:
    """Writes a table of positions, from each one's cells by their columns."""
    return table_header(list(_COLUMNS)) + "".join(_line(row, _COLUMNS) for row in rows)


def with_blanks_filled(text: str, rows: Mapping[str, Mapping[str, str]]) -> str:
    """Adds the stops, theses and rows that the table lacks. All that it has stays as it is."""
    before, header, old, _ = _split(with_newline(text, "\n"))
    names, lines, start = [*map(_name, header)], lines_of(text), before.count("\n")
    added = [
        name
        for name in ("Stop", "Thesis")
        if name not in names and any(row.get(name) for row in rows.values())
    ]
    names, left = names + added, dict(rows)
    changes = [dict(zip(added, added, strict=True)), dict.fromkeys(added, "---")]
    for each in (dict(zip(names, row, strict=False)) for row in old):
        new = left.pop(_symbol(each) or "", {})
        blank = (n for n in ("Stop", "Thesis") if new.get(n) and not _words(each.get(n, "")))
        changes.append(dict.fromkeys(added, "") | {name: _cell(new[name]) for name in blank})
    for number, change in enumerate(changes, start):
        for name, words in change.items():
            lines[number] = _with_cell(lines[number], names.index(name), words)
    end = start + len(changes)
    more = "".join(_line(row, names) for row in left.values())
    gap = "\n" if more and not lines[end - 1].endswith("\n") else ""
    return "".join([*lines[:end], with_newline(gap + more, newline_of(text)), *lines[end:]])


def _line(row: Mapping[str, str], names: Iterable[str]) -> str:
    return "| " + " | ".join(_cell(row.get(name, "")) for name in names) + " |\n"


def _with_cell(line: str, index: int, words: str) -> str:
    """Writes an empty or missing cell of a row, and leaves the other cells' bytes."""
    row = line.rstrip()
    parts = re.split(r"(?<!\\)\|", row if row.endswith("|") else f"{row} |")[:-1]
    index += row.lstrip().startswith("|")
    parts += [" "] * (index + 1 - len(parts))
    parts[index] = parts[index] if _words(parts[index]) else f" {words} "
    return "|".join([*parts, line[len(row) :]])


def _words(cell: str) -> str:
    """Gives a cell's text, or none if it is only a dash or the like."""
    return cell if re.search(r"\w", cell) else ""


def _split(text: str) -> tuple[str, list[str], list[list[str]], str]:
    """Splits the file into the text before the table, its header, its rows, and the rest."""
    lines, is_code, heading = lines_of(text), False, ""
    found: list[tuple[bool, bool, int]] = []
    follows_summary = False
    for start, line in enumerate(lines[:-1]):
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        heading = line if line.startswith("#") else heading
        names = set(map(_name, cells(line)))
        if {"Symbol", "Shares"} <= names and not is_code and is_delimiter_row(lines[start + 1]):
            is_other = _OTHER_HEADING.search(heading) or _OTHER_COLUMN.search(line)
            if follows_summary or not is_other:
                found.append((follows_summary, "Entry" in names, -start))
        follows_summary = bool(_SUMMARY.match(line)) or (follows_summary and not line.strip())
    if not found:
        return f"{text.rstrip() or '# Positions'}\n\n", [], [], ""
    start = -max(found)[2]
    end = next((i for i in range(start + 2, len(lines)) if "|" not in lines[i]), len(lines))
    rows = [cells(row) for row in lines[start + 2 : end]]
    return "".join(lines[:start]), cells(lines[start]), rows, "".join(lines[end:])


def _by_symbol(rows: list[_Row]) -> dict[str, _Row]:
    """Maps symbols to rows. A second row for a symbol, or a continued one, adds its words."""
    held: dict[str, _Row] = {}
    symbol = None
    for row in rows:
        symbol = _symbol(row) or (None if _is_note(row) else symbol)
        if symbol and (merged := held.setdefault(symbol, dict(row))) != row:
            for name, words in row.items():
                if words and (name == "Thesis" or name not in _COLUMNS):
                    merged[name] = " / ".join(
                        dict.fromkeys(filter(None, [merged.get(name), words]))
                    )
    return held


def _name(cell: str) -> str:
    label = re.sub(r"\(.*?\)|[*_`\ufeff]", "", cell).strip().lower()
    return next((name for name, form in _COLUMNS.items() if re.fullmatch(form, label)), cell)


def _symbol(row: _Row) -> str | None:
    """Finds a row's symbol. A total has none, nor has a row without a number of shares."""
    found = _SYMBOL.match(row.get("Symbol", "").strip("*_`$[").upper())
    return (
        found[0]
        if found
        and _number(row.get("Shares", "")) is not None
        and found[0] not in ("TOTAL", "CASH")
        else None
    )


def _is_note(row: _Row) -> bool:
    return not _symbol(row) and bool(re.search(r"\w", row.get("Symbol", "")))


def _figures(position: Position, state: BrokerState) -> _Row:
    stops = [
        "suspended" if each.is_suspended else format_stop(each).removeprefix("$").replace(",", "")
        for each in state.stops(position.symbol)
    ]
    if any(each.type == "market" for each in state.open_orders("sell", position.symbol)):
        stops.append("being sold")
    return {
        "Symbol": position.symbol,
        "Shares": f"{Decimal(position.quantity):f}",
        "Entry": format_price(position.entry_price),
        "Price": format_price(position.price),
        "Stop": ", ".join(dict.fromkeys(map(str.strip, stops))) or "none",
    }


def _differences(held: dict[str, _Row], state: BrokerState) -> Iterator[str]:
    for symbol in sorted({*held, *state.positions}):
        row, position = held.get(symbol, {}), state.positions.get(symbol)
        was = f"{row['Shares']} {symbol} from {row.get('Entry') or '?'}" if row else f"no {symbol}"
        now = (
            f"{position.quantity} from {format_price(position.entry_price)}" if position else "none"
        )
        stated = (_number(row.get("Shares", "")), _number(row.get("Entry", "")))
        if not position or stated != (position.quantity, position.entry_price):
            yield f"had {was}, and the broker has {now}."


def _number(cell: str) -> Decimal | None:
    with suppress(ArithmeticError):
        number = Decimal(re.sub(r"[$,*`\s]|sh(?:ares?)?", "", cell))
        return number if number.is_finite() else None
    return None


def _cell(text: str) -> str:
    line = as_one_line(text)
    return (line if len(line) <= 300 else line[:299] + "…").replace("\\", "/").replace("|", "\\|")
