import datetime as dt
from http.server import BaseHTTPRequestHandler

import pytest

from mdmem.slots.claim_slot import missed_span

from support.repos import FILES, LOG, STATE
from support.schedules import WRITES, schedule, tick_at
from support.servers import listening

DAILY = 'schedule: "30 9 * * *"'


def kinds(clone, *args, **env):
    return sorted(each["kind"] for each in clone.json("status", *args, **env)["findings"])


@pytest.fixture
def beats(monkeypatch):
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(204)
            self.end_headers()

        def log_message(self, *args):
            pass

    with listening(Handler) as address:
        monkeypatch.setenv("MDMEM_HEARTBEAT", f"http://{address}/desk-42")
        yield paths


def test_one_screen_shows_each_routine_from_any_clone(repo, hub, monkeypatch):
    schedule(repo, daily=DAILY, needy=DAILY + "\nneeds: [KEY]")
    for day in (10, 11, 12):
        tick_at(repo, monkeypatch, f"03-{day}T09:30")
    done = hub.clone("watchdog", "--depth=1").cli("status", MDMEM_NOW="2026-03-14T12:00-04:00")
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "daily Thu 2026-03-12 09:30 ok Sun 2026-03-15 09:30 2" in rows
    assert "needy Thu 2026-03-12 09:30 failed 3 times Sun 2026-03-15 09:30 2" in rows
    assert "! needy has failed 3 times in a row (missing-variable)" in done.stdout
    assert done.returncode == 1
    assert "of its 12,000 tokens" in done.stdout
    assert len(rows) < 24


