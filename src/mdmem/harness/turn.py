"""Defines what the runner hands a harness, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol


class Failure(NamedTuple):
    """Says why a run failed."""

    reason: str
    """A fixed word for programs, such as `timeout`."""
    detail: str
    """A sentence for people."""


@dataclass(frozen=True, slots=True)
class Options:
    """Holds what the repo or the routine asks of the harness."""

    model: str | None = None
    args: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    """What the agent may use besides files and mdmem: `web`, `shell` and `mcp:NAME`."""

    @property
    def servers(self) -> list[str]:
        """Lists the user's own MCP servers that are allowed."""
        return [each.removeprefix("mcp:") for each in self.allow if each.startswith("mcp:")]


@dataclass(frozen=True, slots=True)
class Tools:
    """Lists the ways in which the agent reaches mdmem."""

    program: Path
    """An `mdmem` that comes first on the agent's PATH."""
    commands: tuple[str, ...]
    """The subcommands that a run may use."""
    mailbox: Path
    """Where they are passed to the runner. A sandbox has to let the agent write there."""
    server: tuple[str, ...] | None
    """The command that starts the MCP server, if its extra is installed."""


@dataclass(frozen=True, slots=True)
class Turn:
    """Holds all that one start of the agent needs."""

    prompt: str
    workspace: Path
    environment: Mapping[str, str]
    timeout: float
    transcript: Path
    """The stem of the files that keep its prompt and output."""
    progress: Callable[[str], None]
    must_stop: Callable[[], Failure | None]
    """A check, called now and then, that gives a reason if the agent has to be ended."""
    tools: Tools
    options: Options
    dollars: float | None = None
    """The most that the turn may cost, for a harness that takes a budget."""

    def settings_file(self, name: str, text: str) -> str:
        """Writes a file for the harness, out of the agent's reach, and gives its path."""
        file = self.workspace.parent / name
        file.write_text(text, "utf-8")
        return str(file)


@dataclass(frozen=True, slots=True)
class Reply:
    """Reports how a turn went."""

    message: str = ""
    failure: Failure | None = None
    actions: tuple[str, ...] = ()
    """What the agent did, a line for each step, as far as the harness tells."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    is_estimate: bool = False
    """Whether the cost was worked out from the tokens and a list of prices."""


class Requirements(NamedTuple):
    """Lists what a machine needs to start an agent."""

    program: str
    install: str = ""
    """The command that installs it."""
    keys: tuple[str, ...] = ()
    """The variables that can log it in."""
    needs_key: bool = False
    """Whether one of `keys` has to be set, since it has no other way to log in."""
    extra: str = ""
    """The extra of mdmem that installs it, if it comes with mdmem."""
    pinned_install: str = ""
    """The command that installs the version that its adapter is tested with."""
    needs_user_namespaces: bool = False
    """Whether its sandbox needs Linux to let any user make those."""


class Harness(Protocol):
    """Starts an agent. `Adapter` explains each member, and `Command` is the other kind."""

    @property
    def name(self) -> str: ...

    @property
    def model_keys(self) -> tuple[str, ...]: ...

    @property
    def rules_files(self) -> tuple[str, ...]: ...

    @property
    def generated_files(self) -> tuple[str, ...]: ...

    def requirements(self, options: Options) -> Requirements: ...

    def check(self, options: Options) -> None: ...

    def act(self, turn: Turn) -> Reply: ...

    def last_message(self, stdout: Path) -> str: ...
