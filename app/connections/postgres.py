"""Rows in and out of Postgres by COPY, with Arrow at our end so that Python touches no cell."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from select import select
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.sql import SQL, Identifier
from pyarrow import csv

from ptarl_core.base import first_line
from ptarl_core.tables import OTHER_TYPE, Limits, TypedCells, poll

_CHUNK_BYTES = 2**22
_NO_INFINITY = "CASE WHEN isfinite({0}) THEN %s END"
_TYPES = {
    "bool": (pa.bool_(), "{0}::text"),
    **dict.fromkeys(("int2", "int4", "int8"), (pa.int64(), "{0}")),
    **dict.fromkeys(("float4", "float8"), (pa.float64(), "{0}")),
    # With no scale of its own, one column may hold both 1.5 and 1.50.
    "numeric": (pa.decimal128(38, 9), "trim_scale({0})"),
    "money": (pa.decimal128(38, 9), "{0}::numeric"),
    "date": (pa.date32(), _NO_INFINITY % "{0}"),
    "timestamp": (pa.timestamp("us"), _NO_INFINITY % "{0}"),
    "timestamptz": (pa.timestamp("us", "UTC"), _NO_INFINITY % "({0} AT TIME ZONE 'UTC') || 'Z'"),
    "time": (OTHER_TYPE, "{0}"),
    "interval": (OTHER_TYPE, "trim_scale(extract(epoch FROM {0})::numeric) || ' s'"),
    "uuid": (pa.uuid(), "{0}"),
}
"""What a column of each type is, and the SQL that spells its cells. Any other is text."""
_BY_OID = {psycopg.postgres.types[name].oid: spelling for name, spelling in _TYPES.items()}
_FORMATS = "SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 3; SET LOCAL NAMES 'UTF8'"


def copy_out(
    driver: psycopg.Connection[Any], query: str, limits: Limits, timeout_s: float
) -> Iterator[TypedCells]:
    driver.execute("SET TRANSACTION READ ONLY")
    driver.execute(_FORMATS)
    # Only one whole SELECT can be declared, so the query cannot break out of the brackets below.
    try:
        with driver.cursor("ptarl") as declared:
            columns = declared.execute(query.encode()).description or []
    except psycopg.errors.SyntaxError as error:
        raise psycopg.Error(f"{first_line(error)}. A query must be one SELECT") from None
    if not columns:
        return
    # A cell is cut just past the limit, where the reader refuses it.
    text = pa.string(), f"left({{0}}::text, {min(limits.max_cell_length + 1, 2**30)})"
    types, cells, aliases = [], [], [f"c{place}" for place in range(len(columns))]
    for column, alias in zip(columns, aliases, strict=True):
        kind, spelling = _BY_OID.get(column.type_code, text)
        types.append(kind)
        cells.append(
            alias if pa.types.is_decimal(kind) and column.scale else spelling.format(alias)
        )
    spelled = f"SELECT {', '.join(cells)} FROM ({query}\n) AS source ({', '.join(aliases)})"
    names = [column.name for column in columns]
    statement = f"COPY ({spelled}) TO STDOUT (FORMAT csv)"
    try:
        for chunk in filter(None, _chunks(driver.pgconn, statement, time.monotonic() + timeout_s)):
            yield TypedCells(_parsed(chunk, aliases).rename_columns(names), types)
    except BaseException:
        with suppress(psycopg.Error):  # else the server would work on until its timeout
            driver.cancel_safe(timeout=2)
        raise


def _chunks(libpq: psycopg.pq.abc.PGconn, statement: str, deadline: float) -> Iterator[bytearray]:
    """Of whole rows. Psycopg's loop is slower than the server, and cannot be told to stop."""

    def wait() -> None:
        poll()
        if time.monotonic() > deadline:  # a frozen server would not say so
            raise psycopg.errors.QueryCanceled
        select([libpq.socket], [libpq.socket] * libpq.flush(), [], 0.5)
        libpq.consume_input()

    def finish_step() -> None:
        while libpq.is_busy():
            wait()
        if (result := libpq.get_result()) and result.status == psycopg.pq.ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)

    libpq.send_query_params(statement.encode(), None)
    finish_step()
    chunk = bytearray()
    while (row := libpq.get_copy_data(1))[0] >= 0:
        if not row[0]:
            wait()
        chunk += row[1]
        if len(chunk) >= _CHUNK_BYTES:
            yield chunk
            chunk = bytearray()
    finish_step()
    yield chunk


def _parsed(chunk: bytearray, names: list[str]) -> pa.Table:
    return csv.read_csv(
        pa.py_buffer(chunk),
        csv.ReadOptions(column_names=names, block_size=len(chunk) + 1, use_threads=False),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def copy_in(
    driver: psycopg.Connection[Any], table: list[str], names: list[str], parts: Iterable[pa.Table]
) -> None:
    driver.execute(_FORMATS)
    statement = SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(
        Identifier(*table), SQL(", ").join(map(Identifier, names))
    )
    with driver.cursor().copy(statement) as copy:
        for part in parts:
            lines = pa.BufferOutputStream()
            csv.write_csv(part, lines, csv.WriteOptions(include_header=False))
            copy.write(memoryview(lines.getvalue()))
