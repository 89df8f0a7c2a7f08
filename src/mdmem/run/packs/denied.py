"""Checks a routine's `deny`, in which a misspelt name would withhold nothing."""

from mdmem.config.model import Config
from mdmem.errors import UsageError, did_you_mean
from mdmem.routines.routine import Routine
from mdmem.run.packs.base import packs_of

MEMORY_TOOLS = (
    *("context", "lessons", "due", "facts", "inbox", "search", "show"),
    *("append", "amend", "done", "withdraw", "ask", "write_state", "save"),
)


def check_denied_tools(routine: Routine, config: Config) -> None:
    if not routine.deny:
        return
    known = [*MEMORY_TOOLS, *(tool.name for pack in packs_of(config) for tool in pack.tools())]
    for name in (each for each in routine.deny if each not in known):
        raise UsageError(
            f"{routine.where('deny')}: deny lists {name[:40]!r}, which is none of mdmem's tools. "
            f"{did_you_mean(name, known)}",
            code="bad-routine",
            line=routine.lines.get("deny"),
        )
