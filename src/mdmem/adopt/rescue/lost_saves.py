"""Finds the rest of what mdmem itself saved and the home branch lacks: state, pages and the ledger.

`find.py` leaves those on a branch, where they may be stale. These were reported as saved: they
were on the home branch until it was rewound, or were copied to another because it was closed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mdmem.adopt.rescue.losses import LeftBehind, Losses, LostAddition, LostEdit
from mdmem.adopt.rescue.parked import OWNERS_SAVE, changed_as_owner, says_undelivered
from mdmem.config.model import OWN_LOGS, is_own_log
from mdmem.document.log.format import draft_of
from mdmem.document.log.insert import Addition
from mdmem.store.branch.unmerged import Branch
from mdmem.store.files.tombstones import Tombstones, path_id
from mdmem.store.git.history import LEASED
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.derived_files import derived_paths
from mdmem.store.write.edits import Edit
from mdmem.store.write.pending.backups import backups_on
from mdmem.store.write.save_ids import delivered, has_entry, ids_in, save_id, trailer


class LostSaveReader:
    """Adds to `losses` what `tip` lacks of mdmem's own saves."""

    def __init__(self, repo: Repo, tip: Snapshot, losses: Losses, *, parked: bool = False) -> None:
        self._repo, self._tip, self._losses = repo, tip, losses
        self._only_from_runs = parked
        self._config = tip.config_or_default()
        self._added_ids: set[str] = set()

    def read_rewound(self, branch: Branch) -> None:
        """Reads what left the home branch with one of its former tips."""
        old, new = self._repo.snapshot(branch.fork), self._repo.snapshot(branch.commit)
        self._add_own_entries(branch, old, new)
        for edit in self._edits(old, new):
            if not self._was_kept(new, edit.path, since=branch.fork):
                based = edit if branch.fork else self._with_base(branch, edit)
                self._add_edit(LostEdit(branch, based, was_locked=False))

    def read_backups(self, branches: Sequence[Branch]) -> None:
        """Reads the saves that were copied to `branches`. One save can be on several."""
        repo, by_name = self._repo, {each.name: each for each in branches}
        heads = {each.name: each.commit for each in branches}
        backups = backups_on(repo, heads, self._tip.commit) if self._tip.commit else []
        saves: dict[str, tuple[Branch, str]] = {}
        for name, commits in sorted(backups, key=lambda each: by_name[each.branch].time):
            for commit in commits:
                saves.setdefault(save_id(repo, commit), (by_name[name], commit))
        known = {*saves, *delivered(repo, self._tip.commit)} if saves else set()
        for key, (branch, commit) in saves.items():
            carried = ids_in(repo.objects.content(commit).decode("utf-8", "replace")) - {key}
            if carried and carried <= known:  # It is a rescue, whose edits must not be made twice.
                self._losses.save_ids.append(key)
                continue
            old, new = repo.snapshot(repo.resolve(commit + "^")), repo.snapshot(commit)
            if self._only_from_runs and (path := changed_as_owner(self._config, old, new)):
                self._losses.left.append(LeftBehind(path, branch.name, OWNERS_SAVE))
                continue
            known |= carried
            was_locked = bool(trailer(repo, commit, LEASED))
            self._add_own_entries(branch, old, new)
            for edit in self._edits(old, new):
                is_state = self._config.kind_of(edit.path) == "state"
                self._add_edit(LostEdit(branch, edit, was_locked and is_state))
            changes = new.changes_since(old)
            if all(now and (self._config.is_memory(p) or is_own_log(p)) for p, _, now in changes):
                self._losses.save_ids.append(key)

    def _edits(self, old: Snapshot, new: Snapshot) -> Iterator[Edit]:
        """Gives the files that were rewritten between two commits. None is ever deleted again."""
        derived, gone = derived_paths(self._tip), Tombstones(self._tip)
        for path, _, now in new.changes_since(old):
            is_rewritten = self._config.kind_of(path) not in (None, "log", "source")
            is_rewritten = is_rewritten and path_id(path) not in gone.files
            if now and is_rewritten and not path.startswith(OWN_LOGS) and path not in derived:
                yield Edit(path, old.read(path), new.read(path))

    def _add_edit(self, lost: LostEdit) -> None:
        losses, path = self._losses, lost.edit.path
        if not self._config.is_memory(path):
            losses.rules.append(path)
        elif path not in losses.files:  # Each change is listed once.
            losses.edits.append(lost)
            losses.left = [e for e in losses.left if (e.path, e.source) != (path, lost.branch.name)]

    def _was_kept(self, version: Snapshot, path: str, since: str | None) -> bool:
        """Tells whether the rewritten history has had a version of a file, after `since`."""
        if not (node := version.node(path)):
            return False
        options = ("-1", "--no-show-signature", "--format=%H", f"--find-object={node.oid}")
        commits = f"{since}..{self._tip.commit}" if since else f"{self._tip.commit}"
        return node == self._tip.node(path) or bool(
            self._repo.git("log", *options, commits, "--", f":(literal){path}")
        )

    def _with_base(self, branch: Branch, edit: Edit) -> Edit:
        """Finds what an edit started from, where no commit is shared, as in a shallow clone."""
        oldest = self._repo.snapshot(self._repo.oldest(branch.commit)[0])
        is_shared = self._was_kept(oldest, edit.path, since=None)
        return replace(edit, before=oldest.read(edit.path)) if is_shared else edit

    def _add_own_entries(self, branch: Branch, old: Snapshot, new: Snapshot) -> None:
        """Adds the entries that `new` has gained in mdmem's own logs, such as the ledger."""
        tip, seen = self._tip, set(self._added_ids)
        for path in (p for p, _, now in new.changes_since(old) if now and is_own_log(p)):
            log = self._config.log_of(path)
            seen |= {record.entry.id for each in (old, tip) for record in each.log(log).records}
            for record in new.log(path).oldest_first:
                entry = record.entry
                if self._only_from_runs and says_undelivered(log, entry):
                    continue
                if entry.id not in seen and not has_entry(self._repo, tip, log, entry.id):
                    seen.add(entry.id)
                    self._added_ids.add(entry.id)
                    day = entry.date or branch.time.date()
                    draft = draft_of(record, day)
                    self._losses.entries.append(
                        LostAddition(log, branch.name, Addition(draft, record))
                    )
