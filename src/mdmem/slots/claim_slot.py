"""Plans the commit that claims a slot, and that records the missed slots and a lost run."""

import datetime as dt
import re
from dataclasses import replace

from mdmem import clock
from mdmem.errors import UsageError
from mdmem.routines.parse import routine_paths
from mdmem.routines.routine import Routine
from mdmem.run.act_phase import REPAIR_TIMEOUT, choose_agent
from mdmem.run.ledger.entries import VANISHED, Run, amend_run, record_run
from mdmem.slots.claims import SlotClaim, put_claim
from mdmem.slots.due import Due, MissedSlots
from mdmem.slots.state import ScheduleState
from mdmem.slots.timetable import load_scheduled, signature_of
from mdmem.slots.watched import WatchedSchedule
from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.history import ROUTINE, RUN
from mdmem.store.write.transaction import Transaction, new_id
from mdmem.system import host_name

MISSED = "missed"
"""The reason of the ledger's entry for slots that were missed."""

_SLACK = 900  # Seconds for a run's reading and saving.


def claim_slot(
    home: HomeBranch,
    name: str,
    watched: WatchedSchedule | None,
    run_id: str,
    now: dt.datetime,
    transaction: Transaction,
) -> tuple[Due, list[Run]]:
    """Claims a routine's due slot for `run_id`. Gives what was due, and the runs it recorded.

    All is read again from the tip, since the routine may have changed while the tick waited, or
    another machine may have claimed the slot.
    """
    tip, zone = transaction.tip, transaction.config.timezone
    if name not in routine_paths(tip) or not (routine := load_scheduled(tip, name, zone)).schedule:
        return Due(), []
    state = ScheduleState(home, tip, now)
    facts = state.facts(routine, watched)
    due, recorded = state.due(facts), []
    at = clock.now(zone).replace(microsecond=0)
    first_seen = min(facts.claim.first_seen, at) if facts.claim else at
    fresh = SlotClaim(signature_of(routine, zone), at, run_id, at, first_seen)
    if due.vanished:
        recorded.append(_record_vanished(transaction, name, due.vanished))
    if due.missed:
        recorded.append(_record_missed(transaction, name, due.missed, facts.valid_claim, fresh))
    if not due.slot:
        return due, recorded
    try:
        choose_agent(transaction.config, routine, None, None, None)
    except UsageError:
        if not recorded:
            raise  # The slot stays due, in case that is put right within its grace.
        return Due(), recorded
    claim = replace(fresh, slot=due.slot, host=host_name(), attempt=due.attempt)
    put_claim(transaction, name, replace(claim, deadline=_deadline(routine, at)))
    transaction.message = (
        f"{transaction.subject(name)}: start the slot of {due.slot:%Y-%m-%d %H:%M}"
    )
    transaction.trailers = {RUN: run_id, ROUTINE: name}
    return due, recorded


def describe_missed(missed: MissedSlots) -> str:
    """Words the missed slots. The ledger stores this, so the form of its times is a format."""
    first, last = (f"{each:%Y-%m-%d %H:%M}" for each in (missed.first, missed.last))
    if missed.count == 1:
        return f"The slot of {first} was missed."
    return f"{missed.count} slots were missed, from {first} to {last}."


def missed_span(run: Run) -> tuple[dt.datetime, dt.datetime] | None:
    """Reads the first and the last of the slots that a ledger's entry records as missed."""
    if run.reason != MISSED or not run.slot:
        return None
    times = re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d", run.detail or "")
    try:
        return run.slot, dt.datetime.fromisoformat(times[-1]).replace(tzinfo=run.slot.tzinfo)
    except (IndexError, ValueError):  # A person may have edited the ledger.
        return run.slot, run.slot


def _deadline(routine: Routine, start: dt.datetime) -> dt.datetime:
    """Allows a run to wait for its locks as long as it may act, and then to have a repair turn."""
    seconds = 2 * routine.timeout + min(routine.timeout, REPAIR_TIMEOUT) + _SLACK
    return (start.astimezone(dt.UTC) + dt.timedelta(seconds=seconds)).astimezone(start.tzinfo)


def _record_vanished(transaction: Transaction, name: str, claim: SlotClaim) -> Run:
    detail = (
        f"It began on {claim.host}, and that machine has gone silent. If it comes back, what "
        "the run wrote is saved then."
    )
    run = Run(claim.run, name, "failed", VANISHED, detail, started=claim.at, slot=claim.slot)
    return _record(transaction, run)


def _record_missed(
    transaction: Transaction,
    name: str,
    missed: MissedSlots,
    previous: SlotClaim | None,
    fresh: SlotClaim,
) -> Run:
    """Records missed slots in the claim and the ledger. Misses in a row share one entry."""
    earlier = previous if previous and previous.missed else None
    if earlier:
        first = earlier.missed_from or missed.first
        missed = MissedSlots(first, missed.last, earlier.missed + missed.count)
    run_id = earlier.run if earlier else new_id()
    claim = replace(fresh, slot=missed.last, missed=missed.count, missed_from=missed.first)
    put_claim(transaction, name, replace(claim, run=run_id))
    entry = Run(run_id, name, "skipped", MISSED, describe_missed(missed))
    run = replace(entry, started=fresh.at, slot=missed.first)
    if not earlier:
        return _record(transaction, run)
    amend_run(transaction, entry)
    return replace(run, notes=("More have been missed since it was first recorded.",))


def _record(transaction: Transaction, run: Run) -> Run:
    record_run(transaction, run)
    transaction.trailers |= {RUN: run.id, ROUTINE: run.routine}
    return run
