"""A stored model's report: what the store knows of it, and the rows to judge it by."""

import hashlib
from dataclasses import replace
from functools import partial

from app.errors import NotFoundError, TooLargeError
from app.services.runtime.control import WorkControl
from app.services.serving.held_out import Part, open_held_out, with_counted_cards
from app.services.serving.insights import answer_rows
from app.services.serving.model_cache import LoadedModel
from app.services.serving.rows import stored_rows
from app.settings import Settings
from app.store import blobs, datasets, models
from app.store.database import Database
from ptarl_core.errors import NotSupportedError
from ptarl_core.insight import Origin, answer_held_out, report_html
from ptarl_core.tables import NO_CELL_OPTIONS, TableInfo


def write_report(
    database: Database,
    settings: Settings,
    loaded: LoadedModel,
    by: list[str],
    part: Part | None,
    dataset_ref: str | None,
    control: WorkControl,
) -> str:
    model = with_counted_cards(database, settings, loaded)
    origin, answered = _origin(database, loaded), None
    if dataset_ref is not None:
        dataset = datasets.get_by_id_or_name(database, dataset_ref)
        read = partial(stored_rows, database, dataset.id, given=NO_CELL_OPTIONS)
        answered = answer_rows(settings, model, read, control, by)
        facts = {"Judged on": f"{dataset.name} ({dataset.id})", "SHA-256 of that": dataset.sha256}
        origin = replace(origin, rows=f"rows of {dataset.name}", facts={**origin.facts, **facts})
    else:
        try:
            found = open_held_out(database, settings, loaded, part)
            answered = answer_held_out(model.predictor, found.table, found.held)
            origin = replace(origin, rows=f"{found.part} rows")
        except (NotSupportedError, NotFoundError, TooLargeError) as error:
            if part is not None:
                raise
            origin = replace(origin, no_rows=f"{error} Name a labelled dataset in dataset_id.")
    return report_html(model, answered, by, origin)


def _origin(database: Database, loaded: LoadedModel) -> Origin:
    row = models.get(database, loaded.id)
    notes = row.notes or {}
    digest = hashlib.sha256()
    for chunk in blobs.chunks(database, row.blob_id):
        digest.update(chunk)
    origin = Origin(
        name=row.name and f"{row.name}, version {row.version}",
        description=notes.get("description"),
        sha256=digest.hexdigest(),
        facts={
            "Model": row.id,
            "Stored": f"{row.created_at:%Y-%m-%d %H:%M} UTC",
            "Job": row.job_id,
            "Aliases": models.aliases(database, [row.id])[row.id],
            "Tags": notes.get("tags"),
        },
    )
    if row.dataset_id is None:
        return replace(origin, no_data="This model was imported, and its file does not have them.")
    try:
        dataset = datasets.get(database, row.dataset_id)
    except NotFoundError:
        return replace(origin, no_data=f"Its dataset, {row.dataset_id}, was deleted.")
    info = TableInfo(**dataset.info)
    data = {
        "Dataset": f"{dataset.name} ({dataset.id})",
        "Dataset's SHA-256": dataset.sha256,
        "Stored": f"{dataset.created_at:%Y-%m-%d %H:%M} UTC",
        "Size": f"{info.n_rows:,} rows, {len(info.columns):,} columns, {dataset.n_bytes:,} bytes",
        "Repeated rows": info.n_duplicate_rows,
    }
    missing = {column.name: column.n_missing / info.n_rows for column in info.columns}
    return replace(origin, data=data, missing=missing)
