"""Finds the model that the built-in agent talks to, and the user's MCP servers."""

import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pydantic_ai.models import Model, infer_model
from pydantic_ai.toolsets import AbstractToolset

from mdmem import jsonc
from mdmem.errors import UsageError, did_you_mean
from mdmem.memory.access import access

_BASE_URLS = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "google": "GOOGLE_GEMINI_BASE_URL",
    "ollama": "OLLAMA_BASE_URL",
    "openai": "OPENAI_BASE_URL",
    "openai-chat": "OPENAI_BASE_URL",
}


def model_named(name: str, base_url: str | None) -> Model:
    """Gives the model `PROVIDER:NAME`, at `base_url` if that is set."""
    provider, colon, _ = name.partition(":")
    if not colon or (base_url and provider not in _BASE_URLS):
        raise UsageError(
            f"The model is {name!r}. Write it as PROVIDER:NAME, with one of these providers: "
            f"{', '.join(_BASE_URLS)}."
        )
    if base_url:
        os.environ[_BASE_URLS[provider]] = base_url
    os.environ.setdefault("OLLAMA_BASE_URL", "http://localhost:11434/v1")
    return infer_model(name)


def servers_named(folder: Path, names: Sequence[str]) -> list[AbstractToolset[None]]:
    """Loads the servers in the repo's committed `.mcp.json` that the routine allows."""
    if not names:
        return []
    from pydantic_ai.mcp import load_mcp_toolsets

    with access(folder, in_scope=True) as opened:
        text = (opened.latest().read(".mcp.json") or b"").decode("utf-8", "replace")
    try:
        known = dict(jsonc.loads(text).get("mcpServers", {}))
        if missing := [name for name in names if name not in known]:
            raise UsageError(
                f"The routine allows the MCP server {missing[0]!r}, which .mcp.json does not "
                f"have. {did_you_mean(missing[0], known)}"
            )
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=folder.parent) as file:
            json.dump({"mcpServers": {name: known[name] for name in names}}, file)
            file.flush()
            return load_mcp_toolsets(file.name)
    except (TypeError, ValueError) as error:
        raise UsageError(f".mcp.json can't be used: {error}") from None
