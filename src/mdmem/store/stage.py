"""Changes on their way into a commit: checked by kind, redacted, and merged onto the tip."""

import datetime as dt
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mdmem import clock
from mdmem.document.conflict import Conflict
from mdmem.document.encoding import BOM, Decoded, decode, decode_revision, readable
from mdmem.document.entry import ID_LENGTH, Entry, Marker, derive_id
from mdmem.document.insert import Addition, insert
from mdmem.document.log import Log
from mdmem.document.revision import amendment, apply_revision, is_too_large
from mdmem.document.seal import has_conflict_markers
from mdmem.document.style import Draft
from mdmem.errors import UsageError
from mdmem.store.config import Kind
from mdmem.store.conflicts import CONFLICTS, describe_conflict
from mdmem.store.files import FILE_LIMIT, ContentError, as_text, too_large
from mdmem.store.markers import archive_with
from mdmem.store.merge_file import merge_file
from mdmem.store.objects import FILE, Node
from mdmem.store.permissions import Writer, refusal_to_append, refusal_to_rewrite
from mdmem.store.repo import Repo
from mdmem.store.secrets import redact
from mdmem.store.snapshot import Snapshot

_TOO_LARGE = "an entry may hold 1 MB, and one is larger. Save its text as a page, and log its name"


@dataclass(frozen=True, slots=True)
class Edit:
    """A file as a writer found it and as they left it. None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    is_fresh: bool = False
    """It is certain that no earlier save delivered this edit."""


class Refusal(NamedTuple):
    """A change that was kept out of the commit."""

    path: str
    reason: str


@dataclass(slots=True)
class Report:
    """What came of the changes that were staged."""

    wrote: set[str] = field(default_factory=set)
    """The files that were changed by more than whitespace."""
    refused: list[Refusal] = field(default_factory=list)
    conflicts: list[tuple[str, Conflict]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def new_id() -> str:
    return os.urandom(ID_LENGTH // 2).hex()


class Stage:
    """The files of the next commit. It is made afresh each time the tip moves."""

    def __init__(self, repo: Repo, tip: Snapshot, writer: Writer) -> None:
        self._repo = repo
        self._markers = repo.private / "markers"
        self.tip = tip
        self.writer = writer
        self.config = tip.config if writer.config is None else writer.config
        self.files: dict[str, bytes | None] = {}
        self.report = Report()
        self.message = ""
        self.trailers = dict(writer.trailers)
        self._today = clock.now(self.config.timezone).date()

    def read(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.tip.read(path)

    def log(self, path: str) -> Log:
        return self.tip.log(path, as_text(path, self.read(path)).text)

    def marked(self, log: str, entry_id: str) -> Entry | None:
        """An entry that mdmem wrote, wherever in the log or its archive it is now."""
        staged = [path for path in self.files if path != log == self.config.log_of(path)]
        for path in (log, *staged):
            if found := _entry_in(self.log(path), entry_id):
                return found
        archive = archive_with(self.tip, log, entry_id, self._markers)
        return _entry_in(self.tip.log(archive), entry_id) if archive else None

    def subject(self, text: str) -> str:
        """A user's text, fit for a commit's first line."""
        line = " ".join(redact(readable(text), self.writer.secrets).split())
        return line if len(line) <= 60 else line[:59] + "…"

    def append(
        self, path: str, text: str, title: str = "", key: str | None = None, *, own: bool = False
    ) -> str:
        """Adds an entry, unless one has its key, and gives its id. `own` marks mdmem's own logs."""
        entry_id = new_id() if key is None else derive_id("key", path, key)
        if key is None or not archive_with(self.tip, path, entry_id, self._markers):
            self.add(path, Draft(Marker(entry_id), self._today, title, text), own=own)
        return entry_id

    def amend(self, entry: Entry, text: str, *, own: bool = False) -> str:
        """Adds an amendment, and gives its id."""
        draft = amendment(entry, new_id(), self._today, text)
        if entry.path == CONFLICTS:  # Anyone may settle a conflict.
            _check_size(draft)
        self.add(self.config.log_of(entry.path), draft, own=own or entry.path == CONFLICTS)
        return draft.marker.id

    def add(self, path: str, draft: Draft, *, own: bool = False) -> None:
        """Adds a draft to a log, unless the log has its id."""
        if not own:
            if reason := refusal_to_append(self.tip, self.config, self.writer, path):
                raise UsageError(f"Can't add to {path}: {reason}.")
            if not draft.body.strip():
                raise UsageError("The entry has no text. Give some, or `-` to read it from stdin.")
            _check_size(draft)
        stored = as_text(path, self.read(path))
        log = self.tip.log(path, stored.text)
        if any(record.entry.id == draft.marker.id for record in log.records):
            return
        title, body = (self._redacted(path, readable(text)) for text in (draft.title, draft.body))
        text = insert(log, [Addition(replace(draft, title=title, body=body))])
        self._put(path, stored.encode(text))
        if not own:
            self.report.wrote.add(path)

    def apply(self, edits: Sequence[Edit | Refusal], unlocked: Collection[str] = ()) -> None:
        """Stages each edit as far as its kind allows. One that is refused stops no other.

        An edit to a file whose lock the writer has lost, one in `unlocked`, is kept as a conflict.
        """
        for edit in edits:
            if isinstance(edit, Refusal):
                self.report.refused.append(edit)
                continue
            reason = refusal_to_rewrite(self.tip, self.config, self.writer, edit.path)
            try:
                if edit.path in unlocked and not reason:
                    self._set_aside(edit, "written after its lock was lost")
                    continue
                reason = reason or self._rewrite(edit, self.config.kind_of(edit.path))
            except ContentError as error:
                reason = str(error).removesuffix(".")
            if reason:
                self.report.refused.append(Refusal(edit.path, reason))

    def write_tree(self) -> str:
        """Stores the staged files, and gives the tree that has them."""
        objects = self._repo.objects
        nodes: dict[str, Node | None] = dict.fromkeys(self.files)
        contents = {path: data for path, data in self.files.items() if data is not None}
        for path, oid in zip(contents, objects.write_blobs([*contents.values()]), strict=True):
            old = self.tip.node(path)
            nodes[path] = Node(old.mode if old else FILE, oid)
        return objects.write_tree(self.tip.tree, nodes)

    def record_conflicts(self) -> None:
        """Saves the text that lost each conflict, so that someone can settle it."""
        for path, conflict in self.report.conflicts:
            # The same conflict is recorded once while it is open, and again after it is settled.
            settled = (self.read(CONFLICTS) or b"").count(b" amends=")
            title, text = describe_conflict(path, conflict, self.trailers.get("Mdmem-Run"))
            self.append(CONFLICTS, text, title, key=repr((path, conflict, settled)), own=True)

    def record_unmerged(self, commit: str) -> None:
        """Saves the refusals too: when a waiting commit is moved, no one is there to hear them."""
        for path, reason in self.report.refused:
            ours = f"The version in commit {commit}. It could not be merged: {reason}."
            self.report.conflicts.append((path, Conflict("the whole file", "", ours, "(as it is)")))
        self.record_conflicts()

    def _rewrite(self, edit: Edit, kind: Kind | None) -> str | None:
        """Stages one edit, or gives the reason why not."""
        path, before, after, landed = edit.path, edit.before, edit.after, self.read(edit.path)
        earlier = decode(before or b"") or Decoded("")
        if after and (new := decode_revision(after, of=earlier)):
            old = earlier.text
            if kind != "log" and has_conflict_markers(new.text) and not has_conflict_markers(old):
                return "it holds git conflict markers. Remove them and save again"
            after = new.encode(self._redacted(path, new.text, old))
        if kind == "log":
            return self._revise(replace(edit, after=after), landed)
        if after == landed:
            self._count(path, before, after)
        elif kind == "source" and (before, landed) != (None, None) and not self.writer.is_replay:
            return "a source never changes. Add a new file instead"
        elif after is None and kind == "state":
            return "a state file can be rewritten, but not deleted"
        elif landed == before:
            self._put(path, after)
            self._count(path, before, after)
        else:
            return self._merge(replace(edit, after=after), kind, landed)
        return None

    def _merge(self, edit: Edit, kind: Kind | None, landed: bytes | None) -> str | None:
        def landed_stays(conflict: Conflict) -> str:
            self.report.conflicts.append((edit.path, conflict))
            return conflict.theirs

        versions = (edit.before or b"", edit.after or b"", landed or b"")
        if edit.after is None or landed is None:
            self._set_aside(edit, "the whole file")
        elif (merged := merge_file(edit.path, kind, *versions, landed_stays)) is None:
            return "another writer changed it too, and it is not text that can be merged"
        else:
            self._put(edit.path, merged)
        self._count(edit.path, edit.before, edit.after)
        return None

    def _set_aside(self, edit: Edit, where: str) -> None:
        versions = (edit.before, edit.after, self.read(edit.path))
        base, ours, theirs = (as_text(edit.path, data).text for data in versions)
        self.report.conflicts.append((edit.path, Conflict(where, base, ours, theirs)))

    def _revise(self, edit: Edit, landed: bytes | None) -> str | None:
        path, stored = edit.path, as_text(edit.path, landed)
        tip = self.tip.log(path, stored.text)
        base = tip if edit.before == landed else tip.reparse(as_text(path, edit.before).text)
        text = as_text(path, edit.after).text

        def archives(ours: Log) -> list[Log]:
            """Those that are newer than the writer's copy, if that shows how old it is."""
            parts = min(base.continues.parts, ours.continues.parts)
            paths = self.tip.archives(path)[parts:] if parts < tip.continues.parts else []
            if not ours.continues.parts:  # It may have been written over: go by its dates.
                oldest = min(
                    (each.entry.date or dt.date.min for each in ours.records), default=dt.date.max
                )
                earlier = sum(each[-13:-3] < oldest.isoformat() for each in paths)
                paths = paths[max(min(earlier - 1, base.continues.parts), 0) :]
            return [self.tip.log(each) for each in paths]

        revised = apply_revision(
            base, text, tip, self._today, new_id if edit.is_fresh else None, archives
        )
        if revised.text != stored.text:
            self._put(path, stored.encode(revised.text))
        if revised.added:
            self.report.wrote.add(path)
        if revised.restored:
            self.note(
                f"{path} is a log, so the entries that were deleted stay: {revised.restored}."
            )
        for draft in revised.added:
            if draft.marker.amends and draft.marker.id not in text:
                self.note(f"{path}: the edit to {draft.marker.amends} is saved as an amendment.")
        if revised.unused_title:
            self.note(f"{path} keeps its title, and not {revised.unused_title[:200]!r}.")
        return _TOO_LARGE if revised.too_large else None

    def _count(self, path: str, before: bytes | None, after: bytes | None) -> None:
        if differ_in_words(before, after):
            self.report.wrote.add(path)

    def _put(self, path: str, data: bytes | None) -> None:
        if data and len(data) > FILE_LIMIT:
            raise too_large(path, len(data))
        self.files[path] = data

    def _redacted(self, path: str, text: str, before: str = "") -> str:
        safe = redact(text, self.writer.secrets, before)
        if safe != text:
            self.note(f"{path}: a secret was redacted.")
        return safe

    def note(self, note: str) -> None:
        if note not in self.report.notes:
            self.report.notes.append(note)


def _entry_in(log: Log, entry_id: str) -> Entry | None:
    return next((entry for entry in log.entries() if entry.id == entry_id), None)


def _check_size(draft: Draft) -> None:
    if is_too_large(draft):
        raise ContentError(f"Nothing was added: {_TOO_LARGE}.")


def differ_in_words(before: bytes | None, after: bytes | None) -> bool:
    """Whether two versions of a file differ by more than whitespace."""
    was, now = ((decode(data or b"") or Decoded(repr(data))).text for data in (before, after))
    return "".join(was.lstrip(BOM).split()) != "".join(now.lstrip(BOM).split())
