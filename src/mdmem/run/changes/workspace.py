"""Finds the changes of an agent that mdmem started, in its private workspace."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from mdmem.paths import matches
from mdmem.run.changes.base import ChangeSource, FileChange
from mdmem.run.state import RunFolder, RunState, SavedSoFar
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.workspace import Workspace
from mdmem.store.files.folder import read_file
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.edits import Edit
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.report import Refusal
from mdmem.store.write.save import SaveResult
from mdmem.system import has_rebooted_since


class WorkspaceChanges(ChangeSource):
    """Takes all that differs from the run's base as the agent's."""

    def __init__(self, home: HomeBranch, state: RunState) -> None:
        self._home, self._state, self._root = home, state, Path(state.workspace)

    @property
    def _workspace(self) -> Workspace:
        repo = self._home.repo
        run = self._state.run
        return Workspace(repo, self._root, within(repo.snapshot(run.base), run.scope))

    def open(self, memory: Snapshot, fake_origin: bool) -> None:
        Workspace(self._home.repo, self._root, memory).create(self._home.branch, fake_origin)

    def changes(
        self, so_far: SavedSoFar, policy: WritePolicy, *, crashed: bool = False
    ) -> list[FileChange]:
        if not self._state.run.base or not self.is_at_hand():
            return []
        found = self._workspace.changes(so_far.bases, policy)
        changes = [each for each in found if not matches(each.path, self._state.generated_files)]
        alive = RunFolder(self._home.repo, self._state.id).alive
        rebooted = crashed and has_rebooted_since(alive.path)
        for index, change in enumerate(changes):
            if isinstance(change, Edit) and crashed and _is_cut_short(change, rebooted):
                changes[index] = Refusal(change.path, "the crash may have cut it short", "cut-off")
            elif isinstance(change, Edit) and not crashed and change.path not in so_far.tried:
                changes[index] = replace(change, is_fresh=True)
        return changes

    def is_at_hand(self) -> bool:
        return self._root.is_dir()

    def read(self, path: str) -> bytes | None:
        return read_file(self._root, path)

    def write(self, path: str, data: bytes) -> None:
        self._workspace.put(path, data)

    def after_save(
        self, saved: SaveResult[Any], changes: list[FileChange], paths: set[str], so_far: SavedSoFar
    ) -> None:
        """Refreshes only the files that were saved.

        Were the others refreshed too, an agent could overwrite another writer's change that it
        never read, with no conflict.
        """
        edits = {change.path: change.after for change in changes if isinstance(change, Edit)}
        for path in paths.difference(saved.report.refused_paths):
            if path in edits and self.read(path) != edits[path]:
                so_far.tried.append(path)  # The agent is still writing to it.
                continue
            self._workspace.put(path, saved.snapshot.read(path))
            node = saved.snapshot.node(path)
            so_far.bases[path] = node.oid if node else None

    def close(self) -> None:
        if self._state.id in self._root.parent.name:  # Never a folder that a bad record names.
            shutil.rmtree(self._root.parent, ignore_errors=True)


def _is_cut_short(edit: Edit, rebooted: bool) -> bool:
    """Tells whether a crash may have truncated a file.

    A workspace is not synced to disk, so a power cut can spoil even an untouched file.
    """
    if not rebooted:
        return edit.after == b""  # The agent was ended between opening the file and writing it.
    return edit.before is not None and edit.before.startswith((edit.after or b"").rstrip(b"\0"))
