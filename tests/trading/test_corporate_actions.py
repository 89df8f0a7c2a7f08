"""What becomes of 10 IBM, bought at $100 with a stop at $90, in a corporate action."""

import datetime as dt
from decimal import Decimal

import pytest

from support.alpaca import NEW_YORK
from support.desks import POSITIONS, TRADE_LOG

THESIS = "Its orders are growing."


@pytest.fixture(autouse=True)
def at(desk, alpaca, monkeypatch):
    """Buys on Tuesday, goes on to Wednesday at 08:00, and gives a function that goes further."""

    def at(day, hour):
        alpaca.now = dt.datetime(2026, 3, day, hour, tzinfo=NEW_YORK)
        alpaca.is_open = 10 <= hour < 16
        monkeypatch.setenv("MDMEM_NOW", alpaca.now.isoformat())
        for symbol, price in alpaca.prices.items():
            alpaca.move(symbol, price)

    desk.buy("IBM", 10, "A first thesis.")
    desk.commit({POSITIONS: desk.read(POSITIONS).replace("A first thesis.", THESIS)})
    at(11, 8)
    return at


def stops(alpaca):
    return sorted(
        (o["symbol"], int(o["qty"]), Decimal(o["stop_price"] or 0)) for o in alpaca.stops()
    )


def row(desk, symbol):
    [line] = (
        each for each in desk.saved(POSITIONS).splitlines() if each.startswith(f"| {symbol} ")
    )
    return [cell.strip() for cell in line.split("|")[2:-1]]


