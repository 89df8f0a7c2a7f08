"""One small adapter for each program that can be the agent."""

from importlib import import_module
from pathlib import Path

from mdmem.errors import UsageError, did_you_mean
from mdmem.harness.command import Command
from mdmem.harness.turn import Harness

# Each is in the module that has its name.
_ADAPTERS = {
    "builtin": "Builtin",
    "claude": "Claude",
    "codex": "Codex",
    "gemini": "Gemini",
    "openclaw": "OpenClaw",
    "opencode": "Opencode",
}


def last_message(harness: str, output: Path) -> str:
    """What an agent had said, by its stdout, when its runner died."""
    return (_named(harness) if harness in _ADAPTERS else Command(harness)).last_message(output)


def choose_harness(name: str | None, command: str | None) -> Harness:
    """The harness with this name, or the one that runs this command."""
    if name is not None and command is not None:
        raise UsageError("Give a harness or a command, not both.")
    if command is not None:
        return Command(command)
    if name is None:
        raise UsageError(
            "No agent is set. Pass `--harness claude` or `--command CMD`, or put "
            'harness = "claude" in mdmem.toml.'
        )
    if name not in _ADAPTERS:
        raise UsageError(
            f"There is no harness {name!r}. {did_you_mean(name, _ADAPTERS)} "
            "Any other program can be the agent through `--command`."
        )
    return _named(name)


def _named(name: str) -> Harness:
    harness: Harness = getattr(import_module(f"mdmem.harness.{name}"), _ADAPTERS[name])()
    return harness
