"""Defines what a pack offers the core. A repo uses the packs that have a table in `mdmem.toml`.

Each save loads the repo's packs, and each run loads them all. So this module, and each pack's
module `pack`, import next to nothing until a method is called.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Literal, NamedTuple

from mdmem.config.parse import pack_names
from mdmem.plugins import import_pack

if TYPE_CHECKING:
    import datetime as dt
    from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
    from pathlib import Path

    from mdmem.config.model import Config
    from mdmem.routines.routine import Routine
    from mdmem.run.packs.page_parts import PackPage
    from mdmem.run.packs.task import Task
    from mdmem.store.branch.home import HomeBranch
    from mdmem.store.files.base import FileSet
    from mdmem.store.git.snapshot import Snapshot
    from mdmem.store.write.derived_files import DerivedFiles
    from mdmem.store.write.policy import WritePolicy

Verdict = tuple[Literal["ok", "warning", "problem"], str]


class Tool(NamedTuple):
    """Defines a tool for agents, by its function's name, signature and docstring."""

    function: Callable[..., str]
    """Takes the repo's folder, and then the model's arguments."""
    effect: Literal["reads", "writes", "acts"]
    """A tool that acts changes the world outside the repo."""
    destroys: bool = False
    """Whether it can replace or cancel what is there, and does not only add."""
    is_idempotent: bool = False
    """Whether a second call with the same arguments changes nothing more."""
    reaches_out: bool = False
    """Whether it can deal with more than the memory, its remote and the owner's notifier."""

    @property
    def name(self) -> str:
        return self.function.__name__


class Briefing(NamedTuple):
    """Holds what a pack has found out for a run."""

    facts: Mapping[str, str] = {}
    """Texts for the prompt, by what each is about."""
    notes: Sequence[str] = ()
    """Lines for the ledger and the owner."""
    needs_owner: bool = False
    """Whether they are to hear of this run, whatever comes of it."""


class PackFinding(NamedTuple):
    """Describes something that `status` is to show."""

    code: str
    message: str
    about: str = ""
    needs_owner: bool = True


class Effect(NamedTuple):
    """Describes one thing that a run did outside the memory."""

    sentence: str
    needs_owner: bool = False
    """Whether it lasts until they act, as a halt does."""


class Takeover(NamedTuple):
    """Holds what a pack would change to take over a memory that was kept without it."""

    changes: Mapping[str, bytes]
    message: str
    """For the commit."""
    details: object
    """What the pack found, as a dataclass for `--json`."""
    text: str
    """The same, for the owner to read."""


class Pack:
    """Adds a template, commands, tools and checks to mdmem. By default, a method adds nothing.

    A pack is a subpackage of `mdmem` whose module `pack` has an instance of a subclass as `PACK`.
    """

    description: str
    """What its template makes, for the help of `init`: "a wiki"."""
    template: Path
    first_steps: Sequence[str] = ()
    """The commands that `init` suggests."""
    command: str
    """The group of commands in the pack's module `cli`. A run may use it."""
    start_commands: Sequence[str] = ()
    """Other commands in that module. The help lists them under Start, and no run may use them."""
    title: str
    """The title of its page in `mdmem ui`."""
    remedy: str = ""
    """A sentence on how to close its `gaps`."""

    def tools(self) -> Sequence[Tool]:
        return ()

    def check(self, config: Config) -> None:
        """Raises if the pack's table in `mdmem.toml` is wrong."""

    def gaps(self, files: FileSet) -> Sequence[str]:
        """Says what a table that is not wrong still lacks, given the files."""
        return ()

    def take_over(
        self, files: FileSet, options: Mapping[str, str], passed: Collection[str]
    ) -> Takeover:
        """Plans the changes for `adopt`, or raises. `passed` are the variables that it grants."""
        raise NotImplementedError

    def variables(self, config: Config) -> Sequence[str]:
        """Lists the environment variables that the pack uses, for an export to name."""
        return ()

    def optional_variables(self, config: Config) -> Sequence[str]:
        """Lists the other variables that it reads if they are set, such as a key's second name."""
        return ()

    def plain_variables(self, config: Config) -> Sequence[str]:
        """Lists those of `variables` that are settings, and no secrets."""
        return ()

    def redacted_variables(self, config: Config) -> Sequence[str]:
        """Lists the variables whose values are secrets, though their names may not show it."""
        return ()

    def is_secret_variable(self, variable: str, config: Config) -> bool:
        """Tells whether only the runner may have a variable. Unused packs are asked too."""
        return False

    def derived_files(self) -> DerivedFiles | None:
        """Gives what writes the files that the pack works out from the others in each commit."""
        return None

    def doctor(self, home: HomeBranch) -> Iterable[Verdict]:
        """Says how ready the pack is for a run, or raises. Changes nothing."""
        return [("ok", "There is nothing to check.")]

    def read_only(self, config: Config, routine: Routine) -> Mapping[str, str]:
        """Gives the files that a routine may not change, whatever it says, with the reasons."""
        return {}

    def prepare(self, home: HomeBranch, policy: WritePolicy, routine: Routine) -> Briefing:
        """Gets ready for a run that has its locks and has not read yet. An error fails the run."""
        return Briefing()

    def preview(self, home: HomeBranch, routine: Routine) -> Mapping[str, str]:
        """Gives the facts that `prepare` would, as far as it can without changing anything."""
        return {}

    def findings(self, home: HomeBranch) -> Sequence[PackFinding]:
        """Lists what `status` is to show, from the memory alone."""
        return ()

    def consequences(self, home: HomeBranch, config: Config) -> Sequence[str]:
        """Says what will happen outside the memory once `config` is saved. Changes nothing."""
        return ()

    def approve(self, home: HomeBranch, item_id: str) -> str | None:
        """Places an order that the pack held in the inbox, and settles it. Says what came of it."""
        return None

    def effects(self, memory: Snapshot, run_id: str) -> list[Effect]:
        """Lists what a run did outside the memory, from the pack's own records."""
        return []

    def counts(self, home: HomeBranch, first: dt.date, last: dt.date) -> Mapping[str, int]:
        """Counts what was done outside the memory on these days, by a label such as "Orders"."""
        return {}

    def task(self, memory: Snapshot, name: str, argument: str) -> tuple[Routine, Task] | None:
        """Makes the routine and task of one of the pack's own runs again, from its recipe."""
        return None

    def web_page(self, home: HomeBranch, memory: Snapshot) -> PackPage:
        """Makes the pack's page for `mdmem ui`. Changes nothing."""
        from mdmem.run.packs.page_parts import PackPage

        return PackPage([])


def load_pack(name: str) -> Pack:
    pack: Pack = import_pack(name)
    return pack


def packs_of(config: Config) -> list[Pack]:
    return [load_pack(name) for name in config.packs]


def check_packs(config: Config) -> None:
    """Raises if the table of any pack is wrong."""
    for pack in packs_of(config):
        pack.check(config)


def pack_variables(config: Config) -> set[str]:
    """Names the variables of this process that some pack lets only the runner have."""
    packs = [load_pack(name) for name in pack_names()]
    return {name for name in os.environ if any(p.is_secret_variable(name, config) for p in packs)}
