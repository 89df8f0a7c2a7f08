"""One small adapter for each program that can be the agent."""

from pathlib import Path

from mdmem.errors import UsageError, did_you_mean
from mdmem.harness.claude import Claude
from mdmem.harness.command import Command
from mdmem.harness.turn import Harness

_NAMED: dict[str, type[Harness]] = {"claude": Claude}


def last_message(harness: str, output: Path) -> str:
    """What an agent had said, by its stdout, when its runner died."""
    return _NAMED.get(harness, Command).last_message(output)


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
    if name not in _NAMED:
        raise UsageError(
            f"There is no harness {name!r}. {did_you_mean(name, _NAMED)} "
            "Any other program can be the agent through `--command`."
        )
    return _NAMED[name]()
