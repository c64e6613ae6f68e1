"""A search of one algorithm's hyper-parameters, judged on validation rows alone."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ptarl_core.base.callback import EpochRecord, Quiet
from ptarl_core.base.devices import isolated_torch, resolve_device
from ptarl_core.base.parts import Bundle, JobPart
from ptarl_core.base.ranking import Metric, as_loss
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.config.search import MOST_TRIALS, SearchCallback, SearchConfig, Trial, open_space
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError, DivergedError
from ptarl_core.model.file import Model
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Table
from ptarl_core.training.calibration import calibrate
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.plan import plan_run
from ptarl_core.training.report.scores import held_out_part, scored
from ptarl_core.training.run import train, validate

_USUAL_TRIALS = 20
_RANDOM_TRIALS = 6
_TRIALS_A_HELPER = 4  # on offer, so that it is not idle while a long one runs here
_LONGEST_TRIAL = 1 / 3  # of the time limit


@dataclass(frozen=True)
class SearchResult:
    model: Model
    metric: Metric
    trials: list[Trial]
    best_trial: int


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
    whole = config.time_limit_s or math.inf
    budget = Budget.start(whole, callback, checkpoint).part("search")
    plan, parts = plan_run(table, config), budget.parts
    metric = config.ranking_metric(options.metric, plan.target.task)
    n_trials = options.n_trials or (MOST_TRIALS if config.time_limit_s else _USUAL_TRIALS)
    on_gpu = not config.method and resolve_device(device).type == "cuda"
    # Of the best trial the checkpoint is kept, from which its run is taken to the end.
    state, best = budget.saved or Bundle({"trials": [], "best": 0, "share": 1.0}, {})
    trials = [Trial(**trial) for trial in state["trials"]]

    def seconds_left() -> float:
        return whole * state["share"] - budget.checkpoint.elapsed_s

    def has_time() -> bool:
        return not trials or seconds_left() >= np.median([trial.seconds for trial in trials])

    def request(params: dict[str, Any]) -> Bundle:
        limit_s = min(seconds_left(), whole * _LONGEST_TRIAL)
        return Bundle({"trial": params, "metric": metric, "limit_s": limit_s}, {})

    def here(params: dict[str, Any]) -> Bundle:
        if not has_time():
            return Bundle({}, {})
        return run_trial(table, plan, config, request(params), device, callback.poll)

    begun: deque[JobPart] = deque()
    while True:
        n_ahead = _TRIALS_A_HELPER * parts.helpers.count(on_gpu=on_gpu)
        while len(begun) <= n_ahead and (number := len(trials) + len(begun)) < n_trials:
            if _n_seen(number) > len(trials) or not has_time():
                break
            params = _suggest(space, trials[: _n_seen(number)], metric, config.seed, number)
            do = partial(here, params)
            begun.append(parts.offer(request(params), do, on_gpu=on_gpu) if begun else JobPart(do))
        if not begun:
            break
        if (found := parts.advance(begun[0])) is None and seconds_left() > 0:
            continue
        begun.popleft()
        if not (found and found.facts):  # there was no time for it
            continue
        trials.append(trial := Trial(number=len(trials), **found.facts["trial"]))
        score, least = trial.validation_score, trials[state["best"]].validation_score
        if found.arrays and (not best or as_loss(metric, score) < as_loss(metric, least)):
            share = 1 - _LONGEST_TRIAL if found.facts["has_refit"] else 0.9
            best, state = found.arrays, state | {"best": trial.number, "share": share}
        callback.trial_ended(trials)
        validation = None if score is None else {str(metric): score}
        callback.epoch_ended(EpochRecord.of_round(len(trials), n_trials, trial.seconds, validation))
        budget.save(Bundle(state | {"trials": [trial.model_dump() for trial in trials]}, best))

    if not best:
        raise ConfigError(f"Every trial failed. The first: {trials[0].error}")
    kept, left = trials[state["best"]], whole - budget.checkpoint.elapsed_s
    model = train(
        table,
        _with_params(config, kept.params),
        device=device,
        callback=Quiet(callback.poll),
        checkpoint=best["checkpoint"].tobytes(),
        budget_s=kept.seconds + left,
    )
    return SearchResult(model, metric, trials, kept.number)


def run_trial(
    table: Table,
    plan: Plan,
    config: TrainConfig,
    request: Bundle,
    device: str,
    poll: Callable[[], None],
) -> Bundle:
    """Its record, and its checkpoint unless it failed."""
    params, budget = (
        request.facts["trial"],
        Budget.start(request.facts["limit_s"], Quiet(poll), None),
    )
    score, error, has_refit, arrays = None, None, False, {}
    try:
        data = TrainingData.of(table, plan, _with_params(config, params), budget, device)
        score = _validation_metrics(data, budget)[request.facts["metric"]]
    except (DivergedError, ConfigError) as failure:
        error = str(failure)
    else:
        has_refit = bool(data.folds.refit)
        arrays = {"checkpoint": np.frombuffer(budget.checkpoint.pack(), np.uint8)}
    trial = {"params": params, "validation_score": score, "error": error}
    trial["seconds"] = budget.checkpoint.elapsed_s
    return Bundle({"trial": trial, "has_refit": has_refit}, arrays)


def _with_params(config: TrainConfig, params: dict[str, Any]) -> TrainConfig:
    return config.model_copy(update={"params": config.params | params, "time_limit_s": None})


def _n_seen(number: int) -> int:
    """The trials that this one is chosen by. The others before it may still be running."""
    n_seen = number * 3 // 4
    return n_seen if n_seen > _RANDOM_TRIALS else 0


def _validation_metrics(data: TrainingData, budget: Budget) -> dict[str, float | None]:
    with isolated_torch(data.device):
        trained = calibrate(validate(data, budget.part("folds"))[1])
    return scored(trained.predictor, held_out_part(trained, "validation"), data.plan).metrics()


def _suggest(
    space: SearchSpace, trials: list[Trial], metric: Metric, seed: int, number: int
) -> dict[str, Any]:
    """A function of these alone, so that a search goes one way when resumed, and with any help."""
    if not number:
        return {}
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
        n_startup_trials=_RANDOM_TRIALS, seed=(seed + 7919 * number) % 2**32
    )
    study = optuna.create_study(sampler=sampler)
    for trial in trials[1:]:
        loss = as_loss(metric, trial.validation_score)
        study.add_trial(optuna.create_trial(params=trial.params, distributions=ranges, value=loss))
    return dict(study.ask(ranges).params)
