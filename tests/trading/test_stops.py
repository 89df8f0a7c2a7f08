"""Every position has its stop. IBM is bought at $100."""

from decimal import Decimal

import pytest

from mdmem import MdmemError


@pytest.fixture
def held(desk, alpaca):
    desk.buy("IBM", 10)

    def stops():
        return [
            (int(o["qty"]), o["trail_percent"], Decimal(o["stop_price"])) for o in alpaca.stops()
        ]

    return stops


def test_a_buy_gets_a_trailing_stop_that_outlives_the_day(held, alpaca):
    assert (held(), alpaca.stops()[0]["time_in_force"]) == ([(10, "10", 90)], "gtc")


def test_it_is_tightened_with_the_gain_and_never_widened(desk, alpaca, held):
    for price, trail, level in [
        (114, "10", "102.6"),
        (115, "7", "106.95"),
        (120, "5", "114"),
        (115, "5", "114"),
    ]:
        alpaca.move("IBM", price)
        desk.reconcile()
        assert held() == [(10, trail, Decimal(level))]
    assert desk.titles()[-1] == "STOP SET for 10 IBM at $114.00, trailing 5%"


def test_it_is_not_tightened_if_that_would_lower_it(desk, alpaca, held):
    alpaca.move("IBM", 127)
    alpaca.move("IBM", 116)  # 7% under this is below the 114.30 that the stop has reached.
    desk.reconcile()
    assert held() == [(10, "10", Decimal("114.3"))]


def test_it_is_not_tightened_to_within_three_percent(desk, alpaca, held):
    desk.set("tighten = [[15, 1]]")
    alpaca.move("IBM", 120)
    desk.reconcile()
    assert held() == [(10, "3", Decimal("116.4"))]


def test_a_lost_stop_comes_back_at_its_old_level_and_trails_again_when_it_can(desk, alpaca, held):
    alpaca.move("IBM", 110)
    alpaca.move("IBM", 100)
    alpaca.cancel(alpaca.stops()[0])
    assert "STOP SET for 10 IBM at $99.00" in desk.reconcile().differences[0]
    assert (held(), desk.reconcile().differences) == ([(10, None, 99)], ())
    alpaca.move("IBM", 111)
    desk.reconcile()
    assert held() == [(10, "10", Decimal("99.9"))]


@pytest.mark.parametrize("is_open", [True, False])
def test_under_a_lost_stop_the_position_is_sold(desk, alpaca, held, is_open):
    alpaca.move("IBM", 110)
    alpaca.cancel(alpaca.stops()[0])
    alpaca.move("IBM", 98)
    alpaca.is_open = is_open
    assert desk.reconcile().problems == ()
    alpaca.is_open = True
    alpaca.move("IBM", 98)
    desk.reconcile()
    assert (alpaca.holdings, desk.titles()[-1], len(alpaca.sent("sell"))) == (
        {},
        "SELL 10 IBM at $98.00",
        1,
    )


def test_if_that_sale_is_refused_it_gets_a_stop_and_is_sold_later(desk, alpaca, held):
    alpaca.move("IBM", 110)
    alpaca.cancel(alpaca.stops()[0])
    alpaca.move("IBM", 98)
    alpaca.before = lambda method, path, body: (
        body and body["type"] == "market" and (403, {"message": "halted"})
    )
    assert "halted" in desk.reconcile().problems[0]
    assert len(held()) == 1
    alpaca.before = lambda *request: None
    desk.reconcile()
    assert alpaca.holdings == {}


def test_a_loser_is_cut_at_seven_percent(desk, alpaca, held):
    alpaca.move("IBM", "93.01")
    assert desk.reconcile().differences == ()
    alpaca.move("IBM", 93)
    assert "cut at 7%" in desk.reconcile().differences[0]
    assert (alpaca.holdings, held()) == ({}, [])


def test_a_partial_sale_leaves_the_rest_behind_the_same_level(desk, alpaca, held):
    alpaca.move("IBM", 110)
    alpaca.move("IBM", 105)
    desk.sell("IBM", 4)
    assert held() == [(6, None, 99)]


def test_a_sale_that_fails_puts_the_stop_back(desk, alpaca, held):
    alpaca.move("IBM", 110)
    alpaca.move("IBM", 105)
    alpaca.before = lambda method, path, body: (
        body and body["type"] == "market" and (403, {"message": "halted"})
    )
    with pytest.raises(MdmemError, match="halted"):
        desk.sell("IBM")
    assert (held(), desk.titles()[-1]) == ([(10, None, 99)], "NOT PLACED: sell 10 IBM")


