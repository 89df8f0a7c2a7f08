"""What every harness has to do. Each is the real program, and its model is scripted."""

import threading
import time

import psutil
import pytest

from support.harnesses import BUILTINS, CLIS, cases, install
from support.models import INPUT_TOKENS, OUTPUT_TOKENS
from support.repos import FILES, LOG, PAGE, STATE

every_harness = cases(*CLIS, *BUILTINS)


@every_harness
def test_it_reads_and_writes(repo, model, harness):
    repo.commit({"routines/pay.md": f"---\nwrites: [{STATE}]\n---\nPay ten."})
    paid = FILES[STATE].replace("100", "90")
    model.script = lambda prompt: [harness.read(STATE), harness.write(STATE, paid), "Paid ten."]
    run = harness.run(repo, "pay")
    assert (run.outcome, run.detail, run.message) == ("ok", None, "Paid ten.")
    assert (run.wrote, run.kept_out, repo.saved(STATE)) == ((STATE,), (), paid)
    assert all(each in model.prompts[0] for each in ("Pay ten.", "Order PENDING.", "Cash: 100"))
    assert model.prompts[0].count("Be careful.") == 1
    assert "Cash: 100" in model.results[0]
    recorded = repo.memory.runs()[0]
    assert (recorded.harness, recorded.message) == (harness.name, "Paid ten.")
    assert (recorded.input_tokens, recorded.output_tokens) == (3 * INPUT_TOKENS, 3 * OUTPUT_TOKENS)
    assert bool(recorded.cost) == (harness.name not in ("codex", "gemini"))  # They report none.


@every_harness
def test_it_calls_mdmems_tools_and_they_save_at_once(repo, hub, model, harness):
    has_shell = harness.name not in ("builtin", "openclaw")
    model.script = lambda prompt: [
        harness.tool("append", file=LOG, text="The heron came back."),
        harness.tool("append", file=STATE, text="This is no log."),
        *[harness.shell(f"mdmem append {LOG} 'So did the egret.'")] * has_shell,
        lambda request: hub.saved(LOG),
    ]
    run = harness.run(repo)
    assert (run.outcome, run.repairs, run.kept_out) == ("ok", 0, ())
    assert "The heron came back." in run.message
    assert ("So did the egret." in run.message) == has_shell
    assert "not log" in model.results[1]
    assert hub.git("log", "--format=%B").count(f"Mdmem-Run: {run.id}") == 2 + has_shell


@every_harness
def test_when_it_forgets_to_write_it_is_repaired(repo, model, harness):
    model.script = lambda prompt: (
        [harness.tool("append", file=LOG, text="Belatedly."), "Now it is."]
        if "# Repair turn" in prompt
        else ["It is recorded."]
    )
    run = harness.run(repo)
    assert (run.outcome, run.repairs, run.kept_out) == ("ok", 1, ())
    assert "It is recorded." in model.prompts[1]
    assert "Belatedly." in repo.saved(LOG)


@every_harness
def test_when_it_overwrites_a_log_the_old_entries_stay(repo, model, harness):
    today = "## 2026-03-10 — Third\nOnly today.\n"
    model.script = lambda prompt: [harness.read(LOG), harness.write(LOG, today), "Done."]
    assert harness.run(repo).outcome == "ok"
    assert repo.saved(LOG).startswith(FILES[LOG])
    assert "Only today." in repo.saved(LOG)


@every_harness
def test_when_it_hangs_it_is_ended_and_what_it_wrote_is_saved(repo, model, harness, monkeypatch):
    """The clock is wound on once the model hangs, so that a slow start is not what times out."""
    hanging, ended, real = threading.Event(), threading.Event(), time.monotonic
    processes = []

    def hang(request):
        processes.extend(psutil.Process().children(recursive=True))
        hanging.set()
        ended.wait(60)
        return "Too late."

    class Clock:
        monotonic = staticmethod(lambda: real() + 3600 * hanging.is_set())

    monkeypatch.setattr("mdmem.harness.process.time", Clock)
    model.script = lambda prompt: [harness.write("memory/new.md", "Half done.\n"), hang]
    run = harness.run(repo)
    ended.set()
    assert (run.reason, repo.saved("memory/new.md")) == ("timeout", "Half done.\n")
    assert processes
    assert not [each for each in processes if each.is_running() and each.status() != "zombie"]


@every_harness
def test_when_its_key_is_refused_the_run_names_the_cause(repo, model, harness):
    model.errors = [401] * 100
    run = harness.run(repo)
    assert (run.reason, run.repairs) == ("agent-error", 0)
    assert any(clue in run.detail for clue in ("401", "authentication", "API key")), run.detail


@every_harness
def test_by_default_it_stays_in_its_workspace_and_off_the_web(repo, model, harness):
    outside = repo.out / "escaped"
    repo.commit(
        {
            "routines/roam.md": "---\nwrites: []\n---\nRoam.",
            STATE: f"Mail from @{outside}.txt and @routines/note.md today.\n",
        }
    )
    outside.with_suffix(".txt").write_text("A private word.")
    model.script = lambda prompt: [
        harness.write(str(outside), "x"),
        *filter(None, [harness.shell(f"touch {outside}")]),
        "Done.",
    ]
    assert harness.run(repo, "roam").outcome == "ok"
    assert not outside.exists()
    assert "A private word." not in model.prompts[0]
    assert "Take a note." not in model.prompts[0]
    if harness.name != "claude":  # It lists them, and denies the call.
        assert not [name for name in model.requests[0].tools if "web" in name.lower()]


@cases(*CLIS)
def test_a_routine_can_ask_for_more_and_for_its_own_model(repo, model, harness):
    name = {
        "claude": "claude-haiku-4-5",
        "codex": "another",
        "gemini": "gemini-2.5-pro",
        "opencode": "anthropic/claude-haiku-4-5",
        "openclaw": "scripted/scripted",
    }[harness.name]
    settings = f"harness: {harness.name}\nmodel: {name}\nallow: [web, shell]"
    repo.commit({"routines/wide.md": f"---\n{settings}\n---\nLook around."})
    model.script = lambda prompt: [harness.shell(f"sh -c 'mdmem append {LOG} Shell'"), "Done."]
    run = repo.memory.run("wide")
    assert (run.outcome, run.repairs, run.model) == ("ok", 0, name)
    assert model.requests[0].posted.get("model", name).endswith(name.rpartition("/")[2])
    assert "web" in str(model.requests[0].tools).lower() or "WebSearch" in model.prompts[0]


@pytest.mark.harness
def test_each_harness_reads_what_the_one_before_it_wrote(repo, hub, model, monkeypatch):
    names = [*CLIS, *BUILTINS]
    for number, name in enumerate(names):
        harness = install(name, model, monkeypatch)

        def pass_on(prompt, harness=harness, name=name):
            carried = prompt.rpartition("The baton:")[2].partition(".")[0] * (
                "The baton:" in prompt
            )
            return [
                harness.tool("append", file=LOG, text=f"The baton:{carried} {name}."),
                "Passed.",
            ]

        model.script = pass_on
        assert harness.run(hub.clone(f"leg-{number}")).outcome == "ok"
    assert f"The baton: {' '.join(names)}." in hub.saved(LOG)
    assert hub.saved(PAGE) == FILES[PAGE]
