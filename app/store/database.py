"""Connections and transactions, alike on Postgres and SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    create_engine,
    delete,
    event,
    exc,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from app.errors import DatabaseUnavailableError, SetupError

# A server that vanishes without closing its sockets is noticed within half a minute.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that every process shares."""

    type = Double()
    inherit_cache = True


@compiles(Now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS double precision)"


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


class Database:
    """Opens no connection until it is used."""

    def __init__(self, url: str, stall_s: float = 30) -> None:
        """Postgres ends a transaction whose process has been silent for `stall_s`."""
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql", "sqlite"):
            raise SetupError(
                "PTARL_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME."
            )
        is_sqlite = parsed.get_backend_name() == "sqlite"
        self.engine = create_engine(
            parsed if is_sqlite else parsed.set(drivername="postgresql+psycopg"),
            connect_args={"timeout": 30} if is_sqlite else _POSTGRES_TIMEOUTS,
            pool_pre_ping=not is_sqlite,
            max_overflow=20,
            hide_parameters=True,
        )
        if is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
        else:
            event.listen(self.engine, "begin", partial(_begin_postgres, stall_s))
        self.discarded_blob_ids: set[str] = set()
        """What this process gave up writing, and has not yet been able to delete."""
        self._writer = self.engine.execution_options(writes=True)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with _translated(), Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits when the block ends."""
        with (
            _translated(),
            Session(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    def sweep(self, table: type[Any], condition: ColumnElement[bool]) -> None:
        """Deletes rows that are seldom there, and takes no write lock when they are not."""
        with self.read() as session:
            if not session.scalar(select(select(table).where(condition).exists())):
                return
        with self.write() as session:
            session.execute(delete(table).where(condition))

    def ping(self) -> None:
        with self.read() as session:
            session.execute(select(1))

    def close(self) -> None:
        self.engine.dispose()


def upsert(session: Session, table: type[Any]) -> postgresql.Insert | sqlite.Insert:
    """An insert that can say what to do on a conflict."""
    dialect = sqlite if session.get_bind().dialect.name == "sqlite" else postgresql
    return dialect.insert(table)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        is_lost = isinstance(error, exc.OperationalError | exc.InterfaceError | exc.TimeoutError)
        if not is_lost and not getattr(error, "connection_invalidated", False):
            raise
        raise DatabaseUnavailableError(
            "The database cannot be reached, is busy or is full. Try again shortly."
        ) from error


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that turns writer fails at once if another has written; IMMEDIATE waits its turn.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")


def _begin_postgres(stall_s: float, connection: Connection) -> None:
    # A process frozen while it holds a job's row would else keep that job from every other.
    if connection.get_execution_options().get("writes"):
        milliseconds = int(1000 * max(stall_s, 3))
        connection.exec_driver_sql(
            f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}"
        )
