import os
import re
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from html import escape
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook

from surehand import Context, SkillSet

FOLDER = Path(__file__).parents[1]
CONTEXT = Context(now=datetime(2025, 5, 14, 2, tzinfo=UTC), timezone="Asia/Shanghai")


@pytest.fixture
def skills(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SALES_")]:
        monkeypatch.delenv(name)
    with SkillSet.load(FOLDER, FOLDER.with_name("sales_trend_query")) as skills:
        yield skills


@pytest.fixture
def fill(skills, monkeypatch):
    def fill(*rows):
        with closing(sqlite3.connect("shop.db")) as connection, connection:
            connection.execute("create table sales_orders (ordered_at, region, channel, product_line, amount)")
            connection.executemany("insert into sales_orders values (?, '华东', '线上', ?, ?)", rows)
        monkeypatch.setenv("SALES_DATABASE_URL", "sqlite:///shop.db")

    return fill


def report(skills, **arguments):
    return skills.call_sync("sales_report", arguments, context=CONTEXT)


def chart_of(value):
    return ElementTree.fromstring(re.search("<svg.*</svg>", value.report.read_text("utf-8"))[0])


def test_the_files_hold_the_figures_of_the_query(skills):
    arguments = {"period": "上个月", "region": "east"}
    value = report(skills, **arguments).unwrap()
    trend = skills.call_sync("sales_trend_query", arguments, context=CONTEXT).value
    assert (value.total, value.summary) == (trend.total, trend.summary)

    page, chart = value.report.read_text("utf-8"), chart_of(value)
    assert f"<td>{trend.total:,}</td>" in page and not re.search(r"<script|src=|href=|url\(", page)
    assert [bar[0].text for bar in chart.iter("rect")] == [f"{day.date}: {day.total:,}" for day in trend.series]
    assert {"每日销售额 Daily sales（示例数据 Sample data）", "日期 Date"} <= {each.text for each in chart.iter("text")}

    overview, by_day = load_workbook(value.workbook)
    assert "示例数据" in overview["A1"].value and value.sample and value.workbook.name.startswith("sample-")
    assert overview["D9"].value == float(trend.total)
    assert overview["F10"].value == pytest.approx(trend.previous_period.change_percent / 100)
    rows = [(day.date(), total, orders) for day, total, orders in by_day.iter_rows(min_row=2, values_only=True)]
    assert rows == [(day.date, float(day.total), day.orders) for day in trend.series]
    with ZipFile(value.workbook) as parts:
        assert "每日销售额" in "".join(ElementTree.fromstring(parts.read("xl/charts/chart1.xml")).itertext())


@pytest.mark.parametrize("line", ["=SUM(1,2)", "#N/A", "007", "../<b>粗</b> & co"])
def test_text_stays_text(line, skills, fill):
    fill(("2025-05-01", line, 5))
    value = report(skills, product_line=line).unwrap()
    page, cell = value.report.read_text("utf-8"), load_workbook(value.workbook).worksheets[0]["C6"]
    assert (cell.value, cell.data_type, cell.quotePrefix) == (line, "s", True)
    assert f"<td>{escape(line)}</td>" in page and "<b>" not in page and "示例" not in page
    assert value.report.parents[1] == Path("reports").absolute()


@pytest.mark.parametrize("line", ["a\x07b", "a\uffffb"])
def test_text_that_a_workbook_cannot_hold_is_refused(line, skills):
    assert report(skills, product_line=line).error.code == "invalid_arguments"


@pytest.mark.parametrize("amounts", [[], [0.01], [-30, 12], [-1], [9e11]])
def test_bars_stay_inside_the_chart(amounts, skills, fill):
    fill(*((f"2025-05-0{day}", "手机", amount) for day, amount in enumerate(amounts, 1)))
    bars = [(float(bar.get("y")), float(bar.get("height"))) for bar in chart_of(report(skills).unwrap()).iter("rect")]
    assert all(64 <= top <= top + height <= 330.1 for top, height in bars)
    assert sum(height > 0 for _, height in bars) == len(amounts)


def test_reports_never_overwrite_one_another(skills):
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda _: report(skills).unwrap(), range(4)))
    assert len({value.report for value in values}) == len(list(Path("reports").glob("*/*.xlsx"))) == 4


def test_a_folder_that_cannot_be_written_is_named(skills, fill):
    fill()
    Path("reports").touch()
    assert "SALES_REPORT_FOLDER" in report(skills).error.message


def test_a_missing_extra_is_named_and_leaves_no_file(skills, fill, monkeypatch):
    fill()
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "surehand[bundled]" in report(skills).error.message and not Path("reports").exists()


def test_the_two_skills_point_to_each_other_and_take_the_same_arguments(skills):
    query, own = skills["sales_trend_query"], skills["sales_report"]
    assert own.name in query.description and query.name in own.description and own.parameters == query.parameters
