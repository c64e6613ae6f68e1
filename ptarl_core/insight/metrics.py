"""Scores of predictions, in the target's own units. One that is undefined on the rows is None."""

from collections.abc import Callable

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.tables.table import Floats, Indices

Metrics = dict[str, float | None]

_CALIBRATION_BINS = 15
_RANKED_CELLS = 2**20  # at once: ranking takes several times their memory
_BOOTSTRAP_CELLS = 5_000_000


def regression_metrics(y: Floats, predicted: Floats) -> Metrics:
    scale = float(max(np.abs(y).max(), np.abs(predicted).max())) or 1.0  # squares stay finite
    errors = predicted / scale - y / scale
    mse, variance = float(np.mean(errors**2)), float(np.var(y / scale))
    return {
        "rmse": mse**0.5 * scale,
        "mae": float(np.abs(errors).mean()) * scale,
        "r2": 1 - mse / variance if variance else None,
    }


def classification_metrics(y: Indices, predicted: Indices, probabilities: Floats) -> Metrics:
    return {name: score(y, predicted, probabilities) for name, score in _OF_CLASSES.items()}


def one_metric(
    metric: str, y: np.ndarray, predicted: np.ndarray, probabilities: Floats | None
) -> float | None:
    if probabilities is None:
        return regression_metrics(y, predicted)[metric]
    return _OF_CLASSES[metric](y, predicted, probabilities)


def bootstrap_interval(
    metric: str, y: np.ndarray, predicted: np.ndarray, probabilities: Floats | None
) -> tuple[float, float] | None:
    """The middle 95% of the metric over rows drawn with replacement."""
    rng, scores = np.random.default_rng(0), []
    n_cells = len(y) if probabilities is None else probabilities.size
    for _ in range(min(1000, max(100, _BOOTSTRAP_CELLS // n_cells))):
        rows = rng.integers(len(y), size=len(y))
        drawn = None if probabilities is None else probabilities[rows]
        if (score := one_metric(metric, y[rows], predicted[rows], drawn)) is not None:
            scores.append(score)
    if not scores:
        return None
    low, high = np.quantile(scores, [0.025, 0.975])
    return float(low), float(high)


def _accuracy(y: Indices, predicted: Indices, _: Floats) -> float:
    return float(np.mean(predicted == y))


def _log_loss(y: Indices, _: Indices, probabilities: Floats) -> float:
    return float(-np.log(probabilities[np.arange(len(y)), y].clip(1e-15)).mean())


def _f1_macro(y: Indices, predicted: Indices, _: Floats) -> float:
    """Over the classes that are true or predicted for some row."""
    sizes = np.bincount(np.concatenate([y, predicted]))
    hits = np.bincount(y[y == predicted], minlength=len(sizes))
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def _roc_auc(y: Indices, _: Indices, probabilities: Floats) -> float | None:
    """The mean of one class against the rest, over the classes that these rows have."""
    present, sizes = np.unique(y, return_counts=True)
    if len(present) < 2:
        return None
    if probabilities.shape[1] == 2:
        present, sizes = present[1:], sizes[1:]
    blocks = np.array_split(present, min(len(present), 1 + len(present) * len(y) // _RANKED_CELLS))
    rankdata = scipy.stats.rankdata
    rank_sums = np.concatenate(
        [(rankdata(probabilities[:, b], axis=0) * (y[:, None] == b)).sum(axis=0) for b in blocks]
    )
    return float(np.mean((rank_sums / sizes - (sizes + 1) / 2) / (len(y) - sizes)))


def _calibration_error(y: Indices, _: Indices, probabilities: Floats) -> float:
    """The expected gap between the top probability and how often its class is right."""
    confidence = probabilities.max(axis=1)
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=(probabilities.argmax(axis=1) == y) - confidence)
    return float(np.abs(gaps).sum() / len(y))


_OF_CLASSES: dict[str, Callable[[Indices, Indices, Floats], float | None]] = {
    "accuracy": _accuracy,
    "log_loss": _log_loss,
    "roc_auc": _roc_auc,
    "f1_macro": _f1_macro,
    "calibration_error": _calibration_error,
}
