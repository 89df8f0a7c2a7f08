"""Forgets entries and files: shows what goes, saves the tombstone, and says what is left."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TypeVar

from mdmem.config.model import CONFIG, FORGOTTEN, INBOX, LEDGER, OWN_LOGS, is_own_log
from mdmem.config.scope import is_inside
from mdmem.document.encoding import decode
from mdmem.document.entry import MARKER, Entry, Marker, normalize_whitespace
from mdmem.document.log.format import Draft
from mdmem.errors import MdmemError, UndeliveredError, UsageError, counted, did_you_mean
from mdmem.forgetting.local_copies import drop_local_copies
from mdmem.forgetting.purge import purge_commands
from mdmem.recall.search.find import find
from mdmem.store.branch.home import HomeBranch
from mdmem.store.changes.views import CheckoutView
from mdmem.store.files.base import WithChanges
from mdmem.store.files.folder import read_file
from mdmem.store.files.tombstones import PREAMBLE, Tombstone, Tombstones, content_id, path_id
from mdmem.store.git.history import FORGETS
from mdmem.store.git.repo import Repo
from mdmem.store.git.scoped import within
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.conflicts import CONFLICTS
from mdmem.store.write.erase import (
    Erasure,
    Excerpt,
    Remains,
    erase_entries,
    has_text,
    placed_entries,
    remains_of,
)
from mdmem.store.write.forgotten import apply_tombstones, recover
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.policy import WritePolicy
from mdmem.store.write.save import save
from mdmem.store.write.transaction import Transaction, new_id

T = TypeVar("T", Entry, Excerpt)

_IDS_A_TOMBSTONE = 50_000  # It is an entry, which may hold 1 MB.


@dataclass(frozen=True, slots=True)
class Forgotten:
    """Describes what `forget` takes out, and where the text still is."""

    entries: tuple[Entry, ...]
    files: tuple[str, ...]
    """The files that go whole."""
    claims: tuple[Excerpt, ...]
    quotations: tuple[Excerpt, ...]
    """The lines under `runs/` that are blanked."""
    repeats: tuple[Entry, ...]
    """The other entries that still repeat the text. They stay."""
    other_files: tuple[str, ...] = ()
    """The files in a forgotten folder that are not memory, such as images. They stay."""
    commit: str | None = None
    """None for a dry run, and if all was forgotten already."""
    in_checkout: tuple[str, ...] = ()
    """The files of this working copy that still have it, since they could not follow."""
    purge: str | None = None
    """The shell commands that take it out of git's history, if that still has it."""


@dataclass(frozen=True, slots=True)
class _Targets:
    """Holds what the owner named."""

    entries: list[Entry]
    files: list[str]
    records: list[Entry]
    """The runs and conflicts of the scopes that go whole."""
    earlier: Tombstones
    """Of the targets that are forgotten already."""


def forget(
    home: HomeBranch,
    names: Sequence[str],
    to_path: Callable[[str], str],
    dry_run: bool,
    scope: str | None = None,
) -> Forgotten:
    """Forgets entries with their amendments, files and folders. `to_path` reads a caller's path.

    In a `scope`, only what lies in it can be named, and only that is reported.
    """
    if not names or not all(name.strip(" ./") or (scope and name == ".") for name in names):
        raise UsageError(
            "Nothing was forgotten. Name an entry by its id, or a file or a folder of the memory."
        )
    repo = home.repo
    home.fetch()
    memory = within(latest(home), scope)
    paths = {n: to_path(n) for n in names if re.search(r"[^\w-]", n) or memory.node(to_path(n))}
    targets = _find_targets(home, memory, [n for n in names if n not in paths], [*paths.values()])

    folders = tuple(f"{path}/" for path in paths.values())
    inside = (each for each in memory.paths() if each.startswith(folders))
    other_files = tuple(each for each in inside if not memory.config.is_memory(each))

    def plan(transaction: Transaction) -> tuple[Tombstones, Erasure, Remains] | None:
        if not (new := list(_tombstones_for(transaction.tip, targets))):
            return None
        if transaction.read(FORGOTTEN) is None:
            transaction.put(FORGOTTEN, PREAMBLE.encode())
        for each in new:
            draft = Draft(Marker(each.id), transaction.today, "Forgotten", each.text)
            transaction.add(FORGOTTEN, draft, own=True)
        erasure, remains = apply_tombstones(transaction)
        what = counted(len(erasure.entries), "entry", "entries") if erasure.entries else "a file"
        transaction.message, transaction.trailers[FORGETS] = f"Forget {what}", new[0].id
        return Tombstones(new), erasure, remains

    if dry_run:
        planned = plan(Transaction(repo, memory.whole, WritePolicy()))
        return replace(_describe(planned, scope), other_files=other_files)
    saved = save(home, plan)
    gone = Tombstones([*(saved.value[0].all if saved.value else ()), *targets.earlier.all])
    erasure, remains = saved.value[1:] if saved.value else (Erasure(), None)
    drop_local_copies(home, (gone, remains.wording) if remains else None)
    done = replace(
        _describe(saved.value, scope),
        other_files=other_files,
        commit=saved.commit,
        in_checkout=_in_checkout(repo, gone),
    )
    if saved.undelivered:
        advice = "After that, the same command says how to take it out of git's history."
        raise UndeliveredError(f"{saved.undelivered} {advice}", done)
    memory, every = saved.snapshot, Tombstones(saved.snapshot)
    if not remains:
        repeats = remains_of(recover(repo, memory, gone), memory, gone).repeats
        done = replace(done, repeats=tuple(e for e in repeats if is_inside(e.path, scope)))
    # A rewrite changes the ids that the commands go by, so they have to clear all at once.
    if not remains or len(every.all) > len(gone.all) - len(targets.earlier.all):
        erasure = recover(repo, memory, every)
        remains = remains_of(erasure, memory, every)
    return replace(done, purge=purge_commands(home, memory, erasure, remains.wording))


