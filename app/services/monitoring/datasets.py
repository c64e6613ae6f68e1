"""Datasets of a monitor's labelled rows."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from app.errors import ConflictError, NotFoundError
from app.services.datasets import Datasets
from app.store import blobs, logged_rows, models, monitors, tallies
from app.store.database import Database
from app.store.idempotency import Once
from app.store.tables import DatasetRow
from ptarl_core.base import Record
from ptarl_core.errors import RowsError, listing
from ptarl_core.monitoring import id_text, label_for, make_section
from ptarl_core.tables import (
    Column,
    RowSpec,
    Table,
    TableInfo,
    match_names,
    rows_from_json,
    stored_batches,
)


class DatasetName(Record):
    id: str
    name: str


def labelled_dataset(
    database: Database, datasets: Datasets, name: str, title: str, once: Once | None
) -> DatasetRow:
    """For the target that has the most labels, with the columns of its newest labelled version."""
    with tallies.reading(database, name) as reading:
        sums = reading.since(0, tallies.DAY)
    monitor, every = reading.monitor, reading.versions.baselines
    counts = {key: make_section({key: sums[key]}, every).n_labelled for key in every if key in sums}
    leader = every[max(counts or every, key=lambda key: counts.get(key, 0))]
    alike = {key: baseline for key, baseline in every.items() if baseline.shares_labels(leader)}
    model_ids = logged_rows.labelled_models(database, monitor, alike)
    if not (baselines := [baseline for key, baseline in alike.items() if key in model_ids]):
        raise ConflictError("None of this monitor's rows has a label yet. Send some first.")
    newest, id_column = baselines[0], monitor.config["id_column"] or "id"
    columns = [*newest.features, target := newest.label_column]
    if not match_names([id_column], (column.name for column in columns)):
        columns.insert(0, Column(name=id_column, type="identifier", optional=True))
    unused = _unused_columns(database, [next(key for key in alike if key in model_ids), name])
    unused |= {c.name: c.model_copy(update={"optional": True}) for c in newest.extras}
    taken = match_names(unused, (column.name for column in columns))
    columns[-1:-1] = [column for key, column in unused.items() if key not in taken]
    logged = set.intersection(*({c.name for c in baseline.features} for baseline in baselines))
    warnings = []
    if lacking := [column.name for column in newest.features if column.name not in logged]:
        warnings.append(
            f"The rows of earlier versions have no {listing(lacking)}: those cells are empty."
        )
    if any(count for key, count in counts.items() if key not in alike):
        warnings.append("The rows of versions that predict something else were left out.")

    def tables() -> Iterator[Table]:
        blank = dict.fromkeys(column.name for column in columns)
        # Times are logged as moments, whichever rule of zones the version that read them had.
        plain = [column.model_copy(update={"zone": None}) for column in columns]
        for part in logged_rows.labelled(database, monitor, alike):
            rows = [
                blank | {id_column: row_id} | alike[model_id].named(cells) | {target.name: label}
                for model_id, (row_id, *cells), labels in part
                if (label := label_for(alike.values(), labels)) is not None
            ]
            if rows:
                for column in (c for c in plain if c.optional and c.is_quantity):
                    _blank_unreadable(rows, column)
                yield rows_from_json(rows, RowSpec(plain, plain)).table

    return datasets.derive(title, columns, tables(), warnings, once, [[name, id_column]])


def _unused_columns(database: Database, refs: list[str]) -> dict[str, Column]:
    """Of the first model's training table. Its settings may name them, and a join expects them."""
    for ref in refs:
        with suppress(NotFoundError):
            card = models.get(database, ref).card
            numbers = card["config"].get("weight_column"), card["config"].get("time_column")
            return {
                x: Column(name=x, type="numeric" if x in numbers else "categorical", optional=True)
                for x in (column["name"] for column in card["ignored_columns"])
            }
    return {}


def _blank_unreadable(rows: list[dict[str, Any]], column: Column) -> None:
    """The cells of a column that is no feature were logged unread."""

    def can_read(*cells: Any) -> bool:
        with suppress(RowsError):
            rows_from_json([{column.name: cell} for cell in cells], RowSpec([column], [column]))
            return True
        return False

    if not can_read(*(cells := {row[column.name] for row in rows})):
        known = {cell: cell for cell in cells if can_read(cell)}
        for row in rows:
            row[column.name] = known.get(row[column.name])


def datasets_holding(database: Database, name: str, ids: set[str]) -> list[DatasetName]:
    """Of those that were made from this monitor."""
    found = {}
    for dataset, column in monitors.derived_datasets(database, name):
        info = TableInfo(**dataset.info)
        if not match_names([column], (profile.name for profile in info.columns)):
            continue
        with suppress(NotFoundError), blobs.open_blob(database, dataset.blob_id) as file:
            parts = stored_batches(file, info, RowSpec([], [], keep=[column]))
            if any(not ids.isdisjoint(map(id_text, part.kept[column])) for part in parts):
                found[dataset.id] = DatasetName(id=dataset.id, name=dataset.name)
    return list(found.values())
