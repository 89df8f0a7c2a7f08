"""Claude Code, headless."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mdmem.harness.process import run_agent, tail
from mdmem.harness.turn import Failure, Reply, Turn

# It may edit the workspace and run `mdmem`. Whatever else would need a person's yes is denied.
_ARGV = (
    *("claude", "--print", "--output-format", "stream-json", "--verbose"),
    *("--permission-mode", "acceptEdits", "--allowedTools", "Bash(mdmem:*)"),
    "--no-session-persistence",
)
_INPUTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# Its own memory folder is keyed by the workspace's path, so whatever went there would be lost.
_ENVIRONMENT = {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}


class Claude:
    name = "claude"

    def act(self, turn: Turn) -> Reply:
        stream = _Stream(turn.workspace, turn.progress)
        hint = "Install it with `npm install -g @anthropic-ai/claude-code`."
        ended = run_agent(_ARGV, turn, "stdout", stream.read, hint, _ENVIRONMENT)
        result, failure = stream.result, ended.failure
        message = str(result.get("result") or stream.last_words)
        if result.get("is_error") and (not failure or failure.reason == "agent-error"):
            failure = Failure(
                "agent-error", f"Claude Code failed: {message or result.get('subtype')}"
            )
        elif not result and not failure:
            failure = Failure("agent-error", "Claude Code ended with no result that can be read.")
        usage, cost = _object(result.get("usage")), result.get("total_cost_usd")
        counts = {key: value for key, value in usage.items() if isinstance(value, int)}
        return Reply(
            message,
            failure,
            tuple(stream.actions),
            input_tokens=sum(counts.get(key, 0) for key in _INPUTS) if counts else None,
            output_tokens=counts.get("output_tokens"),
            cost=cost if isinstance(cost, int | float) else None,
        )

    @staticmethod
    def last_message(output: Path) -> str:
        stream = _Stream(output.parent, lambda line: None)
        for line in tail(output, 1_000_000).split("\n"):
            stream.read(line)
        return stream.last_words


class _Stream:
    """Claude Code's events, a JSON object on each line."""

    def __init__(self, workspace: Path, progress: Callable[[str], None]) -> None:
        self._workspace, self._progress = workspace, progress
        self.result: dict[str, Any] = {}
        self.last_words = ""
        self.actions: list[str] = []

    def read(self, line: str) -> None:
        try:
            event = _object(json.loads(line))
        except (ValueError, RecursionError):
            return
        if event.get("type") == "result":
            self.result = event
        content = _object(event.get("message")).get("content")
        for block in map(_object, content if isinstance(content, list) else []):
            if block.get("type") == "text" and event.get("type") == "assistant":
                self.last_words = str(block.get("text"))
            elif block.get("type") == "tool_use":
                given = _object(block.get("input"))
                about = str(
                    given.get("command") or given.get("file_path") or given.get("query") or ""
                )
                action = f"{block.get('name')} {about.replace(f'{self._workspace}/', '')}"
                self.actions.append(action)
                self._progress(action)
            elif block.get("type") == "tool_result":
                outcome = "failed" if block.get("is_error") else "gave"
                self.actions.append(f"  {outcome}: {block.get('content')}")


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
