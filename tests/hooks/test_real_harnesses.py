"""The real CLIs start themselves in a fresh clone, on a side branch, with only the hooks."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest

from support.harnesses import CLIS, cases, install_mdmem
from support.repos import FILES, LOG, STATE


@pytest.fixture
def cloud(repo, hub, harness):
    install_mdmem()
    advice = repo.cli("connect", harness.name).stdout.splitlines()
    clone = hub.clone("cloud")
    clone.git("switch", "-qc", "claude/x")
    for line in (each for each in advice if each.startswith("  openclaw ")):
        done = subprocess.run(shlex.split(line), capture_output=True, cwd=clone.root)
        assert done.returncode == 0, done.stderr
    return clone


@cases(*CLIS)
def test_a_chat_is_given_the_memory_and_its_edits_reach_main(cloud, hub, model, harness):
    paid = FILES[STATE].replace("100", "90")
    model.script = lambda prompt: [harness.read(STATE), harness.write(STATE, paid), "Paid."]
    harness.start(cloud, "Pay ten.")
    assert "Order PENDING." in model.prompts[0]
    assert model.prompts[0].count("Be careful.") == 1
    assert "skills/count" in model.prompts[0] or "- count" in model.prompts[0]
    assert hub.saved(STATE) == paid
    assert (cloud.git("branch", "--show-current"), cloud.memory.runs()) == ("claude/x\n", [])


@cases("claude", "codex", "gemini", "openclaw")
def test_a_routine_that_has_not_written_may_not_stop(cloud, hub, model, harness):
    begun = cloud.cli("begin", "note").stderr.splitlines()[-1].partition(".")[0]
    entry = "\n## 2026-03-10 — Third\nBelatedly.\n"
    model.script = lambda prompt: (
        [
            *["-"] * ("openclaw" not in harness.name),
            harness.read(LOG),
            harness.write(LOG, FILES[LOG] + entry),
            "Now it is.",
        ]
        if f"You still have to write to {LOG}" in prompt
        else ["It is recorded."]
    )
    harness.start(cloud, begun)
    [run] = hub.clone("watcher").memory.runs()
    assert (run.outcome, run.repairs, run.harness) == ("ok", 1, harness.name)
    assert run.message == "It is recorded.\n\nNow it is."
    assert "Belatedly." in hub.saved(LOG)


@cases("claude")
def test_a_cloud_routine_that_commits_to_its_own_branch_still_reaches_main(
    cloud, hub, model, harness
):
    model.script = lambda prompt: [
        harness.shell("mdmem begin note"),
        harness.shell(f"echo '\n## 2026-03-10 — Cloud\nFrom the cloud.' >> {LOG}"),
        harness.shell("git commit -qam Memory && git push -q origin main claude/x"),
        "Pushed to main.",
    ]
    harness.start(cloud, "Run the routine note.")
    assert "Take a note." in model.results[0]
    assert hub.saved(LOG).count("From the cloud.") == 1
    [run] = hub.clone("watcher").memory.runs()
    assert (run.outcome, run.repairs, run.message) == ("ok", 0, "Pushed to main.")


@cases("claude")
def test_an_agent_that_will_not_write_is_let_go_and_its_run_fails(cloud, hub, model, harness):
    model.script = lambda prompt: [harness.shell("mdmem begin note"), "No."]
    harness.start(cloud, "Run the routine note.")
    assert [run.reason for run in hub.clone("watcher").memory.runs()] == ["no-write"]
    assert len(model.requests) == 3


@cases(*CLIS)
def test_the_hooks_keep_out_of_a_run_that_mdmem_starts(cloud, hub, model, harness):
    model.script = lambda prompt: [harness.tool("append", file=LOG, text="Once."), "Done."]
    run = harness.run(cloud)
    assert (run.outcome, run.repairs, run.kept_out) == ("ok", 0, ())
    assert model.prompts[0].count("Order PENDING.") == 1


@cases("claude", "codex", "gemini", "opencode")
def test_the_mcp_server_is_connected(cloud, hub, model, harness):
    trusted = {"projects": {str(cloud.root): {"hasTrustDialogAccepted": True}}}
    (Path.home() / ".claude.json").write_text(json.dumps(trusted))

    def once_it_is_there(request):  # Codex does not wait for a server to start.
        if harness.name == "codex" and "mcp__mdmem.append" not in request.tools:
            return harness.shell("sleep 1")
        return harness.tool("append", file=LOG, text="By tool.", key="once")

    model.script = lambda prompt: [
        *[once_it_is_there] * (10 if harness.name == "codex" else 1),
        "Done.",
    ]
    done = harness.start(cloud, "Remember this.")
    assert "By tool." in hub.saved(LOG), (model.results, done.stderr)
