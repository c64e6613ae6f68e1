"""Typed values, and JSON Lines. They become text, so that one set of rules types every table."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic_core import from_json

from ptarl_core.errors import LimitError, TableError, quote
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.delimited import BLOCK_LENGTH
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, too_long
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll

CELLS_A_BATCH = 1_000_000


def text_array(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    poll()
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


def jsonl_names(file: IO[bytes], encoding: str, limits: Limits) -> list[str]:
    """Every key of every line, in the order of their first use."""
    names: dict[str, None] = {}
    n_cells = 0
    for table in _jsonl_tables(file, encoding, limits):
        names |= dict.fromkeys(table.column_names)
        check_width(len(names), limits)
        n_cells += table.num_rows * table.num_columns
        check_unpacked_size(n_cells, limits)
    return list(names)


def check_width(n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise LimitError(
            f"The table has {n_columns} columns, over the limit of {limits.max_columns} "
            "(max_columns). Send fewer, or raise the limit."
        )


def read_jsonl(
    file: IO[bytes], encoding: str, keys: dict[str, str], limits: Limits
) -> Iterator[pa.Table]:
    """`keys` has the key of each field that is wanted."""
    for table in _jsonl_tables(file, encoding, limits):
        present, absent = set(table.column_names), pa.nulls(len(table), pa.string())
        yield pa.table(
            {name: text_array(k, table[k]) if k in present else absent for name, k in keys.items()}
        )


def _jsonl_tables(file: IO[bytes], encoding: str, limits: Limits) -> Iterator[pa.Table]:
    line = 1
    with open_text(file, encoding) as text:
        while start := text.read(BLOCK_LENGTH):
            rest = text.readline(MAX_RECORD_LENGTH + 1)
            if len(rest) > MAX_RECORD_LENGTH:
                raise too_long(line + start.count("\n"))
            for block in _dense_parts((start + rest).encode()):
                poll()
                yield _parse_quickly(block) or _parse_by_line(block, line, limits)
                line += block.count(b"\n")


def _dense_parts(block: bytes) -> Iterator[bytes]:
    """A table has a cell for every line and key, so lines with keys of their own go few at once."""
    parts = pc.split_pattern(pa.array([block], pa.binary()).view(pa.string()), '"').values
    is_after_key = pc.starts_with(pc.ascii_ltrim_whitespace(parts[1:]), ":")
    n_keys = pc.count_distinct(parts[:-1].filter(is_after_key)).as_py()
    n_lines = max(64, 4 * CELLS_A_BATCH // max(n_keys, 1))
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))[n_lines - 1 :: n_lines] + 1
    return (block[a:b] for a, b in pairwise([0, *ends, len(block)]) if a < b)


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
        poll()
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
