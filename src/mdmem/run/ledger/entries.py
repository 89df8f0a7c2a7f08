"""Writes and reads the ledger, a log with one entry for every run.

A later release may add fields and outcomes. Unknown fields are passed over, and outcomes are kept.
"""

import datetime as dt
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from mdmem.config.model import LEDGER
from mdmem.config.scope import is_inside
from mdmem.document.encoding import newline_of, replace_invalid, with_newline
from mdmem.document.entry import Entry, Marker
from mdmem.document.log.escape import as_one_line, clean
from mdmem.document.log.format import Draft
from mdmem.store.git import history
from mdmem.store.git.repo import Repo
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.transaction import Transaction

CLOSED = "market-closed"
"""The reason of a run that is skipped by its calendar."""
VANISHED = "vanished"
"""The reason of a run that another machine has given up for lost."""
UNDELIVERED = "undelivered"
"""The reason of a run whose last save could not reach the home branch."""
CHANGED = "routine-changed"
"""The reason of a run that is skipped because its routine changed while it waited for its locks."""
NOTHING_NEW = "nothing-new"
"""The reason of a run that is skipped because its task is done already."""
IDLE = "idle"
"""The reason of a run that is skipped because its `only_if` or its `precheck` finds no work."""
CAPPED = "spend-cap"
"""The reason of a run that is skipped because the runs have cost all that they may."""
SPENT = "out-of-money"
"""The reason of a run whose agent was stopped when it had spent what the caps left."""
NO_HARNESS = "harness-missing"
PAUSED = "paused"
"""The reason of a self-started run that is skipped because its routine is paused."""
PRECHECK = "precheck-failed"
"""The reason of a run whose precheck crashed or hung."""
SKIP_REASONS = (CLOSED, CHANGED, NOTHING_NEW, IDLE, CAPPED, PAUSED)
UNDO_NOTE = "It was undone on"
"""The start of the note by which alone the first release records an undo, and so a format."""

# What tools generate as a side effect, and generate again when it is gone.
_CACHE = re.compile(
    r"(?:[^:]*/)?(?:(?:__pycache__|node_modules|\.venv|\.cache|\.(?:mypy|pytest|ruff)_cache)[/:]"
    r"|\.DS_Store:)"
)
_FIELD = re.compile(r"(?m)^- ([a-z ]+): (.*?)\r?$")
_LISTS = ("record", "asked", "wrote", "kept_out", "conflicts", "notes", "undone")
_VALUES: dict[str, Callable[[str], object]] = {
    "routine": str,
    "scope": str,
    "outcome": str,
    "reason": str,
    "detail": str,
    "started": dt.datetime.fromisoformat,
    "slot": dt.datetime.fromisoformat,
    "seconds": float,
    "read_seconds": float,
    "act_seconds": float,
    "repair_seconds": float,
    "harness": str,
    "model": str,
    "base": str,
    "prompt_hash": str,
    "context_tokens": int,
    "shown": str,
    "left_out": str,
    "picked": str,
    "given": str,
    "input_tokens": int,
    "output_tokens": int,
    "cost": float,
    "cost_source": str,
    "times": int,
    "latest": dt.datetime.fromisoformat,
    "stands_for": str,
    "repairs": int,
}


