"""Defines a routine: a prompt under `routines/`, with its settings in frontmatter."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from mdmem.config.scope import is_inside
from mdmem.paths import is_glob, matches
from mdmem.store.files.base import FileSet


@dataclass(frozen=True, slots=True)
class Routine:
    """Holds a routine's prompt and settings. Where a tuple is None, all of the memory is meant."""

    name: str
    path: str
    prompt: str
    reads: tuple[str, ...] | None = None
    skills: tuple[str, ...] = ()
    """The paths of its skills."""
    writes: tuple[str, ...] | None = None
    may_write: tuple[str, ...] | None = None
    scope: str | None = None
    """The folder that its runs are confined to: its own, or that of the memory it was read from."""
    proposes: tuple[str, ...] = ()
    """The paths and globs whose changes wait for the owner."""
    deny: tuple[str, ...] = ()
    """The tools that its agent may not use, as commands or as tools."""
    only_if: tuple[str, ...] = ()
    """`due` and `new`. Unless one of those that are listed holds, no agent starts."""
    precheck: str | None = None
    """A shell command that has to exit 0 before an agent starts."""
    consolidates: tuple[str, ...] = ()
    """The logs whose new entries it is given."""
    needs: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    """The packs' secret variables that its agent is given."""
    timeout: float = 1800
    schedule: tuple[str, ...] = ()
    """Cron lines. They are checked only by what schedules, so that a run by hand still works."""
    timezone: tzinfo | None = None
    calendar: str | None = None
    grace: float = 1800
    retries: int = 0
    notifies_always: bool = True
    lines: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The line of each key in its file."""
    description: str | None = None
    harness: str | None = None
    model: str | None = None
    args: tuple[str, ...] | None = None
    allow: tuple[str, ...] | None = None
    """None, like `args`, where the repo's setting holds."""

    def where(self, key: str) -> str:
        """Names the file and line of a setting, for a message."""
        return place_of(self.path, self.lines, key)

    @property
    def writable(self) -> tuple[str, ...] | None:
        """Lists the paths and globs that the routine may change."""
        return None if self.may_write is None else (*(self.writes or ()), *self.may_write)

    def locks(self, files: FileSet) -> list[str]:
        """Names the routine's own lock, and that of each state file that it lists to write."""
        named = [*(self.writes or ()), *(self.may_write or ())]
        known = {*named, *files.config.files, *files.paths()}
        paths = (path for path in known if not is_glob(path) and matches(path, named))
        written = (path for path in paths if not matches(path, self.proposes))
        state = (p for p in written if files.config.has_state(p) and is_inside(p, self.scope))
        return sorted([routine_lock(self.name, self.scope), *state])

    def unwritten(self, wrote: set[str]) -> list[str]:
        """Lists what the routine must write and has not, given the files that it `wrote`."""
        if self.writes is None:
            return [] if wrote else ["any memory file"]
        return [each for each in self.writes if not any(matches(path, [each]) for path in wrote)]


def routine_lock(name: str, scope: str | None) -> str:
    """Names the lock by which a routine's runs take turns. Each scope has its own."""
    return f"routines/{name}.md in {scope}" if scope else f"routines/{name}.md"


def place_of(path: str, lines: Mapping[str, int], key: str) -> str:
    """Names a file, and the line of `key` in it if that is known."""
    return f"{path}, line {lines[key]}" if key in lines else path