def _describe(planned: tuple[Tombstones, Erasure, Remains] | None, scope: str | None) -> Forgotten:
    if not planned:
        return Forgotten((), (), (), (), ())
    _, erasure, remains = planned

    def own(found: list[T]) -> tuple[T, ...]:
        return tuple(each for each in found if is_inside(each.path, scope))

    others = (own(erasure.claims), own(erasure.quotations), own(remains.repeats))
    return Forgotten(tuple(erasure.entries), tuple(erasure.deleted), *others)


def _find_targets(
    home: HomeBranch, memory: Snapshot, ids: Sequence[str], paths: Sequence[str]
) -> _Targets:
    """Looks each id and path up, and raises unless every one can be forgotten."""
    if not memory.node(CONFIG):
        message = f"Nothing was forgotten, because {home.name} has no {CONFIG}. Run `mdmem adopt`."
        raise UsageError(message, code="no-config")
    gone, entries, files = Tombstones(memory), list[Entry](), list[str]()
    for entry_id in (each for each in ids if each not in gone.ids):
        entries += _entry_and_parts(home, memory, entry_id)
    records = list[Entry]()
    for path in paths:
        is_scope = path not in memory.nodes and not is_inside(path, OWN_LOGS[:-1])
        own = _records_of(within(memory, path)) if is_scope else []
        records += [each for each in own if each.path != INBOX]
        entries += [each for each in own if each.path == INBOX]
        files += _files(home, memory, path, gone, may_be_empty=bool(own) or path == memory.scope)
    named = {*ids, *(path_id(path) for path in paths)}
    earlier = [each for each in gone.all if not named.isdisjoint([*each.ids, *each.files])]
    return _Targets(entries, files, records, Tombstones(earlier))


def _records_of(scope: Snapshot) -> list[Entry]:
    """Lists a scope's entries in mdmem's own logs."""
    paths = (path for log in (LEDGER, INBOX, CONFLICTS) for path in (*scope.archives(log), log))
    return [each for path in paths for each in scope.log(path).entries() if not each.amends]


def _entry_and_parts(home: HomeBranch, memory: Snapshot, entry_id: str) -> list[Entry]:
    """Finds an entry, or a section with its subsections. A page's title takes none along."""
    cache, progress = home.repo.state_dir, home.reporter.progress
    try:
        found = find(cache, memory, entry_id, progress)
    except MdmemError:
        if memory.scope:
            raise
        unsaved = find(cache, CheckoutView(home), entry_id, progress)
        raise _not_saved(home, f"{entry_id} in {unsaved.path}") from None
    if found.path != INBOX:  # A question or an answer may be the only place of its words.
        _require_memory(memory, found.path)
    entry = next((each for each in found.amendments if each.id == entry_id), found)
    entries = [each for _, each in placed_entries(memory, entry.path, memory.text(entry.path))]
    if entry_id not in {each.id for each in entries}:
        raise UsageError(
            f"Nothing was forgotten: {entry_id} is text between the entries of {entry.path}. "
            "Delete it with an editor and commit that with git, or forget the whole file.",
            code="not-an-entry",
        )
    if memory.config.kind_of(entry.path) == "log" or _level(entry) < 2:
        return [entry]
    later = (each for each in entries if each.line > entry.line)
    return [entry, *takewhile(lambda each: _level(each) > _level(entry), later)]


