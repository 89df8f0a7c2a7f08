"""Creates a memory repo from a template: a folder of files that ships with a package."""

import fcntl
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mdmem.config.model import CONFIG, Kind
from mdmem.config.parse import pack_names, parse_config
from mdmem.errors import UsageError, did_you_mean
from mdmem.harness_index import INSTRUCTIONS
from mdmem.memory.access import explaining_os_errors, root_for_owner
from mdmem.store.git.location import NoRepoError
from mdmem.store.setup.create import Created, create_repo

BASIC = Path(__file__).parent / "template"
FIRST_STEPS = ("run daily --dry-run", "run daily --harness claude")
_RULES, _GUIDE = INSTRUCTIONS[0], "skills/keep-memory.md"


def create_from_template(
    folder: Path,
    template: Path,
    name: str,
    branch: str | None = None,
    kinds: Mapping[str, Kind] | None = None,
) -> Created:
    """Commits the template's files in `folder`, on `branch` if one is given."""
    found = sorted(file for file in template.rglob("*") if file.suffix in (".md", ".toml"))
    files = {file.relative_to(template).as_posix(): file.read_bytes() for file in found}
    if kinds:
        import tomlkit

        settings = tomlkit.parse(files[CONFIG])
        settings.setdefault("files", {}).update(kinds)
        parse_config(data := settings.as_string().encode())  # A wrong one creates nothing.
        files[CONFIG] = data
    message = f"Start a memory from the {name} template"
    return create_repo(folder, files, message, branch=branch, for_project=_for_project(files))


def create_memory(folder: Path, template: str, kinds: Mapping[str, Kind], exist_ok: bool) -> None:
    """Creates a memory from the template of this name. Processes that start at once take turns."""
    from mdmem.run.packs.base import load_pack

    if template not in (names := ["basic", *pack_names()]):
        raise UsageError(f"There is no template {template!r}. {did_you_mean(template, names)}")
    files = BASIC if template == "basic" else load_pack(template).template
    if not (exist_ok and (folder / CONFIG).exists()):
        require_owner_at(folder)
    with explaining_os_errors():
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            if not (exist_ok and (folder / CONFIG).exists()):
                create_from_template(folder, files, template, kinds=kinds)
        finally:
            os.close(descriptor)


def _for_project(files: dict[str, bytes]) -> dict[str, bytes]:
    """Gives a template without its personality, for a project that has rules of its own.

    A template's rules open with a title and one paragraph on who the agent is. The rest says how
    the memory is kept, which runs still need, so it goes where only mdmem reads it.
    """
    kept = {path: data for path, data in files.items() if path != _RULES}
    _title, _personality, guide = files[_RULES].split(b"\n\n", 2)
    kept[_GUIDE] = b"# How this memory is kept\n\n" + guide
    line = f'"{_GUIDE}" = "rules"\n'.encode()
    kept[CONFIG] = re.sub(rb"(?m)^\[files\].*\n", lambda found: found[0] + line, kept[CONFIG])
    return kept


def require_owner_at(folder: Path) -> None:
    """Refuses to create a memory inside a run's workspace, or a checkout that has a run open."""
    nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
    with suppress(NoRepoError):
        root_for_owner(nearest, "create a memory")
