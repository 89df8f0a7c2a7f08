"""Opens a memory for reading, which also works before `adopt`, and in a folder with no git."""

import datetime as dt
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mdmem.config.model import CONFIG, is_markdown
from mdmem.errors import UsageError
from mdmem.memory.access import Access, access, explaining_os_errors
from mdmem.memory.scoping import SCOPE, path_in_scope
from mdmem.paths import repo_path
from mdmem.store.files.base import FileSet
from mdmem.store.files.folder import Folder
from mdmem.store.git.location import NoRepoError


class Reader(NamedTuple):
    """Holds the version of the files that one reading call sees."""

    start: Path
    root: Path
    cache: Path
    found: FileSet
    opened: Access | None
    """None for a plain folder, and for the past."""
    day: dt.date | None = None
    """For the past, the day from which words such as "yesterday" count."""

    @property
    def has_config(self) -> bool:
        return self.found.read(CONFIG) is not None

    def files(self) -> FileSet:
        """Gives the files, with the config that `adopt` would write if they have none."""
        if self.has_config or (self.opened and self.opened.in_workspace):
            return self.found
        from mdmem.adopt.proposal import as_if_adopted

        return as_if_adopted(self.found, self.cache)

    def path(self, given: str | os.PathLike[str]) -> str:
        if scope := self.found.scope:
            return path_in_scope(self.root, scope, self.found.config, given)
        return repo_path(self.root, self.start, given)


@contextmanager
def reading(
    start: Path, at: dt.date | str | None = None, *, in_scope: bool = False
) -> Iterator[Reader]:
    """Opens the repo or the plain folder at `start`. With `at`, it is as it was saved then."""
    if at is not None:
        from mdmem.audit.as_of import cache_for_the_past, day_of, memory_at

        with access(start, in_scope=in_scope) as opened:
            then = memory_at(opened.home.repo, opened.latest(), str(at))
            day = day_of(opened.home.repo, then, str(at))
            yield Reader(start, opened.root, cache_for_the_past(opened.cache), then, None, day)
        return
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(access(start, in_scope=in_scope))
        except NoRepoError:
            if not any(map(is_markdown, (folder := Folder(start)).fingerprints())):
                raise
        else:
            if not _is_left_out(opened, start):
                yield Reader(start, opened.root, opened.cache, opened.view, opened)
                return
            folder = Folder(start)
        if SCOPE.get():
            message = f"A scope needs a memory repo, and {start} is none. Run `mdmem adopt` in it."
            raise UsageError(message, code="no-config")
        with explaining_os_errors():
            yield Reader(start, start, folder.cache, folder, None)


def _is_left_out(opened: Access, start: Path) -> bool:
    """Tells whether a folder only lies in another repo: one that ignores it, or a whole home's."""
    if start == opened.root or opened.in_workspace or opened.view.read(CONFIG) is not None:
        return False
    inside = f"{os.path.relpath(start, opened.root)}/"
    return opened.root == Path.home() or opened.home.repo.ignores(inside)


def refuse_inner_folder(folder: Path) -> None:
    """Refuses a folder of a memory as the name of one, since all of the memory would be opened."""
    nearest = next(each for each in (folder, *folder.parents) if each.is_dir())
    if (folder / CONFIG).exists() or not any((e / CONFIG).exists() for e in folder.parents):
        return
    with suppress(NoRepoError), access(nearest, in_scope=True) as opened:
        memory, name = opened.latest().whole, os.path.relpath(folder, opened.root)
        paths = chain([f"{name}/a.md"], memory.nodes_at(name))
        if opened.in_workspace or folder == opened.root:
            return
        if any(map(memory.config_or_default().is_memory, paths)):
            raise UsageError(
                f"{folder} is a folder inside the memory in {opened.root}. Open that, and to keep "
                f'to the folder add scope="{name}", or `--scope {name}` before a command.',
                code="inner-folder",
            )
