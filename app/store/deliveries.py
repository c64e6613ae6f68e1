"""Which jobs need a message, and which have lost their worker."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, select, true, update
from sqlalchemy.orm import Session

from app.store import transitions
from app.store.database import Database, Now
from app.store.tables import COMPARE, PART, JobRow, WorkerRow

MAX_LOSSES = 3
_AT_ONCE = 100


class Waiting(NamedTuple):
    id: str
    device: str
    published_at: float | None


def waiting(database: Database, *, stale_after_s: float) -> list[Waiting]:
    """Queued jobs with no message, or an old one; the oldest first.

    A part gets one message, from its job, which does it itself if nothing comes of that.
    """
    is_due = JobRow.published_at.is_(None) | (JobRow.published_at < Now() - stale_after_s)
    query = select(JobRow.id, JobRow.device, JobRow.published_at).where(
        JobRow.status == "queued", JobRow.kind.not_in((COMPARE, PART)), is_due
    )
    query = query.order_by(JobRow.published_at.is_not(None), JobRow.position).limit(_AT_ONCE)
    with database.read() as session:
        return [Waiting(*row) for row in session.execute(query)]


def mark_published(database: Database, job: Waiting) -> bool:
    """False if another dispatcher came first."""
    unchanged = JobRow.published_at.is_not_distinct_from(job.published_at)
    marking = update(JobRow).where(JobRow.id == job.id, JobRow.status == "queued", unchanged)
    with database.write() as session:
        return session.scalar(marking.values(published_at=Now()).returning(JobRow.id)) is not None


def mark_unpublished(database: Database, job_id: str) -> None:
    with database.write() as session:
        session.execute(update(JobRow).where(JobRow.id == job_id).values(published_at=None))


def requeue_expired(database: Database) -> None:
    _requeue_lost(database, JobRow.lease_ends_at < Now())


def forget_workers(database: Database) -> None:
    """For the embedded service, which knows that its one worker is gone and need not wait."""
    _requeue_lost(database, true())
    with database.write() as session:
        session.execute(delete(WorkerRow))
        session.execute(update(JobRow).where(JobRow.status == "queued").values(published_at=None))


def _requeue_lost(database: Database, is_lost: ColumnElement[bool]) -> None:
    query = select(JobRow).where(JobRow.status == "running", JobRow.kind != COMPARE, is_lost)
    with database.read() as session:
        lost = session.scalars(query).all()
    for seen in lost:
        with database.write() as session:
            if not transitions.lock_parent(session, seen, wait=False):
                continue
            if job := session.scalar(
                query.where(JobRow.id == seen.id).with_for_update(skip_locked=True)
            ):
                _count_loss(session, job)


def _count_loss(session: Session, job: JobRow) -> None:
    job.n_losses += 1
    if job.n_losses < MAX_LOSSES or job.cancel_requested:
        transitions.requeue(session, job)
        return
    detail = (
        f"The job's worker was lost {MAX_LOSSES} times with no progress between. The usual cause "
        "is that it ran out of memory: give workers more, or use a smaller table or model."
    )
    transitions.end(session, job, "failed", {"code": "worker_lost", "detail": detail})
