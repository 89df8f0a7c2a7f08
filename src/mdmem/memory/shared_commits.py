"""Lets the appends that wait in one process share a commit. Each is answered once that is saved."""

import os
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from mdmem.memory.appending import Appended, NewEntry


@dataclass(eq=False)
class _Request:
    new: NewEntry
    result: Appended | None = None


@dataclass
class _Queue:
    waiting: list[_Request] = field(default_factory=list)
    turn: threading.RLock = field(default_factory=threading.RLock)


_queues: WeakValueDictionary[Hashable, _Queue] = WeakValueDictionary()
_guard = threading.Lock()


def append_together(
    place: Hashable, new: NewEntry, save: Callable[[list[NewEntry]], list[Appended]]
) -> Appended:
    """Has `save` add an entry, with those of the other threads that wait for the same `place`."""
    request = _Request(new)
    with _guard:
        queue = _queues.setdefault((os.getpid(), place), _Queue())
        queue.waiting.append(request)
    try:
        with queue.turn:
            with _guard:
                batch = [] if request.result or request not in queue.waiting else queue.waiting[:]
                del queue.waiting[: len(batch)]
            if batch[1:]:
                # One thread's bad entry must fail no other's, so each then tries alone.
                with suppress(Exception):
                    for each, result in zip(batch, save([e.new for e in batch]), strict=True):
                        each.result = result
            return request.result or save([new])[0]
    finally:
        with _guard, suppress(ValueError):  # It was interrupted while it waited.
            queue.waiting.remove(request)
