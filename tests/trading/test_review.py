import datetime as dt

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
