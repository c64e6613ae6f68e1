"""A model's scores, from the answers of the folds that did not learn each row."""

import numpy as np

from ptarl_core.insight.scoring import Scored
from ptarl_core.model.held_out import HeldOut, HeldOutPart
from ptarl_core.model.manifest import Scores
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.training.trained import Trained


def held_out_of(trained: Trained) -> HeldOut:
    folds = trained.data.folds
    numbers = np.full(trained.data.table.n_rows, -1)
    numbers[folds.rows] = folds.folds
    names = [name for name in ("validation", "test") if len(folds.places(name))]
    return HeldOut(numbers, {name: held_out_part(trained, name) for name in names})


def held_out_part(trained: Trained, name: str) -> HeldOutPart:
    places = trained.data.folds.places(name)
    rows = trained.data.folds.rows[places]
    return HeldOutPart.of(
        trained.predictor, rows, trained.answer(places), trained.data.plan.y[rows]
    )


def scored(predictor: Predictor, part: HeldOutPart, plan: Plan) -> Scored:
    return Scored.of(predictor, part, plan.y[part.rows], plan.weights_of(part.rows))


def scores_of(predictor: Predictor, held_out: HeldOut, plan: Plan) -> Scores:
    """With how far the test scores can be trusted, and what they must beat."""
    validation = scored(predictor, held_out.parts["validation"], plan).metrics()
    if "test" not in held_out.parts:
        return Scores(validation=validation, test=None, n_test_rows=0)
    test, train = scored(predictor, held_out.parts["test"], plan), plan.rows["train"]
    return Scores(
        validation=validation,
        test=test.metrics(),
        n_test_rows=len(test.y),
        test_intervals=test.intervals(),
        test_baseline=test.baseline(plan.y[train], plan.weights_of(train)),
    )
