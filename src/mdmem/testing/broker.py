"""Checks what the desk relies on in every broker, over one scripted week of prices.

Subclass `BrokerContract` in a test file, and give the subclass the fixtures `broker` and `move`.
"""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

import pytest

from mdmem.broker import NEW_YORK, Broker, Order, OrderRequest, RejectedError

__all__ = ["BARS", "CASH", "SYMBOL", "BrokerContract", "MarketMove"]

SYMBOL, CASH = "IBM", 100_000
BARS = {
    dt.date(2026, 3, 6): (99, 99, 99, 99),
    dt.date(2026, 3, 9): (100, 100, 100, 100),
    dt.date(2026, 3, 10): (100, 120, 100, 115),
    dt.date(2026, 3, 11): (112, 112, 100, 101),
    dt.date(2026, 3, 12): (80, 80, 80, 80),
}
"""The open, high, low and close of `SYMBOL`, from a Friday to the next Thursday."""

_FRIDAY, _MONDAY, _TUESDAY, _WEDNESDAY, _THURSDAY = BARS
_START = dt.datetime.combine(_MONDAY, dt.time(10), NEW_YORK)
_BUY = OrderRequest("one", "buy", SYMBOL, 10)


class MarketMove(NamedTuple):
    """Describes a step of the market: either a day's open, or the rest of its session."""

    time: dt.datetime
    """What the broker's clock shows afterwards."""
    prices: tuple[Decimal, ...]
    """The prices that `SYMBOL` passes through, in order."""
    is_open: bool
    """If true, the market opens with a gap to the one price. If not, it closes after the last."""


GoTo = Callable[[dt.date, int], None]


