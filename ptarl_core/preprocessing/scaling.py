"""Scalings of a number, each stored as the knots of a piecewise-linear map.

Applying one is a single `np.interp`, which holds its ends beyond the outer knots.
"""

from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from ptarl_core.tables.table import Floats

Scaling = Literal["quantile", "standard", "robust"]

_N_KNOTS = 256
_MERGED_SHARE = 0.1
_WILD = 10
LARGEST_UNSCALED = 1e30  # leaves room in float32 for sums
_LARGEST = 1e150  # squares of anything larger overflow


class Knots(NamedTuple):
    x: Floats
    y: Floats

    @property
    def is_range(self) -> bool:
        """Whether it changes no number inside the range."""
        return np.array_equal(self.x, self.y)

    @property
    def is_extended(self) -> bool:
        """Whether it is one of `extended_knots`, which alone ever fall."""
        return len(self.y) > 4 and bool(self.y[0] > self.y[1])

    @property
    def training_range(self) -> list[float]:
        return self.x[[3, 4] if self.is_extended else [0, -1]].tolist()


def cut_points(values: Floats, n_intervals: int) -> Floats:
    """Every distinct value if they are few; else quantiles of the rows and of the distinct values.

    The second set resolves columns in which one value, often zero, fills most rows.
    """
    distinct = np.unique(values)
    if len(distinct) <= n_intervals + 1:
        return distinct
    levels = np.linspace(0, 1, n_intervals + 1)
    of_rows = np.quantile(values, levels[::2], method="nearest")
    of_distinct = np.quantile(distinct, levels[1::2], method="nearest")
    return np.unique(np.concatenate([of_rows, of_distinct, distinct[[0, -1]]]))


def fit_knots(values: Floats, scaling: Scaling) -> Knots:
    """`values` has no NaN, and at least two distinct values."""
    ordered = np.sort(values).clip(-_LARGEST, _LARGEST)
    x = cut_points(ordered, _N_KNOTS)
    if scaling == "quantile":
        ranks = np.searchsorted(ordered, x, "left") + np.searchsorted(ordered, x, "right")
        return Knots(x, np.array([NormalDist().inv_cdf(p) for p in ranks / (2 * len(ordered))]))
    deviation = ordered.std() or 1.0
    if scaling == "standard":
        return Knots(x[[0, -1]], (x[[0, -1]] - ordered.mean()) / deviation)
    low, median, high = np.quantile(ordered, [0.25, 0.5, 0.75])
    scaled = (x - median) / ((high - low) or deviation)
    return Knots(x, scaled / np.hypot(1, scaled / 3))  # RealMLP's smooth clip, to (-3, 3)


def extended_knots(values: Floats) -> Knots:
    """A standard scaling that goes on for the range's own width beyond each end, and then holds.

    A wild number, ten widths away, is likely a slip or a marker. It is read as the range's end.
    """
    (low, high), (start, end) = fit_knots(values, "standard")
    steps = np.array([-_WILD - 1, -_WILD, -1, 0, 1, 2, 1 + _WILD, 2 + _WILD])
    heights = np.array([0, -1, -1, 0, 1, 2, 2, 1])
    x = low + (high - low) * steps
    x[4] = high  # to the last bit
    return Knots(x, start + (end - start) * heights)


def range_knots(values: Floats) -> Knots:
    """For trees: numbers as they are; or about their ranks, if float32 would merge many of them."""
    distinct = np.unique(values.clip(-LARGEST_UNSCALED, LARGEST_UNSCALED))
    if len(np.unique(distinct.astype(np.float32))) >= (1 - _MERGED_SHARE) * len(distinct):
        return Knots(distinct[[0, -1]], distinct[[0, -1]])
    even = np.linspace(0, len(distinct) - 1, _N_KNOTS // 2).round().astype(np.int64)
    # A knot on each side of the widest gaps, so that no piece has to resolve two clusters.
    gaps = np.argsort(-np.diff(distinct), kind="stable")[: _N_KNOTS // 4]
    ranks = np.unique(np.concatenate([even, gaps, gaps + 1]))
    return Knots(distinct[ranks], ranks.astype(np.float64))