@dataclass(frozen=True, slots=True)
class Run:
    """Describes one execution of a routine, as the ledger records it."""

    id: str
    routine: str
    outcome: str = "ok"
    """`ok`, `skipped` or `failed`, unless a later release has recorded another."""
    reason: str | None = None
    """Why it did not succeed, as a fixed word such as `timeout`."""
    detail: str | None = None
    """Why it did not succeed, as a sentence."""
    commit: str | None = None
    """The commit that has its ledger entry."""
    started: dt.datetime | None = None
    slot: dt.datetime | None = None
    """The time that it was scheduled for."""
    seconds: float | None = None
    read_seconds: float | None = None
    """Up to the agent's start, with any wait for locks."""
    act_seconds: float | None = None
    repair_seconds: float | None = None
    harness: str | None = None
    model: str | None = None
    base: str | None = None
    """The commit that it read."""
    prompt_hash: str | None = None
    context_tokens: int | None = None
    shown: str | None = None
    """The files in its context, and how many entries of each where it was not all."""
    left_out: str | None = None
    given: str | None = None
    """As JSON: what its prompt had that is not in the repo."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    """In US dollars. None if it is not known."""
    repairs: int = 0
    wrote: tuple[str, ...] = ()
    kept_out: tuple[str, ...] = ()
    """Each change that was refused, as `path: reason`."""
    notes: tuple[str, ...] = ()
    message: str = ""
    """The agent's last message."""
    picked: str | None = None
    """The entries and passages in its context, each with the reason, to build the prompt again."""
    undone: tuple[str, ...] = ()
    """The files in which `undo` has taken back all of the run's changes."""
    conflicts: tuple[str, ...] = ()
    """The files in which it left a conflict with another writer."""
    record: tuple[str, ...] = ()
    """What mdmem knows that it did, a sentence each: orders, changes to state, questions."""
    asked: tuple[str, ...] = ()
    """The ids of the items that it put in the inbox."""
    cost_source: str | None = None
    """`harness`, or `estimate` for a cost that was worked out from its tokens."""
    times: int | None = None
    """For skipped runs in a row, which share an entry: how many."""
    latest: dt.datetime | None = None
    """When the last of those started."""
    stands_for: str | None = None
    """The id of the last of those, and of the last that had a slot."""
    scope: str | None = None
    """The folder that it was confined to."""

    @property
    def has_done_nothing(self) -> bool:
        """Tells whether it was idle, capped or paused, and no pack acted before that was known."""
        is_plain = not (self.record or self.notes or self.kept_out)
        return is_plain and self.reason in (IDLE, CAPPED, PAUSED)

    @property
    def cost_in_words(self) -> str:
        """Gives the cost, with how it is known. It is empty for a run that started no agent."""
        if self.cost is None:
            return "unknown" if self.base and self.reason != NO_HARNESS else ""
        is_estimate = self.cost_source == "estimate"
        return f"about {dollars(self.cost)}, estimated" if is_estimate else dollars(self.cost)

    @property
    def dropped(self) -> tuple[str, ...]:
        """Lists the lines of `kept_out` that are a loss, which a tool's cache is not."""
        return dropped_changes(self.kept_out)

    @property
    def is_undone(self) -> bool:
        """Tells whether `undo` has taken back any of its changes."""
        return bool(self.undone) or any(note.startswith(UNDO_NOTE) for note in self.notes)

    @property
    def listed_outcome(self) -> str:
        """Gives the outcome for people to read, which is `ok` only if nothing was dropped."""
        return "partly saved" if self.outcome == "ok" and self.dropped else self.outcome

    @property
    def verdict(self) -> str:
        """Gives the listed outcome with its reason."""
        return f"{self.listed_outcome} ({self.reason})" if self.reason else self.listed_outcome

    @property
    def headline(self) -> str:
        """Gives one line for a list of runs: what went wrong, or what it did and then said."""
        dropped = f"Not saved: {self.dropped[0]}" if self.dropped else ""
        times = f"{self.times:,} times:" if self.times else ""
        problem, said = self.detail or dropped, self.message.partition("\n")[0]
        known = " ".join(filter(None, [times, *self.record, problem]))
        return known if problem else " | ".join(filter(None, [known, said]))


def dollars(amount: float) -> str:
    """Words a cost, and never rounds one down to nothing."""
    return f"${amount:,.2f}" if amount >= 0.01 or not amount else f"${max(amount, 0.0001):.4f}"


def dropped_changes(kept_out: Sequence[str]) -> tuple[str, ...]:
    """Picks the lines of a run's `kept_out` that are a loss."""
    return tuple(line for line in kept_out if not _CACHE.match(line))


def conflict_note(path: str) -> str:
    """Words the note that tells the owner of a conflict that a run left."""
    return f"{path} has a conflict that is not settled. `mdmem status` shows it."


