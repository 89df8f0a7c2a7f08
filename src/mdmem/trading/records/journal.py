"""Reads and writes the journal of every order, refusal, halt, block and corporate action."""

import datetime as dt
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Literal, NamedTuple, get_args

from mdmem.document.entry import Entry, derive_id
from mdmem.document.log.escape import as_one_line
from mdmem.errors import MdmemError, UpgradeNeededError
from mdmem.redaction.redact import REDACTED
from mdmem.routines.nyse import NEW_YORK
from mdmem.store.git.history import RUN
from mdmem.store.git.snapshot import Snapshot
from mdmem.store.write.transaction import Transaction
from mdmem.trading.brokers.base import Shares, shares
from mdmem.trading.desk_memory import DeskMemory

JOURNAL = "runs/orders.md"
OURS = "mdmem-"
"""How the id of an order starts if the desk placed it."""

Kind = Literal[
    "started",
    "intent",
    "unsent",
    "open",
    "ended",
    "told",
    "deferred",
    "adjusted",
    "refused",
    "halted",
    "resumed",
    "carried",
    "held",
    "blocked",
    "unblocked",
    "alerted",
    "cleared",
]

_VERSION = 1
"""An entry with no field `version` has this one. A field that is only added leaves it as it is."""
_HEADER = b"# Orders\n\nWhat the desk meant to do, and what came of it. Only mdmem writes here.\n"
_ACCOUNTS = ("simulated", "alpaca-paper", "alpaca-live")
_TYPED = ("refused", "blocked", "unblocked")  # The kinds whose symbol no broker has seen.
_FIELD = re.compile(r"(?m)^- ([a-z]+): (.*?)\r?$")
_VALUES: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("kind", "account", "id", "side", "symbol", "type", "status"), str),
    "time": lambda text: dt.datetime.fromisoformat(text).astimezone(NEW_YORK),
    "quantity": shares,
    **dict.fromkeys(("price", "trail", "level", "limit", "amount"), Decimal),
    "until": dt.date.fromisoformat,
    **dict.fromkeys(("source", "outdated", "rule", "reason"), str),
}


@dataclass(frozen=True, slots=True)
class OrderEvent:
    """Holds an entry of the journal. An account has at most one of each kind for an id."""

    kind: Kind
    time: dt.datetime
    id: str
    """That of the order, or else one of its own. To end a halt, a block or an alert, theirs."""
    account: str = ""
    """Empty if it holds for all."""
    side: str = ""
    symbol: str = ""
    type: str = ""
    status: str = ""
    quantity: Shares = 0
    """Asked for; once ended, filled; if adjusted or carried, now held."""
    price: Decimal | None = None
    trail: Decimal | None = None
    level: Decimal | None = None
    """A stop's price. For a buy or a position that is carried, the least that its stop may be."""
    limit: Decimal | None = None
    amount: Decimal | None = None
    """If carried, the cash that was paid. If adjusted, the worth that an account wrongly gained."""
    until: dt.date | None = None
    """The last day of a block."""
    source: str = ""
    """The symbol from which a corporate action has carried a position."""
    outdated: str = ""
    """The ids of the stops whose prices are from before that action."""
    rule: str = ""
    """The guardrail that refused an order, or that called for it."""
    reason: str = ""

    @property
    def key(self) -> str:
        return f"{self.account} {self.kind} {self.id}"


class _Reading(NamedTuple):
    """Holds what could be read of one entry."""

    place: str
    event: OrderEvent | None
    was_redacted: bool = False
    """The first release redacted part of a field that is not free text."""
    is_later: bool = False
    """The entry is of a kind or a version that a later release added."""


def record(transaction: Transaction, events: Iterable[OrderEvent]) -> None:
    """Adds the events with their free text redacted, and checks that they can be read back."""
    added = set()
    for event in events:
        before = transaction.files[JOURNAL] = transaction.read(JOURNAL) or _HEADER
        entry_id = _append(transaction, without_secrets(transaction, event))
        if transaction.read(JOURNAL) != before:
            added.add(entry_id)
    entries = transaction.log(JOURNAL).entries() if added else []
    if added - {each.id for each in entries if _event(_fields(each))}:
        raise MdmemError(
            f"Nothing was saved, since a new entry of {JOURNAL} could not be read back. "
            "Restore the file with git.",
            code="damaged-record",
        )


def without_secrets(transaction: Transaction, event: OrderEvent) -> OrderEvent:
    """Redacts the fields of an event that hold what someone typed, or a broker's message."""
    if event.kind == "started":  # Its reason is a list of order ids.
        return event
    symbol = transaction.redacted(JOURNAL, event.symbol) if event.kind in _TYPED else event.symbol
    return replace(event, symbol=symbol, reason=transaction.redacted(JOURNAL, event.reason))


