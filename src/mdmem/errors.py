"""Defines mdmem's errors, and the phrases that messages share.

Each message says what happened, where, and what to do.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class MdmemError(Exception):
    """Reports that something failed, and that nothing was lost. The CLI exits 1."""

    exit_code = 1
    code = "failed"
    """Names the kind of error for programs. It stays the same when the message is reworded."""

    def __init__(
        self, message: str = "", *, code: str | None = None, line: int | None = None
    ) -> None:
        super().__init__(message)
        self.line = line
        """For a mistake in a config or a routine, the line that has it, if that is known."""
        if code:
            self.code = code


class UsageError(MdmemError):
    """Reports that the call or the repo's configuration is wrong. The CLI exits 2."""

    exit_code = 2
    code = "usage"


class UndeliveredError(MdmemError):
    """Reports a change that is saved in this clone, but not yet on the home branch. Exit code 3.

    Don't repeat the write: the next command that can deliver it will.
    """

    exit_code = 3
    code = "undelivered"

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result
        """What the call would have returned."""


class NotStartedError(MdmemError):
    """Reports that a run was skipped, or failed, before the caller's code could be its agent."""

    code = "not-started"

    def __init__(self, message: str, result: Any) -> None:
        super().__init__(message)
        self.result = result
        """The `Run`, as the ledger has it."""


class UpgradeNeededError(UsageError):
    """Reports something that a later release stored, and that this one might misread."""

    code = "upgrade-needed"


@contextmanager
def at_line(line: int | None) -> Iterator[None]:
    """Gives an error from the block the line of the setting that was being read."""
    try:
        yield
    except MdmemError as error:
        error.line = line
        raise


def missing_extra(what: str, extra: str) -> UsageError:
    return UsageError(
        f"{what} needs the extra `mdmem[{extra}]`. In mdmem's clone, run "
        f"`uv tool install '.[{extra}]'`, with any other extras that you use.",
        code="missing-extra",
    )


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Raises unless the extra's `modules` are installed. It imports none of them."""
    from importlib.util import find_spec

    if not all(map(find_spec, modules)):
        raise missing_extra(what, extra)


def describe_os_error(error: OSError) -> str:
    where = f" ({error.filename})" if error.filename else ""
    return (
        f"{error.strerror or error}{where}. Put that right and try again: what was saved is safe."
    )


def from_os_error(error: OSError) -> MdmemError:
    return MdmemError(describe_os_error(error), code="os-error")


def printable(text: str) -> str:
    """Replaces the control characters that could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]|\r(?!\n)", "\ufffd", text)


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def clipped(text: str, most: int) -> str:
    """Cuts a text to `most` characters, of which the last is then an ellipsis."""
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"


def listed(paths: list[str]) -> str:
    """Names the first few paths and counts the rest, for a sentence."""
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return " ".join(", ".join(paths[:3]).split()) + more


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Gives a sentence that names the nearest choice, or lists the choices if none is near."""
    import difflib

    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not known:
        return "There are none yet."
    return f"Choose from: {', '.join(known[:20])}{', …' if len(known) > 20 else ''}."


def require_text(given: object, what: str) -> None:
    """Refuses a caller's value that is not a string, such as a model's empty answer, None."""
    if not isinstance(given, str):
        message = f"{what} has to be a string, and not {type(given).__name__}."
        raise UsageError(message, code="bad-arguments")
