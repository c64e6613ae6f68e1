"""Fits one of the algorithms that are no networks, as Algorithm 1 trains those that are."""

import time

import numpy as np

from ptarl_core.base.monitor import EpochRecord
from ptarl_core.base.ranking import ranking_metric
from ptarl_core.classical.base import FitData, Fitted, Labelled
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.tables.table import Indices
from ptarl_core.training.calibration import fit_calibration
from ptarl_core.training.context import Run

_REPORT_EVERY_S = 0.25
_CHECKED_ROWS = 64
_FITTING_SHARE = 0.9  # of the time; the rest is to store the trees and calibrate them


class ClassicalTrainer:
    """It takes no checkpoint: an attempt that is lost starts again."""

    def __init__(self, run: Run) -> None:
        assert run.config.method
        self._run, self._method = run, run.config.method
        self._calibration = np.empty(0)
        self._reported_at = time.monotonic()
        self.config = run.config
        """After `train`, with the params that the data settled."""
        self.ran_out_of_time = False

    def train(self, deadline_s: float, *, refit: bool) -> list[Predictor]:
        run, rows = self._run, self._run.plan.training_rows(refit=refit)
        encoder = Encoder.fit(run.table, run.plan.features, rows, self._method.scaling)
        spec = run.spec(encoder, rows, None)
        learned = np.empty(0, np.int64)
        if spec.target.classes:
            sizes = np.bincount(run.plan.y[rows], minlength=spec.target.n_outputs)
            learned = np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1)

        def labelled(part: Indices) -> Labelled | None:
            y = run.targets(part, spec)
            if not spec.target.classes:
                return Labelled(encoder.encode(run.table, part), y.astype(np.float64))
            part, y = part[learned[y] >= 0], y[learned[y] >= 0]
            weights = (
                len(rows) / ((learned.max() + 1) * sizes[y]) if spec.config.class_weight else None
            )
            return (
                Labelled(encoder.encode(run.table, part), learned[y], weights) if len(y) else None
            )

        def seconds_left() -> float:
            run.monitor.poll()
            left = deadline_s * _FITTING_SHARE - run.checkpoint.elapsed_s
            self.ran_out_of_time |= left <= 0
            return left

        train = labelled(rows)
        assert train is not None
        data = FitData(
            train=train,
            validation=None if refit else labelled(run.validation_rows()),
            n_outputs=int(learned.max(initial=0)) + 1,
            cardinalities=encoder.cardinalities,
            seed=run.config.seed,
            seconds_left=seconds_left,
            report=lambda *progress: self._report(spec, refit, *progress),
        )
        fitted = self._method.fit(data, self._method.Params(**self.config.params))
        _require_faithful(fitted, train.x[:_CHECKED_ROWS])
        if not refit:
            self.config = self.config.model_copy(
                update={"params": self.config.params | fitted.chosen}
            )
            self._calibration = fit_calibration(fitted.estimator, data.validation, data.n_outputs)
        scorer = ClassicalScorer(fitted.estimator, learned, self._calibration)
        return [Predictor(spec.model_copy(update={"config": self.config}), encoder, scorer)]

    def _report(
        self, spec: Spec, refit: bool, n_rounds: int, most: int, loss: float | None
    ) -> None:
        seconds = time.monotonic() - self._reported_at
        if seconds < _REPORT_EVERY_S and n_rounds > 1:
            return
        self._reported_at += seconds
        validation = None
        if loss is not None and np.isfinite(loss):
            validation = {str(ranking_metric(None, spec.target.task)): loss * spec.target_scale}
        self._run.monitor.epoch_ended(
            EpochRecord.of_round(n_rounds, most, seconds, validation, refit=refit)
        )


def _require_faithful(fitted: Fitted, rows: Encoded) -> None:
    if not np.allclose(fitted.estimator.answer(rows), fitted.original(rows), atol=1e-4, rtol=1e-4):
        raise RuntimeError("The stored model differs from the fitted one: has its library changed?")
