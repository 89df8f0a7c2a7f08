"""What a buy has to pass. Every stock costs $100, and the account has $100,000."""

import datetime as dt

import pytest

from mdmem import UsageError
from mdmem.trading.rules.guardrails import GuardrailError

from support.desks import RESEARCH, STRATEGY, TRADE_LOG, Desk
from support.repos import Hub

WEEK = dt.timedelta(days=7)


def refusal(desk, symbol, quantity):
    with pytest.raises(GuardrailError) as caught:
        desk.buy(symbol, quantity)
    return caught.value


def test_a_refusal_exits_1_names_the_rule_and_its_numbers_and_is_logged(desk, alpaca):
    done = desk.cli("trade", "buy", "ibm", "201", "--reason", "All in.")
    assert (done.returncode, alpaca.orders) == (1, [])
    assert all(
        each in done.stderr
        for each in ("max_position_percent", "$20,100.00", "$20,000.00", "199 fit")
    )
    assert desk.titles() == ["REFUSED: buy 201 IBM"]
    assert "$20,100.00" in desk.saved(TRADE_LOG)
    assert desk.buy("IBM", 200).filled == 200


def test_what_is_held_and_what_is_on_order_count_towards_a_position(desk, alpaca):
    desk.buy("IBM", 100)
    alpaca.place("buy", "IBM", 60, "limit", limit_price="95")
    assert "at most 42 fit" in refusal(desk, "IBM", 44).why


def test_it_buys_within_the_cash_though_the_broker_would_lend(desk, alpaca):
    alpaca.place("buy", "SPY", 850)
    alpaca.place("buy", "FB", 50, "limit", limit_price="100")
    assert (refusal(desk, "IBM", 101).rule, len(alpaca.sent())) == ("cash", 1)


def test_three_buys_a_week_open_ones_too(desk, alpaca):
    alpaca.place("buy", "FB", 1, "limit", limit_price="50")
    desk.buy("IBM", 1)
    desk.buy("IBM", 1)
    desk.sell("IBM")
    assert refusal(desk, "MSFT", 1).rule == "max_trades_per_week"
    alpaca.now += WEEK - dt.timedelta(days=1)  # The next Monday.
    desk.buy("MSFT", 1)


def test_six_positions_open_orders_too(desk, alpaca):
    for symbol in ("AAPL", "FB", "GOOG", "IBM", "MSFT"):
        alpaca.place("buy", symbol, 1)
    alpaca.place("buy", "ON", 1, "limit", limit_price="50")
    alpaca.now += WEEK
    assert refusal(desk, "SPY", 1).rule == "max_positions"
    desk.buy("IBM", 1)


def test_only_stocks_only_long_and_only_while_the_market_is_open(desk, alpaca):
    assert [refusal(desk, each, 1).rule for each in ("BTC/USD", "NOPE")] == ["stocks_only"] * 2
    desk.buy("IBM", 5)
    for symbol, quantity in (("IBM", 6), ("MSFT", None)):
        with pytest.raises(GuardrailError, match="long_only"):
            desk.sell(symbol, quantity)
    alpaca.is_open = False
    assert (refusal(desk, "IBM", 1).rule, len(alpaca.sent())) == ("market_open", 1)


def test_the_keys_of_the_day_trade_rule_are_dropped(desk, alpaca):
    desk.set("max_day_trades = 1", "day_trade_equity = 999999")
    assert desk.buy("IBM", 1).filled == 1
    [warning] = (
        each for each in desk.memory.doctor() if each.name == "trade" and each.level != "ok"
    )
    assert (warning.level, "can be deleted" in warning.message) == ("warning", True)


