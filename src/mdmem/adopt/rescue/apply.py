"""Lists the memory that was lost, for `rescue` and `status`, and adds it to the home branch."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby

from mdmem.adopt.rescue.branches import rewound_branches, side_branches
from mdmem.adopt.rescue.find import LossFinder
from mdmem.adopt.rescue.losses import LeftBehind, Losses, LostAddition, LostFile
from mdmem.adopt.rescue.lost_encryption import lost_encryption, restore_encryption
from mdmem.adopt.rescue.parked import with_parked_saves
from mdmem.config.model import CONFIG
from mdmem.document.log.parse import parse_log
from mdmem.document.rescue.reinsert import reinsert
from mdmem.errors import UndeliveredError, UsageError
from mdmem.store.branch import rewinds
from mdmem.store.branch.home import HomeBranch
from mdmem.store.branch.unmerged import Branch
from mdmem.store.files.base import as_text
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.edits import apply_edits
from mdmem.store.write.pending.queue import latest
from mdmem.store.write.policy import NEVER, WritePolicy
from mdmem.store.write.save import save
from mdmem.store.write.save_ids import SAVE
from mdmem.store.write.transaction import Transaction
from mdmem.system import write_cache

_FIRST_BATCH = 10


@dataclass(frozen=True, slots=True)
class RescuedEntry:
    """Describes one thing that `rescue` brings back."""

    path: str
    source: str
    """Its branch, or the commit that trimmed it."""
    date: dt.date
    title: str
    text: str
    form: str
    """`entry`, `amendment` for a change to an entry that is there, or `file`."""


@dataclass(frozen=True, slots=True)
class RescueResult:
    """Says what `rescue` found, and the commit in which it restored that, if it did."""

    entries: list[RescuedEntry]
    left: list[LeftBehind]
    branches: int
    """How many were read."""
    commit: str | None = None


def rescue(home: HomeBranch, apply: bool, history: bool, parked: bool = False) -> RescueResult:
    """Finds what the home branch lacks, and with `apply` adds it in one commit.

    With `parked` it reads only the branches on which saves wait, and needs no person's judgement.
    """
    if parked and history:
        raise UsageError("Give `--parked` or `--history`, not both.", code="bad-arguments")
    with home.fail_fast():
        home.fetch()
    (tip := latest(home)).check_format()
    if not tip.commit:
        message = f"{home.name} has no commit yet, so there is nothing to rescue."
        raise UsageError(message, code="no-commit")
    if home.fetch_error:
        home.reporter.warn(f"Branches are read as this clone last saw them: {home.fetch_error}.")
    if home.repo.is_shallow and not parked:
        advice = "`git fetch --unshallow` lets it see all history."
        home.reporter.warn(f"This clone is shallow. {advice}")
    rewound = [] if parked else rewound_branches(home, tip.commit)
    if lost_encryption(home.repo, tip, rewound):
        if apply:
            tip = restore_encryption(home, rewound)
        else:
            home.reporter.warn(
                "The rewind took the memory's encryption too. `--apply` restores that first, "
                "and then the files that are left for lack of it."
            )
    assert tip.commit
    branches = side_branches(home, tip.commit, quietly=parked)
    if parked:
        branches = with_parked_saves(home.repo, tip.commit, branches)
    finder = LossFinder(home.repo, tip, home.reporter.progress, parked=parked)
    finder.read_branches(branches, rewound)
    if history:
        finder.read_history([tip.commit, *(each.commit for each in branches)])
    first = finder.losses()
    if not apply or not (first.entries or first.files or first.edits):
        if apply:
            _settle_rewinds(home, rewound)
        return RescueResult(_listing(first), first.left, len(branches))

    def plan(transaction: Transaction) -> Losses:
        is_same_tip = transaction.tip is tip
        return _restore(transaction, first if is_same_tip else finder.losses(transaction.tip))

    saved = save(home, plan, WritePolicy(read_at=NEVER))
    if saved.commit or not saved.undelivered:
        _settle_rewinds(home, rewound)
    for path in saved.report.conflicted_paths:
        home.reporter.warn(f"{path} has changed since. `mdmem status` shows the conflict.")
    for path, file in saved.value.files.items():
        if file.is_log and tip.node(CONFIG) and tip.config.kind_of(path) != "log":
            home.reporter.warn(f'{path} looks like a log. Add "{path}" = "log" to {CONFIG}.')
    result = RescueResult(_listing(saved.value), saved.value.left, len(branches), saved.commit)
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered, result)
    return result


def left_by_rewinds(home: HomeBranch, tip: Snapshot) -> Counter[str]:
    """Counts each file's changes that left the home branch, and are not rescued or given up."""
    if not (rewound := rewound_branches(home, tip.commit)):
        return Counter()
    finder = LossFinder(home.repo, tip)
    finder.read_branches([], rewound)
    losses = finder.losses()
    return Counter([*(each.path for each in _listing(losses)), *losses.rules])


