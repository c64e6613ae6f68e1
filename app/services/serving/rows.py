"""How many rows a request may bring, and those that it brings by naming a stored dataset."""

from collections.abc import Callable
from dataclasses import replace

from app.settings import Settings
from app.store import blobs, datasets
from app.store.database import Database
from ptarl_core.tables import (
    CellOptions,
    ParsedRows,
    RowSpec,
    TableInfo,
    check_count,
    join_tables,
    stored_batches,
)

Reader = Callable[[RowSpec], ParsedRows]

SCORING_JOB = (
    "Send the rows in parts; or upload them, and submit a scoring job (`kind` is `score`), which "
    "has no such limit."
)


def bounded(spec: RowSpec, settings: Settings, *, few: bool = False, n_outputs: int = 0) -> RowSpec:
    """By the limit that would be passed first. `n_outputs` are held beside each row's cells."""
    width = max(len(spec.features) + len(spec.keep), n_outputs)
    by_cells = max(1, settings.max_predict_cells // width)
    name = "max_explain_rows" if few else "max_predict_rows"
    if (most := getattr(settings, name)) > by_cells:
        most, name = by_cells, f"max_predict_cells, at {width} a row"
    return replace(
        spec,
        max_rows=most,
        limit_name=name,
        max_cell_length=settings.max_cell_length,
        max_cells=settings.max_predict_cells,
    )


def stored_rows(database: Database, ref: str, spec: RowSpec, given: CellOptions) -> ParsedRows:
    dataset = datasets.get_by_id_or_name(database, ref)
    info = TableInfo(**dataset.info)
    check_count(info.n_rows, replace(spec, remedy="Use a smaller dataset."))
    with blobs.open_blob(database, dataset.blob_id) as file:
        parts = list(stored_batches(file, info, spec, given))
    kept = {name: [cell for part in parts for cell in part.kept[name]] for name in parts[0].kept}
    return ParsedRows(join_tables([part.table for part in parts]), kept)
