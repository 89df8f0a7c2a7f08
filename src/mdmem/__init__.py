"""Keeps the memory of LLM agents as markdown in a git repo.

The names here are the public interface. The subpackages are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from mdmem.errors import MdmemError, NotStartedError, UndeliveredError, UsageError

if TYPE_CHECKING:
    from mdmem.check.finding import Finding
    from mdmem.document.entry import Entry
    from mdmem.health.status import Status
    from mdmem.memory.api import Memory
    from mdmem.memory.in_process.asynchronous import AsyncMemory
    from mdmem.memory.saving import Save
    from mdmem.recall.context.build import Context
    from mdmem.run.ledger.entries import Run
    from mdmem.run.self_started import OpenRun

__all__ = [
    "AsyncMemory",
    "Context",
    "Entry",
    "Finding",
    "MdmemError",
    "Memory",
    "NotStartedError",
    "OpenRun",
    "Run",
    "Save",
    "Status",
    "UndeliveredError",
    "UsageError",
]

# Loaded on first use, so that each command imports only what it needs.
_HOMES = {
    "AsyncMemory": "mdmem.memory.in_process.asynchronous",
    "Context": "mdmem.recall.context.build",
    "Entry": "mdmem.document.entry",
    "Finding": "mdmem.check.finding",
    "Memory": "mdmem.memory.api",
    "OpenRun": "mdmem.run.self_started",
    "Run": "mdmem.run.ledger.entries",
    "Save": "mdmem.memory.saving",
    "Status": "mdmem.health.status",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'mdmem' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
