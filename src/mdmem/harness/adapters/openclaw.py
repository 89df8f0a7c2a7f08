"""Adapts OpenClaw."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path

from mdmem.harness.adapter import Adapter, Launch, TurnOutput
from mdmem.harness.setup import Setup, copied_files
from mdmem.harness.turn import Turn
from mdmem.lenient_json import Json

_PLUGIN = ".openclaw/extensions/mdmem"


class OpenClaw(Adapter):
    """Runs `openclaw agent exec`, confined by its tool policy."""

    name, title = "openclaw", "OpenClaw"
    install = "npm install -g openclaw"
    pinned_install = f"{install}@2026.9.6"
    login_keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
    model_keys = ("OPENCLAW_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_")
    rules_files = (".openclaw",)

    def setup(self) -> Setup:
        return Setup(
            hooks=copied_files(Path(__file__).with_name("openclaw_plugin"), _PLUGIN),
            server=[],
            rules=("AGENTS.md",),
            skills=".agents/skills",
            links_rules=False,
            advice=(
                "With this repo as OpenClaw's workspace, read the plugin, and then run here:\n"
                f"  openclaw plugins install --link --force --accept-capabilities {_PLUGIN}\n"
                "  openclaw config set plugins.entries.mdmem "
                """'{"enabled": true, "hooks": {"allowConversationAccess": true}}'"""
            ),
        )

    def launch(self, turn: Turn) -> Launch:
        """Lays mdmem's tools and limits over the user's config."""
        options, server = turn.options, turn.tools.server
        allowed = ["read", "write", "edit", "apply_patch", "ls"]
        allowed += [f"{name}__*" for name in ("mdmem", *options.servers)]
        if "web" in options.allow:
            allowed += ["web_search", "web_fetch"]
        # Its shell can't be held to one program, so the MCP server stands in for `mdmem`.
        if "shell" in options.allow:
            allowed += ["exec", "process"]
        settings: dict[str, object] = {
            "tools": {
                "allow": allowed,
                "toolSearch": False,
                "fs": {"workspaceOnly": True},
                "exec": {"pathPrepend": [str(turn.tools.program.parent)]},
            },
            "plugins": {"slots": {"memory": "none"}},  # It would index each workspace anew.
        }
        if server:
            ours = {"command": server[0], "args": server[1:], "requestTimeoutMs": 600_000}
            settings["mcp"] = {"servers": {"mdmem": ours}}
        roots = turn.environment.get("OPENCLAW_INCLUDE_ROOTS", "").split(os.pathsep)
        if (theirs := _users_config(turn.environment)).is_file():
            settings["$include"] = str(theirs)
            roots.append(str(theirs.parent))
        argv = [
            *("openclaw", "agent", "exec", "--json", "--message-file", "-"),
            *("--config", turn.settings_file("openclaw.json", json.dumps(settings))),
            *("--cwd", str(turn.workspace), "--timeout", str(math.ceil(turn.timeout) + 60)),
        ]
        return Launch(argv, {"OPENCLAW_INCLUDE_ROOTS": os.pathsep.join(filter(None, roots))})

    def read(self, event: Json, output: TurnOutput) -> None:
        if not isinstance(succeeded := event["ok"].value, bool):
            return
        usage = event["usage"]
        output.succeeded, output.error = succeeded, event["error"]["message"].text
        output.message = event["final"].text
        output.actions += [tool.text for tool in event["toolSummary"]["tools"].items]
        output.input_tokens = sum(usage[key].number for key in ("input", "cacheRead", "cacheWrite"))
        output.output_tokens = usage["output"].number
        output.cached_tokens, output.model = usage["cacheRead"].number, event["model"].text
        output.cost = event["costUsd"].number


def _users_config(environment: Mapping[str, str]) -> Path:
    """Gives the path at which OpenClaw looks for the user's config."""
    profile = environment.get("OPENCLAW_PROFILE", "default")
    folder = ".openclaw" if profile == "default" else f".openclaw-{profile}"
    home = environment.get("OPENCLAW_HOME") or "~"
    state = environment.get("OPENCLAW_STATE_DIR") or f"{home}/{folder}"
    file = environment.get("OPENCLAW_CONFIG_PATH") or f"{state}/openclaw.json"
    return Path(file).expanduser().resolve()
