"""Works out the figures of a week or of any other days, which the agent then judges."""

import datetime as dt
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import accumulate

from mdmem.errors import UsageError, clipped
from mdmem.store.write.transaction import Transaction
from mdmem.trading.brokers.base import (
    CENT,
    Account,
    Broker,
    Close,
    RejectedError,
    Transfer,
    closes,
    dollars,
)
from mdmem.trading.desk import Desk
from mdmem.trading.records.journal import read_events
from mdmem.trading.records.portfolio import Portfolio, Trade
from mdmem.trading.records.returns import without_transfers
from mdmem.trading.records.trade_log import entry_for
from mdmem.trading.settings import check_kind

_BEFORE = dt.timedelta(days=10)  # Far enough back to hold the last close before the period.


@dataclass(frozen=True, slots=True)
class Review:
    """Holds a period's figures. Rates are in percent, and None if they can't be worked out."""

    start: dt.date
    end: dt.date
    equity: Decimal
    week_return: Decimal | None
    """That of the period, however long it is."""
    benchmark: str
    benchmark_return: Decimal | None
    drawdown: Decimal | None
    """The deepest fall from an earlier close, the last one before the period included."""
    trades: tuple[Trade, ...]
    """The positions that were closed."""
    win_rate: Decimal | None
    profit_factor: Decimal | None
    refusals: dict[str, int]
    orders: tuple[str, ...]
    """A sentence on each buy, sale and refusal."""

    @property
    def is_week(self) -> bool:
        return self.start.weekday() == 0 and (self.end - self.start).days < 7

    @property
    def text(self) -> str:
        return "\n".join(f"- {name}: {value}" for name, value in self.figures.items() if value)

    @property
    def figures(self) -> dict[str, str]:
        """Words each figure, by its name. One that does not apply is empty."""

        def rate(value: Decimal | None, sign: str = "+") -> str:
            return "not known" if value is None else f"{value:{sign}.2f}%"

        trades = ", ".join(f"{each.symbol} {dollars(each.gain)}" for each in self.trades)
        refusals = ", ".join(f"{rule} {count}" for rule, count in self.refusals.items())
        factor = "no losses" if self.profit_factor is None else str(self.profit_factor)
        return {
            "Week" if self.is_week else "Days": f"{self.start} to {self.end}",
            "Equity": dollars(self.equity),
            "Return": rate(self.week_return),
            "Benchmark": f"{rate(self.benchmark_return)} for {self.benchmark}",
            "Drawdown": rate(self.drawdown, ""),
            "Closed": trades or "none",
            "Win rate": rate(self.win_rate, "") if self.trades else "",
            "Profit factor": factor if self.trades else "",
            "Refusals": refusals or "none",
        }


def checked_day(given: str | None) -> dt.date | None:
    try:
        return dt.date.fromisoformat(given) if given else None
    except ValueError:
        message = f"{str(given)[:40]!r} is no day. Write it like 2026-03-02."
        raise UsageError(message, code="bad-date") from None


def review_period(desk: Desk, first: dt.date | None = None, last: dt.date | None = None) -> Review:
    """Works out the figures of these days. By default they end now, and start on that Monday."""
    broker, portfolio = desk.broker, desk.portfolio()
    today = (account := broker.account()).time.date()
    last = min(last or today, today)
    first = first or last - dt.timedelta(last.weekday())
    if not dt.date(1970, 1, 1) < first <= last:
        message = f"There are no days from {first} to {last} to review. It is {today}."
        raise UsageError(message, code="bad-date")
    equity, curve = _earned(broker, account, first, last, portfolio.distortions)
    falls = zip(accumulate(curve, max), curve, strict=True)
    trades = tuple(each for each in portfolio.trades if first <= each.closed <= last)
    won, lost = (sum(max(sign * each.gain, Decimal(0)) for each in trades) for sign in (1, -1))
    wins = Decimal(sum(each.gain > 0 for each in trades))
    is_trading = account.market_open and last == today
    return Review(
        first,
        last,
        equity,
        _change(curve),
        *_benchmark(broker, desk.settings.benchmark.upper(), first, last, is_trading),
        max((abs(_change(each) or Decimal("0.00")) for each in falls), default=None),
        trades,
        (wins * 100 / len(trades)).quantize(CENT) if trades else None,
        (Decimal(won) / lost).quantize(CENT) if lost else None,
        dict(Counter(e.rule for e in portfolio.refusals if first <= e.time.date() <= last)),
        tuple(_orders(desk, portfolio, first, last)),
    )


