"""Works out from the journal what the desk knows of an account."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from mdmem.trading.brokers.base import CENT, Shares, Transfer, round_up
from mdmem.trading.records.journal import OrderEvent

FOLLOWED = "followed"
"""The status of a corporate action whose new cost the broker showed already."""


class Holding(NamedTuple):
    """Holds the shares of one symbol, and what they cost."""

    quantity: Shares = 0
    cost: Decimal = Decimal(0)
    gain: Decimal = Decimal(0)
    """From the part that has been sold."""
    since: dt.date = dt.date.min
    """The last day on which shares came in. No earlier corporate action applies to them."""

    @property
    def entry_price(self) -> Decimal:
        return (self.cost / self.quantity).quantize(Decimal("1e-6"))


@dataclass(frozen=True, slots=True)
class Trade:
    """Holds the result of a position, from its first buy to its last sale."""

    symbol: str
    closed: dt.date
    gain: Decimal


class StopLevel(NamedTuple):
    """Holds the price at which a stop stood, and its trail."""

    price: Decimal
    trail: Decimal | None
    why: str = ""
    """A sentence on why a stop is owed, unless it is that the last one was lost."""


class Portfolio:
    """Adds up one account's events into its holdings, open orders, trades and halts."""

    def __init__(self, account: str, events: Iterable[OrderEvent]) -> None:
        self.account = account
        self._keys: set[str] = set()
        self.started: dt.datetime | None = None
        self.earlier: set[str] = set()
        """The orders that had ended in the very second in which the journal was started."""
        self.last_seen: dt.datetime | None = None
        self.intents: dict[str, OrderEvent] = {}
        self.unresolved: dict[str, OrderEvent] = {}
        """The intents of which it is not known whether they reached the broker."""
        self.unreported: set[str] = set()
        """The buys and sales whose command has not saved the event `told`."""
        self.deferred: dict[str, OrderEvent] = {}
        """For each position, the sale that is to be made once the market is open."""
        self.open: dict[str, OrderEvent] = {}
        self.held: dict[str, Holding] = {}
        self.gains: dict[str, Decimal] = {}
        """What each sale made."""
        self.trades: list[Trade] = []
        self.lost_stops: dict[str, StopLevel] = {}
        """For each position, the highest stop that has ended or is owed, and has not been set."""
        self.refusals: list[OrderEvent] = []
        self.halts: dict[str, OrderEvent] = {}
        self.blocks: dict[str, OrderEvent] = {}
        self.alerts: dict[str, OrderEvent] = {}
        """What the desk could not put right, and the owner has to see to."""
        self.held_buys: dict[str, OrderEvent] = {}
        """The buys that were put before the owner, by their ids in the inbox."""
        self.carried: dict[str, OrderEvent] = {}
        """For each position that a corporate action has changed, the last such event."""
        self.before: dict[str, list[Holding]] = {}
        """What each of those was before the actions that the broker has not been seen to follow."""
        self.actions: list[OrderEvent] = []
        self.outdated: dict[str, str] = {}
        """The stops from before a corporate action, with the symbol that their shares have now."""
        self.former: dict[str, str] = {}
        """For each symbol that has taken the place of another, that other."""
        self.distortions: list[Transfer] = []
        """What the equity gained or lost only because the broker did not follow an action."""
        for event in events:
            self.add(event)

    def has(self, event: OrderEvent) -> bool:
        return event.key in self._keys

    def names(self, symbol: str) -> list[str]:
        """Lists a symbol, and then those that its shares had before."""
        names = [symbol]
        while (earlier := self.former.get(names[-1])) and earlier not in names:
            names.append(earlier)
        return names

    def blocks_on(self, day: dt.date) -> list[OrderEvent]:
        return [each for each in self.blocks.values() if day <= (each.until or day)]

    def add(self, event: OrderEvent) -> None:
        if event.account not in ("", self.account) or self.has(event):
            return
        self._keys.add(event.key)
        if event.kind in ("unsent", "open", "ended"):
            self.unresolved.pop(event.id, None)
        intent = self.intents.get(event.id)
        if (
            event.kind in ("open", "ended")
            and intent
            and (intent.side, intent.type) == ("sell", "market")
        ):
            self.deferred.pop(event.symbol, None)  # This is that sale, or a later one in its place.
        if event.account and event.kind != "refused":
            self.last_seen = max(event.time, self.last_seen or event.time)
        match event.kind:
            case "started":
                self.started = self.started or event.time
                self.earlier.update(event.reason.split())
            case "intent":
                self.intents[event.id] = event
                if event.type != "stop" and not event.rule:
                    self.unreported.add(event.id)
                if not any(self.has(replace(event, kind=each)) for each in ("open", "ended")):
                    self.unresolved[event.id] = event
            case "open" if not self.has(replace(event, kind="ended")):
                self._opened(event)
            case "ended":
                self._ended(event)
            case "told":
                self.unreported.discard(event.id)
            case "deferred":
                self.deferred[event.symbol] = event
            case "adjusted":
                self._adjusted(event)
            case "refused":
                self.refusals.append(event)
            case "halted" if not self.has(replace(event, kind="resumed")):
                self.halts[event.id] = event
            case "blocked" if not self.has(replace(event, kind="unblocked")):
                self.blocks[event.id] = event
            case "alerted" if not self.has(replace(event, kind="cleared")):
                self.alerts[event.id] = event
            case "resumed" | "unblocked" | "cleared":
                for standing in (self.halts, self.blocks, self.alerts):
                    standing.pop(event.id, None)
            case "held":
                self.held_buys[event.id] = event
            case "carried":
                self._carried(event)

    def _opened(self, event: OrderEvent) -> None:
        self.open[event.id] = event
        lost = self.lost_stops.get(event.symbol)
        if lost and (event.side, event.type) == ("sell", "stop") and event.id not in self.outdated:
            is_persons = event.id not in self.intents  # They have replaced it on purpose.
            if is_persons or not event.level or event.level >= lost.price:
                del self.lost_stops[event.symbol]

    def _ended(self, event: OrderEvent) -> None:
        was = self.open.pop(event.id, None)
        if event.quantity and event.price:
            self._filled(event, event.price)
            if (intent := self.intents.get(event.id)) and intent.side == "buy" and intent.level:
                self._owe_stop(event.symbol, StopLevel(intent.level, None, "The buy asked for it."))
        level = event.level or (was and was.level)
        is_lost = (event.side, event.type) == ("sell", "stop") and event.status != "filled"
        if (
            is_lost
            and level
            and event.id not in self.outdated
            and (was or event.status == "cancelled")
        ):
            self._owe_stop(event.symbol, StopLevel(level, event.trail))

    def _owe_stop(self, symbol: str, level: StopLevel) -> None:
        lost = self.lost_stops.get(symbol)
        if symbol in self.held and (not lost or level.price > lost.price):
            self.lost_stops[symbol] = level

    def _filled(self, event: OrderEvent, price: Decimal) -> None:
        held, cost, gain, since = self.held.get(event.symbol, Holding())
        change = event.quantity if event.side == "buy" else -event.quantity
        if change < 0 < held:
            sold = min(event.quantity, held)
            self.gains[event.id] = ((price - cost / held) * sold).quantize(CENT)
            cost, gain = cost - cost / held * sold, gain + self.gains[event.id]
            if sold == held:
                self.trades.append(Trade(event.symbol, event.time.date(), gain))
                self.carried.pop(event.symbol, None)
        elif change > 0:
            cost = cost + price * change if held >= 0 else price * (held + change)
            since = event.time.date()
            if not held:
                self.carried.pop(event.symbol, None)
        self._hold(event.symbol, Holding(held + change, cost, gain, since))

    def _adjusted(self, event: OrderEvent) -> None:
        held, cost, gain, since = self.held.get(event.symbol, Holding())
        now = (event.price or Decimal(0)) * event.quantity
        is_from_action = event.amount is not None  # Then a further action still applies.
        if event.amount:
            self.distortions.append(Transfer(event.time.date(), event.amount))
        if is_from_action and event.quantity == self.carried.get(event.symbol, event).quantity:
            self.before[event.symbol] = []  # The broker has caught up.
        since = since if is_from_action and held else event.time.date()
        self._hold(event.symbol, Holding(event.quantity, now, gain, since))
        # With the same money in more shares, the old level would sell them all.
        lost = self.lost_stops.get(event.symbol)
        if lost and not is_from_action and abs(now - cost) <= cost / 20:
            level = lost.price * held / event.quantity
            self.lost_stops[event.symbol] = lost._replace(price=round_up(level))
        if event.level:
            self._owe_stop(event.symbol, StopLevel(event.level, None, "The positions file had it."))

    def _carried(self, event: OrderEvent) -> None:
        """Moves a position to its shares, its entry price and its stop after a corporate action."""
        old, sale = self.held.get(event.source, Holding()), self.deferred.get(event.source)
        self._hold(event.source, Holding())
        was_carried = self.carried.pop(event.source, None)
        self.actions.append(event)
        self.outdated |= dict.fromkeys(event.outdated.split(), event.symbol)
        cost, gain = (event.price or Decimal(0)) * event.quantity, old.gain
        if event.amount or not event.quantity:
            self.gains[event.id] = ((event.amount or 0) + cost - old.cost).quantize(CENT)
            gain += self.gains[event.id]
        if not event.quantity:
            self.trades.append(Trade(event.source, event.time.date(), gain))
            return
        other = self.held.get(event.symbol, Holding())
        if not event.source and other.since >= event.time.date():
            other = Holding()  # These are the same shares, which came before their worth was known.
        since = max(other.since, old.since if event.source else event.time.date())
        merged = Holding(
            other.quantity + event.quantity, other.cost + cost, other.gain + gain, since
        )
        self._hold(event.symbol, merged)
        self.carried[event.symbol] = event
        earlier = self.before.get(event.source, []) if was_carried else []
        self.before[event.symbol] = [] if event.status == FOLLOWED else [*earlier, old]
        if event.source not in ("", event.symbol):
            self.former[event.symbol] = event.source
        if event.level:
            self._owe_stop(event.symbol, StopLevel(event.level, event.trail, event.reason))
        if sale and old.quantity:
            quantity = int(sale.quantity * event.quantity / Decimal(old.quantity))
            self.deferred[event.symbol] = replace(sale, symbol=event.symbol, quantity=quantity)

    def _hold(self, symbol: str, holding: Holding) -> None:
        self.held[symbol] = holding
        if not holding.quantity:
            del self.held[symbol]
            self.lost_stops.pop(symbol, None)
            self.deferred.pop(symbol, None)
