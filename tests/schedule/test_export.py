import os
import plistlib
import re
import shlex
import stat
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support.repos import FILES, LOG, Clone
from support.schedules import schedule
from support.tools import tool

ODD = "a & <b>'\"; touch pwned; $(touch pwned) %h ${{ github.token }}"
SECRET = "a-value-that-is-secret"


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """A repo, and a routine, whose names would be code if they were not quoted."""
    monkeypatch.setenv("BROKER_KEY", SECRET)
    repo = Clone.create(tmp_path / ODD)
    routines = {
        ODD: 'schedule: "0 10 * * 1-5"\nneeds: [BROKER_KEY]',
        "late": 'schedule: "55 23 * * fri"\nharness: codex',
        "-rare": 'schedule: ["*/5 2 1,15 jan fri", "@yearly"]\nharness: claude',
    }
    schedule(repo, **routines)
    return repo


def exported(repo, *args):
    done = repo.json("schedule", "export", *args)
    assert SECRET not in str([done, [Path(each).read_text() for each in done["files"]]])
    return done


def test_the_workflow_has_least_permissions_secrets_by_name_and_a_watchdog(odd):
    [file] = map(
        Path, exported(odd, "github", "--source", "git+https://example.com/mdmem")["files"]
    )
    workflow = YAML(typ="safe").load(file)
    assert {"cron": "0 10 * * 1-5", "timezone": "America/New_York"} in workflow["on"]["schedule"]
    assert workflow["permissions"] == {}
    assert [job["permissions"] for job in workflow["jobs"].values()] == [{"contents": "write"}] * 2
    *_, install, _, tick = workflow["jobs"]["tick"]["steps"]
    assert tick["env"]["BROKER_KEY"] == "${{ secrets.BROKER_KEY }}"
    assert "ANTHROPIC_API_KEY" in tick["env"]
    assert "claude-code" in install["run"]
    watch = workflow["jobs"]["watchdog"]["steps"][-1]
    assert watch["run"] == "mdmem status --notify"
    assert "BROKER_KEY" not in watch["env"]
    assert "pwned" not in file.read_text()


@pytest.mark.tools
@pytest.mark.parametrize("source", [[], ["--source", "git+https://example.com/m@${{ x }}"]])
@pytest.mark.parametrize("target", ["github", "claude"])
def test_actionlint_accepts_the_workflow(odd, target, source):
    [file] = exported(odd, target, *source)["files"]
    done = subprocess.run(
        [tool("actionlint"), "-shellcheck", tool("shellcheck"), file],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0
    assert done.stdout == ""


@pytest.mark.tools
def test_systemd_accepts_the_units_and_reads_the_folder_as_one_word(odd, tmp_path):
    *units, _ = exported(odd, "systemd")["files"]
    environment = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)}
    verify = [tool("systemd-analyze"), "--user", "verify", *units]
    done = subprocess.run(verify, capture_output=True, text=True, check=False, env=environment)
    assert done.returncode == 0
    assert [line for line in done.stderr.splitlines() if "mdmem" in line] == []
    command = re.search("ExecStart=(.*)", Path(units[0]).read_text())[1]
    words = shlex.split(command.replace("%%", "%").replace("$$", "$"))
    assert words[-4:] == ["-C", str(odd.root), "schedule", "serve"]


def test_launchds_agents_parse_and_their_command_reads_the_keys(odd, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "R&D settings"))
    done = exported(odd, "launchd")
    *files, variables = map(Path, done["files"])
    serve, watch = agents = [plistlib.loads(file.read_bytes()) for file in files]
    assert [Path.home() / f"Library/LaunchAgents/{e['Label']}.plist" for e in agents] == files
    assert serve["ProgramArguments"][-4:] == ["-C", str(odd.root), "schedule", "serve"]
    assert serve["KeepAlive"]
    assert watch["ProgramArguments"][-2:] == ["status", "--notify"]
    assert [each["Minute"] for each in watch["StartCalendarInterval"]] == [11, 26, 41, 56]
    assert shlex.join(map(str, files)) in done["advice"]

    assert stat.S_IMODE(variables.stat().st_mode) == 0o600
    variables.write_text(f"BROKER_KEY='{SECRET}'\nMDMEM_NOW=2026-03-10T14:00:00Z\n")
    environment = {"HOME": os.environ["HOME"], **serve["EnvironmentVariables"]}
    subprocess.run([*serve["ProgramArguments"][:-1], "tick"], env=environment, check=True)
    assert "Ran." in odd.saved(LOG)
    assert exported(odd, "launchd")["files"] == done["files"][:2]


def test_launchd_is_refused_a_folder_whose_name_xml_cannot_hold(tmp_path):
    repo = Clone.create(tmp_path / "bell\a")
    schedule(repo, daily='schedule: "@daily"')
    assert "Rename that folder" in repo.cli("schedule", "export", "launchd").stderr


def test_the_cron_line_runs_as_cron_would_run_it(odd):
    done = exported(odd, "cron")
    [variables] = map(Path, done["files"])
    assert stat.S_IMODE(variables.stat().st_mode) == 0o600
    assert "# BROKER_KEY=''" in variables.read_text()
    variables.write_text(f"BROKER_KEY='{SECRET}'\nMDMEM_NOW=2026-03-10T14:00:00Z\n")
    line = done["text"].splitlines()[0].removeprefix("* * * * * ")
    assert not re.search(r"(?<!\\)%", line)
    subprocess.run(
        ["/bin/sh", "-c", line.replace("\\%", "%")], env={"HOME": os.environ["HOME"]}, check=True
    )
    assert "Ran." in odd.saved(LOG)
    assert list(Path.home().rglob("pwned")) == []
    assert odd.json("schedule", "export", "cron")["files"] == []
    assert SECRET in variables.read_text()


def test_each_cloud_prompt_has_a_command_that_begins_its_routine(odd):
    done = exported(odd, "claude")
    commands = [shlex.split(line) for line in done["text"].splitlines() if "mdmem begin" in line]
    assert commands == [
        ["mdmem", "begin", "--fresh-clone", "--", name] for name in ("-rare", ODD, "late")
    ]
    assert "You have begun" in odd.cli(*commands[1][1:]).stdout
    assert "connect claude" in done["advice"]


def test_a_file_of_the_users_own_is_not_replaced_and_no_schedule_is_an_error(repo):
    assert "No routine" in repo.cli("schedule", "export", "cron").stderr
    schedule(repo, daily='schedule: "@daily"')
    assert [repo.cli("schedule", "export", "github").returncode for _ in range(2)] == [0, 0]
    repo.write({".github/workflows/mdmem.yml": FILES[LOG]})
    assert repo.cli("schedule", "export", "github").returncode == 2
    assert repo.read(".github/workflows/mdmem.yml") == FILES[LOG]


def test_no_workflow_is_written_that_would_miss_a_slot(repo):
    schedule(repo, daily='schedule: "@daily"', late='schedule: "57,58 9 * * *"')
    done = repo.cli("schedule", "export", "github")
    assert done.returncode == 2
    assert "routines/late.md, line 2: GitHub can't keep '57,58 9 * * *'" in done.stderr
    assert not (repo.root / ".github").exists()


def test_the_agents_own_folder_stays_on_the_path(repo):
    schedule(repo, daily='schedule: "0 9 * * *"')
    repo.commit({"mdmem.toml": 'command = "my-agent --go"', "../own/my-agent": ""})
    path = f"{os.environ['PATH']}:{repo.root.parent / 'own'}"
    assert "/own:" in repo.cli("schedule", "export", "cron", PATH=path).stdout
