"""A search of one algorithm's hyper-parameters, judged on validation rows alone."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.base.ranking import Metric, as_loss
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.config.search import MOST_TRIALS, SearchConfig, Trial, open_space
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError, DivergedError
from ptarl_core.insight.held_out import reopen
from ptarl_core.model.file import Model
from ptarl_core.tables.table import Floats, Table
from ptarl_core.training.checkpoint import pack_state, unpack_state
from ptarl_core.training.description import Fit, describe
from ptarl_core.training.run import GRACE_S, fit

_FORMAT = "ptarl-search"
_USUAL_TRIALS = 20
_RANDOM_TRIALS = 6
_LONGEST_TRIAL = 1 / 3  # of the time limit


class SearchCallback(Callback):
    def trial_ended(self, trials: list[Trial]) -> None:
        """Called before that trial's `epoch_ended` and checkpoint."""


@dataclass(frozen=True)
class SearchResult:
    model: Model
    metric: Metric
    trials: list[Trial]
    best_trial: int


@dataclass
class _State:
    trials: list[Trial] = field(default_factory=list)
    best: Model | None = None
    """Not yet described."""
    phase1_z: Floats | None = None
    best_trial: int = 0
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def unpack(cls, checkpoint: bytes | None, callback: Callback) -> "_State":
        if not (saved := unpack_state(_FORMAT, checkpoint, callback)):
            return cls()
        content, tensors = saved
        return cls(
            [Trial(**trial) for trial in content["trials"]],
            Model.from_bytes(tensors["best"].numpy().tobytes()) if tensors else None,
            tensors["phase1_z"].numpy() if "phase1_z" in tensors else None,
            content["best_trial"],
            time.monotonic() - content["elapsed_s"],
        )

    def pack(self) -> bytes:
        content = {
            "trials": [trial.model_dump() for trial in self.trials],
            "best_trial": self.best_trial,
            "elapsed_s": self.elapsed_s,
        }
        best = np.frombuffer(self.best.to_bytes(), np.uint8) if self.best else None
        arrays = {"best": best, "phase1_z": self.phase1_z}
        tensors = {name: torch.tensor(x) for name, x in arrays.items() if x is not None}
        return pack_state(_FORMAT, content, tensors)

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started


class _Quiet(Callback):
    """A trial can be stopped, but reports and saves nothing."""

    def __init__(self, poll: Callable[[], None]) -> None:
        self.poll = poll  # type: ignore[method-assign]


def run_search(
    table: Table,
    config: TrainConfig,
    options: SearchConfig,
    *,
    device: str = "auto",
    callback: SearchCallback | None = None,
    checkpoint: bytes | None = None,
) -> SearchResult:
    """`config.time_limit_s` is for the whole search, and `config.refit` for its best trial."""
    callback, space = callback or SearchCallback(), open_space(config)
    state = _State.unpack(checkpoint, callback)
    whole = config.time_limit_s or math.inf
    limit = whole * (1 - _LONGEST_TRIAL) if config.refit else whole
    n_trials = options.n_trials or (MOST_TRIALS if config.time_limit_s else _USUAL_TRIALS)

    def try_out(params: dict[str, Any], budget_s: float, *, refit: bool) -> Fit:
        changes = {"params": config.params | params, "time_limit_s": None, "refit": refit}
        own = config.model_copy(update=changes)
        return fit(table, own, device=device, callback=_Quiet(callback.poll), budget_s=budget_s)

    while len(state.trials) < n_trials:
        left = limit - state.elapsed_s
        if state.trials and left < np.median([trial.seconds for trial in state.trials]):
            break
        metric = config.ranking_metric(options.metric, state.best.card.task) if state.best else None
        params = _suggest(space, state.trials, metric, config.seed) if state.trials else {}
        started, score, error = time.monotonic(), None, None
        try:
            tried = try_out(params, min(left, whole * _LONGEST_TRIAL), refit=False)
        except (DivergedError, ConfigError) as failure:
            error = str(failure)
        else:
            metric = config.ranking_metric(options.metric, tried.model.card.task)
            score = tried.model.card.metrics.validation[metric]
            best = state.best.card.metrics.validation[metric] if state.best else None
            if state.best is None or as_loss(metric, score) < as_loss(metric, best):
                state.best, state.phase1_z = tried.model, tried.phase1_z
                state.best_trial = len(state.trials)
        number, seconds = len(state.trials), time.monotonic() - started
        state.trials.append(
            Trial(
                number=number, params=params, validation_score=score, seconds=seconds, error=error
            )
        )
        callback.trial_ended(state.trials)
        validation: dict[str, float] | None = (
            {metric: score} if metric and score is not None else None
        )
        callback.epoch_ended(EpochRecord.of_round(number + 1, n_trials, seconds, validation))
        callback.offer_checkpoint(state.pack, phase_ended=False)

    if state.best is None:
        raise ConfigError(f"Every trial failed. The first: {state.trials[0].error}")

    def seconds_left() -> float:
        callback.poll()
        return whole + GRACE_S - state.elapsed_s

    if config.refit:
        kept = try_out(state.trials[state.best_trial].params, whole - state.elapsed_s, refit=True)
    else:
        held_out = reopen(state.best.predictor, table)
        kept = Fit(state.best, held_out, held_out, state.phase1_z, seconds_left)
    model = describe(kept)
    metric = config.ranking_metric(options.metric, model.card.task)
    return SearchResult(model, metric, state.trials, state.best_trial)


def _suggest(
    space: SearchSpace, trials: list[Trial], metric: Metric | None, seed: int
) -> dict[str, Any]:
    """A function of the trials so far alone, so that a resumed search goes the same way."""
    import optuna
    from optuna import distributions

    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def distribution(allowed: Range | list[Any]) -> Any:
        if not isinstance(allowed, Range):
            return distributions.CategoricalDistribution(allowed)
        if isinstance(allowed.low, int):
            return distributions.IntDistribution(allowed.low, int(allowed.high), log=allowed.log)
        return distributions.FloatDistribution(allowed.low, allowed.high, log=allowed.log)

    ranges = {name: distribution(allowed) for name, allowed in space.items()}
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=_RANDOM_TRIALS, seed=(seed + 7919 * len(trials)) % 2**32
    )
    study = optuna.create_study(sampler=sampler)
    for trial in trials[1:]:
        loss = as_loss(metric or "", trial.validation_score)
        study.add_trial(optuna.create_trial(params=trial.params, distributions=ranges, value=loss))
    return dict(study.ask(ranges).params)
