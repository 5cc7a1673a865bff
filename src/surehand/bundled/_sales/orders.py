"""What each kind of database must answer."""

from collections.abc import Collection, Mapping
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import NamedTuple, Protocol

from surehand import DateRange, SkillError
from surehand.bundled._setup import not_set_up

COLUMNS = ("ordered_at", "region", "channel", "product_line", "amount")
Filters = Mapping[str, str]


class Sum(NamedTuple):
    total: Decimal = Decimal(0)
    orders: int = 0


class Orders(Protocol):
    """A read-only table with one row an order. Days are those of `zone`, and `filters` are values by column."""

    def sums(self, edges: list[date], zone: tzinfo, filters: Filters) -> dict[int, Sum]:
        """Under `n`, the orders from the start of `edges[n]` up to that of the next. Empty stretches are left out."""

    def first_day(self, zone: tzinfo, filters: Filters) -> date | None:
        """The day of the earliest order."""

    def values(self, column: str, limit: int) -> list[str]:
        """Some of a column's distinct values."""

    def close(self) -> None: ...


def day_edges(period: DateRange) -> list[date]:
    """Each day, and the one after the last: an order at 23:59:59.9 is before that."""
    return [period.start + timedelta(days) for days in range(period.days + 1)]


def midnight(day: date, zone: tzinfo) -> datetime:
    return datetime.combine(day, time.min, zone)


def outage(cause: object) -> SkillError:
    said = str(cause).strip().partition("\n")[0][:300]
    return SkillError(f"The sales database (SALES_DATABASE_URL) gave no answer: {said}", "unavailable")


def too_slow() -> SkillError:
    return SkillError("The sales database took longer than SALES_TIMEOUT allows. Try a shorter period.", "timeout")


def check_columns(table: str, found: Collection[str]) -> None:
    if not found:
        raise not_set_up(f"the database has no table {table}; set SALES_TABLE")
    if missing := [name for name in COLUMNS if name not in found]:
        raise not_set_up(f"the table {table} (SALES_TABLE) has no column {', '.join(missing)}")


def stored_zone(zone: tzinfo | None) -> tzinfo:
    """A guess would move orders to the wrong day."""
    if zone is None:
        raise not_set_up("ordered_at has no time zone; set SALES_TIMEZONE to its zone, such as Asia/Shanghai or UTC")
    return zone
