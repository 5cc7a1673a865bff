"""Opening the database, and transactions on it. Only this file knows SQLite from PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, StaticPool, create_engine, event, func, inspect, make_url, select
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from surehand.core.extras import MissingExtra, needs_extra
from surehand.core.project import make_own_folder, own_folder
from surehand.runtime.forks import after_fork, before_fork, no_fork
from surehand.secrets.redaction import redact
from surehand.store.base import RowExists, StoreError, StoreTooNew
from surehand.store.tables import about

VERSION = 2
_WAIT_SECONDS = 10
_CLOSE_SECONDS = 1
_LOCK_NUMBER = 0x5375_7265_4861_6E64


class Database:
    """An engine that is made, and its tables brought up to date, at the first transaction."""

    def __init__(self, url: str | None, folder: str) -> None:
        self._folder = None if url else folder
        self.url = _read_url(url, folder)
        self._is_sqlite = self.url.get_backend_name() == "sqlite"
        self.file = Path(self.url.database) if self._is_sqlite and self.url.database else None
        self._engine: Engine | None = None
        self._writer: Connection | None = None
        self._new_locks()
        after_fork(self._disown)
        if self.file:  # A child that inherits an open SQLite file believes it has locks that it has not.
            before_fork(self.close)

    def _new_locks(self) -> None:
        self._opening = threading.Lock()
        self._writing = threading.RLock()

    def _disown(self) -> None:
        """A forked child must not touch its parent's connections."""
        if self._engine:
            self._engine.dispose(close=False)
        self._engine = self._writer = None
        self._new_locks()

    @property
    def exists(self) -> bool:
        """False if a transaction would create a file."""
        return self.file is None or self.file.exists()

    @contextmanager
    def transaction(self, *, write: bool = True, alone: bool = False) -> Iterator[Connection]:
        """Commit at the end of the block. With `alone`, no other such transaction runs meanwhile.

        Raises `StoreError`, whatever went wrong with the database.
        """
        try:
            with no_fork, self._begin(self._engine or self._open(), write, alone) as connection:
                yield connection
        except Exception as error:
            # The ledger's statements go straight to the driver, whose errors SQLAlchemy does not wrap.
            driver = self._engine.dialect.loaded_dbapi if self._engine else sqlite3
            if isinstance(error, IntegrityError | driver.IntegrityError):
                raise RowExists("The row exists.") from error
            if not isinstance(error, SQLAlchemyError | OSError | driver.Error):
                raise
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise StoreError(redact(f"The store at {self.url} cannot be used: {cause}")) from None

    def close(self) -> None:
        """Drop idle connections, unless one of them holds the database in memory."""
        if self._engine is None or (self._is_sqlite and not self.file):
            return
        if self._writing.acquire(timeout=_CLOSE_SECONDS):
            self._drop_writer()
            self._writing.release()
        self._engine.dispose()

    @contextmanager
    def _begin(self, engine: Engine, write: bool, alone: bool) -> Iterator[Connection]:
        if not self._is_sqlite or (self.file and not write):
            with engine.begin() as connection:
                if self._is_sqlite:
                    connection.exec_driver_sql("BEGIN")
                elif alone:
                    connection.execute(select(func.pg_advisory_xact_lock(_LOCK_NUMBER)))
                yield connection
            return
        # SQLite has one writer. Threads that queue here for its one connection are spared its slow polling.
        if not self._writing.acquire(timeout=_WAIT_SECONDS):
            raise TimeoutError("database is locked")
        try:
            if self._writer is None or self._writer.engine is not engine:
                self._drop_writer()
                self._writer = engine.connect()
            with self._writer.begin():
                self._writer.connection.cursor().execute("BEGIN IMMEDIATE")
                yield self._writer
        except BaseException:
            self._drop_writer()  # A commit that failed can leave its transaction open.
            raise
        finally:
            self._writing.release()

    def _drop_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()

    def _open(self) -> Engine:
        if self._engine is None:
            # Not held while connecting, so that callers of a dead server time out side by side.
            engine = self._sqlite() if self._is_sqlite else self._postgresql()
            try:
                self._upgrade(engine)
            except BaseException:
                engine.dispose()
                raise
            with self._opening:
                self._engine = self._engine or engine
            if self._engine is not engine:
                engine.dispose()
        return self._engine

    def _sqlite(self) -> Engine:
        if self._folder:
            make_own_folder(self._folder)
        if self.file and not self.file.exists():
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._opening:  # Closing a file drops this process's locks on it, so no thread may have it open yet.
                if not self.file.exists():
                    self.file.touch(mode=0o600)  # SQLite gives its side files the same mode.
        engine = create_engine(
            self.url,
            connect_args={"timeout": _WAIT_SECONDS, "isolation_level": None, "check_same_thread": False},
            hide_parameters=True,
            **({} if self.file else {"poolclass": StaticPool}),
        )
        event.listen(engine, "connect", _set_up_sqlite)
        return engine

    def _postgresql(self) -> Engine:
        # Without these, a server that has gone silent holds a call for many minutes.
        patience = {"connect_timeout": _WAIT_SECONDS, "tcp_user_timeout": _WAIT_SECONDS * 1000, "keepalives_idle": 5}
        options = {name: value for name, value in patience.items() if name not in self.url.query}
        try:
            with needs_extra("postgres", "A PostgreSQL store"):
                return create_engine(
                    self.url,
                    connect_args=options,
                    pool_size=15,
                    max_overflow=5,
                    pool_pre_ping=True,
                    hide_parameters=True,
                )
        except MissingExtra as error:
            raise StoreError(str(error)) from None

    def _upgrade(self, engine: Engine) -> None:
        with self._begin(engine, write=False, alone=False) as connection:
            if _version(connection) == VERSION:
                return
        from surehand.store.migrations import migrate

        with self._begin(engine, write=True, alone=True) as connection:
            migrate(connection, _version(connection))


def _version(connection: Connection) -> int:
    version: int = connection.scalar(select(about.c.version)) if inspect(connection).has_table(about.name) else 0
    if version > VERSION:
        raise StoreTooNew(f"The store has format {version}, newer than this surehand's {VERSION}. Upgrade surehand.")
    return version


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    ends = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            break
        except sqlite3.OperationalError as error:  # This one statement does not wait for another process by itself.
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > ends:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous=FULL")  # A claim must be on the disk before its handler runs.
    connection.execute("PRAGMA secure_delete=ON")


def _read_url(text: str | None, folder: str) -> URL:
    if text is None:
        return URL.create("sqlite", database=str(own_folder(folder) / "store.db"))
    try:
        url = make_url(text)
    except (SQLAlchemyError, ValueError):
        url = URL.create("unknown")
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername in ("postgresql+psycopg", "postgresql+psycopg2"):
        return url
    if url.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise StoreError("The store must be a URL such as sqlite:///state.db or postgresql://user@host/database.")
    in_memory = url.database in (None, "", ":memory:")
    return URL.create("sqlite", database=None if in_memory else str(Path(folder, Path(str(url.database)).expanduser())))