def test_todays_research_has_to_decide_on_the_buy(desk, alpaca):
    desk.set("require_research = true", "max_trades_per_week = 9")
    desk.commit({RESEARCH: "## 2026-03-09 — Old\nDecision: BUY MSFT\n"})
    assert "is missing" in refusal(desk, "MSFT", 1).why
    desk.memory.append(RESEARCH, "Do not buy ON.\nDecision: BUY $IBM, BRK.B and GOOGL: not AAPL.")
    for symbol in ("MSFT", "ON", "GOOG", "AAPL"):
        assert refusal(desk, symbol, 1).rule == "require_research"
    assert [desk.buy(symbol, 1).filled for symbol in ("IBM", "BRK.B")] == [1, 1]
    desk.memory.withdraw(desk.memory.append(RESEARCH, "Decision: BUY FB").id, "A slip.")
    assert refusal(desk, "FB", 1).rule == "require_research"
    desk.memory.append(RESEARCH, "The Fed has spoken. Decision: HOLD")
    assert refusal(desk, "IBM", 1).rule == "require_research"


def test_two_losses_in_a_row_close_a_sector_for_a_while(desk, alpaca):
    desk.set("max_trades_per_week = 9")
    desk.buy("IBM", 10)
    alpaca.move("IBM", 99)
    desk.sell("IBM", 5)
    desk.sell("IBM", 5)  # One position is one loss.
    desk.buy("MSFT", 10)
    alpaca.move("MSFT", 80)
    assert "IBM -$10.00, MSFT -$200.00" in refusal(desk, "IBM", 1).why
    assert [desk.buy(symbol, 1).filled for symbol in ("AAPL", "ON")] == [1, 1]
    alpaca.now += dt.timedelta(days=30)
    desk.buy("IBM", 1)


def test_no_entry_rule_blocks_a_sale(desk, alpaca):
    desk.buy("IBM", 10)
    desk.set(
        "max_trades_per_week = 0",
        "max_positions = 0",
        "require_research = true",
        "approve_above = 1",
    )
    desk.cli("trade", "halt")
    desk.cli("trade", "block", "IBM")
    alpaca.cash /= 10
    assert desk.sell("IBM", 4).filled == 4
    alpaca.is_open = False
    assert desk.sell("IBM").is_deferred


def test_the_rules_are_the_home_branchs(desk, alpaca):
    desk.git("switch", "-qc", "side")
    desk.set("max_position_percent = 100")
    assert refusal(desk, "IBM", 300).rule == "max_position_percent"
    run = desk.run(
        """
        change("max_position_percent = 20", "max_position_percent = 100", Path("mdmem.toml"))
        mdmem("save", "--rules")
        print(mdmem("trade", "buy", "IBM", "300", "--reason", "x").stderr)
        """,
        "market-open",
    )
    assert "max_position_percent" in run.message
    assert alpaca.orders == []


def test_only_the_weekly_review_proposes_the_strategy(desk):
    desk.commit({"routines/free.md": "Do as you like.\n"})
    agent = (
        f"add('Bet it all.', '{STRATEGY}'); mdmem('trade', 'review', '--grade=a', '--lessons=x')"
    )
    assert "only the routine weekly-review" in desk.run(agent, "free").kept_out[0]
    desk.memory.approve(*desk.run(agent.replace("=x", "=y"), "weekly-review").asked)
    assert "Bet it all." in desk.saved(STRATEGY)


def test_a_halt_holds_here_at_once_and_elsewhere_once_it_is_saved(desk, alpaca):
    hub = Hub(desk)
    other = Desk(hub.clone("other").root)
    hub.hook("pre-receive", "exit 1")
    assert desk.cli("trade", "halt", "--reason", "Odd prices.").returncode == 3
    assert "Odd prices." in refusal(desk, "IBM", 1).why
    hub.hook("pre-receive", "exit 0")
    other.buy("IBM", 1)
    desk.memory.sync()
    assert refusal(other, "IBM", 1).rule == "halt"
    assert "Only the owner" in other.run("print(mdmem('trade', 'resume').stderr)", "midday").message
    assert other.cli("trade", "resume").stdout == "Buying is resumed.\n"
    desk.buy("IBM", 1)


