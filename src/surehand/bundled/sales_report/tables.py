"""What the page and the workbook both show. Each label is in Chinese and in English."""

from datetime import date
from decimal import Decimal

from surehand.bundled._sales.figures import Figures, Point

Cell = str | int | float | Decimal | date | None  # A float is a change in percent.
Table = list[list[Cell]]

CHART = "每日销售额 Daily sales"
_FILTERS = {"region": "地区 Region", "channel": "渠道 Channel", "product_line": "产品线 Product line"}
_ORDERS = "订单数 Orders"


def title(figures: Figures) -> str:
    return "销售报告 Sales report" + "（示例数据 Sample data）" * figures.sample


def sales_label(figures: Figures) -> str:
    return f"销售额 Sales ({figures.currency})"


def scope(figures: Figures) -> Table:
    chosen: list[Cell] = [figures.filters.get(column, "全部 All") for column in _FILTERS]
    return [[*_FILTERS.values(), "时区 Time zone"], [*chosen, figures.timezone]]


def totals(figures: Figures) -> Table:
    table: Table = [
        ["期间 Period", "开始 From", "结束 To", sales_label(figures), _ORDERS, "本期变化 Change since"],
        ["本期 This period", figures.period.start, figures.period.end, figures.total, figures.orders, None],
    ]
    for name, base in ("上期 Previous period", figures.previous_period), ("去年同期 Year before", figures.year_before):
        table.append([name, base.period.start, base.period.end, base.total, base.orders, base.change_percent])
    return table


def daily(figures: Figures, days: list[Point]) -> Table:
    rows: Table = [[day.date, day.total, day.orders] for day in days]
    return [["日期 Date", sales_label(figures), _ORDERS], *rows]
