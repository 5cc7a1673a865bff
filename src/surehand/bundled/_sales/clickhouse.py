"""Orders in ClickHouse."""

from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from typing import Any

from surehand.bundled._sales.orders import Filters, Sum, check_columns, midnight, outage, too_slow
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._setup import needs_extra, not_set_up

_INSTANT = "toDateTime(ordered_at, 'UTC')"
_SECONDS = f"toInt64({_INSTANT})"


class ClickHouseOrders:
    def __init__(self, url: str, settings: SalesSettings) -> None:
        # With no session, calls can share the client and its pool.
        http: dict[str, Any] = {
            "secure": url.startswith("clickhouses:"),
            "autogenerate_session_id": False,
            "connect_timeout": settings.timeout,
            "send_receive_timeout": settings.timeout + 1,
        }
        with needs_extra():
            import clickhouse_connect
            from clickhouse_connect.driver.exceptions import ClickHouseError
        try:
            self._client = clickhouse_connect.get_client(dsn=url, **({} if url.startswith("chdb:") else http))
            # An account that is read-only already may change no setting, not even to make it stricter.
            if self._client.server_settings["readonly"].value == "0":
                self._client.set_client_setting("max_execution_time", settings.timeout)
                self._client.set_client_setting("readonly", 1)
        except ImportError as error:
            raise not_set_up(str(error).rstrip(".")) from error
        except ClickHouseError as error:
            raise outage(error) from error
        self._name = settings.table
        self._table = ".".join(f"`{part}`" for part in settings.table.split("."))

    def query(self, text: str, **parameters: Any) -> list[Any]:
        """The server binds the parameters."""
        from clickhouse_connect.driver.exceptions import ClickHouseError

        try:
            return list(self._client.query(text, parameters).result_rows)
        except ClickHouseError as error:
            raise (too_slow() if "TIMEOUT_EXCEEDED" in str(error) else outage(error)) from error

    def sums(self, edges: list[date], zone: tzinfo, filters: Filters) -> dict[int, Sum]:
        has_time, amount = self._shape()
        bounds = [int(midnight(day, zone if has_time else UTC).timestamp()) for day in edges]
        rows = self.query(
            f"SELECT roundDown({_SECONDS}, {{bounds:Array(Int64)}}) AS stretch, sum({amount}), count()"
            f" FROM {self._table} WHERE {_INSTANT} >= toDateTime({{start:Int64}}, 'UTC')"
            f" AND {_INSTANT} < toDateTime({{end:Int64}}, 'UTC'){_matching(filters)} GROUP BY stretch",
            bounds=bounds,
            start=bounds[0],
            end=bounds[-1],
            **filters,
        )
        places = {bound: at for at, bound in enumerate(bounds)}
        return {places[bound]: Sum(Decimal(total or 0), orders) for bound, total, orders in rows}

    def first_day(self, zone: tzinfo, filters: Filters) -> date | None:
        has_time, _ = self._shape()
        query = f"SELECT minOrNull({_SECONDS}) FROM {self._table} WHERE 1{_matching(filters)}"
        ((first,),) = self.query(query, **filters)
        return None if first is None else datetime.fromtimestamp(first, zone if has_time else UTC).date()

    def values(self, column: str, limit: int) -> list[str]:
        query = f"SELECT DISTINCT toString({column}) FROM {self._table} WHERE {column} IS NOT NULL ORDER BY 1"
        return [value for (value,) in self.query(f"{query} LIMIT {{most:UInt32}}", most=limit)]

    def close(self) -> None:
        self._client.close()

    def _shape(self) -> tuple[bool, str]:
        """Whether `ordered_at` has a time of day, and the amount as a decimal."""
        database, _, name = self._name.rpartition(".")
        query = (
            "SELECT name, type FROM system.columns WHERE table = {name:String}"
            " AND database = if({base:String} = '', currentDatabase(), {base:String})"
        )
        types = dict(self.query(query, name=name, base=database))
        check_columns(self._name, types)
        if "Date" not in types["ordered_at"]:
            raise not_set_up("ordered_at must be a Date or a DateTime")
        # Converted directly, the float 0.29 would be cut to 0.2899.
        amount = "amount" if "Decimal" in types["amount"] else "toDecimal128(toString(round(amount, 4)), 4)"
        return "DateTime" in types["ordered_at"], amount


def _matching(filters: Filters) -> str:
    return "".join(f" AND {column} = {{{column}:String}}" for column in filters)
