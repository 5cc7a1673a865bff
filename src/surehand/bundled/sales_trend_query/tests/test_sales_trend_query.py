import json
import os
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from surehand import Context, DateRange, Dialogue, SkillError, SkillSet
from surehand.bundled._sales.databases import Databases
from surehand.bundled._sales.periods import periods
from surehand.bundled._sales.settings import SalesSettings

FOLDER = Path(__file__).parents[1]
NOW = datetime(2025, 5, 14, 2, tzinfo=UTC)
ODD = "x' OR '1'='1 \\ %s {a}"
# In UTC. In Shanghai, April runs from 16:00 on 31 March to 16:00 on 30 April.
ROWS = [
    ("2023-01-01 00:00:00", "华北", "线下", "电脑", "1"),
    ("2024-04-15 04:00:00", "华东", "线上", "手机", "400"),
    ("2025-03-09 04:59:59", "华南", "线下", ODD, "1"),
    ("2025-03-09 05:00:00", "华南", "线下", ODD, "2"),
    ("2025-03-10 03:59:59", "华南", "线下", ODD, "4"),
    ("2025-03-10 04:00:00", "华南", "线下", ODD, "8"),
    ("2025-03-31 15:59:59.999", "华东", "线上", "手机", "80"),
    ("2025-03-31 16:00:00", "华东", "线上", "手机", "0.1"),
    ("2025-04-01 03:00:00", "华东", "线下", "电脑", "0.2"),
    ("2025-04-10 03:00:00", "华北", "代理商", "电脑", "0.29"),
    ("2025-04-30 15:59:59.999", "华东", "线上", "手机", "99.7"),
    ("2025-04-30 16:00:00", "华东", "线上", "手机", "5000"),
    ("2025-05-20 03:00:00", "华东", "线上", "手机", "70000"),
]
TYPES = {
    "sqlite": ("text", "real"),
    "postgresql": ("timestamptz", "numeric(14, 2)"),
    "postgresql, loose": ("timestamp", "double precision"),
    "clickhouse": ("DateTime64(3, 'UTC')", "Decimal(14, 2)"),
    "clickhouse, loose": ("Nullable(DateTime64(3, 'UTC'))", "Float64"),
}
each_database = pytest.mark.parametrize("kind", ["sqlite", "postgresql", "clickhouse"])


