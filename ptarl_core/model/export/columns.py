"""The encoder of preprocessing/encoder.py, as ONNX operators on one tensor for each column."""

from functools import cached_property

import numpy as np

from ptarl_core.networks.onnx.graph import Value
from ptarl_core.preprocessing.features import (
    MISSING,
    OTHER,
    SECONDS_A_DAY,
    CategoryFeature,
    Part,
    code_lookup,
)
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.cells.infinities import stand_ins
from ptarl_core.tables.cells.moments import offset_of
from ptarl_core.tables.cells.numbers import numbers_among
from ptarl_core.tables.schema import Column


def encode_category(texts: Value, feature: CategoryFeature, column: Column) -> Value:
    """(n_rows, 1)"""
    cases = (str, str.lower, str.upper, str.capitalize, str.title)
    spellings = [spell(label) for label in feature.categories for spell in cases]
    code_of = code_lookup(feature)
    codes = {label: code_of(label) for label in (*spellings, *(feature.respellings or []))}
    codes |= dict.fromkeys(["", *column.missing_values], MISSING)
    found = texts.op(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(codes),
        values_int64s=list(codes.values()),
        default_int64=OTHER,
    )
    return found.reshape(-1, 1)


class NumberColumn:
    def __init__(self, values: Value, column: Column) -> None:
        values = values.reshape(-1, 1)
        low, high = stand_ins(column) if column.type == "numeric" else (np.nan, np.nan)
        stand_in = values.op("Less", 0.0).op("Where", low, high)
        values = values.op("IsInf").op("Where", stand_in, values)
        self._missing = values.op("IsNaN")
        if column.type == "numeric":
            for number in numbers_among(tuple(column.missing_values), column.decimal):
                self._missing = self._missing.op("Or", values.op("Equal", number))
        self._values = self._missing.op("Where", 0.0, values)
        self._on_clock = self._values + offset_of(column.zone)

    def encode(self, part: Part, knots: Knots) -> Value:
        """(n_rows, 1), in 64 bits."""
        if part == "is_missing":
            return _interpolate(self._missing.cast(np.float64), knots)
        return self._missing.op("Where", 0.0, _interpolate(self._part(part), knots))

    def _part(self, part: Part) -> Value:
        if part in ("value", "trend"):
            return self._values
        if part == "hour":
            return _modulo(self._on_clock, SECONDS_A_DAY) / 3600.0
        return self._calendar[part]

    @cached_property
    def _calendar(self) -> dict[str, Value]:
        """Counted in eras of 400 years that start on 1 March, so that a leap day comes last."""
        days = self._on_clock // float(SECONDS_A_DAY)
        era = (days + 719_468.0) // 146_097.0
        in_era = _modulo(days + 719_468.0, 146_097)
        years = (in_era - in_era // 1460.0 + in_era // 36_524.0 - in_era // 146_096.0) // 365.0
        in_year = in_era - (years * 365.0 + years // 4.0 - years // 100.0)
        months = (in_year * 5.0 + 2.0) // 153.0
        year = era * 400.0 + years + months // 10.0
        before = year - 1.0
        new_year = before * 365.0 + before // 4.0 - before // 100.0 + before // 400.0 - 719_162.0
        return {
            "year": year,
            "month": _modulo(months + 2.0, 12) + 1.0,
            "day": in_year - (months * 153.0 + 2.0) // 5.0 + 1.0,
            "weekday": _modulo(days + 3.0, 7),
            "day_of_year": days - new_year + 1.0,
        }


def _modulo(x: Value, divisor: int) -> Value:
    return x - (x // float(divisor)) * float(divisor)


def _interpolate(x: Value, knots: Knots) -> Value:
    x = x.op("Max", knots.x[0]).op("Min", knots.x[-1])
    passed = x.op("GreaterOrEqual", knots.x).cast(np.int64)
    piece = passed.op("ReduceSum", np.array([1])) - 1
    slopes = np.append(np.diff(knots.y) / np.diff(knots.x), 0.0)
    start, level, slope = (x.graph.op("Gather", table, piece) for table in (*knots, slopes))
    return (x - start) * slope + level
