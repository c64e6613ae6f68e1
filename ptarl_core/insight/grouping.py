"""Parts rows into groups by one column: by its values, or by round bands of them."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ptarl_core.errors import RowsError, quote, suggestion
from ptarl_core.insight.cuts import round_cuts
from ptarl_core.tables.cells.conversion import fitted_to, float_cell, to_cells, to_values
from ptarl_core.tables.cells.moments import DAY_S, offset_of
from ptarl_core.tables.cells.text import as_text
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.files.typed import text_array
from ptarl_core.tables.profiling.profiler import profile_columns
from ptarl_core.tables.schema import NO_CELL_OPTIONS, Cell, CellOptions, Column
from ptarl_core.tables.table import Categories, Floats, Indices, Table, is_missing

FEWEST_ROWS = 20
_MOST_CATEGORIES, _MOST_NUMBERS, _MOST_BANDS = 60, 12, 5


class RowGroup(NamedTuple):
    value: Cell
    rows: Indices
    above: Cell = None
    at_most: Cell = None
    is_rest: bool = False


def with_cells(
    table: Table, name: str, cells: pa.Array | list[Any], given: CellOptions = NO_CELL_OPTIONS
) -> Table:
    """With a column that the model has no rules for, read as an upload's would be."""
    is_list = isinstance(cells, list)
    texts = pa.array(map(as_text, cells), pa.string()) if is_list else text_array(name, cells)
    # As in a file with semicolons, either decimal mark may be meant.
    (profile,), _, warnings = profile_columns(
        [pa.table({name: texts})], {name: "other"}, given, delimiter=";", declared={}
    )
    column, others = profile.rules(), [c for c in table.columns if c.name != name]
    values = table.values | {name: to_values(texts, column)}
    return Table([*others, column], values, table.n_rows, [*table.warnings, *warnings])


def find_column(name: str, names: list[str]) -> str:
    if (found := match_names([name], names).get(name)) is None:
        raise RowsError(f"`by`: the rows have no column {quote(name)}. {suggestion(name, names)}")
    return found


def group_rows(table: Table, name: str, rows: Indices) -> list[RowGroup]:
    """Every one of `rows` is in one group, by its place among them. The missing ones come last."""
    values, column = table.values[name][rows], table.column(name)
    if (missing := is_missing(values)).all():
        raise RowsError(
            f"`by`: no row has a value of {quote(name)}. Add it, or name another column."
        )
    if isinstance(values, Categories):
        found = _by_category(values)
    elif len(distinct := np.unique(values[~missing])) <= _MOST_NUMBERS:
        pairs = zip(to_cells(distinct, fitted_to(column, distinct)), distinct, strict=True)
        found = [RowGroup(cell, np.flatnonzero(values == x)) for cell, x in pairs]
    else:
        found = _by_band(values, fitted_to(column, distinct))
    return found + [RowGroup(None, np.flatnonzero(missing))] * bool(missing.any())


def _by_category(values: Categories) -> list[RowGroup]:
    """The largest first. Of very many, the small ones are pooled."""
    counts, labels = values.counts(), values.labels
    used = sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-counts[code], labels[code]))
    kept = used
    if len(used) > _MOST_CATEGORIES:
        kept = [code for code in used[: _MOST_CATEGORIES - 1] if counts[code] >= FEWEST_ROWS]
    found = [RowGroup(labels[code], np.flatnonzero(values.codes == code)) for code in kept]
    if n_more := len(used) - len(kept):
        rest = np.flatnonzero(np.isin(values.codes, used[len(kept) :]))
        found.append(RowGroup(f"{n_more} other values", rest, is_rest=True))
    return found


def _by_band(values: Floats, column: Column) -> list[RowGroup]:
    """Of about equal size, at the roundest cut near each quantile."""
    known = np.sort(values[~np.isnan(values)])
    offset = offset_of(column.zone)
    cuts, ranks = round_cuts(known + offset, column.resolution)
    cuts -= offset
    n_bands = min(max(len(known) // (2 * FEWEST_ROWS), 2), _MOST_BANDS)
    places, chosen = np.searchsorted(known, cuts, "right") / len(known) * n_bands, set()
    for distances in (np.abs(places - k) for k in range(1, n_bands)):
        chosen.add(cuts[np.lexsort([distances, np.where(distances < 0.4, ranks, np.inf)])[0]])
    step = DAY_S if column.resolution == "date" else 1
    has_steps = not (known % step).any() and not any(cut % step for cut in chosen)
    column = fitted_to(column.model_copy(update={"integer": True}), np.array([*chosen]))
    in_words, over = column, "after" if column.resolution else "over"
    if column.resolution == "datetime" and not any((cut + offset + 1) % DAY_S for cut in chosen):
        in_words = column.model_copy(update={"resolution": "date"})

    def cell(value: float) -> Cell:
        return float_cell(value, column) if np.isfinite(value) else None

    def word(value: float) -> str:
        return str(float_cell(value, in_words)).removesuffix(".0")

    def band(low: float, high: float) -> RowGroup:
        if np.isinf([low, high]).any():
            text = f"up to {word(high)}" if np.isinf(low) else f"{over} {word(low)}"
        elif not has_steps:
            text = f"{over} {word(low)}, up to {word(high)}"
        else:
            text = " to ".join(dict.fromkeys([word(low + step), word(high)]))
        rows = np.flatnonzero((low < values) & (values <= high))
        return RowGroup(text, rows, cell(low), cell(high))

    bands = (band(*ends) for ends in pairwise([-np.inf, *sorted(map(float, chosen)), np.inf]))
    return [group for group in bands if len(group.rows)]
