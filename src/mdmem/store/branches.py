"""Finds the branches whose logs have text that never reached the home branch."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from mdmem.document.encoding import BOM, decode
from mdmem.document.entry import without_markers
from mdmem.store.files import ContentError
from mdmem.store.home import Home
from mdmem.store.remote import UnreachableError
from mdmem.store.snapshot import Snapshot

_MIRROR = "refs/mdmem/branches/"


def stranded_branches(home: Home, memory: Snapshot) -> list[str]:
    """A branch whose entries were saved by a hook is not stranded, though git calls it unmerged."""
    config, repo = memory.config_or_default(), home.repo

    @cache
    def lines_at_home(log: str) -> set[str]:
        return set().union(*(_lines(memory.read(each)) for each in (log, *memory.archives(log))))

    def is_stranded(commit: str) -> bool:
        fork = (
            repo.git.attempt("merge-base", commit, memory.commit or commit).output.decode().strip()
        )
        branch, base = repo.snapshot(commit), repo.snapshot(fork or None)
        for path, _, now in branch.changes_since(base):
            if now and config.kind_of(path) == "log" and config.is_memory(path):
                with suppress(ContentError):
                    before, after = base.read(path) or b"", branch.read(path) or b""
                    is_added_to = after.startswith(before) and before.endswith(b"\n")
                    new = (
                        _lines(after[len(before) :])
                        if is_added_to
                        else _lines(after) - _lines(before)
                    )
                    if new - lines_at_home(config.log_of(path)):
                        return True
        return False

    verdict = cache(is_stranded)
    return [name for name, commit in _unmerged(home, memory) if verdict(commit)]


def _unmerged(home: Home, memory: Snapshot) -> Iterator[tuple[str, str]]:
    if not memory.commit:
        return
    if home.remote and not home.obstacle:
        with suppress(UnreachableError):
            home.remote.mirror(_MIRROR)
    args = ("--format=%(objectname) %(refname)", f"--no-merged={memory.commit}")
    for row in home.repo.git("for-each-ref", *args, "refs/heads/", _MIRROR).splitlines():
        commit, ref = row.split(" ", 1)
        if not ref.startswith(_MIRROR):
            yield ref.removeprefix("refs/heads/"), commit
        elif home.remote and not ref.startswith(f"{_MIRROR}mdmem/locks/"):
            yield f"{home.remote.name}/{ref.removeprefix(_MIRROR)}", commit


def _lines(data: bytes | None) -> set[str]:
    decoded = decode(data or b"")
    lines = without_markers(decoded.text.removeprefix(BOM)).splitlines() if decoded else []
    return {" ".join(line.split()) for line in lines if any(map(str.isalnum, line))}
