"""Tables that were understood before, as a new Parquet file of numbers, ISO dates and labels.

Its columns keep their spellings, so that a model of it takes the rows that a model of the first
table took: `40%`, `1,5`, or dates with the day first.
"""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ptarl_core.errors import listing, quote
from ptarl_core.tables.cells.conversion import fitted_to, shown_cells
from ptarl_core.tables.cells.infinities import with_infinities
from ptarl_core.tables.files.unpacking import check_unpacked_size
from ptarl_core.tables.options import Limits, ReadOptions
from ptarl_core.tables.polling import gathered
from ptarl_core.tables.profiling.summary import summarise
from ptarl_core.tables.reader import check_typed_names, read_tables, retype
from ptarl_core.tables.schema import READING_VERSION, Column, ColumnType, Reading, TableInfo
from ptarl_core.tables.table import Categories, Table, Values, join_tables

_GROUP_BYTES = 2**25
_OF_ITS_MAKING = {"warnings", "n_dropped_rows", "n_new_rows", "part_starts"}


def as_arrow(values: Values, column: Column) -> pa.Array:
    """Numbers, ISO dates, and labels as they are written."""
    if isinstance(values, Categories):
        return pa.array(values.labels, pa.string()).take(
            pa.array(values.codes, mask=values.codes < 0)
        )
    column = fitted_to(column, values)
    if column.type == "numeric":
        array = _stored(values, column)
        return array.cast(pa.int64()) if column.integer and not np.isinf(array).any() else array
    distinct, places = np.unique(values, return_inverse=True)
    return pa.array(shown_cells(distinct, column), pa.string()).take(places)


def write_derived(
    file: IO[bytes],
    columns: list[Column],
    tables: Iterable[Table],
    warnings: list[str],
    limits: Limits,
) -> TableInfo:
    names = [column.name for column in columns]
    types = [pa.float64() if column.type == "numeric" else pa.string() for column in columns]
    schema = pa.schema(zip(names, types, strict=True))

    def written(writer: pq.ParquetWriter) -> Iterator[Table]:
        n_bytes = 0
        # Each column of a row group has a cost, both to write and to read.
        for table in map(join_tables, gathered(tables, lambda part: part.n_bytes / _GROUP_BYTES)):
            cells = pa.table([_stored(table.values[c.name], c) for c in columns], schema=schema)
            check_unpacked_size(n_bytes := n_bytes + cells.nbytes, limits)
            writer.write_table(cells)
            yield table

    reading = Reading(
        version=READING_VERSION, format="parquet", fields=names, header=names, is_derived=True
    )
    labelled = [column.name for column in columns if column.type != "numeric"]
    with pq.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=labelled, write_statistics=False
    ) as writer:
        info = summarise(columns, written(writer), reading)
    mixed = [
        f"Column {quote(column.name)} has {listing(markers)} as a value in some rows, while in "
        "others that meant no value. If it never is one, read this dataset again with it in "
        "`missing_values`."
        for column, profile in zip(columns, info.columns, strict=True)
        if (markers := sorted({*column.missing_values} - {*profile.missing_values}))
    ]
    return info.model_copy(update={"warnings": [*warnings, *mixed]})


def is_derived(info: TableInfo) -> bool:
    """Under version 2 they were text, and known only by options that no upload could have."""
    reading = info.reading
    was_text = reading.version == 2 and reading.format == "parquet"
    return reading.is_derived or (was_text and reading.given.missing_values == [])


def reread_derived(
    file: IO[bytes], info: TableInfo, options: ReadOptions, types: dict[str, ColumnType]
) -> TableInfo:
    """Nothing is guessed again: only the columns in `types` change, and the given markers."""
    check_typed_names(types, info.reading.fields)
    given = options.given().model_copy(update={"column_types": types})
    earlier, markers = info.reading.given.missing_values or [], given.missing_values or []
    changes = {"given": given, "version": READING_VERSION, "is_derived": True}
    info = info.model_copy(update={"reading": info.reading.model_copy(update=changes)})
    columns = [
        column.model_copy(
            update={"missing_values": [*({*column.missing_values} - {*earlier}), *markers]}
        )
        for column in retype(file, info, options, types)
    ]
    found = summarise(columns, read_tables(file, info, columns), info.reading)
    return found.model_copy(update=info.model_dump(include=_OF_ITS_MAKING))


def _stored(values: Values, column: Column) -> pa.Array:
    if isinstance(values, Categories) or column.type != "numeric":
        return as_arrow(values, column)
    return pa.array(with_infinities(values, column), from_pandas=True)
