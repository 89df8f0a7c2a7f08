"""The errors that mdmem raises. Each message says what happened, where, and what to do."""

from collections.abc import Iterable


class MdmemError(Exception):
    """Something failed, and nothing was lost. The CLI exits 1."""

    exit_code = 1


class UsageError(MdmemError):
    """The call or the repo's configuration is wrong. The CLI exits 2."""

    exit_code = 2


class UndeliveredError(MdmemError):
    """The change is saved in this clone, but is not yet on the home branch. The CLI exits 3.

    Don't repeat the write: the next command that can deliver it will.
    """

    exit_code = 3


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or lists the choices if none is near."""
    import difflib

    known = sorted(choices)
    if nearest := difflib.get_close_matches(word, known, n=1):
        return f"Did you mean {nearest[0]!r}?"
    if not known:
        return "There are none yet."
    return f"Choose from: {', '.join(known[:20])}{', …' if len(known) > 20 else ''}."
