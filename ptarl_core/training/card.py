"""What a run tells of its model: the scores, how they were had, and what to beware of."""

from typing import Any

import torch

from ptarl_core.base.ranking import loss_metric
from ptarl_core.insight.held_out import HeldOut
from ptarl_core.model.manifest import ModelCard, PhaseSummary, Scores, TrainingSummary
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.scorers.network import NetworkScorer
from ptarl_core.networks.ensemble import BLEND
from ptarl_core.training.assessment import of_a_constant, scores_of
from ptarl_core.training.context import Run

_NOTABLE_COST, _SLIGHT_LOG_LOSS = 0.02, 0.01
_NOTES = {
    "this_model": "This model did not learn from the rows that it is scored on. The validation "
    "rows settled its choices, and the test rows had no part in them.",
    "model_before_refit": "This model has learned from every row. The scores are those of the "
    "model before its refit, which learned from neither the validation nor the test rows.",
    "held_out_folds": "This model averages several folds, each of which held other rows out. A "
    "row is scored by the folds that did not learn from it, and no test row was used to stop or "
    "calibrate them. The average is usually a little better than one fold.",
}


def make_card(run: Run, served: HeldOut, assessed: list[HeldOut], warnings: list[str]) -> ModelCard:
    """`assessed` has the model of each phase, before any refit."""
    plan, predictor = run.plan, served.predictor
    *earlier, scores = (scores_of(phase.scored, plan) for phase in assessed)
    phase1 = earlier[0] if earlier else None
    on_validation = assessed[-1].scored(plan.rows["validation"])
    constant = of_a_constant(on_validation, assessed[-1])
    if (
        not run.config.class_weight
        and 0 < constant.loss() <= on_validation.loss()
        and len(on_validation.y) > 1
    ):
        warnings.append(
            "On the validation rows the model does no better than giving every row the same answer."
        )
    if phase1 and (cost := _cost_of_phase2(scores, phase1, run)) > _NOTABLE_COST:
        warnings.append(
            f"The coordinates cost accuracy here: the validation loss is {cost:.0%} above phase "
            '1\'s. If you can do without them, train with `algorithm: "backbone"`.'
        )
    metrics_of = "held_out_folds" if len(run.folds.held) > 1 else "this_model"
    metrics_of = metrics_of if served.folds is run.folds else "model_before_refit"
    on_gpu = run.device.type == "cuda"
    return ModelCard(
        **of_predictor(predictor),
        blend=_blend(predictor),
        ignored_columns=plan.ignored,
        metrics=scores,
        phase1_metrics=phase1,
        metrics_of=metrics_of,
        metrics_note=_NOTES[metrics_of],
        training=TrainingSummary(
            device=torch.cuda.get_device_name(run.device) if on_gpu else "cpu",
            seconds=round(run.checkpoint.elapsed_s, 3),
            n_rows={part: len(rows) for part, rows in plan.rows.items()},
            n_learned_rows=len(served.folds.rows),
            phases=[
                PhaseSummary(
                    phase=stage.phase,
                    refit=stage.refit,
                    n_epochs=stage.epoch,
                    best_epoch=stage.best_epoch,
                    stopped_by=stage.stopped_by,
                )
                for stage in run.checkpoint.stages
                if stage.stopped_by
            ],
        ),
        warnings=warnings,
    )


def of_predictor(predictor: Predictor) -> dict[str, Any]:
    """The fields of a card that its predictor settles."""
    spec, target = predictor.spec, predictor.spec.target
    return {
        "algorithm": spec.config.algorithm,
        "task": target.task,
        "target": target.name,
        "classes": target.classes,
        "threshold": spec.threshold,
        "positive_class": target.classes and target.classes[spec.positive]
        if target.task == "binary"
        else None,
        "link": spec.link,
        "features": predictor.features,
        "n_prototypes": spec.config.params.get("n_prototypes"),
        "config": spec.config,
    }


def _blend(predictor: Predictor) -> dict[str, float] | None:
    ensemble, scorer = predictor.spec.ensemble, predictor.scorer
    if not (ensemble and ensemble.trees and isinstance(scorer, NetworkScorer)):
        return None
    weights = scorer.arrays[BLEND].astype(float)
    return dict(zip(("network", *ensemble.trees), (weights / weights.sum()).round(3), strict=True))


def _cost_of_phase2(scores: Scores, phase1: Scores, run: Run) -> float:
    metric = loss_metric(run.plan.target.task, run.config.loss)
    after, before = scores.validation[metric], phase1.validation[metric]
    is_slight = metric == "log_loss" and (after or 0) < _SLIGHT_LOG_LOSS
    return after / before - 1 if after and before and not is_slight else 0.0
