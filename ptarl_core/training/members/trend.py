"""A line that goes on beyond the training range, with boosted trees on what it leaves."""

from dataclasses import replace

import numpy as np

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.base import FitData
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Indices
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.boosted_trees import boost_folds, sample_rows
from ptarl_core.training.members.lines import fit_line

_HALF_LIFE = 0.3  # of the time that the rows span
_PENALTY = 1.0
_LARGEST_LOG = 15.0  # of an answer over the target's standard deviation; keeps it finite


class Trend(Member):
    """Recent rows count most. On the logarithm of the target, it follows growth."""

    time_share = 0.25

    def __init__(self, *, in_logs: bool = False) -> None:
        self.name, self._in_logs = "log_trend" if in_logs else "trend", in_logs

    @staticmethod
    def suits_logs(data: TrainingData) -> bool:
        is_plain = not data.spec.target.classes and data.config.loss in (None, "squared_error")
        return is_plain and bool(data.plan.y[data.plan.labelled_rows()].min() > 0)

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        spec, arrays = data.spec, Arrays()
        if self._in_logs:
            logs = np.log(np.maximum(data.plan.y, 1e-300)) - np.log(spec.target_scale)
            known = logs[data.plan.labelled_rows()]
            data = replace(data, y=((logs - known.mean()) / known.std()).astype(np.float32))
            largest = max(_LARGEST_LOG, known.max() + 1)
            arrays["exp"] = np.array(
                [known.std(), known.mean(), largest, spec.target_mean / spec.target_scale]
            )
        lines, parts = zip(*(_line(data, fold, k) for k, fold in enumerate(folds)), strict=True)
        trees = Fitted([])
        if data.config.params["trees"] and (not earlier or earlier.chosen):
            trees = boost_folds(parts, len(folds), budget, earlier)
        of_trees = trees.arrays or [{}] * len(folds)
        return replace(
            trees, arrays=[arrays | x | more for x, more in zip(lines, of_trees, strict=True)]
        )


def _line(data: TrainingData, fold: Fold, number: int) -> tuple[Arrays, FitData]:
    """Its arrays, and the fold's rows with its outputs for the trees to start from."""
    rows, times = sample_rows(data, fold), data.plan.times
    assert times is not None
    part, ages = data.of_fold(fold, number, rows), times[rows].max() - times[rows]
    weights = 0.5 ** (ages / (_HALF_LIFE * ages.max() or 1))
    weights *= 1 if part.train.weights is None else part.train.weights
    train = replace(part.train, weights=weights / weights.mean())

    def inputs(rows: Indices) -> Encoded:
        encoded = data.as_seen_by(fold, rows)
        trends = encoded.numbers[:, train.x.numbers.shape[1] :]
        return Encoded(trends, data.encoder.plain_of(encoded).categories)

    line = fit_line(replace(part, train=replace(train, x=inputs(rows))), _PENALTY)
    held = part.validation and replace(part.validation, offsets=line.sums(inputs(fold.choosing)))
    part = replace(part, train=replace(train, offsets=line.sums(inputs(rows))), validation=held)
    arrays = {name: line.arrays()[name].astype(np.float32) for name in ("weights", "bias")}
    return {f"line.{name}": array for name, array in arrays.items()}, part
