"""What a model is given once it is to be kept: importance, profiles, figures and a reference."""

from dataclasses import replace

import numpy as np

from ptarl_core.insight.attribution import permutation_importance
from ptarl_core.insight.prototypes import describe_prototypes
from ptarl_core.model.background import Background
from ptarl_core.model.file import Model
from ptarl_core.model.fingerprints import Fingerprints, row_keys
from ptarl_core.model.manifest import Importance
from ptarl_core.model.reference import Reference, describe_columns
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Indices
from ptarl_core.training.folds import learned_by
from ptarl_core.training.report.card import Fit
from ptarl_core.training.report.figures import make_figures
from ptarl_core.training.report.scores import scored

_MAP_ROWS_A_SECOND = 100
_IMPORTANCE_ROWS = 1000
_REFERENCE_ROWS, _REFERENCE_CELLS = 1000, 50_000


def describe(fit: Fit) -> Model:
    """What the time leaves no room for is None."""
    trained, card, budget = fit.trained, fit.model.card, fit.budget
    data, plan, predictor = trained.data, trained.data.plan, trained.predictor
    figures = profiles = None
    if fit.phase1:
        profiles = describe_prototypes(
            predictor, data.table, data.encoded, plan, trained.predict, budget.has_time
        )
    fold = data.folds.validating[0]
    rows = np.random.default_rng(0).permutation(fold.choosing)[:_IMPORTANCE_ROWS]
    importance = permutation_importance(
        trained.of_fold(0),
        data.as_seen_by(fold, rows),
        plan.y[rows],
        plan.weights_of(rows),
        budget.has_time,
    )
    if importance and data.has_entity:
        importance = _with_entity(importance, fit)
    columns, learned = [column.name for column in predictor.features], learned_by(trained.served)
    entities = plan.blocks if plan.split.by == "group" else None
    reference = Reference(
        columns=describe_columns(data.table, learned, columns, predictor.encoder, entities),
        fingerprints=Fingerprints.of(data.table, columns, plan.y[learned], learned),
        class_shares=_class_shares(plan, learned) if card.config.class_weight else None,
    )
    if fit.phase1:
        n_rows = _MAP_ROWS_A_SECOND * max(budget.seconds_left(), 0)
        figures = make_figures(trained, fit.phase1, n_rows)
        n_rows = min(_REFERENCE_ROWS, _REFERENCE_CELLS // len(predictor.require_pspace()))
        rows = plan.sample("validation", n_rows)
        found = {
            "coordinates": (answered := trained.predict(rows)).coordinates,
            "leads": answered.leads(),
            "network_coordinates": predictor.first_network().predict(data.table, rows).coordinates,
        }
        changes = {name: x.round(6).tolist() for name, x in found.items() if x is not None}
        reference = reference.model_copy(update=changes)
    rows = plan.sample("train", _REFERENCE_ROWS) if budget.is_spent else learned
    background = Background.of(predictor, data.table, rows, plan.weights)
    training = card.training.model_copy(update={"seconds": round(budget.checkpoint.elapsed_s, 3)})
    card = card.model_copy(update={"feature_importance": importance, "training": training})
    keys = row_keys(data.table, columns, plan.y[learned], learned)
    held_out = fit.model.held_out and replace(fit.model.held_out, keys=keys)
    return Model(predictor, card, figures, profiles, reference, held_out, background)


def _class_shares(plan: Plan, rows: Indices) -> list[float]:
    sizes = np.bincount(plan.y[rows], plan.learning_weights(rows), plan.target.n_outputs)
    return list(sizes / sizes.sum())


def _with_entity(importance: list[Importance], fit: Fit) -> list[Importance]:
    """Shuffling new ids changes nothing, so an id's importance is what a known one gains."""
    plan, held_out = fit.trained.data.plan, fit.model.held_out
    if not held_out or "known" not in held_out.parts:
        return importance
    new, known = (
        scored(fit.model.predictor, held_out.parts[name], plan).loss() for name in ("test", "known")
    )
    others = [item for item in importance if item.name != plan.entity]
    found = [*others, Importance(name=plan.entity, importance=new - known)]
    return sorted(found, key=lambda item: -item.importance)
