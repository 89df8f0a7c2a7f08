"""Defines the tools with which an agent that started itself runs a routine."""

from pathlib import Path

from mdmem.errors import MdmemError
from mdmem.memory.api import Memory
from mdmem.memory.self_started import part_of_prompt
from mdmem.run.ledger.entries import Run
from mdmem.run.packs.base import Tool
from mdmem.run.self_started import OpenRun
from mdmem.run.summary import summary


def begin(folder: Path, routine: str, part: int = 1) -> str:
    """Begin a routine, and get its prompt and the memory. Do what it says, then call `finish`.

    A long prompt comes in parts. Ask for each further `part` before you start.
    """
    run = Memory(folder).begin(routine, resume=part != 1)
    if not isinstance(run, OpenRun):
        return _outcome(run, folder)
    return part_of_prompt(run, part, "Call `begin` again with part={next} before you start.")


def finish(folder: Path, message: str = "") -> str:
    """End the routine that you began, and save its memory. `message` is sent to the owner."""
    run = Memory(folder).finish(message)
    if isinstance(run, OpenRun):
        raise MdmemError(run.prompt)
    return _outcome(run, folder)


def _outcome(run: Run, folder: Path) -> str:
    if run.outcome == "failed":
        raise MdmemError("\n".join(summary(run, folder)))
    return "\n".join(summary(run, folder))


TOOLS = (
    Tool(begin, "writes", destroys=True, reaches_out=True),  # A desk reconciles with its broker.
    Tool(finish, "writes", destroys=True),
)
