"""A model's card: the scores, how they were had, and what to beware of."""

from dataclasses import dataclass
from typing import Any

import torch

from ptarl_core.base.ranking import loss_metric
from ptarl_core.model.file import Model
from ptarl_core.model.held_out import HeldOut
from ptarl_core.model.manifest import ModelCard, Scores, TrainingSummary
from ptarl_core.model.predictor import Predictor
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.training.calibration import with_latest_errors
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.folds import learned_by
from ptarl_core.training.report.leaks import leak_warnings
from ptarl_core.training.report.scores import held_out_of, scored, scores_of
from ptarl_core.training.trained import Trained

_SHARE_ROWS = 10_000
_NOTABLE_COST, _SLIGHT_LOG_LOSS = 0.02, 0.01
_NOTES = {
    "this_model": "This model did not learn from the rows that it is scored on. The validation "
    "rows settled its choices, and the test rows had no part in them.",
    "model_before_refit": "This model has learned from every row. The scores are those of the "
    "model before its refit, which did not learn from the rows that it is scored on.",
    "backtests": "The scores are those of backtests, each of which learned only from the rows "
    "before those that it answered. The latest period is the test, and had no "
    "part in the choices behind its own scores.",
    "held_out_folds": "This model averages several folds, each of which held other rows out. A "
    "row is scored by the folds that did not learn from it, and no test row was used to stop or "
    "calibrate them. The average is usually a little better than one fold.",
}


@dataclass(frozen=True)
class Fit:
    """A model that predicts and has its scores, and what it takes to describe it."""

    model: Model
    trained: Trained
    phase1: Trained | None
    budget: Budget


def report(trained: Trained, phase1: Trained | None, budget: Budget) -> Fit:
    """`phase1` is the same model with no P-Space."""
    data, plan, config = trained.data, trained.data.plan, trained.predictor.spec.config
    params = [x.chosen.get("params", {}) for x in trained.members.values()]
    trained = trained.amended(
        config=config.model_copy(update={"params": config.params | params[0]})
    )
    if phase1:
        coordinates = trained.predict(plan.sample("train", _SHARE_ROWS)).coordinates
        assert coordinates is not None
        trained = trained.amended(shares=coordinates.mean(axis=0).tolist())
    held_out, trained = held_out_of(trained), with_latest_errors(trained)
    predictor = trained.predictor
    scores = scores_of(predictor, held_out, plan)
    before = scores_of(phase1.predictor, held_out_of(phase1), plan) if phase1 else None
    metrics_of = "held_out_folds" if len(trained.served) > 1 else "this_model"
    metrics_of = "model_before_refit" if trained.served is data.folds.refit else metrics_of
    shares = {name: round(x, 3) for name, x in predictor.spec.ensemble.shares().items()}
    warnings = [
        *data.table.warnings,
        *plan.warnings,
        *data.requested.warnings(plan),
        *leak_warnings(data.table, plan),
        *trained.warnings,
        *_score_warnings(predictor, held_out, plan, scores, before),
    ]
    on_gpu = data.device.type == "cuda"
    card = ModelCard(
        **card_fields(predictor, plan),
        blend=shares if len(shares) > 1 else None,
        metrics=scores,
        phase1_metrics=before,
        metrics_of=metrics_of,
        metrics_note=_NOTES["backtests" if plan.periods is not None else metrics_of],
        training=TrainingSummary(
            device=torch.cuda.get_device_name(data.device) if on_gpu else "cpu",
            seconds=round(budget.checkpoint.elapsed_s, 3),
            n_rows={part: len(rows) for part, rows in plan.rows.items()},
            n_learned_rows=len(learned_by(trained.served)),
            phases=trained.phases,
        ),
        warnings=list(dict.fromkeys(warnings)),
    )
    return Fit(Model(predictor, card, held_out=held_out), trained, phase1, budget.for_report())


def card_fields(predictor: Predictor, plan: Plan) -> dict[str, Any]:
    """Those that the predictor and the plan settle."""
    spec, target = predictor.spec, predictor.spec.target
    is_binary, used = target.task == "binary", {column.name for column in predictor.features}
    return {
        "algorithm": spec.config.algorithm,
        "task": target.task,
        "target": target.name,
        "classes": target.classes,
        "threshold": spec.threshold,
        "positive_class": target.classes[spec.positive] if target.classes and is_binary else None,
        "link": spec.link,
        "features": predictor.features,
        "ignored_columns": [x for x in plan.ignored if x.name not in used],
        "split": plan.split,
        "n_prototypes": spec.config.params.get("n_prototypes"),
        "config": spec.config,
    }


def _score_warnings(
    predictor: Predictor, held_out: HeldOut, plan: Plan, scores: Scores, phase1: Scores | None
) -> list[str]:
    config, train, warnings = predictor.spec.config, plan.rows["train"], []
    found = scored(predictor, held_out.parts["validation"], plan)
    of_a_constant = found.of_a_constant(plan.y[train], plan.weights_of(train)).loss()
    if not config.class_weight and 0 < of_a_constant <= found.loss() and len(found.y) > 1:
        warnings.append(
            "On the validation rows the model does no better than giving every row the same answer."
        )
    metric = loss_metric(plan.target.task, config.loss)
    after, before = scores.validation[metric], phase1 and phase1.validation[metric]
    is_slight = metric == "log_loss" and (after or 0) < _SLIGHT_LOG_LOSS
    if after and before and not is_slight and (cost := after / before - 1) > _NOTABLE_COST:
        warnings.append(
            f"The coordinates cost accuracy here: the validation loss is {cost:.0%} above phase "
            '1\'s. If you can do without them, train with `algorithm: "backbone"`.'
        )
    return warnings
