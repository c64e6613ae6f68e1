from typing import IO

from sqlalchemy import select

from app.errors import ConflictError
from app.store import blobs, idempotency, lookup
from app.store.database import Database
from app.store.idempotency import Once
from app.store.tables import ACTIVE, ID_PATTERN, Dataset, Job, new_id
from ptarl_core.tables import ReadOptions, TableInfo


def create(
    database: Database,
    name: str,
    file: IO[bytes],
    options: ReadOptions,
    info: TableInfo,
    once: Once | None = None,
) -> Dataset:
    with blobs.staged(database, file) as blob, database.write() as session:
        blob.seal(session)
        dataset = Dataset(
            id=new_id("ds"),
            name=name,
            blob_id=blob.id,
            n_bytes=blob.size,
            sha256=blob.sha256,
            options=options.model_dump(mode="json"),
            info=info.model_dump(mode="json"),
        )
        idempotency.record(session, once, dataset.id)
        session.add(dataset)
    return dataset


def get(database: Database, dataset_id: str) -> Dataset:
    with database.read() as session:
        return lookup.find(session, Dataset, dataset_id)


def get_by_id_or_name(database: Database, ref: str) -> Dataset:
    """A name stands for the newest dataset that has it."""
    if ID_PATTERN.fullmatch(ref) or not ref.isprintable():
        return get(database, ref)
    if newest := lookup.page(database, Dataset, 1, None, Dataset.name == ref).rows:
        return newest[0]
    raise lookup.not_found(Dataset, ref)


def page(database: Database, limit: int, cursor: int | None) -> lookup.Page[Dataset]:
    return lookup.page(database, Dataset, limit, cursor)


def remove(database: Database, dataset_id: str) -> None:
    with database.write() as session:
        dataset = lookup.find(session, Dataset, dataset_id, lock=True)
        users = select(Job.id).where(Job.dataset_id == dataset_id, Job.status.in_(ACTIVE))
        if job_id := session.scalar(users.limit(1)):
            raise ConflictError(
                f"Job {job_id} is using this dataset. Cancel it, or wait for its end."
            )
        session.delete(dataset)
        blobs.remove(session, dataset.blob_id)
