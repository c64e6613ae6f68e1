"""A fitted method as a `Scorer`, with probabilities that the validation rows have corrected."""

from dataclasses import dataclass

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed, under
from ptarl_core.classical.base import Estimator, Method
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats, Indices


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
    def load(cls, method: Method, tensors: Arrays) -> "ClassicalScorer":
        estimator = method.load(under("machine", tensors))
        return cls(estimator, tensors["learned"], tensors["calibration"])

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

    def tensors(self) -> Arrays:
        arrays = {"learned": self.learned, "calibration": self.calibration}
        return prefixed("machine", self.estimator.arrays()) | arrays
