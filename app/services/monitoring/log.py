"""Takes monitored models' rows off the request path, and writes them in batches.

A request only adds to a bounded buffer, so no state of the database can fail or delay it.
"""

import logging
import secrets
import sys
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from app.errors import DatabaseUnavailableError
from app.periodic import Periodic
from app.services.monitoring.config import MonitorConfig
from app.services.monitoring.entries import Entry, WatchedName, batch_of
from app.services.serving.model_cache import LoadedModel
from app.services.telemetry import Telemetry
from app.store import actors, log_writers, logged_rows, monitors
from app.store.database import Database
from app.store.logged_rows import rows_in_a_batch
from ptarl_core.model import Predictions
from ptarl_core.monitoring import id_text, sampled
from ptarl_core.tables import Table

log = logging.getLogger(__name__)

STOP_S = 20.0
"""How long a stop may write. The buffer takes no more rows than that."""

_INTERVAL_S = 0.5
_RENEWAL_S = 2.0
_STALL_S = 5.0
_ENTRY_BYTES = 1200
_CELL_BYTES = 100  # an object, and its place in a dict


class MonitorLog(Periodic):
    def __init__(self, database: Database, max_bytes: int, telemetry: Telemetry) -> None:
        super().__init__("monitor log", _INTERVAL_S, self._work)
        self._database, self._max_bytes, self._telemetry = database, max_bytes, telemetry
        self._watching: dict[str, dict[str | None, WatchedName]] = {}
        self._entries: deque[Entry] = deque()
        self._unwritten: deque[tuple[str, list[Entry]]] = deque()
        self._dropped: Counter[str] = Counter()
        self._untold: deque[tuple[str, str, int]] = deque()
        """Counts on their way to the database: a monitor's id, a batch's id, and the rows."""
        self._n_bytes = self._n_added = self._n_taken = self._n_done = 0
        self._n_batches, self._seconds_a_batch = 0.0, 0.15
        self._writer_id, self._renewed_at = log_writers.new_id(), 0.0
        self._changed, self._refreshing = threading.Condition(), threading.Lock()

    @property
    def watching(self) -> dict[str | None, WatchedName]:
        """The monitors of the caller's project, by the model's name."""
        return self._watching.get(actors.project(), {})

    def refresh(self) -> None:
        found: dict[str, dict[str | None, WatchedName]] = defaultdict(dict)
        # Locked, or an older reading could replace a newer.
        with self._refreshing, actors.acting(actors.SERVICE):
            for row in monitors.everything(self._database):
                if row.name is not None:
                    monitor = WatchedName(
                        row.id, row.project, row.name, MonitorConfig(**row.config)
                    )
                    found[row.project][row.name] = monitor
                    # An alert needs a sample before the first rise.
                    self._telemetry.count_dropped(row.project, row.name, 0)
            self._watching = found
        if found and not self._stopped and time.monotonic() > self._renewed_at + _RENEWAL_S:
            with suppress(DatabaseUnavailableError):  # a full disk must not stop a start
                self._renew()

    def add(
        self,
        monitor: WatchedName,
        loaded: LoadedModel,
        key: str | None,
        sent_ids: list[Any],
        rows: list[dict[str, Any]] | Table,
        found: Predictions,
        sent: Mapping[str, list[Any]] | None = None,
    ) -> None:
        """`rows` are as predict understood them, and `sent` may have the baseline's `extras`.

        A repeat of a request has the same `key`.
        """
        ids, now = list(map(id_text, sent_ids)), time.time()
        extras = loaded.baseline.extras_of(sent or {}, len(ids))

        def put(part: int, ids: list[Any], extras: Any, rows: Any, found: Predictions) -> None:
            size = (
                _n_bytes(rows)
                + len(ids) * 8 * (1 + loaded.n_outputs)
                + sum(map(sys.getsizeof, chain(ids, *extras)))
            )
            request = (key, part) if key else None
            self._put(Entry(monitor, loaded, now, request, ids, extras, rows, found, size))

        if isinstance(rows, list) and monitor.config.sample_rate == 1:
            return put(0, ids, extras, rows, found)
        taken = sampled(ids, monitor.config.sample_rate, key)
        size = rows_in_a_batch(loaded.model.predictor)
        for start in range(0, len(taken), size):
            places = (some := taken[start : start + size]).tolist()
            part = (
                [rows[i] for i in places] if isinstance(rows, list) else rows.take(some).compact()
            )
            put(start, [ids[i] for i in places], [extras[i] for i in places], part, found[some])

    def drop(self, monitor: WatchedName, n_rows: int) -> None:
        with self._changed:
            self._dropped[monitor.monitor_id] += n_rows
        self._telemetry.count_dropped(monitor.project, monitor.name, n_rows)

    def n_dropped(self, monitor_id: str) -> int:
        """Those that the database has not yet been told of."""
        with self._changed:
            untold = sum(n_rows for of, _, n_rows in self._untold if of == monitor_id)
            return self._dropped[monitor_id] + untold

    def drain(self, most_s: float, stall_s: float = _STALL_S) -> bool:
        """Waits until what has been added so far is written, unless the writing stalls."""
        deadline, goal = time.monotonic() + most_s, self._n_added
        with self._changed:
            while self._n_done < goal:
                self.wake()
                if not self._changed.wait(min(stall_s, deadline - time.monotonic())):
                    return False
        return True

    def stop(self) -> None:
        """Writes for as long as it may, and counts the rest. If it cannot, it leaves a gap."""
        if self._stopped or not self._thread.is_alive():
            return
        self.drain(STOP_S, STOP_S / 2)
        super().stop()
        with self._changed:
            # By their batches' ids, since the last write may yet succeed.
            for batch_id, entries in self._unwritten:
                self._untold.append((entries[0].monitor.monitor_id, batch_id, _n_rows(entries)))
            for entry in self._entries:
                self._dropped[entry.monitor.monitor_id] += len(entry.ids)
            self._entries.clear()
            if n_rows := self._n_added - self._n_done:
                log.warning("Stopping before monitors have written their last %d rows", n_rows)
        with suppress(DatabaseUnavailableError):
            self._tell_dropped()
            if self._renewed_at:
                log_writers.leave(self._database, self._writer_id)

    def _put(self, entry: Entry) -> None:
        with self._changed:
            n_bytes, n_batches = self._n_bytes + entry.n_bytes, self._n_batches + entry.share
            if n_bytes <= self._max_bytes and n_batches * self._seconds_a_batch <= STOP_S:
                self._n_bytes, self._n_batches = n_bytes, n_batches
                self._n_added += len(entry.ids)
                return self._entries.append(entry)
        self.drop(entry.monitor, len(entry.ids))

    def _work(self) -> None:
        self.refresh()
        self._tell_dropped()
        goal, deadline = self._n_added, time.monotonic() + 2 * _INTERVAL_S
        while self._n_done < goal and not self._stopped:
            if time.monotonic() > deadline:
                return self.wake()
            self._write_some()

    def _renew(self) -> None:
        if not self._renewed_at:
            log_writers.expire_ended(self._database)
        with self._changed:
            oldest = [entries[0] for _, entries in self._unwritten] + [*islice(self._entries, 1)]
            written_to = min((entry.at for entry in oldest), default=time.time())
        log_writers.renew(self._database, self._writer_id, written_to)
        self._renewed_at = time.monotonic()

    def _tell_dropped(self) -> None:
        with self._changed:
            self._untold += [(of, secrets.token_hex(8), n) for of, n in self._dropped.items()]
            self._dropped.clear()
            counts = list(self._untold)
        for count in counts:
            monitors.count_dropped(self._database, *count)
            with self._changed, suppress(ValueError):  # a stop may have told it too
                self._untold.remove(count)

    def _write_some(self) -> None:
        """A batch that the database did not take is kept as it is, for the next call."""
        with self._changed:
            if not (self._unwritten or self._take()):
                return
            batch_id, entries = self._unwritten[0]
        started = time.monotonic()
        try:
            logged_rows.append(self._database, batch_of(batch_id, entries))
        except DatabaseUnavailableError:
            raise
        except Exception:
            log.exception("A monitor's rows could not be written")
            self.drop(entries[0].monitor, _n_rows(entries))
        share = _n_rows(entries) / rows_in_a_batch(entries[0].loaded.model.predictor)
        if share >= 0.5:  # a small batch's time is mostly that of its transaction
            seconds = min((time.monotonic() - started) / share, _STALL_S)
            self._seconds_a_batch += (seconds - self._seconds_a_batch) / 5
        with self._changed:
            self._unwritten.popleft()
            self._n_bytes -= sum(entry.n_bytes for entry in entries)
            self._n_batches -= share
            if not self._unwritten:  # which were not in the order in which they came
                self._n_done = self._n_taken
            self._changed.notify_all()

    def _take(self) -> bool:
        """Makes batches of the oldest entries, by monitor and version. False if there are none."""
        groups, share = defaultdict(list), 0.0
        while self._entries and share < 1:
            entry = self._entries.popleft()
            groups[entry.monitor.monitor_id, entry.loaded.id].append(entry)
            share += entry.share
            self._n_taken += len(entry.ids)
        self._unwritten += [(secrets.token_hex(8), entries) for entries in groups.values()]
        return bool(groups)


def _n_rows(entries: list[Entry]) -> int:
    return sum(len(entry.ids) for entry in entries)


def _n_bytes(rows: list[dict[str, Any]] | Table) -> int:
    if isinstance(rows, Table):
        return _ENTRY_BYTES + rows.n_bytes
    n_characters = sum([len(cell) for row in rows for cell in row.values() if type(cell) is str])
    return _ENTRY_BYTES + _CELL_BYTES * len(rows) * (2 + len(rows[0])) + 4 * n_characters
