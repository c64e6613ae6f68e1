"""The jobs that end with a model."""

import math
import time
from contextlib import suppress

from app.errors import NotFoundError
from app.store import jobs
from app.store.tables import JobRow
from ptarl_core.config import SearchConfig, TrainConfig
from ptarl_core.model import Model
from ptarl_core.training import Helper, blend_models, leaderboard_entry, run_search, train
from worker.context import JobContext, Store
from worker.helping import Doer
from worker.retry import with_retry


def train_one(context: JobContext) -> Store:
    started, job = time.monotonic(), context.attempt.job
    budget_s = math.inf if job.budget_s is None else job.budget_s

    if job.config["algorithm"] == "blend":
        candidates = _candidates(context)
        table = context.table(candidates[0].card.config)
        model = blend_models(table, candidates, context.heartbeat.poll)
    else:
        table = context.table(config := _config(job))
        model = train(
            table,
            config,
            device=context.device,
            callback=context.heartbeat,
            checkpoint=context.checkpoint(),
            budget_s=budget_s - (time.monotonic() - started),
        )
    if (parent := context.attempt.parent) is None:
        return context.storing(model, {})
    metric = parent.config["metric"]
    return context.storing(
        model, {"metric": metric, **dict(leaderboard_entry(model, table, metric))}
    )


def _candidates(context: JobContext) -> list[Model]:
    """Those of its comparison's that gave a model, and whose model is still there."""
    database, parent_id, found = context.attempt.database, context.attempt.job.parent_id, []
    for job in with_retry(lambda: jobs.children(database, parent_id or "")):
        with suppress(NotFoundError):
            found += [context.model(job.model_id)] if job.model_id else []
    if not found:
        raise NotFoundError("The candidates' models have been deleted, so none is left to blend.")
    return found


def tune(context: JobContext) -> Store:
    fields, config = context.attempt.job.config, _config(context.attempt.job)
    options = SearchConfig(**{name: fields[name] for name in SearchConfig.model_fields})
    found = run_search(
        context.table(config),
        config,
        options,
        device=context.device,
        callback=context.heartbeat,
        checkpoint=context.checkpoint(),
    )
    context.heartbeat.trial_ended(found.trials)
    best = {"best_trial": found.best_trial, "params": found.trials[found.best_trial].params}
    return context.storing(found.model, {"metric": found.metric, **best})


def prepare_helper(context: JobContext) -> Doer:
    assert context.attempt.parent
    config = _config(context.attempt.parent)
    helper = Helper(context.table(config), config)
    return lambda context, request: helper.do(request, context.device, context.heartbeat.poll)


def _config(job: JobRow) -> TrainConfig:
    fields = job.config.items()
    return TrainConfig(**{k: value for k, value in fields if k not in SearchConfig.model_fields})
