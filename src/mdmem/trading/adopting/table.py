"""Completes the table `[trading]` in `mdmem.toml`, and keeps its comments and layout."""

from collections.abc import Collection, Mapping

import tomlkit

from mdmem.config.model import CONFIG
from mdmem.document.encoding import BOM, newline_of, with_newline
from mdmem.store.files.base import as_text


def with_settings(
    config: bytes,
    tables: Mapping[str, Mapping[str, object]],
    withheld: Collection[str] = (),
) -> bytes:
    """Sets keys in tables, where "" is the top one, and takes `withheld` out of `pass_env`."""
    stored = as_text(CONFIG, config)
    document = tomlkit.parse(before := stored.text.removeprefix(BOM))
    for name, values in tables.items():
        for key, value in values.items():
            table = document.setdefault(name, tomlkit.table()) if name else document
            if table.get(key) != value:
                table[key] = value
    passed = document.get("routines", {}).get("pass_env", [])
    for index in reversed(range(len(passed))):
        if passed[index] in withheld:
            del passed[index]
    if (text := tomlkit.dumps(document)) == before:
        return config
    text = with_newline(text, newline_of(stored.text))
    return stored.encode(BOM + text if stored.text.startswith(BOM) else text)
