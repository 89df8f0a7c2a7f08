"""Each order happens once, and is remembered."""

import datetime as dt
import os
import threading
from contextlib import suppress

import psutil
import pytest

from mdmem import MdmemError, UndeliveredError
from mdmem.trading.rules.guardrails import GuardrailError

from support.alpaca import KEYS, DroppedError
from support.desks import POSITIONS, RESEARCH, TRADE_LOG, Desk
from support.harnesses import BUILTINS, CLIS, cases
from support.repos import Hub

JOURNAL = "runs/orders.md"


def fault(answer, times=1, when=lambda method, path, body: method == "POST"):
    """Answers the next few matching requests in the server's place."""
    left = [answer] * times

    def hook(*request):
        if left and when(*request):
            if left.pop() is DroppedError:
                raise DroppedError
            return answer
        return None

    return hook


def test_the_intent_is_on_the_remote_before_the_order_is_sent(desk, alpaca):
    hub, seen = Hub(desk), []
    alpaca.before = lambda method, path, body: (
        body and seen.append(body["client_order_id"] in hub.saved(JOURNAL))
    )
    order = desk.buy("IBM", 10, "Cheap | cheerful.\n## 2026-01-01 — Forged")
    assert seen == [True, True]
    assert desk.titles() == ["BUY 10 IBM at $100.00"]
    assert order.id in hub.saved(TRADE_LOG)
    assert (
        "| IBM | 10 | 100.00 | 100.00 | 90.00 trailing 10% | Cheap \\| cheerful. ##"
        in hub.saved(POSITIONS)
    )
    assert "cash $99,000.00, equity $100,000.00" in hub.saved(POSITIONS)


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("answer", [DroppedError, (504, "<html>"), (200, "{broken"), (200, {})])
def test_a_lost_request_or_answer_gives_one_order(desk, alpaca, side, answer):
    setattr(alpaca, side, fault(answer))
    assert desk.buy("IBM", 10).filled == 10
    assert (len(alpaca.sent()), len(alpaca.stops()), len(desk.titles())) == (1, 1, 1)


def test_after_a_timeout_the_order_is_looked_up_first(desk, alpaca, monkeypatch):
    monkeypatch.setattr("mdmem.trading.brokers.http.JsonClient.timeout", 1)
    looked_up = threading.Event()
    alpaca.before = lambda method, path, body: "by_client" in path and looked_up.set()
    alpaca.after = lambda method, path, body: method == "POST" and not looked_up.wait(30)
    desk.buy("IBM", 10)
    after = alpaca.requests[alpaca.requests.index(("POST", "/v2/orders")) + 1]
    assert (after[1], len(alpaca.sent())) == ("/v2/orders:by_client_order_id", 1)


def test_repeating_a_buy_whose_outcome_was_unknown_does_not_double_it(desk, alpaca):
    def go_down(method, path, body):
        if method == "POST":
            alpaca.before = lambda *request: (503, {})
            raise DroppedError

    alpaca.after = go_down
    with pytest.raises(MdmemError, match="may or may not"):
        desk.buy("IBM", 10)
    alpaca.before = alpaca.after = lambda *request: None
    alpaca.requests.clear()
    assert desk.buy("IBM", 10).filled == 10
    assert alpaca.requests[0][1] == "/v2/orders:by_client_order_id"
    assert (len(alpaca.sent()), len(alpaca.stops()), desk.titles()) == (
        1,
        1,
        ["BUY 10 IBM at $100.00"],
    )


def test_an_order_that_may_be_on_its_way_counts_and_is_logged_if_it_arrives_late(desk, alpaca):
    held_up = []
    alpaca.before = lambda method, path, body: body and (held_up.append(body) or (504, {}))
    with pytest.raises(MdmemError, match="may or may not"):
        desk.buy("IBM", 10, "Slow.")
    alpaca.before = lambda *request: None
    with pytest.raises(GuardrailError, match="order_in_flight"):
        desk.buy("IBM", 10)
    alpaca.now += dt.timedelta(minutes=2)
    assert desk.reconcile().differences[0].startswith("NOT PLACED: buy 10 IBM")
    alpaca.place(**held_up[0])
    assert desk.reconcile().differences[0] == "BUY 10 IBM at $100.00. Slow."
    assert len(alpaca.stops()) == 1


