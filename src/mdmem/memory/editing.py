"""Reads, changes and saves one file under its lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mdmem.document.encoding import Decoded
from mdmem.errors import MdmemError, UsageError, require_text
from mdmem.memory.access import access
from mdmem.run.recovery import is_unrecovered
from mdmem.store.files.base import as_text
from mdmem.store.git.history import LEASED
from mdmem.store.locks.lock_set import LockSet
from mdmem.store.locks.owner import LockOwner
from mdmem.store.write.edits import Edit, apply_edits
from mdmem.store.write.policy import WritePolicy, refusal_to_rewrite
from mdmem.store.write.save import sync
from mdmem.store.write.transaction import Transaction, new_id


@dataclass(slots=True)
class OpenFile:
    """Holds the text of a file that is being edited. One that does not exist yet is empty."""

    text: str


@contextmanager
def edit(folder: Path, given: str | os.PathLike[str], wait: float) -> Iterator[OpenFile]:
    """Locks a file, yields its latest text, and saves any change to that."""
    failure = None
    with access(folder, in_scope=True) as opened:
        home, run, path = opened.home, opened.run, opened.path(given)
        opened.recover()
        if run and run.is_proposed(path):  # The run's last save makes a proposal of it.
            stored = as_text(path, run.source.read(path))
            file = OpenFile(stored.text)
            yield file
            run.source.write(path, _as_stored(file, stored))
            return
        shared = run and path in run.state.locks
        locks = LockSet(
            home, LockOwner.here(new_id(), "an edit from Python"), [] if shared else [path]
        )
        try:
            locks.acquire(wait, partial(is_unrecovered, home))
            if locks.note:
                home.reporter.warn(locks.note)
            memory = sync(home, is_fetched=locks.is_fetched).snapshot
            policy = run.policy() if run else WritePolicy(scope=opened.scope)
            if refusal := refusal_to_rewrite(memory, memory.config, policy, path):
                raise UsageError(f"Can't edit {path}: {refusal.reason}.", code=refusal.code)
            before = memory.read(path)
            stored = as_text(path, before)
            file = OpenFile(stored.text)
            try:
                yield file
            except OSError as error:  # The caller's own, which must not be reported as ours.
                failure = error
            if not failure and file.text != stored.text:

                def plan(transaction: Transaction) -> None:
                    change = Edit(path, before, _as_stored(file, stored), is_fresh=True)
                    is_state = transaction.config.kind_of(path) == "state"
                    held = run.locks if run and shared else locks
                    is_unleased = is_state and home.remote and path not in held.leased
                    apply_edits(
                        transaction,
                        [change],
                        locks.lost_for_save(),
                        unleased=[path] if is_unleased else [],
                    )
                    locks.release_with_save()
                    if is_state or locks.leased:
                        transaction.trailers[LEASED] = "yes"
                    if transaction.report.refused:
                        raise MdmemError(
                            f"{path} was not saved: {transaction.report.refused[-1].reason}."
                        )

                saved = opened.save(plan, [path])
                opened.delivered(saved, None)
                if saved.report.conflicts:
                    raise MdmemError(
                        f"The edit to {path} met another writer's, which stays. Yours is saved as "
                        "a conflict: see `mdmem status`.",
                        code="conflict",
                    )
        finally:
            locks.release()
    if failure:
        raise failure


def _as_stored(file: OpenFile, stored: Decoded) -> bytes:
    require_text(file.text, "The file's text")
    return stored.encode(file.text)
