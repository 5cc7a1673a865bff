"""Orders on a database server that SQLAlchemy can reach. The server adds them up."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from surehand.bundled._sales.orders import (
    Filters,
    Sum,
    check_columns,
    midnight,
    outage,
    stored_zone,
    too_slow,
)
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._setup import not_set_up

_CAN_BE_READ_ONLY = ("postgresql", "mysql", "mariadb", "oracle")
_CANCELLED = "57014"


class SqlOrders:
    def __init__(self, url: sa.URL, settings: SalesSettings) -> None:
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        has_timeout = url.get_backend_name() in ("postgresql", "mysql", "mariadb")
        options = {"connect_timeout": settings.timeout} if has_timeout else {}
        try:
            self._engine = sa.create_engine(url, pool_pre_ping=True, connect_args=options)
        except (ImportError, sa.exc.ArgumentError) as error:
            raise not_set_up(f"SALES_DATABASE_URL needs a driver that is not installed ({error})") from error
        self._settings = settings
        self._table: sa.TableClause | None = None

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A transaction that is read-only where the database has such a thing, and is never committed."""
        try:
            with self._engine.connect() as connection:
                if connection.dialect.name in _CAN_BE_READ_ONLY:
                    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql(f"SET LOCAL statement_timeout = {self._settings.timeout * 1000}")
                yield connection
        except sa.exc.SQLAlchemyError as error:
            self._table = None  # It may have been altered.
            cause = getattr(error, "orig", error)
            raise (too_slow() if getattr(cause, "sqlstate", None) == _CANCELLED else outage(cause)) from error

    def sums(self, edges: list[date], zone: tzinfo, filters: Filters) -> dict[int, Sum]:
        with self.connect() as connection:
            table = self._reflect(connection)
            ordered_at, amount = table.c.ordered_at, table.c.amount
            bounds = [self._bound(ordered_at.type, day, zone) for day in edges]
            is_exact = isinstance(amount.type, sa.Numeric) and not isinstance(amount.type, sa.Float)
            rows = (
                sa.select(
                    _stretch(ordered_at, bounds, 0, len(bounds) - 1).label("stretch"),
                    (amount if is_exact else sa.cast(amount, sa.Numeric(28, 4))).label("amount"),
                )
                .where(ordered_at >= bounds[0], ordered_at < bounds[-1], *_matching(table, filters))
                .subquery()
            )
            query = sa.select(rows.c.stretch, sa.func.sum(rows.c.amount), sa.func.count()).group_by(rows.c.stretch)
            return {int(at): Sum(Decimal(total or 0), orders) for at, total, orders in connection.execute(query)}

    def first_day(self, zone: tzinfo, filters: Filters) -> date | None:
        with self.connect() as connection:
            table = self._reflect(connection)
            query = sa.select(sa.func.min(table.c.ordered_at)).where(*_matching(table, filters))
            first: date | None = connection.scalar(query)
        if not isinstance(first, datetime):
            return first
        return first.replace(tzinfo=first.tzinfo or stored_zone(self._settings.timezone)).astimezone(zone).date()

    def values(self, column: str, limit: int) -> list[str]:
        with self.connect() as connection:
            field = self._reflect(connection).c[column]
            query = sa.select(field).where(field.is_not(None)).distinct().order_by(field).limit(limit)
            return [str(value) for value in connection.scalars(query)]

    def close(self) -> None:
        self._engine.dispose()

    def _reflect(self, connection: sa.Connection) -> sa.TableClause:
        if (table := self._table) is None:
            schema, _, name = self._settings.table.rpartition(".")
            inspector = sa.inspect(connection)
            found = inspector.get_columns(name, schema or None) if inspector.has_table(name, schema or None) else []
            types = {column["name"]: column["type"] for column in found}
            check_columns(self._settings.table, types)
            if not isinstance(types["ordered_at"], sa.Date | sa.DateTime):
                raise not_set_up("ordered_at must be a date or a timestamp")
            columns = (sa.column(*each) for each in types.items())
            table = self._table = sa.table(name, *columns, schema=schema or None)
        return table

    def _bound(self, kind: object, day: date, zone: tzinfo) -> date:
        """The start of the caller's day, as the column would hold it."""
        if not isinstance(kind, sa.DateTime):
            return day
        if kind.timezone:
            return midnight(day, zone)
        return midnight(day, zone).astimezone(stored_zone(self._settings.timezone)).replace(tzinfo=None)


def _matching(table: sa.TableClause, filters: Filters) -> list[sa.ColumnElement[bool]]:
    # An enum fails on a value that it lacks, where text just does not match.
    fields = {each.name: sa.cast(each, sa.Text) if isinstance(each.type, sa.Enum) else each for each in table.c}
    return [fields[column] == value for column, value in filters.items()]


def _stretch(ordered_at: sa.ColumnElement[Any], bounds: list[date], low: int, high: int) -> sa.ColumnElement[int]:
    """A binary search in `CASE`. Databases differ in their date functions and zone tables, but all can compare."""
    if high - low == 1:
        return sa.literal_column(str(low))
    middle = (low + high) // 2
    earlier, later = _stretch(ordered_at, bounds, low, middle), _stretch(ordered_at, bounds, middle, high)
    return sa.case((ordered_at < bounds[middle], earlier), else_=later)
