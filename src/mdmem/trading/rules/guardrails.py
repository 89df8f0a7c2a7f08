"""Checks a buy against the guardrails. None of them applies to a sale."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from mdmem.errors import MdmemError, clipped
from mdmem.trading.brokers.base import dollars, format_price, round_down, round_up
from mdmem.trading.records.broker_state import IN_FLIGHT, BrokerState, monday_of
from mdmem.trading.rules.decisions import read_decisions
from mdmem.trading.rules.room import Room
from mdmem.trading.settings import TradingSettings

_MARGIN = Decimal("1.005")


class GuardrailError(MdmemError):
    """Reports that a guardrail refused an order. The code names the rule."""

    def __init__(self, rule: str, why: str) -> None:
        code = f"refused-{rule.replace('_', '-')}"
        super().__init__(f"Refused by the rule {rule}: {why}", code=code)
        self.rule, self.why = rule, why


@dataclass(frozen=True, slots=True)
class Buy:
    """Holds a buy that is asked for."""

    symbol: str
    quantity: int
    reason: str
    limit: Decimal | None = None
    """The most that the caller would pay."""
    stop: Decimal | None = None


def check_halt(reasons: Sequence[str]) -> None:
    if reasons:
        raise GuardrailError(
            "halt",
            f"Buying is halted ({reasons[0]}). Only a person resumes it, with `mdmem trade "
            "resume`.",
        )


def check_market(state: BrokerState, symbol: str, is_stock: bool) -> None:
    """Checks the rules that need no price, since there may be none."""
    if not is_stock:
        raise GuardrailError("stocks_only", f"{symbol} is not a stock that the broker trades.")
    if not state.account.market_open:
        when = f"{state.account.time:%A %Y-%m-%d %H:%M}"
        raise GuardrailError("market_open", f"The market is closed. It is {when} in New York.")


def checked_limit(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> Decimal:
    """Checks a buy at `price`, and gives its order's limit, at which it still breaks no cap."""
    for check in (_blocked, _pending, _leaving, _counts, _money, _sector, _own_prices):
        for refusal in check(buy, price, room, rules):
            raise refusal
    held, pending = room.shares_of(buy.symbol), room.pending_for(buy.symbol)
    caps = ((room.per_position - pending) / (held + buy.quantity), room.cash / buy.quantity)
    return round_down(min(buy.limit or with_margin(price), *caps))


def with_margin(price: Decimal) -> Decimal:
    """Gives a limit that is far enough above the price to fill at once."""
    return round_up(price * _MARGIN)


def check_research(
    symbol: str, entries: Sequence[str], held: Collection[str], rules: TradingSettings
) -> None:
    """Refuses a buy unless today's `entries`, oldest first, have decided on it."""
    if not rules.require_research or symbol in (decided := read_decisions(entries, held)).buys:
        return
    if words := decided.taken_back.get(symbol):
        found = f'takes back the decision to buy {symbol}, with "{clipped(words, 160)}"'
    elif decided.buys:
        found = f"decides to buy only {', '.join(sorted(decided.buys))}"
    else:
        found = "decides to buy nothing" if entries else "is missing"
    raise GuardrailError(
        "require_research",
        f"Today's research in {rules.research_log} {found}. A buy needs a line "
        f"`Decision: BUY {symbol}: reason` there, that no later decision takes back.",
    )


_Refusals = Iterator[GuardrailError]


def _blocked(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    names = {*room.portfolio.names(buy.symbol), room.sector_of(buy.symbol)}
    for block in (each for each in room.blocks if each.symbol in names):
        until = f" until the end of {block.until}" if block.until else ""
        yield GuardrailError(
            "block", f"{block.symbol} is blocked{until}. Only the owner lifts that."
        )


def _pending(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    for intent in room.portfolio.unresolved.values():
        if (intent.side, intent.symbol) == ("buy", buy.symbol):
            yield GuardrailError(
                "order_in_flight",
                f"An earlier buy of {intent.quantity} {buy.symbol} ({intent.time:%H:%M}) is "
                "unconfirmed, and may still fill. Run `mdmem trade reconcile` after "
                f"{intent.time + IN_FLIGHT:%H:%M}, and check the position before you buy again.",
            )


def _leaving(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    if doubt := room.state.doubts.get(buy.symbol):
        yield GuardrailError("corporate_action", doubt.why)
    if (lost := room.portfolio.lost_stops.get(buy.symbol)) and price <= lost.price:
        yield GuardrailError(
            "lost_stop",
            f"At {dollars(price)}, {buy.symbol} is under its stop of {dollars(lost.price)}, "
            "so the position is being sold.",
        )


def _counts(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    if buy.symbol not in room.symbols and len(room.symbols) >= rules.max_positions:
        yield GuardrailError(
            "max_positions",
            f"The desk has {len(room.symbols)} positions, counting open orders, and may have "
            f"{rules.max_positions}.",
        )
    if room.buys >= rules.max_trades_per_week:
        yield GuardrailError(
            "max_trades_per_week",
            f"The desk has made {room.buys} buys since "
            f"{monday_of(room.state.account.time):%Y-%m-%d}, "
            f"counting open orders, and may make {rules.max_trades_per_week} a week.",
        )


def _money(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    shares, pending = room.shares_of(buy.symbol), room.pending_for(buy.symbol)
    cost, top = price * buy.quantity, buy.limit or with_margin(price)
    fit = max(int(min((room.per_position - pending) / top - shares, room.cash / top)), 0)
    most = f"At up to {dollars(top)} a share, at most {fit} fit."
    if (total := price * shares + pending + cost) > room.per_position:
        yield GuardrailError(
            "max_position_percent",
            f"{buy.symbol} would come to {dollars(total)}, and "
            f"{rules.max_position_percent}% of the "
            f"equity of {dollars(room.state.account.equity)} is "
            f"{dollars(room.per_position)}. {most}",
        )
    if cost > room.cash:
        yield GuardrailError(
            "cash",
            f"It would cost {dollars(cost)}, and the cash less open orders is "
            f"{dollars(room.cash)}. "
            f"{most}",
        )


def _sector(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    if why := room.closed_sectors.get(room.sector_of(buy.symbol) or ""):
        yield GuardrailError("sector_losses", why)


def _own_prices(buy: Buy, price: Decimal, room: Room, rules: TradingSettings) -> _Refusals:
    if buy.limit and price > buy.limit:
        why = (
            f"{buy.symbol} is at ${format_price(price)}, over the limit of "
            f"${format_price(buy.limit)}."
        )
        yield GuardrailError("limit", f"{why} The desk leaves no buy waiting.")
    nearest = min(rules.min_stop_percent, rules.stop_percent)
    low, high = (price * (100 - each) / 100 for each in (rules.stop_percent, nearest))
    if buy.stop and not round_down(low) <= buy.stop <= round_down(high):
        yield GuardrailError(
            "stop",
            f"A stop has to be {nearest}% to {rules.stop_percent}% under the price of "
            f"${format_price(price)}: from ${format_price(round_down(low))} to "
            f"${format_price(round_down(high))}, and not ${format_price(buy.stop)}.",
        )
