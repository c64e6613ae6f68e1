"""Reads JSON Lines."""

import re
from collections.abc import Iterator, Set
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pydantic_core import from_json

from ptarl_core.errors import TableError
from ptarl_core.tables.cells.floats import EXACT_INTEGERS
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.decoding import open_text
from ptarl_core.tables.files.delimited import BLOCK_LENGTH
from ptarl_core.tables.files.records import MAX_RECORD_LENGTH, too_long
from ptarl_core.tables.files.typed import CELLS_A_BATCH, check_width, text_array
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll

_LONG_INTEGER = re.compile(rb":\s*-?\d{16}")


def jsonl_names(file: IO[bytes], encoding: str, limits: Limits) -> list[str]:
    """Every key of every line, in the order of their first use."""
    names: dict[str, None] = {}
    n_cells = 0
    for block, line in _blocks(file, encoding):
        table = _parse_quickly(block) or _parse_by_line(block, line, limits)
        names |= dict.fromkeys(table.column_names)
        check_width(len(names), limits)
        n_cells += table.num_rows * table.num_columns
        check_unpacked_size(n_cells, limits)
    return list(names)


def read_jsonl(
    file: IO[bytes], encoding: str, keys: dict[str, str], raw: Set[str], limits: Limits
) -> Iterator[pa.Table]:
    """`keys` has the key of each field that is wanted. The `raw` ones are as Arrow types them."""
    exact = {key for field, key in keys.items() if field not in raw}
    for block, line in _blocks(file, encoding):
        columns = _parse_exactly(block, line, exact, limits)
        absent = pa.nulls(len(next(iter(columns.values()), [])), pa.string())
        yield pa.table({name: text_array(k, columns.get(k, absent)) for name, k in keys.items()})


def _blocks(file: IO[bytes], encoding: str) -> Iterator[tuple[bytes, int]]:
    """Each with the number of its first line."""
    line = 1
    with open_text(file, encoding) as text:
        while start := text.read(BLOCK_LENGTH):
            rest = text.readline(MAX_RECORD_LENGTH + 1)
            if len(rest) > MAX_RECORD_LENGTH:
                raise too_long(line + start.count("\n"))
            for block in _dense_parts((start + rest).encode()):
                poll()
                yield block, line
                line += block.count(b"\n")


def _dense_parts(block: bytes) -> Iterator[bytes]:
    """A table has a cell for every line and key, so lines with keys of their own go few at once."""
    parts = pc.split_pattern(pa.array([block], pa.binary()).view(pa.string()), '"').values
    is_after_key = pc.starts_with(pc.ascii_ltrim_whitespace(parts[1:]), ":")
    n_keys = pc.count_distinct(parts[:-1].filter(is_after_key)).as_py()
    n_lines = max(64, 4 * CELLS_A_BATCH // max(n_keys, 1))
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))[n_lines - 1 :: n_lines] + 1
    return (block[a:b] for a, b in pairwise([0, *ends, len(block)]) if a < b)


def _parse_exactly(
    block: bytes, line: int, exact: Set[str], limits: Limits
) -> dict[str, pa.ChunkedArray]:
    """Arrow would rewrite strings that look like dates, and round integers that are too long."""
    first = _parse_quickly(block[: block.find(b"\n", 2**12) + 1] or block)
    dated = _dated(first, exact)
    table = _parse_quickly(block, dated)
    if late := _dated(table, exact):
        table = _parse_quickly(block, dated | late)
    table = table or _parse_by_line(block, line, limits)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    rounded = {key for key in exact & columns.keys() if _is_rounded(columns[key])}
    if rounded and _LONG_INTEGER.search(block):
        table = _parse_by_line(block, line, limits)
        columns |= {key: table[key] for key in rounded}
    return columns


def _dated(table: pa.Table | None, keys: Set[str]) -> set[str]:
    fields = table.schema if table else ()
    return {
        field.name for field in fields if field.name in keys and pa.types.is_timestamp(field.type)
    }


def _is_rounded(values: pa.ChunkedArray) -> bool:
    return values.type == pa.float64() and (pc.max(pc.abs(values)).as_py() or 0) >= EXACT_INTEGERS


def _parse_quickly(block: bytes, texts: Set[str] = frozenset()) -> pa.Table | None:
    """None where Arrow cannot: a broken line, a column of mixed types, or nesting."""
    if b"[" in block or block.count(b"{") > block.count(b"\n") + 1:
        return None
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    schema = pa.schema(dict.fromkeys(texts, pa.string()))
    try:
        return pyarrow.json.read_json(
            pa.BufferReader(block), options, pyarrow.json.ParseOptions(explicit_schema=schema)
        )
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
