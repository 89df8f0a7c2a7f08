"""basic-memory, the peer that the benchmarks run beside.

all.py installs it. To run a script by itself, set BASIC_MEMORY to the path of its program.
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
        BASIC_MEMORY_DEFAULT_SEARCH_TYPE="text",
        HF_HUB_OFFLINE="1",
    )
