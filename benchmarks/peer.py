"""basic-memory, the peer that the benchmarks run beside.

Install it in an environment of its own, and set BASIC_MEMORY to the path of its program.
"""

import os
from pathlib import Path

_PROGRAM = os.environ.get("BASIC_MEMORY")
PROGRAM = Path(_PROGRAM).resolve() if _PROGRAM else None
MISSING = "skipped: BASIC_MEMORY is not set"


def configure(notes: Path) -> None:
    """Points it at `notes`, with no updates or model downloads. Call this inside `scratch`."""
    notes.mkdir(exist_ok=True)
    os.environ.update(
        BASIC_MEMORY_HOME=str(notes),
        BASIC_MEMORY_FORCE_LOCAL="true",
        BASIC_MEMORY_NO_PROMOS="1",
        BASIC_MEMORY_AUTO_UPDATE="false",
        HF_HUB_OFFLINE="1",
    )
