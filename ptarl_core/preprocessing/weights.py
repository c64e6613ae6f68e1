"""A column that says how much each row counts."""

import numpy as np

from ptarl_core.errors import RowsError, counted, quote
from ptarl_core.tables.table import Categories, Floats, Indices, Table

_LARGEST = 1e100


def read_weights(table: Table, name: str, rows: Indices) -> Floats:
    """For every row of the table: 0 outside `rows`."""
    values = table.values[name]
    if isinstance(values, Categories) or table.column(name).type != "numeric":
        raise RowsError(f"The weight column {quote(name)} must hold numbers.")
    if table.column(name).optional:  # a monitor's row that came with no weight is an average one
        known = values[rows][~np.isnan(values[rows])]
        values = np.where(np.isnan(values), known.mean() if len(known) else 1.0, values)
    if len(wrong := rows[~((values[rows] >= 0) & (values[rows] <= _LARGEST))]):
        found = "missing" if np.isnan(values[wrong[0]]) else f"{values[wrong[0]]:g}"
        others = counted(len(wrong) - 1, "more row", "has", "have")
        more = f", and {others} such a weight" if len(wrong) > 1 else ""
        raise RowsError(
            f"Row {wrong[0] + 1}, column {quote(name)}: the weight is {found}{more}. "
            f"Give every labelled row a weight from 0 to {_LARGEST:g}."
        )
    if not values[rows].any():
        raise RowsError(f"Every weight in column {quote(name)} is zero. Give some rows more.")
    weights = np.zeros(table.n_rows)
    weights[rows] = values[rows]
    return weights
