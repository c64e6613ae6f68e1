"""Encodes a few plain JSON rows in pure Python, which for so few is many times quicker.

It takes only cells that need no guess and earn no warning. For all else it gives up, and
`rows_from_json` and `Encoder` do the work. A property test holds the two ways equal.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from ptarl_core.preprocessing.encoder import (
    MISSING,
    OTHER,
    SECONDS_A_DAY,
    Encoded,
    Encoder,
    NumberFeature,
)
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.cells.numbers import numbers_among
from ptarl_core.tables.cells.text import as_text, clean_text
from ptarl_core.tables.schema import Column

Cells = tuple[list[float], list[int]]
"""The rows' numbers and category codes, row after row."""

_ISO = re.compile(r"[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}([T ][0-2][0-9]:[0-9]{2}:[0-9]{2})?")
_EPOCH = datetime(1970, 1, 1)
_EXACT_INTEGERS = 2**53
_CALENDAR: dict[str, Callable[[datetime], int]] = {
    "year": lambda moment: moment.year,
    "month": lambda moment: moment.month,
    "day": lambda moment: moment.day,
    "weekday": datetime.weekday,
    "day_of_year": lambda moment: moment.timetuple().tm_yday,
}


class _NotPlainError(Exception):
    pass


class RowEncoder:
    def __init__(self, encoder: Encoder, features: list[Column]) -> None:
        columns = {column.name: column for column in features}
        self._numbers = [
            (feature.column, _number_reader(feature, knots, columns[feature.column], encoder))
            for feature, knots in zip(encoder.numbers, encoder.knots, strict=True)
        ]
        self._categories = [
            (feature.column, _category_reader(index, columns[feature.column], encoder))
            for index, feature in enumerate(encoder.categories)
        ]

    def read(self, rows: Sequence[Mapping[str, Any]]) -> Cells | None:
        try:
            return (
                [read(row[name]) for row in rows for name, read in self._numbers],
                [read(row[name]) for row in rows for name, read in self._categories],
            )
        except (_NotPlainError, KeyError, ValueError):
            return None

    def encoded(self, cells: Cells, n_rows: int) -> Encoded:
        return Encoded(
            np.array(cells[0], np.float32).reshape(n_rows, len(self._numbers)),
            np.array(cells[1], np.int64).reshape(n_rows, len(self._categories)),
        )


def _number_reader(
    feature: NumberFeature, knots: Knots, column: Column, encoder: Encoder
) -> Callable[[Any], float]:
    xs, ys, part, is_scaled = knots.x.tolist(), knots.y.tolist(), feature.part, encoder.is_scaled
    low, high = xs[0], xs[-1]
    nearest, farthest = low - (high - low), high + (high - low)
    is_numeric, is_time = column.type == "numeric", column.resolution == "time"
    blanks = numbers_among(tuple(column.missing_values), column.decimal) if is_numeric else []
    of_missing = ys[-1] if part == "is_missing" else 0.0 if is_scaled else np.nan

    def read(cell: Any) -> float:
        if is_numeric and (
            type(cell) is float or (type(cell) is int and abs(cell) < _EXACT_INTEGERS)
        ):
            x = cell
            if x in blanks or x - x:  # infinite or NaN
                raise _NotPlainError
        elif cell is None and feature.has_missing:
            return of_missing
        elif not is_numeric and not is_time and type(cell) is str and _ISO.fullmatch(cell):
            if cell in column.missing_values:
                raise _NotPlainError
            x = (datetime.fromisoformat(cell) - _EPOCH).total_seconds()
        else:
            raise _NotPlainError
        if part != "value":
            x = _part(x, part)
        elif not nearest <= x <= farthest:
            raise _NotPlainError
        if x <= low or x >= high:
            return ys[0] if x <= low else ys[-1]
        if not is_scaled:
            return x
        i = bisect_right(xs, x) - 1
        return (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]) * (x - xs[i]) + ys[i]

    return read


def _part(seconds: float, part: str) -> float:
    if part == "is_missing":
        return 0.0
    if part == "hour":
        return seconds % SECONDS_A_DAY / 3600
    return _CALENDAR[part](_EPOCH + timedelta(seconds=seconds))


def _category_reader(index: int, column: Column, encoder: Encoder) -> Callable[[Any], int]:
    feature, blanks = encoder.categories[index], {"", *column.missing_values}

    def read(cell: Any) -> int:
        if isinstance(cell, list | dict):
            raise _NotPlainError
        text = clean_text(as_text(cell) or "")
        code = MISSING if text in blanks else encoder.code(index, text)
        if (code == MISSING and not feature.has_missing) or (
            code == OTHER and not feature.has_rare
        ):
            raise _NotPlainError
        return code

    return read
