"""Indexes how every run in the ledger ended, however far back it is.

The ledger's archive files never change, so what each says is cached by its blob id.
"""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mdmem.config.model import LEDGER
from mdmem.document.entry import Entry, derive_id
from mdmem.run.ledger.entries import (
    IDLE,
    NO_HARNESS,
    PRECHECK,
    UNDELIVERED,
    VANISHED,
    Run,
    dismissed_by,
    dropped_changes,
    fields_in,
    is_of,
    run_in,
)
from mdmem.run.ledger.given import Given
from mdmem.store.git.snapshot import Snapshot
from mdmem.system import write_cache


@dataclass(slots=True)
class RunOutcome:
    """Sums up one entry or amendment of the ledger. An entry's has its amendments applied."""

    id: str
    """The run's id, for an amendment too."""
    is_amendment: bool
    routine: str
    task: str
    """A digest of what it was given to do, such as a wiki's source. Empty for a plain routine."""
    outcome: str
    reason: str
    detail_digest: str
    slot: str
    has_dropped: bool
    dismisses: list[str]
    stands_for: list[str]
    """The ids of the latest runs that share the entry."""
    day: str
    cost: float | None
    cost_source: str
    """`harness` or `estimate`, `unknown` if an agent ran with no cost reported, or else empty."""
    paths: list[str] = field(default_factory=list)
    """The files of the ledger that have its entry and its amendments."""
    is_dismissed: bool = False

    def amend(self, row: "RunOutcome", path: str) -> None:
        """Applies an amendment. One that brings news takes a dismissal back."""
        if path not in self.paths:
            self.paths.append(path)
        self.stands_for = self.stands_for + row.stands_for
        if row.cost_source:  # A run that was given up for lost has ended after all.
            self.cost, self.cost_source = row.cost, row.cost_source
        if row.has_dropped:
            self.has_dropped, self.is_dismissed = True, False
        # A task that is done is not run again. Saves that still wait are a finding of their own.
        if not row.outcome or (self.task and row.reason == UNDELIVERED):
            return
        result = row.outcome, row.reason, row.detail_digest
        if result != (self.outcome, self.reason, self.detail_digest):
            self.outcome, self.reason, self.detail_digest = result
            self.is_dismissed = False


