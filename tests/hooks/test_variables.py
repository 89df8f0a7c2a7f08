"""`connect` has Codex and Gemini CLI forward what the MCP server needs, by name."""

import json
import tomllib

import pytest

from support.desks import Desk
from support.harnesses import cases, install_mdmem
from support.repos import FILES, LOG

SETTINGS = {"codex": ".codex/config.toml", "gemini": ".gemini/settings.json"}
KEY = "kQ7x-a-key-9Zp2-of-the-mail"
both = pytest.mark.parametrize("name", SETTINGS)
pytestmark = pytest.mark.extras


def forwarded(clone, name):
    text = clone.read(SETTINGS[name])
    if name == "codex":
        return tomllib.loads(text)["mcp_servers"]["mdmem"]["env_vars"]
    return list(json.loads(text)["mcpServers"]["mdmem"]["env"])


def needing(variable):
    return {"routines/mail.md": f"---\nneeds: [{variable}]\nwrites: [{LOG}]\n---\nRead the mail.\n"}


@both
def test_a_desks_keys_are_named_and_no_value_is_written(tmp_path, name):
    desk = Desk.new(tmp_path / "desk", 'broker = "alpaca"', "live = true")
    desk.cli("connect", name, ALPACA_API_KEY=KEY)
    keys = {"ALPACA_API_KEY", "ALPACA_SECRET_KEY", "APCA_API_KEY_ID", "PERPLEXITY_API_KEY"}
    others = {"MDMEM_LIVE_TRADING", "MDMEM_ALPACA_URL", "MDMEM_NOTIFY", "SSH_AUTH_SOCK"}
    assert keys | others <= set(forwarded(desk, name))
    assert KEY not in desk.git("log", "-p")


@both
def test_connecting_again_adds_new_names_and_an_undo_leaves_nothing(repo, name):
    repo.commit(needing("MAIL_TOKEN") | {"routines/broken.md": "---\nneeds: [\n---\n"})
    repo.cli("connect", name)
    assert repo.json("connect", name)["changed"] == []
    config = 'secrets.variables = ["DESK_PIN"]\n' + FILES["mdmem.toml"]
    repo.commit(needing("POST_KEY") | {"mdmem.toml": config})
    assert repo.json("connect", name)["changed"] == [SETTINGS[name]]
    assert {"MAIL_TOKEN", "POST_KEY", "DESK_PIN"} <= set(forwarded(repo, name))
    repo.cli("connect", name, "--undo")
    assert not (repo.root / SETTINGS[name]).exists()


@both
def test_a_server_that_the_user_has_changed_stays_and_they_are_told_the_names(repo, name):
    repo.cli("connect", name)
    repo.change(SETTINGS[name], '"mcp"', '"-C", ".", "mcp"')
    repo.commit(needing("MAIL_TOKEN"))
    done = repo.json("connect", name)
    assert done["changed"] == []
    assert any(note.endswith("that you use: MAIL_TOKEN.") for note in done["notes"])


@cases(*SETTINGS)
def test_the_real_harness_hands_them_to_the_server(repo, hub, model, harness, inbox, monkeypatch):
    install_mdmem()
    config = 'secrets.variables = ["DESK_SECRET"]\n' + FILES["mdmem.toml"]
    repo.commit(needing("MAIL_TOKEN") | {"mdmem.toml": config})
    repo.commit({"routines/unset.md": "---\nneeds: [UNSET_KEY]\n---\nGo.\n"})
    repo.git("push", "-q")
    repo.cli("connect", harness.name)
    monkeypatch.setenv("MAIL_TOKEN", KEY)
    monkeypatch.setenv("DESK_SECRET", "open sesame")
    calls = [
        harness.tool("begin", routine="unset"),
        harness.tool("begin", routine="mail"),
        harness.tool("append", file=LOG, text="They said open sesame."),
        harness.tool("finish", message="The mail is read."),
    ]

    def step(request):  # Codex does not wait for a server to start.
        if harness.name == "codex" and "mcp__mdmem.append" not in request.tools:
            return harness.shell("sleep 1")
        return calls.pop(0) if calls else "Done."

    model.script = lambda prompt: [step] * 20
    harness.start(repo, "Read the mail.")
    outcomes = {run.routine: run.outcome for run in repo.memory.runs()}
    assert outcomes == {"unset": "failed", "mail": "ok"}, model.results
    assert "They said [REDACTED" in hub.saved(LOG)
    assert "The mail is read." in str(vars(inbox))
