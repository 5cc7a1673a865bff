"""Sales figures as an answer in the conversation."""

from datetime import date
from decimal import Decimal
from itertools import groupby

from surehand import Context, DateRange, Inject
from surehand.bundled._sales.databases import Databases
from surehand.bundled._sales.figures import Point, Step, Trend
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._sales.trend import measure


def run(
    context: Context,
    settings: Inject[SalesSettings],
    databases: Inject[Databases],
    period: DateRange | None = None,
    region: str | None = None,
    channel: str | None = None,
    product_line: str | None = None,
) -> Trend:
    figures, days = measure(
        period, context, settings, databases, region=region, channel=channel, product_line=product_line
    )
    # A model reads every point, so a longer period gets coarser ones.
    step: Step = "day" if len(days) <= 31 else "week" if len(days) <= 184 else "month"
    series = [_joined(list(group)) for _, group in groupby(days, lambda day: _place(day.date, step))]
    return Trend(**dict(figures), step=step, series=series)


def _place(day: date, step: Step) -> int:
    return {"day": day.day, "week": day.isocalendar().week, "month": day.month}[step]


def _joined(days: list[Point]) -> Point:
    total = sum((day.total for day in days), Decimal(0))
    return Point(date=days[0].date, total=total, orders=sum(day.orders for day in days))