def read_events(memory: DeskMemory, snapshot: Snapshot) -> list[OrderEvent]:
    """Reads the journal. An entry that can't be read gets a warning, and never holds up a sale."""
    readings = memory.records(snapshot, JOURNAL, _read)
    if later := [each.place for each in readings if each.is_later]:
        memory.home.reporter.warn(upgrade_notice(later[0]))
    damaged = [r.place for r in readings if r.was_redacted or not (r.event or r.is_later)]
    if damaged:
        more = f", and so are {len(damaged) - 1} later entries" if damaged[1:] else ""
        memory.home.reporter.warn(
            f"{damaged[0]}, is damaged{more}. The desk goes by what it can read, and by the "
            "broker. Correct the file, and commit it with git."
        )
    return [each.event for each in readings if each.event]


def events_of_run(memory: Snapshot, run_id: str) -> list[OrderEvent]:
    """Reads the events that one run has recorded, which are among the journal's newest."""
    line, paths = f"\n- run: {run_id}", (*memory.archives(JOURNAL)[-2:], JOURNAL)
    own = (path for path in paths if line.encode() in (memory.read(path) or b""))
    entries = (each for path in own for each in memory.log(path).entries() if line in each.text)
    return [event for each in entries if (event := _read(each).event)]


def require_readable(memory: DeskMemory) -> None:
    """Refuses a buy while the journal has an entry of unknown meaning, which could be a halt."""
    for each in memory.records(memory.latest(), JOURNAL, _read):
        if each.is_later:
            raise UpgradeNeededError(upgrade_notice(each.place))
        if not each.event and not each.was_redacted:
            raise MdmemError(
                f"{each.place}, is not an entry that the desk wrote, so nothing can be bought. "
                "Restore the file with git.",
                code="damaged-record",
            )


def is_kind(text: str) -> bool:
    """Tells whether a text has the form that any release gives to the kind of a record."""
    return bool(re.fullmatch(r"[a-z][a-z_-]*", text))


def upgrade_notice(place: str) -> str:
    return (
        f"{place}, was written by a later release of mdmem. Upgrade mdmem. Until then nothing "
        "can be bought, and sales and stops go on."
    )


def _append(transaction: Transaction, event: OrderEvent) -> str:
    values = ((name, getattr(event, name)) for name in _VALUES)
    lines = (
        f"- {name}: {value.isoformat() if name == 'time' else as_one_line(str(value))}"
        for name, value in values
        if value or (name == "amount" and value is not None)
    )
    run = [f"- run: {transaction.trailers[RUN]}"] if RUN in transaction.trailers else []
    what = "stop" if event.type == "stop" else event.side
    title = " ".join(str(each) for each in (event.kind, what, event.quantity, event.symbol) if each)
    return transaction.append(JOURNAL, "\n".join([*lines, *run]), title, event.key, own=True)


def _read(entry: Entry) -> _Reading:
    place, fields = f"{entry.path}, line {entry.line}", _fields(entry)
    version, kind = fields.get("version", "1"), fields.get("kind", "")
    is_new_kind = kind not in get_args(Kind) and is_kind(kind) and "time" in fields
    if is_new_kind or (re.fullmatch(r"\d{1,9}", version) and int(version) > _VERSION):
        return _Reading(place, None, is_later=True)
    free = ("reason", "symbol") if kind in _TYPED else ("reason",)
    whole = {name: text for name, text in fields.items() if name in free or REDACTED not in text}
    if whole == fields:
        return _Reading(place, _event(fields))
    # The heading still has the day, and the entry's id was made from the account's name.
    hour = re.search(r"T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d", fields.get("time", ""))
    if "time" not in whole and entry.date:
        time = dt.time.fromisoformat(hour[0] if hour else "00:00")
        whole["time"] = dt.datetime.combine(entry.date, time, NEW_YORK).isoformat()
    event = _event({"id": fields.get("id", ""), **whole})
    if event and "account" in fields and "account" not in whole:
        tried = (replace(event, account=each) for each in _ACCOUNTS)
        event = next((e for e in tried if derive_id("key", JOURNAL, e.key) == entry.id), None)
    return _Reading(place, event, was_redacted=True)


def _fields(entry: Entry) -> dict[str, str]:
    return {
        name: text for name, text in _FIELD.findall(entry.text) if name in (*_VALUES, "version")
    }


def _event(fields: dict[str, str]) -> OrderEvent | None:
    with suppress(ValueError, TypeError, ArithmeticError):
        values: dict[str, Any] = {n: read(fields[n]) for n, read in _VALUES.items() if n in fields}
        if (event := OrderEvent(**values)).kind in get_args(Kind):
            return event
    return None