def test_a_halt_stops_a_buy_that_has_passed_its_checks(desk, alpaca):
    def halt(method, path, body):
        if "snapshot" in path:
            (desk.root / ".git/mdmem/halts").mkdir()
            (desk.root / ".git/mdmem/halts/now").write_text("Just in time.")

    alpaca.after = halt
    assert (refusal(desk, "IBM", 1).rule, alpaca.orders) == ("halt", [])


@pytest.mark.parametrize(
    "where",
    [
        "one clone",
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in ("clones", "clones with no leases")
        ),
    ],
)
def test_eight_parallel_buys_cannot_pass_a_limit_together(desk, alpaca, where):
    desks = [desk] * 8
    if where != "one clone":
        hub = Hub(desk)
        desks = [hub.clone(f"clone-{number}") for number in range(8)]
        if "no leases" in where:
            hub.hook("update", 'test "$1" = refs/heads/main')
    symbols = ("AAPL", "FB", "GOOG", "IBM", "MSFT", "ON", "BRK.B", "SPY")
    started = [
        each.start("trade", "buy", symbol, "100", "--reason", "Now.")
        for each, symbol in zip(desks, symbols, strict=True)
    ]
    assert sorted(each.wait(200) for each in started) == [0] * 3 + [1] * 5
    assert len(alpaca.sent()) == 3
    desk.reconcile()
    assert (
        sorted(title.split()[0] for title in desk.titles() if title[0] in "BR")
        == ["BUY"] * 3 + ["REFUSED:"] * 5
    )
    assert [stop["qty"] for stop in alpaca.stops()] == ["100"] * 3


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("max_postions = 3", "Did you mean 'max_positions'"),
        ("stop_percent = 0.1", "as in 10 for 10%"),
        ('cut_percent = "7%"', "a number"),
        ("max_positions = 2.5", "a whole number"),
        ("max_position_percent = nan", "a number"),
        ("tighten = [15, 7]", "pairs"),
        ('broker = "ibkr"', "no broker 'ibkr'. Choose from: alpaca, simulated"),
        ('sector = { IBM = "Software" }', "Did you mean 'sectors'"),
        ("max_positions = true", "a whole number"),
        ("tighten = [[15, 0.07]]", "pairs"),
        ('trade_log = "../log.md"', "inside the repo"),
        ('positions = "memory/other.md"', "to be a state file"),
    ],
)
def test_a_wrong_setting_is_named_and_no_order_goes_out(desk, alpaca, line, said):
    desk.set(line)
    with pytest.raises(UsageError, match=said):
        desk.buy("IBM", 1)
    assert alpaca.requests == []


def test_a_typo_in_the_rules_is_not_saved_and_if_committed_blocks_no_sale_or_halt(desk, alpaca):
    desk.buy("IBM", 10)
    desk.change("mdmem.toml", "max_positions", "max_position")
    assert "Did you mean 'max_positions'" in desk.cli("save", "--rules").stderr
    desk.commit({})
    commands = (["halt"], ["sell", "IBM", "--reason", "x"], ["buy", "IBM", "1", "--reason", "x"])
    assert [desk.cli("trade", *each).returncode for each in commands] == [0, 0, 2]


def test_a_refusal_has_the_code_of_its_rule(desk):
    refused = desk.json("trade", "buy", "IBM", "900", "--reason", "x")
    assert refused["error"]["code"] == "refused-max-position-percent"


def test_no_run_changes_the_prices_that_the_owner_keeps_among_the_memory(desk):
    desk.commit({"routines/free.md": "Rest.", "memory/prices/ibm.csv": "Date,Close\n"})
    desk.set('prices = "memory/prices"')
    run = desk.run("add('2026-03-11,1\\n', 'memory/prices/ibm.csv')", "free")
    assert "prices are the owner's" in run.kept_out[0]


def test_a_refusal_quotes_the_words_that_took_the_decision_back(desk):
    desk.set("require_research = true")
    for decision in ("BUY IBM: cheap", "HOLD: the news is bad"):
        desk.memory.append(RESEARCH, f"Decision: {decision}")
    assert 'decision to buy IBM, with "HOLD: the news is bad"' in str(refusal(desk, "IBM", 1))
