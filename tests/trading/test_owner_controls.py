"""Blocks, held buys, denied tools and changed limits. Every stock costs $100."""

import datetime as dt

import pytest

from mdmem import MdmemError
from mdmem.run.packs.denied import MEMORY_TOOLS
from mdmem.tools import memory as memory_tools
from mdmem.trading.rules.guardrails import GuardrailError

from support.desks import RESEARCH


def pass_time(alpaca, monkeypatch, **time):
    alpaca.now += dt.timedelta(**time)
    monkeypatch.setenv("MDMEM_NOW", alpaca.now.isoformat())


def test_a_block_bars_a_stock_or_a_sector_to_the_end_of_its_day(desk, alpaca, monkeypatch):
    assert "IBM and MSFT" in desk.cli(
        "trade", "block", "software", "--until", "Wednesday"
    ).stdout.replace(",", " and")
    desk.cli("trade", "block", "aapl", "--reason", "A lawsuit.")
    assert (
        "until it is unblocked" in desk.cli("trade", "block", "AAPL", "--until=2026-03-10").stdout
    )
    pass_time(alpaca, monkeypatch, days=1)
    for symbol in ("MSFT", "AAPL"):
        with pytest.raises(GuardrailError, match="is blocked"):
            desk.buy(symbol, 1)
    for shown in (desk.memory.prompt("pre-market"), desk.cli("status").stdout):
        assert "Blocked to the end of 2026-03-11: Software (IBM, MSFT)." in shown
        assert "Blocked: AAPL. Reason: A lawsuit." in shown
    pass_time(alpaca, monkeypatch, days=1)
    desk.cli("trade", "unblock", "aapl")
    assert [desk.buy(symbol, 1).filled for symbol in ("MSFT", "AAPL")] == [1, 1]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("block", "Sofware"), "Did you mean 'Software'"),
        (("block", "Tech"), "is no sector"),
        (("block", "IBM", "--until", "2026-03-01"), "2026-03-01"),
        (("unblock", "IBM"), "has no block"),
    ],
)
def test_a_wrong_block_changes_nothing(desk, args, said):
    done = desk.cli("trade", *args)
    assert (done.returncode, said in done.stderr, desk.titles()) == (2, True, [])


@pytest.fixture
def held(desk, alpaca):
    desk.set("approve_above = 10000")
    order = desk.buy("IBM", 150, stop="95")
    assert (order.is_held, alpaca.orders) == (True, [])
    return order.id


def test_a_large_buy_waits_and_is_placed_once(desk, alpaca, held):
    assert desk.buy("IBM", 150, stop="95").id == held
    [item] = desk.memory.inbox()
    assert (item.kind, "at most $102.00 a share and $15,300.00" in item.text) == ("order", True)
    alpaca.move("IBM", 101)
    assert (
        "Bought 150 IBM at $101.00. Stop: 150 shares at $95.00." in desk.cli("approve", held).stdout
    )
    with pytest.raises(MdmemError, match="approved already"):
        desk.memory.approve(held)
    assert desk.sell("IBM").filled == 150  # A sale never waits.


@pytest.mark.parametrize(
    "rule", ["limit", "price_moved", "halt", "block", "require_research", "cash"]
)
def test_approval_checks_every_rule_and_the_price_again(desk, alpaca, held, rule):
    {
        "limit": lambda: alpaca.move("IBM", 103),
        "price_moved": lambda: alpaca.move("IBM", 90),
        "halt": lambda: desk.cli("trade", "halt"),
        "block": lambda: desk.cli("trade", "block", "IBM"),
        "require_research": lambda: desk.set("require_research = true"),
        "cash": lambda: alpaca.place("buy", "SPY", 900),
    }[rule]()
    with pytest.raises(GuardrailError) as refusal:
        desk.memory.approve(held)
    assert (refusal.value.rule, "IBM" in alpaca.holdings) == (rule, False)
    assert [each.id for each in desk.memory.inbox()] == [held]


