"""The rows of a stored dataset that are nearest to a request's."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.errors import InvalidRequestError
from app.services.model_cache import LoadedModel
from app.services.rows import Reader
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


class NeighbourSearch:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings

    def find(
        self, loaded: LoadedModel, read: Reader, extras: Extras, dataset_ref: str | None, k: int
    ) -> Neighbours:
        predictor, settings = loaded.model.predictor, self._settings
        dataset = datasets.get_by_id_or_name(self._database, dataset_ref or self._own(loaded))
        info = TableInfo(**dataset.info)
        of_dataset = expected_of(predictor, Extras(), settings.max_predict_rows)
        check_count(info.n_rows, of_dataset)
        expected = expected_of(predictor, extras, settings.max_explain_rows)
        rows = read(replace(expected, limit_name="max_explain_rows"))
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            batches = (batch.table for batch in stored_batches(file, info, of_dataset))
            nearest = find_neighbours(loaded.model, rows.table, batches, k)
            wanted = np.unique(nearest.positions)
            stored = dict(zip(wanted.tolist(), read_rows(file, info, wanted), strict=True))
        target = predictor.spec.target.name
        field = match_names([target], [column.name for column in info.columns]).get(target, "")
        found = [
            Neighbourhood(
                neighbours=[
                    Neighbour(
                        index=i, distance=distance, target=stored[i].get(field), row=stored[i]
                    )
                    for i, distance in zip(positions, nearest.distances[row], strict=True)
                ],
                keep={name: cells[row] for name, cells in rows.kept.items()} or None,
            )
            for row, positions in enumerate(nearest.positions.tolist())
        ]
        warnings = [*rows.table.warnings, *predictor.encoder.news(rows.table)]
        warnings += match_stored(info, of_dataset)[1]
        return Neighbours(model_id=loaded.id, dataset_id=dataset.id, rows=found, warnings=warnings)

    def _own(self, loaded: LoadedModel) -> str:
        if (dataset_id := models.get(self._database, loaded.id).dataset_id) is None:
            raise InvalidRequestError(
                "This model was imported, so it has no dataset of its own. Give `dataset_id`."
            )
        return dataset_id
