"""Parquet and JSON Lines. Their values become text, so that one set of rules types every table."""

import json
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet
from pydantic_core import from_json

from ptarl_core.errors import LimitError, TableError, quote
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.delimited import BLOCK_LENGTH
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits

CELLS_A_BATCH = 1_000_000


def text_array(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    kind = values.type
    if pa.types.is_nested(kind):
        cells = values.to_pylist()
        return pa.array(
            [c if c is None else json.dumps(c, default=str) for c in cells], pa.string()
        )
    if pa.types.is_timestamp(kind) and kind.tz:
        values = values.cast(pa.timestamp(kind.unit))  # UTC
    try:
        return values.cast(pa.string())
    except pa.ArrowException as error:
        raise TableError(
            f"Column {quote(name)} holds {kind}, which is not numbers, dates or text. Remove it."
        ) from error


def parquet_names(file: IO[bytes], limits: Limits) -> list[str]:
    parquet = _open_parquet(file)
    groups = (parquet.metadata.row_group(i) for i in range(parquet.num_row_groups))
    check_unpacked_size(sum(group.total_byte_size for group in groups), limits)
    return list(parquet.schema_arrow.names)


def read_parquet(file: IO[bytes], fields: list[str], limits: Limits) -> Iterator[pa.Table]:
    size, n_bytes = max(256, min(65_536, CELLS_A_BATCH // len(fields))), 0
    try:
        for batch in _open_parquet(file).iter_batches(size, use_threads=False):
            columns = zip(fields, batch.columns, strict=True)
            table = pa.table([text_array(*column) for column in columns], fields)
            n_bytes += batch.nbytes  # runs and dictionaries unpack to more than the file states
            check_unpacked_size(n_bytes, limits)
            yield table
    except (pa.ArrowException, OSError) as error:
        raise _damaged(error) from error


def _open_parquet(file: IO[bytes]) -> pyarrow.parquet.ParquetFile:
    try:
        return pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> TableError:
    return TableError(f"The Parquet file is damaged or cut short ({error}). Send it again.")


def jsonl_names(file: IO[bytes], encoding: str, limits: Limits) -> list[str]:
    """Every key of every line, in the order of their first use."""
    names: dict[str, None] = {}
    for table in _jsonl_tables(file, encoding, limits):
        names |= dict.fromkeys(table.column_names)
        check_width(len(names), limits)
    return list(names)


def check_width(n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise LimitError(
            f"The table has {n_columns} columns, over the limit of {limits.max_columns} "
            "(max_columns). Send fewer, or raise the limit."
        )


def read_jsonl(
    file: IO[bytes], encoding: str, keys: list[str], fields: list[str], limits: Limits
) -> Iterator[pa.Table]:
    for table in _jsonl_tables(file, encoding, limits):
        present, absent = set(table.column_names), pa.nulls(len(table), pa.string())
        yield pa.table([text_array(k, table[k]) if k in present else absent for k in keys], fields)


def _jsonl_tables(file: IO[bytes], encoding: str, limits: Limits) -> Iterator[pa.Table]:
    line = 1
    with open_text(file, encoding) as text:
        while start := text.read(BLOCK_LENGTH):
            block = (start + text.readline(MAX_RECORD_LENGTH)).encode()
            yield _parse_quickly(block) or _parse_by_line(block, line, limits)
            line += block.count(b"\n")


def _parse_quickly(block: bytes) -> pa.Table | None:
    """None where Arrow cannot: a broken line, a column of mixed types, or nesting."""
    if b"[" in block or block.count(b"{") > block.count(b"\n") + 1:
        return None
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    try:
        return pyarrow.json.read_json(pa.BufferReader(block), options)
    except pa.ArrowException:
        return None


def _parse_by_line(block: bytes, first_line: int, limits: Limits) -> pa.Table:
    rows: list[dict[str, Any]] = []
    for number, line in enumerate(block.splitlines(), first_line):
        if not line.strip():
            continue
        try:
            row = from_json(line)
        except ValueError as error:
            row = str(error).partition(" at line")[0]
        if not isinstance(row, dict):
            cause = row if isinstance(row, str) else "it is another kind of value"
            raise TableError(
                f"Line {number} is not a JSON object ({cause}). JSON Lines has one on each line."
            )
        rows.append(row)
    names = list(dict.fromkeys(key for row in rows for key in row))
    check_width(len(names), limits)
    return pa.table({k: pa.array([as_text(r.get(k)) for r in rows], pa.string()) for k in names})
