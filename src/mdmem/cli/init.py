"""Defines the command that creates a memory repo."""

from pathlib import Path

import click

from mdmem.config.parse import pack_names
from mdmem.memory.templates import BASIC, FIRST_STEPS, create_from_template, require_owner_at
from mdmem.run.packs.base import load_pack
from mdmem.terminal.output import command_prefix, json_option, report

_PACKS = {name: load_pack(name) for name in pack_names()}
_DESCRIPTIONS = ["An assistant", *(pack.description for pack in _PACKS.values())]


@click.command()
@click.argument("directory", metavar="[DIR]", default=".", type=Path)
@click.option(
    "--template",
    type=click.Choice(["basic", *_PACKS]),
    default="basic",
    show_default=True,
    help=f"{', '.join(_DESCRIPTIONS[:-1])} or {_DESCRIPTIONS[-1]}.",
)
@click.option(
    "--branch", metavar="NAME", help="Keep the memory on this branch, as where main is protected."
)
@json_option
@click.pass_obj
def init(folder: Path, directory: Path, template: str, branch: str | None, as_json: bool) -> None:
    """Create a memory repo.

    Example: mdmem init desk --template trading
    """
    folder = (folder / directory.expanduser()).resolve()
    require_owner_at(folder)
    pack = _PACKS.get(template)
    files, steps = (pack.template, pack.first_steps) if pack else (BASIC, FIRST_STEPS)
    created = create_from_template(folder, files, template, branch)
    advice = "\n".join(f"  {command_prefix(folder)} {step}" for step in steps)
    text = f"Created a memory in {folder} with {len(created.files)} files, on {created.branch}."
    if created.follows:
        text += f" Runs take code and rules from {created.follows}, and your checkout is as it was."
    elif not all((folder / path).exists() for path in created.files):
        text += " Your checkout is not on that commit, so it does not show them."
    text += f" Next:\n\n{advice}"
    report({"path": folder, "files": created.files}, as_json, lambda _: text)
