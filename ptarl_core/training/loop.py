"""The epochs of one phase, with early stopping."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.errors import DivergedError
from ptarl_core.model.manifest import StopReason
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.checkpoint import Checkpoint, Stage, Tensors
from ptarl_core.training.cuda_graphs import fastest
from ptarl_core.training.data import TensorRows
from ptarl_core.training.learner import Learner, Objective
from ptarl_core.training.validation import ValidationResult


@dataclass(frozen=True)
class PhaseSettings:
    """What a phase trains on, and for how long."""

    rows: TensorRows
    validate: Callable[[Tensors], ValidationResult] | None
    """With None, the last weights are kept."""
    objective: Objective
    params: TrainingParams
    max_epochs: int
    out_of_time: Callable[[], bool]
    seed: int
    use_graphs: bool
    fixed_metrics: dict[str, float] | None = None
    """What to report with no `validate`, where the epochs change no answer."""
    is_warm: bool = False
    """Whether the weights are worth keeping before the first epoch."""
    pools: list[Tensor] | None = None
    """For each fold, which of the rows it learns from. A batch has a part for each, in turn."""


def reseed(*keys: int) -> None:
    """Randomness depends on where the run is, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


def run_epochs(
    network: nn.Module, settings: PhaseSettings, checkpoint: Checkpoint, callback: Callback
) -> None:
    """Takes the checkpoint's last stage to its end."""
    stage = checkpoint.stages[-1]
    learner = Learner(network.train(), settings.objective, settings.params, settings.rows)
    device = settings.rows.y.device
    step = fastest(learner.step, device) if settings.use_graphs else learner.step
    # Batches of one size: no lone last row, and one shape for the graph.
    pools = settings.pools or [torch.arange(len(settings.rows), device=device)]
    n_rows = min(map(len, pools))
    n_batches = max(1, min(math.ceil(n_rows / settings.params.batch_size), n_rows // 2))
    n_used = n_rows // n_batches * n_batches

    def keep_if_best() -> dict[str, float] | None:
        weights = learner.current_weights(stage.n_steps)
        if settings.validate is None:
            checkpoint.best[-1], stage.best_epoch = weights, stage.epoch
            return settings.fixed_metrics
        result = settings.validate(weights)
        _require_finite(result.loss, stage)
        if stage.best_loss is None or result.loss < stage.best_loss:
            checkpoint.best[-1], stage.best_epoch = weights, stage.epoch
            stage.best_loss, stage.best_metrics = result.loss, result.metrics
            stage.blend = result.blend
        return result.metrics

    if stage.epoch:
        learner.restore(checkpoint.learner_state)
    elif settings.is_warm:
        keep_if_best()

    while not (reason := _reason_to_stop(stage, settings, has_weights=bool(checkpoint.best[-1]))):
        started, first_step = time.perf_counter(), stage.n_steps
        stage.epoch += 1
        reseed(settings.seed, len(checkpoint.stages), stage.epoch)
        orders = (pool[torch.randperm(len(pool), device=device)[:n_used]] for pool in pools)
        for batch in torch.cat([order.view(n_batches, -1) for order in orders], dim=1):
            callback.poll()
            step(batch)
            stage.n_steps += 1
            if settings.out_of_time():
                break
        losses = learner.take_losses(stage.n_steps - first_step)
        _require_finite(losses["total"], stage)
        metrics = keep_if_best()
        callback.epoch_ended(
            EpochRecord(
                phase=stage.phase,
                refit=stage.refit,
                epoch=stage.epoch,
                max_epochs=settings.max_epochs,
                losses=losses,
                validation=metrics,
                seconds=time.perf_counter() - started,
            )
        )
        callback.offer_checkpoint(checkpoint.packer(learner.state), phase_ended=False)
    stage.stopped_by = reason
    callback.offer_checkpoint(checkpoint.packer(dict), phase_ended=True)


def _reason_to_stop(
    stage: Stage, settings: PhaseSettings, *, has_weights: bool
) -> StopReason | None:
    if not has_weights:
        return None
    if settings.out_of_time():
        return "time_limit"
    if stage.epoch >= settings.max_epochs:
        return "max_epochs"
    return "patience" if stage.epoch - stage.best_epoch >= settings.params.patience else None


def _require_finite(loss: float, stage: Stage) -> None:
    if not math.isfinite(loss):
        raise DivergedError(
            f"Training diverged: the loss became {loss} in phase {stage.phase}, epoch "
            f"{stage.epoch}. Lower `params.learning_rate`."
        )
