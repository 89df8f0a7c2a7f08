"""Prints results for people, or as JSON for programs."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from mdmem.document.entry import Entry
from mdmem.errors import UndeliveredError, UsageError, printable

if TYPE_CHECKING:
    from mdmem.run.ledger.entries import Run
from mdmem.terminal.failure import JsonOutput

T = TypeVar("T")

_ON, _OFF = "\ufdd0", "\ufdd1"  # Code points that are set aside for a program's own use.
_ONLY_IF_SET = ("amends", "amendments", "status", "passages", "history", "outdated")  # Of an entry.


def _note_json(ctx: click.Context, parameter: click.Parameter, is_given: bool) -> bool:
    JsonOutput.is_due = is_given  # Only the parser can tell the flag from an option's value.
    return is_given


json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    is_eager=True,
    callback=_note_json,
    help="Print one JSON value.",
)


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


def writes_to(file: Path) -> bool:
    """Tells whether the output is redirected to `file`."""
    try:
        return os.path.samestat(os.fstat(sys.stdout.fileno()), file.stat())
    except (OSError, ValueError):
        return False


def is_read_by_agent() -> bool:
    """Tells whether this command's output goes to a model: in a run, or a hooked conversation."""
    from mdmem.memory.access import access

    with suppress(UsageError), access(click.get_current_context().obj, in_scope=True) as opened:
        is_certain = opened.in_workspace or opened.in_conversation
        return is_certain or (opened.run is not None and not sys.stdout.isatty())
    return False  # A folder that is not under git has no runs or hooks.


def quoted(text: str, **attributes: str) -> str:
    """Marks text from the memory as data if an agent reads it. A person gets it as it is.

    The `attributes`, such as `path`, say in the mark where the text is from.
    """
    from mdmem.recall.text.quoting import as_data

    return as_data(text, **attributes).rstrip() if text and is_read_by_agent() else text


def emphasised(text: str) -> str:
    """Marks text that `say` is to print on a terminal."""
    return _ON + text + _OFF


def complain(text: str) -> None:
    """Prints progress, a warning or an error."""
    click.echo(printable(text), err=True)


def report(value: T, as_json: bool, in_words: Callable[[T], str]) -> None:
    """Prints a command's result, as JSON or in words."""
    if as_json:
        import json

        text = json.dumps(value, default=_plain, ensure_ascii=False, indent=2)
        if "<" in text and is_read_by_agent():  # The same value, with no tag in its source.
            text = text.replace("<", "\\u003c")
        JsonOutput.is_due = False
        say(re.sub(r"[\x7f-\x9f\ufdd0\ufdd1]", lambda found: f"\\u{ord(found[0]):04x}", text))
    elif text := in_words(value):
        say(text)


@contextmanager
def even_if_undelivered(show: Callable[[Any], None]) -> Iterator[None]:
    """Shows a write's result to a person too if it is not delivered. A program always gets it."""
    try:
        yield
    except UndeliveredError as error:
        if error.result is not None:
            show(error.result)
        raise


def _plain(value: Any) -> object:
    if fields := getattr(value, "__dataclass_fields__", None):
        names, optional = [name for name in fields if fields[name].repr], tuple[str, ...]()
        if isinstance(value, Entry):
            names, optional = [*names, "body", "fields", "status"], _ONLY_IF_SET
        pairs = ((name, getattr(value, name)) for name in names)
        return {name: each for name, each in pairs if each or name not in optional}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def table(rows: list[list[str]]) -> str:
    """Lays rows out in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines)


def command_prefix(folder: Path, for_uv: str = "") -> str:
    """Gives the start of a command for this repo, as the user would type it here."""
    import shlex

    start = f"uv run {for_uv}mdmem" if "UV_RUN_RECURSION_DEPTH" in os.environ else "mdmem"
    here = Path.cwd()
    name = folder.relative_to(here) if folder.is_relative_to(here) else folder
    return start if folder == here else f"{start} -C {shlex.quote(str(name))}"


def sum_up(done: "Run", folder: Path) -> None:
    """Prints how a run ended, and exits with its code if it failed."""
    from mdmem.run.summary import summary

    complain("\n".join(summary(done, folder)))
    if done.outcome == "failed":
        sys.exit(UndeliveredError.exit_code if done.reason == "undelivered" else 1)
