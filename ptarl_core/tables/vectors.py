"""Makes columns of what scikit-learn passes beside X: y, the split and the weights."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils.validation import column_or_1d

from ptarl_core.errors import ConfigError
from ptarl_core.tables import frames
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Table, Values


def as_vector(values: Any, what: str, table: Table) -> pa.Array:
    if not hasattr(values, "__len__"):
        values = np.asarray(values)
    array = frames.as_array(values if np.ndim(values) == 1 else column_or_1d(values, warn=True))
    if len(array) != table.n_rows:
        raise ConfigError(f"X has {table.n_rows} rows, and {what} has {len(array)}.")
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def unused_name(wanted: object, fallback: str, table: Table) -> str:
    name = wanted if isinstance(wanted, str) and wanted else fallback
    while name in table.values:
        name += "_"
    return name


def with_column(table: Table, column: Column, values: Values) -> Table:
    columns, loaded = [*table.columns, column], table.values | {column.name: values}
    return Table(columns, loaded, table.n_rows, table.warnings)


def with_weights(table: Table, name: str, weights: Any) -> Table:
    try:
        numbers = frames.as_floats(as_vector(weights, "sample_weight", table))
    except pa.ArrowException:
        raise ConfigError("sample_weight must hold numbers.") from None
    return with_column(table, Column(name=name, type="numeric"), numbers)
