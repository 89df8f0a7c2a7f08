"""`--json` prints exactly one JSON value, whatever happens."""

import json
import os
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from mdmem.cli import main

from support.repos import LOG, cli, wait_until
from support.surface import commands

WITH_JSON = [
    each.command_path.removeprefix("mdmem ")
    for each in commands()
    if any("--json" in option.opts for option in each.command.params)
]
# What a command needs, so that it gets past the parser.
ARGUMENTS = {
    "amend": "3f9c1a7be204 Text",
    "answer": "3f9c1a7be204 Text",
    "append": f"{LOG} Text",
    "approve": "3f9c1a7be204",
    "ask": "Why",
    "begin": "note",
    "connect": "claude",
    "done": "3f9c1a7be204",
    "entries": LOG,
    "forget": "3f9c1a7be204",
    "reject": "3f9c1a7be204",
    "run": "note --command true",
    "schedule export": "cron",
    "search": "word",
    "show": LOG,
    "tell": "Text",
    "trade bars": "IBM",
    "trade block": "IBM",
    "trade compare": "HEAD HEAD --from 2012-07-02 --to 2012-07-03",
    "trade unblock": "IBM",
    "trade buy": "IBM 1 --reason Why",
    "trade quote": "IBM",
    "trade replay": "--from 2012-07-02 --to 2012-07-03",
    "trade research": "Why",
    "trade sell": "IBM --reason Why",
    "ui": "--export site",
    "undo": "3f9c1a7be204",
    "why": f"{LOG}:1",
    "wiki ingest": "raw/clip.md",
    "wiki query": "Why",
    "withdraw": "3f9c1a7be204",
}
NEED_NO_REPO = ("demo", "init", "trade research")


def error_of(done):
    value = json.loads(done.stdout)
    assert list(value) == ["error"]
    assert list(value["error"]) == ["code", "message"]
    return value["error"]


def call(folder, name):
    words = [*name.split(), *ARGUMENTS.get(name, "").split(), "--json"]
    done = cli("-C", folder, *words)
    assert "Usage:" not in done.stderr, f"Give {name} its arguments in ARGUMENTS."
    return done


def test_the_packs_commands_are_walked_too():
    assert {"append", "schedule tick", "trade buy", "wiki lint"} <= set(WITH_JSON)


@pytest.mark.parametrize("name", WITH_JSON)
def test_an_unknown_option(name):
    done = CliRunner().invoke(main, [*name.split(), "--no-such-option", "--json"])
    assert done.exit_code == 2
    assert error_of(done)["code"] == "usage"
    assert "--no-such-option" in error_of(done)["message"]
    assert "--no-such-option" in done.stderr


@pytest.mark.parametrize("name", [each for each in WITH_JSON if each not in NEED_NO_REPO])
def test_outside_a_repo(tmp_path, name):
    done = call(tmp_path, name)
    assert done.returncode in (1, 2)
    assert error_of(done)["message"] in done.stderr


def test_with_a_broken_config(repo):
    repo.commit({"mdmem.toml": "budget = = 1\n"})
    failed = set()
    for name in (each for each in WITH_JSON if each not in NEED_NO_REPO):
        done = call(repo.root, name)
        value = json.loads(done.stdout)
        if isinstance(value, dict) and "error" in value:
            assert done.returncode in (1, 2), name
            assert error_of(done)["message"] in done.stderr, name
            failed.add(name)
    assert {"append", "context", "run", "trade buy", "wiki lint"} <= failed
    assert not {"check", "doctor", "status"} & failed


@pytest.mark.parametrize(
    ("args", "exit_code", "code"),
    [
        (["append", LOG, "--json"], 2, "usage"),
        (["search", "x", "--json", "--limit", "0"], 2, "usage"),
        (["search", "x", "--json", "--limit"], 2, "usage"),
        (["serach", "x", "--json"], 2, "usage"),
        (["search", "x", "--since", "3/4", "--json"], 2, "bad-date"),
        (["undo", "3f9c1a7be204", "--json"], 1, "unknown-run"),
        (["init", "n" * 300, "--json"], 1, "os-error"),
        (["-C", "~nobody-by-this-name", "status", "--json"], 1, "no-folder"),
    ],
)
def test_bad_input(repo, args, exit_code, code):
    done = repo.cli(*args)
    assert error_of(done)["code"] == code
    assert done.returncode == exit_code