def _level(section: Entry) -> int:
    return len(section.text) - len(section.text.lstrip("#"))


def _files(
    home: HomeBranch, memory: Snapshot, path: str, gone: Tombstones, *, may_be_empty: bool
) -> list[str]:
    """Lists a file with its archive, or the memory files of a folder."""
    config, every = memory.config, memory.paths()
    if path in every:
        _require_memory(memory, path)
    inside = (each for each in every if each.startswith(f"{path}/"))
    logs = {path, *filter(config.is_memory, inside)}
    found = [each for each in every if each in logs or config.log_of(each) in logs]
    if found or may_be_empty or path_id(path) in gone.files:
        return found
    if (home.repo.root / path).exists() and config.is_memory(path):
        raise _not_saved(home, path)
    advice = did_you_mean(path, filter(config.is_memory, every))
    raise UsageError(f"Nothing was forgotten: the memory has no {path}. {advice}", code="not-found")


def _require_memory(memory: Snapshot, path: str) -> None:
    if is_own_log(path):
        advice = "Forget the entry that it quotes, and the quotation is blanked"
        raise UsageError(
            f"Nothing was forgotten: {path} is mdmem's record. {advice}.", code="own-log"
        )
    if not memory.config.is_memory(path):
        advice = "Change it with an editor, and commit that with git"
        raise UsageError(
            f"Nothing was forgotten: {path} is not memory. {advice}.", code="not-memory"
        )


def _not_saved(home: HomeBranch, what: str) -> UsageError:
    return UsageError(
        f"Nothing was forgotten: {what} is only in this checkout, and not on {home.name}. "
        "Delete it there.",
        code="not-saved",
    )


def _tombstones_for(memory: Snapshot, targets: _Targets) -> Iterator[Tombstone]:
    """Names all that goes with the targets in this version of the memory."""
    files = [path for path in targets.files if memory.read(path) is not None]
    binary = [path for path in files if not decode(memory.read(path) or b"")]
    logs = {memory.config.log_of(path) for path in (*files, *(e.path for e in targets.entries))}
    entries = [each for log in sorted(logs) for each in _entries_to_go(memory, log, targets)]
    ids = [*(each.id for each in entries), *(content_id(memory.read(p) or b"") for p in binary)]
    ids += [each.id for each in targets.records]
    places = sorted(map(path_id, {*logs, *files, *(each.path for each in entries)}))
    for start in range(0, max(len(ids), bool(files)), _IDS_A_TOMBSTONE):
        part = ids[start : start + _IDS_A_TOMBSTONE]
        yield Tombstone(new_id(), memory.commit or "", part, places, sorted(map(path_id, files)))


def _entries_to_go(memory: Snapshot, log: str, targets: _Targets) -> list[Entry]:
    """Lists the targets in one file and its archive, with their amendments and identical ones."""
    named = [each for each in targets.entries if memory.config.log_of(each.path) == log]
    ids, is_log = {each.id for each in named}, memory.config.kind_of(log) == "log"
    # Identical entries are told apart only by their order, so one would take the other's id.
    texts = {normalize_whitespace(each.text) for each in named}
    found = []
    for path in (*memory.archives(log), log):  # An amendment comes after its entry, or beside it.
        text, is_whole = memory.text_if_any(path) or "", path in targets.files
        has_ids = any(not ids.isdisjoint(each.groups()[:2]) for each in MARKER.finditer(text))
        if is_whole or has_ids or any(map(normalize_whitespace(text).__contains__, texts)):
            entries = [each for _, each in placed_entries(memory, path, text)]
            ids.update(e.id for e in entries if is_whole and (is_log or has_text(e)))
            ids.update(e.id for e in entries if normalize_whitespace(e.text) in texts)
            found += [each for each in entries if each.id in ids or each.amends in ids]
    return found


def _in_checkout(repo: Repo, gone: Tombstones) -> tuple[str, ...]:
    """Lists the files of the working copy that still have forgotten entries."""
    head = repo.head()
    paths = [path for path in head.paths() if path_id(path) in gone.places]
    on_disk = WithChanges(head, {path: read_file(repo.root, path) for path in paths})
    return tuple(sorted(erase_entries(on_disk, gone, paths).files))
