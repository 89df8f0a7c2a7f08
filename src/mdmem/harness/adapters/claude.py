"""Adapts Claude Code."""

import json
from functools import partial

from mdmem.harness.adapter import Adapter, Launch, TurnOutput
from mdmem.harness.changes import CommandHook, JsonItem, JsonKey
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

_SETTINGS = ".claude/settings.json"
_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_ENVIRONMENT = {
    # Its own memory folder is keyed by the workspace's path, so whatever went there would be lost.
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",  # The prompt has the rules.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # An "@path" in the memory stays text.
}


class Claude(Adapter):
    """Runs Claude Code headless, confined by its permission rules."""

    name, title = "claude", "Claude Code"
    install = "npm install -g @anthropic-ai/claude-code"
    pinned_install = f"{install}@2.1.358"
    login_keys = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
    model_keys = ("ANTHROPIC_", "CLAUDE_CODE_")
    rules_files = (".claude", "CLAUDE.local.md")

    def setup(self) -> Setup:
        allow = partial(JsonItem, _SETTINGS, ("permissions", "allow"))
        # Headless, Claude Code sends this hook SIGTERM before Python has even started.
        on_error = CommandHook(
            _SETTINGS, "StopFailure", "hook claude stop", HOOK_SECONDS, prefix="trap '' TERM; "
        )
        return Setup(
            hooks=[
                *command_hooks(self.name, _SETTINGS),
                on_error,
                *(allow(f"Bash(mdmem {each}:*)") for each in ALLOWED_COMMANDS),
            ],
            server=[
                JsonKey(".mcp.json", ("mcpServers", "mdmem"), MCP_SERVER),
                *(allow(f"mcp__mdmem__{each}") for each in ALLOWED_TOOLS),
            ],
            rules=("CLAUDE.md",),
            skills=".claude/skills",
            links_skills=True,
            context_limit=10_000,
            advice="Start Claude Code here, and trust the folder.",
        )

    def launch(self, turn: Turn) -> Launch:
        """Lets the agent edit the workspace. Whatever is not listed, and needs a yes, is denied."""
        options, server = turn.options, turn.tools.server
        allowed = [f"Bash(mdmem {command}:*)" for command in turn.tools.commands]
        allowed += [f"mcp__{name}" for name in ("mdmem", *options.servers)]
        if "web" in options.allow:
            allowed += ["WebSearch", "WebFetch"]
        if "shell" in options.allow:
            allowed.append("Bash")
        servers = {"mdmem": {"command": server[0], "args": server[1:]}} if server else {}
        argv = [
            *("claude", "--print", "--output-format", "stream-json"),
            *("--permission-mode", "acceptEdits", "--allowedTools", ",".join(allowed)),
            *("--mcp-config", json.dumps({"mcpServers": servers})),
            *([] if options.servers else ["--strict-mcp-config"]),
            *("--verbose", "--no-session-persistence"),
            *(["--max-budget-usd", f"{turn.dollars:f}"] if turn.dollars else []),
        ]
        return Launch(argv, _ENVIRONMENT)

    def read(self, event: Json, output: TurnOutput) -> None:
        kind = event["type"].text
        if kind == "result":
            output.succeeded = not event["is_error"].value
            if output.succeeded:
                output.message = event["result"].text or output.message
            else:
                output.error = event["result"].text or event["subtype"].text
            output.input_tokens = output.cached_tokens = output.output_tokens = 0
            _add_usage(event["usage"], output)
            output.cost = event["total_cost_usd"].number
        elif kind == "assistant" and (request := event["message"]["id"].text) not in output.counted:
            # A turn that is cut off has no result, and has cost money all the same.
            output.counted.add(request)
            output.model = output.model or event["message"]["model"].text
            _add_usage(event["message"]["usage"], output)
        elif event["subtype"].text == "api_retry":
            output.error = event["error"].text
        for block in event["message"]["content"].items:
            if block["type"].text == "text" and kind == "assistant" and not event["error"].value:
                output.message = block["text"].text
            elif block["type"].text == "tool_use":
                output.call(block["name"].text, block["input"])
            elif block["type"].text == "tool_result":
                content = block["content"]
                text = content.text or "".join(each["text"].text for each in content.items)
                output.result(text, bool(block["is_error"].value))


def _add_usage(usage: Json, output: TurnOutput) -> None:
    output.input_tokens += sum(usage[key].number for key in _INPUTS)
    output.cached_tokens += usage["cache_read_input_tokens"].number
    output.output_tokens += usage["output_tokens"].number
