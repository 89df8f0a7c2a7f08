"""Lets a run whose agent is in this process wait, at its end, for the calls that are under way."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from mdmem.errors import MdmemError

ENDED = "The run has ended, so its memory is closed."
IS_COUNTED = ContextVar("is_counted", default=False)
"""Whether the code in hand is part of a call that was counted before it got a thread."""

_GRACE = 120  # Seconds. An `edit` block that is never left must not hold the run for ever.
_open: dict[Path, "OpenCalls"] = {}


class OpenCalls:
    """Counts the calls on one run's workspace."""

    def __init__(self) -> None:
        self._count, self._is_closing = 0, False
        self._changed = threading.Condition()

    def begin(self) -> None:
        with self._changed:
            if self._is_closing and not IS_COUNTED.get():
                raise MdmemError(ENDED, code="run-ended")
            self._count += 1

    def end(self) -> None:
        with self._changed:
            self._count -= 1
            self._changed.notify_all()

    def close(self) -> None:
        """Refuses new calls, and waits for those that are under way."""
        with self._changed:
            self._is_closing = True
            self._changed.wait_for(lambda: not self._count, _GRACE)


@contextmanager
def counting_calls(workspace: Path) -> Iterator[OpenCalls]:
    """Counts the calls on `workspace` for as long as the block lasts."""
    calls = _open[workspace] = OpenCalls()
    try:
        yield calls
    finally:
        del _open[workspace]


def begin_call(folder: Path | None) -> Callable[[], None]:
    """Counts a call, if `folder` is such a workspace. Gives the function that ends the call."""
    if not (calls := folder and _open.get(folder)):
        return lambda: None
    calls.begin()
    return calls.end
