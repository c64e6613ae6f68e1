"""What validation rows say about a model's confidence: its threshold and intervals."""

import math

import numpy as np

from ptarl_core.errors import NotSupportedError
from ptarl_core.model.links import Link, from_link, to_link
from ptarl_core.model.manifest import Intervals
from ptarl_core.tables.table import Floats

_MAX_SCORES = 10_000
_PRIOR_ROWS = 30
_ROWS_A_KNOT, _MOST_KNOTS = 100, 21
_LARGER_ERRORS = np.linspace(0.7, 0.95, 6)  # quantiles; their mean is steadier than any one


def fit_threshold(is_positive: np.ndarray, probability: Floats, weights: Floats | None) -> float:
    """The threshold on the positive class's probability with the best macro F1."""
    distinct, position = np.unique(probability, return_inverse=True)
    if len(distinct) < 2:
        return 0.5
    weights = np.ones(len(position)) if weights is None else weights
    false_negatives = np.cumsum(np.bincount(position, weights * is_positive))[:-1]
    true_negatives = np.cumsum(np.bincount(position, weights * ~is_positive))[:-1]
    true_positives = weights @ is_positive - false_negatives
    wrong = weights.sum() - true_positives - true_negatives
    f1 = sum(
        2 * right / np.maximum(2 * right + wrong, 1e-9)
        for right in (true_positives, true_negatives)
    )
    best = int(np.argmax(f1))
    return float(distinct[best : best + 2].mean())


def fit_intervals(
    y: Floats, predicted: Floats, coordinates: Floats | None, weights: Floats | None, link: Link
) -> Intervals:
    """Split conformal prediction, wider for the predictions and prototypes whose rows err more.

    `link` is the scale on which errors are measured.
    """
    rng, is_never_negative = np.random.default_rng(0), bool(y.min() >= 0)
    predicted = to_link(predicted, link)
    sizes = np.abs(to_link(y, link) - predicted)
    by_prediction = _error_by_prediction(predicted, sizes)
    sizes /= np.interp(predicted, *by_prediction)
    usual = float(sizes.mean()) or 1.0
    scales = np.array([usual])
    if coordinates is not None:
        scales = (sizes @ coordinates + _PRIOR_ROWS * usual) / (coordinates.sum(0) + _PRIOR_ROWS)
    scores = sizes / _usual_error(scales, coordinates)
    if weights is not None:  # as many even steps through the rows' weight as they are worth
        order, n_steps = np.argsort(scores), round(weights.sum() ** 2 / (weights @ weights))
        steps = (np.arange(n_steps) + 0.5) / n_steps * weights.sum()
        scores = scores[order][np.searchsorted(weights[order].cumsum(), steps)]
    if len(scores) > _MAX_SCORES:
        scores = rng.choice(scores, _MAX_SCORES, replace=False)
    return Intervals(
        scales=scales.tolist(),
        scores=np.sort(scores).tolist(),
        by_prediction=by_prediction,
        in_logs=link != "identity",
        is_never_negative=is_never_negative,
    )


def _error_by_prediction(predicted: Floats, sizes: Floats) -> tuple[list[float], list[float]]:
    """The size of the larger errors, in overlapping runs from the lowest predictions up."""
    order = np.argsort(predicted, kind="stable")
    n_knots = min(_MOST_KNOTS, len(order) // _ROWS_A_KNOT * 2 - 1)
    if n_knots < 2 or not sizes.any():
        return [0.0], [1.0]
    edges = np.linspace(0, len(order), n_knots + 2).astype(np.int64)
    runs = [order[start:end] for start, end in zip(edges, edges[2:], strict=False)]
    places = np.array([np.quantile(predicted[run], 0.5, method="lower") for run in runs])
    spreads = np.array([np.quantile(sizes[run], _LARGER_ERRORS).mean() for run in runs])
    distinct, knot = np.unique(places, return_inverse=True)
    spreads = np.bincount(knot, spreads) / np.bincount(knot)
    return distinct.tolist(), spreads.clip(max(1e-3 * sizes.mean(), 1e-300)).tolist()


def highest_level(intervals: Intervals) -> float:
    return len(intervals.scores) / (len(intervals.scores) + 1)


def interval_bounds(
    intervals: Intervals, values: Floats, coordinates: Floats | None, level: float, link: Link
) -> Floats:
    """(n_rows, 2)"""
    n_scores = len(intervals.scores)
    if not 0 < level <= highest_level(intervals):
        raise NotSupportedError(
            f"The model's {n_scores} validation rows support intervals above 0 and up to "
            f"{math.floor(highest_level(intervals) * 1e4) / 1e4}, not {level}. Ask for a lower "
            "level, or train on more rows."
        )
    score = intervals.scores[min(math.ceil((n_scores + 1) * level), n_scores) - 1]
    link = link if intervals.in_logs else "identity"
    radius, centres = (
        score * _usual_error(np.array(intervals.scales), coordinates),
        to_link(values, link),
    )
    if intervals.by_prediction:
        radius = radius * np.interp(centres, *intervals.by_prediction)
    lower, upper = from_link(centres - radius, link), from_link(centres + radius, link)
    if intervals.is_never_negative:
        lower = np.maximum(lower, values.clip(max=0))
    return np.stack([lower, upper], axis=1)


def _usual_error(scales: Floats, coordinates: Floats | None) -> Floats:
    return scales if coordinates is None or len(scales) == 1 else coordinates @ scales
