"""What validation rows say about a model's confidence: its threshold and intervals."""

import math

import numpy as np

from ptarl_core.errors import NotSupportedError
from ptarl_core.model.manifest import Intervals
from ptarl_core.tables.table import Floats, Indices

_MAX_SCORES = 10_000
_PRIOR_ROWS = 30


def fit_threshold(y: Indices, probability: Floats) -> float:
    """The threshold on the second class's probability with the best macro F1."""
    distinct, position = np.unique(probability, return_inverse=True)
    if len(distinct) < 2:
        return 0.5
    false_negatives = np.cumsum(np.bincount(position, weights=y))[:-1]
    true_negatives = np.cumsum(np.bincount(position, weights=1 - y))[:-1]
    true_positives = y.sum() - false_negatives
    wrong = len(y) - true_positives - true_negatives
    f1 = sum(
        2 * right / np.maximum(2 * right + wrong, 1) for right in (true_positives, true_negatives)
    )
    best = int(np.argmax(f1))
    return float(distinct[best : best + 2].mean())


def fit_intervals(errors: Floats, coordinates: Floats | None) -> Intervals:
    """Split conformal prediction, with wider intervals near prototypes whose rows err more."""
    sizes = np.abs(errors)
    usual = float(sizes.mean()) or 1.0
    scales = np.array([usual])
    if coordinates is not None:
        scales = (sizes @ coordinates + _PRIOR_ROWS * usual) / (coordinates.sum(0) + _PRIOR_ROWS)
    scores = sizes / _usual_error(scales, coordinates)
    if len(scores) > _MAX_SCORES:
        scores = np.random.default_rng(0).choice(scores, _MAX_SCORES, replace=False)
    return Intervals(scales=scales.tolist(), scores=np.sort(scores).tolist())


def highest_level(intervals: Intervals) -> float:
    return len(intervals.scores) / (len(intervals.scores) + 1)


def interval_radius(intervals: Intervals, coordinates: Floats | None, level: float) -> Floats:
    n_scores = len(intervals.scores)
    if not 0 < level <= highest_level(intervals):
        raise NotSupportedError(
            f"The model's {n_scores} validation rows support intervals above 0 and up to "
            f"{math.floor(highest_level(intervals) * 1e4) / 1e4}, not {level}. Ask for a lower "
            "level, or train on more rows."
        )
    score = intervals.scores[min(math.ceil((n_scores + 1) * level), n_scores) - 1]
    return score * _usual_error(np.array(intervals.scales), coordinates)


def _usual_error(scales: Floats, coordinates: Floats | None) -> Floats:
    return scales if coordinates is None or len(scales) == 1 else coordinates @ scales
