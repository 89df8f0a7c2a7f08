"""Adds up what the runs of all machines have cost, and holds that against `[spend]`."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mdmem.config.model import CONFIG, Spend
from mdmem.errors import counted
from mdmem.run.ledger.entries import Run, dollars
from mdmem.run.ledger.outcomes import Outcomes, RunOutcome


@dataclass(frozen=True, slots=True)
class Total:
    """Holds what the runs of some days have cost."""

    dollars: float | None
    """The sum of the known costs. None if agents ran, and no cost is known."""
    unknown: int
    """How many runs have no known cost."""
    is_estimate: bool
    """Whether a part of the sum is estimated from tokens."""

    def __str__(self) -> str:
        runs = counted(self.unknown, "run", "runs")
        if self.dollars is None:
            return f"unknown ({runs})"
        amount = ("about " if self.is_estimate else "") + dollars(self.dollars)
        return f"{amount} and {runs} of unknown cost" if self.unknown else amount


@dataclass(frozen=True, slots=True)
class Spending:
    """Holds the totals, by the days of the repo's zone."""

    today: Total
    week: Total
    """Of today and the six days before."""
    month: Total
    """Of the calendar month."""


class Allowance(NamedTuple):
    """Says what the nearer of the caps leaves."""

    left: float
    when_reached: str
    """A sentence on that cap, which is the same for all of its day or month."""


def spending(outcomes: Outcomes, today: dt.date) -> Spending:
    starts = (today, today - dt.timedelta(days=6), today.replace(day=1))
    runs = [e for e in outcomes.all() if e.cost_source and str(min(starts)) <= e.day <= str(today)]
    return Spending(*(_total([e for e in runs if e.day >= str(start)]) for start in starts))


def total_cost(runs: Iterable[Run]) -> Total:
    """Adds up the costs of these runs. One that started no agent has cost nothing."""
    return _total([each for each in runs if each.cost_in_words])


def _total(runs: Sequence[Run | RunOutcome]) -> Total:
    known = [each.cost for each in runs if each.cost is not None]
    is_estimate = any(each.cost_source == "estimate" for each in runs)
    amount = None if runs and not known else round(sum(known), 6)
    return Total(amount, len(runs) - len(known), is_estimate)


def allowance(caps: Spend, spent: Spending, today: dt.date) -> Allowance | None:
    """Gives what is left to spend, or None if there is no cap."""
    periods = (
        ("per_month", caps.per_month, spent.month, f"{today:%B %Y}", "next month"),
        ("per_day", caps.per_day, spent.today, str(today), "the next day"),
    )
    found = [
        Allowance(
            max(round(cap - (total.dollars or 0), 6), 0),
            f"The runs of {period} have reached the cap of {dollars(cap)}. No agent starts until "
            f"{then}, unless you raise `{key}` in {CONFIG}.",
        )
        for key, cap, total, period, then in periods
        if cap is not None
    ]
    return min(found, key=lambda each: each.left, default=None)
