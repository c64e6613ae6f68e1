"""What the methods that grow one tree share."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.classical.base import Depth, FitData, LeafSize, MethodFit
from ptarl_core.classical.forest import ForestMethod

_MOST_LEAVES = 8_000


class TreeParams(Record):
    max_depth: Depth = 32
    min_samples_leaf: LeafSize | None = None
    """The fewest rows in a leaf. If left out, the validation rows choose it."""


class SingleTree(ForestMethod):
    is_one_tree = True
    time_weight = 0.5
    search_space: ClassVar[SearchSpace] = {
        "max_depth": Range(2, 32, log=True),
        "min_samples_leaf": Range(1, 200, log=True),
    }


def with_best_leaf_size(
    data: FitData, given: int | None, grow: Callable[[int], MethodFit], smallest: int = 1
) -> MethodFit:
    """Halves the size until the validation loss has twice failed to improve."""
    if given or data.validation is None:
        return grow(given or 1)
    n_rows = len(data.train.y)
    smallest = min(smallest, max(1, n_rows // 12))
    sizes = [smallest * 2**p for p in range(20, -1, -1)]
    sizes = [size for size in sizes if n_rows / _MOST_LEAVES <= size <= max(1, n_rows / 12)]
    best, best_loss, best_round = None, np.inf, 0
    for number, size in enumerate(sizes, 1):
        fitted = grow(size)
        loss = data.validation.loss(fitted.estimator.answer(data.validation.x))
        if best is None or loss < best_loss:
            best = MethodFit(fitted.estimator, fitted.original, {"min_samples_leaf": size})
            best_loss, best_round = loss, number
        if not data.goes_on(number, len(sizes)) or number - best_round >= 2:
            break
    assert best is not None
    return best


def round_threshold(threshold: float, distinct: np.ndarray) -> float:
    """The nearest number of the fewest digits that parts the sorted `distinct` values alike."""
    above = int(np.searchsorted(distinct, np.float64(threshold), "right"))
    if not 0 < above < len(distinct):
        return threshold
    low, high = float(distinct[above - 1]), float(distinct[above])
    rounded = (float(f"{threshold:.{digits}g}") for digits in range(1, 9))
    as_rows_are = (float(np.float32(number)) for number in rounded if number < high)
    return next((number for number in as_rows_are if low <= number < high), low)
