"""Collects the files of the next commit, and adds entries to its logs."""

import datetime as dt
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from mdmem import clock
from mdmem.config.model import CONFIG, FORGOTTEN
from mdmem.document.conflict import Conflict
from mdmem.document.encoding import replace_invalid
from mdmem.document.entry import ID_LENGTH, Entry, Marker, derive_id
from mdmem.document.fields.lines import fields_in
from mdmem.document.log.append_only import amendment, is_too_large
from mdmem.document.log.format import Draft, LogFormat
from mdmem.document.log.insert import Addition, insert
from mdmem.document.log.parse import Log
from mdmem.errors import UsageError, listed
from mdmem.redaction.redact import redact, secrets_in
from mdmem.store.files.base import FILE_LIMIT, ContentError, as_text, too_large
from mdmem.store.files.tombstones import Tombstones
from mdmem.store.git.encryption import cipher_of
from mdmem.store.git.history import RUN
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.git.tree_writer import write_tree
from mdmem.store.write.archive_ids import archive_with
from mdmem.store.write.conflicts import CONFLICTS, conflict_id, describe_conflict
from mdmem.store.write.policy import WritePolicy, refusal_to_append
from mdmem.store.write.report import Report
from mdmem.store.write.save_ids import SAVE

TOO_LARGE = "an entry may hold 1 MB, and one is larger. Save its text as a page, and log its name"


