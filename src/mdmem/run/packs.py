"""What a pack offers the core. A repo uses the packs that have a table in its `mdmem.toml`."""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from mdmem.store.config import Config


class Tool(NamedTuple):
    """A tool for agents. Its function's name, signature and docstring are all of its definition."""

    function: Callable[..., str]
    """It takes the repo's folder, and then the model's arguments."""
    effect: Literal["reads", "writes", "acts"]
    """A tool that acts changes the world outside the repo."""

    @property
    def name(self) -> str:
        return self.function.__name__


class Pack(Protocol):
    """The object `PACK` in a pack's module `pack`."""

    template: Path
    first_routine: str
    command: str
    """Its group of commands, which a run may use."""

    def tools(self) -> Sequence[Tool]: ...


def load_pack(name: str) -> Pack:
    pack: Pack = import_module(f"mdmem.{name}.pack").PACK
    return pack


def packs_of(config: Config) -> list[Pack]:
    return [load_pack(name) for name in config.packs]