def test_a_schedule_that_nothing_has_kept_alarms_only_a_watchdog(repo, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2026-03-01T12:00:00Z")
    schedule(repo, daily=DAILY)
    assert kinds(repo) == []
    assert kinds(repo, "--notify") == ["missed"]
    repo.memory.run("daily")  # Someone's own cron keeps it as well as a tick does.
    assert kinds(repo, "--notify") == []


def test_a_branch_is_stranded_only_while_its_entries_are_not_at_home(repo, hub):
    cloud = hub.clone("cloud")
    cloud.git("switch", "-qc", "claude/x")
    cloud.commit({STATE: "Stale.\n", "code.py": "pass"})
    cloud.git("push", "-q", "origin", "claude/x")
    watchdog = hub.clone("watchdog", "--single-branch")
    assert kinds(watchdog) == []
    entry = "\n## 2026-03-10 — Lost\nOn a branch.\n"
    cloud.commit({LOG: FILES[LOG] + entry})
    cloud.git("push", "-q", "origin", "claude/x")
    assert "origin/claude/x never reached" in watchdog.cli("status").stdout
    repo.memory.append(LOG, "Another.")
    repo.write({LOG: repo.read(LOG) + entry})
    repo.memory.save()
    assert kinds(watchdog) == []


def test_a_begun_run_whose_clone_is_gone_and_a_full_budget_are_findings(repo, hub):
    hub.clone("cloud").cli("begin", "note")
    assert kinds(repo) == []
    assert kinds(repo, MDMEM_NOW="2026-03-10T15:00Z") == ["unended"]
    repo.commit({STATE: "Word. " * 6000})
    repo.git("push", "-q")
    assert kinds(repo) == ["budget"]


def test_watchdogs_in_fresh_clones_alert_once_and_again_on_recovery(repo, hub, inbox, monkeypatch):
    schedule(repo, needy=DAILY + "\nneeds: [KEY]")
    titles = []
    for day in (10, 11, 12, 13):
        if day == 12:
            monkeypatch.setenv("KEY", "here")
        tick_at(repo, monkeypatch, f"03-{day}T09:30")
        inbox.messages.clear()
        hub.clone(f"job-{day}").memory.status(notify=True)
        titles.append([each["title"] for each in inbox.messages])
    assert titles == [["job-10 needs attention"], [], ["job-12: recovered"], []]


def test_an_alert_that_could_not_be_sent_is_sent_later_and_once(repo, hub, inbox):
    schedule(repo, broken="schedule: never")
    inbox.is_up = False
    assert "could not be sent" in repo.cli("status", "--notify").stderr
    repo.memory.status(notify=True)
    inbox.is_up = True
    repo.memory.status(notify=True)
    hub.clone("other").memory.status(notify=True)
    assert ["not a cron line" in each["message"] for each in inbox.messages] == [True]


def test_while_the_remote_is_down_only_that_is_news(repo, hub, inbox, monkeypatch):
    schedule(repo, daily=DAILY)
    tick_at(repo, monkeypatch, "03-10T09:30")
    inbox.messages.clear()
    away = hub.root.rename(hub.root.with_name("away"))
    with monkeypatch.context() as later:
        later.setenv("MDMEM_NOW", "2026-03-15T12:00Z")
        for _ in range(2):
            repo.memory.status(notify=True)
    away.rename(hub.root)
    repo.memory.status(notify=True)
    assert [
        (each["message"].count("\n"), "can't be reached" in each["message"])
        for each in inbox.messages
    ] == [(0, True)] * 2


def test_the_heartbeat_is_sent_only_when_all_is_well_and_no_agent_sees_it(repo, beats, monkeypatch):
    schedule(repo, "print(os.environ.get('MDMEM_HEARTBEAT'))", daily=DAILY)
    tick_at(repo, monkeypatch, "03-10T08:00")
    repo.memory.status(notify=True)
    assert beats == ["/desk-42"] * 2
    assert tick_at(repo, monkeypatch, "03-10T09:30") == ["daily no-write"]
    repo.memory.status(notify=True)
    assert len(beats) == 2
    assert repo.memory.runs()[0].message == "None"
    assert tick_at(repo, monkeypatch, "03-10T09:31") == []
    assert len(beats) == 2
    repo.run(WRITES, "daily")
    down = repo.cli("schedule", "tick", MDMEM_HEARTBEAT="nonsense-42")
    assert down.returncode == 0
    assert "could not be sent" in down.stderr
    assert "42" not in down.stderr


def test_an_overdue_follow_up_is_alerted_and_holds_back_no_heartbeat(repo, beats, inbox):
    repo.memory.append("memory/log.md", "Give notice.", due="2026-03-09")
    assert repo.cli("status", "--notify").returncode == 1
    assert "Give notice." in inbox.messages[0]["message"]
    assert beats == ["/desk-42"]


def test_missed_slots_are_data_whether_or_not_a_tick_has_recorded_them(repo, monkeypatch):
    def codes_and_slots():
        findings = repo.json("status", MDMEM_NOW="2026-03-12T12:00-04:00")["findings"]
        return {each["code"]: each["missed"] for each in findings}

    slots = {"first": "2026-03-11T09:30:00-04:00", "last": "2026-03-12T09:30:00-04:00", "count": 2}
    schedule(repo, daily=DAILY)
    tick_at(repo, monkeypatch, "03-10T09:30")
    assert codes_and_slots() == {"no-tick": slots}
    tick_at(repo, monkeypatch, "03-11T12:00")
    tick_at(repo, monkeypatch, "03-12T12:00")
    assert codes_and_slots() == {"missed": slots}
    spans = map(missed_span, repo.memory.runs())
    days = [span and tuple(each.date() for each in span) for span in spans]
    assert days == [(dt.date(2026, 3, 11), dt.date(2026, 3, 12)), None]


@pytest.mark.parametrize("broken", [{"daily": DAILY + "\nretrys: 1"}, {"config": "budjet = 1\n"}])
def test_a_problem_that_can_no_longer_be_checked_is_not_over(repo, hub, inbox, monkeypatch, broken):
    schedule(repo, "sys.exit(1)", daily=DAILY)
    tick_at(repo, monkeypatch, "03-10T09:30")
    repo.memory.status(notify=True)
    schedule(repo, "sys.exit(1)", **broken)
    inbox.messages.clear()
    for name in ("one", "two"):
        hub.clone(name).memory.status(notify=True)
    assert [each["title"] for each in inbox.messages] == ["one needs attention"]


def test_each_newly_stranded_branch_is_alerted(repo, inbox):
    for name in ("one", "two"):
        repo.git("switch", "-qc", name, "main")
        repo.commit({LOG: FILES[LOG] + f"\n## 2026-03-10 — Lost\nOn {name}.\n"})
        repo.git("switch", "-q", "main")
        repo.memory.status(notify=True)
    assert [each["title"] for each in inbox.messages] == ["repo needs attention"] * 2
