"""A whole run: from a table to a scored model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ptarl_core.artifact import Model
from ptarl_core.backbones.custom import ModuleSource
from ptarl_core.config import TrainConfig
from ptarl_core.devices import resolve_device
from ptarl_core.figures import make_figures
from ptarl_core.manifest import ModelCard, PhaseSummary, Scores, TrainingSummary
from ptarl_core.predictor import Predictor
from ptarl_core.recipes import Shape, resolve
from ptarl_core.tables.leakage import leak_warnings
from ptarl_core.tables.plan import make_plan
from ptarl_core.tables.table import Table
from ptarl_core.training import assessment
from ptarl_core.training.ledger import Ledger
from ptarl_core.training.monitor import Monitor
from ptarl_core.training.phases import HELD_OUT_SHARE, Phases, Run

_MAP_ROWS = 400
_MAP_ROWS_A_SECOND = 20


def train(
    table: Table,
    config: TrainConfig,
    *,
    device: str = "auto",
    monitor: Monitor | None = None,
    checkpoint: bytes | None = None,
    module: ModuleSource | None = None,
) -> Model:
    """`checkpoint` resumes a run of the same table and config. `module` is a custom backbone."""
    ledger = Ledger(checkpoint)
    plan = make_plan(table, config, config.seed)
    config.check_target(plan.target)
    shape = Shape(len(plan.rows["train"]), len(plan.features), plan.target.n_outputs)
    config = resolve(config.model_copy(update={"task": plan.target.task}), shape)
    run = Run(table, plan, config, resolve_device(device), module, monitor or Monitor(), ledger)
    warnings = [*table.warnings, *plan.warnings, *leak_warnings(table, plan)]

    limit = config.time_limit_s or math.inf
    deadline = max(0.7 * limit, 0.95 * limit - 2)  # the rest is for scores and figures
    with _torch_state(run.device):
        phases = Phases(run, refit=False).train(deadline * (HELD_OUT_SHARE if config.refit else 1))
        judged = [assessment.assess(predictor, table, plan) for predictor in phases]
        predictor, scores = judged[-1]
        if config.refit:
            phases = Phases(run, refit=True).train(deadline)
            predictor = assessment.inherit(phases[-1], predictor, table, plan)
    figures = None
    if len(phases) == 2:
        predictor = assessment.with_shares(predictor, table, plan)
        n_map_rows = int(min(_MAP_ROWS, _MAP_ROWS_A_SECOND * limit))
        figures = make_figures(table, plan, phases[0], predictor, n_map_rows)
    phase1_scores = judged[0][1] if len(judged) == 2 else None
    return Model(predictor, _card(run, predictor, scores, phase1_scores, warnings), figures)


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
    run: Run, predictor: Predictor, scores: Scores, phase1: Scores | None, warnings: list[str]
) -> ModelCard:
    plan, config, stages = run.plan, run.config, run.ledger.stages
    if any(stage.stopped_by == "time_limit" for stage in stages):
        warnings.append(
            "`time_limit_s` cut training short. A longer limit may give a better model."
        )
    if not _beats_a_constant(run, scores):
        warnings.append(
            "On the validation rows the model does no better than giving every row the same answer."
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
            seconds=round(run.ledger.elapsed_s, 3),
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


def _beats_a_constant(run: Run, scores: Scores) -> bool:
    if not run.plan.target.classes:
        r2 = scores.validation["r2"]
        return r2 is None or r2 > 0
    y = run.plan.y[run.plan.rows["validation"]]
    shares = np.unique(y, return_counts=True)[1] / len(y)
    entropy, log_loss = -float(shares @ np.log(shares)), scores.validation["log_loss"]
    return bool(run.config.class_weight) or log_loss is None or log_loss < entropy
