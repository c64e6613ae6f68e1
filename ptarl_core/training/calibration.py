"""The stage that fits a model's threshold or intervals to its out-of-fold answers."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.linear_model import GammaRegressor

from ptarl_core.model.intervals import usual_error
from ptarl_core.model.links import Link, to_link
from ptarl_core.model.manifest import ByInput, Intervals
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import FIRST_CATEGORY, MISSING
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.trained import Trained

_MAX_SCORES = 10_000
_PRIOR_ROWS = 30
_ROWS_FOR_DEGREE = (50, 200, 1_000, 5_000)  # of the errors' curve
_N_KNOTS = 41
_GROWTHS = np.geomspace(0.1, 10, 21)  # of the error, over one backtest


def calibrate(trained: Trained) -> Trained:
    data, places = trained.data, trained.data.folds.choosing
    rows, found = data.folds.rows[places], trained.answer(places)
    return trained.amended(
        **fit_decisions(trained.predictor, data.plan, rows, found, trained.known_error)
    )


def with_latest_errors(trained: Trained) -> Trained:
    """Once a test period has been scored, its errors too shape the intervals of the next rows."""
    data, places = trained.data, trained.data.folds.backtested
    if data.plan.periods is None or not trained.predictor.spec.intervals:
        return trained
    rows, found = data.folds.rows[places], trained.answer(places)
    return trained.amended(**fit_decisions(trained.predictor, data.plan, rows, found))


def fit_decisions(
    predictor: Predictor, plan: Plan, rows: Indices, found: Predictions, known_error: float = 1.0
) -> dict[str, Any]:
    """As fields of the spec."""
    spec, y, weights = predictor.spec, plan.y[rows], plan.learning_weights(rows)
    config = spec.config
    if not spec.target.classes:
        link = spec.link if config.loss == "log" else "identity"
        sizes = np.abs(to_link(y, link) - to_link(found.values, link))
        by_input = _by_input(predictor.encoder, plan, rows, sizes, known_error)
        found = replace(found, spread=held_out_spread(by_input, plan, rows, is_known=False))
        periods = None if plan.periods is None else plan.periods[rows]
        intervals = fit_intervals(y, found, weights, link, periods)
        return {"intervals": intervals.model_copy(update={"by_input": by_input})}
    if config.tune_threshold:
        probability = found.answers[:, spec.positive]
        return {"threshold": fit_threshold(y == spec.positive, probability, weights)}
    if costs := config.costs:
        alarm, miss = costs.false_positive, costs.false_negative
        if config.class_weight:  # which has multiplied the odds
            train = plan.rows["train"]
            sizes = np.bincount(plan.y[train], plan.learning_weights(train), 2)
            alarm *= sizes[1 - spec.positive] / sizes[spec.positive]
        return {"threshold": alarm / (alarm + miss)}
    return {"threshold": config.threshold}


def _by_input(
    encoder: Encoder, plan: Plan, rows: Indices, sizes: Floats, known_error: float
) -> ByInput | None:
    """Errors grow in a line with the time since the last training row, as the backtests' did."""
    for index, category in enumerate(encoder.categories):
        if category.is_entity:
            codes = [float(MISSING), float(FIRST_CATEGORY)]
            return ByInput(
                is_number=False, index=index, inputs=codes, factors=[1, min(known_error, 1)]
            )
    for index, (number, knots) in enumerate(zip(encoder.numbers, encoder.knots, strict=True)):
        if number.is_time and number.part == "trend":
            ahead = _ahead(plan, rows)
            spreads = 1 + np.outer(_GROWTHS / (ahead.max() or 1), ahead)
            # The likelihood of errors of those sizes, were they Laplace's.
            misfits = np.log(spreads).mean(axis=1) + np.log((sizes / spreads).mean(axis=1) + 1e-300)
            growth = _GROWTHS[misfits.argmin()] / (ahead.max() or 1)
            return ByInput(
                is_number=True, index=index, inputs=knots.y[4:6].tolist(), factors=[1, 1 + growth]
            )
    return None


def held_out_spread(
    by_input: ByInput | None, plan: Plan, rows: Indices, *, is_known: bool
) -> Floats | None:
    """`spread_of`, for rows as the fold that answered them saw them."""
    if by_input is None:
        return None
    if by_input.is_number:
        return 1 + (by_input.factors[1] - 1) * _ahead(plan, rows) * (not is_known)
    return np.full(len(rows), by_input.factors[is_known])


def _ahead(plan: Plan, rows: Indices) -> Floats:
    """How long after the periods before its own each row came, in spans of the whole table."""
    assert plan.times is not None and plan.periods is not None
    labelled = plan.labelled_rows()
    times, periods = plan.times[labelled], plan.periods[labelled]
    ends = np.array([times[periods < max(period, 1)].max() for period in range(periods.max() + 1)])
    return (plan.times[rows] - ends[plan.periods[rows]]).clip(0) / np.ptp(times)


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
    y: Floats, found: Predictions, weights: Floats | None, link: Link, periods: Indices | None
) -> Intervals:
    """Split conformal prediction, wider for the predictions and prototypes whose rows err more.

    `link` is the scale on which errors are measured.
    """
    rng, is_never_negative = np.random.default_rng(0), bool(y.min() >= 0)
    predicted, coordinates = to_link(found.values, link), found.coordinates
    sizes = np.abs(to_link(y, link) - predicted) / (1 if found.spread is None else found.spread)
    if periods is not None:
        sizes, coordinates = _as_of_the_next_period(sizes, periods), None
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


def _as_of_the_next_period(sizes: Floats, periods: Indices) -> Floats:
    """Each period's errors at one cautious level.

    A good period has predictions and prototypes of its own, which say nothing of the next. And its
    rows err together, so a few periods are only a few draws, and the next may lie beyond them all.
    """
    period = np.unique(periods, return_inverse=True)[1]
    means = np.bincount(period, sizes) / np.bincount(period)
    level = max(means[-1], means.mean()) * (1 + 1 / len(means)) ** 0.5
    return sizes / (means[period] + 1e-300) * level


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
