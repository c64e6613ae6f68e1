"""A search of one algorithm's hyper-parameters, judged on validation rows alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptarl_core.base.callback import Callback, EpochRecord
from ptarl_core.base.devices import isolated_torch
from ptarl_core.base.ranking import Metric, as_loss
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.config.search import MOST_TRIALS, SearchCallback, SearchConfig, Trial, open_space
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError, DivergedError
from ptarl_core.model.file import Model
from ptarl_core.tables.table import Table
from ptarl_core.training.calibration import calibrate
from ptarl_core.training.checkpoint import Budget, StageOutput
from ptarl_core.training.data import TrainingData
from ptarl_core.training.plan import plan_run
from ptarl_core.training.report.scores import held_out_part, scored
from ptarl_core.training.run import train, validate

_USUAL_TRIALS = 20
_RANDOM_TRIALS = 6
_LONGEST_TRIAL = 1 / 3  # of the time limit


@dataclass(frozen=True)
class SearchResult:
    model: Model
    metric: Metric
    trials: list[Trial]
    best_trial: int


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
    whole, quiet = config.time_limit_s or math.inf, _Quiet(callback.poll)
    budget = Budget.start(whole, callback, checkpoint).part("search")
    plan = plan_run(table, config)
    metric = config.ranking_metric(options.metric, plan.target.task)
    n_trials = options.n_trials or (MOST_TRIALS if config.time_limit_s else _USUAL_TRIALS)
    # Of the best trial the checkpoint is kept, from which its run is taken to the end.
    state, best = budget.saved or StageOutput({"trials": [], "best": 0, "share": 1.0}, {})
    trials = [Trial(**trial) for trial in state["trials"]]

    def with_params(params: dict[str, Any]) -> TrainConfig:
        return config.model_copy(update={"params": config.params | params, "time_limit_s": None})

    while len(trials) < n_trials:
        left = whole * state["share"] - budget.checkpoint.elapsed_s
        if trials and left < np.median([trial.seconds for trial in trials]):
            break
        params = _suggest(space, trials, metric, config.seed) if trials else {}
        trial, score, error = (
            Budget.start(min(left, whole * _LONGEST_TRIAL), quiet, None),
            None,
            None,
        )
        try:
            data = TrainingData.of(table, plan, with_params(params), trial, device)
            score = _validation_metrics(data, trial)[metric]
        except (DivergedError, ConfigError) as failure:
            error = str(failure)
        else:
            if not best or as_loss(metric, score) < as_loss(
                metric, trials[state["best"]].validation_score
            ):
                best = {"checkpoint": np.frombuffer(trial.checkpoint.pack(), np.uint8)}
                state |= {
                    "best": len(trials),
                    "share": 1 - _LONGEST_TRIAL if data.folds.refit else 0.9,
                }
        number, seconds = len(trials), trial.checkpoint.elapsed_s
        trials.append(
            Trial(
                number=number, params=params, validation_score=score, seconds=seconds, error=error
            )
        )
        callback.trial_ended(trials)
        validation = None if score is None else {str(metric): score}
        callback.epoch_ended(EpochRecord.of_round(number + 1, n_trials, seconds, validation))
        budget.save(StageOutput(state | {"trials": [trial.model_dump() for trial in trials]}, best))

    if not best:
        raise ConfigError(f"Every trial failed. The first: {trials[0].error}")
    kept, left = trials[state["best"]], whole - budget.checkpoint.elapsed_s
    model = train(
        table,
        with_params(kept.params),
        device=device,
        callback=quiet,
        checkpoint=best["checkpoint"].tobytes(),
        budget_s=kept.seconds + left,
    )
    return SearchResult(model, metric, trials, kept.number)


def _validation_metrics(data: TrainingData, budget: Budget) -> dict[str, float | None]:
    with isolated_torch(data.device):
        trained = calibrate(validate(data, budget.part("folds"))[1])
    return scored(trained.predictor, held_out_part(trained, "validation"), data.plan).metrics()


def _suggest(space: SearchSpace, trials: list[Trial], metric: Metric, seed: int) -> dict[str, Any]:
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
        loss = as_loss(metric, trial.validation_score)
        study.add_trial(optuna.create_trial(params=trial.params, distributions=ranges, value=loss))
    return dict(study.ask(ranges).params)
