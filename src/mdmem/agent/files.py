"""Defines the built-in agent's file tools, which stay in the workspace and write only memory."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mdmem.errors import MdmemError, UsageError
from mdmem.memory.access import access
from mdmem.recall.text.parts import part_of
from mdmem.recall.text.quoting import plain
from mdmem.store.files.base import ContentError, as_text
from mdmem.store.files.folder import read_file as read_bytes
from mdmem.store.write.data_edits import checked_data
from mdmem.store.write.policy import WritePolicy, refusal_to_rewrite
from mdmem.system import replace_file
from mdmem.tools.text import in_style_of, replaced_once


def list_files(folder: Path, part: int = 1) -> str:
    """List the files, each with its kind."""
    with access(folder, in_scope=True) as opened:
        config = opened.view.config
        paths = (path for path in opened.view.paths() if config.log_of(path) == path)
        listing = "".join(f"{path} ({config.kind_of(path) or 'not memory'})\n" for path in paths)
    return "\n".join(part_of(listing, part))


def read_file(folder: Path, path: str, part: int = 1) -> str:
    """Read a file. A long one comes in parts."""
    with access(folder, in_scope=True) as opened:
        inside = opened.path(path)
        data = read_bytes(folder, inside)
        text = opened.view.text(inside) if data is None else as_text(inside, data).text
    return "\n".join(part_of(plain(text), part)).rstrip() or "The file is empty."


def write_file(folder: Path, path: str, text: str) -> str:
    """Create a memory file, or replace all of its text. To add to a log, use `append`."""
    return _change(folder, path, lambda inside, old: in_style_of(old, text))


def edit_file(folder: Path, path: str, old: str, new: str) -> str:
    """Replace the text `old`, which must be in the file exactly once, with `new`."""
    return _change(folder, path, lambda inside, text: replaced_once(inside, text, old, new))


def _change(folder: Path, given: str, change: Callable[[str, str], str]) -> str:
    """Writes a file anew. `change` takes its path and its text, and gives the new text."""
    with access(folder, in_scope=True) as opened:
        path, memory = opened.path(given), opened.latest()
        policy = replace(opened.run.policy(), is_proposing=True) if opened.run else WritePolicy()
        if refusal := refusal_to_rewrite(memory, memory.config, policy, path):
            raise UsageError(f"Can't write {path}: {refusal.reason}.", code=refusal.code)
        stored, is_data = (
            as_text(path, read_bytes(folder, path)),
            memory.config.kind_of(path) == "data",
        )
    text = change(path, stored.text)
    try:
        text = checked_data(path, stored.text, text) if is_data else text
    except ContentError as error:
        raise UsageError(f"Can't write {path}: {error}.", code=error.code) from None
    return _write(folder, path, stored.encode(text))


def _write(folder: Path, path: str, data: bytes) -> str:
    try:
        replace_file(folder / path, data, via=folder.parent)
    except OSError as error:
        raise MdmemError(f"Can't write {path}: {error.strerror}. Choose another name.") from None
    return f"Wrote {path}. It is saved when you end."


FUNCTIONS = (list_files, read_file, write_file, edit_file)
