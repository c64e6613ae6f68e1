"""Tables that were understood before, written as a new file."""

from collections.abc import Iterable
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ptarl_core.errors import ConfigError, listing, quote
from ptarl_core.tables.cells.conversion import shown_cells
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.options import Limits, ReadOptions
from ptarl_core.tables.reader import inspect_table
from ptarl_core.tables.schema import Column, TableInfo
from ptarl_core.tables.table import Table, Values

_SPELLING = {
    "missing_values",
    "grouped",
    "unit",
    "flags",
    "duration_form",
    "date_order",
    "century_start",
}
_EXACT_INTEGERS = 2**53


def as_arrow(values: Values, column: Column) -> pa.Array:
    """Numbers, ISO dates, and labels as they are written."""
    if column.type != "numeric":
        return pa.array(shown_cells(values, column), pa.string())
    numbers = np.asarray(values)
    known = numbers[~np.isnan(numbers)]
    array = pa.array(numbers, from_pandas=True)
    is_whole = column.integer and ((known % 1 == 0) & (np.abs(known) <= _EXACT_INTEGERS)).all()
    return array.cast(pa.int64()) if is_whole else array


def write_derived(
    file: IO[bytes],
    columns: list[Column],
    tables: Iterable[Table],
    warnings: list[str],
    limits: Limits,
) -> tuple[ReadOptions, TableInfo]:
    """As Parquet. The columns keep their spellings, so that a model of this table takes the rows
    that a model of the first one took: `40%`, `1,5`, or dates with the day first."""
    has_comma = any(c.type == "numeric" and c.decimal == "," for c in columns)

    def cells(table: Table, column: Column) -> pa.Array:
        texts = as_arrow(table.values[column.name], column).cast(pa.string())
        is_marked = has_comma and column.type == "numeric"
        return pc.replace_substring(texts, ".", ",") if is_marked else texts

    schema = pa.schema([(column.name, pa.string()) for column in columns])
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(pa.table([cells(table, c) for c in columns], schema=schema))
    options = ReadOptions(total_rows="keep", missing_values=[], decimal="," if has_comma else ".")
    file.seek(0)
    info = inspect_table(file, options, limits, {c.name: c.type for c in columns})
    profiles = [
        profile.model_copy(update=column.model_dump(include=_SPELLING))
        for profile, column in zip(info.columns, columns, strict=True)
    ]
    return options, info.model_copy(update={"columns": profiles, "warnings": warnings})


def joined_columns(
    infos: list[TableInfo], names: list[str], *, only_shared: bool
) -> tuple[list[Column], list[str]]:
    """The rules of tables put end to end, and warnings. The first with values has the say."""
    wanted = [column.name for column in infos[0].columns]
    matches = [match_names(wanted, (column.name for column in info.columns)) for info in infos]
    shared = [name for name in wanted if all(name in found for found in matches)]
    extras = [
        (name, extra)
        for name, info, found in zip(names, infos, matches, strict=True)
        if (extra := [c.name for c in info.columns if c.name not in {found[s] for s in shared}])
    ]
    told = "; ".join(f"{listing(extra)} of {quote(name)}" for name, extra in extras)
    if not shared or (extras and not only_shared):
        remedy = 'Set `columns` to "shared" to leave them out.' if shared else "None is left."
        raise ConfigError(f"Some columns are not in every dataset: {told}. {remedy}")
    columns, warnings = [], [f"Left out, as not every dataset has them: {told}."] * bool(extras)
    by_name = [{column.name: column for column in info.columns} for info in infos]
    for name in shared:
        own = [profiles[found[name]] for profiles, found in zip(by_name, matches, strict=True)]
        filled = [c for c, info in zip(own, infos, strict=True) if c.n_missing < info.n_rows] or own
        columns.append(rules := filled[0].rules().model_copy(update={"name": name}))
        if len({column.type in ("numeric", "datetime") for column in filled}) > 1:
            warnings.append(
                f"Column {quote(name)} is not of one type in the datasets. It was read as "
                f"{rules.type}, as in the first."
            )
    return columns, warnings
