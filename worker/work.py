"""What each kind of job does. Each returns the step that stores its result."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow.parquet as pq

from app.errors import TooLargeError
from app.settings import Settings
from app.store import blobs, datasets, models
from app.store.attempts import Attempt
from ptarl_core.answers import Extras, answer_rows, as_table, expected_of
from ptarl_core.artifact import Model
from ptarl_core.config import TrainConfig
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import load_for_training
from ptarl_core.tables.rows import Rows
from ptarl_core.tables.schema import TableInfo
from ptarl_core.tables.stored_rows import stored_batches
from ptarl_core.tables.table import Table
from ptarl_core.training import run
from ptarl_core.training.monitor import EpochRecord
from ptarl_core.training.search import SearchConfig, search
from ptarl_core.training.standing import measure_standing
from worker.heartbeat import Heartbeat
from worker.patience import patiently

Store = Callable[[], None]

_CELLS_AT_ONCE = 500_000  # of answers: a thousand classes make a wide one
_MAX_WARNINGS = 50


@dataclass(frozen=True)
class Work:
    attempt: Attempt
    heartbeat: Heartbeat
    settings: Settings
    device: str
    resources: ExitStack
    """Closed once the result is stored."""

    def read_blob(self, blob_id: str) -> bytes:
        return patiently(lambda: blobs.read_blob(self.attempt.database, blob_id))

    def checkpoint(self) -> bytes | None:
        blob_id = self.attempt.job.checkpoint_blob_id
        return self.read_blob(blob_id) if blob_id else None

    def open_dataset(self) -> tuple[IO[bytes], TableInfo, ReadOptions]:
        database, dataset_id = self.attempt.database, self.attempt.job.dataset_id
        dataset = patiently(lambda: datasets.get(database, dataset_id))
        file = self.resources.enter_context(blobs.open_blob(database, dataset.blob_id, patiently))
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


def train(work: Work) -> Store:
    started, job = time.monotonic(), work.attempt.job
    config = TrainConfig(**job.config)
    table, checkpoint = work.table(config), work.checkpoint()
    budget_s = math.inf if job.budget_s is None else job.budget_s - (time.monotonic() - started)
    model = run.train(
        table,
        config,
        device=work.device,
        monitor=work.heartbeat,
        checkpoint=checkpoint,
        budget_s=budget_s,
    )
    if (parent := work.attempt.parent) is None:
        return work.storing(model, {})
    metric = parent.config["metric"]
    return work.storing(model, {"metric": metric, **dict(measure_standing(model, table, metric))})


def tune(work: Work) -> Store:
    fields = dict(work.attempt.job.config)
    options = SearchConfig(**{name: fields.pop(name) for name in SearchConfig.model_fields})
    config = TrainConfig(**fields)
    found = search(
        work.table(config),
        config,
        options,
        device=work.device,
        monitor=work.heartbeat,
        checkpoint=work.checkpoint(),
    )
    work.heartbeat.trial_ended(found.trials)
    best = {"best_trial": found.best_trial, "params": found.trials[found.best_trial].params}
    return work.storing(found.model, {"metric": found.metric, **best})


def score(work: Work) -> Store:
    """A batch at a time, into a Parquet file that has no name and so cannot be left behind."""
    job = work.attempt.job
    row = patiently(lambda: models.get(work.attempt.database, job.model_id or ""))
    predictor, extras = (
        Model.from_bytes(work.read_blob(row.blob_id)).predictor,
        Extras(**job.config),
    )
    file, info, _ = work.open_dataset()
    output = work.resources.enter_context(TemporaryFile())  # noqa: SIM115
    n_outputs = predictor.spec.target.n_outputs + (row.card["n_prototypes"] or 0)
    size = max(1, min(16_384, _CELLS_AT_ONCE // n_outputs))
    n_done, writer, warnings = 0, None, dict[str, str]()
    with ExitStack() as writing:
        for batch in stored_batches(file, info, expected_of(predictor, extras)):
            for start in range(0, batch.table.n_rows, size):
                work.heartbeat.poll()
                started = time.monotonic()
                answer = answer_rows(
                    predictor, _part(batch, slice(start, start + size)), extras, n_done
                )
                table = as_table(answer)
                writer = writer or writing.enter_context(pq.ParquetWriter(output, table.schema))
                writer.write_table(table)
                n_done += len(answer)
                for warning in answer.warnings:  # one of each kind, from where it first arose
                    if len(warnings) < _MAX_WARNINGS:
                        warnings.setdefault(warning.partition(": ")[2] or warning, warning)
                seconds = time.monotonic() - started
                work.heartbeat.epoch_ended(EpochRecord.of_round(n_done, info.n_rows, seconds))
    return partial(work.attempt.succeed_with_output, output, n_done, list(warnings.values()))


KINDS: dict[str, Callable[[Work], Store]] = {"train": train, "tune": tune, "score": score}


def _part(batch: Rows, rows: slice) -> Rows:
    table = batch.table
    values = {name: column[rows] for name, column in table.values.items()}
    part = Table(table.columns, values, len(range(table.n_rows)[rows]), table.warnings)
    return Rows(part, {name: cells[rows] for name, cells in batch.kept.items()})
