"""A whole run: from a table to a scored model."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ptarl_core.base.callback import Callback
from ptarl_core.base.devices import resolve_device
from ptarl_core.config.folds import Folds
from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.insight.held_out import HeldOut
from ptarl_core.model.file import Model
from ptarl_core.networks.modules.custom import ModuleSource
from ptarl_core.preprocessing.leakage import leak_warnings
from ptarl_core.preprocessing.plan import make_plan
from ptarl_core.preprocessing.text_fitting import with_scored_texts
from ptarl_core.tables.polling import polled_by
from ptarl_core.tables.table import Table
from ptarl_core.training.algorithm import train_networks
from ptarl_core.training.assessment import inherit, is_worse, settle, with_shares
from ptarl_core.training.card import make_card
from ptarl_core.training.checkpoint import Checkpoint
from ptarl_core.training.classical import ClassicalTrainer
from ptarl_core.training.context import HELD_OUT_SHARE, Run
from ptarl_core.training.description import Fit, describe
from ptarl_core.training.figures import map_representations

CUT_SHORT = "`time_limit_s` cut training short. A longer limit may give a better model."

_NO_REFIT = {
    True: "The refit could not finish within `time_limit_s`, so the model before it was kept. "
    "Allow more time.",
    False: "The refit came out worse than the model before it, so that model was kept.",
}
GRACE_S = 2  # past the time limit, for what describes the model


def train(table: Table, config: TrainConfig, **options: Any) -> Model:
    """The model with all that describes it. The options are those of `fit`."""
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
    callback = callback or Callback()
    state = Checkpoint(checkpoint, callback)
    plan = make_plan(table, config, config.seed)
    config.check_plan(plan, table.columns)
    warnings = [
        *table.warnings,
        *plan.warnings,
        *config.warnings(plan),
        *leak_warnings(table, plan),
    ]
    config = resolve(config.model_copy(update={"task": plan.target.task}), Shape.of(plan))
    place = resolve_device("cpu" if config.method else device)
    classical = ClassicalTrainer(config) if config.method else None
    learn = classical.train if classical else train_networks

    def start(folds: Folds, *, is_refit: bool) -> Run:
        with polled_by(callback.poll):
            scored = with_scored_texts(table, plan, config, folds.rows)
        return Run(scored, plan, config, folds, place, module, callback, state, is_refit)

    def train_on(run: Run, deadline_s: float) -> tuple[list[HeldOut], bool]:
        """The model of each phase, and whether the time ran out."""
        phases = [HeldOut(p, run.table, plan, run.folds) for p in learn(run, deadline_s)]
        if classical:
            return phases, classical.ran_out_of_time
        return phases, any(s.is_cut_short for s in state.stages if s.refit == run.is_refit)

    limit = max(min(config.time_limit_s or math.inf, budget_s), 0.0)
    deadline = max(0.7 * limit, 0.95 * limit - 3)  # the rest is for scores and descriptions
    run = start(Folds.of(table, plan, config), is_refit=False)
    with _torch_state(place):
        phases, is_cut_short = train_on(run, deadline * (HELD_OUT_SHARE if config.refit else 1))
        warnings += [CUT_SHORT] * is_cut_short
        warnings += [text for s in state.stages[:1] if s.outcome for text in s.outcome.warnings]
        *earlier, served = assessed = [settle(phase) for phase in phases]
        if config.refit:
            refitted, is_cut_short = train_on(start(Folds.for_refit(plan), is_refit=True), deadline)
            if is_cut_short or is_worse(refitted[-1], served):
                warnings.append(_NO_REFIT[is_cut_short])
            else:
                phases, served = refitted, inherit(refitted[-1], served)
    if earlier:
        served = with_shares(served)

    def seconds_left() -> float:
        callback.poll()
        return limit + GRACE_S - state.elapsed_s

    card = make_card(run, served, assessed, warnings)
    return Fit(
        model=Model(served.predictor, card),
        served=served,
        assessed=assessed[-1],
        phase1_z=map_representations(phases[0]) if earlier else None,
        seconds_left=seconds_left,
        phase1=earlier[0] if earlier else None,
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
