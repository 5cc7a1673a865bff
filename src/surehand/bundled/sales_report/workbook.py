"""The report as an Excel workbook."""

from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any

from surehand.bundled._sales.figures import Figures, Point
from surehand.bundled._setup import needs_extra

from .tables import CHART, Table, daily, scope, title, totals

_FORMATS = {Decimal: "#,##0.00##", int: "#,##0", float: "+0.0%;-0.0%;0.0%", date: "yyyy-mm-dd"}


def workbook(figures: Figures, days: list[Point]) -> bytes:
    with needs_extra():
        from openpyxl import Workbook

    book = Workbook()
    overview, by_day = book.worksheets[0], book.create_sheet("每日 Daily" + " (示例 Sample)" * figures.sample)
    overview.title = "概览 Overview"
    _write(overview, 1, [[title(figures)], [figures.summary["zh"]], [figures.summary["en"]]])
    _write(overview, 5, scope(figures))
    _write(overview, 8, totals(figures))
    _write(by_day, 1, daily(figures, days))
    by_day.freeze_panes = "A2"
    overview.add_chart(_chart(figures, by_day), "A13")
    book.save(file := BytesIO())
    return file.getvalue()


def _write(sheet: Any, first_row: int, table: Table) -> None:
    from openpyxl.styles import Alignment, Font

    for row, cells in enumerate(table, first_row):
        for column, value in enumerate(cells, 1):
            cell = sheet.cell(row, column, Decimal(str(value)) / 100 if isinstance(value, float) else value)
            sheet.column_dimensions[cell.column_letter].width = 24
            if isinstance(value, str):
                # Else "=1+1" is saved as a formula, or turns into one when its cell is edited.
                cell.data_type, cell.quotePrefix = "s", True
            cell.number_format = _FORMATS.get(type(value), "General")
            cell.alignment = Alignment(horizontal="left" if column == 1 else "right")
            if row == first_row:
                cell.font = Font(name="Calibri", size=11, bold=True)


def _chart(figures: Figures, sheet: Any) -> Any:
    from openpyxl.chart import BarChart, Reference

    chart: Any = BarChart()
    chart.add_data(Reference(sheet, 2, 1, 2, sheet.max_row), titles_from_data=True)
    chart.set_categories(Reference(sheet, 1, 2, 1, sheet.max_row))
    chart.title, chart.legend, chart.width, chart.height = f"{CHART} ({figures.currency})", None, 26, 10
    chart.title.overlay = chart.varyColors = False
    chart.x_axis.delete = chart.y_axis.delete = False  # Excel hides the axes otherwise.
    chart.x_axis.number_format = _FORMATS[date]
    return chart
