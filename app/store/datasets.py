from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import ConflictError
from app.store import actors, audit, blobs, idempotency, lookup
from app.store.database import Database
from app.store.idempotency import Once
from app.store.tables import ACTIVE, ID_PATTERN, PART, DatasetRow, JobRow, new_id
from ptarl_core.tables import ReadOptions, TableInfo

MAX_NAME_LENGTH = 200


def printable(name: str | None) -> str:
    return "".join(filter(str.isprintable, name or "")).strip()[:MAX_NAME_LENGTH]


def create(
    database: Database,
    name: str | None,
    file: IO[bytes],
    options: ReadOptions,
    info: TableInfo,
    once: Once | None = None,
    origins: list[list[str]] | None = None,
) -> DatasetRow:
    with blobs.staged(database, file) as blob, database.write() as session:
        dataset = add(session, new_id("ds"), name, blob, options, info, origins)
        idempotency.record(session, once, dataset.id)
    return dataset


def add(
    session: Session,
    dataset_id: str,
    name: str | None,
    blob: blobs.Staged,
    options: ReadOptions,
    info: TableInfo,
    origins: list[list[str]] | None = None,
) -> DatasetRow:
    blob.seal(session)
    dataset = DatasetRow(
        id=dataset_id,
        name=printable(name) or "dataset",
        blob_id=blob.id,
        n_bytes=blob.size,
        sha256=blob.sha256,
        options=options.model_dump(mode="json"),
        info=info.model_dump(mode="json"),
        origins=origins,
    )
    session.add(dataset)
    audit.record(session, "dataset.create", dataset.id, name=dataset.name)
    return dataset


def get(database: Database, dataset_id: str) -> DatasetRow:
    with database.read() as session:
        return lookup.find(session, DatasetRow, dataset_id)


def get_by_id_or_name(database: Database, ref: str) -> DatasetRow:
    """A name stands for the newest dataset that has it."""
    if ID_PATTERN.fullmatch(ref) or not ref.isprintable():
        return get(database, ref)
    if newest := lookup.page(database, DatasetRow, 1, None, DatasetRow.name == ref).rows:
        return newest[0]
    raise lookup.not_found(DatasetRow, ref)


def page(database: Database, limit: int, cursor: int | None) -> lookup.RowPage[DatasetRow]:
    return lookup.page(database, DatasetRow, limit, cursor)


def remove(database: Database, dataset_id: str) -> None:
    with database.write() as session:
        dataset = lookup.find(session, DatasetRow, dataset_id, lock=True)
        actors.require_author(dataset)
        users = select(JobRow.id).where(
            JobRow.dataset_id == dataset_id, JobRow.status.in_(ACTIVE), JobRow.kind != PART
        )
        if job_id := session.scalar(users.limit(1)):
            raise ConflictError(
                f"Job {job_id} is using this dataset. Cancel it, or wait for its end."
            )
        session.delete(dataset)
        audit.record(session, "dataset.delete", dataset.id, name=dataset.name)
        blobs.remove(session, dataset.blob_id)
