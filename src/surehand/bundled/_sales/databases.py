"""The open databases of one skill set."""

import threading
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from surehand.bundled._sales.clickhouse import ClickHouseOrders
from surehand.bundled._sales.orders import Orders
from surehand.bundled._sales.sample import write_sample
from surehand.bundled._sales.settings import SalesSettings
from surehand.bundled._sales.sql import SqlOrders
from surehand.bundled._sales.sqlite import SqliteOrders
from surehand.bundled._setup import not_set_up


class Databases:
    """Injected, so that calls share a pool and the set closes it. Changed settings get a new pool."""

    def __init__(self) -> None:
        self._open: dict[SalesSettings | int, Orders] = {}
        self._lock = threading.Lock()
        self._folder: TemporaryDirectory[str] | None = None

    def orders(self, settings: SalesSettings, today: date) -> Orders:
        url = settings.database_url
        key = settings if url else today.year
        with self._lock:
            if key not in self._open:
                self._open[key] = _connect(url.get_secret_value(), settings) if url else self._sample(today.year)
            return self._open[key]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()
        if self._folder:
            self._folder.cleanup()

    def _sample(self, year: int) -> Orders:
        self._folder = self._folder or TemporaryDirectory(prefix="surehand-sales-")
        file = Path(self._folder.name, f"{year}.db")
        write_sample(file, year)
        return SqliteOrders(file, SalesSettings.model_construct(), is_local=True)


def _connect(address: str, settings: SalesSettings) -> Orders:
    try:
        if address.startswith(("clickhouse://", "clickhouses://", "chdb://")):
            return ClickHouseOrders(address, settings)
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):  # Their text may quote a password.
        raise not_set_up("SALES_DATABASE_URL is not a URL such as postgresql://user@host/shop") from None
    if url.get_backend_name() != "sqlite":
        return SqlOrders(url, settings)
    if not (file := Path((url.database or "").removeprefix("file:"))).is_file():
        raise not_set_up(f"SALES_DATABASE_URL names {file.absolute()}, and there is no such file")
    return SqliteOrders(file, settings)
