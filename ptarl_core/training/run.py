"""A whole run: from a table to a scored model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from ptarl_core.base.devices import resolve_device
from ptarl_core.base.monitor import Monitor
from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.file import Model
from ptarl_core.model.manifest import ModelCard, PhaseSummary, Scores, TrainingSummary
from ptarl_core.model.predictor import Predictor
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.preprocessing.leakage import leak_warnings
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.tables.table import Table
from ptarl_core.training.algorithm import train_networks
from ptarl_core.training.assessment import assess, inherit, with_shares
from ptarl_core.training.checkpoint import Checkpoint
from ptarl_core.training.classical import ClassicalTrainer
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.description import Fit, describe
from ptarl_core.training.figures import map_representations

CUT_SHORT = "`time_limit_s` cut training short. A longer limit may give a better model."

_NOTABLE_COST, _SLIGHT_LOG_LOSS = 0.02, 0.01
GRACE_S = 2  # past the time limit, for what describes the model


def train(table: Table, config: TrainConfig, **options: Any) -> Model:
    """The model with all that describes it. The options are those of `fit`."""
    return describe(fit(table, config, **options))


def fit(
    table: Table,
    config: TrainConfig,
    *,
    device: str = "auto",
    monitor: Monitor | None = None,
    checkpoint: bytes | None = None,
    module: ModuleSource | None = None,
    budget_s: float = math.inf,
) -> Fit:
    """`checkpoint` resumes a run of the same table and config. `module` is a custom backbone.

    `budget_s` ends the run as `time_limit_s` does, but the recipe takes no notice of it.
    """
    monitor = monitor or Monitor()
    state = Checkpoint(checkpoint, monitor)
    plan = make_plan(table, config, config.seed)
    config.check_target(plan.target)
    warnings = [*table.warnings, *plan.warnings, *config.warnings(), *leak_warnings(table, plan)]
    config = resolve(config.model_copy(update={"task": plan.target.task}), Shape.of(plan))
    place = resolve_device("cpu" if config.method else device)
    run = Run(table, plan, config, place, module, monitor, state)
    classical = ClassicalTrainer(run) if config.method else None

    def learn(deadline_s: float, *, refit: bool) -> list[Predictor]:
        if classical:
            return classical.train(deadline_s, refit=refit)
        return train_networks(run, deadline_s, refit=refit)

    limit = max(min(config.time_limit_s or math.inf, budget_s), 0.0)
    deadline = max(0.7 * limit, 0.95 * limit - 3)  # the rest is for scores and descriptions
    with _torch_state(run.device):
        phases = learn(deadline * (HELD_OUT_SHARE if config.refit else 1), refit=False)
        *earlier, assessed = (assess(predictor, table, plan) for predictor in phases)
        predictor = assessed.predictor
        if config.refit:
            phases = learn(deadline, refit=True)
            predictor = inherit(phases[-1], predictor, table, plan)
    if earlier:
        predictor = with_shares(predictor, table, plan)
    if any(stage.stopped_by == "time_limit" for stage in state.stages) or (
        classical and classical.ran_out_of_time
    ):
        warnings.append(CUT_SHORT)

    def seconds_left() -> float:
        monitor.poll()
        return limit + GRACE_S - state.elapsed_s

    card = _card(run, predictor, assessed.scores, earlier[0].scores if earlier else None, warnings)
    return Fit(
        model=Model(predictor, card),
        table=table,
        plan=plan,
        before_refit=assessed.predictor,
        test_predictions=assessed.test_predictions,
        phase1_z=map_representations(phases[0], table, plan) if earlier else None,
        seconds_left=seconds_left,
    )


@contextmanager
def _torch_state(device: torch.device) -> Iterator[None]:
    """Leaves the caller's random generators and precision as they were."""
    if device.type == "cpu":
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
        return
    matmul = torch.backends.cuda.matmul
    precision, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with torch.cuda.device(device), torch.random.fork_rng([device]), torch.enable_grad():
            yield
    finally:
        matmul.fp32_precision = precision


def _card(
    run: Run,
    predictor: Predictor,
    scores: Scores,
    phase1: Scores | None,
    warnings: list[str],
) -> ModelCard:
    plan, config, stages = run.plan, predictor.spec.config, run.checkpoint.stages
    if not _beats_a_constant(run, scores):
        warnings.append(
            "On the validation rows the model does no better than giving every row the same answer."
        )
    if phase1 and (cost := _cost_of_phase2(scores, phase1)) > _NOTABLE_COST:
        warnings.append(
            f"The coordinates cost accuracy here: the validation loss is {cost:.0%} above phase "
            '1\'s. If you can do without them, train with `algorithm: "backbone"`.'
        )
    on_gpu = run.device.type == "cuda"
    return ModelCard(
        algorithm=config.algorithm,
        task=plan.target.task,
        target=plan.target.name,
        classes=plan.target.classes,
        threshold=predictor.spec.threshold,
        features=predictor.features,
        ignored_columns=plan.ignored,
        n_prototypes=config.params.get("n_prototypes"),
        metrics=scores,
        phase1_metrics=phase1,
        metrics_of="model_before_refit" if config.refit else "this_model",
        config=config,
        training=TrainingSummary(
            device=torch.cuda.get_device_name(run.device) if on_gpu else "cpu",
            seconds=round(run.checkpoint.elapsed_s, 3),
            n_rows={part: len(rows) for part, rows in plan.rows.items()},
            phases=[
                PhaseSummary(
                    phase=stage.phase,
                    refit=stage.refit,
                    n_epochs=stage.epoch,
                    best_epoch=stage.best_epoch,
                    stopped_by=stage.stopped_by,
                )
                for stage in stages
                if stage.stopped_by
            ],
        ),
        warnings=warnings,
    )


def _cost_of_phase2(scores: Scores, phase1: Scores) -> float:
    after, before = (
        x.validation.get("log_loss") or x.validation.get("rmse") for x in (scores, phase1)
    )
    is_slight = "log_loss" in scores.validation and (after or 0) < _SLIGHT_LOG_LOSS
    return after / before - 1 if after and before and not is_slight else 0.0


def _beats_a_constant(run: Run, scores: Scores) -> bool:
    if not run.plan.target.classes:
        r2 = scores.validation["r2"]
        return r2 is None or r2 > 0
    y = run.plan.y[run.plan.rows["validation"]]
    shares = np.unique(y, return_counts=True)[1] / len(y)
    entropy, log_loss = -float(shares @ np.log(shares)), scores.validation["log_loss"]
    return bool(run.config.class_weight) or log_loss is None or log_loss < entropy
