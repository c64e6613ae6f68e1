"""Scores a trained model, and fits what depends on its held-out errors."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ptarl_core.insight.held_out import HeldOut
from ptarl_core.insight.scoring import Scored
from ptarl_core.model.manifest import Scores
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Indices
from ptarl_core.training.decisions import fit_intervals, fit_threshold

_SHARE_ROWS = 10_000
_COMPARED_ROWS = 5_000
_SLACK = 0.05  # two trainings differ so much by chance


def settle(held_out: HeldOut) -> HeldOut:
    """With its intervals or its threshold."""
    rows = np.concatenate(list(held_out.folds.validating().values()))
    predictor = held_out.predictor
    return held_out.amended(**fit_decisions(predictor, held_out.plan, rows, held_out.predict))


def fit_decisions(
    predictor: Predictor, plan: Plan, rows: Indices, predict: Callable[[Indices], Predictions]
) -> dict[str, Any]:
    """As fields of the spec."""
    spec, config = predictor.spec, predictor.spec.config
    y, weights = plan.y[rows], plan.weights_of(rows)
    if not spec.target.classes:
        found, link = predict(rows), spec.link if config.loss == "log" else "identity"
        return {"intervals": fit_intervals(y, found.values, found.coordinates, weights, link)}
    if config.tune_threshold:
        probability = predict(rows).answers[:, spec.positive]
        return {"threshold": fit_threshold(y == spec.positive, probability, weights)}
    if costs := config.costs:
        alarm, miss = costs.false_positive, costs.false_negative
        if config.class_weight:  # which has multiplied the odds
            train = plan.rows["train"]
            sizes = np.bincount(plan.y[train], plan.weights_of(train), 2)
            alarm *= sizes[1 - spec.positive] / sizes[spec.positive]
        return {"threshold": alarm / (alarm + miss)}
    return {"threshold": config.threshold}


def scores_of(scored: Callable[[Indices], Scored], plan: Plan) -> Scores:
    tested = plan.rows["test"]
    return Scores(
        validation=scored(plan.rows["validation"]).metrics(),
        test=scored(tested).metrics() if len(tested) else None,
        n_test_rows=len(tested),
    )


def with_doubts(scores: Scores, held_out: HeldOut) -> Scores:
    """How far the test scores can be trusted, and what they must beat."""
    if not scores.test:
        return scores
    scored = held_out.scored(held_out.plan.rows["test"])
    plan, rows = held_out.plan, held_out.plan.rows["train"]
    baseline = scored.baseline(plan.y[rows], plan.weights_of(rows))
    return scores.model_copy(
        update={"test_intervals": scored.intervals(), "test_baseline": baseline}
    )


def of_a_constant(scored: Scored, held_out: HeldOut) -> Scored:
    plan, rows = held_out.plan, held_out.plan.rows["train"]
    return scored.of_a_constant(plan.y[rows], plan.weights_of(rows))


def inherit(refitted: HeldOut, earlier: HeldOut) -> HeldOut:
    """A refitted model has no held-out rows, so it takes the earlier model's threshold and errors.

    Its prototypes are others, so its intervals do not vary with them.
    """

    def predict(rows: Indices) -> Predictions:
        return replace(earlier.predict(rows), coordinates=None)

    rows = np.concatenate(list(earlier.folds.validating().values()))
    return refitted.amended(**fit_decisions(earlier.predictor, earlier.plan, rows, predict))


def is_worse(refitted: HeldOut, earlier: HeldOut) -> bool:
    """On rows that it has learned, and the earlier model has not."""
    rows = earlier.plan.sample("validation", _COMPARED_ROWS)
    before = earlier.scored(rows)
    slack = _SLACK * (before.loss() + of_a_constant(before, earlier).loss())
    return refitted.scored(rows).loss() > before.loss() + slack


def with_shares(held_out: HeldOut) -> HeldOut:
    coordinates = held_out.predict(held_out.plan.sample("train", _SHARE_ROWS)).coordinates
    assert coordinates is not None
    return held_out.amended(shares=coordinates.mean(axis=0).tolist())