def test_a_stop_that_fills_as_it_is_cancelled_is_not_sold_again(desk, alpaca, held):
    alpaca.before = lambda method, path, body: method == "DELETE" and alpaca.move("IBM", 89)
    with pytest.raises(MdmemError, match="filled first"):
        desk.sell("IBM")
    assert alpaca.sent("sell") == []
    assert "STOP 10 IBM at $89.00" in desk.titles()


def test_a_stop_for_the_day_is_made_to_last(desk, alpaca, held):
    alpaca.cancel(alpaca.stops()[0])
    alpaca.place("sell", "IBM", 10, "stop", stop_price="95", time_in_force="day")
    desk.reconcile()
    assert (held(), alpaca.stops()[0]["time_in_force"]) == ([(10, None, 95)], "gtc")


def test_a_split_does_not_look_like_a_crash(desk, alpaca, held):
    alpaca.cancel(alpaca.stops()[0])
    alpaca.holdings["IBM"] = Decimal(40), Decimal(1000)
    alpaca.move("IBM", 24)
    assert "SPLIT: now 40 IBM from $25.00" in desk.reconcile().differences[0]
    assert (held(), alpaca.sent("sell")) == ([(40, None, Decimal("22.5"))], [])


def test_what_the_desk_cannot_protect_is_a_problem_and_is_left_alone(desk, alpaca):
    alpaca.place("buy", "BTC/USD", 1)
    alpaca.place("buy", "IBM", "10.5")
    alpaca.place("sell", "IBM", 4, "limit", limit_price="120")
    alpaca.holdings["FB"] = Decimal(-5), Decimal(-500)
    done = desk.cli("trade", "reconcile")
    assert (done.returncode, done.stdout.count("Problem:")) == (1, 3)
    assert "4 shares have no stop" in done.stdout
    assert [(stop["symbol"], stop["qty"]) for stop in alpaca.stops()] == [("IBM", "6")]


def test_after_hours_the_stop_stays_and_the_sale_is_made_once_after_the_open(desk, alpaca, held):
    alpaca.is_open = False
    desk.sell("IBM", 4)
    desk.sell("IBM", 4)
    desk.reconcile()
    assert (held(), [each for each in alpaca.requests if "DELETE" in each]) == (
        [(10, "10", 90)],
        [],
    )
    alpaca.is_open = True
    assert "SELL 4 IBM at $100.00. +$0.00. It looks dear." in desk.reconcile().differences
    assert (desk.reconcile().differences, held()) == ((), [(6, "10", 90)])


def test_a_stop_that_is_being_cancelled_is_no_protection(desk, alpaca, held, monkeypatch):
    monkeypatch.setattr("support.alpaca.OPEN", ("new", "pending_cancel"))
    alpaca.stops()[0]["status"] = "pending_cancel"
    assert "being cancelled" in desk.reconcile().problems[0]


@pytest.mark.parametrize(
    ("refused", "price", "left"),
    [("trailing_stop", 116, (None, "107.88")), ("stop", 95, ("10", "85.5"))],
)
def test_if_one_kind_of_stop_is_refused_it_gets_the_other(desk, alpaca, held, refused, price, left):
    alpaca.move("IBM", price)
    if refused == "stop":
        alpaca.cancel(alpaca.stops()[0])
    alpaca.before = lambda method, path, body: body and body["type"] == refused and (422, {})
    desk.reconcile()
    assert held() == [(10, left[0], Decimal(left[1]))]


def test_nothing_is_added_to_a_position_that_is_under_its_lost_stop(desk, alpaca, held):
    alpaca.cancel(alpaca.stops()[0])
    alpaca.move("IBM", 89)
    said = desk.cli("trade", "buy", "IBM", "5", "--reason", "A dip.").stderr
    assert "rule lost_stop" in said
    assert "Also logged: SELL 10 IBM" in said
    assert (len(alpaca.sent("buy")), alpaca.holdings) == (1, {})


def test_a_position_with_a_fixed_stop_can_be_added_to(desk, alpaca, held):
    alpaca.move("IBM", 99)
    desk.sell("IBM", 4)
    desk.buy("IBM", 2)
    assert held() == [(8, None, 90)]


@pytest.mark.parametrize("price", ["0", None])
def test_a_position_with_no_price_is_not_sold_and_traps_no_other(desk, alpaca, held, price):
    desk.buy("MSFT", 1)
    alpaca.specs, real = None, alpaca._position
    alpaca._position = lambda s: (
        real(s) | dict.fromkeys(("current_price", "market_value") * (s == "IBM"), price)
    )
    assert "gives no price" in desk.reconcile().problems[0]
    desk.sell("MSFT")
    assert (list(alpaca.holdings), held()) == (["IBM"], [(10, "10", 90)])
