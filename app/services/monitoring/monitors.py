"""Monitors: their settings, their labels, and the rows that they hold."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from app.errors import (
    ConflictError,
    DatabaseUnavailableError,
    InvalidRequestError,
    TooLargeError,
)
from app.periodic import Periodic
from app.services.datasets import Datasets
from app.services.monitoring.config import MonitorConfig
from app.services.monitoring.datasets import DatasetName, datasets_holding, labelled_dataset
from app.services.monitoring.log import MonitorLog
from app.services.runtime.control import WorkControl
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from app.store import log_writers, logged_rows, monitors, recounts, retention, tables, tallies
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.logged_rows import AT_ONCE, key_of
from app.store.lookup import RowPage
from app.store.monitors import Versions
from app.store.tables import DatasetRow, Document, MonitorRow
from ptarl_core.base import Record
from ptarl_core.errors import counted
from ptarl_core.monitoring import (
    Labels,
    answers_of,
    id_spellings,
    id_text,
    label_for,
    read_facts,
    read_labels,
)
from ptarl_core.preprocessing import Label
from ptarl_core.tables import Cell, match_names

_SWEEP_S = 2.0
_DRAIN_S = 60.0


class LabelCounts(Record):
    n_labels: int
    """One for each id that was sent."""
    n_matched: int
    """Those with a logged row."""
    n_unmatched: int
    """They are kept, for a row with that id that may yet be logged."""
    warnings: list[str]


class Erased(Record):
    n_rows: int
    n_labels: int
    datasets: list[DatasetName]
    """Those made from this monitor, or from such a dataset, that still hold one of the ids."""
    warnings: list[str]


class LoggedPrediction(Record):
    id: str | None
    logged_at: datetime
    model_id: str
    version: int
    row: dict[str, Cell]
    """The model's features, as they were understood."""
    prediction: Label
    probabilities: dict[str, float] | None
    label: Label | None


