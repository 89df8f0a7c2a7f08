from decimal import Decimal

import pytest

from mdmem import MdmemError
from mdmem.trading.desk import TRADE_LOG, open_desk

from support.repos import Clone, Hub, cli


@pytest.fixture
def desk(tmp_path):
    cli("init", tmp_path / "desk", "--template", "trading")
    return Clone(tmp_path / "desk")


@pytest.fixture
def at(desk, monkeypatch):
    def at(time, action, clone=desk):
        monkeypatch.setenv("MDMEM_NOW", f"2011-{time}-04:00")
        with open_desk(clone.root) as opened:
            return action(opened)

    return at


@pytest.mark.parametrize(
    ("time", "price", "last_close"),
    [
        ("08-08T09:29", "373.62", "373.62"),
        ("08-08T09:30", "361.69", "373.62"),
        ("08-08T15:59", "361.69", "373.62"),
        ("08-08T16:00", "353.21", "353.21"),
        ("08-07T12:00", "373.62", "373.62"),
    ],
)
def test_no_price_is_shown_before_its_time(at, time, price, last_close):
    quote = at(time, lambda desk: desk.broker.quote("AAPL"))
    assert (quote.price, quote.closes[-1]) == (Decimal(price), Decimal(last_close))


def test_a_stop_trails_the_high_and_its_fill_is_known_only_after_the_fact(at):
    at("08-01T09:30", lambda desk: desk.buy("AAPL", 10, "A test."))
    (stop,) = at("08-08T15:00", lambda desk: desk.stops())
    assert (stop.status, stop.stop_price) == ("open", Decimal("359.55"))  # 10% under 399.50.
    (stop,) = at("08-08T16:00", lambda desk: desk.stops())
    assert (stop.status, stop.fill_price) == ("filled", Decimal("359.55"))
    assert at("08-09T10:00", lambda desk: desk.broker.account()).cash == Decimal("99617.70")


def test_a_gap_fills_a_stop_at_the_open(at):
    at("07-27T09:30", lambda desk: desk.buy("AAPL", 10, "A test."))
    (stop,) = at("08-08T09:30", lambda desk: desk.stops())
    assert (stop.stop_price, stop.fill_price) == (Decimal("362.38"), Decimal("361.69"))


def test_the_account_survives_a_fresh_clone_and_each_order_is_logged(desk, at):
    hub = Hub(desk)
    at("08-01T09:30", lambda desk: desk.buy("IBM", 10, "Cheap."))
    at("08-02T09:30", lambda desk: desk.sell("IBM", 4, "Less so."))
    fresh = hub.clone("fresh", "--depth=1")
    (position,) = at("08-02T10:00", lambda desk: desk.broker.positions(), fresh)
    assert (position.quantity, position.entry_price) == (6, Decimal("182.60"))
    assert [stop.quantity for stop in at("08-02T10:00", lambda desk: desk.stops(), fresh)] == [6]
    titles = [entry.title for entry in fresh.memory.entries(TRADE_LOG)]
    assert titles == ["BUY 10 IBM at $182.60", "SELL 4 IBM at $179.95"]


@pytest.mark.parametrize(
    ("time", "action", "said"),
    [
        ("08-06T10:00", lambda desk: desk.buy("IBM", 1, "x"), "market is closed"),
        ("08-01T10:00", lambda desk: desk.buy("IBM", 1000, "x"), "Buy fewer"),
        ("08-01T10:00", lambda desk: desk.buy("APPL", 1, "x"), "Did you mean 'AAPL'"),
        ("08-01T10:00", lambda desk: desk.buy("FB", 1, "x"), "no price for FB"),
        ("08-01T10:00", lambda desk: desk.sell("IBM", 1, "x"), "holds no IBM"),
    ],
)
def test_a_rejected_order_changes_nothing(desk, at, time, action, said):
    with pytest.raises(MdmemError, match=said):
        at(time, action)
    assert desk.git("rev-list", "--count", "main") == "1\n"


@pytest.mark.parametrize(("routine", "placed"), [("midday", 1), ("pre-market", 0)])
def test_no_order_goes_out_in_a_repair_turn_or_where_it_cannot_be_logged(desk, at, routine, placed):
    at("08-01T10:00", lambda desk: None)
    run = desk.run(
        "os.environ.pop('MDMEM_PHASE'); mdmem('trade', 'buy', 'IBM', '1', '--reason', 'x')", routine
    )
    assert run.repairs == 1
    assert len(at("08-01T10:00", lambda desk: desk.stops())) == placed