def test_a_held_buy_expires_at_the_close_and_the_next_run_is_told(desk, alpaca, held, monkeypatch):
    pass_time(alpaca, monkeypatch, hours=6)
    assert (desk.memory.inbox(), desk.memory.status().findings) == ([], ())
    with pytest.raises(MdmemError, match="has expired"):
        desk.memory.approve(held)
    assert (
        "Nothing was bought"
        in desk.run("print('Nothing was bought' * ('No answer came' in prompt))", "midday").message
    )
    assert (alpaca.orders, desk.titles()[-1]) == ([], "NOT PLACED: buy 150 IBM")


def test_a_held_buy_is_shown_and_does_not_outlive_a_change_of_mind(desk, alpaca, held):
    assert "150 IBM waits for the owner" in desk.cli("trade", "account").stdout
    desk.buy("IBM", 40)
    with pytest.raises(MdmemError, match="has expired"):
        desk.memory.approve(held)


def test_a_block_holds_however_a_class_of_shares_is_written(desk):
    desk.cli("trade", "block", "BRK-B")
    with pytest.raises(GuardrailError, match="is blocked"):
        desk.buy("BRK.B", 1)


def test_a_buy_in_parts_waits_too_and_a_new_request_replaces_the_old(desk, alpaca, held, inbox):
    assert desk.buy("IBM", 100).limit_price == 100  # No fill can pass the threshold either.
    later = desk.buy("IBM", 1)
    assert (later.is_held, [each.id for each in desk.memory.inbox()]) == (True, [later.id])
    assert "mdmem approve" in str(inbox.messages[0])
    desk.memory.reject(later.id)
    assert len(alpaca.sent()) == 1


def test_a_denied_tool_is_refused_by_every_way_in(desk, alpaca):
    desk.commit(
        {"routines/look.md": "---\nwrites: []\ndeny: [trade buy, append, trade_quote]\n---\nLook."}
    )
    run = desk.run(
        f"""
        assert "may not use: trade_buy, append, trade_quote" in prompt
        assert "There is no tool 'trade_buy'" in mdmem("tool", "trade_buy").stderr
        for command in ("trade buy IBM 1 --reason=x", "append {RESEARCH} x", "trade quote IBM"):
            assert "may not use" in mdmem(*command.split()).stderr
        assert mdmem("trade", "account").returncode == 0
        """,
        "look",
    )
    assert (run.detail, alpaca.orders) == (None, [])
    desk.memory.begin("look")
    assert "may not use trade_buy" in desk.cli("trade", "buy", "IBM", "1", "--reason=x").stderr
    desk.memory.finish()
    assert desk.buy("IBM", 1).filled == 1


def test_a_misspelt_denial_stops_the_routine(desk):
    desk.commit({"routines/look.md": "---\ndeny: [trade_by]\n---\nLook."})
    for command in (("run", "look", "--command", "true"), ("check",)):
        done = desk.cli(*command)
        assert done.returncode
        assert "Did you mean 'trade_buy'" in done.stdout + done.stderr
    assert set(MEMORY_TOOLS) == {each.name for each in memory_tools.TOOLS}


@pytest.mark.parametrize("has_keys", [True, False])
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cut_percent = 7", "cut_percent = 4", "will SELL all 10 IBM. It is down 5.0%"),
        ("stop_percent = 10", "stop_percent = 4", "stop of IBM from $90.00 to $91.20, trailing 4%"),
        ("stop_percent = 10", "stop_percent = 15", "never lowered"),
        ("max_positions = 6", "max_positions = 0", "None is sold"),
        ('broker = "alpaca"', 'broker = "simulated"', "no longer look after IBM"),
        ("max_trades_per_week = 3", "max_trades_per_week = 4", ""),
    ],
)
def test_saving_a_limit_says_what_it_will_do_first(desk, alpaca, old, new, said, has_keys):
    desk.buy("IBM", 10)
    alpaca.move("IBM", 95)
    desk.reconcile()
    orders = repr(alpaca.orders)
    desk.write({"mdmem.toml": desk.read("mdmem.toml").replace(old, new)})
    done = desk.cli("save", "--rules", **{} if has_keys else {"ALPACA_API_KEY": ""})
    assert (done.returncode, repr(alpaca.orders)) == (0, orders)
    assert said in done.stderr if said else done.stderr == ""
