import datetime as dt
from decimal import Decimal

import pytest

from mdmem import UsageError
from mdmem.broker import Bar
from mdmem.trading.simulator.price_csv import read_prices
from mdmem.trading.simulator.prices import SHIPPED, shipped_bars

BARS = [
    Bar(dt.date(2024, 1, 5), *map(Decimal, ("1000.50", "1010.00", "990.25", "1005.00"))),
    Bar(dt.date(2024, 1, 8), *map(Decimal, ("1005.00", "1020.00", "1001.00", "1019.75"))),
]
HEADER = "Date,Open,High,Low,Close\n"
FILES = {
    "AAPL.csv": (  # Yahoo's download
        "Date,Open,High,Low,Close,Adj Close,Volume\n2024-01-04,null,null,null,null,null,null\n"
        "2024-01-05,1000.500000,1010.000000,990.250000,1004.999969,900.1,5\n"
        "2024-01-08,1005.000000,1020.000000,1001.000000,1019.750000,910.2,6\n"
    ),
    "AAPL (1).csv": (  # Yahoo's page, pasted
        "Date\tOpen\tHigh\tLow\tClose*\tAdj Close**\n"
        "Jan 8, 2024\t1,005.00\t1,020.00\t1,001.00\t1,019.75\t9\n"
        "Jan 5, 2024\t0.24 Dividend\nJan 5, 2024\t1,000.50\t1,010.00\t990.25\t1,005.00\t9\n"
        "*Close price adjusted for splits.\n"
    ),
    "yfinance.csv": (
        "Price,Close,High,Low,Open\nTicker,AAPL,AAPL,AAPL,AAPL\nDate,,,,\n"
        "2024-01-05 00:00:00-05:00,1005,1010,990.25,1000.5\n"
        "2024-01-08 00:00:00-05:00,1019.75,1020,1001,1005\n"
    ),
    "aapl_us_d.csv": (
        "Data,Otwarcie,Najwyższy,Najniższy,Zamknięcie\n"
        "2024-01-05,1000.5,1010,990.25,1005\n2024-01-08,1005,1020,1001,1019.75\n"
    ),
    "bulk.txt": (
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>\n"
        "AAPL.US,D,20240105,000000,1000.5,1010,990.25,1005,5,0\n"
        "AAPL.US,D,20240108,000000,1005,1020,1001,1019.75,6,0\n"
    ),
    "aapl.csv": (  # Nasdaq.
        "Date,Close/Last,Volume,Open,High,Low\n01/08/2024,$1019.75,6,$1005.00,$1020.00,$1001.00\n"
        "01/05/2024,$1005.00,5,$1000.50,$1010.00,$990.25\n"
    ),
    "Book1.csv": (
        "\ufeffsep=;\r\nMy prices;;\r\n\r\n"
        " Symbol ;DATE;Open (USD);High (USD);Low (USD);Close (USD);\r\n"
        "aapl;05.01.2024;1.000,50;1.010,00;990,25;1.005,00;\r\n;;;;;;\r\n"
        "aapl;08.01.2024;1 005,00;1020;1001;1019,75 $;\r\nTotal;;2005,5;2030;1991,25;2024,75;\r\n"
    ),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_each_vendors_file_gives_the_same_bars(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(
        FILES[name].removeprefix("\ufeff" * (encoding != "utf-8")).encode(encoding)
    )
    bars, splits = read_prices(tmp_path)
    assert read_prices(tmp_path / name) == (bars, splits)
    assert ({s: [b._replace(volume=None) for b in bars[s]] for s in bars}, splits) == (
        {"AAPL": BARS},
        [],
    )


@pytest.mark.parametrize(
    ("dates", "month"),
    [
        (("02/01/2024", "15/01/2024"), 1),
        (("02/01/24", "02/15/24"), 2),
        (("24/03/04", "24/03/05", "24/03/07"), 3),
        (("02/01/2024", "02/06/2024"), 2),
        (("45322", "45296"), 1),
    ],
)
def test_the_order_of_day_and_month_is_settled_by_the_other_rows(tmp_path, dates, month):
    (tmp_path / "A.csv").write_text(HEADER + "".join(f"{date},1,1,1,1\n" for date in dates))
    assert {bar.date.month for bar in read_prices(tmp_path)[0]["A"]} == {month}


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("02/01/2024,1,1,1,1", "line 2: it is not clear whether"),
        ("240115,1,1,1,1", "line 2: '240115' is not a date"),
        ("2024-01-05,1,1,1,1\n01/08/2024,1,1,1,1", "line 3: .* not written as the others"),
        ("2024-02-30,1,1,1,1", "line 2: '2024-02-30' is not a date"),
        ("2024-01-05,1.005,1.010,1.001,1.002", "line 2: '1.005' can be read two ways"),
        ("2024-01-05,1,1,1,", "line 2: '' is not a price"),
        ("2024-01-05,€1,1,1,1", "is not a price in dollars"),
        ("2024-01-05,-1,1,1,1", "is not a price"),
        ("2024-01-05,0,0,0,0", "are not between"),
        ("2024-01-05,5,4,3,3", "are not between"),
        ("2024-01-05,1,005.5,1,010.5,1,001.5,1,002.5", "more cells than the header"),
        ("2024-01-05,1,1,1,1\n2024-01-05,2,2,2,2", "line 3: A has other prices"),
        (",1,1,1,1\n2024-01-05,2,2,2,2", "line 2: it has prices, but no date"),
        ("2024-01-05,1,1,1,1\nDate,Close,High,Low,Open", "line 3: another table"),
        ("2024-01-05,1,1,1,1\nTicker,B,B,B,B", "line 3: another table"),
        ("", "no prices"),
    ],
)
def test_what_is_wrong_or_unclear_is_refused_with_its_line(tmp_path, rows, said):
    (tmp_path / "A.csv").write_text(HEADER + rows)
    with pytest.raises(UsageError, match=said):
        read_prices(tmp_path)


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("HistoricalData_1700000000.csv", HEADER + "2024-01-05,1,1,1,1", "Name it as in AAPL.csv"),
        ("A.csv", "Date,Adj Close\n2024-01-05,1", "no line names the columns"),
        ("A.csv", "Price,Close,Close,High,Low,Open\n", "two columns"),
        ("A.csv", "PK\x03\x04\0", "not a CSV file"),
        ("A.xlsx", "", "no price file"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, name, data, said):
    (tmp_path / name).write_text(data)
    with pytest.raises(UsageError, match=said):
        read_prices(tmp_path)


