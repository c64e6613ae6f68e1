"""Predicted rows as they wait in a buffer, and as a batch for the store."""

import hashlib
from dataclasses import replace
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from app.services.monitoring.config import MonitorConfig
from app.services.serving.model_cache import LoadedModel
from app.store.logged_rows import Batch, rows_in_a_batch
from ptarl_core.model import Predictions
from ptarl_core.tables import Table, join_tables, plain_table


class WatchedName(NamedTuple):
    monitor_id: str
    project: str
    name: str
    config: MonitorConfig


class Entry(NamedTuple):
    monitor: WatchedName
    loaded: LoadedModel
    at: float
    request: tuple[str, int] | None
    """Its Idempotency-Key, and which part of the request this is."""
    ids: list[str | None]
    extras: list[list[str | None]]
    rows: list[dict[str, Any]] | Table
    """As they were understood."""
    predictions: Predictions
    n_bytes: int

    @property
    def share(self) -> float:
        """Of a full batch."""
        return len(self.ids) / rows_in_a_batch(self.loaded.model.predictor)


def batch_of(batch_id: str, entries: list[Entry]) -> Batch:
    """They are of one monitor and version."""
    loaded, monitor_id = entries[0].loaded, entries[0].monitor.monitor_id
    predictor = loaded.model.predictor
    parts: list[Table] = []
    for is_plain, run in groupby(entries, lambda entry: isinstance(entry.rows, list)):
        rows: list[Any] = [entry.rows for entry in run]
        parts += [plain_table([*chain(*rows)], predictor.features)] if is_plain else rows
    table, ids = join_tables(parts), [row_id for entry in entries for row_id in entry.ids]
    found = Predictions.joined([entry.predictions for entry in entries])
    times = np.array([entry.at for entry in entries for _ in entry.ids])
    source = monitor_id, loaded.id, loaded.version or 0, loaded.baseline
    extras = [row for entry in entries for row in entry.extras]
    batch = Batch.of(source, predictor, table, found, ids, extras, times)
    requests, start = [], 0
    for entry in entries:
        # With its rows, so that a key that is used again for others does not hide them.
        its_cells = batch.cells[start : (start := start + len(entry.ids))]
        digest = (
            entry.request
            and hashlib.sha256(to_json([monitor_id, entry.request, its_cells])).hexdigest()
        )
        requests.append((digest, len(its_cells)))
    return replace(batch, id=batch_id, requests=requests)
