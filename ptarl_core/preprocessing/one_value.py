"""Encodes a single value in pure Python, as the encoder does an array."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any

import numpy as np

from ptarl_core.preprocessing.features import (
    SECONDS_A_DAY,
    NumberFeature,
)
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.table import Floats

_EPOCH = date(1970, 1, 1).toordinal()
_CALENDAR: dict[str, Callable[[date], int]] = {
    "year": lambda day: day.year,
    "month": lambda day: day.month,
    "day": lambda day: day.day,
    "weekday": date.weekday,
    "day_of_year": lambda day: day.toordinal() - date(day.year, 1, 1).toordinal() + 1,
}


def of_one_value(
    feature: NumberFeature,
    scale: Callable[[float | None], float],
    scorers: Sequence[Callable[[str], Floats]],
) -> Callable[[Any], float]:
    """`part_of`, or a text's score, and then `scale`."""
    if feature.part in ("value", "trend"):
        return scale
    if feature.part == "score":
        return lambda text: scale(scorers[feature.text](text or "")[feature.score])
    if feature.part == "is_missing":
        return lambda x: scale(float(x is None))
    offset = feature.utc_offset
    if feature.part == "hour":
        return lambda x: scale(None if x is None else (x + offset) % SECONDS_A_DAY / 3600)
    of_day = _CALENDAR[feature.part]
    return lambda x: scale(
        None if x is None else of_day(date.fromordinal(_EPOCH + int((x + offset) // SECONDS_A_DAY)))
    )


def scaler(knots: Knots, is_scaled: bool) -> Callable[[float | None], float]:
    """What `encode` does to an array, for one number."""
    xs, ys = knots.x.tolist(), knots.y.tolist()
    low, high, is_kept = xs[0], xs[-1], not is_scaled and knots.is_range

    def scale(x: float | None) -> float:
        if x is None:
            return 0.0 if is_scaled else np.nan
        if x <= low or x >= high:
            return ys[0] if x <= low else ys[-1]
        if is_kept:
            return x
        i = bisect_right(xs, x) - 1
        return (ys[i + 1] - ys[i]) / (xs[i + 1] - xs[i]) * (x - xs[i]) + ys[i]

    return scale
