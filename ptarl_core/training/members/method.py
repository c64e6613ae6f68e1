"""One of the algorithms that are no networks, as an ensemble's only member."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ptarl_core.base.callback import EpochRecord
from ptarl_core.base.ranking import METRIC_OF_LOSS, loss_metric
from ptarl_core.base.tensor_file import prefixed
from ptarl_core.classical import METHODS
from ptarl_core.classical.base import Estimator, FitData, Labelled
from ptarl_core.model.manifest import Spec
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold
from ptarl_core.training.members.base import Fitted, Member

_REPORT_EVERY_S = 0.25
_CHECKED_ROWS = 64
_CALIBRATING_CELLS = 500_000


class MethodMember(Member):
    time_share = 0.9  # the rest is to store the trees and calibrate them
    may_run_apart = False

    def __init__(self, name: str) -> None:
        self.name, self._method = name, METHODS[name]

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        """Each fold that can choose does. The others go by the middle of their choices."""
        chosen, choices, fits = dict(earlier.chosen) if earlier else {}, [], {}
        pace = _Pace(data.spec, is_refit=earlier is not None)
        order = sorted(range(len(folds)), key=lambda k: not len(folds[k].choosing))
        for n_done, k in enumerate(order):
            part, learned = _of_learned_classes(data.of_fold(folds[k]))
            numbers = part.train.x.numbers
            numbers[:, np.isnan(numbers).all(axis=0)] = 0  # scikit-learn cannot bin an empty column
            params = data.config.params | ({} if part.validation else chosen.get("params", {}))
            part = pace.follow(part, budget.part(str(k), 1 / (len(folds) - n_done)))
            fit = self._method.fit(part, self._method.Params(**params))
            rows = part.train.x[:_CHECKED_ROWS]
            if not np.allclose(fit.estimator.answer(rows), fit.original(rows), 1e-4, 1e-4):
                raise RuntimeError(
                    "The stored model differs from the fitted one: has its library changed?"
                )
            fits[k] = fit.estimator, learned, part.validation
            if part.validation:
                choices.append(fit.chosen)
                chosen["params"] = {key: _middle([x[key] for x in choices]) for key in fit.chosen}
        if not earlier:
            held = [(estimator, rows) for estimator, _, rows in fits.values() if rows]
            chosen["calibration"] = _calibration(held, data.spec.target.n_outputs)
        arrays = [
            prefixed("machine", fits[k][0].arrays())
            | {"learned": fits[k][1], "calibration": np.array(chosen["calibration"])}
            for k in range(len(folds))
        ]
        return Fitted(arrays, chosen, pace.is_cut_short)


class _Pace:
    """Reports a method's rounds, and notices when its time runs out."""

    def __init__(self, spec: Spec, *, is_refit: bool) -> None:
        self._spec, self._is_refit = spec, is_refit
        self._reported_at, self.is_cut_short = time.monotonic(), False

    def follow(self, data: FitData, budget: Budget) -> FitData:
        def seconds_left() -> float:
            left = budget.seconds_left()
            self.is_cut_short |= left <= 0
            return left

        def report(n_rounds: int, most: int, loss: float | None) -> None:
            spec, seconds = self._spec, time.monotonic() - self._reported_at
            if seconds < _REPORT_EVERY_S and n_rounds > 1:
                return
            self._reported_at += seconds
            validation = None
            if loss is not None and np.isfinite(loss) and spec.config.loss not in METRIC_OF_LOSS:
                validation = {str(loss_metric(spec.target.task, None)): loss * spec.target_scale}
            record = EpochRecord.of_round(n_rounds, most, seconds, validation, refit=self._is_refit)
            budget.callback.epoch_ended(record)

        return replace(data, seconds_left=seconds_left, report=report, monotone=self._directions())

    def _directions(self) -> list[int] | None:
        spec, signs = self._spec, {"increasing": 1, "decreasing": -1, None: 0}
        flip, wanted = 1 if spec.positive else -1, spec.config.monotone
        found = [
            flip * signs[wanted.get(x.column)] * (x.part == "value")
            for x in spec.numbers
            if x.part != "trend"
        ]
        return found if any(found) else None


def _of_learned_classes(data: FitData) -> tuple[FitData, Indices]:
    """Libraries want a row of every class. With each class's new number, or -1."""
    is_learned = (
        np.bincount(data.train.y, minlength=data.n_outputs) > 0 if data.has_classes else None
    )
    learned = np.empty(0, np.int64)
    if is_learned is not None:
        learned = np.where(is_learned, np.cumsum(is_learned) - 1, -1)

    def renumbered(rows: Labelled | None) -> Any:
        if rows is None or is_learned is None:
            return rows and replace(rows, y=rows.y.astype(np.float64))
        rows = rows if is_learned.all() else rows[np.flatnonzero(is_learned[rows.y])]
        return replace(rows, y=learned[rows.y]) if len(rows.y) else None

    train, validation = renumbered(data.train), renumbered(data.validation)
    n_outputs = int(learned.max(initial=0)) + 1
    return replace(data, train=train, validation=validation, n_outputs=n_outputs), learned


def _middle(values: list[Any]) -> Any:
    return sorted(values)[len(values) // 2]


def _calibration(held: list[tuple[Estimator, Labelled]], n_outputs: int) -> list[float]:
    """The sharpness and smoothing of a `ClassicalScorer`."""
    usual = np.log([1.0, 1e-3 / n_outputs])
    if not held or n_outputs == 1:
        return np.exp(usual).tolist()
    most, answered = max(500, _CALIBRATING_CELLS // n_outputs // len(held)), []
    for estimator, rows in held:
        rows = rows[np.random.default_rng(0).permutation(len(rows.y))[:most]]
        answered.append((estimator.answer(rows.x), rows))
    n_rows = sum(len(rows.y) for _, rows in answered)

    def loss(logs: Floats) -> float:
        sharpness, smoothing = np.exp(logs)
        # A few rows, all right, do not prove certainty.
        total = np.square(logs - usual) @ [0.5, 0.05]
        for answers, rows in answered:
            of_each = log_softmax(sharpness * np.log(answers + smoothing), axis=1)
            of_truth = of_each[np.arange(len(rows.y)), rows.y]
            total -= len(rows.y) * np.average(of_truth, weights=rows.weights)
        return float(total / n_rows)

    found = minimize(loss, usual, method="L-BFGS-B", bounds=[(-3, 10), (-16, 0)], tol=1e-6)
    return np.exp(found.x).tolist()
