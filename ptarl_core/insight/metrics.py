"""Scores of predictions, in the target's own units. One that is undefined on the rows is None.

Each is a weighted mean over the rows, so that a bootstrap only has to draw new weights.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.tables.table import Floats, Indices

Metrics = dict[str, float | None]

CALIBRATION_BINS = 15
_RANKED_CELLS = 2**21  # at once: ranking takes a few times their memory


def regression_metrics(y: Floats, predicted: Floats, weights: Floats | None = None) -> Metrics:
    scale = float(max(np.abs(y).max(), np.abs(predicted).max())) or 1.0  # squares stay finite
    y, errors = y / scale, predicted / scale - y / scale
    mse, variance = mean(errors**2, weights), mean((y - mean(y, weights)) ** 2, weights)
    return {
        "rmse": mse**0.5 * scale,
        "mae": mean(np.abs(errors), weights) * scale,
        "r2": 1 - mse / variance if variance > 1e-30 else None,
    }


def poisson_deviance(y: Floats, predicted: Floats, weights: Floats | None) -> float | None:
    if y.min() < 0:
        return None
    rates = predicted.clip(1e-9 * max(y.max(), 1e-9))  # a leaf of zeros is not charged without end
    return 2 * mean(scipy.special.kl_div(y, rates), weights)


def pinball_loss(y: Floats, predicted: Floats, weights: Floats | None, level: float) -> float:
    return mean(np.maximum(level * (y - predicted), (1 - level) * (predicted - y)), weights)


def classification_metrics(
    y: Indices,
    predicted: Indices,
    probabilities: Floats,
    weights: Floats | None = None,
    positive: int = 1,
) -> Metrics:
    areas = ranking_metrics(rankings(y, probabilities, positive), weights)
    return class_metrics(y, predicted, probabilities, weights) | areas


def class_metrics(
    y: Indices, predicted: Indices, probabilities: Floats, weights: Floats | None
) -> Metrics:
    """Those that need no ranking."""
    weights = np.ones(len(y)) if weights is None else weights
    n_classes, is_right = probabilities.shape[1], predicted == y
    truths = np.bincount(y, weights, n_classes)[:n_classes]  # a new class has no F1 of its own
    sizes = truths + np.bincount(predicted, weights, n_classes)
    hits = np.bincount(predicted, weights * is_right, n_classes)
    gaps = calibration_gaps(y, probabilities, weights)
    return {
        "accuracy": mean(is_right, weights),
        "log_loss": log_loss(y, probabilities, weights),
        "f1_macro": f1_macro(hits, sizes),
        "calibration_error": float(np.abs(gaps).sum() / weights.sum()),
    }


def f1_macro(hits: np.ndarray, sizes: np.ndarray) -> float:
    """Over the classes that are true or predicted for some row; `sizes` counts both."""
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def calibration_gaps(y: Indices, probabilities: Floats, weights: Floats | float) -> np.ndarray:
    """By bins of the top probability: how much more often than that its class is right."""
    bins, gaps = confidence_gaps(y, probabilities)
    return np.bincount(bins, weights * gaps, CALIBRATION_BINS)


def confidence_gaps(y: Indices, probabilities: Floats) -> tuple[Indices, Floats]:
    """Each row's bin, and its part in that bin's gap."""
    top = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(y)), top]
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return bins, (top == y) - confidence


def log_loss(y: Indices, probabilities: Floats, weights: Floats | None) -> float:
    last = probabilities.shape[1] - 1  # a class beyond it is new, and was given no chance
    of_truth = probabilities[np.arange(len(y)), np.minimum(y, last)] * (y <= last)
    return mean(-np.log(of_truth.clip(1e-15)), weights)


class Ranking:
    """Where the rows stand for each of some classes, from its likeliest down.

    A class's steps are the distinct probabilities that its own rows have. Only the weight at and
    above each step counts, so new weights cost one sparse product and no sorting.
    """

    def __init__(self, y: Indices, probabilities: Floats, classes: Indices) -> None:
        self._y, self._classes = y, classes
        members, member_steps, rivals, places, n_steps = [], [], [], [], [0]
        for label in classes.tolist():
            keys, is_member = -probabilities[:, label], y == label
            steps, ranks = np.unique(keys[is_member], return_inverse=True)
            rows = np.flatnonzero(~is_member & (keys <= steps.max(initial=-np.inf)))
            rows = rows[np.argsort(keys[rows])]
            members.append(np.flatnonzero(is_member))
            member_steps.append(n_steps[-1] + ranks)
            # Each step has two runs of rivals: those since the step before, and those that tie.
            ends = [np.searchsorted(keys[rows], steps, side) for side in ("left", "right")]
            places.append(np.diff(np.stack(ends, axis=1).ravel(), prepend=0))
            rivals.append(rows.astype(np.int32))
            n_steps.append(n_steps[-1] + len(steps))
        self._members, self._member_steps = np.concatenate(members), np.concatenate(member_steps)
        self._class_of_step = np.repeat(np.arange(len(classes)), np.diff(n_steps))
        self._first_step = np.array(n_steps)[self._class_of_step]
        starts, rows = (
            np.cumsum(np.concatenate([[0], *places]), dtype=np.int32),
            np.concatenate(rivals),
        )
        self._runs = scipy.sparse.csr_array(
            (np.ones(len(rows)), rows, starts), shape=(len(starts) - 1, len(y))
        )

    def areas(self, weights: Floats | None) -> Floats:
        """(n, 2): ROC AUC and average precision, for the classes with rows on both sides."""
        weights = np.ones(len(self._y)) if weights is None else weights.astype(np.float64)
        sizes = np.bincount(self._y, weights, self._classes.max() + 1)
        n_members, n_rivals = sizes[self._classes], sizes.sum() - sizes[self._classes]
        at_step = np.bincount(self._member_steps, weights[self._members], len(self._first_step))
        ahead, tied = (self._runs @ weights).reshape(-1, 2).T
        hits, alarms = self._so_far(at_step), self._so_far(ahead + tied)
        lost, precisions = (
            np.bincount(self._class_of_step, at_step * each, len(self._classes))
            for each in (alarms - tied / 2, hits / (hits + alarms).clip(1e-300))
        )
        n_pairs = n_members * n_rivals
        totals = np.stack([n_pairs, n_members], axis=1)
        areas = np.stack([n_pairs - lost, precisions], axis=1)[n_pairs > 0] / totals[n_pairs > 0]
        return np.clip(areas, 0, 1)

    def _so_far(self, amounts: np.ndarray) -> Floats:
        """For each step, the sum over its class's steps up to it."""
        sums = np.append(0.0, amounts.cumsum())
        return sums[1:] - sums[self._first_step]


def rankings(y: Indices, probabilities: Floats, positive: int) -> Iterator[Ranking]:
    """Of the positive class; or with more than two, of each that these rows have."""
    last = probabilities.shape[1] - 1
    classes = np.array([positive]) if last == 1 else np.unique(np.minimum(y, last))
    n_blocks = min(len(classes), 1 + len(classes) * len(y) // _RANKED_CELLS)
    return (Ranking(y, probabilities, block) for block in np.array_split(classes, n_blocks))


def ranking_metrics(ranked: Iterable[Ranking], weights: Floats | None) -> Metrics:
    """The means of one class against the rest."""
    areas = np.concatenate([ranking.areas(weights) for ranking in ranked])
    means = areas.mean(axis=0).tolist() if len(areas) else [None, None]
    return dict(zip(("roc_auc", "average_precision"), means, strict=True))


def mean(values: np.ndarray, weights: Floats | None) -> float:
    return float(values.mean() if weights is None else (values * weights).sum() / weights.sum())
