"""Sets a harness up to use the memory when it starts itself, and takes that back."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from mdmem.errors import UsageError, listed
from mdmem.harness.changes import MARK, TextChange
from mdmem.harness.registry import load_adapter, load_setup, require_protected_rules
from mdmem.harness.setup import Setup
from mdmem.harness_index import BUILT_IN
from mdmem.hooks.record import (
    Setting,
    record_file,
    record_files,
    recorded_harnesses,
    settings_to_keep,
)
from mdmem.hooks.skills import Symlink, rules_link, skill_files, skill_path
from mdmem.hooks.variables import server_variables
from mdmem.memory.access import Access, access
from mdmem.run.conversations import note_unfinished_turns
from mdmem.store.changes.checkout import AGENTS_EDIT, rules_edited_by_agents
from mdmem.store.files.base import as_text
from mdmem.store.files.folder import read_file
from mdmem.store.setup.harness_files import Content, change_settings

_Change = TextChange | Symlink


@dataclass(slots=True)
class Connection:
    """Reports what `connect` did."""

    changed: list[str] = field(default_factory=list)
    commit: str | None = None
    notes: list[str] = field(default_factory=list)


def connect(folder: Path, harness: str, *, undo: bool = False) -> Connection:
    """Changes a harness's settings, or with `undo` changes them back, and commits that."""
    setup, done = load_setup(harness), Connection()
    with access(folder) as opened:
        opened.require_owner("change the rules")
        root = opened.root
        if undo:
            changes = _changes_to_undo(root, harness, setup)
        else:
            require_protected_rules(load_adapter(harness), opened.latest().config_or_default())
            changes = _changes_to_make(root, harness, setup, done.notes)
            changes += _forwarding(opened, harness, setup, changes, done.notes)
        contents = _stale_skills(root, setup, changes) | _contents(root, changes, undo, done.notes)
        if not undo:
            _leave_agents_skills(opened, setup, contents, done.notes)
        message = f"{'Disconnect' if undo else 'Connect'} {harness}"
        saved, left = change_settings(opened.home, contents, message)
        done.changed, done.commit = sorted(contents), saved.commit if saved else None
        if left:
            why = (
                "git ignores them, or you have your own edits in them"
                if saved
                else f"this checkout is not at the tip of {opened.home.name}"
            )
            source = opened.home.source()
            done.notes.append(
                f"Not committed, because {why}: {listed(left)}. A fresh clone has only what you "
                f"commit to {source.name if source else opened.home.name}."
            )
        done.notes += _advice(root, harness, setup, undo)
        return opened.delivered(saved, done) if saved else done


def _advice(root: Path, harness: str, setup: Setup, undo: bool) -> Iterator[str]:
    """Yields what the person still has to know or do, once the settings are changed."""
    path = setup.hooks[0].path
    hooks = read_file(root, path) or b""
    if undo:
        if f"hook {harness} ".encode() in hooks:
            yield f"{path} has a hook of your own that calls mdmem. That stays."
        return
    if re.search(rb'"disableAllHooks"\s*:\s*true', hooks):
        yield f"No hook runs, and nothing is saved, while {path} has disableAllHooks."
    if not shutil.which("mdmem"):
        yield "The hooks call `mdmem`, which is not on your PATH. Put it there."
    if setup.advice:
        yield setup.advice


def _leave_agents_skills(
    opened: Access, setup: Setup, contents: dict[str, Content], notes: list[str]
) -> None:
    """Takes out the changes that would commit the name or the words of an agent's skill."""
    with opened.home.repo.write_lock():
        note_unfinished_turns(opened.home, is_in_turn=opened.in_conversation)
    for source in rules_edited_by_agents(opened.home):
        if source.startswith("skills/") and (path := skill_path(setup, source)) in contents:
            del contents[path]
            notes.append(f"{source} is left out: {AGENTS_EDIT}. Then connect again.")


def _changes_to_make(root: Path, harness: str, setup: Setup, notes: list[str]) -> list[_Change]:
    """Lists the changes that connect a harness, with a record of those that are there already."""
    if not _is_plain(root, setup.hooks[0].path):
        raise UsageError(
            f"Nothing was changed. The hooks go in {setup.hooks[0].path}, which is a link or lies "
            "behind one. Make it a plain file of this repo.",
            code="not-a-plain-file",
        )
    changes: list[_Change] = [*setup.hooks]
    if find_spec("mcp"):
        changes += setup.server
    elif setup.server:
        notes.append("For the MCP tools too, install `mdmem[mcp]` and connect again.")
    changes += rules_link(root, setup)
    skills = skill_files(root, setup)
    if not _is_in_place(root, changes[0]):  # Else what is there may be from an earlier `connect`.
        links = (each for each in skills if isinstance(each, Symlink))
        # `--undo` takes the MCP server out, whether or not this install could add it.
        undone: list[_Change] = [*setup.hooks, *setup.server, *rules_link(root, setup), *links]
        keep = [Setting(c.path, c.address) for c in undone if _is_in_place(root, c)]
        if keep or harness not in BUILT_IN:
            changes.append(record_file(root, harness, keep))
    return [*changes, *skills]


