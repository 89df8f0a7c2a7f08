"""The desk's journal: every intent, result, refusal and halt. Only mdmem writes it."""

import datetime as dt
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, get_args

from mdmem.document.seal import inline
from mdmem.errors import MdmemError
from mdmem.run.calendar import NEW_YORK
from mdmem.store.snapshot import Snapshot
from mdmem.store.stage import Stage
from mdmem.trading.broker import Shares, shares
from mdmem.trading.office import entries_of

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
]

_HEADER = b"# Orders\n\nWhat the desk meant to do, and what came of it. Only mdmem writes here.\n"
_FIELD = re.compile(r"(?m)^- ([a-z]+): (.*?)\r?$")
_VALUES: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("kind", "account", "id", "side", "symbol", "type", "status"), str),
    "time": lambda text: dt.datetime.fromisoformat(text).astimezone(NEW_YORK),
    "quantity": shares,
    **dict.fromkeys(("price", "trail", "level"), Decimal),
    **dict.fromkeys(("rule", "reason"), str),
}


@dataclass(frozen=True, slots=True)
class Event:
    """An entry of the journal. An account has at most one of each kind for an id."""

    kind: Kind
    time: dt.datetime
    id: str
    """That of the order, or else one of its own. To resume, that of the halt."""
    account: str = ""
    """Empty if it holds for all."""
    side: str = ""
    symbol: str = ""
    type: str = ""
    status: str = ""
    quantity: Shares = 0
    """Asked for; once ended, filled; if adjusted, now held."""
    price: Decimal | None = None
    trail: Decimal | None = None
    level: Decimal | None = None
    rule: str = ""
    """The guardrail that refused an order, or that called for it."""
    reason: str = ""

    @property
    def key(self) -> str:
        return f"{self.account} {self.kind} {self.id}"


def record(stage: Stage, event: Event) -> None:
    stage.files[JOURNAL] = stage.read(JOURNAL) or _HEADER
    values = ((name, getattr(event, name)) for name in _VALUES)
    lines = (
        f"- {name}: {value.isoformat() if name == 'time' else inline(str(value))}"
        for name, value in values
        if value
    )
    what = "stop" if event.type == "stop" else event.side
    title = " ".join(str(each) for each in (event.kind, what, event.quantity, event.symbol) if each)
    stage.append(JOURNAL, "\n".join(lines), title, event.key, own=True)


def read_events(memory: Snapshot) -> Iterator[Event]:
    for entry in entries_of(memory, JOURNAL):
        try:
            found = _FIELD.findall(entry.text)
            values: dict[str, Any] = {
                name: _VALUES[name](text) for name, text in found if name in _VALUES
            }
            event = Event(**values)
            if event.kind not in get_args(Kind):
                raise ValueError
        except (ValueError, TypeError, ArithmeticError):
            raise MdmemError(
                f"{entry.path}, line {entry.line}, is not an entry that the desk wrote. Restore "
                "the file with git."
            ) from None
        yield event