def _orders(desk: Desk, portfolio: Portfolio, first: dt.date, last: dt.date) -> Iterator[str]:
    for event in read_events(desk.memory, desk.memory.latest()):
        is_wanted = event.kind in ("ended", "refused", "held", "unsent", "carried")
        is_ours = event.account == portfolio.account and first <= event.time.date() <= last
        if is_wanted and is_ours and (item := entry_for(event, portfolio)):
            yield f"{event.time:%a %H:%M} {clipped(' '.join(item.sentence.split()), 240)}"


def log_review(
    desk: Desk, review: Review, grade: str, lessons: str, adjustments: str
) -> str | None:
    """Logs the figures and the agent's judgement. Gives the reason if that is not delivered."""
    grade, log = grade.strip().upper(), desk.settings.review_log
    if grade.rstrip("+-") not in tuple("ABCDEF") or len(grade) > 2:
        raise UsageError(
            f"The grade is {grade[:20]!r}. Give a letter from A to F.", code="bad-arguments"
        )
    if not lessons.strip():
        raise UsageError("Give the lessons with the grade.", code="bad-arguments")
    check_kind(desk.memory.latest().config, desk.settings, "review_log")
    text = (
        f"{review.text}\n- Grade: {grade}\n\nLessons: {lessons}\n\nAdjustments: "
        f"{adjustments or 'None.'}"
    )

    def plan(transaction: Transaction) -> None:
        days = f"{review.start} to {review.end}"
        title = "Week" if review.is_week else f"{(review.end - review.start).days + 1} days"
        transaction.append(log, text, f"{title}, graded {grade}", key=text)
        transaction.message = f"Review {'the week' if review.is_week else days}: {grade}"

    return desk.memory.save(plan, [log]).undelivered


def _earned(
    broker: Broker, account: Account, first: dt.date, last: dt.date, distortions: Sequence[Transfer]
) -> tuple[Decimal, list[Decimal]]:
    """Gives the last equity, and the curve without transfers if that can be worked out."""
    today = account.time.date()
    values = _from_before(broker.equity_closes(first - _BEFORE), first, last)
    transfers = [*broker.transfers(values[0].date), *distortions] if values else []
    if last == today:
        if values[1:] and any(each.date == values[-1].date == today for each in transfers):
            values.pop()  # Today's transfer may have come after the close.
        values.append(Close(dt.date.max, account.equity))
    elif not values:
        raise UsageError(f"The broker has no equity from {first} to {last}.", code="bad-date")
    return values[-1].value, [each.value for each in without_transfers(values, transfers) or ()]


def _benchmark(
    broker: Broker, symbol: str, first: dt.date, last: dt.date, is_trading: bool
) -> tuple[str, Decimal | None]:
    symbols, name = broker.benchmark(symbol)
    changes = []
    for each in symbols:
        try:
            found = closes(broker, each, first - _BEFORE)
            values = [close.value for close in _from_before(found, first, last)]
            values += [broker.price(each)] if is_trading else []
            changes.append(_change(values) if found and found[0].date < first else None)
        except RejectedError:  # It is not listed, or not yet.
            continue
    known = [each for each in changes if each is not None]
    return name, (sum(known, Decimal(0)) / len(known)).quantize(CENT) if known else None


def _from_before(values: Sequence[Close], first: dt.date, last: dt.date) -> list[Close]:
    """Picks the closes of these days, and the last one before them."""
    earlier = sum(each.date < first for each in values)
    return [each for each in values[max(earlier - 1, 0) :] if each.date <= last]


def _change(values: Sequence[Decimal]) -> Decimal | None:
    if len(values) < 2 or not values[0]:
        return None
    return ((values[-1] / values[0] - 1) * 100).quantize(CENT) + 0  # Adding 0 makes -0.00 plain.
