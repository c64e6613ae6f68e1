"""A fitted method as a `Scorer`, with probabilities that the validation rows have corrected."""

import numpy as np

from ptarl_core.base.tensor_file import Arrays, under
from ptarl_core.errors import ModelFileError
from ptarl_core.model.ensemble import ENTITY
from ptarl_core.model.manifest import Spec
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import n_plain
from ptarl_core.tables.table import Floats, Indices


class ClassicalScorer(Scorer):
    def __init__(self, spec: Spec, arrays: Arrays) -> None:
        method, fold = spec.config.method, under(f"{spec.config.algorithm}/0", arrays)
        assert method
        if not method.is_installed:
            raise ModelFileError(
                f"This model needs an extra: pip install 'ptarl[{method.optional_package}]'"
            )
        self.arrays, self._shift = arrays, np.array(spec.ensemble.shift)
        self.estimator = method.load(under("machine", fold))
        self._learned, self._calibration = fold["learned"], fold["calibration"]
        self._n_plain, self._effects = (
            n_plain(spec.numbers, spec.categories),
            arrays.get(f"{ENTITY}/0/effects"),
        )
        self._least = 0.0 if spec.config.loss == "poisson" else -np.inf

    def score(self, rows: Encoded) -> Floats:
        outputs = self.calibrated(self.estimator.answer(rows.first(*self._n_plain)))
        if self._effects is None:
            return outputs
        return np.maximum(outputs + self._effects[rows.categories[:, -1]], self._least)

    def calibrated(self, answers: Floats) -> Floats:
        if not len(self._learned):
            return answers + self._shift
        return as_logits(answers, self._learned, *self._calibration)


def as_logits(answers: Floats, learned: Indices, sharpness: float, smoothing: float) -> Floats:
    """`learned` has each class's place in `answers`, or -1 if training had no row of it.

    Without the correction one leaf that rules out the true class, or AdaBoost's near-even
    probabilities, would decide a ranking by log-loss.
    """
    logits = sharpness * np.log(answers + smoothing)[:, learned]
    if (unlearned := learned < 0).any():
        logits[:, unlearned] = logits[:, ~unlearned].min(axis=1, keepdims=True) - 5
    return logits
