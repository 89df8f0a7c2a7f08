"""Creates a memory repo."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mdmem.errors import UndeliveredError, UsageError
from mdmem.store.config import CONFIG
from mdmem.store.config_file import parse_config
from mdmem.store.git import Git
from mdmem.store.home import Home
from mdmem.store.paths import listed
from mdmem.store.permissions import Writer
from mdmem.store.repo import Repo
from mdmem.store.stage import Stage
from mdmem.store.write import save


def create_repo(
    folder: Path, files: Mapping[str, bytes], message: str, modes: Mapping[str, str] | None = None
) -> str:
    """Commits `files` in `folder`, which becomes a git repo if need be. Gives the branch's name.

    It overwrites nothing.
    """
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder for the memory repo.")
    taken = f"Nothing was changed. Name a new folder, as in `mdmem init {folder / 'memory-repo'}`."
    if clashes := [path for path in files if (folder / path).exists()]:
        raise UsageError(f"{folder} already has {listed(clashes)}. {taken}")
    if outer := _memory_around(folder):
        raise UsageError(f"{folder} is part of the memory in {outer}. Name a folder outside it.")
    config = parse_config(files.get(CONFIG))
    if not (folder / ".git").is_file() and not (folder / ".git/HEAD").exists():
        init_git(folder, config.branch)

    def plan(stage: Stage) -> None:
        if clashes := [path for path in files if stage.tip.node(path)]:
            raise UsageError(f"{home.name} already has {listed(clashes)}. {taken}")
        stage.files.update(files)
        stage.modes.update(modes or {})
        stage.message = message

    with Repo(folder) as repo:
        home = Home(repo)
        if home.remote and not home.fetch():
            home.remote = None  # A clone of an empty repo: the first push is the person's.
        saved = save(home, plan, Writer(config=config))
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered)
    return home.name


def _memory_around(folder: Path) -> Path | None:
    for outer in folder.parents:
        with suppress(OSError, UsageError):
            config = parse_config((outer / CONFIG).read_bytes())
            if config.kind_of(f"{folder.relative_to(outer).as_posix()}/notes.md"):
                return outer
    return None


def init_git(folder: Path, branch: str | None) -> None:
    Git(Path.cwd())("init", "--quiet", f"--initial-branch={branch or 'main'}", "--", str(folder))
