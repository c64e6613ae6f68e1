"""A whole run, as the list of its stages. The checkpoint is their outputs so far."""

import math
from typing import Any

import torch

from ptarl_core.base.callback import Callback
from ptarl_core.base.devices import isolated_torch
from ptarl_core.base.threads import scoring_threads
from ptarl_core.config.training import TrainConfig
from ptarl_core.model.file import Model
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.tables.table import Table
from ptarl_core.training.calibration import calibrate
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.entities import fit_entities
from ptarl_core.training.members import members_of
from ptarl_core.training.members.fitting import fit_members
from ptarl_core.training.plan import plan_run
from ptarl_core.training.pspace.learned import LearnedPSpace
from ptarl_core.training.pspace.segments import fit_segments
from ptarl_core.training.report.card import Fit, report
from ptarl_core.training.report.description import describe
from ptarl_core.training.trained import Trained, refit, weigh


def train(table: Table, config: TrainConfig, **options: Any) -> Model:
    """The model with all that describes it. The options are those of `fit`."""
    with scoring_threads(torch.get_num_threads()):
        return describe(fit(table, config, **options))


def fit(
    table: Table,
    config: TrainConfig,
    *,
    device: str = "auto",
    callback: Callback | None = None,
    checkpoint: bytes | None = None,
    module: ModuleSource | None = None,
    budget_s: float = math.inf,
) -> Fit:
    """`checkpoint` resumes a run of the same table and config. `module` is a custom backbone.

    `budget_s` ends the run as `time_limit_s` does, but the recipe takes no notice of it.
    """
    budget = Budget.start(min(config.time_limit_s or math.inf, budget_s), callback, checkpoint)
    plan = plan_run(table, config)
    data = TrainingData.of(table, plan, config, budget, device, module)  # folds, encoded rows
    with isolated_torch(data.device):
        phase1, trained = validate(data, budget.part("folds", data.folds.validating_share))
        trained = refit(trained, budget.part("refit", 0.9))
        if data.has_entity:
            phase1 = trained = fit_entities(trained)
        if data.pspace == "segments":
            trained = fit_segments(trained, budget.part("segments"))
    return report(calibrate(trained), calibrate(phase1) if data.pspace else None, budget)


def validate(data: TrainingData, budget: Budget) -> tuple[Trained, Trained]:
    """The stages that choose by out-of-fold answers: phase 1's ensemble, and the one to serve."""
    first = budget.part("phase1", data.phase1_share)
    phase1 = weigh(data, fit_members(data, members_of(data), first), first)
    if data.pspace != "learned":
        return phase1, phase1
    second = budget.part("phase2")
    phase2 = weigh(data, fit_members(data, [LearnedPSpace(phase1)], second), second)
    return phase1, phase2.after(phase1)
