"""Prints results for people, or as JSON for programs."""

import os
import re
import stat
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import click

from mdmem.errors import UndeliveredError, printable

T = TypeVar("T")

_ON, _OFF = "\ufdd0", "\ufdd1"  # Code points that are set aside for a program's own use.

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def say(text: str, exactly: bool = False) -> None:
    """Prints a result. A pipe often ends in a terminal, so only a file gets control characters.

    A pipe gets them too if the text is needed `exactly`.
    """
    if sys.stdout.isatty():
        on, off = ("**", "**") if os.environ.get("NO_COLOR") else ("\x1b[1;33m", "\x1b[0m")
        text = printable(text).replace(_ON, on).replace(_OFF, off)
    elif not exactly and not _goes_to_a_file():
        text = printable(text)
    data = (text if text.endswith("\n") else text + "\n").encode("utf-8", "replace")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _goes_to_a_file() -> bool:
    try:
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    except (OSError, ValueError):
        return False


def emphasised(text: str) -> str:
    """Marks text that `say` is to print on a terminal."""
    return _ON + text + _OFF


def complain(text: str) -> None:
    """Prints progress, a warning or an error."""
    click.echo(printable(text), err=True)


def report(value: T, as_json: bool, in_words: Callable[[T], str]) -> None:
    if as_json:
        import json

        text = json.dumps(value, default=_plain, ensure_ascii=False, indent=2)
        say(re.sub(r"[\x7f-\x9f\ufdd0\ufdd1]", lambda found: f"\\u{ord(found[0]):04x}", text))
    elif text := in_words(value):
        say(text)


def report_saved(
    write: Callable[[], T], as_json: bool, in_words: Callable[[T], str], in_any_case: bool = False
) -> T:
    """Reports a write. One that is not delivered still gives a program its result, or anyone."""
    try:
        value = write()
    except UndeliveredError as error:
        if as_json or in_any_case:
            report(cast(T, error.result), as_json, in_words)
        raise
    report(value, as_json, in_words)
    return value


def _plain(value: Any) -> object:
    if fields := getattr(value, "__dataclass_fields__", None):
        # An entry has just its six keys, unless it takes part in an amendment.
        optional = ("amends", "amendments")
        pairs = ((name, getattr(value, name)) for name in fields)
        return {name: each for name, each in pairs if each or name not in optional}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def table(rows: list[list[str]]) -> str:
    """Rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
