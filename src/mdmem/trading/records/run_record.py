"""Words what a run did at the broker, for its notification and the ledger."""

from collections.abc import Iterator, Sequence

from mdmem.run.packs.base import Effect
from mdmem.trading.brokers.base import dollars, format_price
from mdmem.trading.records.journal import OrderEvent

_STATES = {
    "intent": "may have been placed",
    "open": "waits at the broker",
    "deferred": "waits for the open",
    "ended": "was not filled",
}


def effects_of(events: Sequence[OrderEvent]) -> Iterator[Effect]:
    """Yields each halt and alert, and then each refusal and how far each order has got."""
    last = {
        each.id: each for each in events if each.kind not in ("told", "resumed", "cleared")
    }.values()
    for halt in (each for each in last if each.kind == "halted"):
        yield Effect(f"Halted buying: {halt.reason.removesuffix('.')}.", needs_owner=True)
    for alert in (each for each in last if each.kind == "alerted"):
        yield Effect(f"{alert.symbol}: {alert.reason}", needs_owner=True)
    yield from map(Effect, filter(None, map(_in_words, last)))


def _in_words(event: OrderEvent) -> str | None:
    order = f"An order to {event.side} {event.quantity or 'all'} {event.symbol}"
    is_stop = event.type == "stop"
    if event.kind == "ended" and event.quantity and event.price:
        verb = "Bought" if event.side == "buy" else "A stop sold" if is_stop else "Sold"
        what = f"{event.quantity} {event.symbol} at ${format_price(event.price)}"
        return f"{verb} {what}, for {dollars(event.quantity * event.price)}."
    if event.kind == "blocked":
        return f"Blocked {event.symbol}{f' until {event.until}' if event.until else ''}."
    if event.kind == "refused":
        return f"{order} was refused ({event.rule})."
    if event.kind == "unsent":
        return f"{f'A stop for {event.symbol}' if is_stop else order} was not placed."
    if is_stop or event.kind not in _STATES:
        return None
    order = f"An order to {event.side} {event.symbol}" if event.kind == "ended" else order
    return f"{order} {_STATES[event.kind]}."
