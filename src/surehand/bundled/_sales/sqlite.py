"""Orders in SQLite. It has no type for times or for money, so its rows are read and added up here."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal, InvalidOperation
from pathlib import Path
from time import monotonic

from sqlalchemy import QueuePool

from surehand.bundled._sales.orders import Filters, Sum, check_columns, outage, stored_zone, too_slow
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._setup import not_set_up

_SLACK = timedelta(days=2)  # No two zones are further apart.


class SqliteOrders:
    """With `is_local`, times with no zone are read as the caller's own."""

    def __init__(self, file: Path, settings: SalesSettings, *, is_local: bool = False) -> None:
        address = f"{file.absolute().as_uri()}?mode=ro"
        self._pool = QueuePool(
            lambda: sqlite3.connect(address, timeout=settings.timeout, uri=True, check_same_thread=False),  # type: ignore[arg-type]
            max_overflow=-1,
        )
        self._settings = settings
        self._name = settings.table.rpartition(".")[2]
        self._is_local = is_local

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        deadline = monotonic() + self._settings.timeout
        try:
            pooled = self._pool.connect()
            try:
                connection: sqlite3.Connection = pooled.driver_connection  # type: ignore[assignment]
                connection.set_progress_handler(lambda: monotonic() > deadline, 10_000)
                columns = connection.execute("select lower(name) from pragma_table_xinfo(?)", [self._name])
                check_columns(self._name, [name for (name,) in columns])
                yield connection
            finally:
                pooled.close()
        except sqlite3.Error as error:
            raise (too_slow() if str(error) == "interrupted" else outage(error)) from error

    def sums(self, edges: list[date], zone: tzinfo, filters: Filters) -> dict[int, Sum]:
        query = f'select ordered_at, amount from "{self._name}" where ordered_at between ? and ?{_matching(filters)}'
        sums: dict[int, Sum] = {}
        with self.connect() as connection:
            bounds = [str(edges[0] - _SLACK), str(edges[-1] + _SLACK)]
            for ordered_at, amount in connection.execute(query, [*bounds, *filters.values()]):
                if edges[0] <= (day := self._day(ordered_at, zone)) < edges[-1]:
                    total, orders = sums.get(at := bisect_right(edges, day) - 1, Sum())
                    sums[at] = Sum(total + _money(amount), orders + 1)
        return sums

    def first_day(self, zone: tzinfo, filters: Filters) -> date | None:
        query = f"select min(ordered_at) from \"{self._name}\" where ordered_at <> ''{_matching(filters)}"
        with self.connect() as connection:
            (first,) = connection.execute(query, [*filters.values()]).fetchone()
        return None if first is None else self._day(first, zone)

    def values(self, column: str, limit: int) -> list[str]:
        query = f'select distinct {column} from "{self._name}" where {column} is not null order by 1 limit ?'
        with self.connect() as connection:
            return [str(value) for (value,) in connection.execute(query, [limit])]

    def close(self) -> None:
        self._pool.dispose()

    def _day(self, stored: object, zone: tzinfo) -> date:
        try:
            # Python also reads 20250514, but that does not sort among the bounds of the query.
            moment = datetime.fromisoformat(stored if isinstance(stored, str) and stored[4:5] == "-" else "")
        except ValueError:
            raise not_set_up(f"ordered_at holds {stored!r}, and must be text like 2025-05-14 10:20:00") from None
        if self._is_local or len(str(stored)) == len("2025-05-14"):
            return moment.date()
        return moment.replace(tzinfo=moment.tzinfo or stored_zone(self._settings.timezone)).astimezone(zone).date()


def _matching(filters: Filters) -> str:
    return "".join(f" and {column} = ?" for column in filters)


def _money(stored: object) -> Decimal:
    try:
        return Decimal(f"{stored:.4f}" if isinstance(stored, float) else str(stored or 0))
    except InvalidOperation:
        raise not_set_up(f"amount holds {stored!r}, which is not a plain number") from None
