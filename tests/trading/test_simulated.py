"""The simulated broker, on the prices that ship with it."""

from decimal import Decimal

import pytest

from mdmem import MdmemError
from mdmem.trading.market import quotes
from mdmem.trading.output import open_stops

from support.desks import Desk
from support.repos import Hub


@pytest.fixture
def desk(tmp_path):
    return Desk.new(tmp_path / "desk", "require_research = false")


@pytest.fixture
def at(monkeypatch):
    return lambda time: monkeypatch.setenv("MDMEM_NOW", f"2011-{time}")


@pytest.mark.parametrize(
    ("time", "price", "last_close"),
    [
        ("08-08T09:29-04:00", "373.62", "373.62"),
        ("08-08T09:30-04:00", "361.69", "373.62"),
        ("08-08T15:59-04:00", "361.69", "373.62"),
        ("08-08T16:00-04:00", "353.21", "353.21"),
        ("08-07T12:00-04:00", "373.62", "373.62"),
    ],
)
def test_no_price_is_shown_before_its_time(desk, at, time, price, last_close):
    at(time)
    [quote] = desk.do(lambda opened: quotes(opened.broker, ["aapl"]))
    assert (quote.price, quote.closes[-1]) == (Decimal(price), Decimal(last_close))


def test_the_day_after_thanksgiving_ends_at_one(desk, at):
    for time, is_open in (("12:59", True), ("13:00", False)):
        at(f"11-25T{time}-05:00")
        assert desk.do(lambda opened: opened.broker.account().market_open) == is_open


def test_a_stops_fill_is_known_only_after_the_fact(desk, at):
    at("08-01T09:30-04:00")
    desk.buy("AAPL", 10)
    at("08-08T15:00-04:00")
    [stop] = desk.do(lambda opened: open_stops(opened.broker))
    assert stop.stop_price == Decimal("359.55")  # 10% under 399.50.
    at("08-08T16:00-04:00")
    assert desk.reconcile().differences[0] == "STOP 10 AAPL at $359.55. -$382.30. The stop filled."
    assert desk.json("trade", "account")["cash"] == "99617.70"


def test_the_account_survives_a_fresh_clone(desk, at):
    hub = Hub(desk)
    at("08-01T09:30-04:00")
    desk.buy("IBM", 10)
    desk.sell("IBM", 4)
    fresh = Desk(hub.clone("fresh", "--depth=1").root)
    [position] = fresh.json("trade", "positions")
    assert (position["quantity"], position["entry_price"]) == (6, "182.60")
    assert [stop["quantity"] for stop in fresh.json("trade", "stops")] == [6]
    assert fresh.titles() == ["BUY 10 IBM at $182.60", "SELL 4 IBM at $182.60"]
    assert fresh.reconcile().differences == ()


@pytest.mark.parametrize(
    ("time", "symbol", "said"),
    [
        ("08-06T10:00-04:00", "IBM", "market is closed"),
        ("08-01T10:00-04:00", "APPL", "Did you mean 'AAPL'"),
        ("08-01T10:00-04:00", "FB", "no price for FB"),
    ],
)
def test_what_cannot_be_bought_says_why(desk, at, time, symbol, said):
    at(time)
    with pytest.raises(MdmemError, match=said):
        desk.buy(symbol, 1)
    assert desk.json("trade", "positions") == []


def test_neither_an_earlier_clock_nor_less_cash_rewrites_the_account(desk, at):
    at("08-01T09:30-04:00")
    desk.buy("IBM", 100)
    at("07-01T09:30-04:00")
    assert "Set a later clock" in desk.cli("trade", "reconcile").stderr
    at("08-02T09:30-04:00")
    desk.set("cash = 1000")
    assert "back as they were" in desk.cli("trade", "reconcile").stderr
    assert desk.titles() == ["BUY 100 IBM at $182.60"]


def test_the_first_weeks_return_is_from_the_starting_cash(desk, at):
    at("01-03T09:30-05:00")
    desk.buy("AAPL", 60)
    at("01-07T17:00-05:00")
    review = desk.json("trade", "review")
    assert (review["equity"], review["week_return"]) == ("100628.80", "0.63")


def test_a_desk_whose_prices_have_ended_starts_no_agent(desk):
    run = desk.run("(OUT / 'started').touch()", "pre-market")
    assert (run.outcome, run.reason) == ("failed", "not-ready")
    assert "2011-01-03 to 2012-12-31" in run.detail
    assert not (desk.out / "started").exists()
    assert [each.level for each in desk.memory.doctor() if each.name == "trade"] == ["problem"]


@pytest.mark.parametrize(
    ("ratio", "price", "shares", "stop"), [("4:1", 25, 40, "22.50"), ("1:4", 400, 2, "360.00")]
)
def test_a_split_in_the_users_prices_is_no_gain_and_no_loss(
    desk, monkeypatch, ratio, price, shares, stop
):
    rows = f"2020-01-06,100,100,100,100,\n2020-01-07,{price},{price},{price},{price},{ratio}\n"
    desk.commit({"prices/ON.csv": "Date,Open,High,Low,Close,Split\n" + rows})
    desk.set('prices = "prices"')
    monkeypatch.setenv("MDMEM_NOW", "2020-01-06T10:00-05:00")
    desk.buy("ON", 10)
    for time in ("08:00", "10:00", "17:00"):
        monkeypatch.setenv("MDMEM_NOW", f"2020-01-07T{time}-05:00")
        assert desk.reconcile().problems == ()
        [position], [order] = desk.json("trade", "positions"), desk.json("trade", "stops")
        assert (position["quantity"], Decimal(position["entry_price"])) == (shares, price)
        assert (order["quantity"], order["stop_price"]) == (shares, stop)
        assert desk.json("trade", "account")["equity"] == "100000.00"
    assert desk.json("trade", "quote", "ON")[0]["closes"] == [f"{price}.00"] * 2
    assert desk.json("trade", "review")["week_return"] == "0.00"
