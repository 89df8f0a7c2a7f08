"""Adapts opencode."""

import json
from pathlib import Path

from mdmem.harness.adapter import Adapter, Launch, TurnOutput
from mdmem.harness.changes import JsonKey
from mdmem.harness.setup import Setup, copied_files
from mdmem.harness.turn import Turn
from mdmem.lenient_json import Json

_FILE_TOOLS = ("edit", "glob", "grep", "list", "read", "skill", "todowrite")


class Opencode(Adapter):
    """Runs `opencode run`, confined by its permission rules."""

    name, title = "opencode", "opencode"
    install = "npm install -g opencode-ai"
    pinned_install = f"{install}@1.19.5"
    login_keys = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY")
    model_keys = ("OPENCODE_", "ANTHROPIC_", "OPENAI_", "OPENROUTER_")
    rules_files = (".opencode", "opencode.json", "opencode.jsonc")
    # It adds "$schema" to its settings, and installs its plugin library next to any plugins.
    generated_files = (
        *("opencode.json", "opencode.jsonc", ".opencode/*.json", ".opencode/*.jsonc"),
        *(".opencode/.gitignore", ".opencode/node_modules", ".opencode/*.lock"),
    )

    def setup(self) -> Setup:
        server = {"type": "local", "command": ["mdmem", "mcp"]}
        return Setup(
            hooks=copied_files(Path(__file__).with_name("opencode_plugin"), ".opencode/plugins"),
            server=[JsonKey("opencode.json", ("mcp", "mdmem"), server)],
            rules=("AGENTS.md", "CLAUDE.md"),
            skills=".opencode/skills",
        )

    def launch(self, turn: Turn) -> Launch:
        """Defines an agent of ours, whose permissions come after the user's and so win."""
        options, server = turn.options, turn.tools.server
        allowed = [*_FILE_TOOLS, *(f"{name}_*" for name in ("mdmem", *options.servers))]
        if "web" in options.allow:
            allowed += ["webfetch", "websearch"]
        shell = {"*": "allow" if "shell" in options.allow else "deny"}
        shell |= {f"mdmem {command} *": "allow" for command in turn.tools.commands}
        permission = {"*": "deny", **dict.fromkeys(allowed, "allow"), "bash": shell}
        ours = {"type": "local", "command": server, "enabled": True, "timeout": 600_000}
        settings = {
            "agent": {"mdmem": {"mode": "primary", "permission": permission}},
            "mcp": {"mdmem": ours} if server else {},
            "share": "disabled",
            "snapshot": False,  # It would keep a copy of every workspace.
        }
        environment = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT": "1",  # The prompt has the rules.
            **({"OPENCODE_ENABLE_EXA": "1"} if "web" in options.allow else {}),
        }
        argv = ["opencode", "run", "--format", "json", "--agent", "mdmem", "--title", "mdmem run"]
        return Launch(argv, environment)

    def read(self, event: Json, output: TurnOutput) -> None:
        part = event["part"]
        match event["type"].text:
            case "text":
                output.message = part["text"].text
            case "tool_use":
                state = part["state"]
                output.call(part["tool"].text, state["input"])
                output.result(
                    state["error"].text or state["output"].text, bool(state["error"].text)
                )
            case "step_finish":
                tokens, cache = part["tokens"], part["tokens"]["cache"]
                output.succeeded = None if part["reason"].text == "tool-calls" else True
                output.input_tokens += sum(
                    each.number for each in (tokens["input"], cache["read"], cache["write"])
                )
                output.output_tokens += tokens["output"].number + tokens["reasoning"].number
                output.cached_tokens += cache["read"].number
                output.cost += part["cost"].number
            case "error":
                output.succeeded = False
                output.error = event["error"]["data"]["message"].text or event["error"]["name"].text
