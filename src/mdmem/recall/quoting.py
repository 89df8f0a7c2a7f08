"""Marks text as data in a prompt."""

import json
import re

from mdmem.document.encoding import BOM, readable, with_newline

_NAME = r"(?=\s{0,9}/?\s{0,9}(?:memory|rules|skill|routine|data)\b)"
_TAGS = re.compile(f"(?i)<{_NAME}")


def escaped(text: str) -> str:
    """`text`, unable to open or close any of the prompt's own tags."""
    return _TAGS.sub("&lt;", text)


def unescaped(text: str) -> str:
    return re.sub(f"(?i)&lt;{_NAME}", "<", text)


def plain(text: str) -> str:
    """`text` with LF line ends, and no BOM or stray bytes."""
    return readable(with_newline(text.removeprefix(BOM), "\n"))


def as_data(text: str, **attributes: str) -> str:
    return tagged("memory", escaped(text), **attributes)


def _opening(tag: str, **attributes: str) -> str:
    pairs = (f" {name}={json.dumps(text, ensure_ascii=False)}" for name, text in attributes.items())
    return f"<{tag}{''.join(pairs).replace('<', '&lt;').replace('>', '&gt;')}>\n"


def tagged(tag: str, text: str, **attributes: str) -> str:
    return f"{_opening(tag, **attributes)}{text.rstrip()}\n</{tag}>\n\n"
