"""Monitors: their settings, their labels, and the rows that they hold."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from app.errors import ConflictError, DatabaseUnavailableError, InvalidRequestError
from app.periodic import Periodic
from app.services.datasets import Datasets
from app.services.monitoring.config import MonitorConfig
from app.services.monitoring.log import MonitorLog
from app.services.runtime.control import WorkControl
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from app.store import logged_rows, monitors, retention, tallies
from app.store.database import Database
from app.store.idempotency import Once, make_once
from app.store.logged_rows import AT_ONCE, key_of
from app.store.lookup import RowPage
from app.store.tables import DatasetRow, Document, MonitorRow
from ptarl_core.base import Record
from ptarl_core.errors import RowsError, listing, quote
from ptarl_core.monitoring import Baseline, answers_of, id_text, read_facts, read_labels
from ptarl_core.preprocessing import Label
from ptarl_core.tables import Cell, Column, RowSpec, Table, match_names, rows_from_json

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


class LoggedRow(Record):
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
    """Its thread enforces retention."""

    def __init__(
        self, database: Database, settings: Settings, log: MonitorLog, datasets: Datasets
    ) -> None:
        super().__init__("retention", _SWEEP_S, self._sweep)
        self._database, self._settings, self._log, self._datasets = (
            database,
            settings,
            log,
            datasets,
        )

    def put(self, name: str, changes: dict[str, Any], newest: LoadedModel) -> MonitorRow:
        def changed(config: Document) -> Document:
            found = MonitorConfig(**config | changes)
            if found.id_column and match_names([found.id_column], [newest.model.card.target]):
                raise InvalidRequestError("`id_column` cannot be the model's target.")
            return found.model_dump()

        version = newest.id, newest.version or 0, newest.baseline
        monitor = monitors.put(self._database, name, changed, version)
        self._log.refresh()
        self.wake()
        return monitor

    def get(self, name: str) -> MonitorRow:
        return monitors.get(self._database, name)

    def page(self, limit: int, cursor: int | None) -> RowPage[MonitorRow]:
        return monitors.page(self._database, limit, cursor)

    def remove(self, name: str) -> None:
        monitor = monitors.close(self._database, name)
        self._log.refresh()
        while retention.purge(self._database, monitor):
            pass

    def label(self, name: str, read: Reader, control: WorkControl) -> LabelCounts:
        """All are checked before any is stored."""
        self._log.drain(_DRAIN_S)
        monitor, versions = monitors.with_versions(self._database, name)
        if (id_column := monitor.config["id_column"]) is None:
            raise ConflictError("This monitor has no `id_column` to match labels by. Set one.")
        baselines = list(versions.baselines.values())
        target = baselines[0].label_column
        columns = [Column(name=id_column, type="identifier"), target]
        expected = RowSpec(columns, [target], target=target.name, may_keep=id_column)
        rows = read(bounded(expected, self._settings))
        if id_column not in rows.kept:
            raise RowsError(f"The rows lack {quote(id_column)}, the monitor's `id_column`.")
        labels, warnings = read_labels(rows, id_column, baselines)
        keyed, n_matched = {key_of(own): label for own, label in labels.items()}, 0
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
    ) -> tuple[list[LoggedRow], RowPage[Any]]:
        self._log.drain(1)
        key = None if row_id is None else _key(row_id)
        found, labels = logged_rows.page(self._database, self.get(name), key, limit, cursor)
        versions, shown = monitors.with_versions(self._database, name)[1], []
        for row in found.rows:
            baseline, (own_id, *cells) = versions.baselines[row.model_id], json.loads(row.cells)
            shown.append(
                LoggedRow(
                    id=own_id,
                    logged_at=datetime.fromtimestamp(row.logged_at, UTC),
                    model_id=row.model_id,
                    version=versions.numbers[row.model_id],
                    row=_named(baseline, cells),
                    label=_typed(baseline, labels[row.key][1]) if row.key in labels else None,
                    **answers_of(baseline, read_facts(baseline, [row.facts])[0]),
                )
            )
        return shown, found

    def erase(self, name: str, row_id: str) -> tuple[int, int]:
        if not self._log.drain(_DRAIN_S):
            raise DatabaseUnavailableError(
                "Rows of that id may still wait to be written. Try again."
            )
        return logged_rows.erase(self._database, name, _key(row_id))

    def make_dataset(self, name: str, dataset_name: str | None, key: str | None) -> DatasetRow:
        once = Once.of(key, "labelled", name, dataset_name)
        return make_once(
            self._database, once, DatasetRow, lambda: self._dataset(name, dataset_name, once)
        )

    def _dataset(self, name: str, dataset_name: str | None, once: Once | None) -> DatasetRow:
        """With the columns of the newest version that has labelled rows."""
        self._log.drain(_DRAIN_S)
        model_ids = logged_rows.labelled_models(self._database, self.get(name))
        monitor, versions = monitors.with_versions(self._database, name)
        if not (baselines := [own for key, own in versions.baselines.items() if key in model_ids]):
            raise ConflictError("None of this monitor's rows has a label yet. Send some first.")
        newest, id_column = baselines[0], monitor.config["id_column"] or "id"
        columns = [*newest.features, target := newest.label_column]
        if not match_names([id_column], (column.name for column in columns)):
            columns.insert(0, Column(name=id_column, type="identifier"))
        logged = set.intersection(*({column.name for column in own.features} for own in baselines))
        warnings = []
        if lacking := [column.name for column in newest.features if column.name not in logged]:
            warnings.append(
                f"The rows of earlier versions have no {listing(lacking)}: those cells are empty."
            )

        def tables() -> Iterator[Table]:
            blank = dict.fromkeys(column.name for column in columns)
            for part in logged_rows.labelled(self._database, monitor):
                rows = [
                    blank
                    | {id_column: row_id}
                    | _named(versions.baselines[model_id], cells)
                    | {target.name: value if of == target.name else None}
                    for model_id, (row_id, *cells), (of, value) in part
                    if model_id in model_ids
                ]
                if rows:
                    yield rows_from_json(rows, RowSpec(columns, columns)).table

        own_name = dataset_name or f"{name} (labelled)"
        return self._datasets.derive(own_name, columns, tables(), warnings, once)

    def _sweep(self) -> None:
        """A step for each monitor in turn, so that none waits for another's backlog."""
        has_more = False
        for monitor in monitors.everything(self._database):
            if monitor.name is None:
                has_more |= retention.purge(self._database, monitor)
                continue
            before = time.time() - monitor.config["retention_days"] * tallies.DAY
            has_more |= retention.expire(self._database, monitor, before)
            tallies.sweep_minutes(self._database, monitor)
        if has_more:
            self.wake()


def _batches(keys: list[bytes], control: WorkControl) -> Iterator[list[bytes]]:
    for start in range(0, len(keys), AT_ONCE):
        control()
        yield keys[start : start + AT_ONCE]


def _key(row_id: str) -> bytes:
    return key_of(id_text(row_id) or "")


def _named(baseline: Baseline, cells: list[Cell]) -> dict[str, Cell]:
    return dict(zip((column.name for column in baseline.features), cells, strict=True))


def _typed(baseline: Baseline, value: str | float) -> Label:
    index = baseline.target.class_index(str(value))
    return value if index is None else (baseline.target.classes or [])[index]
