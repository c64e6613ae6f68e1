"""The rows of a stored dataset that are nearest to a request's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from app.errors import InvalidRequestError
from app.services.runtime.control import WorkControl
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import Reader, bounded
from app.settings import Settings
from app.store import blobs, datasets, models
from app.store.database import Database
from ptarl_core.base import Record
from ptarl_core.insight import find_neighbours
from ptarl_core.model import Extras, expected_of
from ptarl_core.tables import (
    Cell,
    TableInfo,
    check_count,
    match_names,
    match_stored,
    read_rows,
    stored_batches,
)


class Neighbour(Record):
    index: int
    """Its place in the dataset, from 0, as `offset` counts."""
    distance: float
    """From 0, for a row that the model cannot tell from this one, to 1."""
    target: Cell
    """Null where the dataset has none."""
    row: dict[str, Cell]


class Neighbourhood(Record):
    neighbours: list[Neighbour]
    """The nearest first."""
    keep: dict[str, Any] | None


class Neighbours(Record):
    model_id: str
    dataset_id: str
    rows: list[Neighbourhood]
    """One for each row that was sent."""
    warnings: list[str]


class FoundNeighbours(NamedTuple):
    dataset_id: str
    n_rows: int
    rows: Iterator[Neighbourhood]
    warnings: list[str]


def search_dataset(
    database: Database,
    settings: Settings,
    loaded: LoadedModel,
    read: Reader,
    extras: Extras,
    dataset_ref: str | None,
    k: int,
    control: WorkControl,
) -> FoundNeighbours:
    if not (dataset_ref := dataset_ref or models.get(database, loaded.id).dataset_id):
        raise InvalidRequestError(
            "This model was imported, so it has no dataset of its own. Give `dataset_id`."
        )
    predictor, dataset = loaded.model.predictor, datasets.get_by_id_or_name(database, dataset_ref)
    info = TableInfo(**dataset.info)
    of_dataset = expected_of(predictor, Extras(), settings.max_predict_rows)
    check_count(info.n_rows, replace(of_dataset, remedy="Search a smaller dataset."))
    rows = read(bounded(expected_of(predictor, extras), settings, few=True))
    control.limit_cost(settings.max_insight_s, "Send fewer rows, or search a smaller dataset.")
    with blobs.open_blob(database, dataset.blob_id) as file:
        batches = (batch.table for batch in stored_batches(file, info, of_dataset))
        nearest = find_neighbours(
            loaded.model, rows.table, batches, k, lambda n_done: control(n_done / info.n_rows)
        )
        control.lift_limit()
        wanted = np.unique(nearest.positions)
        cells = read_rows(file, info, wanted, settings.max_page_bytes)
    stored = dict(zip(wanted.tolist(), cells, strict=True))
    target = predictor.spec.target.name
    field = match_names([target], [column.name for column in info.columns]).get(target, "")
    found = (
        Neighbourhood(
            neighbours=[
                Neighbour(index=i, distance=distance, target=stored[i].get(field), row=stored[i])
                for i, distance in zip(positions, nearest.distances[row], strict=True)
            ],
            keep={name: cells[row] for name, cells in rows.kept.items()} or None,
        )
        for row, positions in enumerate(nearest.positions.tolist())
    )
    warnings = [*rows.table.warnings, *predictor.encoder.warnings(rows.table)]
    warnings += match_stored(info, of_dataset)[1]
    return FoundNeighbours(dataset.id, rows.table.n_rows, found, warnings)
