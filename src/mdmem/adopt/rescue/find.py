"""Finds the memory that is only on unmerged branches, or only in history."""

import os
import time
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import TypeVar

from mdmem import clock
from mdmem.adopt.proposal import as_if_adopted, propose
from mdmem.adopt.rescue.branches import created_on
from mdmem.adopt.rescue.data_rows import LostRows
from mdmem.adopt.rescue.history import LogHistory, is_forgotten
from mdmem.adopt.rescue.losses import NOT_MEMORY, LeftBehind, Losses, LostAddition, LostFile
from mdmem.adopt.rescue.lost_saves import LostSaveReader
from mdmem.adopt.rescue.versions import latest_versions
from mdmem.adopt.survey import as_reason
from mdmem.config.model import CONFIG, OWN_LOGS, Config, Kind, is_markdown
from mdmem.config.parse import parse_config
from mdmem.document.conflict import has_conflict_markers
from mdmem.document.data_formats import in_words, new_fault
from mdmem.document.dates.parse import date_in_name
from mdmem.document.encoding import decode
from mdmem.document.entry import normalize_whitespace
from mdmem.document.log.append_only import is_too_large
from mdmem.document.rescue.lost_entries import LostEntry, added_by, removed_by
from mdmem.document.rescue.restore import Restorer
from mdmem.redaction.data import redact_data
from mdmem.redaction.redact import redact, secrets_in
from mdmem.reporting import Progress, silent
from mdmem.store.branch.unmerged import Branch, renames
from mdmem.store.files.base import ContentError, WithConfig, WithExtraFiles, as_text
from mdmem.store.files.tombstones import Tombstones, path_id
from mdmem.store.git import history
from mdmem.store.git.objects import TreeEntry
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.policy import is_blocked

T = TypeVar("T")


