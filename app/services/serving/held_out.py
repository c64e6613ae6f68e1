"""The rows of its own dataset that a model was scored on, with its answers."""

from collections.abc import Iterator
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
from ptarl_core.insight import Evaluation, HeldOut, evaluation_of, reopen
from ptarl_core.model import Extras, as_table, rows_at_once, with_extras
from ptarl_core.tables import TableInfo, as_arrow, load_table

Part = Literal["validation", "test"]


@dataclass(frozen=True)
class HeldOutPart:
    held_out: HeldOut
    part: Part

    def evaluation(self) -> Evaluation:
        return evaluation_of(self.held_out.answered(self.held_out.plan.rows[self.part]))

    def rows(self, limit: int | None) -> np.ndarray:
        return np.sort(self.held_out.plan.sample(self.part, limit or self.held_out.table.n_rows))

    def tables(self, rows: np.ndarray) -> Iterator[pa.Table]:
        """Each row's number in the dataset, its cells, and its answer."""
        predictor, table = self.held_out.predictor, self.held_out.table
        extras = Extras(segment=predictor.prototype_outputs is not None)
        cells = pa.table({c.name: as_arrow(table.values[c.name][rows], c) for c in table.columns})
        size = rows_at_once(predictor)
        for start in range(0, len(rows), size):
            own = rows[start : start + size]
            found = as_table(with_extras(predictor, self.held_out.predict(own), extras, {}, []))
            found = found.add_column(0, "row", pa.array(own + 1))
            for place, name in enumerate(cells.column_names, 1):
                column = cells[name].slice(start, size)
                while name in found.column_names:
                    name = f"keep_{name}"
                found = found.add_column(place, name, column)
            yield found


class HeldOutReader:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._most_cells = database, settings.max_predict_cells

    def open(self, loaded: LoadedModel, part: Part | None) -> HeldOutPart:
        card, predictor = loaded.model.card, loaded.model.predictor
        if card.metrics_of == "model_before_refit":
            raise NotSupportedError("This model was refitted on every row, so none is held out.")
        if (dataset_id := models.get(self._database, loaded.id).dataset_id) is None:
            raise NotSupportedError("This model was imported, so it has no dataset of its own.")
        part = part or ("test" if card.metrics.test else "validation")
        if not card.training.n_rows[part]:
            raise NotSupportedError("This model has no test rows. Ask for `part=validation`.")
        try:
            dataset = datasets.get(self._database, dataset_id)
        except NotFoundError:
            raise NotFoundError(
                "This model's dataset, with its held-out rows, was deleted."
            ) from None
        info, columns = TableInfo(**dataset.info), predictor.spec.columns
        if info.n_rows * max(len(columns), predictor.spec.target.n_outputs) > self._most_cells:
            raise TooLargeError(
                f"This model's dataset has over {self._most_cells} cells (max_predict_cells), too "
                "many to split again here. Raise the limit."
            )
        with blobs.open_blob(self._database, dataset.blob_id) as file:
            table = load_table(file, info, columns, [column.name for column in columns])
        return HeldOutPart(reopen(predictor, table), part)
