"""Adapts Gemini CLI."""

import json
import re
from contextlib import suppress
from functools import partial

from mdmem import jsonc
from mdmem.harness.adapter import Adapter, Launch, TurnOutput
from mdmem.harness.changes import JsonItem, JsonServer
from mdmem.harness.setup import (
    ALLOWED_COMMANDS,
    ALLOWED_TOOLS,
    HOOK_SECONDS,
    MCP_SERVER,
    Setup,
    command_hooks,
)
from mdmem.harness.turn import Turn
from mdmem.lenient_json import Json
from mdmem.paths import stays_inside
from mdmem.system import replace_file

_SETTINGS = ".gemini/settings.json"


class Gemini(Adapter):
    """Runs Gemini CLI headless, confined by its policy engine."""

    name, title = "gemini", "Gemini CLI"
    install = "npm install -g @google/gemini-cli"
    pinned_install = f"{install}@0.72.0"
    login_keys = ("GEMINI_API_KEY",)
    model_keys = ("GEMINI_", "GOOGLE_API_KEY")
    rules_files = (".gemini", "GEMINI.md")
    generated_files = (_SETTINGS,)

    def setup(self) -> Setup:
        allow = partial(JsonItem, _SETTINGS, ("tools", "allowed"))
        server = partial(JsonServer, _SETTINGS, ("mcpServers", "mdmem"), MCP_SERVER)
        return Setup(
            hooks=[
                *command_hooks(self.name, _SETTINGS, "AfterAgent", timeout=HOOK_SECONDS * 1000),
                *(allow(f"run_shell_command(mdmem {each})") for each in ALLOWED_COMMANDS),
            ],
            server=[
                server(),
                *(allow(f"mcp_mdmem_{each}") for each in ALLOWED_TOOLS),
            ],
            rules=("GEMINI.md",),
            skills=".gemini/skills",
            advice="Start Gemini CLI here, and trust the folder.",
            forward=server,
        )

    def launch(self, turn: Turn) -> Launch:
        """Lets the agent edit the workspace. Whatever the policy leaves to a person is denied."""
        options = turn.options
        servers = ["mdmem", *options.servers]
        shell: dict[str, object] = {"toolName": "run_shell_command", "decision": "allow"}
        if "shell" not in options.allow:
            shell["commandPrefix"] = [f"mdmem {command}" for command in turn.tools.commands]
        web = "allow" if "web" in options.allow else "deny"
        rules: list[dict[str, object]] = [shell]
        rules += [{"toolName": ["google_web_search", "web_fetch"], "decision": web}]
        rules += [{"mcpName": name, "toolName": "*", "decision": "allow"} for name in servers]
        policy = "".join(
            "[[rule]]\npriority = 900\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in rule.items())
            for rule in rules
        )
        _write_workspace_settings(turn)
        argv = [
            *("gemini", "--policy", turn.settings_file("gemini-policy.toml", policy)),
            *("--allowed-mcp-server-names", ",".join(servers)),
            *("--approval-mode", "auto_edit", "--output-format", "stream-json"),
        ]
        # It would replace an "@path" in the memory with that file.
        prompt = re.sub(r"(?<!\\)@(?=\S)", r"\\@", turn.prompt)
        return Launch(argv, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, prompt)

    def read(self, event: Json, output: TurnOutput) -> None:
        match event["type"].text:
            case "message" if event["role"].text == "assistant":
                output.message += event["content"].text
            case "tool_use":
                output.message = ""
                output.call(event["tool_name"].text, event["parameters"])
            case "tool_result":
                output.result(event["output"].text, event["status"].text != "success")
            case "init":
                output.model = event["model"].text
            case "error":
                output.error = event["message"].text
            case "result":
                output.succeeded = event["status"].text == "success"
                output.error = event["error"]["message"].text or output.error
                output.input_tokens = event["stats"]["input_tokens"].number
                output.cached_tokens = event["stats"]["cached"].number
                output.output_tokens = event["stats"]["output_tokens"].number


def _write_workspace_settings(turn: Turn) -> None:
    """Names mdmem's server in the workspace's settings, since the system's must belong to root."""
    file, settings = turn.workspace / _SETTINGS, {}
    if not stays_inside(turn.workspace, _SETTINGS):
        return
    with suppress(OSError, ValueError):
        settings = jsonc.loads(file.read_text("utf-8"))
    context, servers = (Json(settings)[key].value for key in ("context", "mcpServers"))
    # The prompt has the rules, so it is given the name of a file that is not there.
    settings["context"] = {**(context if isinstance(context, dict) else {}), "fileName": ".none"}
    settings["mcpServers"] = dict(servers) if isinstance(servers, dict) else {}
    if server := turn.tools.server:
        settings["mcpServers"]["mdmem"] = {"command": server[0], "args": server[1:]}
    replace_file(file, json.dumps(settings).encode())
