"""Predicted rows as they wait in a buffer, and as a batch for the store."""

import hashlib
import random
import zlib
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from app.services.monitoring.config import MonitorConfig
from app.services.serving.model_cache import LoadedModel
from app.store.logged_rows import AT_ONCE, Batch, key_of
from ptarl_core.model import Predictions
from ptarl_core.monitoring import cells_of, facts_of
from ptarl_core.tables import Table, join_tables, plain_table

_CELLS_AT_ONCE = 250_000


class WatchedName(NamedTuple):
    monitor_id: str
    project: str
    name: str
    config: MonitorConfig

    def sample(self, ids: list[str | None], key: str | None) -> np.ndarray:
        """The rows to log. By id, so that every version logs the same; or as a repeat would."""
        if (rate := self.config.sample_rate) == 1:
            return np.arange(len(ids))
        draw = random.Random(key).random if key else random.random
        draws = [
            draw() if row_id is None else zlib.crc32(row_id.encode()) / 2**32 for row_id in ids
        ]
        return np.flatnonzero(np.less(draws, rate))


class Entry(NamedTuple):
    monitor: WatchedName
    loaded: LoadedModel
    at: float
    request: tuple[str, int] | None
    """Its Idempotency-Key, and which part of the request this is."""
    ids: list[str | None]
    rows: list[dict[str, Any]] | Table
    """As they were understood."""
    predictions: Predictions
    n_bytes: int

    @property
    def share(self) -> float:
        """Of a full batch."""
        return len(self.ids) / rows_in_a_batch(self.loaded)


def rows_in_a_batch(loaded: LoadedModel) -> int:
    width = len(loaded.model.predictor.features) + loaded.n_outputs
    return min(AT_ONCE, max(1, _CELLS_AT_ONCE // width))


def batch_of(batch_id: str, entries: list[Entry]) -> Batch:
    """They are of one monitor and version."""
    loaded, monitor_id = entries[0].loaded, entries[0].monitor.monitor_id
    predictor, baseline = loaded.model.predictor, loaded.baseline
    parts: list[Table] = []
    for is_plain, run in groupby(entries, lambda entry: isinstance(entry.rows, list)):
        rows: list[Any] = [entry.rows for entry in run]
        parts += [plain_table([*chain(*rows)], predictor.features)] if is_plain else rows
    table, ids = join_tables(parts), [row_id for entry in entries for row_id in entry.ids]
    found = Predictions.joined([entry.predictions for entry in entries])
    cells = [to_json(row).decode() for row in zip(ids, *cells_of(baseline, table), strict=True)]
    requests, start = [], 0
    for entry in entries:
        # With its rows, so that a key that is used again for others does not hide them.
        its_cells = cells[start : (start := start + len(entry.ids))]
        digest = (
            entry.request
            and hashlib.sha256(to_json([monitor_id, entry.request, its_cells])).hexdigest()
        )
        requests.append((digest, len(its_cells)))
    return Batch(
        id=batch_id,
        monitor_id=monitor_id,
        model_id=loaded.id,
        version=loaded.version or 0,
        baseline=baseline,
        times=np.array([entry.at for entry in entries for _ in entry.ids]),
        keys=[None if row_id is None else key_of(row_id) for row_id in ids],
        cells=cells,
        facts=facts_of(baseline, predictor, table, found, [row_id is not None for row_id in ids]),
        requests=requests,
    )
