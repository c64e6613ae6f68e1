"""The one way from the cells that a model is sent, in whatever form, to its columns' values."""

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.errors import RowsError, quote
from ptarl_core.tables.cells.conversion import to_floats, to_values
from ptarl_core.tables.cells.infinities import with_stand_ins
from ptarl_core.tables.cells.numbers import blank_out, parse_bare
from ptarl_core.tables.cells.text import PLAIN_NUMBER, as_text, matching
from ptarl_core.tables.polling import poll
from ptarl_core.tables.schema import SECONDS, Column
from ptarl_core.tables.table import Floats, Values

_NUMBER_TYPES = {int, float, type(None)}
_LARGEST = sys.float_info.max
_TYPED_NUMBER = f"^(?:{PLAIN_NUMBER.pattern})(%| {SECONDS})?$"


class RawCells(NamedTuple):
    """A column's cells. Each is in `texts` or, if it came as a number, in `numbers`."""

    texts: pa.Array | None
    numbers: Floats | None = None


def raw_of_values(cells: list[Any], column: Column) -> RawCells:
    """From JSON or Python."""
    poll()
    types = set(map(type, cells))
    if column.type == "numeric" and types <= _NUMBER_TYPES:
        return RawCells(None, _as_floats(cells))
    if types & {list, dict}:
        row = next(i for i, cell in enumerate(cells, 1) if isinstance(cell, list | dict))
        raise RowsError(
            f"Row {row}, column {quote(column.name)}: send one value, not a list or object."
        )
    if column.type != "numeric":
        return RawCells(pa.array([as_text(cell) for cell in cells], pa.string()))
    texts = [None if type(cell) in _NUMBER_TYPES else as_text(cell) for cell in cells]
    numbers = _as_floats([cell if type(cell) in _NUMBER_TYPES else None for cell in cells])
    return RawCells(pa.array(texts, pa.string()), numbers)


def raw_of_texts(cells: pa.Array, column: Column, *, is_typed: bool, n_before: int = 0) -> RawCells:
    """`is_typed`: the format has numbers of its own, which were spelled with a point."""
    if not is_typed or column.type != "numeric":
        return RawCells(cells)
    if (numbers := parse_bare(cells, ".")) is not None:
        return RawCells(None, numbers)
    is_number = matching(cells, _TYPED_NUMBER)
    with_point = column.model_copy(update={"decimal": "."})
    numbers = to_floats(pc.if_else(is_number, cells, None), with_point, n_before)
    return RawCells(pc.if_else(is_number, None, cells), numbers)


def read_raw(
    raw_cells: Mapping[str, RawCells],
    features: list[Column],
    rules: list[Column],
    n_before: int = 0,
) -> dict[str, Values]:
    """`rules` are the `features` as `rules_for_rows` gave them."""
    return {
        column.name: _values(raw_cells[column.name], column, rule, n_before)
        for column, rule in zip(features, rules, strict=True)
    }


def _values(raw_cells: RawCells, column: Column, rule: Column, n_before: int) -> Values:
    texts, numbers = raw_cells
    if column.type != "numeric":
        return to_values(texts, rule, n_before)
    values = np.asarray(numbers if texts is None else to_values(texts, rule, n_before))
    if texts is not None and numbers is not None:
        values = np.where(np.isnan(values), numbers, values)
    values = with_stand_ins(values, rule)
    is_missing = blank_out(values, column.missing_values, column.decimal)
    is_missing |= blank_out(values, rule.missing_values, rule.decimal)
    return np.where(is_missing, np.nan, values) if is_missing.any() else values


def _as_floats(cells: list[Any]) -> Floats:
    try:
        return np.array(cells, np.float64)
    except OverflowError:  # an integer of hundreds of digits
        return np.array([c and max(min(c, _LARGEST), -_LARGEST) for c in cells], np.float64)
