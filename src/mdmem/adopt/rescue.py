"""`rescue`: lists the memory that was lost, and adds it to the home branch."""

import datetime as dt
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from mdmem.adopt.losses import Finder, Left, Loss, Losses, LostFile
from mdmem.adopt.proposal import as_if_adopted
from mdmem.document.log import parse_log
from mdmem.document.placing import place
from mdmem.errors import UndeliveredError, UsageError
from mdmem.store.branches import Branch, unmerged_branches
from mdmem.store.config import CONFIG
from mdmem.store.files import Assumed, Files, as_text
from mdmem.store.home import Home
from mdmem.store.pending import latest
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Stage
from mdmem.store.write import save
from mdmem.system import replace_file

_FIRST_BATCH = 10


@dataclass(frozen=True, slots=True)
class Rescued:
    path: str
    source: str
    """Its branch, or the commit that trimmed it."""
    date: dt.date
    title: str
    text: str
    form: str
    """`entry`, `amendment` for a change to an entry that is there, or `file`."""


@dataclass(frozen=True, slots=True)
class Rescue:
    entries: list[Rescued]
    left: list[Left]
    branches: int
    """How many were read."""
    commit: str | None = None


def rescue(home: Home, apply: bool, history: bool, progress: Callable[[str], None]) -> Rescue:
    with home.impatiently():
        home.fetch()
    (tip := latest(home)).check_format()
    if not tip.commit:
        raise UsageError(f"{home.name} has no commit yet, so there is nothing to rescue.")
    if home.obstacle:
        home.warnings.append(f"Branches are read as this clone last saw them: {home.obstacle}.")
    if home.repo.is_shallow:
        home.warnings.append(
            "This clone is shallow. `git fetch --unshallow` lets it see all history."
        )
    memory, branches = _with_config(home, tip), _side_branches(home, tip.commit)
    finder = Finder(home.repo, tip, memory, progress)
    finder.read_branches(branches)
    if history:
        finder.read_history([tip.commit, *(each.commit for each in branches)])
    found = finder.losses()
    if not apply or not (found.entries or found.files):
        return _report(found, len(branches))

    def plan(stage: Stage) -> Losses:
        now = found if stage.tip is tip else finder.losses(Assumed(stage.tip, memory.config))
        stage_losses(stage, now)
        stage.message = _message(now)
        return now

    saved = save(home, plan)
    for path, file in saved.value.files.items():
        if file.is_log and memory.config.kind_of(path) != "log" and tip.node(CONFIG):
            home.warnings.append(f'{path} looks like a log. Add "{path}" = "log" to {CONFIG}.')
    done = _report(saved.value, len(branches), saved.commit)
    if saved.undelivered:
        raise UndeliveredError(saved.undelivered, done)
    return done


def stranded_branches(home: Home, tip: Snapshot) -> list[str]:
    """The latest of those that `rescue` would take something from, oldest first."""
    if not tip.commit or not (branches := _side_branches(home, tip.commit, quietly=True)):
        return []
    # A branch that had nothing to give is not read again, until it or the config changes.
    file, config = home.repo.private / "rescued", tip.node(CONFIG)
    empty = [config.oid if config else "none"]
    with suppress(OSError, ValueError):
        empty = kept if (kept := file.read_text("ascii").split())[:1] == empty else empty
    unread = [each for each in branches if each.commit not in empty]
    finder = Finder(home.repo, tip, _with_config(home, tip), lambda line: None)
    size = _FIRST_BATCH
    while batch := unread[-size:]:
        finder.read_branches(batch)
        if sources := {each.source for each in _report(finder.losses(), 0).entries}:
            return [each.name for each in batch if each.name in sources]
        empty += [each.commit for each in batch]
        unread, size = unread[:-size], size * 4
    with suppress(OSError):
        replace_file(file, "\n".join(empty).encode())
    return []


def stage_losses(stage: Stage, losses: Losses) -> None:
    stage.rolls_over = False
    for path, file in losses.files.items():
        stage.put(path, file.data)
    for path, group in groupby(losses.entries, key=lambda each: each.path):
        stored = as_text(path, stage.read(path))
        stage.put(path, stored.encode(place(stage.log(path), [each.addition for each in group])))


def _with_config(home: Home, tip: Snapshot) -> Files:
    return tip if tip.node(CONFIG) else as_if_adopted(tip, home.repo.private)


def _side_branches(home: Home, tip: str, quietly: bool = False) -> list[Branch]:
    """A person's own commits on the home branch are theirs to push, and would come twice."""
    branches = unmerged_branches(home, tip)
    if not quietly and any(each.name == home.branch for each in branches):
        home.warnings.append(
            f"Your {home.branch} has commits that {home.name} lacks, and they are not rescued. "
            "Run `git pull --rebase`, then `git push`."
        )
    return [each for each in branches if each.name not in (home.branch, home.name)]


def _report(losses: Losses, branches: int, commit: str | None = None) -> Rescue:
    files = (each for path, file in losses.files.items() for each in _in_file(path, file))
    found = sorted([*map(_rescued, losses.entries), *files], key=lambda each: each.date)
    order = {source: n for n, source in enumerate(dict.fromkeys(each.source for each in found))}
    return Rescue(sorted(found, key=lambda each: order[each.source]), losses.left, branches, commit)


def _in_file(path: str, file: LostFile) -> list[Rescued]:
    source, day = file.branch.name, file.branch.time.date()
    text = as_text(path, file.data).text if file.is_log else ""
    entries = parse_log(path, text, lambda _: day).entries()
    found = [
        Rescued(path, source, each.date or day, each.title, each.text, "entry") for each in entries
    ]
    return found or [Rescued(path, source, day, "", "", "file")]


def _rescued(loss: Loss) -> Rescued:
    draft, original = loss.addition.draft, loss.addition.original
    title = original.entry.title if original else draft.title or draft.body.partition("\n")[0][:80]
    text = original.entry.text if original else draft.body
    form = "amendment" if draft.marker.amends else "entry"
    return Rescued(loss.path, loss.source, draft.date, title, text, form)


def _message(losses: Losses) -> str:
    found = _report(losses, 0).entries
    sources = Counter(each.source for each in found)
    listing = "\n".join(f"- {source}: {count}" for source, count in sources.items())
    return (
        f"Rescue {len(found)} lost "
        f"{'entry' if len(found) == 1 else 'entries'}\n\nFrom:\n\n{listing}"
    )
