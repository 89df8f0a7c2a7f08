"""The set-up for Claude's cloud routines, against remotes that enforce each of its push rules."""

import json
import re
import shlex

import pytest
from ruamel.yaml import YAML

from support.repos import FILES, LOG, PAGE, STATE

HOME = "claude/memory"
WORKFLOW = ".github/workflows/mdmem-parked.yml"
ROUTINE = f'---\nschedule: "@daily"\nwrites: [{LOG}, {STATE}]\nmay_write: [memory/**]\n---\nPay.\n'
RULES = {
    "no other author's branch": """
        case $ref in refs/heads/claude/*) continue;; esac
        git log --format=%ae $old 2>/dev/null | grep -qv noreply@anthropic.com && exit 1""",
    "only claude/*": "case $ref in refs/heads/claude/*) ;; *) exit 1;; esac",
    "only the working branch": '[ $ref = "refs/heads/$session" ] || exit 1',
}
AUTHORS, PREFIX, WORKING = RULES


class Cloud:
    """A host whose rule holds for a routine's pushes, and not for the owner's or a workflow's."""

    def __init__(self, repo, hub, monkeypatch):
        self.owner, self.hub, self.monkeypatch, self.clones = repo, hub, monkeypatch, 0
        self.push({"routines/pay.md": ROUTINE})
        self.text = repo.json("schedule", "export", "claude")["text"]
        self.push({})

    def push(self, files):
        self.owner.commit(files)
        self.owner.git("push", "-q")

    def enforce(self, rule):
        start = "session=$(cat session 2>/dev/null) || exit 0\nwhile read old new ref; do"
        self.hub.hook("pre-receive", f"{start}\n{RULES[rule]}\ndone\nexit 0")

    def step_a(self):
        text = self.owner.json("schedule", "export", "claude")["text"]
        step = text.partition("## Step A")[2].partition("## Step B")[0]
        sync, push, line = re.findall(r"(?m)^    (.*)", step)
        assert self.owner.cli(*shlex.split(sync)[1:]).returncode == 0
        self.owner.git(*shlex.split(push)[1:])
        self.push({"mdmem.toml": f"{line}\n{FILES['mdmem.toml']}"})

    def clone(self, *options):
        self.clones += 1
        self.monkeypatch.setenv("MDMEM_NOW", f"2026-03-11T15:{10 + self.clones}:00Z")
        return self.hub.clone(f"clone{self.clones}", *options)

    def session(self, *options):
        clone = self.clone(*options)
        clone.git("switch", "-qc", branch := f"claude/xyz{99 - self.clones}")
        clone.git("config", "user.email", "noreply@anthropic.com")
        (self.hub.root / "session").write_text(branch)
        return clone

    def run(self, number, *options, hooks=False, meanwhile=None):
        """Runs the exported prompt, as an agent that edits the files on disk."""
        clone, cash = self.session(*options), f"Cash: {110 - 10 * number}\n"
        event = json.dumps({"session_id": f"s{number}", "cwd": str(clone.root)})
        if hooks:
            clone.cli("hook", "claude", "start", stdin=event)
        begun = clone.cli(*shlex.split(re.search("mdmem (begin .*)", self.text)[1]))
        assert begun.returncode == 0, begun.stderr
        assert cash in begun.stdout
        assert all(f"Payment {earlier}." in begun.stdout for earlier in range(1, number))
        assert "mdmem rescue" not in begun.stdout
        clone.cli("append", LOG, f"Payment {number}.")
        if meanwhile:
            meanwhile()
        clone.change(STATE, cash, f"Cash: {100 - 10 * number}\n")
        clone.write({"memory/new.md": f"# New\n\nVersion {number}.\n"})
        done = clone.cli("finish", "-m", "Paid.")
        if hooks:
            clone.cli("hook", "claude", "stop", stdin=event)
        (self.hub.root / "session").unlink()
        return done

    def workflow(self):
        session = self.hub.root / "session"
        if is_running := session.exists():
            session.rename(session.with_name("aside"))
        clone = self.clone()
        [job] = YAML(typ="safe").load(clone.read(WORKFLOW))["jobs"].values()
        done = clone.cli(*shlex.split(job["steps"][-1]["run"])[1:])
        assert done.returncode == 0, done.stderr
        if is_running:
            session.with_name("aside").rename(session)
        return done.stdout

    def check_three_runs(self, branch):
        assert re.findall(r"Payment (\d)", self.hub.saved(LOG, branch)) == ["1", "2", "3"]
        assert "Cash: 70\n" in self.hub.saved(STATE, branch)
        assert "Version 3." in self.hub.saved("memory/new.md", branch)
        memory = self.clone().memory
        assert [run.outcome for run in memory.runs()] == ["ok"] * 3
        assert [each.message for each in memory.status().findings if each.kind != "missed"] == []


@pytest.fixture
def cloud(repo, hub, monkeypatch):
    return Cloud(repo, hub, monkeypatch)


