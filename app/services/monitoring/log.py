"""Takes monitored models' rows off the request path, and writes them in batches.

A request only adds to a bounded buffer, so no state of the database can fail or delay it.
"""

import logging
import random
import secrets
import sys
import threading
import time
import zlib
from collections import Counter, defaultdict, deque
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from app.errors import DatabaseUnavailableError
from app.periodic import Periodic
from app.services.monitoring.config import MonitorConfig
from app.services.serving.model_cache import LoadedModel
from app.services.telemetry import Telemetry
from app.store import logged_rows, monitors
from app.store.database import Database
from app.store.logged_rows import AT_ONCE, Batch, key_of
from ptarl_core.model import Predictions
from ptarl_core.monitoring import cells_of, facts_of, id_text
from ptarl_core.tables import Table, join_tables, match_names, plain_table

log = logging.getLogger(__name__)

_INTERVAL_S = 0.5
_CELLS_AT_ONCE = 250_000
_ENTRY_BYTES = 1200
_CELL_BYTES = 100  # an object, and its place in a dict
_STALL_S = 5.0


class Watching(NamedTuple):
    id: str
    name: str
    config: MonitorConfig

    def takes(self, row_id: str | None) -> bool:
        """By its id where it has one, so that every version logs the same rows."""
        if (rate := self.config.sample_rate) == 1:
            return True
        draw = random.random() if row_id is None else zlib.crc32(row_id.encode()) / 2**32
        return draw < rate


class _Entry(NamedTuple):
    monitor: Watching
    loaded: LoadedModel
    at: float
    ids: list[str | None]
    rows: list[dict[str, Any]] | Table
    predictions: Predictions
    n_bytes: int


