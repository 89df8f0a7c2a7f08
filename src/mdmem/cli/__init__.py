"""The `mdmem` command. It only translates: the work is done by `Memory` and the packs."""

import atexit
import gc
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from mdmem.cli.output import complain
from mdmem.errors import MdmemError, describe_os_error

# By their headings in the help, with the module of each. It is imported only when it is called.
_SECTIONS = {
    "Start": {"demo": "setup", "init": "setup", "adopt": "adopting", "rescue": "adopting"},
    "Read": dict.fromkeys(("context", "search", "entries", "show"), "reading"),
    "Write": dict.fromkeys(("append", "amend", "save", "archive"), "writing")
    | {"sync": "operating"},
    "Run": dict.fromkeys(("run", "begin", "finish"), "running") | {"schedule": "schedule"},
    "Watch": {"status": "watching", "doctor": "watching", "check": "checking", "ui": "ui"},
    "Look back": {"runs": "runs", "why": "auditing", "undo": "auditing"},
    "Connect": dict.fromkeys(("connect", "mcp", "hook", "tool"), "connecting"),
    "Packs": {name: name for name in ("trade", "wiki")},
    "Other": {"unlock": "operating", "merge-driver": "operating", "completion": "completing"},
}
_COMMANDS = {name: module for each in _SECTIONS.values() for name, module in each.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"mdmem.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            shown = [each for each in commands if not each.hidden]
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:<12}", c.get_short_help_str(200)) for c in shown])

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

    Example: mdmem demo
    """
    ctx.obj = folder.expanduser().resolve()


def start() -> None:
    """Runs the command line, in a process that does nothing else."""
    # Most commands are brief, and spent a tenth of their time collecting next to no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main(prog_name="mdmem")