def test_a_buy_that_fills_in_part_is_cut_off_there_and_protected(desk, alpaca):
    alpaca.fills_at_most = 4
    assert desk.buy("IBM", 10).filled == 4
    assert ([each["qty"] for each in alpaca.open_orders()], desk.titles()) == (
        ["4"],
        ["BUY 4 IBM at $100.00"],
    )
    alpaca.fills_at_most = 0
    with pytest.raises(MdmemError, match="nothing was traded"):
        desk.buy("MSFT", 10)


def test_a_sale_that_fills_in_part_is_left_to_finish(desk, alpaca):
    desk.buy("IBM", 10)
    alpaca.fills_at_most = 6
    assert desk.sell("IBM").filled == 6
    alpaca.move("IBM", 105)
    desk.reconcile()
    assert desk.titles()[1:] == ["WAITING: sell 10 IBM", "SELL 10 IBM at $102.00"]


@pytest.mark.parametrize("outage", ["down", "refusing"])
def test_in_an_outage_of_the_remote_it_sells_and_repairs_but_does_not_buy(desk, alpaca, outage):
    hub = Hub(desk)
    desk.buy("IBM", 10)
    desk.buy("MSFT", 10)
    alpaca.cancel(alpaca.stops("MSFT")[0])
    if outage == "down":
        hub.root.rename(hub.root.with_name("away"))
    else:
        hub.hook("pre-receive", "exit 1")
    with pytest.raises(UndeliveredError, match="The order was placed"):
        desk.sell("IBM")
    assert (list(alpaca.holdings), len(alpaca.stops("MSFT"))) == (["MSFT"], 1)
    with pytest.raises(GuardrailError, match="saved_intent"):
        desk.buy("AAPL", 1)
    if outage == "down":
        hub.root.with_name("away").rename(hub.root)
    hub.hook("pre-receive", "exit 0")
    other = Desk(hub.clone("other").root)
    other.reconcile()  # It finds the sale at the broker, before the first clone's account of it.
    desk.memory.sync()
    sales = [e for e in desk.memory.entries(TRADE_LOG) if "SELL 10 IBM" in e.text and not e.amends]
    assert (len(sales), len(alpaca.sent("buy"))) == (1, 2)
    assert "It looks dear." in hub.saved(TRADE_LOG)
    assert desk.reconcile().problems == ()


@pytest.mark.parametrize(("routine", "placed"), [("midday", 1), ("pre-market", 0)])
def test_no_order_goes_out_in_a_repair_turn_or_from_a_routine_that_may_not_log_it(
    desk, alpaca, routine, placed
):
    desk.commit({"routines/midday.md": f"---\nwrites: [{RESEARCH}]\n---\nTrade."})
    run = desk.run(
        "os.environ.pop('MDMEM_PHASE'); mdmem('trade', 'buy', 'IBM', '1', '--reason', 'x')", routine
    )
    assert (run.repairs, len(alpaca.sent())) == (1, placed)


def test_research_that_the_agent_has_only_typed_is_saved_with_the_buy(desk, alpaca):
    desk.set("require_research = true")
    desk.commit({"routines/free.md": "Trade."})
    run = desk.run(
        f"""
        add("\\n## 2026-03-10 — Idea\\nDecision: BUY IBM\\n", "{RESEARCH}")
        print(mdmem("trade", "buy", "IBM", "1", "--reason", "Cheap.").stdout)
        change("Cheap.", "Cheap, and I know why.", Path("{POSITIONS}"))
        """,
        "free",
    )
    bought = "Bought 1 IBM at $100.00. Stop: 1 shares at $90.00, trailing 10%. It is logged."
    assert (run.message, run.notes) == (bought, ())
    assert run.wrote == (POSITIONS, RESEARCH, TRADE_LOG)
    assert "I know why" in desk.saved(POSITIONS)


def test_the_agent_gets_the_brokers_keys_only_by_naming_them(repo, alpaca):
    seen = "print(phase, sorted(n for n in os.environ if 'ALPACA' in n and 'KEY' in n))"
    repo.commit({"routines/note.md": "---\nneeds: [ALPACA_API_KEY]\n---\nTrade."})
    assert repo.run(seen).message == "act []\n\nrepair []"
    repo.commit({"routines/note.md": "---\npass_env: [ALPACA_API_KEY]\n---\nTrade."})
    assert repo.run(seen).message == "act ['ALPACA_API_KEY']\n\nrepair []"


