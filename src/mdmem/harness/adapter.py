"""Defines what the adapters share: each starts a CLI, and reads the JSON events that it prints."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mdmem.harness.prices import estimate
from mdmem.harness.process import run_agent, tail
from mdmem.harness.turn import Failure, Options, Reply, Requirements, Turn
from mdmem.lenient_json import Json

if TYPE_CHECKING:
    from mdmem.harness.setup import Setup

_SUBJECTS = ("command", "file_path", "filePath", "path", "query", "target")


@dataclass(slots=True)
class TurnOutput:
    """Collects what a harness has reported of its turn so far."""

    progress: Callable[[str], None]
    message: str = ""
    error: str = ""
    """The latest error, which the harness may have got over."""
    succeeded: bool | None = None
    """None until it has given its result."""
    actions: list[str] = field(default_factory=list)
    input_tokens: float = 0
    output_tokens: float = 0
    cached_tokens: float = 0
    """The part of the input that was read from a cache."""
    cost: float = 0
    is_estimate: bool = False
    model: str = ""
    """The model that it used, if it says so."""
    counted: set[str] = field(default_factory=set)
    """The ids of the requests whose tokens are added, for a harness that repeats them."""

    def call(self, tool: str, arguments: Json) -> None:
        """Notes that the agent called a tool."""
        subject = next(filter(None, (arguments[key].text for key in _SUBJECTS)), arguments.text)
        self.progress(f"{tool} {subject}".strip())
        # The repair turn has to know all that a tool of mdmem's was asked, such as an order's size.
        whole = isinstance(arguments.value, dict) and not subject
        self.actions.append(f"{tool} {json.dumps(arguments.value) if whole else subject}".strip())

    def result(self, text: str, failed: bool = False) -> None:
        """Notes what the latest tool call gave."""
        self.actions.append(f"  {'failed' if failed else 'gave'}: {text[:1000]}")


class Launch(NamedTuple):
    """Says how to start a harness. The user's own arguments come after `argv`."""

    argv: Sequence[str]
    environment: Mapping[str, str] = {}
    prompt: str | None = None
    """Set if the harness would not take the prompt as it is."""
    failure: Failure | None = None
    """Set if it can't be started as the options ask."""


class Adapter(ABC):
    """Drives a harness that takes its prompt on stdin, and reports in JSON on stdout."""

    name: str
    """What `--harness` takes."""
    title: str
    """What messages call the harness."""
    install: str
    """The command that installs it."""
    pinned_install: str = ""
    """The command that installs the version that the adapter is tested with, for an export."""
    needs_user_namespaces: bool = False
    """Whether its sandbox needs Linux to let any user make those."""
    program: str = ""
    """The program that has to be on the PATH, if that is not `name`."""
    login_keys: tuple[str, ...] = ()
    """The variables that can log it in."""
    model_keys: tuple[str, ...] = ()
    """Prefixes of the variables by which it reaches its model. A repair turn keeps these."""
    rules_files: tuple[str, ...] = ()
    """Names of the files and folders that it obeys. No agent may write them, in any folder."""
    generated_files: tuple[str, ...] = ()
    """Paths and globs that it writes by itself in the workspace. They are not the agent's work."""

    @abstractmethod
    def launch(self, turn: Turn) -> Launch:
        """Says how to start the harness, with the least permission that `turn.options` needs."""

    @abstractmethod
    def read(self, event: Json, output: TurnOutput) -> None:
        """Adds one of the harness's JSON events to `output`. The last must set `succeeded`."""

    def setup(self) -> "Setup | None":
        """Says how `connect` sets the harness up, or gives None if it has no hooks."""
        return None

    def requirements(self, options: Options) -> Requirements:
        """Says what a machine needs in order to start the harness."""
        return Requirements(
            self.program or self.name,
            self.install,
            self.login_keys,
            pinned_install=self.pinned_install,
            needs_user_namespaces=self.needs_user_namespaces,
        )

    def check(self, options: Options) -> None:  # noqa: B027 (most have nothing to check)
        """Raises a UsageError, before a run starts, if the harness can't take these options."""

    def act(self, turn: Turn) -> Reply:
        """Runs the harness for one turn."""
        launch, options = self.launch(turn), turn.options
        if launch.failure:
            return Reply(failure=launch.failure)
        output = TurnOutput(lambda line: turn.progress(line.replace(f"{turn.workspace}/", "")))
        ended = run_agent(
            [*launch.argv, *(["--model", options.model] if options.model else []), *options.args],
            replace(turn, prompt=launch.prompt or turn.prompt),
            "stdout",
            lambda line: self._read_json(line, output),
            f"Install it with `{self.install}`.",
            launch.environment,
        )
        if output.succeeded is None:  # Some print one object, over many lines, as they end.
            _, brace, rest = ("\n" + tail(ended.stdout, 4_000_000)).rpartition("\n{\n")
            self._read_json(brace + rest if brace else "", output)
        tokens = (output.input_tokens, output.cached_tokens, output.output_tokens)
        if not output.cost and any(tokens) and (model := output.model or options.model):
            output.cost = estimate(model, *(math.ceil(each) for each in tokens)) or 0
            output.is_estimate = True
        return Reply(
            output.message,
            self._failure(output, ended.failure),
            tuple(output.actions),
            input_tokens=math.ceil(output.input_tokens) or None,
            output_tokens=math.ceil(output.output_tokens) or None,
            cost=output.cost or None,
            is_estimate=bool(output.cost and output.is_estimate),
        )

    def last_message(self, stdout: Path) -> str:
        """Reads the agent's last message from its stdout, after its runner has died."""
        output = TurnOutput(lambda line: None)
        for line in tail(stdout, 1_000_000).split("\n"):
            self._read_json(line, output)
        return output.message

    def _read_json(self, text: str, output: TurnOutput) -> None:
        if (event := Json.parse(text)).value is not None:
            self.read(event, output)

    def _failure(self, output: TurnOutput, ended: Failure | None) -> Failure | None:
        error = " ".join(output.error.split())[:600]
        if output.succeeded is False and (not ended or ended.reason == "agent-error"):
            return Failure("agent-error", f"{self.title} failed: {error or 'it gave no reason'}")
        if ended and error:  # One that is logged out may go on retrying until its time is up.
            return ended._replace(detail=f"{ended.detail} Its last error was: {error}")
        if not ended and output.succeeded is None:
            detail = f"{self.title} ended with no result that can be read."
            return Failure("agent-error", f"{detail} {error or 'Check its version.'}")
        return ended