def accept_rewinds(home: HomeBranch) -> Counter[str]:
    """Records that what left the home branch was meant to go. Counts the changes to each file."""
    home.fetch()
    tip = latest(home)
    if not (rewound := rewound_branches(home, tip.commit)):
        message = f"This clone has seen nothing leave {home.name} that is not dealt with."
        raise UsageError(message, code="no-rewind")
    left = left_by_rewinds(home, tip)
    _settle_rewinds(home, rewound)
    return left


def stranded_branches(home: HomeBranch, tip: Snapshot) -> list[str]:
    """Names the latest branches that `rescue` would take something from, oldest first."""
    if not tip.commit or not (branches := side_branches(home, tip.commit, quietly=True)):
        return []
    # A branch that had nothing to give is not read again, until it or the config changes.
    file, config = home.repo.state_dir / "rescued", tip.node(CONFIG)
    empty = [config.oid if config else "none"]
    with suppress(OSError, ValueError):
        empty = kept if (kept := file.read_text("ascii").split())[:1] == empty else empty
    unread = [each for each in branches if each.commit not in empty]
    finder, size = LossFinder(home.repo, tip), _FIRST_BATCH
    while batch := unread[-size:]:
        finder.read_branches(batch)
        if sources := {each.source for each in _listing(finder.losses())}:
            return [each.name for each in batch if each.name in sources]
        empty += [each.commit for each in batch]
        unread, size = unread[:-size], size * 4
    write_cache(file, "\n".join(empty).encode())
    return []


def _restore(transaction: Transaction, losses: Losses) -> Losses:
    """Puts the losses in a transaction. Gives them back, with each refused edit as left behind."""
    transaction.rolls_over = False
    for path, file in losses.files.items():
        transaction.put(path, file.data)
    for path, group in groupby(losses.entries, key=lambda each: each.path):
        stored = as_text(path, transaction.read(path))
        text = reinsert(transaction.log(path), [each.addition for each in group])
        transaction.put(path, stored.encode(text))
    restored = replace(losses, edits=[], left=list(losses.left))
    for lost in losses.edits:
        path, refused = lost.edit.path, len(transaction.report.refused)
        has_met_another = lost.was_locked and transaction.read(path) != lost.edit.before
        apply_edits(transaction, [lost.edit], unlocked=[path] if has_met_another else [])
        if refusals := transaction.report.refused[refused:]:
            restored.left.append(LeftBehind(path, lost.branch.name, refusals[0].reason))
        else:
            restored.edits.append(lost)
    save_ids = [] if transaction.report.refused else losses.save_ids
    transaction.message = _commit_message(_listing(restored), save_ids)
    return restored


def _commit_message(entries: list[RescuedEntry], save_ids: list[str]) -> str:
    sources = Counter(each.source for each in entries)
    subject = f"Rescue {len(entries)} lost {'entry' if len(entries) == 1 else 'entries'}"
    body = "\n".join(f"- {source}: {count}" for source, count in sources.items())
    return f"{subject}\n\nFrom:\n\n{body}\n" + "".join(f"\n{SAVE}: {each}" for each in save_ids)


def _settle_rewinds(home: HomeBranch, rewound: Sequence[Branch]) -> None:
    if rewound:
        with home.repo.write_lock():
            rewinds.settle(home.repo, (each.commit for each in rewound))
            home.refresh_checkout()


def _listing(losses: Losses) -> list[RescuedEntry]:
    """Lists what would be restored, by source and then by date."""
    files = (each for path, file in losses.files.items() for each in _entries_in(path, file))
    edited = dict.fromkeys(_whole_file(each.edit.path, each.branch) for each in losses.edits)
    found = sorted([*map(_entry_of, losses.entries), *files, *edited], key=lambda each: each.date)
    order = {source: n for n, source in enumerate(dict.fromkeys(each.source for each in found))}
    return sorted(found, key=lambda each: order[each.source])


def _entries_in(path: str, file: LostFile) -> Iterator[RescuedEntry]:
    source, day = file.branch.name, file.branch.time.date()
    text = as_text(path, file.data).text if file.is_log else ""
    if not (entries := parse_log(path, text, lambda _: day).entries()):
        yield _whole_file(path, file.branch)
    for each in entries:
        yield RescuedEntry(path, source, each.date or day, each.title, each.text, "entry")


def _whole_file(path: str, branch: Branch) -> RescuedEntry:
    return RescuedEntry(path, branch.name, branch.time.date(), "", "", "file")


def _entry_of(lost: LostAddition) -> RescuedEntry:
    draft, original = lost.addition.draft, lost.addition.original
    title = original.entry.title if original else draft.title or draft.body.partition("\n")[0][:80]
    text = original.entry.text if original else draft.body
    form = "amendment" if draft.marker.amends else "entry"
    return RescuedEntry(lost.path, lost.source, draft.date, title, text, form)
