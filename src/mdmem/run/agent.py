"""The agent's turns in a run: what it is started with, and what it is kept from."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

from mdmem.harness.turn import Failure, Harness, Reply, Turn
from mdmem.run.routine import Routine
from mdmem.run.session import Session
from mdmem.store.git import LOCATING_VARIABLES
from mdmem.store.secrets import redact

_REPAIR_TIMEOUT = 600
# A routine may list its model's key under `needs`. The repair turn can't do without that one.
_MODEL_KEYS = ("ANTHROPIC_", "CLAUDE_CODE_", "OPENAI_", "CODEX_", "GEMINI_", "OPENROUTER_")


def take_turn(
    session: Session,
    routine: Routine,
    harness: Harness,
    phase: str,
    prompt: str,
    progress: Callable[[str], None],
) -> Reply:
    """Starts the agent in the workspace for the phase `act` or `repair`."""
    terms = session.terms
    terms.phase = phase
    session.record.keep(terms)
    turn = Turn(
        prompt,
        Path(terms.workspace),
        _environment(session, routine, phase),
        routine.timeout if phase == "act" else min(routine.timeout, _REPAIR_TIMEOUT),
        session.record.folder / phase,
        progress=lambda line: progress("  " + redact(line[:4000], terms.secrets)[:200]),
        must_stop=lambda: lock_failure(session.locks.lost(ask_remote=False)),
    )
    return harness.act(turn)


def lock_failure(lost: set[str]) -> Failure | None:
    """A run that has lost a lock may not go on: another may be doing the same work."""
    if not lost:
        return None
    names = ", ".join(sorted(lost))
    return Failure("lock-lost", f"The lock on {names} was freed by hand, or its lease lapsed.")


def _environment(session: Session, routine: Routine, phase: str) -> dict[str, str]:
    # Only the runner notifies, so that no one hears of a run before it is saved.
    withheld = {*LOCATING_VARIABLES, "MDMEM_NOTIFY"}
    if phase == "repair":
        withheld.update(name for name in routine.needs if not name.startswith(_MODEL_KEYS))
    workspace = Path(session.terms.workspace)
    return {
        **{name: value for name, value in os.environ.items() if name not in withheld},
        "PATH": os.pathsep.join([str(_tools(workspace)), os.environ.get("PATH", os.defpath)]),
        "PWD": str(workspace),
        "MDMEM_RUN": session.terms.id,
        "MDMEM_ROUTINE": routine.name,
        "MDMEM_PHASE": phase,
    }


def _tools(workspace: Path) -> Path:
    """A folder with an `mdmem` that is this one, however it was installed or started."""
    program = workspace.parent / "bin" / "mdmem"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m mdmem "$@"\n', "utf-8")
    program.chmod(0o755)
    return program.parent
