"""A database's or a folder's rows, as one Parquet file of text that remembers their types.

The reader works from text, and Postgres sends text, so no number is parsed and spelled between.
"""

import base64
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from itertools import chain
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from ptarl_core.errors import TableError, listing
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.names import unique_names
from ptarl_core.tables.files.opening import name_fields
from ptarl_core.tables.files.parquet import parquet_schema, read_parquet
from ptarl_core.tables.files.source import EmptyTableError, OpenTable
from ptarl_core.tables.files.typed import SOURCE_TYPES, check_width, is_text, source_types
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits, ReadOptions
from ptarl_core.tables.polling import gathered
from ptarl_core.tables.reader import inspect_batches
from ptarl_core.tables.schema import READING_VERSION, Reading, TableInfo

OTHER_TYPE = pa.binary()
"""Of a column whose cells must speak for themselves."""

_GROUP_BYTES = 2**24
_WRITING = {
    "compression": "zstd",
    "use_dictionary": False,
    "column_encoding": "DELTA_LENGTH_BYTE_ARRAY",  # the quickest to compress
    "write_statistics": False,
    "store_schema": False,  # which would hide the metadata that is added last
}
_PYTHON_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    date: pa.date32(),
    type(None): pa.null(),
}
_RESTORED = (
    pa.types.is_boolean,
    pa.types.is_integer,
    pa.types.is_float32,
    pa.types.is_float64,
    pa.types.is_decimal,
    pa.types.is_date32,
    pa.types.is_timestamp,
    pa.uuid().equals,
)


class TypedCells(NamedTuple):
    cells: pa.Table
    """As text."""
    types: list[pa.DataType]


def cells_of_rows(names: list[str], rows: Iterable[Sequence[Any]]) -> Iterator[TypedCells]:
    for some in gathered(rows, lambda row: sum(64 + len(str(x)) for x in row) / _GROUP_BYTES):
        columns = list(zip(*some, strict=True))
        texts = ([x.hex() if isinstance(x, bytes) else as_text(x) for x in c] for c in columns)
        found = ({_PYTHON_TYPES.get(kind, OTHER_TYPE) for kind in {*map(type, c)}} for c in columns)
        cells = pa.table([pa.array(column, pa.string()) for column in texts], names)
        yield TypedCells(cells, list(map(_common_type, found)))


def cells_of_parquet(
    file: IO[bytes], constants: Mapping[str, str | None], limits: Limits
) -> Iterator[TypedCells]:
    schema = parquet_schema(file)
    check_width(len(schema), limits)
    fields = unique_names(schema.names, [])
    added = {name: cell for name, cell in constants.items() if name not in fields}
    types = [pa.string() if is_text(kind) else kind for kind in schema.types]
    for cells in read_parquet(file, fields, fields, frozenset(), limits):
        for name, cell in added.items():
            cells = cells.append_column(name, pa.repeat(pa.scalar(cell, pa.string()), len(cells)))
        yield TypedCells(cells, types + [OTHER_TYPE] * len(added))


def write_cells(
    file: IO[bytes], parts: Iterator[TypedCells], options: ReadOptions, limits: Limits
) -> TableInfo:
    """It finds on the way what `inspect_table` would find in the file."""
    if (first := next(parts, None)) is None:
        raise EmptyTableError("There are no rows.")
    schema = first.cells.schema
    reading = Reading(version=READING_VERSION, format="parquet", given=options.given())
    source, seen = OpenTable(file, reading, limits), [set[pa.DataType]() for _ in schema]
    name_fields(source, schema.names, [])

    def aligned(part: TypedCells) -> pa.Table:
        names, order = part.cells.column_names, list(range(len(schema)))
        if names != schema.names:
            if odd := sorted({*names} ^ {*schema.names}):
                raise TableError(
                    f"Only some of the files have {listing(odd)}. Give all the same columns."
                )
            order = list(map(names.index, schema.names))
        for types, place in zip(seen, order, strict=True):
            types.add(part.types[place])
        return part.cells.select(order)

    def batches() -> Generator[pa.Table]:
        n_bytes, fields = 0, source.reading.fields
        groups = gathered(map(aligned, chain([first], parts)), lambda t: t.nbytes / _GROUP_BYTES)
        # A second thread compresses one group while the caller profiles it.
        with pq.ParquetWriter(file, schema, **_WRITING) as writer, ThreadPoolExecutor(1) as thread:
            for group in map(pa.concat_tables, groups):
                check_unpacked_size(n_bytes := n_bytes + group.nbytes, limits)
                writing = thread.submit(writer.write_table, group)
                yield group.rename_columns(fields)
                writing.result()
            types = pa.schema(zip(schema.names, map(_common_type, seen), strict=True))
            writer.add_key_value_metadata({SOURCE_TYPES: base64.b64encode(types.serialize())})
        source.declared |= {
            f: "only_text" for f, kind in zip(fields, types.types, strict=True) if is_text(kind)
        }

    with closing(batches()) as written:
        return inspect_batches(source, source.checked(written, source.reading.fields))


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    known = types - {pa.null()} or {pa.null()}
    return known.pop() if len(known) == 1 else OTHER_TYPE


def stored_types(file: IO[bytes], info: TableInfo) -> dict[str, pa.DataType]:
    """Those that a dataset's fields had at their source, where their text can be given them."""
    reading = info.reading
    if reading.format != "parquet" or reading.compression or reading.is_derived:
        return {}
    schema = parquet_schema(file)
    found = zip(reading.fields, source_types(schema) or schema.types, strict=True)
    return {name: kind for name, kind in found if any(suits(kind) for suits in _RESTORED)}


def with_types(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Its text as the numbers, booleans and dates that `schema` says. Other text stays."""
    columns = (
        cells.cast(kind) if pa.types.is_primitive(kind) else cells
        for cells, kind in zip(table.columns, schema.types, strict=True)
    )
    return pa.table(list(columns), schema.names)
