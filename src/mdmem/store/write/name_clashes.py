"""Finds names that differ only in case or Unicode form, which macOS and Windows take for one."""

import posixpath
import unicodedata
from collections.abc import Collection

from mdmem.config.model import Config
from mdmem.paths import is_glob, steps_to
from mdmem.store.git.snapshot import Snapshot


def name_clashes(
    tip: Snapshot, config: Config, new: Collection[str], removed: Collection[str] = ()
) -> dict[str, str]:
    """Names each `new` path that clashes with another file or folder, with the reason."""
    if not new:
        return {}
    declared = (path for path in config.files if not is_glob(path) and path not in removed)
    folders = {posixpath.dirname(step) for path in new for step in steps_to(path)}
    names = {posixpath.join(each, name) for each in folders for name in tip.names_in(each)}
    emptied = names.intersection(step for path in removed for step in steps_to(path))
    names -= {each for each in emptied if tip.nodes_at(each).keys() <= set(removed)}
    spelling = {_folded(name): name for name in (*declared, *sorted(names))}
    found = {}
    for path in sorted(new):
        steps = [step for step in steps_to(path) if step not in names]
        others = (spelling[_folded(s)] for s in steps if spelling.get(_folded(s), s) != s)
        if other := next(others, None):
            found[path] = (
                f"its name differs from {other} only in case or Unicode form, and macOS and "
                f"Windows take the two for one. Write to {other}, or choose another name"
            )
        else:
            spelling.update({_folded(step): step for step in steps})
    return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", name).casefold())
