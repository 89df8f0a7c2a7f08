"""Asks git where a repo is and how it is set up. A process asks again only if that may differ."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mdmem.errors import UsageError
from mdmem.store.git.command import Git

_KEPT = 256


class NoRepoError(UsageError):
    """Reports that a folder is not under git."""

    code = "no-repo"


class Location(NamedTuple):
    """Holds a repo's folders, its kind of object id, and git's configuration there."""

    top: Path
    git_dir: Path
    common_dir: Path
    algorithm: str
    settings: Mapping[str, str]


_known: dict[Path, tuple[object, Location]] = {}


def locate(folder: Path) -> Location:
    inputs = _inputs(folder)  # First, so that a change in between is noticed the next time.
    earlier, location = _known.get(folder, (None, None))
    if location and earlier == inputs:
        return location
    location = _ask(folder)
    has_includes = any(key.startswith("include") for key in location.settings)
    if location.git_dir == location.common_dir == folder / ".git" and not has_includes:
        if len(_known) >= _KEPT:
            _known.clear()
        _known[folder] = inputs, location
    return location


def _ask(folder: Path) -> Location:
    asked = ("--show-toplevel", "--absolute-git-dir", "--git-common-dir", "--show-object-format")
    found = Git(folder).run("rev-parse", *asked)
    if not found.ok and "not a git repository" in found.stderr:
        raise NoRepoError(
            f"{folder} is not in a git repo. Go to your memory repo, name it with `-C DIR`, "
            "or make one with `mdmem init`. `mdmem adopt` takes on a folder that has markdown."
        )
    if not found.ok:
        raise UsageError(f"{folder} is not a working copy that git can use: {found.stderr}")
    top, git_dir, common_dir, algorithm = os.fsdecode(found.output).splitlines()
    places = (Path(top).resolve(), Path(git_dir).resolve(), (folder / common_dir).resolve())
    return Location(*places, algorithm, Git(places[0]).settings)


def _inputs(folder: Path) -> object:
    """Gives all that git's answer depends on, at the top of an ordinary clone with no includes."""
    variable, home = os.environ.get, os.environ.get("HOME", "")
    files = (
        *(f"{folder}/.git/{name}" for name in ("config", "config.worktree")),
        variable("GIT_CONFIG_GLOBAL") or f"{home}/.gitconfig",
        f"{variable('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config",
        variable("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
    )
    contents = {}
    for file in files:
        with suppress(OSError):
            contents[file] = Path(file).read_bytes()
    return contents, [(name, variable(name)) for name in os.environ if name.startswith("GIT_")]
