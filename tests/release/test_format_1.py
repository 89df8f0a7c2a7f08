"""A repo that the first release wrote, and what that release said of it. Never regenerate them.

It has every file that mdmem keeps, rolled-over logs, a log in Windows-1252, an open conflict and a
save that waits to be delivered.
"""

import json
import subprocess
from pathlib import Path

import pytest

from support.repos import Clone, git

STORED = Path(__file__).parent / "format-1"
ANSWERS = json.loads((STORED / "answers.json").read_text("utf-8"))
NOTES = "memory/notes.md"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setenv("MDMEM_NOW", "2012-06-01T10:00:00-04:00")
    git(tmp_path, "init", "-q", "old")
    with (STORED / "repo.fast-export").open("rb") as stream:
        subprocess.run(["git", "fast-import", "--quiet"], cwd=tmp_path / "old", stdin=stream)
    git(tmp_path / "old", "reset", "-q", "--hard", "main")
    return Clone(tmp_path / "old")


def keys_of(then, now):
    """`now`, without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: keys_of(value, now[key]) for key, value in then.items()}
    if isinstance(then, list):
        return [keys_of(*pair) for pair in zip(then, now, strict=True)]
    return now


def test_it_reads_as_it_did(old):
    for command, answer in ANSWERS.items():
        assert keys_of(answer, old.json(*command.split())) == answer, command
    assert old.json("check") == []
    found = {each["kind"] for each in old.json("status")["findings"]}
    assert found == {"failing", "undelivered", "conflict", "pack"}  # Its desk is halted.


def test_what_it_has_done_is_not_done_again(old, inbox):
    assert "waits to be delivered" not in old.saved(NOTES)
    tip = old.memory.sync()
    assert "waits to be delivered" in old.saved(NOTES)
    assert "heron" in old.memory.append(NOTES, "Again.", key="once").text
    assert old.json("schedule", "tick", MDMEM_NOW="2012-06-01T09:10-04:00")["runs"] == []
    assert old.json("wiki", "ingest", old.root / "raw/tides.md")[0]["outcome"] == "skipped"
    old.cli("status", "--notify")
    assert (inbox.messages, old.git("rev-parse", "main").strip()) == ([], tip)
    unread = old.memory.prompt("sum").partition("the new entries")[2]
    assert "waits to be delivered" in unread
    assert "heron" not in unread
    assert "halt" in old.cli("trade", "buy", "IBM", "1", "--reason", "More.").stderr


def test_it_takes_new_work_and_keeps_the_old(old):
    before = [each["id"] for each in ANSWERS[f"entries {NOTES}"]]
    run = old.memory.run("note")
    assert run.outcome == "ok"
    assert [each.id for each in old.memory.entries(NOTES)][:-1] == before
    assert old.json("why", old.memory.search('"A run was here"')[-1].id)["run"]["routine"] == "note"
    assert old.cli("trade", "sell", "IBM", "--reason", "Enough.").returncode == 0
    assert (old.json("trade", "positions"), old.status()) == ([], [])


@pytest.mark.parametrize(
    "command",
    [
        ("append", NOTES, "New."),
        ("save",),
        ("run", "note"),
        ("begin", "note"),
        ("archive",),
        ("search", "heron"),
        ("entries", NOTES),
        ("context",),
        ("runs",),
        ("rescue", "--apply"),
        ("schedule", "tick"),
        ("trade", "reconcile"),
        ("wiki", "lint"),
        ("check", "--fix"),
        ("status",),
    ],
    ids=lambda command: command[0],
)
def test_a_newer_format_is_refused_and_left_as_it_is(old, command):
    old.memory.sync()
    newer = old.read("mdmem.toml").replace("format = 1", "format = 3\nnew_key = true")
    old.commit({"mdmem.toml": newer})
    refs = old.git("for-each-ref")
    done = old.cli(*command)
    assert done.returncode in (1, 2)
    assert "format 3, and this mdmem knows format 2. Upgrade mdmem." in done.stderr + done.stdout
    assert (old.git("for-each-ref"), old.status()) == (refs, [])
