"""Defines the `mdmem` command, which only translates: `Memory` and the packs do the work."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from mdmem.errors import UndeliveredError, UsageError, did_you_mean
from mdmem.run.locate import using_tool
from mdmem.terminal.failure import JsonOutput, exit_with, fail
from mdmem.terminal.output import report

# By their headings in the help, with the module of each. It is imported only when it is called.
_SECTIONS = {
    "Start": {"init": "init", "adopt": "adopt", "rescue": "adopt"},
    "Read": dict.fromkeys(
        ("context", "lessons", "due", "facts", "search", "entries", "show"), "read"
    ),
    "Write": dict.fromkeys(("append", "amend", "done", "withdraw", "save", "archive"), "write")
    | {"forget": "forget", "sync": "sync"},
    "Run": dict.fromkeys(("run", "begin", "finish"), "run") | {"schedule": "schedule"},
    "Owner": dict.fromkeys(("tell", "ask", "inbox", "answer", "approve", "reject"), "inbox"),
    "Watch": {"status": "status", "doctor": "status", "check": "check", "ui": "ui"},
    "Look back": {"runs": "ledger", "why": "audit", "undo": "audit"},
    "Connect": dict.fromkeys(("connect", "mcp", "hook", "tool"), "connect"),
    "Packs": {},
    "Other": {"unlock": "sync", "merge-driver": "sync", "completion": "completion"},
}
_COMMANDS = {name: module for each in _SECTIONS.values() for name, module in each.items()}


def _all_sections() -> dict[str, dict[str, str]]:
    """Gives each command's module within mdmem, by heading, with the packs' commands too."""
    from mdmem.config.parse import pack_names
    from mdmem.run.packs.base import load_pack

    sections: dict[str, dict[str, str]] = {heading: {} for heading in _SECTIONS}
    for name in pack_names():
        pack = load_pack(name)
        sections["Start"] |= dict.fromkeys(pack.start_commands, f"{name}.cli")
        sections["Packs"][pack.command] = f"{name}.cli"
    for heading, commands in _SECTIONS.items():
        sections[heading] |= {name: f"cli.{module}" for name, module in commands.items()}
    return sections


def _module_of(command: str) -> str | None:
    """Finds a command's module within mdmem. Only a command that is not the core's loads packs."""
    if command in _COMMANDS:
        return f"cli.{_COMMANDS[command]}"
    return next((each[command] for each in _all_sections().values() if command in each), None)


@contextmanager
def _placing(option: str, where: str) -> Iterator[None]:
    """Says where an option goes, if it is given in the wrong place."""
    try:
        yield
    except click.NoSuchOption as error:
        if error.option_name != option:
            raise
        raise click.UsageError(f"{option} goes {where}.", error.ctx) from None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in _all_sections().values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (place := _module_of(cmd_name)):
            return None
        module = import_module(f"mdmem.{place}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not _module_of(args[0]) and not ctx.resilient_parsing and args[0][:1] != "-":
            advice = did_you_mean(args[0], self.list_commands(ctx))
            ctx.fail(f"There is no command {args[0]!r}. {advice}")
        name, command, rest = super().resolve_command(ctx, args)
        words = args[:2] if isinstance(command, click.Group) else args[:1]
        ctx.with_resource(using_tool("_".join(words)))
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _placing("--json", "after the command, as in `mdmem status --json`"):
            return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _all_sections().items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            shown = [each for each in commands if not each.hidden]
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:<12}", c.get_short_help_str(200)) for c in shown])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with (
                _placing("-C", "before the command, as in `mdmem -C desk status`"),
                _placing("--scope", "before the command, as in `mdmem --scope memory/users/a due`"),
            ):
                return super().invoke(ctx)
        except UndeliveredError as error:
            if JsonOutput.is_due and error.result is not None:  # The write was made all the same.
                report(error.result, True, str)
            raise

    def main(self, args: Sequence[str] | None = None, *more: Any, **settings: Any) -> NoReturn:
        """Runs a command and exits. Every failure ends here, but for a closed pipe."""
        JsonOutput.expect(sys.argv[1:] if args is None else args)
        settings["standalone_mode"] = False  # Click then raises what it would print.
        try:
            sys.exit(super().main(args, *more, **settings))
        except click.ClickException as error:
            error.show()
            exit_with(UsageError(error.format_message()))
        except click.Abort as abort:
            fail(abort.__cause__ or abort)
        except Exception as error:
            fail(error)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-C", "folder", default=".", metavar="DIR", type=Path, help="Work on the repo in DIR."
)
@click.option("--scope", metavar="FOLDER", help="Keep to one folder, such as memory/users/u42.")
@click.version_option(package_name="mdmem")
@click.pass_context
def main(ctx: click.Context, folder: Path, scope: str | None) -> None:
    """Memory for LLM agents: markdown in a git repo, read before a run and saved after it.

    Example: mdmem demo
    """
    ctx.obj = folder.expanduser().resolve()
    if folder != Path() and not (ctx.obj / "mdmem.toml").exists():
        from mdmem.memory.reading import refuse_inner_folder

        refuse_inner_folder(ctx.obj)
    if scope is not None:
        from mdmem.config.scope import parse_scope
        from mdmem.memory.scoping import confined_to

        ctx.with_resource(confined_to(parse_scope(scope)))


def start() -> None:
    """Runs the command line, in a process that does nothing else."""
    # Most commands are brief and make next to no garbage, so collecting it only slows them.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    main(prog_name="mdmem")