def _forwarding(
    opened: Access, harness: str, setup: Setup, changes: Sequence[_Change], notes: list[str]
) -> list[_Change]:
    """Gives the change that forwards the server's variables, unless the server is the user's."""
    if not setup.forward or setup.server[0] not in changes:
        return []
    root, names = opened.root, server_variables(opened.latest())
    change = setup.forward(names)
    if not _is_plain(root, change.path):
        return []
    is_first_time = not _is_in_place(root, setup.hooks[0])
    is_users = (
        _is_in_place(root, setup.server[0])
        if is_first_time
        else Setting(change.path, change.address) in settings_to_keep(root, harness)
    )
    made = [] if is_users else [change]
    words = re.findall(rb"\w+", _edited(root, change.path, made, undo=False) or b"")
    if missing := [name for name in names if name.encode() not in words]:
        notes.append(
            f"{change.path} has your own settings for mdmem's server, so they stay. Have them "
            f"forward those of these variables that you use: {', '.join(missing)}."
        )
    return [*made]


def _changes_to_undo(root: Path, harness: str, setup: Setup) -> list[_Change]:
    """Lists the changes that connected a harness, less those that the user had made before."""
    changes: list[_Change] = [*setup.hooks, *setup.server, *rules_link(root, setup)]
    if not _shares_skills(root, harness, setup):
        changes += skill_files(root, setup)
    keep = settings_to_keep(root, harness)
    ours = [each for each in changes if Setting(each.path, each.address) not in keep]
    return [*ours, *record_files(harness)]


def _is_in_place(root: Path, change: _Change) -> bool:
    if isinstance(change, Symlink):
        return (root / change.path).is_symlink()
    return _is_plain(root, change.path) and _edited(
        root, change.path, [change], undo=False
    ) == read_file(root, change.path)


def _is_plain(root: Path, path: str) -> bool:
    return not ((root / path).is_symlink() or (root / path).is_dir() or _is_behind_link(root, path))


def _contents(
    root: Path, changes: Sequence[_Change], undo: bool, notes: list[str]
) -> dict[str, Content]:
    """Works out what each file is to become. Nothing is written unless every one can be read."""
    contents: dict[str, Content] = {}
    for path in dict.fromkeys(change.path for change in changes):
        file, own = root / path, [change for change in changes if change.path == path]
        edits = [change for change in own if not isinstance(change, Symlink)]
        if isinstance(link := own[0], Symlink):
            target = Path(os.path.relpath(link.target, Path(path).parent))
            if file.is_symlink() and file.readlink() == target:
                contents |= {path: None} if undo else {}
            elif not undo and (os.path.lexists(file) or _is_behind_link(root, path)):
                notes.append(f"{path} is your own, so it does not lead to {link.target}.")
            elif not undo:
                contents[path] = target
        elif not _is_plain(root, path):
            notes.append(f"{path} is left alone, because it is not a plain file of this repo.")
        elif (data := _edited(root, path, edits, undo)) != read_file(root, path):
            contents[path] = data
    return contents


def _edited(root: Path, path: str, changes: Sequence[TextChange], undo: bool) -> bytes | None:
    data = read_file(root, path)
    stored = as_text(path, data)
    text = stored.text
    try:
        for change in changes:
            text = change.revert(text) if undo else change.apply(text)
    except ValueError as error:
        raise UsageError(
            f"Nothing was changed. Correct {path} first: {error}.", code="bad-settings"
        ) from None
    if text == stored.text:
        return data
    return None if text.strip() in ("", "{}") else stored.encode(text)


def _is_behind_link(root: Path, path: str) -> bool:
    """Tells whether a link, or a file, stands where a folder of `path` would have to be."""
    folders = (root / each for each in Path(path).parents)
    return any(each.is_symlink() or each.is_file() for each in folders)


def _shares_skills(root: Path, harness: str, setup: Setup) -> bool:
    """Tells whether another harness that is connected looks for skills in the same folder."""
    for name in {*BUILT_IN, *recorded_harnesses(root)} - {harness}:
        with suppress(UsageError):  # It has no hooks, or its plugin is not installed here.
            other = load_setup(name)
            hooks = read_file(root, other.hooks[0].path) or b""
            if other.skills == setup.skills and b"mdmem" in hooks:
                return True
    return False


def _stale_skills(root: Path, setup: Setup, changes: Sequence[_Change]) -> dict[str, Content]:
    """Finds the files that an earlier `connect` made for skills that are gone."""
    current = {each.path for each in (*changes, *skill_files(root, setup))}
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