def test_the_shipped_prices_read_the_same_without_the_checks():
    assert repr(shipped_bars()) == repr(read_prices(SHIPPED)[0])


@pytest.mark.parametrize(
    ("columns", "before", "after", "ratio"),
    [
        ("Stock Splits", "100,0.0", "26,4.0", "4"),
        ("Split", "100,", "66,3-for-2", "1.5"),
        ("splitFactor", "100,1", "990,0.1", "0.1"),
        ("Adj Close", "100,24.9", "26,26", "4"),
        ("Adj Close", "100,71.43", "72,72", "1.4"),
        ("Volume", "100,5", "26,5\n2024-01-08,4:1 Stock Split", "4"),
        ("Stock Splits", "25,0.0", "26,4.0", None),  # The prices are adjusted already.
        ("Adj Close", "100,100", "50,50", None),
        ("Adj Close", "100,98", "98,98", None),
        ("Split", "100,", "50,1", None),
        ("Volume", "100,5", "70,5", None),
    ],
)
def test_a_split_is_read_from_what_the_file_says_and_shows(tmp_path, columns, before, after, ratio):
    lines = [f"Date,Open,High,Low,Close,{columns}"]
    for day, row in (("2024-01-05", before), ("2024-01-08", after)):
        price, rest = row.split(",", 1)
        lines.append(f"{day},{price},{price},{price},{price},{rest}")
    (tmp_path / "A.csv").write_text("\n".join(lines))
    found = [(str(each.date), each.ratio) for each in read_prices(tmp_path)[1]]
    assert found == ([("2024-01-08", Decimal(ratio))] if ratio else [])


def test_a_fall_that_may_be_a_split_is_asked_about(tmp_path):
    (tmp_path / "A.csv").write_text(HEADER + "2024-01-05,100,100,100,100\n2024-01-08,53,53,53,53\n")
    with pytest.raises(UsageError, match=r"line 3: .* may be a split\. Add a column Split"):
        read_prices(tmp_path)


@pytest.mark.parametrize(
    ("cell", "volume"), [('"1,234,567"', 1234567), ("900.0", 900), ("N/A", None)]
)
def test_the_volume_is_read_where_there_is_one(tmp_path, cell, volume):
    (tmp_path / "A.csv").write_text(f"Date,Open,High,Low,Close,Volume\n2024-01-05,1,1,1,1,{cell}\n")
    assert read_prices(tmp_path)[0]["A"][0].volume == volume
