"""Adapts Codex."""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdmem.harness.adapter import Adapter, Launch, TurnOutput
from mdmem.harness.changes import TomlTable
from mdmem.harness.process import run_agent
from mdmem.harness.setup import ALLOWED_TOOLS, Setup, command_hooks
from mdmem.harness.turn import Failure, Turn
from mdmem.lenient_json import Json

_APPS = "codex_apps"  # The server through which Codex offers the connectors of a ChatGPT account.
# Codex gives a server little but HOME and PATH. Git and mdmem need these too, where they are set.
_MACHINE_VARIABLES = (
    *("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"),
    *("GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_CONFIG_GLOBAL", "DBUS_SESSION_BUS_ADDRESS"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
    *("SSL_CERT_FILE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE"),
)


class Codex(Adapter):
    """Runs `codex exec`, confined by its sandbox."""

    name, title = "codex", "Codex"
    install = "npm install -g @openai/codex"
    pinned_install = f"{install}@0.177.3"
    needs_user_namespaces = True
    login_keys = ("CODEX_API_KEY",)
    model_keys = ("CODEX_", "OPENAI_")
    rules_files = (".codex", "AGENTS.override.md")

    def setup(self) -> Setup:
        return Setup(
            hooks=command_hooks(self.name, ".codex/hooks.json"),
            server=[_server(())],
            rules=("AGENTS.md",),
            skills=".agents/skills",
            context_limit=10_000,
            advice="Start Codex here, trust the folder, and approve the two hooks with /hooks.",
            forward=_server,
        )

    def launch(self, turn: Turn) -> Launch:
        """Gives the agent a shell, in a sandbox that writes only the workspace and the mailbox."""
        options, server = turn.options, turn.tools.server
        if isinstance(configured := self._configured_servers(turn), Failure):
            return Launch([], failure=configured)
        approved = [each for each in options.servers if each != _APPS]
        approved += ["mdmem"] if server else []
        settings: dict[str, object] = {
            "approval_policy": "never",
            "allow_login_shell": False,  # One would reset the PATH, which has `mdmem`.
            "project_doc_max_bytes": 0,  # The prompt has the rules.
            "web_search": "live" if "web" in options.allow else "disabled",
            "sandbox_workspace_write.network_access": "shell" in options.allow,
        }
        if _APPS not in options.servers:
            settings["features.apps"] = False
        if turn.workspace.is_relative_to(Path(tempfile.gettempdir()).resolve()):
            # The rest of the run's folder would be writable too.
            settings["sandbox_workspace_write.exclude_slash_tmp"] = True
            settings["sandbox_workspace_write.exclude_tmpdir_env_var"] = True
        if server:
            settings |= {
                "mcp_servers.mdmem.command": server[0],
                "mcp_servers.mdmem.args": server[1:],
                "mcp_servers.mdmem.required": True,
                "mcp_servers.mdmem.startup_timeout_sec": 60,
                "mcp_servers.mdmem.tool_timeout_sec": 600,
            }
        for name in approved:
            settings[f"mcp_servers.{name}.default_tools_approval_mode"] = "approve"
        argv = ["codex", "exec", "--json", "--ephemeral", "--sandbox", "workspace-write"]
        argv += ["--add-dir", str(turn.tools.mailbox)]
        # This table comes first, since it would replace the settings under `mcp_servers`.
        off = (_turned_off(each) for each in configured if each["name"].text not in approved)
        argv += ["--config", f"mcp_servers={{{', '.join(off)}}}"]
        for key, value in settings.items():
            argv += ["--config", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        return Launch(argv)

    def _configured_servers(self, turn: Turn) -> list[Json] | Failure:
        """Asks Codex for its MCP servers. It can turn off each by name, but not all at once."""
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        parser.add_argument("-p", "--profile", nargs="?")
        profile = parser.parse_known_args(turn.options.args)[0].profile
        # The list has the servers' keys, so it is kept out of the transcript.
        with tempfile.TemporaryDirectory(dir=turn.workspace.parent) as folder:
            ended = run_agent(
                ["codex", *(["--profile", profile] if profile else []), "mcp", "list", "--json"],
                replace(turn, prompt="", transcript=Path(folder, "servers")),
                "stdout",
                lambda line: None,
                f"Install it with `{self.install}`.",
            )
            try:
                return ended.failure or Json(json.loads(ended.stdout.read_bytes())).items
            except ValueError:
                detail = "Codex gave no list of its MCP servers. Try `codex mcp list --json`."
                return Failure("agent-error", detail)

    def read(self, event: Json, output: TurnOutput) -> None:
        kind, item = event["type"].text, event["item"]
        if kind == "turn.completed":
            output.succeeded = True
            output.input_tokens = event["usage"]["input_tokens"].number
            output.cached_tokens = event["usage"]["cached_input_tokens"].number
            output.output_tokens = event["usage"]["output_tokens"].number
        elif kind == "turn.failed":
            output.succeeded, output.error = False, event["error"]["message"].text
        elif kind == "error":
            output.error = event["message"].text
        elif kind == "item.completed":
            self._read_item(item, output)

    def _read_item(self, item: Json, output: TurnOutput) -> None:
        failed = item["status"].text == "failed"
        match item["type"].text:
            case "agent_message":
                output.message = item["text"].text
            case "command_execution":
                output.call("shell", item)
                output.result(item["aggregated_output"].text, failed)
            case "mcp_tool_call":
                output.call(item["tool"].text, item["arguments"])
                parts = item["result"]["content"].items
                output.result("".join(part["text"].text for part in parts), failed)
            case "file_change":
                for change in item["changes"].items:
                    output.call("edit", change)
            case "web_search":
                output.call("search", item)


def _server(variables: Sequence[str]) -> TomlTable:
    names = json.dumps(list(dict.fromkeys([*_MACHINE_VARIABLES, *variables])))
    body = f'command = "mdmem"\nargs = ["mcp"]\nstartup_timeout_sec = 60\nenv_vars = {names}\n'
    # By their hints, it would ask before some of these, and refuse them when it is headless.
    body += "".join(f'tools.{each}.approval_mode = "approve"\n' for each in ALLOWED_TOOLS)
    return TomlTable(".codex/config.toml", ("mcp_servers", "mdmem"), body, growing="env_vars")


def _turned_off(server: Json) -> str:
    """Gives the TOML that turns a server off. Codex wants a command or URL even so."""
    is_local = server["transport"]["type"].text == "stdio"
    unused = 'command="false"' if is_local else 'url="http://unused.invalid"'
    return f"{json.dumps(server['name'].text, ensure_ascii=False)}={{enabled=false, {unused}}}"
