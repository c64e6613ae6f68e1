"""The jobs that end with a model."""

import math
import time
from contextlib import suppress

from app.errors import NotFoundError
from app.store import jobs
from ptarl_core.config import SearchConfig, TrainConfig
from ptarl_core.model import Model
from ptarl_core.training import blend_models, leaderboard_entry, run_search, train
from worker.context import JobContext, Store
from worker.retry import with_retry


def train_one(context: JobContext) -> Store:
    started, job = time.monotonic(), context.attempt.job
    budget_s = math.inf if job.budget_s is None else job.budget_s

    if job.config["algorithm"] == "blend":
        candidates = _candidates(context)
        table = context.table(candidates[0].card.config)
        model = blend_models(table, candidates, context.heartbeat.poll)
    else:
        table = context.table(config := TrainConfig(**job.config))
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
    fields = dict(context.attempt.job.config)
    options = SearchConfig(**{name: fields.pop(name) for name in SearchConfig.model_fields})
    config = TrainConfig(**fields)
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
