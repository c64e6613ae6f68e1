"""A model's scores, from the answers of the folds that did not learn each row."""

from dataclasses import replace

import numpy as np

from ptarl_core.insight.scoring import Scored
from ptarl_core.model.held_out import HeldOut, HeldOutPart
from ptarl_core.model.manifest import Scores
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.preprocessing.splits import PARTS
from ptarl_core.tables.table import Indices
from ptarl_core.training.calibration import held_out_spread
from ptarl_core.training.trained import Trained


def held_out_of(trained: Trained) -> HeldOut:
    folds = trained.data.folds
    numbers = np.full(trained.data.table.n_rows, -1)
    numbers[folds.rows[folds.parts != "known"]] = folds.folds[folds.parts != "known"]
    names = [name for name in (*PARTS, "known") if len(folds.places(name))]
    parts = {name: held_out_part(trained, name) for name in names}
    return HeldOut(numbers, parts, changed_at=trained.data.plan.changed_at)


def held_out_part(trained: Trained, name: str) -> HeldOutPart:
    places = trained.data.folds.places(name)
    rows, found = trained.data.folds.rows[places], trained.answer(places)
    return part_of(trained.predictor, trained.data.plan, name, rows, found)


def part_of(
    predictor: Predictor, plan: Plan, name: str, rows: Indices, found: Predictions
) -> HeldOutPart:
    if intervals := predictor.spec.intervals:
        spread = held_out_spread(intervals.by_input, plan, rows, is_known=name == "known")
        found = replace(found, spread=spread)
    return HeldOutPart.of(predictor, rows, found, plan.y[rows])


def scored(predictor: Predictor, part: HeldOutPart, plan: Plan) -> Scored:
    return Scored.of(predictor, part, plan.y[part.rows], plan.weights_of(part.rows))


def scores_of(predictor: Predictor, held_out: HeldOut, plan: Plan) -> Scores:
    """With how far the test scores can be trusted, and what they must beat."""
    validation = scored(predictor, held_out.parts["validation"], plan).metrics()
    if "test" not in held_out.parts:
        return Scores(validation=validation, test=None, n_test_rows=0)
    test, train = scored(predictor, held_out.parts["test"], plan), plan.rows["train"]
    known, rows = held_out.parts.get("known"), held_out.parts["test"].rows
    return Scores(
        validation=validation,
        test=test.metrics(),
        test_known=scored(predictor, known, plan).metrics() if known else None,
        n_test_rows=len(test.y),
        test_intervals=test.intervals(None if plan.blocks is None else plan.blocks[rows]),
        test_baseline=test.baseline(plan.y[train], plan.weights_of(train)),
    )
