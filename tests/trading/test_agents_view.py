"""What the agent is told, and what it can ask for. Every stock costs $100."""

import datetime as dt
from decimal import Decimal

import pytest

from mdmem import MdmemError
from mdmem.trading.rules.guardrails import GuardrailError

from support.desks import POSITIONS, Desk


def test_the_prompt_has_the_limits_and_the_room_that_they_leave(desk, alpaca):
    desk.set("max_trades_per_week = 17")
    desk.buy("IBM", 10)
    alpaca.place("buy", "FB", 10, "limit", limit_price="50")
    desk.cli("trade", "halt", "--reason", "An audit.")
    desk.run("(OUT / 'prompt').open('a').write(prompt)", "pre-market")
    told = ["15 of 17", "Free places: 4 of 6", "Free cash: $98,500.00", "resumes it: An audit."]
    for prompt in ((desk.out / "prompt").read_text(), desk.memory.prompt("midday")):
        assert [each for each in (*told, "20% of equity") if each not in prompt] == []
    assert "halted" in [each.code for each in desk.memory.status().findings]
    assert "An audit." in desk.cli("run", "midday", "--dry-run", ALPACA_API_KEY="").stdout


def test_an_old_trade_does_not_size_a_buy(desk, alpaca):
    alpaca.last_trades["IBM"] = 100, alpaca.now - dt.timedelta(days=3)
    alpaca.move("IBM", 118)
    with pytest.raises(GuardrailError, match="max_position_percent"):
        desk.buy("IBM", 190)
    alpaca.spread = Decimal(10)  # Nor is the quote of any use, so the limit has to hold.
    with pytest.raises(MdmemError, match=r"nothing was traded\. Its limit was \$100\.50"):
        desk.buy("IBM", 190)
    assert (alpaca.holdings, alpaca.open_orders()) == ({}, [])


def test_a_buy_crosses_the_spread_but_never_a_cap(desk, alpaca):
    alpaca.spread = Decimal("0.10")
    assert desk.buy("IBM", 199).fill_price == Decimal("100.05")
    with pytest.raises(MdmemError, match="nothing was traded"):
        desk.buy("MSFT", 199, limit="100.01")


def test_a_tighter_stop_stands_until_the_trail_passes_it(desk, alpaca):
    said = desk.cli("trade", "buy", "IBM", "10", "--reason=x", "--limit=$101", "--stop=95").stdout
    assert said == "Bought 10 IBM at $100.00. Stop: 10 shares at $95.00. It is logged.\n"
    alpaca.move("IBM", 104)
    assert desk.reconcile().differences == ()
    alpaca.move("IBM", 110)
    desk.reconcile()
    assert [(o["type"], Decimal(o["stop_price"])) for o in alpaca.stops()] == [
        ("trailing_stop", 99)
    ]


@pytest.mark.parametrize(
    ("option", "code", "said"),
    [
        ("--limit=99.99", 1, "over the limit"),
        ("--stop=89", 1, "from $90.00 to $97.00"),
        ("--stop=101", 1, "from $90.00 to $97.00"),
        ("--stop=5%", 2, "Give a price"),
        ("--limit=nan", 2, "Give a price"),
        ("--limit=0", 2, "Give a price"),
    ],
)
def test_a_wrong_price_buys_nothing(desk, alpaca, option, code, said):
    done = desk.cli("trade", "buy", "IBM", "10", "--reason=x", option)
    assert (done.returncode, said in done.stderr, alpaca.orders) == (code, True, [])


def test_one_unknown_symbol_does_not_fail_a_quote(desk):
    found = desk.json("trade", "quote", "IBM", "NOPE", "??")
    assert [(each["price"], bool(each["error"])) for each in found] == [
        ("100.0", False),
        (None, True),
        (None, True),
    ]
    assert desk.cli("trade", "quote", "NOPE").returncode == 1


def test_bars_have_dates_volume_and_the_averages_that_there_are_sessions_for(desk, alpaca):
    today = alpaca.now.date()
    alpaca.bars["IBM"] = {today - dt.timedelta(n): 160 - n for n in range(60, -1, -1)}
    said = desk.cli("trade", "bars", "ibm", "--days", "2").stdout.splitlines()
    assert [line.split()[::4] for line in said[2:4]] == [
        ["2026-03-08", "158.00"],
        ["2026-03-09", "159.00"],
    ]
    assert said[4:] == [
        "Average close: 149.50 over 20, 134.50 over 50 sessions.",
        "Average true range: 1.00 over 14 sessions.",
        "Average volume: 1 over 20 sessions.",
        "Since 2026-01-09: low 100.00, high 159.00.",
    ]


def test_news_is_asked_for_since_the_routine_last_ran(desk, alpaca, monkeypatch):
    desk.commit({"routines/look.md": "---\nwrites: []\n---\nLook."})
    desk.run("", "look")
    story = dict.fromkeys(("author", "content", "source", "summary"), "x")
    story |= {"id": 1, "images": [], "symbols": ["IBM"]}
    for day in ("2026-03-11", "2026-03-09"):
        times = dict.fromkeys(("created_at", "updated_at"), f"{day}T22:00:00Z")
        alpaca.stories.append(story | times | {"headline": f"Of {day}"})
    alpaca.now += dt.timedelta(days=7)
    monkeypatch.setenv("MDMEM_NOW", alpaca.now.isoformat())
    said = desk.run("print(mdmem('trade', 'news', 'IBM').stdout)", "look").message
    assert ("Of 2026-03-11" in said, "Of 2026-03-09" in said) == (True, False)


def test_a_review_takes_any_days(desk, alpaca):
    alpaca.equities = {dt.date(2026, 2, day): 1000 * day for day in (20, 23, 24, 25)}
    alpaca.transfer(dt.date(2026, 2, 23), 2000)
    found = desk.json("trade", "review", "--from", "2026-02-21", "--to", "2026-02-24")
    assert (found["equity"], found["week_return"]) == ("24000.00", "9.09")
    assert "no days" in desk.cli("trade", "review", "--from", "2026-04-01").stderr


def test_the_simulator_never_erases_positions_that_are_held_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("MDMEM_NOW", "2012-07-20T10:00-04:00")
    desk, table = (
        Desk.new(tmp_path / "desk"),
        "| Ticker | Qty | Why |\n|--|--|--|\n| NVDA | 5 | Chips |\n",
    )
    desk.commit({POSITIONS: table})
    assert "would erase them" in desk.cli("trade", "reconcile").stderr
    assert "would erase them" in desk.run("", "midday").detail
    assert [each.level for each in desk.memory.doctor() if each.name == "trade"] == ["problem"]
    assert desk.saved(POSITIONS) == table


def test_a_stop_that_only_the_file_has_is_taken_over(desk, alpaca):
    alpaca.place("buy", "IBM", 5)
    desk.commit({POSITIONS: "|Ticker|Qty|Stop|Why|\n|-|-|-|-|\n| IBM | 5 | 4% ($96) | Cloud |\n"})
    desk.reconcile()
    assert [each["stop_price"] for each in alpaca.stops()] == ["96.00"]
    assert "| Cloud |" in desk.saved(POSITIONS)
