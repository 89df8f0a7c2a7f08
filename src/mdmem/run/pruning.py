"""Deletes the transcripts of old runs from this machine. Work that was kept out always stays."""

import os
import time
from contextlib import suppress

from mdmem.run.state import RunFolder
from mdmem.store.git.repo import Repo

_AGE = 90 * 24 * 3600
_SIZE = 10 * 2**20
_ALWAYS_KEPT = 50  # Of the newest runs, whatever their size.
_BLOCK = 4096  # The least room that a file or a folder takes.


def prune_transcripts(repo: Repo) -> None:
    with suppress(OSError):  # Another run may be doing the same. The next one goes on.
        found = [
            (e.stat().st_mtime, e.name) for e in os.scandir(repo.state_dir / "runs") if e.is_dir()
        ]
        room, oldest = _SIZE, time.time() - _AGE
        for place, (ended, name) in enumerate(sorted(found, reverse=True)):
            files = [e for e in os.scandir(repo.state_dir / "runs" / name) if e.is_file()]
            room -= _BLOCK + sum(max(each.stat().st_size, _BLOCK) for each in files)
            if files and (ended < oldest or (room < 0 and place >= _ALWAYS_KEPT)):
                _remove(RunFolder(repo, name), [each.name for each in files], ended)


def _remove(folder: RunFolder, names: list[str], ended: float) -> None:
    if folder.exists() or folder.alive.path.exists():  # It has not ended.
        return
    for name in names:
        (folder.path / name).unlink()
    if any(folder.path.iterdir()):
        os.utime(folder.path, (ended, ended))
    else:
        folder.path.rmdir()
