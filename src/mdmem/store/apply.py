"""Stages a writer's edits to whole files, each as far as its kind allows."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mdmem.document.conflict import Conflict
from mdmem.document.elision import find_elision
from mdmem.document.encoding import BOM, Decoded, decode, decode_revision
from mdmem.document.log import Log
from mdmem.document.merge_properties import settled
from mdmem.document.revision import apply_revision
from mdmem.document.seal import has_conflict_markers
from mdmem.store.config import Kind
from mdmem.store.files import ContentError, as_text
from mdmem.store.keepers import kept_files
from mdmem.store.merge_file import merge_file
from mdmem.store.permissions import refusal_to_rewrite
from mdmem.store.stage import TOO_LARGE, Refusal, Stage, new_id


@dataclass(frozen=True, slots=True)
class Edit:
    """A file as a writer found it and as they left it. None stands for no file."""

    path: str
    before: bytes | None
    after: bytes | None
    is_fresh: bool = False
    """It is certain that no earlier save delivered this edit."""


def apply_edits(
    stage: Stage, edits: Sequence[Edit | Refusal], unlocked: Collection[str] = ()
) -> None:
    """Stages each edit as far as its kind allows. One that is refused stops no other.

    An edit to a file whose lock the writer has lost, one in `unlocked`, is kept as a conflict.
    """
    for edit in edits:
        if isinstance(edit, Refusal):
            stage.report.refused.append(edit)
            continue
        if edit.path in kept_files(stage.config):
            if not stage.writer.is_replay:
                stage.note(f"{edit.path} is kept by mdmem, so it needs no edit.")
            continue
        reason = refusal_to_rewrite(stage.tip, stage.config, stage.writer, edit.path)
        try:
            if edit.path in unlocked and not reason:
                _set_aside(stage, edit, "written after its lock was lost")
                continue
            reason = reason or _rewrite(stage, edit, stage.config.kind_of(edit.path))
        except ContentError as error:
            reason = str(error).removesuffix(".")
        if reason:
            stage.report.refused.append(Refusal(edit.path, reason))


def _rewrite(stage: Stage, edit: Edit, kind: Kind | None) -> str | None:
    """Stages one edit, or gives the reason why not."""
    path, before, after, landed = edit.path, edit.before, edit.after, stage.read(edit.path)
    earlier = decode(before or b"") or Decoded("")
    if after and (new := decode_revision(after, of=earlier)):
        old = earlier.text
        if kind != "log" and has_conflict_markers(new.text) and not has_conflict_markers(old):
            return "it holds git conflict markers. Remove them and save again"
        if kind in ("state", "page") and (reason := _unsound(stage, path, old, new.text)):
            return reason
        after = new.encode(stage.redacted(path, new.text, old))
    if kind == "log":
        return _revise(stage, replace(edit, after=after), landed)
    if after == landed:
        _count(stage, path, before, after)
    elif kind == "source" and (before, landed) != (None, None) and not stage.writer.is_replay:
        return "a source never changes. Add a new file instead"
    elif after is None and kind == "state":
        return "a state file can be rewritten, but not deleted"
    elif landed == before:
        stage.put(path, after)
        _count(stage, path, before, after)
    else:
        return _merge(stage, replace(edit, after=after), kind, landed)
    return None


def _unsound(stage: Stage, path: str, before: str, after: str) -> str | None:
    writer = stage.writer
    if writer.is_replay:
        return None
    if elision := find_elision(before, after):
        stage.report.mendable[path] = elision.replaced
        return (
            f"it has the note {elision.note[-120:]!r} in the place of text, which would be lost. "
            "Write that text out in full, or delete it with no note"
        )
    if reason := writer.vet and writer.vet(stage.tip, before, after):
        stage.report.mendable[path] = ""
    return reason


def _merge(stage: Stage, edit: Edit, kind: Kind | None, landed: bytes | None) -> str | None:
    def landed_stays(conflict: Conflict) -> str:
        if kind == "page" and (both := settled(conflict)):
            return both
        stage.report.conflicts.append((edit.path, conflict))
        return conflict.theirs

    versions = (edit.before or b"", edit.after or b"", landed or b"")
    if edit.after is None or landed is None or (kind == "source" and edit.before is None):
        _set_aside(stage, edit, "the whole file")
    elif (merged := merge_file(edit.path, kind, *versions, landed_stays)) is None:
        return "another writer changed it too, and it is not text that can be merged"
    else:
        stage.put(edit.path, merged)
    _count(stage, edit.path, edit.before, edit.after)
    return None


def _set_aside(stage: Stage, edit: Edit, where: str) -> None:
    versions = (edit.before, edit.after, stage.read(edit.path))
    base, ours, theirs = (as_text(edit.path, data).text for data in versions)
    stage.report.conflicts.append((edit.path, Conflict(where, base, ours, theirs)))


def _revise(stage: Stage, edit: Edit, landed: bytes | None) -> str | None:
    path, stored = edit.path, as_text(edit.path, landed)
    tip = stage.tip.log(path, stored.text)
    base = tip if edit.before == landed else tip.reparse(as_text(path, edit.before).text)
    text = as_text(path, edit.after).text
    archives = partial(_archives_since, stage, base, tip)
    revised = apply_revision(
        base,
        text,
        tip,
        stage.today,
        new_id if edit.is_fresh else None,
        archives,
        stage.writer.is_replay,
    )
    if revised.text != stored.text:
        stage.put(path, stored.encode(revised.text))
    if revised.added:
        stage.report.wrote.add(path)
    if revised.restored:
        stage.note(f"{path} is a log, so the entries that were deleted stay: {revised.restored}.")
    for draft in revised.added:
        if draft.marker.amends and draft.marker.id not in text:
            stage.note(f"{path}: the edit to {draft.marker.amends} is saved as an amendment.")
    if revised.unused_title:
        stage.note(f"{path} keeps its title, and not {revised.unused_title[:200]!r}.")
    return TOO_LARGE if revised.too_large else None


def _count(stage: Stage, path: str, before: bytes | None, after: bytes | None) -> None:
    if differ_in_words(before, after):
        stage.report.wrote.add(path)


def _archives_since(stage: Stage, base: Log, tip: Log, ours: Log) -> list[Log]:
    """The archive files that may hold entries of the writer's copy of a log."""
    parts = min(base.continues.parts, ours.continues.parts)
    paths = stage.tip.archives(tip.path)[parts:] if parts < tip.continues.parts else []
    if not ours.continues.parts:  # It may have been written over: go by its dates.
        dates = (each.entry.date or dt.date.min for each in ours.records)
        oldest = min(dates, default=dt.date.max).isoformat()
        earlier = sum(each[-13:-3] < oldest for each in paths)
        paths = paths[max(min(earlier - 1, base.continues.parts), 0) :]
    return [stage.tip.log(each) for each in paths]


def differ_in_words(before: bytes | None, after: bytes | None) -> bool:
    """Whether two versions of a file differ by more than whitespace."""
    was, now = ((decode(data or b"") or Decoded(repr(data))).text for data in (before, after))
    return "".join(was.lstrip(BOM).split()) != "".join(now.lstrip(BOM).split())
