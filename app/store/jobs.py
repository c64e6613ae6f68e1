"""Jobs as the API sees them. `attempts` has a worker's side, `deliveries` the dispatcher's."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.errors import ConflictError
from app.store import blobs, lookup
from app.store.database import Database
from app.store.tables import Dataset, Document, Epoch, Job, new_id, utc_now

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE = ("queued", "running")


def create(
    database: Database,
    *,
    kind: str,
    dataset_id: str,
    name: str | None,
    device: str,
    config: Document,
    task: str,
    warnings: list[str],
) -> Job:
    job = Job(
        id=new_id("job"),
        kind=kind,
        dataset_id=dataset_id,
        name=name,
        device=device,
        config=config,
        task=task,
        status="queued",
        warnings=warnings,
    )
    with database.write() as session:
        lookup.find(session, Dataset, dataset_id, lock=True)  # so that no delete slips between
        session.add(job)
        session.flush()
        session.refresh(job)
    return job


def get(database: Database, job_id: str) -> Job:
    with database.read() as session:
        return lookup.find(session, Job, job_id)


def page(
    database: Database, limit: int, cursor: int | None, status: Status | None
) -> lookup.Page[Job]:
    return lookup.page(database, Job, limit, cursor, *([Job.status == status] if status else []))


def epochs(database: Database, job_id: str, start: int = 0) -> list[Epoch]:
    query = select(Epoch).where(Epoch.job_id == job_id, Epoch.number >= start)
    with database.read() as session:
        lookup.find(session, Job, job_id)
        return list(session.scalars(query.order_by(Epoch.number)))


def cancel(database: Database, job_id: str) -> Job:
    """A queued job ends at once; a running one when its worker next looks."""
    with database.write() as session:
        job = lookup.find(session, Job, job_id, lock=True)
        if job.status in ("succeeded", "failed"):
            raise ConflictError(f"The job has already {job.status}, so there is nothing to cancel.")
        job.cancel_requested = True
        if job.status == "queued":
            end(session, job, "cancelled")
    return job


def remove(database: Database, job_id: str) -> None:
    with database.write() as session:
        job = lookup.find(session, Job, job_id, lock=True)
        if job.status in ACTIVE:
            raise ConflictError(f"The job is {job.status}. Cancel it before you delete it.")
        session.delete(job)


def end(session: Session, job: Job, status: Status, error: Document | None = None) -> None:
    """`job` is locked."""
    checkpoint = job.checkpoint_blob_id
    job.status, job.error, job.finished_at = status, error, utc_now()
    job.lease_ends_at = job.checkpoint_blob_id = job.checkpoint = None
    blobs.remove(session, checkpoint)


def requeue(session: Session, job: Job) -> None:
    """`job` is locked, and running."""
    if job.cancel_requested:
        end(session, job, "cancelled")
    else:
        job.status = "queued"
        job.worker_id = job.lease_ends_at = job.published_at = None
