"""What each kind of job does. Each returns the step that stores its result."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow.parquet as pq

from app.errors import NotFoundError, TooLargeError
from app.settings import Settings
from app.store import blobs, datasets, jobs, models
from app.store.attempts import Attempt
from ptarl_core.base import EpochRecord
from ptarl_core.config import SearchConfig, TrainConfig
from ptarl_core.model import Extras, Model, answer_rows, as_table, expected_of
from ptarl_core.preprocessing import load_for_training
from ptarl_core.tables import ReadOptions, Table, TableInfo, stored_batches
from ptarl_core.training import blend_models, leaderboard_entry, run_search, train
from worker.heartbeat import Heartbeat
from worker.retry import with_retry

Store = Callable[[], None]

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_MAX_WARNINGS = 50


@dataclass(frozen=True)
class JobContext:
    attempt: Attempt
    heartbeat: Heartbeat
    settings: Settings
    device: str
    resources: ExitStack
    """Closed once the result is stored."""

    def read_blob(self, blob_id: str) -> bytes:
        return with_retry(lambda: blobs.read_blob(self.attempt.database, blob_id))

    def model(self, model_id: str) -> Model:
        row = with_retry(lambda: models.get(self.attempt.database, model_id))
        return Model.from_bytes(self.read_blob(row.blob_id))

    def checkpoint(self) -> bytes | None:
        blob_id = self.attempt.job.checkpoint_blob_id
        return self.read_blob(blob_id) if blob_id else None

    def open_dataset(self) -> tuple[IO[bytes], TableInfo, ReadOptions]:
        database, dataset_id = self.attempt.database, self.attempt.job.dataset_id
        dataset = with_retry(lambda: datasets.get(database, dataset_id))
        file = self.resources.enter_context(blobs.open_blob(database, dataset.blob_id, with_retry))
        return file, TableInfo(**dataset.info), ReadOptions(**dataset.options)

    def table(self, config: TrainConfig) -> Table:
        return load_for_training(*self.open_dataset(), config, features=True)

    def storing(self, model: Model, more: dict[str, Any]) -> Store:
        data, most = model.to_bytes(), self.settings.max_model_bytes
        if len(data) > most:
            raise TooLargeError(
                f"The model takes {len(data)} bytes, over the limit of {most} (max_model_bytes). "
                "Ask for a smaller one: fewer or shallower trees, or a narrower network."
            )
        return partial(self.attempt.succeed, data, model.card.model_dump(mode="json"), more)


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


def score(context: JobContext) -> Store:
    """A batch at a time, into a Parquet file that has no name and so cannot be left behind."""
    job = context.attempt.job
    predictor, extras = context.model(job.model_id or "").predictor, Extras(**job.config)
    file, info, _ = context.open_dataset()
    output = context.resources.enter_context(TemporaryFile())  # noqa: SIM115
    n_outputs = predictor.spec.target.n_outputs + len(predictor.prototype_names)
    size = max(1, min(16_384, _CELLS_AT_ONCE // n_outputs))
    n_done, writer, warnings = 0, None, dict[str, str]()
    with ExitStack() as writing:
        for batch in stored_batches(file, info, expected_of(predictor, extras)):
            for start in range(0, batch.table.n_rows, size):
                context.heartbeat.poll()
                started = time.monotonic()
                answer = answer_rows(predictor, batch[start : start + size], extras, n_done)
                table = as_table(answer)
                writer = writer or writing.enter_context(pq.ParquetWriter(output, table.schema))
                writer.write_table(table)
                n_done += len(answer)
                for warning in answer.warnings:  # one of each kind, from where it first arose
                    if len(warnings) < _MAX_WARNINGS:
                        warnings.setdefault(warning.partition(": ")[2] or warning, warning)
                seconds = time.monotonic() - started
                context.heartbeat.epoch_ended(EpochRecord.of_round(n_done, info.n_rows, seconds))
    return partial(context.attempt.succeed_with_output, output, n_done, list(warnings.values()))


KINDS: dict[str, Callable[[JobContext], Store]] = {"train": train_one, "tune": tune, "score": score}
