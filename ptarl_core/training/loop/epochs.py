"""The epochs of one phase, with early stopping."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from ptarl_core.base.callback import EpochRecord
from ptarl_core.base.parts import Bundle
from ptarl_core.base.tensor_file import prefixed, under
from ptarl_core.errors import DivergedError
from ptarl_core.model.manifest import PhaseSummary, StopReason
from ptarl_core.networks.params import TrainingParams
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.loop.learner import Tensors
from ptarl_core.training.loop.packs import Pack, as_arrays, as_tensors
from ptarl_core.training.loop.rounds import run_round

_PART_S = 10  # long beside the delivery of a part, and short beside the wait of another job
_MOST_EPOCHS_A_PART = 16


@dataclass(frozen=True)
class Epochs:
    """What a phase trains, and for how long."""

    phase: int
    is_refit: bool
    """Like `phase`, only to report."""
    packs: list[Pack]
    """No two have a weight of the same name."""
    validate: Callable[[Tensors], tuple[float, dict[str, float]]] | None
    """The loss and metrics of all packs' weights. With None, the last weights are kept."""
    params: TrainingParams
    max_epochs: int
    address: dict[str, Any] | None = None
    """What tells another worker which packs these are."""
    fixed_metrics: dict[str, float] | None = None
    """What to report with no `validate`, where the epochs change no answer."""
    is_warm: bool = False
    """Whether the weights are worth keeping before the first epoch."""


@dataclass
class _Progress:
    epoch: int = 0
    best_epoch: int = 0
    best_loss: float = math.inf
    gained_at: int = 0
    """The last epoch whose loss fell by `min_delta` from that of the one such before it."""
    gained_to: float = math.inf
    stopped_by: StopReason | None = None


def run_epochs(epochs: Epochs, budget: Budget) -> PhaseSummary:
    """Leaves the packs with their best weights. A resumed run goes on from the checkpoint."""
    facts, arrays = budget.saved or Bundle({}, {})
    saved, learners = as_tensors(arrays), [pack.learner for pack in epochs.packs]
    progress, best = _Progress(**facts), under("best", saved)

    def keep_if_best(parts: list[Tensors]) -> dict[str, float] | None:
        weights = {name: weight for part in parts for name, weight in part.items()}
        loss, metrics = epochs.validate(weights) if epochs.validate else (0.0, epochs.fixed_metrics)
        _require_finite(loss, epochs.phase, progress.epoch)
        if not epochs.validate or loss < progress.best_loss:
            progress.best_epoch, progress.best_loss = progress.epoch, loss
            best.update(weights)
        if not epochs.validate or loss < progress.gained_to * (1 - epochs.params.min_delta):
            progress.gained_at, progress.gained_to = progress.epoch, loss
        return metrics

    def output() -> Bundle:
        tensors = prefixed("best", best)
        for number, learner in enumerate([] if progress.stopped_by else learners):
            tensors |= prefixed(str(number), learner.state())
        return Bundle(asdict(progress), as_arrays(tensors))

    if saved and not progress.stopped_by:
        for number, learner in enumerate(learners):
            learner.restore(under(str(number), saved))
    elif epochs.is_warm and not best:
        keep_if_best([learner.current_weights() for learner in learners])
    seconds = math.inf
    while not (
        reason := progress.stopped_by or (best and _reason_to_stop(progress, epochs, budget))
    ):
        started = time.perf_counter()
        # These will be run whatever they show, so no worker's time is lost on a guess.
        last = min(epochs.max_epochs, progress.gained_at + epochs.params.patience)
        n_epochs = max(1, int(min(last - progress.epoch, _MOST_EPOCHS_A_PART, _PART_S / seconds)))
        numbers = range(progress.epoch + 1, progress.epoch + 1 + n_epochs)
        done = run_round(epochs.packs, numbers, budget, epochs.address)
        seconds = (time.perf_counter() - started) / len(done)
        for of_packs in done:
            started = time.perf_counter()
            progress.epoch += 1
            losses = {name: fmean(x.losses[name] for x in of_packs) for name in of_packs[0].losses}
            _require_finite(losses["total"], epochs.phase, progress.epoch)
            record = EpochRecord(
                phase=epochs.phase,
                refit=epochs.is_refit,
                epoch=progress.epoch,
                max_epochs=epochs.max_epochs,
                losses=losses,
                validation=keep_if_best([x.weights for x in of_packs]),
                seconds=seconds + time.perf_counter() - started,
            )
            budget.callback.epoch_ended(record)
        budget.offer(output)
    if not progress.stopped_by:
        progress.stopped_by = reason
        budget.save(output(), phase_ended=True)
    for module in (learner.network for learner in learners):
        module.load_state_dict({name: best[name] for name in module.state_dict()})
        module.zero_grad()
    return PhaseSummary(
        phase=epochs.phase,
        refit=epochs.is_refit,
        n_epochs=progress.epoch,
        best_epoch=progress.best_epoch,
        stopped_by=reason,
    )


def _reason_to_stop(progress: _Progress, epochs: Epochs, budget: Budget) -> StopReason | None:
    if budget.is_spent:
        return "time_limit"
    if progress.epoch >= epochs.max_epochs:
        return "max_epochs"
    return "patience" if progress.epoch - progress.gained_at >= epochs.params.patience else None


def _require_finite(loss: float, phase: int, epoch: int) -> None:
    if not math.isfinite(loss):
        raise DivergedError(
            f"Training diverged: the loss became {loss} in phase {phase}, epoch {epoch}. Lower "
            "`params.learning_rate`."
        )
