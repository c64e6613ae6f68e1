"""Warnings about cells that are unlike any in training."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np

from ptarl_core.errors import listing, quote
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Indices

MISSING = "is missing, which it never was in training"

_HOUR_S, _DAY_S = 3600, 86_400


def outside(column: Column, low: float, high: float, *, is_followed: bool = False) -> str:
    """The ends are two people's cells, and any caller may read this, so they are rounded."""
    first, last = _dates(column, low, high) if column.type == "datetime" else _numbers(low, high)
    reading = "and was read as the nearest end of it"
    if is_followed:
        reading = "and a trend is followed for no more than that range's width beyond it"
    return f"is outside the training range, which lies within {first} to {last}, {reading}"


def categories(labels: Iterable[str]) -> str:
    return f"has categories that training did not see ({listing(labels)}), read as unknown"


def warning(column: str, what: str, rows: Sequence[int] | Indices, n_before: int) -> Iterator[str]:
    if len(rows):
        more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
        yield f"Row {n_before + rows[0] + 1}{more}: column {quote(column)} {what}."


def _numbers(low: float, high: float) -> tuple[str, str]:
    """Outwards, to the second digit of their distance."""
    start, end = Decimal(repr(low)), Decimal(repr(high))
    step = Decimal(10) ** ((end - start).adjusted() - 1)
    start, end = math.floor(start / step) * step, math.ceil(end / step) * step
    return repr(float(start)).removesuffix(".0"), repr(float(end)).removesuffix(".0")


def _dates(column: Column, low: float, high: float) -> tuple[str, str]:
    """The hours, days, months or years that hold them."""
    if column.resolution == "time":
        return f"{math.floor(low / _HOUR_S):02}:00", f"{math.ceil(high / _HOUR_S):02}:00"
    n_days = (high - low) / _DAY_S
    unit = "Y" if n_days > 3650 else "M" if n_days > 90 else "D"
    first, last = np.floor([low, high]).astype("datetime64[s]").astype(f"datetime64[{unit}]")
    return str(first), str(last)
