"""Takes the broker's keys out of a routine's `pass_env`.

`needs` stays as it is: it is checked in the runner, which still has the keys.
"""

import re
from collections.abc import Collection

from mdmem.config.model import Config
from mdmem.document.encoding import lines_of
from mdmem.document.markdown.frontmatter import find_block, split_keys
from mdmem.routines.parse import routine_paths
from mdmem.store.files.base import FileSet, as_text
from mdmem.trading.brokers.registry import is_broker_key


def routines_without_keys(files: FileSet, config: Config) -> dict[str, bytes]:
    """Gives each routine that was passed a broker's key, without it."""
    changed = {}
    for path in routine_paths(files).values():
        if not (block := find_block(text := files.text_if_any(path) or "")):
            continue
        inside = "".join(
            _without_keys(source, config) if key == "pass_env" else source
            for key, source in split_keys(block[1])
        )
        if inside != block[1]:
            text = text[: block.start(1)] + inside + text[block.end(1) :]
            changed[path] = as_text(path, files.read(path)).encode(text)
    return changed


def _without_keys(source: str, config: Config) -> str:
    """Rewrites one setting. An empty list stays, since the repo's own would take its place."""
    names = re.findall(r"\w+", re.sub(r"#.*", "", source))[1:]
    if not (keys := [name for name in names if is_broker_key(name, config)]):
        return source
    first, *rest = (_line_without(line, keys) for line in lines_of(source))
    if len(keys) == len(names) and "[" not in re.sub(r"#.*", "", source):
        first = re.sub(r":[^#\r\n]*?(?=[ \t]+#|\r?\n)", ": []", first, count=1)
    return first + "".join(rest)


def _line_without(line: str, keys: Collection[str]) -> str:
    code, mark, comment = line.partition("#")
    for key in keys:
        item = rf"""(["']?)\b{key}\b\1"""
        if re.fullmatch(rf"\s*(?:- +)?{item},?\s*", code):
            return re.sub(r"\S.*", "", code.rstrip()) + mark + comment if mark else ""
        for form in (rf"{item} *, *", rf" *, *{item}", item):
            code = re.sub(form, "", code)
    return code + mark + comment
