"""Every command is either the owner's alone or open to an agent, in each kind of run."""

import shlex

import click
import pytest
from click.testing import CliRunner

from mdmem.cli import main
from mdmem.memory.templates import create_from_template
from mdmem.run.packs.base import load_pack

from support.repos import LOG, Clone, wait_until

OWNERS = [
    "adopt",
    "answer 3f9c1a7be204 Yes",
    "approve 3f9c1a7be204",
    "archive",
    "check --fix",
    "connect claude",
    "connect claude --undo",
    "demo",
    "doctor --notify",
    f"forget {LOG}",
    f"forget {LOG} --yes",
    "init inner",
    "merge-driver --install",
    "merge-driver --uninstall",
    "reject 3f9c1a7be204",
    "rescue --apply",
    "save --rules",
    "schedule export cron",
    "schedule pause",
    "schedule resume",
    "sync --accept-rewind",
    "sync --drop all",
    "sync --retry all",
    "tell Rest",
    "trade replay --from 2012-07-02 --to 2012-07-03",
    "trade resume",
    "trade unblock IBM",
    "trade compare HEAD HEAD --from 2012-07-02 --to 2012-07-03",
    "ui --export site",
    "undo 3f9c1a7be204",
    "unlock --all",
    "wiki ingest raw/clip.md",
    "wiki lint --deep",
    "wiki query Why",
]
# A scheduler calls these, so an open run in the checkout does not stop them.
SCHEDULED = ["run free --command true", "schedule tick", "status --notify"]
SERVERS = ["schedule serve", "schedule worker"]
OPEN = """amend append ask begin completion context done due entries facts finish hook inbox
    lessons mcp merge-driver runs search show tool why withdraw
    schedule.list trade.account trade.bars trade.block trade.buy trade.halt
    trade.news trade.positions
    trade.quote trade.reconcile trade.research trade.review trade.sell trade.stops"""


def commands_in(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_in(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def call(folder, line):
    return CliRunner().invoke(main, ["-C", str(folder), *shlex.split(line)])


def not_refused(folder, lines):
    results = {line: call(folder, line) for line in lines}
    return {
        line: done.output
        for line, done in results.items()
        if done.exit_code != 2 or "A run can't" not in done.output
    }


@pytest.fixture
def packed(tmp_path, monkeypatch):
    """A memory with both packs. No command takes this process's signals, or serves for ever."""
    monkeypatch.setenv("MDMEM_NOW", "2012-03-13T14:00:00Z")  # The simulated broker has prices then.
    monkeypatch.setattr("signal.signal", lambda *args: None)
    monkeypatch.setattr("mdmem.schedule.serve.serve", lambda *args: None)
    monkeypatch.setattr("asyncio.run", lambda work: work.close())
    root = tmp_path / "desk"
    create_from_template(root, load_pack("trading").template, "trading")
    desk = Clone(root)
    config = desk.read("mdmem.toml") + "\n[wiki]\n"
    desk.commit({"mdmem.toml": config, "routines/free.md": "Rest.", "routines/note.md": "Note."})
    return desk


def test_every_command_is_listed_here():
    lines = [*OWNERS, *SCHEDULED, *SERVERS, *(each.replace(".", " ") for each in OPEN.split())]
    names = commands_in(main)
    assert [n for n in names if not any(f"{line} ".startswith(f"{n} ") for line in lines)] == []


@pytest.mark.extras
def test_a_run_that_mdmem_started_is_refused(packed):
    agent = packed.agent("(OUT / 'at').write_text(os.getcwd()); wait_for('done')")
    with packed.start("run", "free", "--command", agent):
        try:
            wait_until(lambda: (packed.out / "at").exists() and (packed.out / "at").read_text())
            workspace = (packed.out / "at").read_text()
            assert not_refused(workspace, [*OWNERS, *SCHEDULED, *SERVERS]) == {}
        finally:
            (packed.out / "done").touch()


@pytest.mark.extras
def test_a_begun_run_is_refused(packed, monkeypatch):
    packed.memory.begin("note")
    assert not_refused(packed.root, OWNERS) == {}
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "one")
    assert not_refused(packed.root, [*SCHEDULED, *SERVERS]) == {}


def test_a_scheduler_goes_on_beside_a_begun_run(packed):
    packed.memory.begin("note")
    assert list(not_refused(packed.root, SCHEDULED)) == SCHEDULED


@pytest.mark.parametrize("way_out", ["finish", "wait"])
def test_the_owner_is_told_the_way_out_of_a_begun_run(repo, monkeypatch, way_out):
    repo.memory.begin("note")
    said = call(repo.root, "archive").output
    assert "`mdmem finish`" in said
    assert "times out at 10:30" in said
    if way_out == "finish":
        repo.memory.append(LOG, "Done.")
        repo.memory.finish()
    else:
        monkeypatch.setenv("MDMEM_NOW", "2026-03-10T14:31:00Z")
    assert call(repo.root, "archive").exit_code == 0