class Monitors(Periodic):
    """Its thread enforces retention, and renews an earlier release's tallies."""

    def __init__(
        self, database: Database, settings: Settings, log: MonitorLog, datasets: Datasets
    ) -> None:
        super().__init__("retention", _SWEEP_S, self._sweep)
        self._database, self._settings = database, settings
        self._log, self._datasets = log, datasets
        self._is_renewed = False

    def put(self, name: str, changes: dict[str, Any], newest: LoadedModel | None) -> MonitorRow:
        def changed(config: Document, versions: Versions) -> Document:
            found = MonitorConfig(**config | changes)
            targets = [baseline.target.name for baseline in versions.baselines.values()]
            if changes.get("id_column") and match_names([changes["id_column"]], targets):
                raise InvalidRequestError("`id_column` cannot be the model's target.")
            return found.model_dump()

        version = (newest.id, newest.version or 0, newest.baseline) if newest else None
        monitor = monitors.put(self._database, name, changed, version)
        self._log.refresh()
        self.wake()
        return monitor

    def remove(self, name: str) -> None:
        monitor = monitors.close(self._database, name)
        self._log.refresh()
        while retention.purge(self._database, monitor):
            pass
        with suppress(DatabaseUnavailableError):  # it is deleted, so this could not be repeated
            self._database.scrub()

    def label(self, name: str, read: Reader, control: WorkControl) -> LabelCounts:
        """All are checked before any is stored."""
        self._log.drain(_DRAIN_S)
        monitor, versions = monitors.with_versions(self._database, name)
        if (id_column := monitor.config["id_column"]) is None:
            raise ConflictError("This monitor has no `id_column` to match labels by. Set one.")
        labels, warnings = read_labels(
            lambda spec: read(bounded(spec, self._settings)),
            id_column,
            list(versions.baselines.values()),
        )
        keyed, n_matched = {key_of(row_id): label for row_id, label in labels.items()}, 0
        keys = sorted(keyed)
        times: dict[bytes, float] = {}
        for some in _batches(keys, control):
            times |= logged_rows.logged_times(self._database, monitor, some)
        # In order of time, a batch changes a few hours' tallies, and not every hour's.
        keys.sort(key=lambda key: times.get(key, 0))
        for some in _batches(keys, control):
            n_matched += logged_rows.label(self._database, name, {key: keyed[key] for key in some})
        n_unmatched = len(labels) - n_matched
        return LabelCounts(
            n_labels=len(labels), n_matched=n_matched, n_unmatched=n_unmatched, warnings=warnings
        )

    def rows(
        self, name: str, row_id: str | None, limit: int, cursor: int | None
    ) -> tuple[list[LoggedPrediction], RowPage[Any]]:
        """A page ends early at `max_page_bytes`."""
        self._log.drain(1)
        key = None if row_id is None else key_of(id_text(row_id) or "")
        monitor, versions = monitors.with_versions(self._database, name)
        shown, room = list[LoggedPrediction](), self._settings.max_page_bytes
        with closing(logged_rows.newest(self._database, monitor, key, limit + 1, cursor)) as rows:
            for row, labels in rows:
                if row.model_id not in versions.baselines:  # its first rows have just come
                    versions = monitors.with_versions(self._database, name)[1]
                item = _shown(row, labels, versions)
                room -= len(item.model_dump_json().encode()) + 1
                if room < 0 and not shown:
                    raise TooLargeError(
                        f"One logged row is over the limit of {self._settings.max_page_bytes} "
                        "bytes (max_page_bytes). Raise the limit."
                    )
                if room < 0 or len(shown) == limit:
                    return shown, RowPage([], row.position)
                shown.append(item)
        return shown, RowPage([], None)

    def erase(self, name: str, row_ids: list[str]) -> Erased:
        if monitors.get(self._database, name).config["id_column"] is None:
            raise ConflictError(
                "This monitor has no `id_column`, so it cannot tell whose rows it logs. Delete "
                "the monitor to erase them all; or if it had one, set it again."
            )
        self._log.drain(_DRAIN_S)  # so that the reply counts this process's newest rows
        ids = set().union(*map(id_spellings, row_ids))
        n_rows, n_labels = logged_rows.erase(self._database, name, set(map(key_of, ids)))
        warnings = []
        if not self._database.scrub():
            warnings.append(
                "The SQLite file is too large to rewrite now, so a stray copy of a row may, "
                "rarely, be left in an unused part. To be sure, stop the server and run VACUUM."
            )
        if datasets := datasets_holding(self._database, name, ids):
            warnings.append(
                f"Such a row is still in {counted(len(datasets), 'dataset')} made from this "
                "monitor. Delete each, and make it again."
            )
        return Erased(n_rows=n_rows, n_labels=n_labels, datasets=datasets, warnings=warnings)

    def make_dataset(self, name: str, dataset_name: str | None, key: str | None) -> DatasetRow:
        once = Once.of(key, "labelled", name, dataset_name)

        def make() -> DatasetRow:
            self._log.drain(_DRAIN_S)
            title = dataset_name or f"{name} (labelled)"
            return labelled_dataset(self._database, self._datasets, name, title, once)

        return make_once(self._database, once, DatasetRow, make)

    def _sweep(self) -> None:
        """A step for each monitor in turn, so that none waits for another's backlog."""
        has_more, earliest = False, time.time()
        for monitor in monitors.everything(self._database):
            if monitor.name is None:
                has_more |= retention.purge(self._database, monitor)
                continue
            before = time.time() - monitor.config["retention_days"] * tallies.DAY
            has_more |= retention.expire(self._database, monitor, before)
            tallies.sweep_minutes(self._database, monitor)
            earliest = min(earliest, before)
        log_writers.sweep(self._database, earliest)
        if has_more:
            self.wake()
        elif not self._is_renewed:
            self._is_renewed = not any(self._stopped for _ in recounts.renew_all(self._database))


def _batches(keys: list[bytes], control: WorkControl) -> Iterator[list[bytes]]:
    for start in range(0, len(keys), AT_ONCE):
        control()
        yield keys[start : start + AT_ONCE]


def _shown(row: tables.LoggedRow, labels: Labels, versions: Versions) -> LoggedPrediction:
    baseline, (row_id, *cells) = versions.baselines[row.model_id], json.loads(row.cells)
    alike = filter(baseline.shares_labels, versions.baselines.values())
    label = label_for(chain([baseline], alike), labels) if labels else None
    index = None if label is None else baseline.target.class_index(str(label))
    return LoggedPrediction(
        id=row_id,
        logged_at=datetime.fromtimestamp(row.logged_at, UTC),
        model_id=row.model_id,
        version=versions.numbers[row.model_id],
        row=baseline.named(cells),
        label=label if index is None else (baseline.target.classes or [])[index],
        **answers_of(baseline, read_facts(baseline, [row.facts])[0]),
    )