class MonitorLog(Periodic):
    def __init__(self, database: Database, max_bytes: int, telemetry: Telemetry) -> None:
        super().__init__("monitor log", _INTERVAL_S, self._work)
        self._database, self._max_bytes, self._telemetry = database, max_bytes, telemetry
        self.watching: dict[str | None, Watching] = {}
        """By the model's name."""
        self._entries: deque[_Entry] = deque()
        self._unwritten: deque[tuple[str, list[_Entry]]] = deque()
        self._dropped: Counter[str] = Counter()
        self._n_bytes = self._n_added = self._n_taken = self._n_done = 0
        self._changed, self._refreshing = threading.Condition(), threading.Lock()

    def refresh(self) -> None:
        with self._refreshing:  # else an older reading could replace a newer
            self.watching = {
                own.name: Watching(own.id, own.name, MonitorConfig(**own.config))
                for own in monitors.everything(self._database)
                if own.name is not None
            }

    def add_rows(
        self,
        monitor: Watching,
        loaded: LoadedModel,
        sent: list[dict[str, Any]],
        rows: list[dict[str, Any]],
        found: Predictions,
    ) -> None:
        """A few JSON rows, as they were `sent` and as they were understood."""
        ids = [_id_of(row, monitor.config.id_column) for row in sent]
        if monitor.config.sample_rate < 1:
            taken = [place for place, row_id in enumerate(ids) if monitor.takes(row_id)]
            ids, rows = [ids[i] for i in taken], [rows[i] for i in taken]
            found = found[np.array(taken, np.int64)]
        features = loaded.model.predictor.features
        n_characters = sum([len(c) for row in rows for c in row.values() if isinstance(c, str)])
        size = _CELL_BYTES * len(rows) * (2 + len(features)) + 4 * n_characters
        self._add(monitor, loaded, ids, rows, found, size)

    def add_table(
        self,
        monitor: Watching,
        loaded: LoadedModel,
        table: Table,
        sent_ids: list[Any] | None,
        found: Predictions,
    ) -> None:
        ids = list(map(id_text, sent_ids)) if sent_ids else [None] * table.n_rows
        taken = np.flatnonzero(list(map(monitor.takes, ids)))
        size = _rows_at_once(loaded)
        for start in range(0, len(taken), size):
            part = table.take(rows := taken[start : start + size]).compact()
            self._add(
                monitor, loaded, [ids[i] for i in rows.tolist()], part, found[rows], part.n_bytes
            )

    def n_dropped(self, monitor_id: str) -> int:
        """Those that the database has not yet been told of."""
        return self._dropped[monitor_id]

    def drain(self, most_s: float) -> bool:
        """Waits until what has been added so far is written, unless the writing stalls."""
        deadline, goal = time.monotonic() + most_s, self._n_added
        with self._changed:
            while self._n_done < goal:
                self.wake()
                if not self._changed.wait(min(_STALL_S, deadline - time.monotonic())):
                    return False
        return True

    def stop(self) -> None:
        if not self._stopped and self._thread.is_alive() and not self.drain(3600):
            log.warning(
                "%d rows that monitors had not yet written are lost", self._n_added - self._n_done
            )
        super().stop()
        with suppress(DatabaseUnavailableError):
            self._tell_dropped()

    def _add(
        self,
        monitor: Watching,
        loaded: LoadedModel,
        ids: list[str | None],
        rows: list[dict[str, Any]] | Table,
        found: Predictions,
        size: int,
    ) -> None:
        if not ids:
            return
        size += _ENTRY_BYTES + len(ids) * 8 * (1 + loaded.n_outputs) + sum(map(sys.getsizeof, ids))
        with self._changed:
            if has_room := self._n_bytes + size <= self._max_bytes:
                self._n_bytes += size
                self._n_added += len(ids)
                self._entries.append(_Entry(monitor, loaded, time.time(), ids, rows, found, size))
        if not has_room:
            self.drop(monitor, len(ids))

    def drop(self, monitor: Watching, n_rows: int) -> None:
        with self._changed:
            self._dropped[monitor.id] += n_rows
        self._telemetry.count_dropped(monitor.name, n_rows)

    def _work(self) -> None:
        self.refresh()
        self._tell_dropped()
        goal, deadline = self._n_added, time.monotonic() + 2 * _INTERVAL_S
        while self._n_done < goal:
            if time.monotonic() > deadline:
                return self.wake()
            self._write_some()

    def _tell_dropped(self) -> None:
        for monitor_id, n_rows in list(self._dropped.items()):
            monitors.count_dropped(self._database, monitor_id, n_rows)
            with self._changed:
                self._dropped -= Counter({monitor_id: n_rows})

    def _write_some(self) -> None:
        """A batch that the database did not take is kept as it is, for the next call."""
        if not self._unwritten:
            self._unwritten.extend((secrets.token_hex(8), own) for own in self._take())
        batch_id, entries = self._unwritten[0]
        try:
            logged_rows.append(self._database, _batch(batch_id, entries))
        except DatabaseUnavailableError:
            raise
        except Exception:
            log.exception("A monitor's rows could not be written")
            self.drop(entries[0].monitor, sum(len(entry.ids) for entry in entries))
        self._unwritten.popleft()
        with self._changed:
            self._n_bytes -= sum(entry.n_bytes for entry in entries)
            if not self._unwritten:  # which were not in the order in which they came
                self._n_done = self._n_taken
            self._changed.notify_all()

    def _take(self) -> list[list[_Entry]]:
        """The oldest entries, by monitor and version."""
        groups, n_rows = defaultdict(list), 0
        while self._entries and n_rows < _rows_at_once(self._entries[0].loaded):
            entry = self._entries.popleft()
            groups[entry.monitor.id, entry.loaded.id].append(entry)
            n_rows += len(entry.ids)
        self._n_taken += n_rows
        return list(groups.values())


def _rows_at_once(loaded: LoadedModel) -> int:
    width = len(loaded.model.predictor.features) + loaded.n_outputs
    return min(AT_ONCE, max(1, _CELLS_AT_ONCE // width))


def _id_of(row: dict[str, Any], name: str | None) -> str | None:
    if name is None:
        return None
    return id_text(row[name] if name in row else row.get(match_names([name], row).get(name, name)))


def _batch(batch_id: str, entries: list[_Entry]) -> Batch:
    loaded = entries[0].loaded
    predictor, baseline = loaded.model.predictor, loaded.baseline
    entries = sorted(entries, key=lambda entry: isinstance(entry.rows, list))
    tables = [entry.rows for entry in entries if isinstance(entry.rows, Table)]
    if rows := [row for entry in entries if isinstance(entry.rows, list) for row in entry.rows]:
        tables.append(plain_table(rows, predictor.features))
    table, ids = join_tables(tables), [row_id for entry in entries for row_id in entry.ids]
    found = Predictions.joined([entry.predictions for entry in entries])
    cells = zip(ids, *cells_of(baseline, table), strict=True)
    return Batch(
        id=batch_id,
        monitor_id=entries[0].monitor.id,
        model_id=loaded.id,
        version=loaded.version or 0,
        baseline=baseline,
        times=np.array([entry.at for entry in entries for _ in entry.ids]),
        keys=[None if row_id is None else key_of(row_id) for row_id in ids],
        cells=[to_json(row).decode() for row in cells],
        facts=facts_of(baseline, predictor, table, found, [own is not None for own in ids]),
    )
