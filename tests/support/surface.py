"""What users can depend on. `python tests/support/surface.py` rewrites the two files made of it."""

import dataclasses
import inspect
from pathlib import Path

import click

import mdmem
import mdmem.adapter
import mdmem.broker
import mdmem.testing.broker
import mdmem.testing.harness
from mdmem.cli import main
from mdmem.config.model import Routines, Secrets
from mdmem.config.parse import EXAMPLES
from mdmem.memory.editing import OpenFile
from mdmem.recall.context.omissions import Omission
from mdmem.routines.parse import KEYS
from mdmem.run.packs.base import load_pack
from mdmem.tools import memory, routines
from mdmem.trading.settings import TradingSettings
from mdmem.wiki.layout import WIKI_KEYS

ROOT = Path(__file__).parents[2]
SNAPSHOT, REFERENCE = ROOT / "tests/release/surface.txt", ROOT / "docs/cli.md"

_PREFACE = """\
# Commands

<!-- Made from --help by tests/support/surface.py. -->

Before a command, `-C DIR` picks the repo, and `--scope FOLDER` [a part of it](library.md#scopes).
With `--json`, stdout is exactly one JSON value: the
result, or else an [error](formats.md#errors). Errors in words, progress and warnings go to stderr.
`NO_COLOR` turns colour off, `MDMEM_NOW`, an ISO instant, sets the clock, and `MDMEM_DEBUG=1` prints
the traceback of a crash.

| Exit code | Meaning |
|---|---|
| 0 | Done, or skipped |
| 1 | Failed, or has findings |
| 2 | Wrong usage or config |
| 3 | Saved in this clone, but not yet on the home branch |
"""


def commands(command=main, name="mdmem", parent=None):
    """The context of each command. Hidden ones count: settings that users commit call them."""
    context = click.Context(
        command, parent, name, terminal_width=100, max_content_width=100, help_option_names=[]
    )
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from commands(command.get_command(context, each), each, context)


def parse(words, command=main, name="mdmem", parent=None):
    """Raises if the command line is wrong, and runs nothing. Gives the command's full name."""
    context = command.make_context(name, list(words), parent)
    if not isinstance(command, click.Group):
        return context.command_path
    name, inner, rest = command.resolve_command(
        context, words[len(words) - len(context.args) - 1 :]
    )
    return parse(rest, inner, name, context)


def reference():
    shown = (each for each in commands() if not each.command.hidden)
    return _PREFACE + "".join(f"\n## {c.command_path}\n\n```\n{c.get_help()}\n```\n" for c in shown)


def surface():
    """A line for each fact, so that adding to the surface changes no line that is there."""
    return sorted({*_of_commands(), *_of_library(), *_of_tools(), *_of_settings()})


def _of_commands():
    for context in commands():
        path, parameters = context.command_path, context.command.params
        yield f"command {path}"
        yield f"command {path} requires {sum(each.required for each in parameters)}"
        for place, each in enumerate(parameters, 1):
            if isinstance(each, click.Option):
                names = [option + " VALUE" * (not each.is_flag) for option in each.opts]
            else:
                names = [f"argument {place}" + "..." * (each.nargs < 0)]
            for name in names:
                yield f"command {path} {name}"
                yield from (
                    f"command {path} {name} = {c}" for c in getattr(each.type, "choices", ())
                )


def _of_library():
    for module in (mdmem.adapter, mdmem.broker, mdmem.testing.broker, mdmem.testing.harness):
        yield from (f"python {module.__name__}.{name}" for name in module.__all__)
    for kind in (*(getattr(mdmem, name) for name in mdmem.__all__), OpenFile, Omission):
        name = kind.__name__
        yield from (f"python {name} is a {base.__name__}" for base in kind.__mro__[1:])
        if dataclasses.is_dataclass(kind):
            names = [each.name for each in dataclasses.fields(kind) if each.repr]
            names += ["body", "fields", "status"] if kind is mdmem.Entry else []
            yield from (f"python {name}.{each}" for each in names)
        for method, function in inspect.getmembers(kind, inspect.isroutine):
            if method in vars(kind) and not method.startswith("_"):
                yield from _of_call(f"python {name}.{method}", function, "self")


def _of_tools():
    packs = (tool for pack in ("trading", "wiki") for tool in load_pack(pack).tools())
    for tool in (*memory.TOOLS, *routines.TOOLS, *packs):
        yield from _of_call(f"tool {tool.name}", tool.function, "folder")


def _of_call(name, function, implied):
    taken = [p for p in inspect.signature(function).parameters.values() if p.name != implied]
    yield f"{name} requires {sum(each.default is each.empty for each in taken)}"
    for place, each in enumerate(taken, 1):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {place}"
        yield f"{name} {where} {each.name}" + f" = {each.default!r}" * (
            each.default is not each.empty
        )


def _of_settings():
    yield from (f"config {key}" for key in EXAMPLES)
    yield from (f"config wiki.{key}" for key in WIKI_KEYS)
    yield from (f"frontmatter {key}" for key in KEYS)
    for table, kind in (("routines", Routines), ("secrets", Secrets), ("trading", TradingSettings)):
        yield from (f"config {table}.{key}" for key in kind.__annotations__)


if __name__ == "__main__":
    # No line is ever dropped here: that would hide a break.
    kept = SNAPSHOT.read_text("utf-8").splitlines() if SNAPSHOT.exists() else []
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted({*kept, *surface()})), "utf-8")
    REFERENCE.write_text(reference(), "utf-8")