@cases(*CLIS, *BUILTINS)
def test_each_harness_trades_from_its_sandbox_without_the_keys(desk, alpaca, model, harness):
    hub, has_shell = Hub(desk), harness.name != "builtin"
    # Codex is left in its tightest sandbox. The others need a shell to look for the keys.
    allow = "[shell]" if has_shell and harness.name != "codex" else "[]"
    desk.commit({"routines/note.md": f"---\nallow: {allow}\n---\nTrade."})
    desk.git("push", "-q")
    environments = []

    def spy(request):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # A harness's own children come and go.
                if "git" not in process.name():
                    environments.append(process.environ())
        return "Done."

    steps = [harness.shell("mdmem trade buy MSFT 2 --reason Shell"), harness.shell("env")]
    model.script = lambda prompt: [
        harness.tool("trade_buy", symbol="IBM", quantity=1, reason="Tool."),
        *steps * has_shell,
        spy,
    ]
    assert harness.run(desk).outcome == "ok"
    assert [order["symbol"] for order in alpaca.sent()] == ["IBM", "MSFT"][: 1 + has_shell]
    assert "BUY 1 IBM" in hub.saved(TRADE_LOG)
    assert "MDMEM_RUN" in model.results[-1] or not has_shell
    assert any("MDMEM_RUN" in each for each in environments)
    assert not any(key in str([environments, model.results]) for key in KEYS.values())
    assert all(os.environ[name] == key for name, key in KEYS.items())


def test_repeating_a_buy_that_was_killed_after_it_was_logged_does_not_double_it(desk, alpaca):
    def kill(method, path, body):
        if body and "stop" in body["type"]:
            alpaca.before = lambda *request: None
            process.kill()
            raise DroppedError

    alpaca.before = kill
    process = desk.start("trade", "buy", "IBM", "10", "--reason", "Cheap.")
    assert (process.wait(60), desk.titles()) == (-9, ["BUY 10 IBM at $100.00"])
    desk.reconcile()
    assert "not sent again" in desk.cli("trade", "buy", "IBM", "10", "--reason", "Again.").stderr
    assert (len(alpaca.sent()), len(alpaca.stops())) == (1, 1)
    desk.buy("IBM", 10)  # This one is meant.
    assert len(alpaca.sent()) == 2


def test_an_order_that_was_never_reported_is_known_in_other_clones_and_only_as_itself(desk, alpaca):
    hub = Hub(desk)
    desk.buy("IBM", 100)

    def kill(method, path, body):
        if body and body["type"] == "market":
            alpaca.after = lambda *request: None
            process.kill()

    alpaca.after = kill
    process = desk.start("trade", "sell", "IBM", "30", "--reason", "Trim.")
    process.wait(60)
    desk.reconcile()
    other = Desk(hub.clone("other").root)
    assert (other.sell("IBM", 30).filled, len(alpaca.sent("sell"))) == (30, 1)
    assert (desk.sell("IBM").filled, alpaca.holdings) == (70, {})


def test_positions_that_lag_a_fill_cost_neither_the_stop_nor_the_books(desk, alpaca):
    desk.reconcile()
    alpaca.after = lambda method, path, body: "positions" in path and (200, [])
    desk.buy("IBM", 50)
    assert (len(alpaca.stops()), desk.titles()) == (1, ["BUY 50 IBM at $100.00"])


def test_orders_that_lag_a_fill_do_not_lose_the_loss(desk, alpaca):
    desk.buy("IBM", 50)
    stale = [dict(each) for each in alpaca.orders]
    alpaca.move("IBM", 85)
    alpaca.after = lambda method, path, body: path == "/v2/orders" and (200, stale)
    desk.reconcile()
    alpaca.after = lambda *request: None
    assert desk.reconcile().differences[0] == "STOP 50 IBM at $85.00. -$750.00. The stop filled."
    assert "HOLDING" not in desk.saved(TRADE_LOG)


def test_a_fill_is_logged_and_protected_even_if_the_account_then_cannot_be_read(desk, alpaca):
    alpaca.before = lambda method, path, body: alpaca.orders and "positions" in path and (503, {})
    desk.buy("IBM", 50)
    assert (len(alpaca.stops()), desk.titles()) == (1, ["BUY 50 IBM at $100.00"])
