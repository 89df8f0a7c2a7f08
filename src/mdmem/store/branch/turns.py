"""Makes a clone that saves without pause leave gaps for the others.

Its next push needs no fetch, and so is always there before that of a clone which has to fetch.
"""

import time
from contextlib import suppress
from typing import NamedTuple

from mdmem.store.git.repo import Repo
from mdmem.system import write_cache

_TURN, _TURN_ALONE = 6, 16  # Saves in a row, if other clones have lately been writing, and if not.
_GAP = 2  # In the times that a push takes. Another clone has to fetch, and then push.
_LONGEST_GAP = 5.0


class _Streak(NamedTuple):
    saves: float = 0
    ended: float = 0
    gap: float = 0
    is_contested: float = 0

    @property
    def rest(self) -> float:
        """Gives the seconds until a gap after the last save would be long enough."""
        return min(self.ended + self.gap - time.time(), self.gap)


def give_way(repo: Repo) -> None:
    streak = _read(repo)
    if streak.saves >= (_TURN if streak.is_contested else _TURN_ALONE):
        time.sleep(max(streak.rest, 0))


def note_save(repo: Repo, push_seconds: float, *, has_lost: bool) -> None:
    """Counts a save that has landed. `has_lost` says that it had to be tried again."""
    streak = _read(repo)
    saves = 1 if has_lost or streak.rest + push_seconds <= 0 else streak.saves + 1
    is_contested = has_lost or (saves > 1 and streak.is_contested)
    values = saves, time.time(), min(_GAP * push_seconds, _LONGEST_GAP), float(is_contested)
    write_cache(repo.state_dir / "streak", " ".join(map(str, values)).encode())


def _read(repo: Repo) -> _Streak:
    with suppress(OSError, ValueError, TypeError):
        return _Streak(*map(float, (repo.state_dir / "streak").read_text("ascii").split()))
    return _Streak()
