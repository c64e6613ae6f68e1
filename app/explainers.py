"""A stored model's explainer, alike in the API and on a worker."""

from app.errors import NotFoundError
from app.store import blobs, datasets, models
from app.store.database import Database
from ptarl_core.insight import Explainer
from ptarl_core.model import Model
from ptarl_core.tables import Table, TableInfo, load_table

_MOST_CELLS = 10_000_000


def explainer_of(database: Database, model_id: str, model: Model) -> Explainer:
    """An older file has no background, so its dataset is read when reasons are first asked for."""

    def find_table() -> Table | None:
        try:
            dataset = datasets.get(database, models.get(database, model_id).dataset_id or "")
        except NotFoundError:
            return None
        info, columns = TableInfo(**dataset.info), model.predictor.spec.columns
        if info.n_rows * len(columns) > _MOST_CELLS:
            return None
        with blobs.open_blob(database, dataset.blob_id) as file:
            return load_table(file, info, columns, [column.name for column in columns])

    return Explainer(model, find_table)
