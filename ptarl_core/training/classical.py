"""Fits one of the algorithms that are no networks, as Algorithm 1 trains those that are."""

import time

import numpy as np

from ptarl_core.base.callback import EpochRecord
from ptarl_core.base.ranking import METRIC_OF_LOSS, loss_metric
from ptarl_core.classical.base import FitData, Fitted, Labelled
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.manifest import Spec
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.classical import ClassicalScorer
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.tables.table import Indices
from ptarl_core.training.calibration import fit_calibration, fit_quantile_shift
from ptarl_core.training.context import Run

_REPORT_EVERY_S = 0.25
_CHECKED_ROWS = 64
_FITTING_SHARE = 0.9  # of the time; the rest is to store the trees and calibrate them


class ClassicalTrainer:
    """It takes no checkpoint: an attempt that is lost starts again."""

    def __init__(self, config: TrainConfig) -> None:
        assert config.method
        self._method = config.method
        self._calibration, self._shift = np.empty(0), 0.0
        self._reported_at = time.monotonic()
        self.config = config
        """After `train`, with the params that the data settled."""
        self.ran_out_of_time = False

    def train(self, run: Run, deadline_s: float) -> list[Predictor]:
        rows, refit, self.ran_out_of_time = run.folds.rows, run.is_refit, False
        encoder = Encoder.fit(run.table, run.plan.features, rows, self._method.scaling)
        spec = run.spec(encoder, None)
        learned = np.empty(0, np.int64)
        if spec.target.classes:
            sizes = np.bincount(run.plan.y[rows], minlength=spec.target.n_outputs)
            learned = np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1)

        def labelled(part: Indices) -> Labelled | None:
            if spec.target.classes:
                part = part[learned[run.plan.y[part]] >= 0]
            y = run.targets(part, spec)
            y = learned[y] if spec.target.classes else y.astype(np.float64)
            encoded = encoder.encode(run.table, part)
            return Labelled(encoded, y, run.loss_weights(part)) if len(y) else None

        def seconds_left() -> float:
            run.callback.poll()
            left = deadline_s * _FITTING_SHARE - run.checkpoint.elapsed_s
            self.ran_out_of_time |= left <= 0
            return left

        train = labelled(rows)
        assert train is not None
        data = FitData(
            train=train,
            validation=None if refit else labelled(run.folds.validating()[0]),
            n_outputs=int(learned.max(initial=0)) + 1,
            cardinalities=encoder.cardinalities,
            seed=run.config.seed,
            seconds_left=seconds_left,
            report=lambda *progress: self._report(run, spec, *progress),
            loss=run.config.loss,
            quantile=run.config.quantile_level,
            monotone=_directions(spec),
        )
        fitted = self._method.fit(data, self._method.Params(**self.config.params))
        _require_faithful(fitted, train.x[:_CHECKED_ROWS])
        if not refit:
            self.config = self.config.model_copy(
                update={"params": self.config.params | fitted.chosen}
            )
            self._calibration = fit_calibration(fitted.estimator, data.validation, data.n_outputs)
            if data.loss == "quantile" and data.validation:
                shift = fit_quantile_shift(fitted.estimator, data.validation, data.quantile)
                self._shift = shift * spec.target_scale
        scorer = ClassicalScorer(fitted.estimator, learned, self._calibration)
        changes = {"config": self.config, "target_mean": spec.target_mean + self._shift}
        return [Predictor(spec.model_copy(update=changes), encoder, scorer)]

    def _report(self, run: Run, spec: Spec, n_rounds: int, most: int, loss: float | None) -> None:
        seconds = time.monotonic() - self._reported_at
        if seconds < _REPORT_EVERY_S and n_rounds > 1:
            return
        self._reported_at += seconds
        validation = None
        if loss is not None and np.isfinite(loss) and run.config.loss not in METRIC_OF_LOSS:
            validation = {str(loss_metric(spec.target.task, None)): loss * spec.target_scale}
        run.callback.epoch_ended(
            EpochRecord.of_round(n_rounds, most, seconds, validation, refit=run.is_refit)
        )


def _directions(spec: Spec) -> list[int] | None:
    signs = {"increasing": 1, "decreasing": -1, None: 0}
    flip, wanted = 1 if spec.positive else -1, spec.config.monotone
    found = [flip * signs[wanted.get(x.column)] * (x.part == "value") for x in spec.numbers]
    return found if any(found) else None


def _require_faithful(fitted: Fitted, rows: Encoded) -> None:
    if not np.allclose(fitted.estimator.answer(rows), fitted.original(rows), atol=1e-4, rtol=1e-4):
        raise RuntimeError("The stored model differs from the fitted one: has its library changed?")
