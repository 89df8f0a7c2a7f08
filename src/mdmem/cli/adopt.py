"""Defines the commands that take on an existing memory."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import click

from mdmem.adopt.grants import Grants
from mdmem.adopt.rescue.apply import RescueResult
from mdmem.adopt.rescue.losses import NOT_MEMORY, LeftBehind
from mdmem.cli.adoption_text import adoption_in_words
from mdmem.errors import counted, listed
from mdmem.memory.api import Memory
from mdmem.terminal.output import complain, even_if_undelivered, json_option, report, table


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what it finds, and write nothing.")
@click.option(
    "--allow", metavar="WHAT", multiple=True, help="Let agents use shell, web or mcp:NAME."
)
@click.option(
    "--pass-env",
    metavar="NAME",
    multiple=True,
    help="Give agents this variable, such as a broker's key, which is otherwise kept from them.",
)
@click.option(
    "--branch", metavar="NAME", help="Keep the memory on this branch, as where main is protected."
)
@click.option(
    "--trading",
    is_flag=True,
    help="Put a trading desk under the guardrails. It also edits the rules and the positions.",
)
@click.option("--broker", metavar="NAME", help="With --trading: the broker, such as alpaca.")
@json_option
@click.pass_obj
def adopt(
    folder: Path,
    dry_run: bool,
    allow: tuple[str, ...],
    pass_env: tuple[str, ...],
    branch: str | None,
    trading: bool,
    broker: str | None,
    as_json: bool,
) -> None:
    """Take on an existing memory as it is. It commits mdmem.toml, and changes nothing else.

    It grants only what you name. --allow and --pass-env can be repeated, and given later.

    Example: mdmem adopt --dry-run
    """
    asked = Grants.from_options(allow, pass_env)
    show = partial(
        report, as_json=as_json, in_words=lambda found: adoption_in_words(found, dry_run, asked)
    )
    with even_if_undelivered(show):
        show(
            Memory(folder).adopt(
                dry_run=dry_run,
                allow=allow,
                pass_env=pass_env,
                branch=branch,
                trading=trading,
                broker=broker,
            )
        )


@click.command()
@click.option("--apply", is_flag=True, help="Add them to the home branch, in one commit.")
@click.option(
    "--history", is_flag=True, help="Also find the entries that commits trimmed from logs."
)
@click.option(
    "--parked", is_flag=True, help="Only what runs saved while the home branch refused them."
)
@json_option
@click.pass_obj
def rescue(folder: Path, apply: bool, history: bool, parked: bool, as_json: bool) -> None:
    """Find the entries that are only on unmerged branches. No branch is deleted.

    Example: mdmem rescue --apply
    """
    command = "rescue --apply" + " --history" * history + " --parked" * parked
    show = partial(report, as_json=as_json, in_words=lambda found: _rescue(found, command))
    with even_if_undelivered(show):
        show(Memory(folder, complain).rescue(apply=apply, history=history, parked=parked))


def _rescue(found: RescueResult, command: str) -> str:
    parts = []
    for source, entries in groupby(found.entries, key=lambda each: each.source):
        rows = [
            [
                f"  {e.date}",
                e.path,
                e.title[:70] or ("(the whole file)" if e.form == "file" else ""),
            ]
            for e in entries
        ]
        parts.append(f"{source}\n{table(rows)}")
    if found.left:
        parts.append(f"Left on the branches:\n{table(list(_left(found.left)))}")
    count = counted(len(found.entries), "entry", "entries")
    if found.commit:
        parts.append(f"Rescued {count} in {found.commit[:9]}. No branch was deleted.")
    elif found.entries:
        parts.append(f"Found {count}. `mdmem {command}` adds what is listed to the home branch.")
    else:
        parts.append(
            "Nothing to rescue from "
            f"{counted(found.branches, 'unmerged branch', 'unmerged branches')}."
        )
    return "\n\n".join(parts)


def _left(left: list[LeftBehind]) -> Iterator[list[str]]:
    sources: dict[tuple[str, str], list[str]] = {}
    for each in left:
        sources.setdefault((each.path, each.reason), []).append(each.source)
    code = [key for key in sources if key[1] == NOT_MEMORY]
    for key in code[20:]:
        del sources[key]
    yield from ([f"  {path}", why, f"on {listed(names)}"] for (path, why), names in sources.items())
    if code[20:]:
        yield [f"  {len(code) - 20:,} more files", NOT_MEMORY, "--json lists them"]