class Outcomes:
    """Looks up the runs of one snapshot. Lists are newest first, in the order of saving."""

    def __init__(self, memory: Snapshot, cache: Path) -> None:
        self._memory, self._cache_file = memory.whole, cache / "outcomes-2.json"
        self._parsed: dict[str, dict[str, list[Entry]]] = {}

    def run(self, run_id: str) -> Run | None:
        """Reads a whole run from the files that have it."""
        run_id = self._entry_id(run_id)
        entries = self._entries(LEDGER).get(run_id, [])
        if all(each.amends for each in entries) and (outcome := self._by_id.get(run_id)):
            entries = [each for path in outcome.paths for each in self._entries(path)[run_id]]
        original = next((each for each in entries if not each.amends), None)
        amendments = tuple(each for each in entries if each.amends)
        return run_in(replace(original, amendments=amendments)) if original else None

    def _entry_id(self, run_id: str) -> str:
        """Finds the id of a run's entry, which differs for one that has joined an earlier run's."""
        if run_id in (live := self._entries(LEDGER)):
            return run_id
        joined = (key for key, entries in live.items() if any(is_of(e, run_id) for e in entries))
        archived = (each.id for each in self.all() if run_id in each.stands_for)
        return next(joined, None) or next(archived, run_id)

    def all(self) -> Iterator[RunOutcome]:
        yield from reversed(self._by_id.values())

    def newest(self, routine: str, is_wanted: Callable[[RunOutcome], bool]) -> Run | None:
        """Reads the newest of a routine's runs that is wanted."""
        found = next(filter(is_wanted, self._by_routine[routine]), None)
        return self.run(found.id) if found else None

    def streak(self, routine: str) -> int:
        """Counts a routine's failures since its last success, dismissed or not."""
        return sum(each.routine == routine and not each.task for each in self._not_redone)

    def slots_run(self, routine: str) -> Iterator[dt.datetime]:
        """Gives the slots for which a routine was started, each once."""
        runs = (each for each in self._by_routine[routine] if each.outcome != "skipped")
        return map(dt.datetime.fromisoformat, dict.fromkeys(e.slot for e in runs if e.slot))

    def is_dismissed(self, run_id: str) -> bool:
        return run_id in self._by_id and self._by_id[run_id].is_dismissed

    def open_failures(self) -> list[RunOutcome]:
        """Lists the failures that are not dismissed, and whose work no later run has done."""
        dismissed, found = set[tuple[str, str]](), []
        for each in self._not_redone:
            if each.is_dismissed:  # That covers the same work's earlier failures too.
                dismissed.add((each.routine, each.task))
            elif (each.routine, each.task) not in dismissed:
                found.append(each)
        return found

    def open_drops(self) -> list[RunOutcome]:
        """Lists the runs that dropped a change, and are not dismissed."""
        return [r for r in reversed(self._by_id.values()) if r.has_dropped and not r.is_dismissed]

    @cached_property
    def _not_redone(self) -> list[RunOutcome]:
        """Lists the failures that no success of the same routine, at the same task, followed."""
        succeeded, idle, found = set[tuple[str, str]](), set[str](), []
        for each in reversed(self._by_id.values()):
            if each.outcome == "ok":
                succeeded.add((each.routine, each.task))
            elif each.reason == IDLE:
                idle.add(each.routine)
            elif each.reason == PRECHECK and each.routine in idle:
                continue  # It works again.
            elif each.outcome == "failed" and (each.routine, each.task) not in succeeded:
                found.append(each)
        return found

    @cached_property
    def _by_routine(self) -> dict[str, list[RunOutcome]]:
        found = defaultdict[str, list[RunOutcome]](list)
        for each in reversed(self._by_id.values()):
            found[each.routine].append(each)
        return found

    @cached_property
    def _by_id(self) -> dict[str, RunOutcome]:
        found: dict[str, RunOutcome] = {}
        for path, rows in (*self._archived_rows().items(), (LEDGER, self._rows(LEDGER))):
            for row in rows:
                if row.is_amendment and row.id in found:
                    found[row.id].amend(row, path)
                elif row.routine and row.outcome and not row.is_amendment:
                    row.paths = [path]
                    found[row.id] = row
                for run_id in row.dismisses:
                    if run_id in found:
                        found[run_id].is_dismissed = True
        return found

    def _archived_rows(self) -> dict[str, list[RunOutcome]]:
        memory, cached = self._memory, dict[str, list[RunOutcome]]()
        blobs = {path: node.oid for path in memory.archives(LEDGER) if (node := memory.node(path))}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(self._cache_file.read_bytes())
            cached = {blob: [RunOutcome(*row) for row in rows] for blob, rows in stored.items()}
        if unread := {blob: self._rows(path) for path, blob in blobs.items() if blob not in cached}:
            cached = {blob: cached[blob] for blob in blobs.values() if blob in cached} | unread
            text = json.dumps(cached, separators=(",", ":"), default=astuple)
            write_cache(self._cache_file, text.encode())
        return {path: cached[blob] for path, blob in blobs.items()}

    def _rows(self, path: str) -> list[RunOutcome]:
        return [_row_of(record.entry) for record in self._memory.log(path).records]

    def _entries(self, path: str) -> dict[str, list[Entry]]:
        """Parses one file of the ledger into the entry and the amendments of each run."""
        if path not in self._parsed:
            self._parsed[path] = {}
            for entry, _ in self._memory.log(path).records:
                self._parsed[path].setdefault(entry.amends or entry.id, []).append(entry)
        return self._parsed[path]


def _row_of(entry: Entry) -> RunOutcome:
    values = fields_in(entry.text)
    recipe, slot = Given.decode(values.get("given")).recipe, values.get("slot")
    return RunOutcome(
        id=entry.amends or entry.id,
        is_amendment=bool(entry.amends),
        routine=values.get("routine", ""),
        task=derive_id(*recipe) if recipe else "",
        outcome=values.get("outcome", ""),
        reason=values.get("reason", ""),
        detail_digest=derive_id(values["detail"]) if "detail" in values else "",
        slot=slot.isoformat() if slot and slot.tzinfo else "",
        has_dropped=bool(dropped_changes(values.get("kept_out", ()))),
        dismisses=dismissed_by(entry.text) if entry.amends else [],
        stands_for=values.get("stands_for", "").split(),
        day=str(entry.date or ""),
        cost=values.get("cost"),
        cost_source=_cost_source(values),
    )


def _cost_source(values: dict[str, Any]) -> str:
    if "cost" in values:
        return str(values.get("cost_source", "harness"))
    has_started = "base" in values and values.get("reason") != NO_HARNESS
    return "unknown" if has_started or values.get("reason") == VANISHED else ""
