"""Finds the run that a command is part of. Every command asks, so this imports little."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from mdmem.harness_index import SESSION_VARIABLES

_POINTER = "mdmem-run.json"

TOOL_IN_USE: ContextVar[str | None] = ContextVar("tool_in_use", default=None)
"""The tool that is being called, or that the command in hand stands for. A run may deny it."""


@contextmanager
def using_tool(name: str) -> Iterator[None]:
    token = TOOL_IN_USE.set(name)
    try:
        yield
    finally:
        TOOL_IN_USE.reset(token)


class Pointer(NamedTuple):
    """Leads from a workspace to its run."""

    workspace: Path
    origin: Path
    """The repo that the run belongs to."""
    run_id: str
    commands: tuple[str, ...]
    """The commands that the runner carries out for the agent."""


def point_to_run(run: Pointer) -> None:
    """Writes the pointer beside the workspace, where the agent's own edits don't reach."""
    row = [str(run.origin), run.run_id, run.commands]
    (run.workspace.parent / _POINTER).write_text(json.dumps(row), "utf-8")


def enclosing_run(folder: Path) -> Pointer | None:
    """Finds the run whose workspace holds `folder`. Nothing that the agent can write has a say."""
    for each in (*reversed(folder.parents), folder):
        if each.name == "workspace" and (file := each.parent / _POINTER).is_file():
            advice = "Edit the files in place: they are saved when the run ends."
            origin, run_id, commands = read_row(file.read_bytes(), (str, str, list), file, advice)
            return Pointer(each, Path(origin), run_id, tuple(commands))
    return None


def read_row(data: bytes, types: tuple[type, ...], file: Path, advice: str) -> list[Any]:
    """Reads a record that passes between a runner and its agent's commands.

    The two can be of different releases, after an upgrade in mid-run. Version 1 is a JSON list, in
    which further items are passed over. A later version is an object, as `stored` describes.
    """
    with suppress(ValueError, RecursionError):
        row = json.loads(data)
        if isinstance(row, list) and tuple(map(type, row[: len(types)])) == types:
            return row[: len(types)]
    from mdmem import stored

    with suppress(stored.DamagedRecordError):
        stored.parse_fields(data, str(file))  # This raises for a later version.
    raise stored.DamagedRecordError(f"{file} is not as mdmem wrote it. {advice}")


def named_run(state_dir: Path) -> str | None:
    """Finds the run in `MDMEM_RUN`, so that it binds an agent that names the checkout with `-C`."""
    run_id = os.environ.get("MDMEM_RUN", "")
    return run_id if run_id.isalnum() and (state_dir / "runs" / run_id).is_dir() else None


def is_started_by_an_agent(state_dir: Path) -> bool:
    """Tells whether the agent of a live run started this process, whatever its variables say."""
    live = (state_dir / "runs" / each.name for each in state_dir.glob("live/*"))
    agents = set[bytes]()
    for file in (folder / f"{turn}.pid" for folder in live for turn in ("act", "repair")):
        with suppress(FileNotFoundError):
            agents.add(file.read_bytes().strip())
    if not agents:
        return False
    import psutil

    return any(b"%d" % each.pid in agents for each in psutil.Process().parents())


def is_under_harness() -> bool:
    """Tells whether a coding agent started this process."""
    return any(os.environ.get(name) for name in SESSION_VARIABLES)


def chats_folder(checkout_state_dir: Path) -> Path:
    """Gives the folder in which hooks keep a file for each conversation in a checkout."""
    return checkout_state_dir / "chats"


def open_run_file(checkout_state_dir: Path) -> Path:
    """Gives the file that has the id of the self-started run that is open in a checkout."""
    return checkout_state_dir / "begun"


def open_run_id(checkout_state_dir: Path) -> str | None:
    """Reads the id of the self-started run that is open in a checkout, if one is."""
    with suppress(FileNotFoundError):
        run_id = open_run_file(checkout_state_dir).read_bytes().strip()
        return run_id.decode() if run_id.isalnum() else None
    return None
