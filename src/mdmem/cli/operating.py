"""The commands that keep a memory in order: syncing, locks and git's merge."""

import sys
from pathlib import Path

import click

from mdmem.cli.output import json_option, report, report_saved, say
from mdmem.errors import UsageError
from mdmem.memory.access import access
from mdmem.memory.facade import Memory
from mdmem.store import locks
from mdmem.store import merge_driver as driver
from mdmem.store.repo import Repo


@click.command()
@json_option
@click.pass_obj
def sync(folder: Path, as_json: bool) -> None:
    """Catch up with the remote, and deliver the saves that wait.

    Example: mdmem sync
    """
    report_saved(Memory(folder).sync, as_json, lambda commit: f"In sync at {(commit or '')[:7]}.")


@click.command()
@click.argument("names", metavar="[ROUTINE|FILE]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Free every lock.")
@json_option
@click.pass_obj
def unlock(folder: Path, names: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Free a lock by hand. A run that held it is ended, and may not write state.

    Example: mdmem unlock market-open
    """
    with access(folder) as opened:
        if opened.in_workspace:
            raise UsageError("A run can't free a lock. Only a person does that.")
        paths = [opened.path(name if "." in name else f"routines/{name}.md") for name in names]
        if not names:
            held = locks.held_locks(opened.home)
            paths = [claim.lock for claim in held]
            if held and not everything:
                listing = "".join(f"\n  {each.lock}: {each.holder.description}" for each in held)
                raise UsageError(f"Name the lock to free, or pass --all. These are held:{listing}")
        freed = [
            {"lock": path, "holder": holder.description}
            for path in paths
            for holder in locks.unlock(opened.home, path)
        ]
    lines = [f"Freed {each['lock']}, which was held by {each['holder']}." for each in freed]
    report(freed, as_json, lambda _: "\n".join(lines) or "No such lock is held.")


@click.command("merge-driver")
@click.argument("files", metavar="[BASE OURS THEIRS PATH]", nargs=-1)
@click.option("--install", is_flag=True, help="Have git merge this clone's memory as mdmem does.")
@click.option("--uninstall", is_flag=True, help="Go back to git's own merge.")
@click.pass_obj
def merge_driver(folder: Path, files: tuple[str, ...], install: bool, uninstall: bool) -> None:
    """Give `git pull` the merge by entry. Git itself passes the files.

    Example: mdmem merge-driver --install
    """
    if [install, uninstall, len(files) == 4].count(True) != 1:
        raise UsageError("Pass --install or --uninstall.")
    with Repo(folder) as repo:
        if files:
            base, ours, theirs = (folder / name for name in files[:3])
            sys.exit(0 if driver.merge_for_git(repo, base, ours, theirs, files[3]) else 1)
        (driver.install if install else driver.uninstall)(repo)
    say(f"In this clone, git now merges the memory {'by entry' if install else 'by line'}.")
