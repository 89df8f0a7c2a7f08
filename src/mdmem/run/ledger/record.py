"""Words what mdmem knows that a run did, as opposed to what its agent says."""

from dataclasses import replace

from mdmem.document.encoding import decode
from mdmem.errors import listed
from mdmem.run.inbox.items import EXPIRED, read_inbox
from mdmem.run.ledger.entries import Run
from mdmem.run.packs.base import packs_of
from mdmem.store.files.base import WithChanges
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.transaction import Transaction

_LISTED = 30
_BYPASSED = "A git commit changed {} while the run was open. If it was not yours, revert it."


def with_record(run: Run, transaction: Transaction, base: Snapshot) -> tuple[Run, bool]:
    """Adds a run's record, from its last save, and tells whether any of it waits for the owner.

    `base` is the memory that the run read.
    """
    config, after = transaction.config, WithChanges(transaction.tip, transaction.files)
    items = [each for each in read_inbox(after) if each.run == run.id and each.state != EXPIRED]
    state = [path for path in run.wrote if config.has_state(path)]
    changes = [f"{path} ({_size_of_change(base.read(path), after.read(path))})" for path in state]
    bypassed = listed(transaction.report.bypassed)
    effects = [each for pack in packs_of(config) for each in pack.effects(transaction.tip, run.id)]
    lines = [
        *([_BYPASSED.format(bypassed)] if bypassed else []),
        *(each.sentence for each in effects),
        *(each.summary for each in items),
        *([f"Changed {', '.join(changes)}."] if changes else []),
    ]
    more = [f"And {len(lines) - _LISTED} more."] if lines[_LISTED:] else []
    run = replace(run, record=(*lines[:_LISTED], *more), asked=tuple(each.id for each in items))
    return run, bool(bypassed or items) or any(each.needs_owner for each in effects)


def _size_of_change(before: bytes | None, after: bytes | None) -> str:
    texts = (decoded.text if (decoded := decode(each or b"")) else "" for each in (before, after))
    old, new = ({line.strip() for line in text.split("\n")} - {""} for text in texts)
    return f"+{len(new - old)} -{len(old - new)} lines"
