"""The engine for Postgres, or for PgBouncer before it. No call to it waits without end."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import psycopg
from psycopg.abc import RV, PQGen
from psycopg.pq import TransactionStatus
from psycopg.sql import SQL, Identifier
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

# docs/reliability.md states these.
_POOL_S = 10
_ANSWER_S = 5
"""For what takes a healthy server no time: connecting, a ping, the start of a transaction."""
_STATEMENT_S = 15

_OPTIONS = {
    "connect_timeout": _ANSWER_S,
    # A server that vanishes without closing its sockets is noticed within half a minute.
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
    # Behind PgBouncer the next transaction gets another session, which has not prepared ours.
    "prepare_threshold": None,
}


class _TimedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges, so only a clock on our side ends the wait."""

    timeout_s: float = _ANSWER_S

    def wait(self, gen: PQGen[RV], interval: float = 0.1, timeout: float | None = None) -> RV:
        try:
            return super().wait(gen, interval, self.timeout_s if timeout is None else timeout)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self.close()  # an answer is still owed, so the pool must not use it again
            raise


def make_engine(url: URL, stall_s: float) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=_OPTIONS,
        pool_pre_ping=True,
        pool_timeout=_POOL_S,
        max_overflow=20,
        hide_parameters=True,
    )
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "begin", partial(_begin, max(stall_s, 3)))
    event.listen(engine, "checkin", _reset_timeout)
    return engine


def limit_statements(connection: Connection, seconds: float, also: str = "") -> None:
    """Until the transaction ends. The server gives up first, and so leaves no session waiting."""
    connection.exec_driver_sql(f"SET LOCAL statement_timeout = {int(1000 * seconds)}; {also}")
    timed = connection.connection.driver_connection
    assert isinstance(timed, _TimedConnection)
    timed.timeout_s = seconds + _ANSWER_S


def copy_rows(connection: Connection, table: str, columns: Mapping[str, Sequence[Any]]) -> None:
    """The server would parse and plan an INSERT for each row, as nothing is prepared."""
    timed = connection.connection.driver_connection
    assert isinstance(timed, _TimedConnection)
    names = SQL(", ").join(map(Identifier, columns))
    statement = SQL("COPY {} ({}) FROM STDIN").format(Identifier(table), names)
    try:
        with timed.cursor() as cursor, cursor.copy(statement) as copy:
            for row in zip(*columns.values(), strict=True):
                copy.write_row(row)
    except psycopg.Error as error:  # as SQLAlchemy does with its own statements
        if timed.closed:
            connection.invalidate()
        raise DBAPIError.instance(
            f"COPY {table}", None, error, psycopg.Error, connection_invalidated=timed.closed
        ) from error


def _connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> _TimedConnection:
    return _TimedConnection.connect(*arguments, **options)


def _begin(stall_s: float, connection: Connection) -> None:
    if not connection.get_execution_options().get("writes"):
        limit_statements(connection, _STATEMENT_S)
        return
    # A process frozen while it holds a job's row would else keep that job from every other.
    # Another writer may have to wait that long for the row.
    stall = f"SET LOCAL idle_in_transaction_session_timeout = {int(1000 * stall_s)}"
    limit_statements(connection, stall_s + _STATEMENT_S, stall)


def _reset_timeout(timed: _TimedConnection | None, _record: Any) -> None:
    if timed is not None:
        timed.timeout_s = _ANSWER_S
