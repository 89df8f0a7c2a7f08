"""The `mdmem` command. It only translates: the work is done by `Memory` and the packs."""

from importlib import import_module
from pathlib import Path
from typing import Any

import click

from mdmem.cli.output import complain
from mdmem.errors import MdmemError, describe_os_error

# Each command's module is imported only when it is called.
_COMMANDS = {
    "demo": "setup",
    "init": "setup",
    "adopt": "adopting",
    "rescue": "adopting",
    "run": "running",
    "begin": "running",
    "finish": "running",
    "runs": "auditing",
    "why": "auditing",
    "undo": "auditing",
    "ui": "ui",
    "context": "reading",
    "search": "reading",
    "entries": "reading",
    "show": "reading",
    "append": "writing",
    "amend": "writing",
    "save": "writing",
    "archive": "writing",
    "sync": "operating",
    "schedule": "schedule",
    "check": "checking",
    "status": "watching",
    "doctor": "watching",
    "unlock": "operating",
    "merge-driver": "operating",
    "connect": "connecting",
    "mcp": "connecting",
    "hook": "connecting",
    "tool": "connecting",
    "trade": "trade",
    "wiki": "wiki",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"mdmem.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MdmemError as error:
            complain(f"Error: {error}")
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:
            complain(f"Error: {describe_os_error(error)}")
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C", "folder", default=".", metavar="DIR", type=Path, help="Work on the repo in DIR."
)
@click.version_option(package_name="mdmem")
@click.pass_context
def main(ctx: click.Context, folder: Path) -> None:
    """Memory for LLM agents: markdown in a git repo, read before a run and saved after it.

    Start with `mdmem demo`.
    """
    ctx.obj = folder.expanduser().resolve()
