"""Scores a trained network, and fits what depends on its held-out errors.

Scores come from the predictor that will serve, so a served model gives the stored figures.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ptarl_core.insight.evaluation import score
from ptarl_core.model.calibration import fit_intervals, fit_threshold
from ptarl_core.model.manifest import Scores
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Table

_SHARE_ROWS = 10_000


class Assessment(NamedTuple):
    predictor: Predictor
    scores: Scores
    test_predictions: Predictions | None


def assess(predictor: Predictor, table: Table, plan: Plan) -> Assessment:
    held, tested = plan.rows["validation"], plan.rows["test"]
    y, predictions = plan.y[held], predictor.predict(table, held)
    if predictions.probabilities is None:
        intervals = fit_intervals(predictions.values - y, predictions.coordinates)
        predictor = predictor.amended(intervals=intervals)
    elif predictor.spec.config.tune_threshold:
        threshold = fit_threshold(y.astype(np.int64), predictions.probabilities[:, 1])
        predictor = predictor.amended(threshold=threshold)
        predictions = replace(predictions, values=predictor.decide(predictions.probabilities))
    on_test = predictor.predict(table, tested) if len(tested) else None
    test = score(predictor, plan.y[tested], on_test) if on_test else None
    scores = Scores(validation=score(predictor, y, predictions), test=test)
    return Assessment(predictor, scores, on_test)


def inherit(refitted: Predictor, earlier: Predictor, table: Table, plan: Plan) -> Predictor:
    """A refitted model has no held-out rows, so it takes the earlier model's threshold and errors.

    Its prototypes are others, so its intervals are of one width.
    """
    if earlier.spec.intervals is None:
        return refitted.amended(threshold=earlier.spec.threshold)
    held = plan.rows["validation"]
    errors = earlier.predict(table, held).values - plan.y[held]
    return refitted.amended(intervals=fit_intervals(errors, None))


def with_shares(predictor: Predictor, table: Table, plan: Plan) -> Predictor:
    rows = plan.sample("train", _SHARE_ROWS)
    coordinates = predictor.predict(table, rows).coordinates
    assert coordinates is not None
    return predictor.amended(shares=coordinates.mean(axis=0).tolist())
