"""The stage that fits a model's threshold or intervals to its out-of-fold answers."""

import warnings
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import GammaRegressor

from ptarl_core.model.intervals import usual_error
from ptarl_core.model.links import Link, to_link
from ptarl_core.model.manifest import Intervals, Spec
from ptarl_core.model.predictor import Predictions
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.trained import Trained

_MAX_SCORES = 10_000
_PRIOR_ROWS = 30
_ROWS_FOR_DEGREE = (50, 200, 1_000, 5_000)  # of the errors' curve
_N_KNOTS = 41


def calibrate(trained: Trained) -> Trained:
    data, places = trained.data, trained.data.folds.choosing
    spec, rows = trained.predictor.spec, data.folds.rows[places]
    return trained.amended(**fit_decisions(spec, data.plan, rows, trained.answer(places)))


def fit_decisions(spec: Spec, plan: Plan, rows: Indices, found: Predictions) -> dict[str, Any]:
    """As fields of the spec."""
    config, y, weights = spec.config, plan.y[rows], plan.weights_of(rows)
    if not spec.target.classes:
        link = spec.link if config.loss == "log" else "identity"
        return {"intervals": fit_intervals(y, found.values, found.coordinates, weights, link)}
    if config.tune_threshold:
        probability = found.answers[:, spec.positive]
        return {"threshold": fit_threshold(y == spec.positive, probability, weights)}
    if costs := config.costs:
        alarm, miss = costs.false_positive, costs.false_negative
        if config.class_weight:  # which has multiplied the odds
            train = plan.rows["train"]
            sizes = np.bincount(plan.y[train], plan.weights_of(train), 2)
            alarm *= sizes[1 - spec.positive] / sizes[spec.positive]
        return {"threshold": alarm / (alarm + miss)}
    return {"threshold": config.threshold}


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
    scores = sizes / usual_error(scales, coordinates)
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
    """The errors' mean size, as a smooth curve in the predictions' ranks."""
    degree = int(np.searchsorted(_ROWS_FOR_DEGREE, len(sizes), "right"))
    if not degree or not sizes.any():
        return [0.0], [1.0]
    ordered = np.sort(predicted)

    def basis(values: Floats) -> Floats:
        ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        # Normal scores give the ends, where errors change fastest, more of the curve.
        places = ndtri(ranks / (2 * len(ordered))).clip(-2, 2) / 2
        return np.polynomial.legendre.legvander(places, degree)[:, 1:]

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the conformal scores make up for a rough curve
        curve = GammaRegressor(alpha=1 / len(sizes))
        curve.fit(basis(predicted), (sizes / sizes.mean()).clip(1e-3))
    knots = np.unique(ordered[np.linspace(0, len(ordered) - 1, _N_KNOTS).astype(np.int64)])
    return knots.tolist(), (sizes.mean() * curve.predict(basis(knots))).tolist()
