"""Sets a harness up to use the memory when it starts itself, and takes that back."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from mdmem.errors import UsageError, did_you_mean
from mdmem.hooks.changes import MARK, Change, Link
from mdmem.hooks.names import rules_link, skill_names
from mdmem.hooks.setups import SETUPS, Setup
from mdmem.memory.access import access
from mdmem.store.files import as_text
from mdmem.store.paths import listed
from mdmem.store.settings import Content, change_settings
from mdmem.store.worktree import read_file


@dataclass(slots=True)
class Connection:
    """What `connect` did."""

    changed: list[str] = field(default_factory=list)
    commit: str | None = None
    notes: list[str] = field(default_factory=list)


def connect(folder: Path, harness: str, *, undo: bool = False) -> Connection:
    if harness not in SETUPS:
        raise UsageError(
            f"There is no harness {harness!r} to connect. {did_you_mean(harness, SETUPS)}"
        )
    setup, done = SETUPS[harness], Connection()
    with access(folder) as opened:
        if opened.session:
            raise UsageError("A run can't change the rules. Connect when it has ended.")
        root = opened.root
        changes: list[Change | Link] = [*setup.hooks()]
        if undo or find_spec("mcp"):
            changes += setup.server
        elif setup.server:
            done.notes.append("For the MCP tools too, install `mdmem[mcp]` and connect again.")
        changes += rules_link(root, setup)
        if not (undo and _shares_skills(root, harness)):
            changes += skill_names(root, setup)
        contents = _stale_skills(root, setup, changes) | _contents(root, changes, undo, done.notes)
        message = f"{'Disconnect' if undo else 'Connect'} {harness}"
        saved, left = change_settings(opened.home, contents, message)
        done.changed, done.commit = sorted(contents), saved.commit if saved else None
        if left:
            done.notes.append(
                f"Not committed, because git ignores them or you have your own edits in them: "
                f"{listed(left)}. A fresh clone has only what is committed."
            )
        if not undo and not shutil.which("mdmem"):
            done.notes.append("The hooks call `mdmem`, which is not on your PATH. Put it there.")
        if not undo and setup.advice:
            done.notes.append(setup.advice)
        return opened.delivered(saved, done) if saved else done


def _contents(
    root: Path, changes: Sequence[Change | Link], undo: bool, notes: list[str]
) -> dict[str, Content]:
    """What each file is to become. Nothing is written unless every one can be read."""
    contents: dict[str, Content] = {}
    for path in dict.fromkeys(change.path for change in changes):
        file, own = root / path, [change for change in changes if change.path == path]
        edits = [change for change in own if not isinstance(change, Link)]
        if isinstance(link := own[0], Link):
            target = Path(os.path.relpath(link.target, Path(path).parent))
            if file.is_symlink() and file.readlink() == target:
                contents |= {path: None} if undo else {}
            elif not undo and (os.path.lexists(file) or _is_behind_link(root, path)):
                notes.append(f"{path} is your own, so it does not lead to {link.target}.")
            elif not undo:
                contents[path] = target
        elif file.is_symlink() or file.is_dir() or _is_behind_link(root, path):
            notes.append(f"{path} is left alone, because it is not a plain file of this repo.")
        elif (data := _edited(root, path, edits, undo)) != read_file(root, path):
            contents[path] = data
    return contents


def _edited(root: Path, path: str, changes: Sequence[Change], undo: bool) -> bytes | None:
    data = read_file(root, path)
    stored = as_text(path, data)
    text = stored.text
    try:
        for change in changes:
            text = change.undone(text) if undo else change.made(text)
    except ValueError as error:
        raise UsageError(f"Nothing was changed. Correct {path} first: {error}.") from None
    if text == stored.text:
        return data
    return None if text.strip() in ("", "{}") else stored.encode(text)


def _is_behind_link(root: Path, path: str) -> bool:
    """Or behind a file, where a folder would have to be."""
    folders = (root / each for each in Path(path).parents)
    return any(each.is_symlink() or each.is_file() for each in folders)


def _shares_skills(root: Path, harness: str) -> bool:
    """Whether another harness that is connected looks for skills in the same folder."""
    others = (each for name, each in SETUPS.items() if name != harness)
    hooks = (each.hooks()[0] for each in others if each.skills == SETUPS[harness].skills)
    return any(b"mdmem" in (read_file(root, hook.path) or b"") for hook in hooks)


def _stale_skills(root: Path, setup: Setup, changes: Sequence[Change | Link]) -> dict[str, Content]:
    """The names that an earlier `connect` gave to skills which are gone."""
    current = {each.path for each in (*changes, *skill_names(root, setup))}
    stale: dict[str, Content] = {}
    for folder in root.glob(f"{setup.skills}/*/"):
        file, path = folder / "SKILL.md", f"{setup.skills}/{folder.name}/SKILL.md"
        with suppress(OSError):
            if file.is_symlink():
                is_ours = not file.exists() and file.readlink().is_relative_to("../../../skills")
            else:
                is_ours = MARK.encode() in file.read_bytes()
            if is_ours and path not in current and not _is_behind_link(root, path):
                stale[path] = None
    return stale