def assert_calm(desk, alpaca, at, *expected):
    """Before and after the open, there are these stops, no problem and no sale."""
    for hour in (8, 10):
        at(alpaca.now.day, hour)
        assert desk.reconcile().problems == ()
        assert (stops(alpaca)[: len(expected)], alpaca.sent("sell")) == (list(expected), [])
    assert desk.reconcile().differences == ()


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("old_stop", ["left", "cancelled", "adjusted"])
@pytest.mark.parametrize(("new", "old"), [(4, 1), (3, 2), (1, 5)])
def test_a_split_moves_the_stop(desk, alpaca, at, new, old, old_stop, announced):
    action = alpaca.split("IBM", new, old, stops=old_stop, announced=announced)
    assert_calm(desk, alpaca, at)
    [(_, shares, level)] = stops(alpaca)
    assert (shares, round(level, 2)) == (10 * new // old, Decimal(90) * old / new)
    assert row(desk, "IBM")[-1] == THESIS
    alpaca.actions = [action]  # A late announcement is not applied again.
    assert desk.reconcile().differences == ()


@pytest.mark.parametrize("announced", [(True, False), (False, True), (False, False)])
def test_a_split_that_reverses_an_earlier_one_is_followed(desk, alpaca, at, announced):
    alpaca.split("IBM", 2, announced=announced[0])
    assert_calm(desk, alpaca, at, ("IBM", 20, Decimal(45)))
    at(12, 8)
    alpaca.split("IBM", 1, 2, announced=announced[1])
    assert_calm(desk, alpaca, at, ("IBM", 10, Decimal(90)))
    assert row(desk, "IBM")[:2] == ["10", "100.00"]


def test_a_split_keeps_the_level_that_the_stop_had_trailed_to(desk, alpaca, at):
    at(11, 10)
    alpaca.move("IBM", 112)
    alpaca.move("IBM", 104)
    at(12, 8)
    alpaca.split("IBM", 4)
    assert_calm(desk, alpaca, at, ("IBM", 40, Decimal("25.20")))


@pytest.mark.parametrize(("new", "old", "level"), [(4, 1, "22.50"), (1, 5, None)])
def test_a_price_from_before_the_split_decides_nothing(desk, alpaca, at, new, old, level):
    alpaca.split("IBM", new, old)
    price, alpaca.prices["IBM"] = alpaca.prices["IBM"], Decimal(100)
    desk.reconcile()
    assert alpaca.sent("sell") == []
    assert not level or stops(alpaca) == [("IBM", 40, Decimal(level))]
    alpaca.prices["IBM"] = price
    at(11, 10)
    assert (desk.reconcile().problems, alpaca.sent("sell")) == ((), [])
    assert stops(alpaca) == [("IBM", 10 * new // old, Decimal(90) * old / new)]


def test_a_paper_account_that_is_not_adjusted_books_no_loss(desk, alpaca, at):
    alpaca.equities = {dt.date(2026, 3, 6): 100_000}
    alpaca.split("IBM", 4, applied=False)
    assert "a paper account is never adjusted" in " ".join(desk.reconcile().differences)
    assert_calm(desk, alpaca, at, ("IBM", 10, Decimal("22.50")))
    assert "now $25.00 (+0.0%)" in desk.cli("trade", "positions").stdout
    assert desk.json("trade", "review")["week_return"] == "0.00"
    at(30, 10)
    assert desk.reconcile().lines == []
    desk.sell("IBM")
    assert "- Result: +$0.00" in desk.saved(TRADE_LOG)


def test_shares_that_come_late_get_their_stop(desk, alpaca, at):
    alpaca.split("IBM", 4, applied=False)
    desk.reconcile()
    alpaca.holdings["IBM"] = Decimal(40), Decimal(1000)
    at(11, 10)
    assert desk.reconcile().problems == ()
    assert stops(alpaca) == [("IBM", 10, Decimal("22.50")), ("IBM", 30, Decimal("22.50"))]


@pytest.mark.parametrize("announced", [True, False])
def test_an_old_stop_that_fills_before_the_desk_looks_is_no_loss(desk, alpaca, at, announced):
    alpaca.split("IBM", 4, announced=announced)
    at(11, 10)
    assert "STOP 10 IBM at $25.00. +$0.00." in " ".join(desk.reconcile().differences)
    assert stops(alpaca) == [("IBM", 30, Decimal("22.50"))]


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("old_stop", ["left", "cancelled"])
def test_a_spin_off_leaves_two_positions_with_stops(desk, alpaca, at, old_stop, announced):
    action = alpaca.spin_off("IBM", "KD", "0.2", stops=old_stop, announced=announced)
    assert_calm(desk, alpaca, at, ("IBM", 10, 72))
    alpaca.actions = [action]
    assert desk.reconcile().lines == []
    assert stops(alpaca)[1] == ("KD", 10, 18)
    assert row(desk, "IBM")[1::3] == ["80.00", THESIS]
    assert "spun off" in row(desk, "KD")[-1]


@pytest.mark.parametrize("applied", ["shares", False])
def test_a_spin_off_with_no_new_cost_waits_for_the_prices(desk, alpaca, at, applied):
    alpaca.spin_off("IBM", "KD", "0.2", stops="left", applied=applied)
    assert "is not known yet" in desk.reconcile().problems[0]
    assert alpaca.stops("IBM") == []
    at(11, 10)
    assert (desk.reconcile().problems, alpaca.sent("sell")) == ((), [])
    assert ("IBM", 10, 72) in stops(alpaca)
    assert row(desk, "IBM")[:2] == ["10", "80.00"]
    if applied:
        assert row(desk, "KD")[:2] == ["10", "20.00"]


def test_a_nominal_cost_of_the_new_shares_is_not_believed(desk, alpaca, at):
    alpaca.spin_off("IBM", "KD", "0.2", applied="shares")
    alpaca.holdings["KD"] = Decimal(10), Decimal("0.01")
    desk.reconcile()
    at(11, 10)
    desk.reconcile()
    assert (stops(alpaca)[0], alpaca.sent("sell")) == (("IBM", 10, 72), [])


@pytest.mark.parametrize("is_seen_between", [True, False])
def test_a_rename_and_a_split_are_both_told_from_the_positions(desk, alpaca, at, is_seen_between):
    actions = [alpaca.rename("IBM", "BLUE", announced=False)]
    if is_seen_between:
        desk.reconcile()
        at(12, 8)
    actions.append(alpaca.split("BLUE", 4, announced=False))
    assert_calm(desk, alpaca, at, ("BLUE", 40, Decimal("22.50")))
    alpaca.actions = actions
    assert (desk.reconcile().lines, row(desk, "BLUE")[-1]) == ([], THESIS)


@pytest.mark.parametrize("old_stop", ["left", "cancelled"])
def test_what_cannot_be_worked_out_sells_nothing_and_alerts_once(desk, alpaca, at, inbox, old_stop):
    alpaca.split("IBM", 1)  # An earlier action must not hide this one.
    desk.reconcile()
    at(12, 8)
    action = alpaca.spin_off("IBM", "KD", "0.2", stops=old_stop, announced=False)
    new_shares = alpaca.holdings.pop("KD")
    desk.commit({"routines/quiet.md": "---\nwrites: []\nnotify: failure\n---\nLook."})
    for hour in (8, 10):
        at(12, hour)
        assert desk.run("", "quiet").outcome == "ok"
    assert ["No corporate action is announced" in str(each) for each in inbox.messages] == [True]
    assert (alpaca.sent("sell"), len(alpaca.stops("IBM"))) == ([], 1)
    assert [each.code for each in desk.memory.status().findings] == ["desk-problem"]
    alpaca.actions.append(action)
    alpaca.holdings["KD"] = new_shares
    assert desk.reconcile().problems == ()
    assert (row(desk, "IBM")[:2], row(desk, "KD")[0]) == (["10", "80.00"], "10")
    assert desk.memory.status().findings == ()


def test_no_rule_sells_while_the_actions_cannot_be_looked_up(desk, alpaca, at):
    alpaca.before = lambda method, path, body: "corporate" in path and (500, {})
    alpaca.split("IBM", 4, stops="cancelled", applied=False)
    at(11, 10)
    assert "could not be looked up" in desk.reconcile().problems[-1]
    assert (alpaca.sent("sell"), len(alpaca.stops())) == ([], 1)
    assert desk.sell("IBM").filled == 10


@pytest.mark.parametrize("announced", [True, False])
@pytest.mark.parametrize("old_stop", ["left", "cancelled"])
def test_a_rename_keeps_the_thesis_the_stop_and_the_sector(desk, alpaca, at, old_stop, announced):
    alpaca.rename("IBM", "BLUE", stops=old_stop, announced=announced)
    assert_calm(desk, alpaca, at, ("BLUE", 10, 90))
    assert row(desk, "BLUE")[-1] == THESIS
    desk.cli("trade", "block", "software")
    assert "refused-block" in desk.cli("trade", "buy", "BLUE", "1", "--reason=x", "--json").stdout


def test_several_actions_while_the_desk_was_away_are_followed_in_turn(desk, alpaca, at):
    alpaca.rename("IBM", "BLUE", stops="left")
    at(12, 8)
    alpaca.split("BLUE", 2)
    at(13, 8)
    alpaca.spin_off("BLUE", "KD", "0.2")
    assert_calm(desk, alpaca, at, ("BLUE", 20, 36))
    assert row(desk, "BLUE")[1::3] == ["40.00", THESIS]


@pytest.mark.parametrize(("cash", "entry", "level"), [(0, "200.00", 180), (20, "160.00", 140)])
def test_a_merger_moves_the_position(desk, alpaca, at, cash, entry, level):
    alpaca.merge("IBM", "BIG", "0.5", cash)
    assert_calm(desk, alpaca, at)
    assert stops(alpaca)[0][:2] == ("BIG", 5)
    assert stops(alpaca)[0][2] >= level
    assert row(desk, "BIG")[1::3] == [entry, THESIS]


def test_a_cash_merger_closes_the_trade_at_its_price(desk, alpaca, at):
    alpaca.merge("IBM", cash=130)
    assert desk.reconcile().differences[0].startswith("REMOVAL: no IBM. +$300.00.")
    assert [each["gain"] for each in desk.json("trade", "review")["trades"]] == ["300.00"]


@pytest.mark.parametrize("is_merged", [True, False])
def test_no_order_is_sent_for_a_dead_asset(desk, alpaca, at, is_merged):
    alpaca.cancel(*alpaca.stops())
    alpaca.merge("IBM", cash=130, applied=False) if is_merged else alpaca.inactive.add("IBM")
    at(11, 10)
    alpaca.requests.clear()
    for _ in range(2):
        assert "no longer trades it" in desk.reconcile().problems[0]
    assert "no longer trades" in desk.cli("trade", "sell", "IBM", "--reason=x").stderr
    assert {method for method, _ in alpaca.requests} == {"GET"}
    assert desk.titles().count("NEEDS THE OWNER: IBM") == 1
    assert row(desk, "IBM")[-1] == THESIS


def test_an_action_from_before_the_buy_or_still_to_come_changes_nothing(desk, alpaca, at):
    for day in ("2026-03-10", "2026-03-12"):
        alpaca.split("MSFT", 4)[1].update(symbol="IBM", ex_date=day, process_date=day)
    assert desk.reconcile().lines == []


def test_a_crash_is_still_a_crash(desk, alpaca, at):
    alpaca.cancel(*alpaca.stops())
    alpaca.prices["IBM"] = Decimal(50)
    at(11, 10)
    assert desk.reconcile().differences[0].startswith("SELL 10 IBM at $50.00. -$500.00.")


@pytest.mark.parametrize("hour", [8, 10])
def test_a_suspended_stop_is_replaced(desk, alpaca, at, hour):
    at(11, hour)
    alpaca.suspend(*alpaca.stops())
    assert "SUSPENDED" in desk.cli("trade", "stops").stdout
    assert "had suspended its stop" in desk.reconcile().differences[0]
    assert [(each["status"] != "suspended", each["stop_price"]) for each in alpaca.stops()] in (
        [(True, "90")],
        [(True, "90.00")],
    )


def test_a_stop_that_stays_suspended_is_a_problem(desk, alpaca):
    alpaca.suspend(*alpaca.stops())
    alpaca.before = lambda method, path, body: method == "DELETE" and (422, {})
    assert "had suspended its stop" in desk.reconcile().problems[0]
    assert row(desk, "IBM")[3] == "suspended"


def test_a_stop_is_renewed_before_its_90_days_at_its_level(desk, alpaca, at):
    at(11, 10)
    alpaca.move("IBM", 110)
    alpaca.move("IBM", 104)
    alpaca.now += dt.timedelta(days=70)
    assert desk.reconcile().differences == ()
    alpaca.now += dt.timedelta(days=10)
    assert "was to expire on 2026-06-08" in desk.reconcile().differences[0]
    alpaca.now += dt.timedelta(days=20)
    alpaca.expire_orders()
    assert stops(alpaca) == [("IBM", 10, 99)]
