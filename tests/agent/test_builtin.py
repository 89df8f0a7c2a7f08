"""What the built-in agent does beyond the contract of every harness."""

import json
import sys

import pytest

from mdmem import UsageError
from mdmem.testing.model import ToolCall

from support.harnesses import cases
from support.repos import FILES, LOG, STATE

anthropic = cases("builtin-anthropic")


def routine(repo, settings):
    repo.commit({"routines/note.md": f"---\n{settings}\n---\nTake a note."})


@cases("builtin-google", "builtin-ollama", "builtin-openai-chat")
def test_it_speaks_the_other_protocols(repo, model, harness):
    model.script = lambda prompt: [harness.tool("append", file=LOG, text="Noted."), "Done."]
    run = harness.run(repo)
    assert (run.outcome, run.message, run.input_tokens) == ("ok", "Done.", 200)


@cases("builtin-openai-chat")
def test_a_local_server_needs_only_its_address(repo, model, harness, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/elsewhere")
    asked, answer = [], model.answer
    model.answer = lambda path, posted: asked.append(path) or answer(path, posted)
    routine(repo, f"writes: []\nargs: [--base-url, '{model.url}/local']")
    assert (harness.run(repo).outcome, asked) == ("ok", ["/local/chat/completions"])


@anthropic
def test_its_file_tools_are_confined_and_a_refusal_does_not_end_it(repo, model, harness):
    (repo.out / "private.md").write_text("A private word.")
    steps = {
        "outside": harness.read(str(repo.out / "private.md")),
        "is outside": harness.read("../mdmem-run.json"),
        "outside the": harness.write(".git/config", "x"),
        "rules file": harness.write("CLAUDE.md", "x"),
        "not memory": harness.write("script.py", "x"),
        "0 times": ToolCall("edit_file", {"path": STATE, "old": "Gold", "new": "x"}),
        "required": ToolCall("edit_file", {"path": STATE}),
        "Unknown tool": ToolCall("shell", {"command": "ls"}),
        f"{LOG} (log)": ToolCall("list_files", {}),
        "Wrote": ToolCall("edit_file", {"path": STATE, "old": "100", "new": "90"}),
    }
    model.script = lambda prompt: [*steps.values(), "Done."]
    run = harness.run(repo, "free")
    assert (run.outcome, run.kept_out, run.wrote) == ("ok", (), (STATE,))
    assert [
        clue for clue, result in zip(steps, model.results, strict=True) if clue not in result
    ] == []


@anthropic
@pytest.mark.parametrize("limit", ["--max-turns 3", "--max-tokens 300"])
def test_it_stops_at_its_limits_and_what_it_spent_is_recorded(repo, model, harness, limit):
    routine(repo, f"args: {limit}")
    model.script = lambda prompt: [harness.tool("append", file=LOG, text="Again.", key="k")]
    run = harness.run(repo)
    assert run.reason == "agent-error"
    assert limit in run.detail
    assert run.input_tokens == 300
    assert repo.saved(LOG).count("Again.") == 1


@anthropic
def test_it_waits_out_a_rate_limit(repo, model, harness):
    model.errors = [429] * 4  # More than the provider's own client would retry.
    routine(repo, "writes: []")
    assert (harness.run(repo).outcome, model.errors) == ("ok", [])


@anthropic
def test_it_uses_the_mcp_servers_that_the_routine_allows_but_not_to_repair(repo, model, harness):
    server = (
        "from mcp.server.mcpserver import MCPServer\nserver = MCPServer('mail')\n"
        "@server.tool()\ndef unread() -> str:\n    return 'Two letters.'\nserver.run()"
    )
    servers = {"mail": {"command": sys.executable, "args": ["-c", server]}, "no": {"command": "no"}}
    repo.commit({".mcp.json": json.dumps({"mcpServers": servers})})
    routine(repo, "allow: ['mcp:mail']")
    model.script = lambda prompt: (
        ["No."]
        if "# Repair" in prompt
        else [harness.tool("unread", server="mail"), lambda request: request.results[0]]
    )
    assert "Two letters." in harness.run(repo).message
    assert ["mail_unread" in each.tools for each in model.requests] == [True, True, False]
    routine(repo, "allow: ['mcp:mial']")
    assert "Did you mean 'mail'" in harness.run(repo).detail


@anthropic
def test_it_has_a_packs_tools_and_those_that_act_are_off_in_a_repair(
    repo, model, harness, monkeypatch
):
    monkeypatch.setenv("MDMEM_NOW", "2012-03-13T14:00:00Z")  # The simulated broker has prices then.
    table = f'[trading]\ntrade_log = "{LOG}"\npositions = "{STATE}"\n'
    repo.commit({"mdmem.toml": FILES["mdmem.toml"] + table})
    harness.run(repo)
    offered = [
        [name in each.tools for name in ("trade_account", "trade_buy")] for each in model.requests
    ]
    assert offered == [[True, True], [True, False]]


@anthropic
def test_the_web_is_the_providers_own_search(repo, model, harness):
    routine(repo, "writes: []\nallow: [web]")
    harness.run(repo)
    assert "web_search" in model.requests[0].tools


@anthropic
def test_a_missing_key_or_model_is_named(repo, harness, monkeypatch):
    with pytest.raises(UsageError, match="needs a model"):
        repo.memory.run("note", harness="builtin")
    with pytest.raises(UsageError, match="PROVIDER:NAME"):
        repo.memory.run("note", harness="builtin", model="sonnet")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert "ANTHROPIC_API_KEY" in harness.run(repo).detail
