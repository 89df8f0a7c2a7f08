"""Describes how `connect` sets a harness up to use the memory when it starts itself."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from mdmem.harness.changes import CommandHook, ManagedFile, TextChange

# What the agent may use without being asked. `save` can change the rules, and a pack can act.
_READS = ("context", "lessons", "due", "facts", "inbox", "search", "show")
_WRITES = ("append", "amend", "done", "withdraw", "ask")
ALLOWED_COMMANDS = (*_READS, "entries", *_WRITES, "begin", "finish")
ALLOWED_TOOLS = (*_READS, *_WRITES, "write_state", "begin", "finish")
MCP_SERVER = {"command": "mdmem", "args": ["mcp"]}
HOOK_SECONDS = 300  # A first index, or a save that races others, can take a while.


class Setup(NamedTuple):
    """Says what a harness supports, and where it keeps its settings."""

    hooks: Sequence[TextChange]
    """The changes that install the hooks. With the first, a harness counts as connected."""
    server: Sequence[TextChange]
    """The changes that add the MCP server."""
    rules: tuple[str, ...]
    """The names under which the harness looks for rules."""
    skills: str
    """The folder in which it looks for skills."""
    links_skills: bool = False
    """Whether it takes a skill that is a link, and that has no frontmatter."""
    links_rules: bool = True
    """Whether it takes a rules file that is a link."""
    context_limit: int | None = None
    """The most that it takes from a hook, in bytes."""
    advice: str = ""
    """What is left for the person to do."""
    forward: Callable[[Sequence[str]], TextChange] | None = None
    """Gives the change that passes the named variables on, if it keeps them from the server."""

    def own_rules(self, root: Path) -> str | None:
        """Names the rules file that the harness reads itself. The start hook gives the others."""
        found = (name for name in self.rules if (root / name).is_file())
        return next((n for n in found if self.links_rules or not (root / n).is_symlink()), None)


def command_hooks(
    harness: str, path: str, stop_event: str = "Stop", timeout: int = HOOK_SECONDS
) -> list[TextChange]:
    """Gives the start and stop hooks, for a harness that lists hooks in the JSON file `path`."""
    return [
        CommandHook(path, "SessionStart", f"hook {harness} start", timeout),
        CommandHook(path, stop_event, f"hook {harness} stop", timeout),
    ]


def copied_files(source: Path, folder: str) -> list[TextChange]:
    """Gives the changes that copy each file of `source` into a folder of the repo."""
    files = sorted(source.iterdir())
    return [ManagedFile(f"{folder}/{file.name}", file.read_text("utf-8")) for file in files]
