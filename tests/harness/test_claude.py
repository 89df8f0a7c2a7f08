"""The real Claude Code, against a scripted model."""

from contextlib import ExitStack

import pytest

from mdmem import Memory

from support.repos import FILES, LOG, STATE
from support.servers import ScriptedClaude, serving

pytestmark = pytest.mark.harness


@pytest.fixture
def model(claude_code, monkeypatch):
    model = ScriptedClaude(None)
    with ExitStack() as stack:
        address = stack.enter_context(serving(lambda *request: model.answer(*request)))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://{address}")
        yield model


def test_it_completes_a_routine_and_its_next_run_is_shown_what_it_wrote(repo, model):
    model.script = lambda prompt: [
        ("Bash", {"command": f"mdmem append {LOG} 'The heron came back.' --title Birds"}),
        ("Read", {"file_path": STATE}),
        ("Edit", {"file_path": STATE, "old_string": "100", "new_string": "90"}),
        "Noted the heron.",
    ]
    steps = []
    run = Memory.open(repo.root, progress=steps.append).run("note", harness="claude")
    assert (run.outcome, run.message, run.wrote) == ("ok", "Noted the heron.", (LOG, STATE))
    assert (run.input_tokens, run.output_tokens) == (400, 40)
    assert any("mdmem append" in step for step in steps)

    model.script = lambda prompt: [("Bash", {"command": f"mdmem append {LOG} Again"}), "Done."]
    assert repo.memory.run("note", harness="claude").outcome == "ok"
    assert ["The heron came back." in prompt for prompt in model.prompts] == [False, True]
    assert "Cash: 90" in model.prompts[1]


def test_when_it_only_says_that_it_wrote_it_is_repaired(repo, model):
    model.script = lambda prompt: (
        [("Bash", {"command": f"mdmem append {LOG} Belatedly"}), "Now it is."]
        if "# Repair turn" in prompt
        else [("Read", {"file_path": STATE}), "It is recorded."]
    )
    run = repo.memory.run("note", harness="claude")
    assert (run.outcome, run.repairs) == ("ok", 1)
    assert "It is recorded." in model.prompts[1]
    assert f"Read {STATE}" in model.prompts[1]


def test_it_may_not_write_outside_its_workspace(repo, model):
    outside = repo.out / "escaped"
    model.script = lambda prompt: [("Write", {"file_path": str(outside), "content": "x"}), "Done."]
    assert repo.memory.run("note", harness="claude").reason == "no-write"
    assert (outside.exists(), repo.saved(LOG)) == (False, FILES[LOG])


def test_a_refused_key_fails_the_run_with_the_cause(repo, model, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
    error = '{"type": "error", "error": {"type": "authentication_error", "message": "bad key"}}'
    model.answer = lambda path, posted: (401, "application/json", error)
    run = repo.memory.run("note", harness="claude")
    assert (run.reason, run.repairs) == ("agent-error", 0)
    assert "key" in run.detail
