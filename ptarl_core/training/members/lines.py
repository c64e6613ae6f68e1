"""Penalised lines on features that a member has made."""

from dataclasses import replace

import numpy as np

from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.classical.linear import Linear, LinearEstimator, LinearParams
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import learned_by
from ptarl_core.training.members.base import Fitted

_MOST_ROWS, _MOST_INPUTS = 10_000, 500


def is_small(data: TrainingData) -> bool:
    """Small enough for dense features. Under a split by time, `Trend` is the line."""
    plain = data.encoder.plain
    return (
        data.config.loss not in ("poisson", "quantile")
        and data.plan.periods is None
        and len(learned_by(data.folds.validating)) <= _MOST_ROWS
        and len(plain.numbers) + sum(plain.cardinalities) <= _MOST_INPUTS
    )


def fit_line(part: FitData, penalty: float) -> LinearEstimator:
    # The libraries want a row of every class, which may weigh next to nothing.
    train = part.train
    absent = np.setdiff1d(np.arange(part.n_outputs * part.has_classes), train.y)
    weights = np.ones(len(train.y)) if train.weights is None else train.weights
    learned = Labelled(
        train.x[np.resize(np.arange(len(train.y)), len(train.y) + len(absent))],
        np.append(train.y, absent).astype(train.y.dtype),
        np.append(weights / weights.mean(), np.full(len(absent), 0.1)),
    )
    loss = part.loss if part.loss == "poisson" else None
    as_line = replace(part, train=learned, validation=None, loss=loss)
    line = Linear().fit(as_line, LinearParams(l2=penalty)).estimator
    assert isinstance(line, LinearEstimator)
    return line


def fit_lines(
    parts: list[FitData], penalties: tuple[float, ...], budget: Budget, earlier: Fitted | None
) -> Fitted:
    """One for each fold, at the first penalty beyond which the out-of-fold loss rises."""
    best, least = Fitted([], is_cut_short=True), np.inf
    for penalty in [earlier.chosen["penalty"]] if earlier else penalties:
        lines, loss = [], 0.0
        for part in parts:
            if not budget.has_time():
                return best
            lines.append(line := fit_line(part, penalty))
            if held := part.validation:
                loss += held.loss(line.answer(held.x))
        if loss >= least:
            break
        arrays = [{x: line.arrays()[x] for x in ("weights", "bias")} for line in lines]
        best, least = Fitted(arrays, {"penalty": penalty}), loss
    return best
