"""Marks text as data in a prompt."""

import json
import re

_TAGS = re.compile(r"(?i)<(?=\s{0,9}/?\s{0,9}(?:memory|rules|skill|routine|data)\b)")


def escaped(text: str) -> str:
    """`text`, unable to open or close any of the prompt's own tags."""
    return _TAGS.sub("&lt;", text)


def opening(tag: str, **attributes: str) -> str:
    pairs = (f" {name}={json.dumps(text, ensure_ascii=False)}" for name, text in attributes.items())
    return f"<{tag}{''.join(pairs).replace('<', '&lt;').replace('>', '&gt;')}>\n"


def tagged(tag: str, text: str, **attributes: str) -> str:
    return f"{opening(tag, **attributes)}{text.rstrip()}\n</{tag}>\n\n"
