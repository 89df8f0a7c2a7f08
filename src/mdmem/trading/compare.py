"""Replays two revisions of the strategy and the lessons on the same days, with all else equal."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mdmem.config.lessons import is_lessons_file
from mdmem.errors import UsageError
from mdmem.paths import matches
from mdmem.slots.timetable import read_timetable
from mdmem.store.git.snapshot import Snapshot
from mdmem.trading.open import open_memory
from mdmem.trading.replay import Replay, ReplayRequest, replay
from mdmem.trading.settings import TradingSettings


@dataclass(frozen=True, slots=True)
class Compared:
    """Holds one side of a comparison."""

    revision: str
    commit: str
    replay: Replay


def compare(
    folder: Path,
    revisions: tuple[str, str],
    request: ReplayRequest,
    into: Path | None,
    on_start: Callable[[str], None],
) -> list[Compared]:
    with open_memory(folder) as (memory, settings):
        memory.access.require_owner("start a replay")
        repo, now, sides = memory.home.repo, memory.latest(), []
        for revision in revisions:
            commit = None if revision.startswith("-") else repo.resolve(revision)
            if not commit or not (then := repo.snapshot(commit)).node(settings.strategy):
                raise UsageError(
                    f"{revision[:80]!r} is no git revision that has {settings.strategy}. "
                    f"`git log --oneline -- {settings.strategy}` lists some.",
                    code="bad-arguments",
                )
            sides.append((revision, commit, _strategy_and_lessons(then, now, settings)))
        into = into or repo.root.with_name(f"{repo.root.name}-compare-{request.first}")
    if sides[0][2] == sides[1][2]:
        on_start("Both have the same strategy and lessons, so any difference is chance.")
    results = []
    for letter, (revision, commit, changes) in zip("ab", sides, strict=True):
        on_start(f"Replaying {revision}.")
        done = replay(folder, request, into / f"{letter}-{commit[:9]}", changes)
        results.append(Compared(revision, commit, done))
    return results


def _strategy_and_lessons(
    then: Snapshot, now: Snapshot, settings: TradingSettings
) -> dict[str, bytes | None]:
    """Gives those files as they were, whole, with the pages that are consolidated from lessons."""
    routines = read_timetable(now).routines
    pages = [path for each in routines if each.consolidates for path in each.writes or ()]

    def is_compared(path: str) -> bool:
        is_lessons = is_lessons_file(now.config, now.config.log_of(path)) or matches(path, pages)
        return path == settings.strategy or (is_lessons and now.config.is_memory(path))

    return {path: then.read(path) for path in {*then.paths(), *now.paths()} if is_compared(path)}