def record_run(transaction: Transaction, run: Run) -> None:
    """Stages a run's ledger entry, and names the commit after it."""
    assert run.started
    if transaction.read(LEDGER) is None:
        transaction.files[LEDGER] = b"# Runs\n\nOne entry for every run. Only mdmem writes here.\n"
    title = f"{run.started:%H:%M} {run.routine}: {run.outcome}"
    text = _text(_redacted(transaction, run))
    transaction.add(LEDGER, Draft(Marker(run.id), run.started.date(), title, text), own=True)
    transaction.message = f"{as_one_line(run.routine)}: {run.verdict}"
    is_whole = run.outcome == "ok" and not run.dropped
    if is_whole and (summary := transaction.subject(run.message.partition("\n")[0])):
        transaction.message = f"{as_one_line(run.routine)}: {summary}"
    transaction.trailers[history.OUTCOME] = run.outcome


def join_run(transaction: Transaction, run: Run) -> Run | None:
    """Counts a skipped run in its routine's newest entry, if that says the same. Gives that entry.

    The entry is rewritten, so that a routine which is idle for a month adds nothing to the ledger.
    """
    if not (run.has_done_nothing and transaction.read(LEDGER)):
        return None
    log = transaction.log(LEDGER)
    read = ((each, fields_in(each.text)) for each in log.entries()[::-1])
    own = (e for e, f in read if (f.get("routine"), f.get("scope")) == (run.routine, run.scope))
    entry = next((each for each in own if not each.amends), None)
    earlier = entry and not entry.amendments and run_in(entry)
    if not (entry and earlier and earlier.has_done_nothing):
        return None
    if (earlier.reason, earlier.detail, earlier.given) != (run.reason, run.detail, run.given):
        return None
    scheduled = run.id if run.slot else (earlier.stands_for or run.id).split()[0]
    ids = " ".join(dict.fromkeys([scheduled, run.id]))
    joined = replace(earlier, times=(earlier.times or 1) + 1, latest=run.started, stands_for=ids)
    head = "".join(entry.text.splitlines(keepends=True)[:2])
    text = head + with_newline(f"{_text(joined)}\n", newline_of(head))
    transaction.put(LEDGER, log.text.replace(entry.text, text).encode("utf-8", "surrogateescape"))
    transaction.message = f"{as_one_line(run.routine)}: {run.verdict}"
    return joined


def amend_run(transaction: Transaction, run: Run) -> None:
    """Stages the amendment that gives a recorded run these values in the place of its own."""
    _amend(transaction, run, _text(_redacted(transaction, run)))
    transaction.message = f"{as_one_line(run.routine)}: {run.verdict}"


def record_dismissal(transaction: Transaction, runs: Sequence[Run]) -> None:
    """Stages one amendment, of the first of these runs, which says that all are dealt with."""
    _amend(transaction, runs[0], f"- dismisses: {' '.join(run.id for run in runs)}")
    transaction.message = (
        f"Dismiss run {runs[0].id}" if len(runs) == 1 else f"Dismiss {len(runs)} runs"
    )


def dismissed_by(text: str) -> list[str]:
    """Gives the ids of the runs that the text of an amendment dismisses."""
    lists = (value for label, value in _FIELD.findall(text) if label == "dismisses")
    return [run_id for each in lists for run_id in each.split()]


def _amend(transaction: Transaction, run: Run, text: str) -> None:
    transaction.amend(Entry(run.id, LEDGER, 0, None, run.routine, ""), text, own=True)


def _redacted(transaction: Transaction, run: Run) -> Run:
    """Takes secrets out of a run's free text. Times, ids and names have to be read back."""

    def safe(text: str) -> str:
        return transaction.redacted(LEDGER, replace_invalid(text))

    return replace(
        run,
        detail=run.detail and safe(run.detail),
        given=run.given and safe(run.given),
        kept_out=tuple(map(safe, run.kept_out)),
        notes=tuple(map(safe, run.notes)),
        record=tuple(map(safe, run.record)),
        message=safe(run.message),
    )


