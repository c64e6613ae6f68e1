"""A ridge or logistic regression in which each number's line bends at its quartiles."""

from dataclasses import replace

import numpy as np

from ptarl_core.classical.base import Labelled
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold, learned_by
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.lines import fit_lines

_LEVELS = 0, 0.25, 0.5, 0.75
_SIZES = 1, 0.5, 0.5, 0.5  # so a bend costs four times the penalty of the slope
_PENALTIES = 300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3


class Splines(Member):
    name = "splines"
    time_share = 0.1
    least_gain = 0.001

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        numbers = data.labelled(learned_by(folds)).x.numbers
        knots = np.quantile(numbers, _LEVELS, axis=0, method="nearest").T  # (n_numbers, n_knots)
        is_new = np.diff(knots, prepend=-np.inf) > 0
        sizes = (is_new * _SIZES / numbers.std(axis=0).clip(1e-3)[:, None]).ravel()

        def hinges(numbers: np.ndarray) -> np.ndarray:
            return (numbers[:, :, None] - knots).clip(0).reshape(len(numbers), -1) * sizes

        middle = hinges(numbers).mean(axis=0)  # the solver needs far fewer steps around it

        def bent(rows: Labelled) -> Labelled:
            return replace(rows, x=Encoded(hinges(rows.x.numbers) - middle, rows.x.categories))

        parts = [
            replace(part, train=bent(part.train), validation=(x := part.validation) and bent(x))
            for part in map(data.of_fold, folds)
        ]
        fitted = fit_lines(parts, _PENALTIES, budget, earlier)
        for arrays in fitted.arrays:
            weights, n = arrays["weights"], len(sizes)
            bias = arrays["bias"] - middle @ weights[:n]
            weights = np.vstack([weights[:n] * sizes[:, None], weights[n:]])
            found = {"knots": knots, "weights": weights, "bias": bias}
            arrays |= {name: array.astype(np.float32) for name, array in found.items()}
        return fitted