class LossFinder:
    """Reads branches and history once, and then tells what `tip`, or a newer tip, lacks of them."""

    def __init__(
        self, repo: Repo, tip: Snapshot, progress: Progress = silent, *, parked: bool = False
    ) -> None:
        memory = tip if tip.node(CONFIG) else as_if_adopted(tip, repo.state_dir)
        self._repo, self._tip, self._memory, self._progress = repo, tip, memory, progress
        self._parked = parked
        self._secrets = tuple(secrets_in(os.environ, memory.config))
        self._redact = partial(redact, secrets=self._secrets)
        self._rows = LostRows(repo, tip, self._secrets)
        self._log_history = cache(partial(LogHistory, repo, memory))
        self._renames = cache(partial(renames, repo, new=tip.commit or ""))
        self._contains = cache(repo.contains)
        self._corrected = cache(self._corrected_in)
        self._branches: dict[str, Branch] = {}
        self._lost_entries: dict[str, list[tuple[str, LostEntry]]] = {}
        self._gone = Tombstones(tip)
        self._side: list[Branch] = []
        self._rewound: list[Branch] = []
        self._found = Losses()

    def read_branches(self, side: Sequence[Branch], rewound: Sequence[Branch] = ()) -> None:
        """Notes what was changed on side branches, and on the home branch's former tips."""
        self._side += side
        self._rewound += rewound
        branches = [*side, *rewound]
        # Branches with one fork go together, so that its files are read once.
        forks = {each.fork: place for place, each in reversed(list(enumerate(branches)))}
        commits: dict[str, Branch] = {}
        for branch in sorted(branches, key=lambda each: forks[each.fork]):
            commits.setdefault(branch.commit, branch)
        self._branches |= {each.name: each for each in branches}
        self._guessed = cache(self._guess)
        for branch in self._with_progress(list(commits.values()), "branches"):
            base = self._repo.snapshot(branch.fork)
            for path, was, now in self._repo.snapshot(branch.commit).changes_since(base):
                if now and not path.startswith(OWN_LOGS):
                    try:
                        reason = self._read_change(branch, path, was, now)
                    except ContentError as error:
                        reason = as_reason(error, path)
                    if reason:
                        self._found.left.append(LeftBehind(path, branch.name, reason))

    def read_history(self, commits: Sequence[str]) -> None:
        """Notes the entries that `commits` and their ancestors trimmed from logs."""
        config, by_log = self._memory.config, dict[str, list[history.Revision]]()
        for each in history.revisions(self._repo, commits, [".md", ".markdown"]):
            if config.is_memory(each.path) and config.kind_of(each.path) == "log":
                by_log.setdefault(config.log_of(each.path), []).append(each)
        for path in self._with_progress(sorted(by_log), "logs' histories"):
            if self._memory.read(path) is None or self._memory.text_if_any(path) is not None:
                for revision, change in self._log_history(path).rewrites(by_log[path]):
                    source = f"trimmed in {revision.commit[:9]}"
                    self._note(path, source, removed_by(change, revision.day))

    def losses(self, newer_tip: Snapshot | None = None) -> Losses:
        """Tells what the tip lacks of all that was read, mdmem's own lost saves included."""
        latest = WithConfig(newer_tip, self._memory.config) if newer_tip else self._memory
        files = {p: each for p, each in self._found.files.items() if latest.read(p) is None}
        found = Losses([], files, list(self._found.left))
        seeded = WithExtraFiles(latest, {path: each.data for path, each in files.items()})
        for path in sorted(self._lost_entries):
            is_stale = newer_tip or path in files
            past = LogHistory(self._repo, seeded, path) if is_stale else self._log_history(path)
            self._add_entries(found, path, past)
        saves = LostSaveReader(self._repo, newer_tip or self._tip, found, parked=self._parked)
        for branch in self._rewound:
            saves.read_rewound(branch)
        saves.read_backups(self._side)
        self._rows.add_to(found, seeded)
        found.entries.sort(key=lambda each: each.path)
        return found

    def _add_entries(self, found: Losses, path: str, past: LogHistory) -> None:
        """Adds the entries that were noted for one log, less those that it has in some form."""
        was_corrected, today = partial(self._was_corrected, path), clock.now().date()
        restorer = Restorer(past.log, past.known_content(), today, self._redact, was_corrected)
        gone = self._gone
        noted = [each for each in self._lost_entries[path] if not is_forgotten(each[1], path, gone)]
        lost = latest_versions(noted, self._branches, self._contains)
        longest_first = sorted(enumerate(lost), key=lambda each: -len(each[1][1].text))
        additions = {index: restorer.addition_for(entry) for index, (_, entry) in longest_first}
        for index, (source, _) in enumerate(lost):
            if (addition := additions[index]) and is_too_large(addition.draft):
                found.left.append(LeftBehind(path, source, "an entry may hold 1 MB"))
            elif addition:
                found.entries.append(LostAddition(path, source, addition))

    def _read_change(
        self, branch: Branch, path: str, was: TreeEntry | None, now: TreeEntry
    ) -> str | None:
        """Notes what a branch did to one file. Gives the reason if some of that is left behind."""
        config, tip, there = self._memory.config, self._tip, path
        if was and branch.fork and not tip.node(path):
            path = self._renames(branch.fork).get(path, path)
        # A log that is as home has it can still show that an earlier branch's entry was edited.
        if now == tip.node(path) and config.kind_of(path) != "log":
            return None
        if not config.is_memory(path):
            return "rules" if config.kind_of(path) else NOT_MEMORY
        if not now.is_file or is_blocked(tip, path):
            return "it is a link or a submodule, here or there"
        if reason := tip.why_not_stored(path):
            return reason
        if self._repo.snapshot(branch.commit).cipher_of(there) and not tip.cipher_of(path):
            return "that branch encrypts it, and the home branch does not"
        kind = config.kind_of(path) if was else self._kind_of_new(path)
        is_new = not (was or tip.node(path))
        if not was and (live := self._rotated_from(branch, path)):
            return self._read_log(branch, live, there, dated_only=True)
        if kind == "log":
            if is_new and config.log_of(path) == path:
                self._read_new_file(branch, path, now, is_log=True)
            reason = self._read_log(branch, config.log_of(path), there)
            return None if now == tip.node(path) else reason
        if kind == "data" and path == there and branch not in self._rewound:
            self._rows.read(branch, path)
        if is_new and kind != "state":
            return self._read_new_file(branch, path, now, is_log=False)
        if kind == "data":
            return "another version of a data file"
        reason = "stale state" if kind == "state" else f"another version of a {kind}"
        if self._grew_as_a_log(branch, path, there):
            reason += ", with new dated entries. If it is a log, give it that kind"
        return reason

    def _read_log(
        self, branch: Branch, path: str, there: str, dated_only: bool = False
    ) -> str | None:
        """Notes what a branch added to the log `path`, in its file `there`."""
        past, day = self._log_history(path), date_in_name(path) or branch.time.date()
        before, after = past.version(branch.fork, there), past.version(branch.commit, there)
        lost, reason = added_by(past.change(before, after, day), day)
        dated = (each for each in lost if each.record and each.record.span.written)
        self._note(path, branch.name, list(dated) if dated_only else lost)
        return reason

    def _read_new_file(
        self, branch: Branch, path: str, node: TreeEntry, is_log: bool
    ) -> str | None:
        """Notes a file that only branches have, in its newest version."""
        if node in self._tip.nodes.values():
            return None  # It was renamed.
        is_gone = path_id(path) in self._gone.files
        if is_gone or history.first_commit_with(self._repo, self._tip.commit or "", path):
            return "the home branch has deleted it"
        data = self._repo.snapshot(branch.commit).read_blob(path, node.oid)
        if (decoded := decode(data)) and has_conflict_markers(decoded.text):
            return "it holds conflict markers"
        if self._memory.config.kind_of(path) == "data":
            stored = as_text(path, data)
            text = redact_data(path, stored.text, self._secrets)
            if fault := new_fault(path, "", text):
                return f"it is {in_words(path, fault)}"
            data = stored.encode(text)
        elif decoded:
            data = decoded.encode(self._redact(decoded.text))
        elif is_log:
            return None
        file = LostFile(branch, data, is_log)
        other = self._found.files.setdefault(path, file)
        if other.data != data:
            was = other.branch
            is_newer = branch.time > was.time or self._contains(branch.commit, was.commit)
            older, self._found.files[path] = (was, file) if is_newer else (branch, other)
            if not is_log:
                reason = "an older version of a new file"
                self._found.left.append(LeftBehind(path, older.name, reason))
        return None

    def _kind_of_new(self, path: str) -> Kind | None:
        """Guesses the kind of a file that the config was written without, as `adopt` would."""
        config = self._memory.config
        if config.kind_of(path) != "page" or path in config.files:
            return config.kind_of(path)
        guess = self._guessed().kind_of(path)
        return guess if guess in ("log", "state") else "page"

    def _guess(self) -> Config:
        branches = sorted(self._branches.values(), key=lambda each: each.time)
        everything = WithExtraFiles(self._memory, created_on(self._repo, self._tip, branches))
        return parse_config(propose(everything).text.encode())

    def _rotated_from(self, branch: Branch, path: str) -> str | None:
        """Finds the log that still has the old entries which a branch has moved to `path`."""
        if "archiv" not in path.lower() or not is_markdown(path) or self._tip.node(path):
            return None
        text = decode(self._repo.snapshot(branch.commit).read(path) or b"")
        records = self._memory.log(path, text.text if text else "").records
        moved = [normalize_whitespace(each.entry.text) for each in records if each.span.written]
        for log in (p for p, kind in self._memory.config.files.items() if kind == "log" and moved):
            live = normalize_whitespace(self._memory.text_if_any(log) or "")
            if any(each in live for each in moved[:20]):
                return log
        return None

    def _grew_as_a_log(self, branch: Branch, path: str, there: str) -> bool:
        past = self._log_history(path) if is_markdown(path) else None
        if not past or not (before := past.version(branch.fork, there)):
            return False
        after = past.version(branch.commit, there)
        entries = past.change(before, after, branch.time.date()).entries
        is_dated = any(e.span.written and e.span.head.shape == "heading" for e in entries.added)
        return is_dated and not entries.removed and not entries.edited

    def _note(self, path: str, source: str, lost: list[LostEntry]) -> None:
        if lost:
            self._lost_entries.setdefault(path, []).extend((source, each) for each in lost)

    def _was_corrected(self, path: str, text: str) -> bool:
        return normalize_whitespace(text) in self._corrected(path)

    def _corrected_in(self, path: str) -> set[str]:
        """Collects the old texts of the entries that the home branch's commits have edited."""
        revisions = history.revisions(self._repo, [self._tip.commit or ""], [path])
        changes = self._log_history(path).rewrites(
            [each for each in revisions if each.path == path]
        )
        return {
            normalize_whitespace(old.entry.text)
            for _, change in changes
            for old, new in change.entries.edited
            if len(new.entry.text) * 2 >= len(old.entry.text)
        }

    def _with_progress(self, items: list[T], what: str) -> Iterator[T]:
        shown = time.monotonic() - 0.5
        for done, item in enumerate(items):
            if time.monotonic() - shown > 1 or (not done and len(items) >= 50):
                self._progress(f"reading {what}: {done:,} of {len(items):,}")
                shown = time.monotonic()
            yield item
