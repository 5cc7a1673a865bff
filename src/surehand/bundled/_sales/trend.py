"""From the orders to the figures."""

from datetime import tzinfo
from decimal import ROUND_HALF_UP, Decimal

from surehand import Context, DateRange, SkillError
from surehand.bundled._sales.databases import Databases
from surehand.bundled._sales.figures import Comparison, Figures, Point
from surehand.bundled._sales.orders import Filters, Orders, Sum, day_edges
from surehand.bundled._sales.periods import periods
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._sales.words import summary

_MOST_LISTED = 20


def measure(
    period: DateRange | None, context: Context, settings: SalesSettings, databases: Databases, **wanted: str | None
) -> tuple[Figures, list[Point]]:
    """The period's figures, and each of its days. `wanted` holds a value, or None, for each column to filter by."""
    today, zone = context.local_now().date(), context.zone
    spans = periods(period, today)
    filters = {column: value for column, value in wanted.items() if value is not None}
    orders = databases.orders(settings, today)
    first_day = orders.first_day(zone, {})
    edges = day_edges(spans.counted)
    sums = orders.sums(edges, zone, filters)
    if first_day and not sums:
        _refuse_unknown(orders, zone, filters)
    found = [sums.get(at, Sum()) for at in range(spans.counted.days)]
    days = [Point(date=edges[at], total=_money(each.total), orders=each.orders) for at, each in enumerate(found)]
    total = _money(sum((each.total for each in found), Decimal(0)))

    def compare(earlier: DateRange) -> Comparison:
        base = orders.sums([earlier.start, day_edges(earlier)[-1]], zone, filters).get(0, Sum())
        return Comparison(
            period=earlier,
            total=_money(base.total),
            orders=base.orders,
            change_percent=_change(total, _money(base.total)),
            complete=first_day is not None and first_day <= earlier.start,
        )

    figures = Figures(
        sample=not settings.database_url,
        period=spans.counted,
        includes_today=today in spans.counted,
        timezone=str(zone),
        filters=filters,
        currency=settings.currency,
        total=total,
        orders=sum(day.orders for day in days),
        previous_period=compare(spans.previous),
        year_before=compare(spans.year_before),
        best_day=max((day for day in days if day.orders), key=lambda day: day.total, default=None),
        summary={},
    )
    figures.summary = summary(figures)
    return figures, days


def _refuse_unknown(orders: Orders, zone: tzinfo, filters: Filters) -> None:
    """A misspelt product line must not pass for one that sold nothing."""
    for column, value in filters.items():
        if orders.first_day(zone, {column: value}) is None:
            known = orders.values(column, _MOST_LISTED + 1)
            listed = ", ".join(known[:_MOST_LISTED]) + (", and more" if len(known) > _MOST_LISTED else "")
            message = f"No order has the {column} {value!r}. The data has: {listed or 'none'}."
            raise SkillError(message, "not_found", field=column)


def _money(amount: Decimal) -> Decimal:
    """With two places, or more if the data has them."""
    cents = amount.quantize(Decimal("0.01"))
    return cents if cents == amount else amount.normalize()


def _change(total: Decimal, base: Decimal) -> float | None:
    if base <= 0:
        return None
    return float(((total - base) / base * 100).quantize(Decimal("0.1"), ROUND_HALF_UP)) or 0.0  # Never -0.0.