@pytest.fixture
def ask(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SALES_")]:
        monkeypatch.delenv(name)
    with SkillSet.load(FOLDER) as skills:

        def ask(period=None, zone="Asia/Shanghai", now=NOW, **filters):
            arguments = filters | ({"period": period} if period else {})
            return skills.call_sync("sales_trend_query", arguments, context=Context(now=now, timezone=zone))

        yield ask


@pytest.fixture(scope="session")
def clickhouse():
    """The real engine, in this process. Its data lasts while a client is open."""
    pytest.importorskip("chdb")
    import clickhouse_connect

    with closing(clickhouse_connect.get_client(interface="chdb")) as client:
        yield client


@pytest.fixture
def fill(ask, request, monkeypatch, tmp_path):
    """Make a table of orders, and point the settings at it."""

    def fill(kind, rows=ROWS, time=None):
        usual, money = TYPES[kind]
        table = f"(ordered_at {time or usual}, region text, channel text, product_line text, amount {money})"
        if kind == "sqlite":
            url = f"sqlite:///{tmp_path / '销售 #1.db'}"
            with closing(sqlite3.connect(tmp_path / "销售 #1.db")) as connection, connection:
                connection.execute(f"create table sales_orders {table}")
                connection.executemany("insert into sales_orders values (?, ?, ?, ?, ?)", rows)
        elif kind.startswith("postgresql"):
            with pytest.importorskip("psycopg").connect(
                url := request.getfixturevalue("postgres").new_database()
            ) as connection:
                connection.execute(f"set timezone = 'UTC'; create table sales_orders {table}")
                connection.cursor().executemany("insert into sales_orders values (%s, %s, %s, %s, %s)", rows)
        else:
            url, client = "chdb://memory", request.getfixturevalue("clickhouse")
            client.command("drop table if exists sales_orders")
            client.command(f"create table sales_orders {table} engine Memory")
            client.raw_insert("sales_orders", insert_block="\n".join(map(json.dumps, rows)), fmt="JSONCompactEachRow")
        monkeypatch.setenv("SALES_DATABASE_URL", url)
        monkeypatch.setenv("SALES_TIMEZONE", "UTC")
        return url

    return fill


def span(text):
    return DateRange(*map(date.fromisoformat, text.split("/")))


@pytest.mark.parametrize("kind", TYPES)
def test_figures(kind, fill, ask):
    fill(kind)
    result = ask("上个月", region="East China")
    trend = result.unwrap()
    assert (trend.sample, trend.period, trend.orders) == (False, span("2025-04-01/2025-04-30"), 3)
    assert '"total":"100.00"' in result.text
    assert (trend.series[0].total, trend.series[1].orders, len(trend.series)) == (Decimal("0.3"), 0, 30)
    assert (trend.best_day.date, trend.best_day.total) == (date(2025, 4, 30), Decimal("99.7"))
    assert (trend.previous_period.change_percent, trend.year_before.change_percent) == (25, -75)
    assert "环比增长 25.0%，同比下降 75.0%" in trend.summary["zh"]
    assert "up 25.0% on the previous period and down 75.0% on the year before" in trend.summary["en"]
    assert ask("上个月", channel="resellers", product_line="电脑").value.total == Decimal("0.29")
    assert ask("上个月", zone="UTC", region="华东").value.total == Decimal("5099.9")
    assert ask("this month").value.total == 5000  # The order of 20 May is still to come.
    assert ask("the last 5 years").value.orders == len(ROWS) - 1
    # A day of 23 hours, and a value that would end a quoted one.
    assert ask("2025-03-09/2025-03-09", zone="America/New_York", product_line=ODD).value.total == 6


@each_database
def test_a_column_of_dates_is_the_same_in_every_zone(kind, fill, ask):
    fill(kind, [(day, "华东", "线上", "手机", "1") for day in ("2025-03-31", "2025-04-01", "2025-04-30")], "date")
    for zone in ("Asia/Shanghai", "America/New_York"):
        assert [each.date.day for each in ask("上个月", zone).unwrap().series if each.orders] == [1, 30]


def test_times_as_sqlite_holds_them(fill, ask):
    times = ["2025-04-30T15:59:59", "2025-04-30T23:59:59+08:00", "2025-05-01 00:30+09:00", "2025-04-30T16:00:00Z"]
    fill("sqlite", [(time, "华东", "线上", "手机", 2**at) for at, time in enumerate(times)])
    assert ask("上个月").value.total == 7


@pytest.mark.parametrize(
    ("time", "amount"), [("2025/4/30", 1), (1746000000, 1), ("20250430", 1), ("2025-04-30", "1,200.00")]
)
def test_a_value_that_cannot_be_read_is_named(time, amount, fill, ask):
    fill("sqlite", [(time, "华东", "线上", "手机", amount)])
    assert f"holds '{time if amount == 1 else amount}'" in ask("上个月").error.message


@pytest.mark.parametrize(
    ("asked", "today", "previous", "year_before"),
    [
        ("2025-02-01/2025-02-28", "2025-05-14", "2025-01-01/2025-01-31", "2024-02-01/2024-02-29"),
        ("2024-02-29/2024-02-29", "2025-05-14", "2024-02-28/2024-02-28", "2023-02-28/2023-02-28"),
        ("2025-02-22/2025-02-28", "2025-05-14", "2025-02-15/2025-02-21", "2024-02-22/2024-02-28"),
        ("2025-01-01/2025-03-31", "2025-05-14", "2024-10-01/2024-12-31", "2024-01-01/2024-03-31"),
        ("2025-05-01/2025-05-31", "2025-05-14", "2025-04-01/2025-04-14", "2024-05-01/2024-05-14"),
        ("2025-03-01/2025-03-31", "2025-03-30", "2025-02-01/2025-02-28", "2024-03-01/2024-03-30"),
        ("2025-04-01/2025-06-30", "2025-04-30", "2025-01-01/2025-01-31", "2024-04-01/2024-04-30"),
        ("2025-05-12/2025-05-18", "2025-05-14", "2025-05-05/2025-05-07", "2024-05-12/2024-05-14"),
    ],
)
def test_like_is_compared_with_like(asked, today, previous, year_before):
    found = periods(span(asked), date.fromisoformat(today))
    assert (found.previous, found.year_before) == (span(previous), span(year_before))


def test_the_default_period_ends_on_the_callers_today(ask):
    assert ask().value.period == span("2025-04-15/2025-05-14")
    trend = ask(zone="America/New_York").value
    assert trend.period == span("2025-04-14/2025-05-13") and trend.includes_today


def test_periods_that_are_refused(ask):
    assert "today is only 2025-05-14" in ask("下个月").error.message
    assert ask("2015-01-01/2025-01-01").error.code == "too_large"
    for start, end in ("0001-01-01", "0001-01-02"), ("2025-05-01", "9999-12-31"), ("2025-05-02", "2025-05-01"):
        assert ask({"start": start, "end": end}).error.code == "invalid_arguments"


def test_a_base_that_is_zero_missing_or_partial(fill, ask):
    amounts = {"2025-02-10": 5, "2025-03-01": 5, "2025-03-02": -5, "2025-04-01": 9}
    fill("sqlite", [(day, "华东", "线上", "手机", amount) for day, amount in amounts.items()])
    april = ask("2025年4月").value
    assert (april.previous_period.change_percent, april.previous_period.orders) == (None, 2)
    assert (april.year_before.change_percent, april.year_before.complete) == (None, False)
    assert "环比无法计算（基期销售额不为正），同比无法计算（基期没有订单）" in april.summary["zh"]
    assert "down 100.0% on the previous period (whose data is incomplete)" in ask("2025年3月").value.summary["en"]


@each_database
def test_no_orders_is_an_answer_and_an_unknown_product_is_not(kind, fill, ask):
    fill(kind)
    trend = ask("2025年1月", product_line="手机").unwrap()
    assert (trend.total, trend.orders, trend.best_day) == (0, 0, None) and "没有订单" in trend.summary["zh"]
    error = ask(product_line="手鸡").error
    assert error.code == "not_found" and "手机" in error.message


@each_database
def test_the_connection_cannot_write(kind, fill, ask):
    fill(kind)
    with closing(Databases()) as databases:
        orders = databases.orders(SalesSettings(), NOW.date())
        for statement in ("insert into sales_orders select * from sales_orders", "drop table sales_orders"):
            with pytest.raises(SkillError, match=r"(?i)read-?only"):
                if kind == "clickhouse":
                    orders.query(statement)
                with orders.connect() as connection:
                    (connection.execute if kind == "sqlite" else connection.exec_driver_sql)(statement)
    assert ask("上个月").value.orders == 4


@each_database
def test_a_slow_query_is_stopped(kind, fill):
    fill(kind)
    with closing(Databases()) as databases, pytest.raises(SkillError, match="SALES_TIMEOUT"):
        orders = databases.orders(SalesSettings(timeout=1), NOW.date())
        if kind == "clickhouse":
            orders.query("select sum(number) from system.numbers")
        endless = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"
        with orders.connect() as connection:
            connection.execute(endless) if kind == "sqlite" else connection.exec_driver_sql("select pg_sleep(30)")


@pytest.mark.parametrize("scheme", ["postgresql", "clickhouse"])
def test_an_outage_is_not_an_empty_answer(scheme, ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("SALES_DATABASE_URL", f"{scheme}://li:hunter2x9@127.0.0.1:{closed.getsockname()[1]}/shop")
        result = ask()
    assert (result.error.code, result.error.retryable) == ("unavailable", True) and "hunter2x9" not in result.text


@each_database
def test_a_missing_table_is_named(kind, fill, ask, monkeypatch):
    fill(kind)
    monkeypatch.setenv("SALES_TABLE", "orders")
    error = ask().error
    assert "no table orders; set SALES_TABLE" in error.message and not error.retryable


@pytest.mark.parametrize("kind", ["sqlite", "postgresql, loose"])
def test_the_zone_of_plain_timestamps_is_not_guessed(kind, fill, ask, monkeypatch):
    fill(kind)
    monkeypatch.delenv("SALES_TIMEZONE")
    assert "set SALES_TIMEZONE" in ask().error.message


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SALES_DATABASE_URL", "sqlite:///absent.db"),
        ("SALES_DATABASE_URL", "shop.db"),
        ("SALES_DATABASE_URL", "nosuch:///shop"),
        ("SALES_TABLE", "a; drop table b"),
        ("SALES_TIMEZONE", "Mars"),
    ],
)
def test_a_wrong_setting_is_named_and_never_gives_the_sample(name, value, ask, monkeypatch):
    monkeypatch.setenv(name, value)
    error = ask().error
    assert name in error.message and not error.retryable and not Path("absent.db").exists()


def test_the_sample_follows_the_clock_and_never_changes(ask):
    trend = ask("last year").value
    assert trend.sample and trend.year_before.complete and "示例数据" in trend.summary["zh"]
    assert (trend.step, len(trend.series), sum(each.total for each in trend.series)) == ("month", 12, trend.total)
    assert ask("2024年", "UTC", NOW.replace(year=2026)).value.series == trend.series
    later = ask("last quarter", now=NOW.replace(year=2041)).value
    assert later.step == "week" and all(each.orders for each in later.series) and later.year_before.orders


def test_a_conversation(ask):
    context = Context(now=NOW, timezone="Asia/Shanghai", session_id="one")
    with SkillSet.load(FOLDER) as skills:
        dialogue = Dialogue(skills)
        turns = [dialogue.reply_sync(text, context=context) for text in ("华东最近30天的销售趋势", "只看线上")]
    assert 0 < turns[1].result.value.total < turns[0].result.value.total
    assert turns[1].text.startswith("【示例数据】2025-04-15 至 2025-05-14，华东、线上销售额")
