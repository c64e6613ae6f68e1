"""The rows of its own dataset that a model was scored on, with its answers."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from app.errors import NotFoundError, TooLargeError
from app.services.serving.model_cache import LoadedModel
from app.settings import Settings
from app.store import blobs, datasets, models
from app.store.database import Database
from ptarl_core.errors import NotSupportedError
from ptarl_core.insight import lacks_counts, recounted
from ptarl_core.model import (
    Extras,
    HeldOutPart,
    Model,
    Predictor,
    as_table,
    rows_at_once,
    with_extras,
)
from ptarl_core.tables import Table, TableInfo, as_arrow, load_table

Part = Literal["validation", "test"]


@dataclass(frozen=True)
class HeldOutTable:
    predictor: Predictor
    table: Table
    held: HeldOutPart
    part: Part

    def sample(self, limit: int | None) -> HeldOutPart:
        return self.held[np.sort(np.random.default_rng(0).permutation(len(self.held.rows))[:limit])]

    def tables(self, held: HeldOutPart) -> Iterator[pa.Table]:
        """Each row's number in the dataset, its cells, and its answer."""
        predictor, table, rows = self.predictor, self.table, held.rows
        cells = pa.table({c.name: as_arrow(table.values[c.name][rows], c) for c in table.columns})
        size = rows_at_once(predictor)
        for start in range(0, len(rows), size):
            part = held[np.arange(start, min(start + size, len(rows)))]
            found = as_table(with_extras(predictor, part.predictions(predictor), Extras(), {}, []))
            if part.leads is not None:
                segments, encoded = predictor.segments, predictor.encoder.encode(table, part.rows)
                in_full = segments.needs_full_name(encoded, part.leads)
                names = pa.array(segments.names_of(part.leads, in_full))
                found = found.append_column("segment_index", pa.array(part.leads, pa.int64()))
                found = found.append_column("segment_name", names)
            found = found.add_column(0, "row", pa.array(part.rows + 1, pa.int64()))
            for place, name in enumerate(cells.column_names, 1):
                column = cells[name].slice(start, size)
                while name in found.column_names:
                    name = f"keep_{name}"
                found = found.add_column(place, name, column)
            yield found


def open_held_out(
    database: Database, settings: Settings, loaded: LoadedModel, part: Part | None
) -> HeldOutTable:
    card, predictor = loaded.model.card, loaded.model.predictor
    if (dataset_id := models.get(database, loaded.id).dataset_id) is None:
        raise NotSupportedError("This model was imported, so it has no dataset of its own.")
    part = part or ("test" if card.metrics.test else "validation")
    if not card.training.n_rows[part]:
        raise NotSupportedError("This model has no test rows. Ask for `part=validation`.")
    try:
        dataset = datasets.get(database, dataset_id)
    except NotFoundError:
        raise NotFoundError("This model's dataset, with its held-out rows, was deleted.") from None
    info, columns = TableInfo(**dataset.info), predictor.spec.columns
    most_cells = settings.max_predict_cells
    if info.n_rows * max(len(columns), predictor.spec.target.n_outputs) > most_cells:
        raise TooLargeError(
            f"This model's dataset has over {most_cells} cells (max_predict_cells), too "
            "many to read here. Raise the limit."
        )
    with blobs.open_blob(database, dataset.blob_id) as file:
        table = load_table(file, info, columns, [column.name for column in columns])
    return HeldOutTable(predictor, table, loaded.model.held_out_of(table).parts[part], part)


def with_counted_cards(database: Database, settings: Settings, loaded: LoadedModel) -> Model:
    """An older file's cards are not of the rows that meet their rules, so its dataset is read."""
    if lacks_counts(loaded.model):
        with suppress(NotSupportedError, NotFoundError, TooLargeError):
            table = open_held_out(database, settings, loaded, None).table
            loaded.model = recounted(loaded.model, table)
    return loaded.model
