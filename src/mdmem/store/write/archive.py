"""Rolls logs over: their oldest entries move to dated files under `archive/`, beside them."""

import posixpath
from collections.abc import Iterator
from urllib.parse import quote

from mdmem.config.model import FORGOTTEN, INBOX, ROLLOVER, archive_folder, is_own_log
from mdmem.store.files.base import as_text
from mdmem.store.write.conflicts import CONFLICTS
from mdmem.store.write.policy import is_blocked
from mdmem.store.write.transaction import Transaction


def roll_over_logs(transaction: Transaction, everything: bool = False) -> list[str]:
    """Rolls over the changed logs that are past their size, or all. Gives the new files."""
    past = list(logs_past_their_size(transaction, everything))
    return [file for path, size in past for file in _roll_over(transaction, path, size)]


def logs_past_their_size(
    transaction: Transaction, everything: bool = False
) -> Iterator[tuple[str, int]]:
    config = transaction.config
    for path in transaction.tip.paths() if everything else transaction.files:
        size = config.rollover or (ROLLOVER if everything or is_own_log(path) else None)
        if not size or config.kind_of(path) != "log" or config.log_of(path) != path:
            continue
        if path not in (CONFLICTS, FORGOTTEN, INBOX) and len(transaction.read(path) or b"") > size:
            yield path, size


def _roll_over(transaction: Transaction, path: str, size: int) -> list[str]:
    from mdmem.document.log.rollover import roll_over

    stored, folder = as_text(path, transaction.read(path)), archive_folder(path)
    existing = transaction.tip.archives(path)
    parts = int(posixpath.basename(existing[-1])[:6]) if existing else 0
    relative = posixpath.relpath(folder, posixpath.dirname(path) or ".")
    log = transaction.tip.log(path, stored.text)
    if len(log.records) < 2:
        return []
    rolled = roll_over(log, size, parts, f"[the archive]({quote(relative)}/)")
    if rolled is None or is_blocked(transaction.tip, f"{folder}/file"):
        note = f"{path} is past its size, but could not be split between its entries."
        transaction.note(note, "not-rolled-over")
        return []
    files = {
        f"{folder}/{number:06}-{date or 'undated'}.md": stored.encode(text)
        for number, (date, text) in enumerate(rolled.archives, start=parts + 1)
    }
    if not is_own_log(path) and (rule := transaction.tip.ignoring_rule(next(iter(files), folder))):
        note = f"{path} is past its size, but stays whole: git ignores {folder}/ ({rule})."
        transaction.note(note, "not-rolled-over")
        return []
    transaction.files.update({**files, path: stored.encode(rolled.live)})
    for file, part in zip(files, rolled.parts, strict=True):
        transaction.note_entries(file, part)
    return list(files)
