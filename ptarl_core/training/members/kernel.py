"""A line on the Laplace kernel to landmarks, with distances by the columns that matter.

The columns' scales are those of a diagonal recursive feature machine.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from ptarl_core.classical.base import FitData, Labelled
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import SEVERAL_ROWS
from ptarl_core.tables.table import Floats
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold, learned_by
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.lines import fit_lines, is_small

_N_LANDMARKS = 16, 200
_GRID = 0.25  # of a standard deviation, or of a category's share
_SCALING_ROWS, _N_RESCALINGS, _SCALING_PENALTY = 800, 2, 0.1
_BANDWIDTH = 2  # mean distances
_PENALTIES = 1.0, 0.3, 0.1, 0.03, 0.01


class Kernel(Member):
    name = "kernel"
    time_share = 0.15
    least_gain = 0.002  # it slows a prediction

    @staticmethod
    def suits(data: TrainingData) -> bool:
        n_rows = len(learned_by(data.folds.validating))
        return is_small(data) and n_rows >= SEVERAL_ROWS * _N_LANDMARKS[0]

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        sizes, learned = data.encoder.plain.cardinalities, data.labelled(learned_by(folds)).x
        units = np.append(learned.numbers.std(axis=0).clip(1e-3), np.ones(sum(sizes)))

        def inputs(x: Encoded) -> Floats:
            hot = (
                codes[:, None] == range(n) for codes, n in zip(x.categories.T, sizes, strict=True)
            )
            return np.hstack([x.numbers, *hot]) / units

        def on_landmarks(part: FitData) -> tuple[FitData, Floats, Floats, Floats]:
            """With the scales, the kernel's mean, and its map to features of an even penalty."""
            y = part.train.y[:_SCALING_ROWS, None]
            targets = y == range(part.n_outputs) if part.has_classes else y
            scales = _scales(inputs(part.train.x[:_SCALING_ROWS]), targets - targets.mean(axis=0))
            places = landmarks * scales
            values, vectors = np.linalg.eigh(np.exp(-euclidean_distances(places)))
            basis = vectors[:, values > 1e-4] / np.sqrt(values[values > 1e-4])

            def kernel(rows: Labelled) -> Floats:
                return np.exp(-euclidean_distances(inputs(rows.x) * scales, places))

            of_train = kernel(part.train)
            middle = of_train.mean(axis=0)  # the solver needs far fewer steps around it

            def mapped(rows: Labelled, cells: Floats) -> Labelled:
                return replace(rows, x=Encoded((cells - middle) @ basis, rows.x.categories[:, :0]))

            train, held = mapped(part.train, of_train), part.validation
            held = held and mapped(held, kernel(held))
            part = replace(part, train=train, validation=held, cardinalities=[])
            return part, scales, middle, basis

        # One set for all folds: from two means that differ by one row, that row could be had.
        landmarks, made = _landmarks(inputs(learned)), []
        for number, fold in enumerate(folds):
            if not budget.has_time():
                return Fitted([], is_cut_short=True)
            made.append(on_landmarks(data.of_fold(fold, number, fold.shuffled())))
        fitted = fit_lines([part for part, *_ in made], _PENALTIES, budget, earlier)
        for arrays, (_, scales, middle, basis) in zip(fitted.arrays, made, strict=False):
            found = {"landmarks": landmarks * units, "scales": scales / units}
            weights = basis @ arrays["weights"]
            found |= {"weights": weights, "bias": arrays["bias"] - middle @ weights}
            arrays |= {name: array.astype(np.float32) for name, array in found.items()}
        return fitted


def _landmarks(rows: Floats) -> Floats:
    """Rounded means of several neighbours. No row is in two of them."""
    size = max(SEVERAL_ROWS, len(rows) // _N_LANDMARKS[1])
    left, means = np.random.default_rng(0).permutation(rows), list[Floats]()
    while len(left) >= size and len(means) < _N_LANDMARKS[1]:
        nearest = np.argsort(np.square(left - left[0]).sum(axis=1), kind="stable")[:size]
        means.append(left[nearest].mean(axis=0))
        left = np.delete(left, nearest, axis=0)
    return np.round(np.array(means) / _GRID) * _GRID


def _scales(rows: Floats, targets: Floats) -> Floats:
    """Each column's root mean squared gradient in an exact kernel ridge, over the bandwidth."""

    def per_bandwidth(scales: Floats) -> Floats:
        return scales / (_BANDWIDTH * euclidean_distances(rows * scales).mean() or 1)

    scales = per_bandwidth(np.ones(rows.shape[1]))
    for _ in range(_N_RESCALINGS):
        kernel = np.exp(-(distances := euclidean_distances(places := rows * scales)))
        duals = np.linalg.solve(kernel + _SCALING_PENALTY * np.eye(len(rows)), targets)
        slopes, squares = kernel / np.where(distances > 1e-6, distances, np.inf), 0.0
        for pulls in (slopes * dual for dual in duals.T):
            squares += np.square(pulls @ places - pulls.sum(axis=1)[:, None] * places).mean(axis=0)
        scales = per_bandwidth(scales * np.sqrt(squares))
    return scales