class BrokerContract(ABC):
    """Holds the tests that every broker passes, against a stand-in for its service."""

    @abstractmethod
    def broker(self) -> Broker:
        """Gives, as a fixture, the broker on a new account with `CASH` dollars."""

    @abstractmethod
    def move(self) -> Callable[[MarketMove], None]:
        """Gives, as a fixture, a function that makes the stand-in's market move."""

    @pytest.fixture(autouse=True)
    def go_to(self, move: Callable[[MarketMove], None]) -> GoTo:
        """Starts on Monday at 10:00, and gives a function that goes on to a day and an hour."""
        steps = [(day, hour) for day in BARS for hour in (10, 17)]

        def go_to(last_day: dt.date, last_hour: int) -> None:
            while steps and steps[0] <= (last_day, last_hour):
                day, hour = steps.pop(0)
                first, high, low, close = map(Decimal, BARS[day])
                time = dt.datetime.combine(day, dt.time(hour), NEW_YORK)
                move(MarketMove(time, (first,) if hour == 10 else (low, high, close), hour == 10))

        go_to(_MONDAY, 10)
        return go_to

    def test_a_buy_fills_at_the_price(self, broker: Broker) -> None:
        order = broker.submit(_BUY)
        assert (order.status, order.filled) == ("filled", 10)
        assert order.fill_price == 100
        assert order.ended == _START
        [position], account = broker.positions(), broker.account()
        assert (position.symbol, position.quantity) == (SYMBOL, 10)
        assert position.entry_price == 100
        assert account.cash == CASH - 1000
        assert account.equity == CASH
        assert account.market_open
        assert account.time.isoformat() == _START.isoformat()
        assert {type(n) for n in (account.cash, position.price, order.fill_price)} == {Decimal}

    def test_a_buy_never_pays_more_than_its_limit(self, broker: Broker) -> None:
        with suppress(RejectedError):  # It may also wait, or be cancelled.
            broker.submit(OrderRequest("low", "buy", SYMBOL, 10, limit_price=Decimal(99)))
        assert broker.positions() == []
        order = broker.submit(OrderRequest("high", "buy", SYMBOL, 10, limit_price=Decimal(101)))
        assert (order.filled, order.fill_price) == (10, Decimal(100))

    def test_an_id_is_taken_once(self, broker: Broker) -> None:
        order = broker.submit(_BUY)
        assert broker.submit(_BUY) == order
        assert broker.find("one") == order
        assert broker.find("two") is None
        assert broker.orders(_START) == [order]
        assert broker.account().cash == CASH - 1000

    @pytest.mark.parametrize(
        "wrong",
        [
            OrderRequest("x", "buy", SYMBOL, 10_000),
            OrderRequest("x", "buy", "NOPE", 1),
            OrderRequest("x", "sell", SYMBOL, 11),
            OrderRequest("x", "sell", SYMBOL, 10, stop_price=Decimal(101)),
        ],
        ids=["past the cash", "unknown symbol", "short sale", "stop above the price"],
    )
    def test_a_rejection_changes_nothing(self, broker: Broker, wrong: OrderRequest) -> None:
        broker.submit(_BUY)
        with pytest.raises(RejectedError):
            broker.submit(wrong)
        assert broker.find("x") is None
        assert broker.account().cash == CASH - 1000

    def test_a_stop_holds_its_shares_until_it_is_cancelled(self, broker: Broker) -> None:
        broker.submit(_BUY)
        broker.submit(OrderRequest("stop", "sell", SYMBOL, 10, Decimal(10)))
        with pytest.raises(RejectedError):
            broker.submit(OrderRequest("early", "sell", SYMBOL, 1))
        for order_id in ("stop", "stop", "one", "unknown"):
            broker.cancel(order_id)
        stop = _found(broker, "stop")
        assert (stop.status, stop.stop_price) == ("cancelled", Decimal(90))
        assert broker.submit(OrderRequest("sale", "sell", SYMBOL, 10)).filled == 10

    def test_a_stop_trails_the_high_and_can_be_gapped(self, broker: Broker, go_to: GoTo) -> None:
        broker.submit(_BUY)
        broker.submit(OrderRequest("trailing", "sell", SYMBOL, 5, Decimal(10)))
        broker.submit(OrderRequest("fixed", "sell", SYMBOL, 5, stop_price=Decimal(90)))
        go_to(_WEDNESDAY, 10)
        assert [each.stop_price for each in broker.orders(broker.account().time)] == [108, 90]
        go_to(_THURSDAY, 10)
        assert [_found(broker, each).fill_price for each in ("trailing", "fixed")] == [108, 80]
        assert broker.positions() == []
        assert broker.account().cash == CASH - 60

    def test_a_sale_after_hours_waits_for_the_open(self, broker: Broker, go_to: GoTo) -> None:
        broker.submit(_BUY)
        go_to(_TUESDAY, 17)
        assert not broker.account().market_open
        assert broker.submit(OrderRequest("sale", "sell", SYMBOL, 10)).status == "open"
        go_to(_WEDNESDAY, 10)
        assert _found(broker, "sale").fill_price == 112

    def test_only_ended_sessions_have_a_close(self, broker: Broker, go_to: GoTo) -> None:
        broker.submit(_BUY)
        go_to(_WEDNESDAY, 10)
        since = _MONDAY - dt.timedelta(7)
        closes = broker.bars(SYMBOL, since)
        assert broker.price(SYMBOL) == 112
        assert [each.date for each in closes] == [_FRIDAY, _MONDAY, _TUESDAY]
        assert [each.close for each in closes] == [99, 100, 115]
        assert [each.value for each in broker.equity_closes(since)][-3:] == [CASH, CASH, CASH + 150]

    def test_a_coin_is_not_a_stock(self, broker: Broker) -> None:
        assert broker.is_stock(SYMBOL)
        assert not broker.is_stock("BTC/USD")

    def test_a_working_account_is_ready(self, broker: Broker) -> None:
        assert broker.not_ready() is None


def _found(broker: Broker, order_id: str) -> Order:
    order = broker.find(order_id)
    assert order, f"The broker has lost the order {order_id!r}."
    return order
