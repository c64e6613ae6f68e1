"""Scores of predictions, in the target's own units. One that is undefined on the rows is None.

Each is a weighted mean over the rows, so that a bootstrap only has to draw new weights.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.tables.table import Floats, Indices

Metrics = dict[str, float | None]

CALIBRATION_BINS = 15
_RANKED_CELLS = 2**19  # at once: ranking takes several times their memory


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
    sizes = np.bincount(y, weights, n_classes) + np.bincount(predicted, weights, n_classes)
    hits = np.bincount(y, weights * is_right, n_classes)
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
    top = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(y)), top]
    bins = (confidence * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return np.bincount(bins, weights * ((top == y) - confidence), CALIBRATION_BINS)


def log_loss(y: Indices, probabilities: Floats, weights: Floats | None) -> float:
    return mean(-np.log(probabilities[np.arange(len(y)), y].clip(1e-15)), weights)


class Ranking:
    """For each of some classes, the rows from its likeliest down: (n_classes, n_rows)."""

    def __init__(self, y: Indices, probabilities: Floats, classes: Indices) -> None:
        own = probabilities[:, classes].T
        self._order = np.argsort(-own, axis=1)
        self._is_own = y[self._order] == classes[:, None]
        falls = np.diff(np.take_along_axis(own, self._order, 1), axis=1, append=-1) < 0
        # Rows that tie are passed together, at the last of them.
        ends = np.where(falls, np.arange(len(y)), len(y))
        self._ends = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]

    def areas(self, weights: Floats | None) -> Floats:
        """(n, 2): ROC AUC and average precision, for the classes with rows on both sides."""
        ordered = np.ones(self._order.shape) if weights is None else weights[self._order]
        own, others = ordered * self._is_own, ordered * ~self._is_own
        hits, alarms = (np.take_along_axis(x.cumsum(axis=1), self._ends, 1) for x in (own, others))
        n_own, n_others = hits[:, -1], alarms[:, -1]
        # The pairs in which the class's own row is not behind, and those in which it is ahead.
        pairs = (others * hits).sum(axis=1) + n_own * n_others - (own * alarms).sum(axis=1)
        precisions = (own * hits / (hits + alarms).clip(1e-300)).sum(axis=1)
        has_both = n_own * n_others > 0
        totals = np.stack([2 * n_own * n_others, n_own], axis=1)
        return np.stack([pairs, precisions], axis=1)[has_both] / totals[has_both]


def rankings(y: Indices, probabilities: Floats, positive: int) -> Iterator[Ranking]:
    """Of the positive class; or with more than two, of each that these rows have."""
    classes = np.array([positive]) if probabilities.shape[1] == 2 else np.unique(y)
    n_blocks = min(len(classes), 1 + len(classes) * len(y) // _RANKED_CELLS)
    return (Ranking(y, probabilities, block) for block in np.array_split(classes, n_blocks))


def ranking_metrics(ranked: Iterable[Ranking], weights: Floats | None) -> Metrics:
    """The means of one class against the rest."""
    areas = np.concatenate([ranking.areas(weights) for ranking in ranked])
    means = areas.mean(axis=0).tolist() if len(areas) else [None, None]
    return dict(zip(("roc_auc", "average_precision"), means, strict=True))


def mean(values: np.ndarray, weights: Floats | None) -> float:
    return float(values.mean() if weights is None else (values * weights).sum() / weights.sum())