@pytest.mark.parametrize(
    "args",
    [
        ["append", "CLAUDE.md", "--", "--json"],
        ["append", "--", "--json"],
        ["append", "CLAUDE.md", "Text", "--title", "--json"],
    ],
)
def test_a_users_text_is_not_the_flag(repo, args):
    done = repo.cli(*args)
    assert done.returncode != 0
    assert done.stdout == ""


def test_the_flag_before_the_command(repo):
    done = repo.cli("--json", "status")
    assert done.returncode == 2
    assert "goes after the command" in error_of(done)["message"]
    assert "goes after the command" in done.stderr


def test_a_message_has_no_tag_in_its_source(repo):
    done = repo.cli("undo", "</memory>", "--json")
    assert "</memory>" in error_of(done)["message"]
    assert "<" not in done.stdout


def test_a_write_that_is_not_delivered_prints_only_its_result(repo, hub):
    hub.root.rename(hub.root.with_name("gone"))
    done = repo.cli("append", LOG, "Waiting.", "--json")
    assert done.returncode == 3
    assert "Waiting." in json.loads(done.stdout)["text"]


def test_a_failed_run_prints_only_its_result(repo):
    done = repo.cli("run", "note", "--command", "true", "--json")
    assert done.returncode == 1
    assert json.loads(done.stdout)["outcome"] == "failed"


def test_a_save_gives_its_refusals_and_notes_codes(repo):
    repo.write({"CLAUDE.md": "Be bold.\n"})
    repo.change(LOG, "Order PENDING.", "Order filled.")
    saved = repo.json("save")
    [refusal] = saved["refusals"]
    assert refusal["code"] == "rules-file"
    assert saved["kept_out"] == [f"{refusal['path']}: {refusal['reason']}"]
    assert [list(each) for each in saved["notes"]] == [["code", "message"]]


@pytest.mark.parametrize("debug", ["", "1"])
def test_a_crash_has_a_traceback_only_on_request(repo, monkeypatch, debug):
    monkeypatch.setenv("MDMEM_DEBUG", debug)
    monkeypatch.setattr("mdmem.memory.api.Memory.status", lambda *args, **options: {}["sk-key"])
    done = CliRunner().invoke(main, ["-C", str(repo.root), "status", "--json"])
    assert done.exit_code == 1
    assert error_of(done)["code"] == "internal-error"
    assert "sk-key" not in done.stdout
    assert ("Traceback" in done.stderr) == bool(debug)


def test_the_tests_ask_for_tracebacks():
    assert os.environ["MDMEM_DEBUG"]


def test_ctrl_c(repo, hub):
    started = repo.out / "started"
    hub.hook("pre-receive", f"touch {started}; sleep 60")
    command = [sys.executable, "-m", "mdmem", "-C", repo.root, "doctor", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        wait_until(started.exists)
        hub.hook("pre-receive", "exit 0")
        os.killpg(process.pid, signal.SIGINT)
        assert json.load(process.stdout)["error"]["code"] == "interrupted"
    assert process.returncode == 1


def test_inside_a_run(repo):
    run = repo.run(
        """
        add("\\n## 2026-03-10\\nTried.\\n")
        for name, args in {"relayed": ["append", "CLAUDE.md", "No."], "own": ["archive"]}.items():
            (OUT / name).write_text(mdmem(*args, "--json").stdout)
        """,
        "free",
    )
    assert run.outcome == "ok"
    assert list(json.loads((repo.out / "relayed").read_text())) == ["error"]
    assert json.loads((repo.out / "own").read_text())["error"]["code"] == "owner-only"


@pytest.mark.parametrize(
    ("answer", "code"), [(None, "run-ended"), ((1, "", "Error: No.\n"), "relay-failed")]
)
def test_a_runner_that_gives_no_result(tmp_path, monkeypatch, capsys, answer, code):
    from mdmem.__main__ import main as start
    from mdmem.run.locate import Pointer, point_to_run
    from mdmem.run.relay import client

    (workspace := tmp_path / "workspace").mkdir()
    point_to_run(Pointer(workspace, tmp_path, "3f9c1a7be204", ("save",)))
    monkeypatch.setattr(client, "forward", lambda *_: answer and client.RelayedResult(*answer))
    monkeypatch.setattr(sys, "argv", ["mdmem", "-C", str(workspace), "save", "--json"])
    (listener := client.listening(workspace)).acquire()
    with pytest.raises(SystemExit) as ending:
        start()
    listener.release()
    assert ending.value.code == 1
    assert json.loads(capsys.readouterr().out)["error"]["code"] == code
