"""Keeps a clone small. Each save stores a whole new copy of its log, until git packs them."""

import os
from contextlib import suppress

from mdmem.store.git.repo import Repo

_SAMPLED = ("10", "50", "90", "d0")  # Of the 256 folders of loose objects.
_MOST_LOOSE = 500
_TIMEOUT = 120


def pack_if_due(repo: Repo) -> None:
    """Packs the loose objects. `git gc --auto` would wait for 6,700, which can be 100 MB."""
    if _loose_objects(repo) <= _MOST_LOOSE or repo.settings.get("gc.auto") == "0":
        return
    if repo.promisor:  # Git can't combine its packs in this way.
        repo.git.run("gc", "--auto", "--quiet")
    else:
        options = ("-d", "-l", "-n", "-q", "--geometric=2", "--no-write-bitmap-index")
        repo.git.run("-c", "core.fsync=all", "repack", *options, timeout=_TIMEOUT)


def _loose_objects(repo: Repo) -> int:
    count = 0
    for name in _SAMPLED:
        with suppress(OSError):
            count += len(os.listdir(repo.objects.folder / name))  # noqa: PTH208
    return count * 256 // len(_SAMPLED)
