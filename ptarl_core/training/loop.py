"""The epochs of one phase, with early stopping."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from ptarl_core.errors import DivergedError
from ptarl_core.manifest import StopReason
from ptarl_core.params import TrainingParams
from ptarl_core.pspace import PlainNetwork
from ptarl_core.training.data import Rows
from ptarl_core.training.graphs import fastest
from ptarl_core.training.learner import Learner
from ptarl_core.training.ledger import Ledger, Stage
from ptarl_core.training.monitor import EpochRecord, Monitor
from ptarl_core.training.objectives import Objective
from ptarl_core.training.validation import Judge, Validation


@dataclass(frozen=True)
class Course:
    """What a phase trains on, and for how long."""

    rows: Rows
    validation: Validation | None
    """None in a refit, which keeps its last weights."""
    objective: Objective
    params: TrainingParams
    max_epochs: int
    out_of_time: Callable[[], bool]
    seed: int
    use_graphs: bool


def reseed(*keys: int) -> None:
    """Randomness depends on where the run is, so a checkpoint needs no generator's state."""
    torch.manual_seed(int(np.random.SeedSequence(keys).generate_state(1)[0]))


def run_epochs(network: PlainNetwork, course: Course, ledger: Ledger, monitor: Monitor) -> None:
    """Takes the ledger's last stage to its end."""
    stage = ledger.stages[-1]
    learner = Learner(network.train(), course.objective, course.params, course.rows)
    judge = Judge(network, course.validation) if course.validation else None
    device = course.rows.y.device
    step = fastest(learner.step, device) if course.use_graphs else learner.step
    # Batches of one size: no lone last row, and one shape for the graph.
    n_batches = min(math.ceil(len(course.rows) / course.params.batch_size), len(course.rows) // 2)
    batch_size = len(course.rows) // n_batches

    def keep_if_best() -> dict[str, float] | None:
        weights = learner.current_weights(stage.n_steps)
        if judge is None:
            ledger.best[-1], stage.best_epoch = weights, stage.epoch
            return None
        verdict = judge(weights)
        _require_finite(verdict.loss, stage)
        if stage.best_loss is None or verdict.loss < stage.best_loss:
            ledger.best[-1], stage.best_epoch = weights, stage.epoch
            stage.best_loss = verdict.loss
            stage.sharpness, stage.shift = verdict.sharpness, verdict.shift
        return verdict.metrics

    if stage.epoch:
        learner.restore(ledger.learner_state)
    elif stage.phase == 2 and course.objective.pspace and course.objective.pspace.warm_start:
        keep_if_best()

    while not (reason := _reason_to_stop(stage, course, has_weights=bool(ledger.best[-1]))):
        started, first_step = time.perf_counter(), stage.n_steps
        stage.epoch += 1
        reseed(course.seed, len(ledger.stages), stage.epoch)
        order = torch.randperm(len(course.rows), device=device)
        for batch in order[: n_batches * batch_size].view(n_batches, batch_size):
            monitor.poll()
            step(batch)
            stage.n_steps += 1
            if course.out_of_time():
                break
        losses = learner.take_losses(stage.n_steps - first_step)
        _require_finite(losses["total"], stage)
        metrics = keep_if_best()
        monitor.epoch_ended(
            EpochRecord(
                phase=stage.phase,
                refit=stage.refit,
                epoch=stage.epoch,
                max_epochs=course.max_epochs,
                losses=losses,
                validation=metrics,
                seconds=time.perf_counter() - started,
            )
        )
        monitor.offer_checkpoint(ledger.packer(learner.state), phase_ended=False)
    stage.stopped_by = reason
    monitor.offer_checkpoint(ledger.packer(dict), phase_ended=True)


def _reason_to_stop(stage: Stage, course: Course, *, has_weights: bool) -> StopReason | None:
    if not has_weights:
        return None
    if course.out_of_time():
        return "time_limit"
    if stage.epoch >= course.max_epochs:
        return "max_epochs"
    return "patience" if stage.epoch - stage.best_epoch >= course.params.patience else None


def _require_finite(loss: float, stage: Stage) -> None:
    if not math.isfinite(loss):
        raise DivergedError(
            f"Training diverged: the loss became {loss} in phase {stage.phase}, epoch "
            f"{stage.epoch}. Lower `params.learning_rate`."
        )
