"""Reads one JSON cell in pure Python, which for a few is many times quicker than Arrow.

It takes only cells that mean the same whatever the other rows hold. Any other raises ValueError,
and is left to `raw_cells`. A property test holds the two equal.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ptarl_core.tables.cells.dates import parse_date
from ptarl_core.tables.cells.floats import EXACT_INTEGERS
from ptarl_core.tables.cells.infinities import INFINITE, stand_ins
from ptarl_core.tables.cells.missing import is_marker
from ptarl_core.tables.cells.numbers import numbers_among
from ptarl_core.tables.cells.text import PLAIN_NUMBER, as_text, clean_text, id_text
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Categories, Table, Values

Value = float | str | None
"""A cell as it was understood: a number, a time in seconds, a label, or missing."""

_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}", re.ASCII)


def plain_reader(column: Column) -> Callable[[Any], Value]:
    markers = {"", *column.missing_values}
    blanks = numbers_among(tuple(column.missing_values), column.decimal)
    infinities = stand_ins(column)

    def read_number(cell: Any) -> float | None:
        if type(cell) is float or (type(cell) is int and abs(cell) < EXACT_INTEGERS):
            if cell - cell:  # infinite or NaN
                cell = infinities[cell > 0] if cell == cell else cell
            return None if cell in blanks or cell != cell else cell
        if column.binary if type(cell) is bool else str(cell).lower() in INFINITE:
            return read_number(float(cell))
        if cell is None or (type(cell) is str and (cell in markers or is_marker(cell))):
            return None
        if type(cell) is str and column.decimal == "." and PLAIN_NUMBER.fullmatch(cell):
            number = float(cell)
            if not number - number:
                return None if number in blanks else number
        raise ValueError(cell)

    def read_date(cell: Any) -> float | None:
        if cell is None:
            return None
        if type(cell) not in (str, int):
            raise ValueError(cell)
        text = str(cell)
        if text in markers or is_marker(text):
            return None
        if column.date_order or not (found := _YEAR_LAST.match(text)):
            return parse_date(text, column, column.date_order)
        first, second = int(found[1]), int(found[2])
        if first != second and max(first, second) <= 12:
            raise ValueError(cell)
        return parse_date(text, column, "dmy" if first > second else "mdy")

    def read_label(cell: Any) -> str | None:
        if isinstance(cell, list | dict):
            raise ValueError(cell)
        label = (id_text if column.optional else clean_text)(as_text(cell) or "")
        return None if label in markers else label

    return {"numeric": read_number, "datetime": read_date}.get(column.type, read_label)


def plain_table(rows: Sequence[dict[str, Any]], columns: list[Column]) -> Table:
    """Of rows whose cells `plain_reader` has read."""
    values: dict[str, Values] = {}
    for column in columns:
        cells = [row[column.name] for row in rows]
        values[column.name] = (
            np.array(cells, np.float64) if column.is_quantity else Categories.of(cells)
        )
    return Table(columns, values, len(rows))
