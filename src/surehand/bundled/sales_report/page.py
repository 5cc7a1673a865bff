"""The report as one HTML file, with no script and nothing to fetch."""

from decimal import Decimal
from html import escape

from surehand.bundled._sales.figures import Figures, Point

from .chart import chart
from .tables import Cell, Table, daily, scope, title, totals

_STYLE = """
body { font: 15px/1.6 system-ui, "PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", sans-serif;
  color: #1d2733; background: #fff; max-width: 900px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; width: 100%; margin: 1.5em 0; font-variant-numeric: tabular-nums }
th, td { border-bottom: 1px solid #e1e5ea; padding: .3em .6em; text-align: right }
th:first-child, td:first-child { text-align: left }
th { background: #f3f5f8 }
"""


def page(figures: Figures, days: list[Point]) -> str:
    return f"""<!doctype html>
<html lang="zh-CN">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title(figures)}</title>
<style>{_STYLE}</style>
<h1>{title(figures)}</h1>
<p>{escape(figures.summary["zh"])}</p>
<p lang="en">{escape(figures.summary["en"])}</p>
{_table(scope(figures))}
{chart(figures, days)}
{_table(totals(figures))}
{_table(daily(figures, days))}
</html>
"""


def _table(table: Table) -> str:
    def row(cells: list[Cell], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(_shown(cell))}</{tag}>' for cell in cells)}</tr>\n"

    return f"<table>\n{row(table[0], 'th')}{''.join(row(cells, 'td') for cells in table[1:])}</table>"


def _shown(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:+.1f}%"
    return "—" if cell is None else f"{cell:,}" if isinstance(cell, Decimal | int) else str(cell)
