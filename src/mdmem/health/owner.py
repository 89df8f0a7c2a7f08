"""Tells `status` what waits for the owner, what is paused, and whether a cap holds."""

import datetime as dt
from collections.abc import Iterator, Sequence

from mdmem.errors import clipped, counted
from mdmem.health.finding import StatusFinding
from mdmem.routines.pauses import Pause
from mdmem.run.inbox.items import open_items
from mdmem.run.ledger.spending import Spending, allowance
from mdmem.store.git.snapshot import Snapshot

_LISTED = 5


def owner_findings(
    memory: Snapshot, pauses: Sequence[Pause], spent: Spending, now: dt.datetime
) -> Iterator[StatusFinding]:
    waiting = open_items(memory)
    for item in waiting[:_LISTED]:
        yield StatusFinding(
            "inbox", f"{clipped(item.summary, 200)}\n  {item.how_to_settle}", item.id
        )
    if more := len(waiting[_LISTED:]):
        yield StatusFinding(
            "inbox", f"`mdmem inbox` has {counted(more, 'more item', 'more items')}."
        )
    for pause in (each for each in pauses if each.lasts_past(now)):
        yield StatusFinding("paused", str(pause), pause.routine or "")
    if left := allowance(memory.config.spend, spent, now.date()):
        if not left.left:
            yield StatusFinding("spend", left.when_reached)
        elif unknown := spent.month.unknown:
            runs = counted(unknown, "run", "runs")
            message = f"The caps under [spend] don't count {runs} of this month, of unknown cost."
            yield StatusFinding("uncounted", message)
