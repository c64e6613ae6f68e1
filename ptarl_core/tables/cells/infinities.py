"""In a table, -inf and inf are finite numbers beyond the column's others, which all models take."""

import math

import numpy as np

from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats

INFINITE = frozenset({"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"})
_FAR = 1e30


def stand_ins(column: Column) -> tuple[float, float]:
    """What -inf and inf are read as. NaN if they mean no value."""
    if column.reading_version < 3 or INFINITE & {x.lower() for x in column.missing_values}:
        return math.nan, math.nan
    return column.infinities or (-_FAR, _FAR)


def beyond(low: float, high: float) -> tuple[float, float]:
    """Stand-ins for this range. They tell no row's value, and are no number that anyone sends."""
    low, high = max(low, -_FAR), min(high, _FAR)
    step = 10.0 ** math.floor(math.log10(max((high - low) / 2, abs(high) / 1e6) or 1))
    below, above = (math.ceil(low / step) - 2) * step, (math.floor(high / step) + 2) * step
    return below - step / 2**20, above + step / 2**20


def with_stand_ins(values: Floats, column: Column) -> Floats:
    if not (is_infinite := np.isinf(values)).any():
        return values
    return np.where(is_infinite, np.where(values < 0, *stand_ins(column)), values)


def with_infinities(values: Floats, column: Column) -> Floats:
    low, high = stand_ins(column)
    return np.where(values == low, -np.inf, np.where(values == high, np.inf, values))
