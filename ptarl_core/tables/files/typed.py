"""Typed values become text, so that one set of rules types every table."""

import base64
import json
from contextlib import suppress
from uuid import UUID

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import LimitError, TableError, quote
from ptarl_core.tables.cells.floats import float_texts
from ptarl_core.tables.options import Limits
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import SECONDS, Declared

CELLS_A_BATCH = 1_000_000
SOURCE_TYPES = b"ptarl.source_types"
_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def text_array(
    name: str, values: pa.Array | pa.ChunkedArray, is_raw: bool = False
) -> pa.Array | pa.ChunkedArray:
    """`is_raw` leaves a duration as its ticks, a time as bare UTC, and a 16-bit float unrounded."""
    poll()
    kind = values.type
    if pa.types.is_dictionary(kind) and not is_text(kind):
        return text_array(name, values.cast(kind.value_type), is_raw)
    if pa.types.is_floating(kind) and not (is_raw and kind == pa.float16()):
        return float_texts(values)
    if pa.types.is_nested(kind):
        cells = values.to_pylist()
        return pa.array(
            [c if c is None else json.dumps(c, default=str) for c in cells], pa.string()
        )
    if kind == pa.uuid():
        cells = values.cast(pa.binary(16)).to_pylist()
        return pa.array([c and str(UUID(bytes=c)) for c in cells], pa.string())
    if pa.types.is_duration(kind) and not is_raw:
        ticks = values.cast(pa.int64()).cast(pa.float64(), safe=False)
        seconds = pc.divide(ticks, _TICKS_A_SECOND[kind.unit]).cast(pa.string())
        return pc.binary_join_element_wise(seconds, SECONDS, " ")
    if pa.types.is_timestamp(kind) and kind.tz and is_raw:
        values = values.cast(pa.timestamp(kind.unit))  # UTC
    try:
        return values.cast(pa.string())
    except pa.ArrowException as error:
        raise TableError(
            f"Column {quote(name)} holds {kind}, which is not numbers, dates or text. Remove it."
        ) from error


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def declared_by(kind: pa.DataType) -> Declared | None:
    if pa.types.is_timestamp(kind) and kind.tz:
        return "zoned"
    return "text" if is_text(kind) else "float16" if kind == pa.float16() else None


def source_types(schema: pa.Schema) -> list[pa.DataType] | None:
    """Of a Parquet file that `write_cells` made, where every column is stored as text."""
    with suppress(KeyError, ValueError, OSError):  # another file, which may have copied the key
        stored = base64.b64decode((schema.metadata or {})[SOURCE_TYPES])
        source = pa.ipc.read_schema(pa.py_buffer(stored))
        return source.types if source.names == schema.names else None
    return None


def declared_in(schema: pa.Schema) -> list[Declared | None]:
    if (types := source_types(schema)) is None:
        return list(map(declared_by, schema.types))
    return ["only_text" if is_text(kind) else None for kind in types]


def check_cell_lengths(
    name: str, cells: pa.Array | pa.ChunkedArray, most: int, n_before: int = 0
) -> None:
    poll()
    if cells.nbytes <= most or (pc.max(pc.binary_length(cells)).as_py() or 0) <= most:
        return
    if (row := pc.index(pc.greater(pc.utf8_length(cells), most), True).as_py()) >= 0:
        raise LimitError(
            f"Row {n_before + row + 1}, column {quote(name)}: the cell is over the limit of "
            f"{most} characters (max_cell_length). Shorten it, or raise the limit."
        )


def check_width(n_columns: int, limits: Limits) -> None:
    if n_columns > limits.max_columns:
        raise LimitError(
            f"The table has {n_columns} columns, over the limit of {limits.max_columns} "
            "(max_columns). Send fewer, or raise the limit."
        )