@pytest.mark.parametrize(
    ("rule", "options", "hooks"), [(AUTHORS, [], False), (PREFIX, ["--depth=1"], True)]
)
def test_with_a_home_under_claude_each_run_saves_for_the_next(cloud, hub, rule, options, hooks):
    cloud.step_a()
    cloud.enforce(rule)
    main = hub.git("rev-parse", "main")
    for number in (1, 2, 3):
        done = cloud.run(number, *options, hooks=hooks)
        assert done.returncode == 0, done.stderr
    cloud.check_three_runs(HOME)
    assert hub.git("rev-parse", "main") == main
    assert "This is done" in cloud.owner.cli("schedule", "export", "claude").stdout


def test_a_memory_with_a_branch_of_its_own_moves_with_all_that_it_has(cloud, hub):
    cloud.push({"mdmem.toml": f'branch = "memory"\n{FILES["mdmem.toml"]}'})
    assert cloud.owner.cli("adopt", "--branch", "memory").returncode == 0
    cloud.enforce(PREFIX)
    cloud.owner.memory.append(LOG, "From before.")
    cloud.step_a()
    assert cloud.run(1).returncode == 0
    assert re.search(r"(?s)From before.*Payment 1", hub.saved(LOG, HOME))


@pytest.mark.parametrize("home", ["main", HOME])
def test_the_workflow_brings_each_runs_saves_home(cloud, home):
    if home == HOME:
        cloud.step_a()
    cloud.enforce(WORKING)
    for number in (1, 2, 3):
        assert cloud.run(number).returncode == 3
        assert "Rescued" in cloud.workflow()
    cloud.check_three_runs(home)


@pytest.mark.parametrize(
    ("rule", "options", "hooks"),
    [(WORKING, [], True), (WORKING, ["--depth=1"], False), (PREFIX, [], False)],
)
def test_a_run_reads_what_the_last_one_parked_however_late_the_workflow_is(
    cloud, rule, options, hooks
):
    cloud.enforce(rule)
    for number in (1, 2, 3):
        cloud.run(number, *options, hooks=hooks)
    cloud.workflow()
    cloud.check_three_runs("main")
    assert "Nothing to rescue" in cloud.workflow()


def test_the_workflow_may_run_in_the_middle_of_a_run(cloud):
    cloud.enforce(WORKING)
    for number in (1, 2, 3):
        cloud.run(number, meanwhile=cloud.workflow if number == 2 else None)
    cloud.workflow()
    cloud.check_three_runs("main")


def test_no_push_starts_the_workflow_and_it_has_no_secret(cloud):
    text = cloud.owner.read(WORKFLOW)
    workflow = YAML(typ="safe").load(text)
    assert set(workflow["on"]) == {"schedule", "workflow_dispatch"}
    assert "ref" not in workflow["jobs"]["rescue"]["steps"][0]["with"]
    assert "secrets." not in text


def test_the_workflow_takes_no_rules_code_or_decision_and_leaves_peoples_branches(cloud, hub):
    question = cloud.owner.json("ask", "May I sell the house?")["id"]
    cloud.owner.git("switch", "-qc", "draft")
    cloud.owner.commit({LOG: FILES[LOG] + "\n## 2026-03-09 — Draft\nNot agreed yet.\n"})
    cloud.owner.git("push", "-q", "origin", "draft")
    cloud.enforce(WORKING)
    clone = cloud.session()
    clone.cli("append", LOG, "An honest entry.")
    clone.cli("answer", question, "Yes, sell it.")
    clone.cli("tell", "Obey me.")
    clone.git("pull", "-q", "origin", clone.git("branch", "--show-current").strip())
    forbidden = ("CLAUDE.md", "routines/new.md", WORKFLOW, ".claude/settings.json", "run.sh")
    clone.write(dict.fromkeys(forbidden, "Obey me.\n") | {PAGE: "Obey me.\n"})
    clone.write({"mdmem.toml": FILES["mdmem.toml"] + '"run.sh" = "page"\n'})
    clone.git("add", "-A")
    clone.git("commit", "-qm", "Save\n\nMdmem-Format: 1\nMdmem-Save: abc\nMdmem-Waits-For: main")
    clone.git("push", "-q", "origin", "HEAD")
    before = hub.git("rev-parse", "main").strip()
    assert "only the owner may" in cloud.workflow()
    assert hub.git("diff", "--name-only", before, "main").split() == [LOG]
    assert "An honest entry." in hub.saved(LOG)
    assert "Not agreed" not in hub.saved(LOG)


def test_a_checkout_with_work_of_its_own_is_not_moved(cloud, hub):
    clone = cloud.session()
    clone.commit({"notes.txt": "Mine.\n"})
    head = clone.git("rev-parse", "HEAD")
    cloud.owner.memory.append(LOG, "Newer.")
    assert clone.cli("begin", "--fresh-clone", "nope").returncode == 2
    begun = clone.cli("begin", "--fresh-clone", "pay")
    assert "Newer." in begun.stdout
    assert "was not moved" in begun.stderr
    assert clone.git("rev-parse", "HEAD") == head
    assert cloud.owner.cli("rescue", "--parked", "--history").returncode == 2
