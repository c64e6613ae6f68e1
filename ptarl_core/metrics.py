"""Scores of predictions, in the target's own units. One that is undefined on the rows is None."""

import numpy as np
from sklearn.metrics import roc_auc_score

from ptarl_core.tables.table import Floats, Indices

Metrics = dict[str, float | None]

_CALIBRATION_BINS = 15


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
    of_truth = probabilities[np.arange(len(y)), y]
    return {
        "accuracy": float(np.mean(predicted == y)),
        "log_loss": float(-np.log(of_truth.clip(1e-15)).mean()),
        "roc_auc": _roc_auc(y, probabilities),
        "f1_macro": _f1_macro(y, predicted),
        "calibration_error": _calibration_error(y, probabilities),
    }


def _f1_macro(y: Indices, predicted: Indices) -> float:
    """Over the classes that are true or predicted for some row."""
    sizes = np.bincount(np.concatenate([y, predicted]))
    hits = np.bincount(y[y == predicted], minlength=len(sizes))
    return float(np.mean(2 * hits[sizes > 0] / sizes[sizes > 0]))


def _roc_auc(y: Indices, probabilities: Floats) -> float | None:
    """The mean of one class against the rest, over the classes that these rows have."""
    present = np.unique(y)
    if len(present) < 2:
        return None
    scored = present[1:] if probabilities.shape[1] == 2 else present
    return float(np.mean([roc_auc_score(y == c, probabilities[:, c]) for c in scored]))


def _calibration_error(y: Indices, probabilities: Floats) -> float:
    """The expected gap between the top probability and how often its class is right."""
    confidence = probabilities.max(axis=1)
    bins = (confidence * _CALIBRATION_BINS).astype(int).clip(max=_CALIBRATION_BINS - 1)
    gaps = np.bincount(bins, weights=(probabilities.argmax(axis=1) == y) - confidence)
    return float(np.abs(gaps).sum() / len(y))
