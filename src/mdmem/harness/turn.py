"""What the runner hands a harness, and what it gets back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol


class Failure(NamedTuple):
    """Why a run failed."""

    reason: str
    """A fixed word for programs, such as `timeout`."""
    detail: str
    """A sentence for people."""


@dataclass(frozen=True, slots=True)
class Turn:
    """One start of the agent."""

    prompt: str
    workspace: Path
    environment: Mapping[str, str]
    timeout: float
    transcript: Path
    """The stem of the files that keep its prompt and output."""
    progress: Callable[[str], None]
    must_stop: Callable[[], Failure | None]
    """Is asked now and then whether the agent has to be ended."""


@dataclass(frozen=True, slots=True)
class Reply:
    """How a turn went."""

    message: str = ""
    failure: Failure | None = None
    actions: tuple[str, ...] = ()
    """What the agent did, a line for each step, as far as the harness tells."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Harness(Protocol):
    """Starts an agent."""

    @property
    def name(self) -> str: ...

    def act(self, turn: Turn) -> Reply: ...

    @staticmethod
    def last_message(output: Path) -> str:
        """What the agent had said, by its stdout, when its runner died."""
