"""The workflow allows for how GitHub starts jobs, masks secrets and bills minutes."""

import datetime as dt
import json
from itertools import islice
from pathlib import Path

import pytest
from cronsim import CronSim
from ruamel.yaml import YAML

from mdmem.harness.registry import load_adapter
from mdmem.schedule.export.cron_lines import catch_up_lines

from support.desks import Desk
from support.harnesses import CLIS
from support.manual import ROOT
from support.schedules import schedule, tick_at

START = dt.datetime(2026, 3, 10, tzinfo=dt.UTC)


def exported(clone):
    done = clone.json("schedule", "export", "github")
    return YAML(typ="safe").load(Path(done["files"][0])), done["advice"]


def steps(clone):
    return exported(clone)[0]["jobs"]["tick"]["steps"]


def test_a_later_tick_runs_the_slot_of_a_dropped_job_once_and_never_past_its_grace(
    repo, hub, monkeypatch
):
    schedule(repo, open='schedule: "30 9 * * 1-5"', slow='schedule: "0 20 * * 0"\ngrace: 12h')
    workflow, advice = exported(repo)
    lines = [each["cron"] for each in workflow["on"]["schedule"] if "timezone" in each]
    assert set(lines) == {
        *(f"{minute} 9 * * 1-5" for minute in (30, 37, 47)),
        *(f"{time} * * 0" for time in ("0 20", "57 20", "57 21")),
    }
    assert "under 3h: open." in advice
    times = ("03-10T09:37", "03-10T09:47", "03-11T12:30")
    ticks = [tick_at(hub.clone(f"job{n}"), monkeypatch, time) for n, time in enumerate(times)]
    assert ticks == [["open ok"], [], ["open missed"]]


@pytest.mark.parametrize(
    "line",
    ["55 23 * * 5,6", "50 23 1,15 2 *", "55 23 31 12 *", "58 23 1 * 1"],
)
def test_each_slot_gets_its_later_ticks_past_midnight_too(line):
    lines = catch_up_lines(line, 1800)
    for slot in islice(CronSim(line, START), 10):
        delays = {(next(CronSim(each, slot)) - slot).total_seconds() / 60 for each in lines}
        assert delays == {7, 17}


@pytest.mark.parametrize(("line", "grace"), [("*/10 * * * *", 3600), ("0 9 * * *", 300)])
def test_no_tick_is_added_where_the_next_slot_or_the_end_of_the_grace_is_near(line, grace):
    assert catch_up_lines(line, grace) == []


def test_it_says_how_many_minutes_it_uses_and_what_ends_it(repo):
    schedule(repo, daily='schedule: "0 8 * * *"\ntimeout: 10m\ngrace: 3h')
    advice = exported(repo)[1]
    assert "starts 336 jobs a month, which use about 428 minutes" in advice
    assert "up to 305 more," in advice
    assert "60 days" in advice
    assert "grace" not in advice


@pytest.mark.parametrize("name", CLIS)
def test_the_agent_is_the_tested_version_and_only_codex_gets_user_namespaces(repo, name):
    schedule(repo, daily=f'schedule: "@daily"\nharness: {name}')
    commands = [each.get("run", "") for each in steps(repo)]
    install = load_adapter(name).install
    tested = json.loads((ROOT / ".ci/package.json").read_text())["dependencies"]
    assert f"{install}@{tested[install.split()[-1]]}" in commands
    assert ("unprivileged_userns=0" in commands[-2]) == (name == "codex")


def test_settings_are_variables_and_keys_are_secrets(repo, tmp_path):
    desk = Desk.new(tmp_path / "desk", 'broker = "alpaca"', "live = true")
    given = steps(desk)[-1]["env"]
    assert given["MDMEM_LIVE_TRADING"] == "${{ vars.MDMEM_LIVE_TRADING }}"
    assert given["ALPACA_API_KEY"] == "${{ secrets.ALPACA_API_KEY }}"
    plain = 'secrets.plain = ["REGION"]\n'
    schedule(repo, config=plain, daily='schedule: "@daily"\nneeds: [REGION, PIN]')
    given = steps(repo)[-1]["env"]
    assert (given["REGION"], given["PIN"]) == ("${{ vars.REGION }}", "${{ secrets.PIN }}")
    assert "not as secrets: REGION." in exported(repo)[1]
