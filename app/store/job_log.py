"""Logs a scoring job's rows for the monitor of its model's name, if there is one."""

import pickle
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO

import numpy as np
import pyarrow as pa

from app.errors import NotFoundError
from app.store import models, monitors, tallies
from app.store.database import Database
from app.store.logged_rows import Batch, rows_in_a_batch
from app.store.tables import JobRow
from ptarl_core.model import Model, Predictions
from ptarl_core.monitoring import Baseline, id_text, sampled
from ptarl_core.tables import ParsedRows


class JobLog:
    """Rows wait in a file until all are answered, so that a job that fails logs none.

    Each batch has the same digest in every attempt, so that none is logged twice.
    """

    def __init__(self, database: Database, job: JobRow, model: Model, file: IO[bytes]) -> None:
        self._job_id, self._model, self._file, self._n_batches = job.id, model, file, 0
        self._row = row = models.get(database, job.model_id or "")
        self._monitor = None
        with suppress(NotFoundError):
            self._monitor = monitors.get(database, row.name or "")
        self.has_monitor = self._monitor is not None
        self._baseline = Baseline.of(model) if self._monitor else None
        self.id_column: str | None = self._monitor.config["id_column"] if self._monitor else None
        extras = [column.name for column in self._baseline.extras] if self._baseline else []
        self.columns = tuple(filter(None, [self.id_column, *extras]))
        """Those that it logs beside the features, if the rows have them."""

    def add(self, rows: ParsedRows, found: Predictions) -> None:
        """`rows` keep those of `columns` that they have."""
        if not (monitor := self._monitor) or not self._baseline:
            return
        predictor, config = self._model.predictor, monitor.config
        sent = {k: pa.array(rows.kept[k]).to_pylist() for k in self.columns if k in rows.kept}
        ids = list(map(id_text, sent.get(self.id_column or "") or [None] * rows.table.n_rows))
        extras = self._baseline.extras_of(sent, len(ids))
        taken = sampled(ids, config["sample_rate"], f"{self._job_id} {self._n_batches}")
        version, size = (self._row.id, self._row.version or 0), rows_in_a_batch(predictor)
        for some in (taken[start : start + size] for start in range(0, len(taken), size)):
            batch = Batch.of(
                (monitor.id, *version, self._baseline),
                predictor,
                rows.table.take(some),
                found[some],
                [ids[i] for i in some],
                [extras[i] for i in some],
                np.full(len(some), time.time()),
            )
            digest = f"{monitor.id} {self._job_id} {self._n_batches}"
            kept_s = config["retention_days"] * tallies.DAY
            batch = replace(batch, requests=[(digest, len(some))], remembered_s=kept_s)
            pickle.dump(batch, self._file)
            self._n_batches += 1

    def batches(self) -> Iterator[Batch]:
        """For `logged_rows.append`."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._n_batches))
