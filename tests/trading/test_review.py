import datetime as dt

import pytest

from mdmem.store.branch.home import HomeBranch
from mdmem.store.git.repo import Repo
from mdmem.store.write.pending.queue import latest
from mdmem.trading.web_page import web_page

from support.desks import Desk

REVIEWS = "memory/weekly_review.md"


def test_code_works_out_the_week_and_the_agent_grades_it(desk, alpaca):
    days = [dt.date(2026, 3, day) for day in (5, 6, 9, 10, 11, 12)]
    alpaca.bars["SPY"] = dict(zip(days, (1, 200, 201, 202, 203, 204), strict=True))
    alpaca.equities = dict(zip(days, (1, 100_000, 102_000, 96_900, 99_000, 99_000), strict=True))
    for symbol, price in (("IBM", 130), ("AAPL", 95), ("FB", 95)):
        desk.buy(symbol, 100)
        alpaca.move(symbol, price)
        desk.sell(symbol)
    desk.cli("trade", "buy", "IBM", "1", "--reason", "One more.")
    alpaca.now += dt.timedelta(days=3)
    alpaca.move("SPY", 210)
    figures = desk.json("trade", "review")
    expected = {
        "week_return": "2.00",
        "benchmark_return": "5.00",
        "drawdown": "5.00",
        "win_rate": "33.33",
        "profit_factor": "3.00",
    }
    assert {name: figures[name] for name in expected} == expected
    assert figures["refusals"] == {"max_trades_per_week": 1}

    agent = """
        print("- Profit factor: 3.00" in prompt)
        for grade in ("G", "b+"):
            print(mdmem("trade", "review", "--grade", grade, "--lessons", "Patience.").returncode)
    """
    assert desk.run(agent, "weekly-review").message.split() == ["True", "2", "0"]
    [entry] = desk.memory.entries(REVIEWS)
    assert all(each in entry.text for each in ("- Return: +2.00%", "- Grade: B+", "Patience."))


def test_a_new_desk_with_no_benchmark_says_what_it_used(tmp_path):
    desk = Desk.new(tmp_path / "desk")
    said = desk.cli("trade", "review", MDMEM_NOW="2011-08-05T17:00-04:00").stdout
    assert "- Return: +0.00%\n- Benchmark: -4.89% for equal parts" in said
    assert "not known" in desk.cli("trade", "review").stdout


@pytest.mark.parametrize(
    ("transfers", "closes", "expected"),
    [
        ([(9, 50_000)], (150_000, 150_000), ("0.00", "0.00")),
        ([(10, -40_000)], (100_000, 60_000), ("0.00", "0.00")),
        ([(7, 5_000, "JNLC"), (11, 1_000, "ACATC")], (105_000, 105_000), ("0.00", "0.00")),
        ([(9, 100)] * 230, (123_000, 123_000), ("0.00", "0.00")),  # Three pages.
        ([(9, -100_000), (10, 500)], (0, 500), ("0.00", "0.00")),
        ([(9, -10_000, "FEE"), (10, 90_000)], (90_000, 180_000), ("-10.00", "10.00")),
        ([(9, 100_000), (10, 2_000, "DIV")], (200_000, 202_000), ("1.00", "0.00")),
        ([(9, 0, "ACATS")], (130_000, 130_000), (None, None)),
    ],
)
def test_transfers_are_no_gain_and_no_drawdown(desk, alpaca, transfers, closes, expected):
    days = [dt.date(2026, 3, day) for day in (6, 9, 10)]
    alpaca.equities = dict(zip(days, (100_000, *closes), strict=True))
    alpaca.transfer(days[0], 70_000)  # It is in the close from which the week starts.
    alpaca.cash -= 70_000
    alpaca.transfer(days[1], 999, status="canceled")
    for day, *rest in transfers:
        alpaca.transfer(dt.date(2026, 3, day), *rest)
    alpaca.now += dt.timedelta(days=1)
    figures = desk.json("trade", "review")
    assert (figures["week_return"], figures["drawdown"]) == expected


def test_a_deposit_after_the_close_is_no_drawdown(desk, alpaca):
    alpaca.equities = {dt.date(2026, 3, day): 100_000 for day in (6, 9, 10)}
    alpaca.now, alpaca.is_open = alpaca.now + dt.timedelta(hours=9), False
    alpaca.transfer(dt.date(2026, 3, 10), 50_000)
    figures = desk.json("trade", "review")
    assert (figures["week_return"], figures["drawdown"]) == ("0.00", "0.00")


def test_the_desks_page_takes_no_deposit_for_a_gain(desk, alpaca, monkeypatch):
    desk.cli("trade", "reconcile")
    alpaca.equities[alpaca.now.date()] = alpaca.equity()
    alpaca.now += dt.timedelta(days=1)
    monkeypatch.setenv("MDMEM_NOW", alpaca.now.isoformat())
    alpaca.transfer(alpaca.now.date(), 100_000)
    alpaca.transfer(alpaca.now.date(), 2_000, "DIV")
    desk.cli("trade", "reconcile")
    with Repo(desk.root) as repo:
        home = HomeBranch(repo)
        figures = web_page(home, latest(home)).parts[0].values
    assert (figures["Equity"], figures["Since 2026-03-10"]) == ("$202,000.00", "+1.00%")
