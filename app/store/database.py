"""Connections and transactions, alike on Postgres and SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.functions import FunctionElement

from app.errors import DatabaseUnavailableError, SetupError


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

    def __init__(self, url: str) -> None:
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
            connect_args={"timeout": 30} if is_sqlite else {"connect_timeout": 5},
            pool_pre_ping=not is_sqlite,
            max_overflow=20,
            hide_parameters=True,
        )
        if is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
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


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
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