def new_id() -> str:
    return os.urandom(ID_LENGTH // 2).hex()


def key_id(log: str, key: str) -> str:
    """Gives the id of the entry that has a key."""
    return derive_id("key", log, key)


class Transaction:
    """Collects the file changes for one commit.

    `save` builds a new one for each try, so code that fills it must be safe to run twice.
    """

    def __init__(self, repo: Repo, tip: Snapshot, policy: WritePolicy) -> None:
        self._repo = repo
        self.cache = repo.state_dir
        self._markers = repo.state_dir / "markers"
        self.tip = self._stored = tip
        repo.rules.reread_checkout()
        if repo.prefix and policy.config is None and not tip.node(CONFIG):
            raise UsageError(
                f"Nothing was saved, because the home branch lacks {repo.prefix}{CONFIG}. If this "
                f"memory belongs in {repo.top}, commit and push its folder with git. If not, run "
                "`git init` and `mdmem adopt` in it.",
                code="no-config",
            )
        self.config = tip.config if policy.config is None else policy.config
        here = () if policy.is_rebase else secrets_in(os.environ, self.config)
        self.policy = replace(policy, secrets=tuple({*policy.secrets, *here}))
        self.files: dict[str, bytes | None] = {}
        self.modes: dict[str, str] = {}
        """For a changed file that is a link or a program, or is no longer one."""
        self.source: Snapshot | None = None
        """The earlier save that the changed files are copied from, if they are."""
        self.rolls_over = True
        """False for a commit that promises to move no line."""
        self.checks_size_of_rules = False
        """True for a note or a proposal, whose writer does not see what the rules take."""
        self.tombstones = Tombstones(tip)
        self.has_applied_tombstones = False
        self.only_added: set[str] = set()
        """The changed logs to which only `add` has added, which looks at the tombstones."""
        self._entries: dict[str, tuple[bytes | None, dict[str, Entry]]] = {}
        """For `find_entry`: each file's entries by id, with the bytes that they were read from."""
        self._last_found = ""
        """The file that `find_entry` tries first, since a batch's entries lie side by side."""
        self.report = Report()
        self.message = ""
        self.trailers = dict(policy.trailers)
        self.today = clock.now(self.config.timezone).date()

    @cached_property
    def in_scope(self) -> Snapshot:
        """Gives as much of the tip as the writer may see."""
        return within(self.tip, self.policy.scope)

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.tip.read(path)

    def log(self, path: str) -> Log:
        return self.tip.log(path, as_text(path, self.read(path)).text)

    def find_entry(self, log: str, entry_id: str) -> Entry | None:
        """Finds an entry that mdmem wrote, wherever in the log or its archive it is now."""
        candidates = chain([self._last_found, log], reversed(self.files))
        for path in (each for each in candidates if each == log or self.config.log_of(each) == log):
            data = self.read(path)
            if path not in self._entries or self._entries[path][0] is not data:
                self._entries[path] = data, {each.id: each for each in self.log(path).entries()}
            if found := self._entries[path][1].get(entry_id):
                self._last_found = path
                return replace(found, path=path)
        archive = archive_with(self.tip, log, entry_id, self._markers)
        return _entry_in(self.tip.log(archive), entry_id) if archive else None

    def note_entries(self, path: str, parsed: Log) -> None:
        """Spares `find_entry` a second parse of a file that is staged."""
        entries = {each.id: each for each in parsed.entries()}
        self._entries[path] = self.files[path], entries

    @property
    def meets_tombstones(self) -> bool:
        """Tells whether it changes files of a memory in which something is forgotten."""
        return bool(self.files and (FORGOTTEN in self.files or self.tip.node(FORGOTTEN)))

    def subject(self, text: str) -> str:
        """Redacts and shortens a user's text, for a commit's first line."""
        line = " ".join(redact(replace_invalid(text), self.policy.secrets).split())
        return line if len(line) <= 60 else line[:59] + "…"

    def append(
        self,
        path: str,
        text: str,
        title: str = "",
        key: str | None = None,
        *,
        own: bool = False,
        date: dt.date | None = None,
        fields: Mapping[str, str] | None = None,
    ) -> str:
        """Adds an entry, unless one has its key, and gives its id. `own` marks mdmem's own logs."""
        entry_id = new_id() if key is None else key_id(path, key)
        if key is None or not self.is_archived(path, entry_id):
            draft = Draft(Marker(entry_id), date or self.today, title, text, fields or {})
            self.add(path, draft, own=own, is_late=draft.date < self.today)
        return entry_id

    def is_archived(self, log: str, entry_id: str) -> bool:
        return bool(archive_with(self.tip, log, entry_id, self._markers))

    def amend(self, entry: Entry, text: str, *, own: bool = False) -> str:
        """Adds an amendment, and gives its id."""
        draft = amendment(entry, new_id(), self.today, text)
        if entry.path == CONFLICTS:  # Anyone may settle a conflict.
            _check_size(draft)
            draft = draft._replace(body=self.redacted(CONFLICTS, draft.body))
        self.add(self.config.log_of(entry.path), draft, own=own or entry.path == CONFLICTS)
        return draft.marker.id

    def add(
        self,
        path: str,
        draft: Draft,
        *,
        own: bool = False,
        style: LogFormat | None = None,
        is_late: bool = False,
    ) -> None:
        """Adds a draft to a log, unless the log has its id. By default it takes the log's style.

        An `own` entry is one of mdmem's records. Redacting it whole could spoil its fields, so its
        writer redacts the free text in it. One that `is_late` goes by its date, and not last.
        """
        self.add_all(path, [Addition(draft, is_late=is_late)], own=own, style=style)

    def add_all(
        self,
        path: str,
        additions: Sequence[Addition],
        *,
        own: bool = False,
        style: LogFormat | None = None,
    ) -> set[int]:
        """Adds several drafts to a log at the cost of one. Gives the places of those it added."""
        if not own:
            self._check_additions(path, additions)
        stored = as_text(path, self.read(path))
        log = self.tip.log(path, stored.text)
        known, new = {record.entry.id for record in log.records}, {}
        for place, addition in enumerate(additions):
            draft = addition.draft
            if not own and not self.tombstones.ids.isdisjoint(draft.marker[:2]):
                self.note(
                    f"{path}: an entry that the owner had forgotten was left out.", "forgotten"
                )
            elif draft.marker.id not in known:
                known.add(draft.marker.id)
                new[place] = addition._replace(draft=self._safe(path, draft, own))
        if not new:
            return set()
        is_only_added = path not in self.files or path in self.only_added
        self.put(path, stored.encode(insert(log, list(new.values()), style)))
        self.only_added.update([path] if is_only_added else [])
        if not own:
            self.report.wrote.add(path)
            self.note_unreadable_fields(path, [each.draft for each in new.values()], log.day_first)
        return set(new)

    def _check_additions(self, path: str, additions: Sequence[Addition]) -> None:
        if refusal := refusal_to_append(self.tip, self.config, self.policy, path):
            raise UsageError(f"Can't add to {path}: {refusal.reason}.", code=refusal.code)
        for draft in (each.draft for each in additions):
            if not draft.body.strip():
                raise UsageError(
                    "The entry has no text. Give some, or `-` to read it from stdin.",
                    code="empty-entry",
                )
            _check_size(draft)

    def _safe(self, path: str, draft: Draft, own: bool) -> Draft:
        def safe(text: str) -> str:
            return (
                replace_invalid(text)
                if own or not text
                else self.redacted(path, replace_invalid(text))
            )

        fields = {name: safe(value) for name, value in draft.fields.items()}
        return draft._replace(title=safe(draft.title), body=safe(draft.body), fields=fields)

    def note_unreadable_fields(
        self, path: str, drafts: list[Draft], day_first: bool | None
    ) -> None:
        """Tells the writer of each new line, such as `Due:`, that will have no effect."""
        for draft in (each for each in drafts if ":" in each.body and not each.marker.status):
            lines = fields_in(f"\n{draft.body}", draft.date, day_first=day_first)
            has_due = "due" in (*draft.fields, *(each.name for each in lines))
            for line in (e for e in lines if e.problem and (has_due or e.name != "every")):
                entry_id = draft.marker.amends or draft.marker.id
                advice = f'Give the right line with `mdmem amend {entry_id} "TEXT"`.'
                self.note(f"{path}: {line.problem} {advice}", "bad-field")

    def write_tree(self) -> str:
        """Stores the changed files, and gives the tree that has them."""
        self._stored = write_tree(
            self._repo.objects, self.tip, self.config, self.files, self.modes, self.source
        )
        return self._stored.tree or ""

    @property
    def is_encrypted(self) -> bool:
        """Tells whether the tree last written has encrypted memory, or has just lost it."""
        return bool(cipher_of(self._stored, self.config, self.files))

    def without_words(self, message: str) -> str:
        """Replaces a message by the changed files' names, and the ids of the saves in it."""
        saves = (line for line in message.splitlines() if re.fullmatch(rf"{SAVE}: \w+", line))
        return "\n".join([f"Update {listed(sorted(self.files))}\n", *saves]).rstrip()

    def commit_message(self) -> str:
        """Builds the commit's whole message, with its trailers."""
        # Git reads trailers from the last paragraph alone, so a user's message can't forge ours.
        trailers = {"Mdmem-Format": str(self.config.format), **self.trailers}
        lines = "".join(f"{key}: {' '.join(value.split())}\n" for key, value in trailers.items())
        message = self.message.strip()
        if not message or self.is_encrypted:  # Git encrypts no message.
            message = self.without_words(message)
        subject, _, body = message.partition("\n\n")
        message = f"{subject}\n\n[skip ci]\n\n{body}".rstrip()  # Some hosts read only the start.
        message = redact(message, self.policy.secrets).replace("\n---", "\n ---")
        return f"{message}\n\n{lines}"

    def record_conflicts(self) -> None:
        """Saves the text that lost each conflict, so that someone can settle it."""
        if not self.report.conflicts:
            return
        stored = as_text(CONFLICTS, self.read(CONFLICTS))
        log = self.tip.log(CONFLICTS, stored.text)
        # The same conflict is recorded once while it is open, and again after it is settled.
        settled = stored.text.count(" amends=")
        recorded, additions = {record.entry.id for record in log.records}, []
        for path, conflict in self.report.conflicts:
            entry_id = conflict_id(path, conflict, settled)
            if entry_id not in recorded:
                recorded.add(entry_id)
                parts = describe_conflict(path, conflict, self.trailers.get(RUN))
                title, text = (self.redacted(CONFLICTS, replace_invalid(each)) for each in parts)
                additions.append(Addition(Draft(Marker(entry_id), self.today, title, text)))
        if additions:
            self.put(CONFLICTS, stored.encode(insert(log, additions)))

    def record_unmerged(self, commit: str) -> None:
        """Records the refusals as conflicts, since no one hears them when a save is rebased."""
        for path, reason in ((each.path, each.reason) for each in self.report.refused):
            ours = f"The version in commit {commit}. It could not be merged: {reason}."
            self.report.conflicts.append((path, Conflict("the whole file", "", ours, "(as it is)")))
        self.record_conflicts()

    def put(self, path: str, data: bytes | None) -> None:
        if data and len(data) > FILE_LIMIT:
            raise too_large(path, len(data))
        self.files[path] = data
        self.only_added.discard(path)

    def redacted(self, path: str, text: str, before: str = "") -> str:
        safe = redact(text, self.policy.secrets, before)
        if safe != text:
            self.note(f"{path}: a secret was redacted.", "redacted")
        return safe

    def note(self, text: str, code: str) -> None:
        """Adds a sentence to the report, once."""
        self.report.notes.setdefault(text, code)


def _entry_in(log: Log, entry_id: str) -> Entry | None:
    return next((entry for entry in log.entries() if entry.id == entry_id), None)


def _check_size(draft: Draft) -> None:
    if is_too_large(draft):
        raise ContentError(f"Nothing was added: {TOO_LARGE}.", code="too-large")
