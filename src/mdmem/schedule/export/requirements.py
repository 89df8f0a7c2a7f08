"""Gathers what every export has to know of a repo, and fills in the templates."""

from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from mdmem.errors import UsageError
from mdmem.harness.registry import choose_harness
from mdmem.harness.turn import Options
from mdmem.routines.routine import Routine
from mdmem.run.packs.base import packs_of
from mdmem.slots.timetable import read_timetable
from mdmem.store.git.snapshot import Snapshot

MARK = "Written by `mdmem schedule export`"


@dataclass(frozen=True, slots=True)
class Needs:
    """Lists what a machine needs to run a memory's scheduled routines."""

    memory: Snapshot
    routines: list[Routine]
    """The routines that have a schedule."""
    problems: list[str]
    harnesses: list[str]
    installs: list[str]
    """The commands that install the harnesses, at the tested versions where those are known."""
    needs_user_namespaces: bool
    extras: list[str]
    """The extras of mdmem that the harnesses come in."""
    model_keys: list[str]
    variables: list[str]
    """The names of the other variables that a run can use."""
    plain: set[str]
    """The names of the variables that are settings, and no secrets."""
    filters: list[str]
    """The git filters that the memory's files need, such as git-crypt's."""

    def zone_of(self, routine: Routine) -> str:
        return str(routine.timezone or self.memory.config.timezone)


@dataclass(frozen=True, slots=True)
class Export:
    """Holds the files of an export, and what is left for the owner to do."""

    files: dict[Path, str] = field(default_factory=dict)
    text: str = ""
    """What is to be pasted somewhere."""
    advice: str = ""


def read_needs(memory: Snapshot) -> Needs:
    """Reads what the scheduled routines need. Raises if there is none."""
    config, (found, broken) = memory.config, read_timetable(memory)
    if not (routines := [each for each in found if each.schedule]):
        reasons = (
            " ".join(broken.values()) or 'Add one to its frontmatter, as in schedule: "0 8 * * *".'
        )
        raise UsageError(
            f"No routine that can be read has a schedule. {reasons}", code="no-schedule"
        )
    agents = {(each.harness or config.harness, each.model or config.model) for each in routines}
    required = [
        choose_harness(name, None).requirements(Options(model)) for name, model in agents if name
    ]
    variables = [name for each in routines for name in (*each.needs, *each.pass_env)]
    variables += [name for pack in packs_of(config) for name in pack.variables(config)]
    plain = {name for pack in packs_of(config) for name in pack.plain_variables(config)}
    keys = sorted({key for each in required for key in each.keys})
    return Needs(
        memory,
        routines,
        list(broken.values()),
        sorted({name for name, _ in agents if name}),
        sorted({each.pinned_install or each.install for each in required if each.install}),
        any(each.needs_user_namespaces for each in required),
        sorted({each.extra for each in required if each.extra}),
        keys,
        sorted({*variables, "MDMEM_NOTIFY", "MDMEM_HEARTBEAT"}.difference(keys)),
        plain.union(config.secrets.plain),
        sorted({name for path in memory.nodes if (name := memory.filter_of(path))}),
    )


def filled(template: str, /, **values: str) -> str:
    """Fills in a template. Its blanks start with @@, since the exported files are full of $."""
    text = (Path(__file__).parent / template).read_text("utf-8")
    return _Blanks(text).substitute(values, mark=MARK)


class _Blanks(Template):
    delimiter = "@@"
