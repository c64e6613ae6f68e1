"""Reads and writes any database that SQLAlchemy has a driver for."""

import sqlite3
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import pyarrow as pa
import sqlalchemy as sql
from psycopg.sql import Identifier
from sqlalchemy import exc

from app.connections import postgres
from app.connections.places import ConnectionFailedError, ConnectionSettings, Destination, Source
from app.store.postgres import limit_statements, make_engine
from ptarl_core.base import first_line
from ptarl_core.errors import quote
from ptarl_core.tables import Limits, TypedCells, cells_of_rows, with_types

_APPENDS = "ptarl_appends"
_SQL_TYPES: list[tuple[Callable[[pa.DataType], bool], sql.types.TypeEngine[Any]]] = [
    (pa.types.is_boolean, sql.Boolean()),
    (pa.types.is_integer, sql.BigInteger()),
    (pa.types.is_floating, sql.Double()),
    (pa.types.is_date, sql.Date()),
    (lambda kind: pa.types.is_timestamp(kind) and kind.tz, sql.DateTime(timezone=True)),
    (pa.types.is_timestamp, sql.DateTime()),
    (pa.types.is_decimal, sql.Text().with_variant(sql.Numeric(), "postgresql")),
    (pa.uuid().equals, sql.Text().with_variant(sql.Uuid(), "postgresql")),
]


def read(connection: ConnectionSettings, source: Source, limits: Limits) -> Generator[TypedCells]:
    """Its transaction is never committed."""
    with _opened(connection, source.connection) as opened:
        driver: Any = opened.connection.driver_connection
        steps = source.table.split(".", 1) if source.table else []
        query = (source.query or "").rstrip("; \t\r\n")
        if connection.kind == "postgresql":
            query = f"TABLE {Identifier(*steps).as_string()}" if steps else query
            yield from postgres.copy_out(driver, query, limits, connection.timeout_s)
            return
        if connection.kind == "sqlite":
            driver.execute("PRAGMA query_only = ON")
            driver.setlimit(
                sqlite3.SQLITE_LIMIT_LENGTH, min(4 * limits.max_cell_length + 2**20, 2**30)
            )
        table = ".".join(map(opened.dialect.identifier_preparer.quote, steps))
        # In brackets, since ATTACH and VACUUM INTO make files in spite of the pragma.
        query = f"SELECT * FROM {table}" if steps else f"SELECT * FROM ({query}\n)"
        rows = opened.execution_options(yield_per=64).exec_driver_sql(query)
        yield from cells_of_rows(list(rows.keys()), rows)


def write(
    connection: ConnectionSettings,
    destination: Destination,
    schema: pa.Schema,
    parts: Iterable[pa.Table],
    job_id: str,
    before_landing: Callable[[], None],
) -> None:
    """In one transaction. It is safe to repeat."""
    *schemas, name = steps = (destination.table or "").split(".", 1)
    columns = [sql.Column(f.name, _sql_type(f.type), key=f"c{i}") for i, f in enumerate(schema)]
    metadata = sql.MetaData(schema=schemas[0] if schemas else None)
    table = sql.Table(name, metadata, *columns)
    with _opened(connection, destination.connection) as opened:
        if len(name.encode()) > (most := opened.dialect.max_identifier_length):
            raise ConnectionFailedError(f"A table's name may have {most} bytes. Shorten it.")
        _lock(opened, name)
        if destination.mode != "append":
            table.append_constraint(sql.CheckConstraint("1 = 1", name=destination.mark()))
            _empty(opened, table, destination)
        elif not _record_append(opened, metadata, job_id):
            return before_landing()
        table.create(opened, checkfirst=True)
        if connection.kind == "postgresql":
            driver: Any = opened.connection.driver_connection
            postgres.copy_in(driver, steps, schema.names, parts)
        else:
            for part in parts:
                rows = with_types(part, schema).rename_columns(table.columns.keys()).to_pylist()
                opened.execute(table.insert(), rows)
        before_landing()
        opened.commit()


def _sql_type(kind: pa.DataType) -> sql.types.TypeEngine[Any]:
    return next((found for suits, found in _SQL_TYPES if suits(kind)), sql.Text())


def _lock(opened: sql.Connection, name: str) -> None:
    """Keeps out other jobs' writes. Two that replaced a table at once would both leave rows."""
    if opened.dialect.name == "postgresql":
        opened.execute(sql.select(sql.func.pg_advisory_xact_lock(sql.func.hashtext(name))))
    elif opened.dialect.name == "sqlite" and name != _APPENDS:
        opened.exec_driver_sql("BEGIN IMMEDIATE")


def _empty(opened: sql.Connection, table: sql.Table, destination: Destination) -> None:
    """It keeps the table where it can, and so its grants, views and indexes."""
    inspector, name = sql.inspect(opened), (table.name, table.schema)
    if not inspector.has_table(*name):
        return
    is_ours = destination.mark() in (c["name"] for c in inspector.get_check_constraints(*name))
    if not (is_ours or destination.mode):
        raise destination.taken()
    dialect = opened.dialect

    def described(name: str, kind: sql.types.TypeEngine[Any]) -> tuple[str, str]:
        """Postgres cuts a long name."""
        cut = name.encode()[: dialect.max_identifier_length].decode(errors="ignore")
        return cut, kind.compile(dialect)

    wanted = [described(column.name, column.type) for column in table.columns]
    if (
        is_ours
        and [described(c["name"], c["type"]) for c in inspector.get_columns(*name)] != wanted
    ):
        table.drop(opened)
    else:
        opened.execute(table.delete())  # TRUNCATE would keep readers waiting


def _record_append(opened: sql.Connection, metadata: sql.MetaData, job_id: str) -> bool:
    """False if an earlier attempt's rows landed, and it was killed before it could say so."""
    appends = sql.Table(_APPENDS, metadata, sql.Column("job_id", sql.String(40), primary_key=True))
    if not sql.inspect(opened).has_table(_APPENDS, metadata.schema):
        _lock(opened, _APPENDS)
        appends.create(opened, checkfirst=True)
    if opened.scalar(appends.select().where(appends.c.job_id == job_id)):
        return False
    opened.execute(appends.insert().values(job_id=job_id))
    return True


@contextmanager
def _opened(connection: ConnectionSettings, name: str) -> Iterator[sql.Connection]:
    url, timeout_s = sql.make_url(connection.url.get_secret_value()), connection.timeout_s
    try:
        is_postgres = connection.kind == "postgresql"
        engine = make_engine(url, timeout_s) if is_postgres else sql.create_engine(url)
        opened = engine.connect()
    except (exc.SQLAlchemyError, ImportError) as error:
        raise connection.unreachable(name, getattr(error, "orig", error)) from None
    deadline = time.monotonic() + timeout_s
    try:
        if is_postgres:
            limit_statements(opened, timeout_s)
        elif isinstance(driver := opened.connection.driver_connection, sqlite3.Connection):
            driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        yield opened
    except (exc.SQLAlchemyError, psycopg.Error) as error:
        cause = first_line(getattr(error, "orig", None) or error).rstrip(".")
        if time.monotonic() > deadline:
            cause = f"it took over {timeout_s:g} s (its `timeout_s`)"
        raise ConnectionFailedError(f"Connection {quote(name)} failed: {cause}.") from None
    finally:
        opened.invalidate()  # closes it with no rollback, which a lost server could not answer
        opened.close()
        engine.dispose()
