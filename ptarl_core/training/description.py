"""What a model is given once it is to be kept: importance, profiles, figures and a reference."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ptarl_core.insight.attribution import permutation_importance
from ptarl_core.insight.prototypes import describe_prototypes
from ptarl_core.model.file import Model
from ptarl_core.model.predictor import Predictions, Predictor
from ptarl_core.model.reference import Reference, describe_columns
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Floats, Table
from ptarl_core.training.figures import make_figures

_MAP_ROWS_A_SECOND = 100
_IMPORTANCE_ROWS = 1000
_REFERENCE_ROWS, _REFERENCE_CELLS = 1000, 50_000


@dataclass(frozen=True)
class Fit:
    """A model that predicts and has its scores, and what it takes to describe it."""

    model: Model
    table: Table
    plan: Plan
    before_refit: Predictor
    """The one that has not seen the validation and test rows."""
    test_predictions: Predictions | None
    """Of that one."""
    phase1_z: Floats | None
    """Of the rows of the map."""
    seconds_left: Callable[[], float]
    """It also raises if the run is cancelled."""


def describe(fit: Fit) -> Model:
    """What the time leaves no room for is None."""
    started, table, plan = time.monotonic(), fit.table, fit.plan
    predictor, card = fit.model.predictor, fit.model.card

    def has_time() -> bool:
        return fit.seconds_left() > 0

    figures = profiles = None
    if fit.phase1_z is not None:
        names, profiles = describe_prototypes(predictor, table, plan, has_time)
        predictor = predictor.amended(prototype_names=names)
    held = plan.sample("validation", _IMPORTANCE_ROWS)
    encoded = fit.before_refit.encoder.encode(table, held)
    importance = permutation_importance(fit.before_refit, encoded, plan.y[held], has_time)
    if fit.phase1_z is not None:
        n_rows = min(len(fit.phase1_z), _MAP_ROWS_A_SECOND * max(fit.seconds_left(), 0))
        figures = make_figures(table, plan, fit.phase1_z[: int(n_rows)], predictor)
    reference = _reference(predictor, table, plan)
    seconds = round(card.training.seconds + time.monotonic() - started, 3)
    training = card.training.model_copy(update={"seconds": seconds})
    card = card.model_copy(update={"feature_importance": importance, "training": training})
    return Model(predictor, card, figures, profiles, reference)


def _reference(predictor: Predictor, table: Table, plan: Plan) -> Reference:
    rows = plan.training_rows(refit=predictor.spec.config.refit)
    coordinates = None
    if predictor.prototype_outputs is not None:
        n_rows = min(_REFERENCE_ROWS, _REFERENCE_CELLS // len(predictor.prototype_outputs))
        coordinates = predictor.predict(table, plan.sample("validation", n_rows)).coordinates
    return Reference(
        columns=describe_columns(
            table, rows, [c.name for c in predictor.features], predictor.encoder
        ),
        coordinates=None if coordinates is None else coordinates.round(6).tolist(),
    )
