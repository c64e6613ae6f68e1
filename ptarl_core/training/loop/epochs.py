"""The epochs of one phase, with early stopping."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ptarl_core.base.callback import EpochRecord
from ptarl_core.base.tensor_file import prefixed, under
from ptarl_core.errors import DivergedError
from ptarl_core.model.manifest import PhaseSummary, StopReason
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.checkpoint import Budget, StageOutput
from ptarl_core.training.loop.cuda_graphs import fastest
from ptarl_core.training.loop.learner import Learner, Objective, Tensors
from ptarl_core.training.loop.rows import TensorRows


@dataclass(frozen=True)
class Epochs:
    """What a phase trains on, and for how long."""

    phase: int
    is_refit: bool
    """Like `phase`, only to report."""
    rows: TensorRows
    pools: list[Tensor]
    """Sets of the rows. A batch has an equal part from each, in turn."""
    objective: Objective
    validate: Callable[[Tensors], tuple[float, dict[str, float]]] | None
    """Some weights' loss and metrics. With None, the last weights are kept."""
    params: TrainingParams
    max_epochs: int
    seed: tuple[int, int]
    use_graphs: bool = True
    fixed_metrics: dict[str, float] | None = None
    """What to report with no `validate`, where the epochs change no answer."""
    is_warm: bool = False
    """Whether the weights are worth keeping before the first epoch."""


@dataclass
class _Progress:
    epoch: int = 0
    n_steps: int = 0
    best_epoch: int = 0
    best_loss: float | None = None
    stopped_by: StopReason | None = None


def reseed(*keys: int) -> None:
    """Randomness depends on where the run is, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


def run_epochs(module: nn.Module, epochs: Epochs, budget: Budget) -> PhaseSummary:
    """Leaves `module` with its best weights. A resumed run goes on from the checkpoint."""
    facts, arrays = budget.saved or StageOutput({}, {})
    saved = {name: torch.from_numpy(array) for name, array in arrays.items()}
    progress, best = _Progress(**facts), under("best", saved)
    learner = Learner(module.train(), epochs.objective, epochs.params, epochs.rows)
    device = epochs.rows.y.device
    step = fastest(learner.step, device) if epochs.use_graphs else learner.step

    def keep_if_best() -> dict[str, float] | None:
        weights = learner.current_weights(progress.n_steps)
        loss, metrics = epochs.validate(weights) if epochs.validate else (0.0, epochs.fixed_metrics)
        _require_finite(loss, epochs.phase, progress.epoch)
        if not epochs.validate or progress.best_loss is None or loss < progress.best_loss:
            progress.best_epoch, progress.best_loss = progress.epoch, loss
            best.update(weights)
        return metrics

    def output(state: Tensors) -> StageOutput:
        tensors = prefixed("best", best) | prefixed("learner", state)
        return StageOutput(
            asdict(progress), {name: x.numpy(force=True) for name, x in tensors.items()}
        )

    if state := under("learner", saved):
        learner.restore(state)
    elif epochs.is_warm and not best:
        keep_if_best()
    while not (
        reason := progress.stopped_by or (best and _reason_to_stop(progress, epochs, budget))
    ):
        started, first_step = time.perf_counter(), progress.n_steps
        progress.epoch += 1
        reseed(*epochs.seed, progress.epoch)
        for batch in _batches(epochs.pools, epochs.params.batch_size):
            step(batch)
            progress.n_steps += 1
            if not budget.has_time():
                break
        losses = learner.take_losses(progress.n_steps - first_step)
        _require_finite(losses["total"], epochs.phase, progress.epoch)
        budget.callback.epoch_ended(
            EpochRecord(
                phase=epochs.phase,
                refit=epochs.is_refit,
                epoch=progress.epoch,
                max_epochs=epochs.max_epochs,
                losses=losses,
                validation=keep_if_best(),
                seconds=time.perf_counter() - started,
            )
        )
        budget.offer(lambda: output(learner.state()))
    if not progress.stopped_by:
        progress.stopped_by = reason
        budget.save(output({}), phase_ended=True)
    module.load_state_dict(best)
    module.zero_grad()
    return PhaseSummary(
        phase=epochs.phase,
        refit=epochs.is_refit,
        n_epochs=progress.epoch,
        best_epoch=progress.best_epoch,
        stopped_by=reason,
    )


def _batches(pools: list[Tensor], batch_size: int) -> Tensor:
    """Of one size: no lone last row, and one shape for a CUDA graph."""
    n_rows = min(map(len, pools))
    n_batches = max(1, min(math.ceil(n_rows / batch_size), n_rows // 2))
    n_used = n_rows // n_batches * n_batches
    orders = (pool[torch.randperm(len(pool), device=pool.device)[:n_used]] for pool in pools)
    return torch.cat([order.view(n_batches, -1) for order in orders], dim=1)


def _reason_to_stop(progress: _Progress, epochs: Epochs, budget: Budget) -> StopReason | None:
    if budget.is_spent:
        return "time_limit"
    if progress.epoch >= epochs.max_epochs:
        return "max_epochs"
    return "patience" if progress.epoch - progress.best_epoch >= epochs.params.patience else None


def _require_finite(loss: float, phase: int, epoch: int) -> None:
    if not math.isfinite(loss):
        raise DivergedError(
            f"Training diverged: the loss became {loss} in phase {phase}, epoch {epoch}. Lower "
            "`params.learning_rate`."
        )
