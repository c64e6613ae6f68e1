"""Connections and transactions, alike on Postgres and SQLite."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from sqlite3 import OperationalError as SQLiteError
from typing import Any

from sqlalchemy import ColumnElement, Double, delete, event, exc, make_url, select
from sqlalchemy.dialects.postgresql import Insert as PostgresInsert
from sqlalchemy.dialects.sqlite import Insert as SQLiteInsert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry
from sqlalchemy.sql.functions import FunctionElement

from app.errors import DatabaseUnavailableError, SetupError
from app.store import postgres, sqlite
from app.store.projects import ProjectSession

log = logging.getLogger(__name__)

DELETE_S = 900
"""For a statement that may delete gigabytes."""
_CLOCK_STEP_S = 0.002  # SQLite tells whole milliseconds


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
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.engine = (
            sqlite.make_engine(parsed) if self.is_sqlite else postgres.make_engine(parsed, stall_s)
        )
        self.discarded_blob_ids: set[str] = set()
        """What this process gave up writing, and has not yet been able to delete."""
        self._writer = self.engine.execution_options(writes=True)
        self._logged_cause: str | None = None
        self._is_closed = False
        event.listen(self.engine, "checkin", self._close_if_late)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self._translated(), ProjectSession(self.engine) as session:
            yield session

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """A read whose queries all see one moment, as every read does on SQLite."""
        options = {} if self.is_sqlite else {"isolation_level": "REPEATABLE READ"}
        engine = self.engine.execution_options(**options)
        with self._translated(), ProjectSession(engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits when the block ends."""
        with (
            self._translated(),
            ProjectSession(self._writer, expire_on_commit=False) as session,
            session.begin(),
        ):
            yield session

    def sweep(self, table: type[Any], condition: ColumnElement[bool]) -> None:
        """Deletes rows that are seldom there, and takes no write lock when they are not."""
        with self.read() as session:
            if not session.scalar(select(select(table).where(condition).exists())):
                return
        with self.write() as session:
            allow_slow(session, DELETE_S)
            session.execute(delete(table).where(condition))

    def ping(self) -> None:
        with self.read() as session:
            session.execute(select(1))

    def require_reachable(self) -> None:
        """For a process's start. It gives the cause, which a reply to a caller must not."""
        try:
            self.engine.connect().close()
        except exc.DBAPIError as error:
            remedy = "its folder and its disk" if self.is_sqlite else "PTARL_DATABASE_URL"
            raise SetupError(
                f"The database cannot be reached: {self._cause(error)}. Check {remedy}."
            ) from None

    def release_space(self) -> None:
        """Shrinks SQLite's file after deletions. Postgres vacuums by itself."""
        if self.is_sqlite:
            with self._translated():
                sqlite.vacuum(self.engine)

    def scrub(self) -> bool:
        """Clears what was deleted out of SQLite's files. False if a stray copy may be left."""
        with self._translated():
            return not self.is_sqlite or sqlite.scrub(self.engine)

    def close(self) -> None:
        self._is_closed = True
        self.engine.dispose()

    def _close_if_late(self, _: object, entry: ConnectionPoolEntry) -> None:
        """`dispose` leaves a connection that is in use to the garbage collector."""
        if self._is_closed:
            entry.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exc.DBAPIError, exc.TimeoutError, SQLiteError) as error:
            if isinstance(error, exc.DBAPIError):
                is_lost = isinstance(error, exc.OperationalError | exc.InterfaceError)
                if not is_lost and not error.connection_invalidated:
                    raise
                # A statement's error may quote a user's data; a connection's does not.
                if error.statement is None and (cause := self._cause(error)) != self._logged_cause:
                    self._logged_cause = cause
                    log.warning("The database cannot be reached: %s", cause)
            raise DatabaseUnavailableError(
                "The database cannot be reached, is busy or is full. Try again shortly."
            ) from error
        self._logged_cause = None

    def _cause(self, error: exc.DBAPIError) -> str:
        url = self.engine.url
        if not self.is_sqlite and "@" in f"{url.host}{url.database}{url.query}":
            # The driver would quote the rest of the password as the host's name.
            return "its URL has a second @, which in a password must be written %40"
        return " ".join(str(error.orig).partition("\n")[0].split()).rstrip(".")


def allow_slow(session: Session, seconds: float) -> None:
    """Raises the time limit of this transaction's later statements. SQLite's have none."""
    if session.get_bind().dialect.name == "postgresql":
        postgres.limit_statements(session.connection(), seconds)


def clock_error(session: Session) -> float:
    """How far this host's clock is surely ahead of the database's: 0 if they seem to agree."""
    asked, now, answered = time.time(), session.execute(select(Now())).scalar_one(), time.time()
    return min(max(0.0, asked - now - _CLOCK_STEP_S), answered - now + _CLOCK_STEP_S)


def insert_many(session: Session, table: type[Any], columns: Mapping[str, Sequence[Any]]) -> None:
    """Plain values only: SQLAlchemy's work on each row would cost more than the database's."""
    connection, name = session.connection(), table.__tablename__
    if connection.dialect.name == "postgresql":
        postgres.copy_rows(connection, name, columns)
        return
    names, marks = ", ".join(f'"{column}"' for column in columns), ", ".join("?" * len(columns))
    rows = list(zip(*columns.values(), strict=True))
    connection.exec_driver_sql(f"INSERT INTO {name} ({names}) VALUES ({marks})", rows)


def upsert(session: Session, table: type[Any]) -> PostgresInsert | SQLiteInsert:
    """An insert that can say what to do on a conflict."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return SQLiteInsert(table) if is_sqlite else PostgresInsert(table)


def put_rows(session: Session, table: type[Any], rows: list[dict[str, Any]], **common: Any) -> None:
    """In place of those that have the same primary key."""
    row, key = upsert(session, table), table.__table__.primary_key.columns.keys()
    renewed = {name: row.excluded[name] for name in rows[0] | common if name not in key}
    statement = row.on_conflict_do_update(index_elements=key, set_=renewed)
    session.connection().execute(statement, [values | common for values in rows])