def _text(run: Run) -> str:
    fields = [("record", line) for line in run.record]
    fields += [(name, getattr(run, name)) for name in _VALUES]
    fields += [(name, value) for name in _LISTS[1:] for value in getattr(run, name)]
    lines = [
        f"- {name.replace('_', ' ')}: "
        + (value.isoformat() if isinstance(value, dt.datetime) else as_one_line(str(value)))
        for name, value in fields
        if value
    ]
    if message := clean(run.message):
        lines += ["", *(f"> {line}".rstrip() for line in message.split("\n"))]
    return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Selection:
    """Says which runs are wanted. Dates are those of the repo's zone."""

    routine: str | None = None
    outcome: str | None = None
    since: dt.date | None = None
    until: dt.date | None = None

    def __call__(self, run: Run) -> bool:
        if self.routine not in (None, run.routine) or self.outcome not in (None, run.outcome):
            return False
        if not run.started:
            return not (self.since or self.until)
        return self.overlaps(run.started.date(), (run.latest or run.started).date())

    def overlaps(self, first: dt.date, last: dt.date) -> bool:
        """Tells whether any of the days from `first` to `last` is wanted."""
        return (self.since or last) <= last and first <= (self.until or first)


def read_runs(
    repo: Repo, memory: Snapshot, limit: int | None = None, selection: Selection | None = None
) -> list[Run]:
    """Reads the runs with their commits, newest first."""
    # A run's place among those of all scopes says how far back its commit is.
    own = (e for e in enumerate(newest_runs(memory.whole)) if is_inside(e[1].scope, memory.scope))
    wanted = (each for each in own if not selection or selection(each[1]))
    found = list(islice(wanted, limit))
    if not found or not memory.commit:
        return []
    commits = history.final_commits(repo, memory.commit, found[-1][0] * 2 + 20)
    return [replace(run, commit=commits.get(run.id)) for _, run in found]


def newest_runs(memory: Snapshot) -> Iterator[Run]:
    """Yields the runs without their commits, newest first, reading only as far as is asked."""
    return filter(None, map(run_in, _newest_first(memory)))


def find_run(memory: Snapshot, run_id: str, archived_too: bool) -> Run | None:
    """Finds a run as the ledger has it, without its commit."""
    paths = [LEDGER, *(memory.archives(LEDGER) if archived_too else [])]
    if not any(run_id.encode() in (memory.read(path) or b"") for path in paths):
        return None
    return next((run_in(each) for each in _newest_first(memory) if is_of(each, run_id)), None)


def is_of(entry: Entry, run_id: str) -> bool:
    """Tells whether an entry of the ledger is a run's own, or the one that it has joined."""
    texts = (each.text for each in (entry, *entry.amendments) if run_id in each.text)
    joined = (fields_in(text).get("stands_for", "").split() for text in texts)
    return entry.id == run_id or any(run_id in each for each in joined)


def _newest_first(memory: Snapshot) -> Iterator[Entry]:
    """Yields the ledger's entries with their amendments, reading no further back than is asked."""
    later: dict[str, tuple[Entry, ...]] = {}
    for path in (LEDGER, *reversed(memory.archives(LEDGER))):
        for entry, _ in reversed(memory.log(path).records):
            if entry.amends:
                later[entry.amends] = (entry, *later.get(entry.amends, ()))
            else:
                yield replace(entry, amendments=later.pop(entry.id, ()))


def run_in(entry: Entry) -> Run | None:
    """Builds the run that an entry of the ledger and its amendments record."""
    values: dict[str, Any] = {}
    for text in (entry.text, *(amendment.text for amendment in entry.amendments)):
        if "outcome" in (fields := fields_in(text)):
            values |= {"reason": None, "detail": None}
        for name, value in fields.items():
            values[name] = (*values.get(name, ()), *value) if name in _LISTS else value
    if "routine" not in values or not values.get("outcome"):
        return None
    texts = "\n".join(each.text for each in (entry, *entry.amendments))
    message = "\n".join(re.findall(r"(?m)^> ?(.*?)\r?$", texts))
    return Run(entry.id, message=message, **values)


def fields_in(text: str) -> dict[str, Any]:
    """Parses the fields of a run that one entry or amendment of the ledger sets."""
    values: dict[str, Any] = {}
    for label, value in _FIELD.findall(text):
        name = label.replace(" ", "_")
        if name in _LISTS:
            values[name] = (*values.get(name, ()), value)
        elif name in _VALUES:
            with suppress(ValueError):  # A person may have edited the ledger.
                values[name] = _VALUES[name](value)
    return values
