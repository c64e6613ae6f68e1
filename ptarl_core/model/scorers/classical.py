"""A fitted method as a `Scorer`, with probabilities that the validation rows have corrected."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from ptarl_core.base.tensor_file import Tensors, prefixed, under
from ptarl_core.classical.base import Estimator, Labelled, Method
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats, Indices

_MAX_CELLS = 500_000


@dataclass(frozen=True)
class ClassicalScorer(Scorer):
    """logits = sharpness * log(probability + smoothing).

    Without it one leaf that rules out the true class, or AdaBoost's near-even probabilities,
    would decide a ranking by log-loss.
    """

    estimator: Estimator
    learned: Indices
    """For each class its place in the estimator's answers, or -1 if training had no row of it."""
    calibration: Floats
    """Sharpness and smoothing."""

    @classmethod
    def load(cls, method: Method, tensors: Tensors) -> "ClassicalScorer":
        estimator = method.load({name: t.numpy() for name, t in under("machine", tensors).items()})
        return cls(estimator, tensors["learned"].numpy(), tensors["calibration"].numpy())

    def score(self, rows: Encoded) -> Floats:
        return self.calibrated(self.estimator.answer(rows))

    def calibrated(self, answers: Floats) -> Floats:
        if not len(self.learned):
            return answers
        sharpness, smoothing = self.calibration
        logits = sharpness * np.log(answers + smoothing)[:, self.learned]
        if (unlearned := self.learned < 0).any():
            logits[:, unlearned] = logits[:, ~unlearned].min(axis=1, keepdims=True) - 5
        return logits

    def tensors(self) -> Tensors:
        arrays = {"learned": self.learned, "calibration": self.calibration}
        own = {name: torch.tensor(array) for name, array in self.estimator.arrays().items()}
        return prefixed("machine", own) | {name: torch.tensor(a) for name, a in arrays.items()}


def fit_calibration(estimator: Estimator, held: Labelled | None, n_outputs: int) -> Floats:
    usual = np.log([1.0, 1e-3 / n_outputs])
    if held is None or n_outputs == 1:
        return np.exp(usual)
    rows = np.random.default_rng(0).permutation(len(held.y))[: max(500, _MAX_CELLS // n_outputs)]
    answers, y = estimator.answer(held.x[rows]), held.y[rows]
    weights = None if held.weights is None else held.weights[rows]

    def loss(logs: Floats) -> float:
        sharpness, smoothing = np.exp(logs)
        of_truth = log_softmax(sharpness * np.log(answers + smoothing), axis=1)[
            np.arange(len(y)), y
        ]
        # A few rows, all right, do not prove certainty.
        prior = np.square(logs - usual) @ [0.5, 0.05] / len(y)
        return float(prior - np.average(of_truth, weights=weights))

    found = minimize(loss, usual, method="L-BFGS-B", bounds=[(-3, 10), (-16, 0)], tol=1e-6)
    return np.exp(found.x)
