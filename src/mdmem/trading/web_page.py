"""Makes the desk's page from the memory. Only the benchmark and transfers are the broker's."""

import datetime as dt
from contextlib import suppress
from decimal import Decimal
from statistics import fmean

from mdmem.errors import MdmemError
from mdmem.memory.access import Access
from mdmem.run.packs.page_parts import Chart, Figures, PackPage, Table
from mdmem.store.branch.home import HomeBranch
from mdmem.store.files.base import as_text
from mdmem.store.git import history
from mdmem.store.git.snapshot import Snapshot
from mdmem.trading.brokers.base import Broker, Close, RejectedError, closes, dollars
from mdmem.trading.desk import Desk
from mdmem.trading.desk_memory import DeskMemory
from mdmem.trading.open import desk_for
from mdmem.trading.records.journal import read_events
from mdmem.trading.records.positions_file import stated_figures, stated_positions
from mdmem.trading.records.returns import without_transfers
from mdmem.trading.review import review_period
from mdmem.trading.settings import read_settings

_COMMITS = 1500  # About a year of the positions file.

_Curve = list[tuple[dt.date, float]]


def web_page(home: HomeBranch, memory: Snapshot) -> PackPage:
    settings = read_settings(memory.config)
    text = memory.text_if_any(settings.positions) or ""
    if not (figures := stated_figures(text)) or not (
        equity := _equity(home, memory, settings.positions)
    ):
        return PackPage(
            ["The desk has not looked at its account yet. Run `mdmem trade reconcile`."]
        )
    day, cash, now = figures
    values = {"Equity": dollars(now), "Cash": dollars(cash)}
    series, note = {"Equity": equity}, f"As of the desk's last look, on {day}."
    try:
        with desk_for(DeskMemory(Access.without_run(home)), settings) as desk:
            if earned := _earned(desk, equity):
                series["Equity"] = earned
                note += " The return and the chart leave out deposits and withdrawals."
            symbols, name = desk.broker.benchmark(settings.benchmark.upper())
            if benchmark := _benchmark(desk.broker, symbols, equity):
                series["Benchmark"] = benchmark
                note += f" The benchmark is {name}."
            review = review_period(desk, equity[0][0], equity[-1][0])
            rates = {
                f"Since {review.start}": review.week_return,
                "Benchmark": review.benchmark_return,
            }
            values |= {label: f"{rate:+.2f}%" for label, rate in rates.items() if rate is not None}
    except MdmemError as error:
        note += f" There is no benchmark, and the chart may include deposits: {error}"
    header, rows = stated_positions(text)
    rows = [[cell.replace("\\|", "|") for cell in row] for row in rows]
    positions = Table("Positions and stops", header, rows, "It holds nothing.", settings.trade_log)
    return PackPage(
        [
            Figures(values),
            Chart("Equity against the benchmark", series, "$", False),
            note,
            positions,
        ]
    )


def count_orders(home: HomeBranch, first: dt.date, last: dt.date) -> dict[str, int]:
    """Counts the orders that were filled on these days, stops among them."""
    memory = DeskMemory(Access.without_run(home))
    zone, events = memory.latest().config.timezone, read_events(memory, memory.latest())
    fills = (each for each in events if each.kind == "ended" and each.quantity and each.price)
    return {"Orders filled": sum(first <= e.time.astimezone(zone).date() <= last for e in fills)}


def _equity(home: HomeBranch, memory: Snapshot, path: str) -> _Curve:
    """Reads each day's last equity from the history of the positions file."""
    days: dict[dt.date, float] = {}
    seen = set()
    for each in history.revisions(home.repo, [memory.commit or ""], [path], _COMMITS):
        if each.after and each.day not in seen:
            seen.add(each.day)
            if figures := stated_figures(as_text(path, each.read(home.repo, each.after)).text):
                days.setdefault(figures[0], float(figures[2]))
    return sorted(days.items())


def _earned(desk: Desk, equity: _Curve) -> _Curve:
    """Gives the equity without transfers, or nothing if that can't be worked out."""
    values = [Close(day, Decimal(value)) for day, value in equity if value]
    transfers = [*desk.broker.transfers(equity[0][0]), *desk.portfolio().distortions]
    curve = without_transfers(values, transfers)
    return [(day, float(value)) for day, value in curve or ()]


def _benchmark(broker: Broker, symbols: list[str], equity: _Curve) -> _Curve:
    """Works out what the first day's equity would have become in the benchmark."""
    (first, start), last = equity[0], equity[-1][0]
    growth: dict[dt.date, list[float]] = {}
    for symbol in symbols:
        with suppress(RejectedError):  # It is not listed.
            found = [each for each in closes(broker, symbol, first) if each.date <= last]
            for each in found if found and (found[0].date - first).days < 5 else ():
                growth.setdefault(each.date, []).append(float(each.value / found[0].value))
    return [(day, start * fmean(values)) for day, values in sorted(growth.items())]
