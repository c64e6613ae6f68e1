"""What a model is given once it is to be kept: importance, profiles, figures and a reference."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from ptarl_core.insight.attribution import permutation_importance
from ptarl_core.insight.held_out import HeldOut
from ptarl_core.insight.prototypes import describe_prototypes
from ptarl_core.model.file import Model
from ptarl_core.model.fingerprints import Fingerprints
from ptarl_core.model.reference import Reference, describe_columns
from ptarl_core.tables.table import Floats
from ptarl_core.training.assessment import with_doubts
from ptarl_core.training.figures import make_figures

_MAP_ROWS_A_SECOND = 100
_IMPORTANCE_ROWS = 1000
_REFERENCE_ROWS, _REFERENCE_CELLS = 1000, 50_000


@dataclass(frozen=True)
class Fit:
    """A model that predicts and has its scores, and what it takes to describe it."""

    model: Model
    served: HeldOut
    """Of that model."""
    assessed: HeldOut
    """Of the one whose scores the card has: the same, unless it was refitted."""
    phase1_z: Floats | None
    """Of the rows of the map."""
    seconds_left: Callable[[], float]
    """It also raises if the run is cancelled."""
    phase1: HeldOut | None = None
    """Of the one behind `phase1_metrics`."""


def describe(fit: Fit) -> Model:
    """What the time leaves no room for is None."""
    started, served, card = time.monotonic(), fit.served, fit.model.card
    table, plan, predictor = served.table, served.plan, served.predictor

    def has_time() -> bool:
        return fit.seconds_left() > 0

    scores, figures, profiles = with_doubts(card.metrics, fit.assessed), None, None
    if fit.phase1_z is not None:
        names, profiles = describe_prototypes(predictor, table, plan, served.predict, has_time)
        predictor = predictor.amended(prototype_names=names)
    held, judge = plan.sample("validation", _IMPORTANCE_ROWS), fit.assessed.of_part("validation")
    encoded = judge.encoder.encode(fit.assessed.table, held)
    importance = permutation_importance(
        judge, encoded, plan.y[held], plan.weights_of(held), has_time
    )
    if fit.phase1_z is not None:
        n_rows = min(len(fit.phase1_z), _MAP_ROWS_A_SECOND * max(fit.seconds_left(), 0))
        figures = make_figures(served, fit.phase1_z[: int(n_rows)])
    reference = _reference(served)
    seconds = round(card.training.seconds + time.monotonic() - started, 3)
    training = card.training.model_copy(update={"seconds": seconds})
    changes = {"metrics": scores, "feature_importance": importance, "training": training}
    if card.phase1_metrics and fit.phase1:
        changes["phase1_metrics"] = with_doubts(card.phase1_metrics, fit.phase1)
    return Model(predictor, card.model_copy(update=changes), figures, profiles, reference)


def _reference(served: HeldOut) -> Reference:
    predictor, table, plan, rows = served.predictor, served.table, served.plan, served.folds.rows
    names, coordinates = [column.name for column in predictor.features], {}
    if predictor.prototype_outputs is not None:
        n_rows = min(_REFERENCE_ROWS, _REFERENCE_CELLS // len(predictor.prototype_outputs))
        held = plan.sample("validation", n_rows)
        coordinates["coordinates"] = served.predict(held).coordinates
        if (network := predictor.of_fold(0, with_trees=False)) is not predictor:
            coordinates["network_coordinates"] = network.predict(table, held).coordinates
    return Reference(
        columns=describe_columns(table, rows, names, predictor.encoder),
        fingerprints=Fingerprints.of(table, names, plan.y[rows], rows),
        **{name: x.round(6).tolist() for name, x in coordinates.items() if x is not None},
    )
