"""Checks the edits of a save together, and takes back those that would do damage."""

from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from pathlib import Path

from mdmem.config.model import CONFIG, is_markdown
from mdmem.document.conflict import Conflict
from mdmem.document.damage.detect import Damage
from mdmem.document.encoding import decode
from mdmem.store.files.base import FileSet, WithConfig, as_text
from mdmem.store.git.history import RUN
from mdmem.store.write.half_moves import Versions, half_moves
from mdmem.store.write.name_clashes import name_clashes
from mdmem.store.write.report import Refusal
from mdmem.store.write.transaction import Transaction

_BY_HAND = ". The owner can make this change all the same, with `git commit`"
_BudgetCheck = Callable[[FileSet, FileSet, Collection[str], bool], Mapping[str, str]]


def keep_sound(
    transaction: Transaction,
    edits: Versions,
    earlier: Mapping[str, bytes | None],
    root: Path | None,
) -> None:
    """Takes edits back until the rest are sound. `earlier` has the files as they were before."""

    def take_back(path: str) -> None:
        if path in transaction.config.state_in_logs and transaction.tip.node(path):
            from mdmem.store.write.state_in_logs import with_state_of

            before = earlier.get(path) or transaction.tip.read(path)
            transaction.put(path, with_state_of(transaction, path, before))  # Its entries stay.
            return
        del transaction.files[path]
        if path in earlier:
            transaction.files[path] = earlier[path]
        report.wrote.discard(path)
        report.conflicts[:] = [each for each in report.conflicts if each[0] != path]

    report, kind_of = transaction.report, transaction.config.kind_of
    changed = {path for path in edits if path in transaction.files}
    if transaction.policy.is_rebase:  # No one is there to mend it, so it is kept as a conflict.
        notes = [
            p for p in changed if kind_of(p) == "data" or (is_markdown(p) and kind_of(p) != "log")
        ]
        too_large, clashing = _over_budget(transaction, changed), _clashes(transaction, notes)
        places = dict.fromkeys(too_large, "too large for the budget, once merged")
        places |= dict.fromkeys(clashing, "named like another file, but for its case")
        for path, where in places.items():
            if decode(edits[path][1] or b""):
                take_back(path)
                set_aside(transaction, path, *edits[path], where)
        return
    while True:  # Taking one edit back can leave another as half of a move.
        if found := _over_budget(transaction, changed):
            code = "over-budget"
        elif found := _clashes(transaction, changed):
            code = "name-clash"
        elif found := half_moves(transaction, edits, changed, root):
            code = "half-move"
        else:
            return
        for path, damage in found.items():
            take_back(path)
            changed.remove(path)
            refuse_damage(transaction, path, damage, code)


def refuse_damage(transaction: Transaction, path: str, damage: Damage, code: str) -> None:
    """Keeps an edit out, and notes it for the repair turn."""
    reason = damage.reason
    # A run can't commit by hand, and a commit that is over the budget would stop the next run.
    if RUN not in transaction.trailers and code != "over-budget":
        reason += _BY_HAND
    transaction.report.refused.append(Refusal(path, reason, code))
    transaction.report.repairable[path] = damage.lost


def set_aside(
    transaction: Transaction, path: str, before: bytes | None, after: bytes | None, where: str
) -> None:
    """Keeps an edit as a conflict over the whole file."""
    base, ours, theirs = (
        as_text(path, data).text for data in (before, after, transaction.read(path))
    )
    transaction.report.conflicts.append((path, Conflict(where, base, ours, theirs)))
    if transaction.config.kind_of(path) == "data":  # If it is encrypted, so must the conflict be.
        transaction.put(path, transaction.read(path))


def _clashes(transaction: Transaction, paths: Collection[str]) -> dict[str, Damage]:
    tip, files = transaction.tip, transaction.files
    new = [path for path in paths if files[path] is not None and not tip.node(path)]
    removed = [path for path, data in files.items() if data is None]
    found = name_clashes(tip, transaction.config, new, removed)
    return {path: Damage(reason) for path, reason in found.items()}


def _over_budget(transaction: Transaction, changed: Collection[str]) -> dict[str, Damage]:
    kinds = ("state", "rules") if transaction.checks_size_of_rules else ("state",)
    config = transaction.config
    if not (
        state := [p for p in changed if config.kind_of(p) in kinds or p in config.state_in_logs]
    ):
        return {}
    # The one call from the store up to a higher layer, which alone knows what a run reads. Were the
    # check passed in, a caller could forget it, and a rebase, which has no caller, would lack it.
    # The module is named in a string because it is heavy, and only edits to state need it.
    check: _BudgetCheck = import_module("mdmem.run.budget").over_budget
    before, after = transaction.in_scope, _AfterCommit(transaction)
    found = check(before, after, state, RUN in transaction.trailers)
    return {path: Damage(reason) for path, reason in found.items()}


class _AfterCommit(WithConfig):
    """Reads the memory as the commit would have it."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, tip, files = transaction, transaction.in_scope, transaction.files
        every = {**tip.fingerprints(), **dict.fromkeys(files, "")}
        kept = {path: mark for path, mark in every.items() if files.get(path, b"") is not None}
        # A pending commit's own config may be behind that of the tip that it is moved onto.
        is_behind = transaction.policy.is_rebase and CONFIG not in files
        super().__init__(tip, tip.config_or_default() if is_behind else transaction.config, kept)

    def read(self, path: str) -> bytes | None:
        return self._transaction.read(path)
