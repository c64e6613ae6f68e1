"""Jobs as the API sees them. `attempts` has a worker's side, `deliveries` the dispatcher's."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.errors import ConflictError, QueueFullError
from app.store import actors, audit, blobs, idempotency, lookup, models, transitions
from app.store.database import Database
from app.store.idempotency import Once
from app.store.tables import (
    ACTIVE,
    COMPARE,
    PART,
    DatasetRow,
    Document,
    Epoch,
    JobRow,
    ModelRow,
    new_id,
)


@dataclass(frozen=True)
class Draft:
    kind: str
    dataset_id: str
    device: str
    config: Document
    task: str | None
    warnings: list[str]
    name: str | None = None
    model_id: str | None = None
    """The model that a scoring job runs."""
    time_weight: float | None = None


def create(
    database: Database,
    draft: Draft,
    children: Sequence[Draft] = (),
    *,
    once: Once | None = None,
    max_queued: int | None = None,
) -> JobRow:
    job = JobRow(id=new_id("job"), status="queued", **vars(draft))
    with database.write() as session:
        idempotency.record(session, once, job.id)
        # Locked, so that no delete slips between.
        if draft.kind != "import":  # which makes its dataset
            lookup.find(session, DatasetRow, draft.dataset_id, lock=True)
        if draft.model_id:
            lookup.find(session, ModelRow, draft.model_id, lock=True)
        if draft.name and draft.task:
            models.check_name(session, draft.name, draft.config["target"], draft.task)
        if max_queued and _n_queued(session) + (len(children) or 1) > max_queued:
            raise QueueFullError(
                f"This would put over {max_queued} jobs in the queue (max_queued_jobs). Try again "
                "when some have run, or cancel some."
            )
        session.add(job)
        _audit(session, "job.create", job)
        session.flush()
        session.add_all(
            JobRow(id=new_id("job"), status="queued", parent_id=job.id, **vars(child))
            for child in children
        )
        session.refresh(job)
    return job


def n_queued(database: Database) -> int:
    with database.read() as session:
        return _n_queued(session)


def _n_queued(session: Session) -> int:
    """Of every project, since they share the queue."""
    waiting = select(func.count()).where(
        JobRow.status == "queued", JobRow.kind.not_in((COMPARE, PART))
    )
    with actors.acting(actors.SERVICE):
        return session.scalars(waiting).one()


def get(database: Database, job_id: str) -> JobRow:
    with database.read() as session:
        return lookup.find(session, JobRow, _of_a_job(job_id))


def _of_a_job(job_id: str) -> str:
    if job_id.startswith(f"{PART}_"):
        raise lookup.not_found(JobRow, job_id)
    return job_id


def page(
    database: Database, limit: int, cursor: int | None, **equal: str | None
) -> lookup.RowPage[JobRow]:
    where = [JobRow.kind != PART]
    if equal.get("parent_id") == "none":
        where, equal["parent_id"] = [JobRow.parent_id.is_(None)], None
    return lookup.page(database, JobRow, limit, cursor, *where, *lookup.matching(JobRow, equal))


def children(database: Database, job_id: str) -> list[JobRow]:
    with database.read() as session:
        return transitions.children(session, job_id)


def deleted_children(comparison: JobRow) -> list[JobRow]:
    """What is left of them: enough for their rows of the leaderboard."""
    return [JobRow(**fields) for fields in (comparison.trials or {}).get("deleted", [])]


def count_by_status(database: Database) -> dict[tuple[str, str], int]:
    query = select(JobRow.kind, JobRow.status, func.count()).group_by(JobRow.kind, JobRow.status)
    query = query.where(JobRow.kind != PART)
    with database.read() as session:
        return {(kind, status): count for kind, status, count in session.execute(query)}


def epochs(database: Database, job_id: str, start: int = 0) -> list[Epoch]:
    query = select(Epoch).where(Epoch.job_id == job_id, Epoch.number >= start)
    with database.read() as session:
        lookup.find(session, JobRow, _of_a_job(job_id))
        return list(session.scalars(query.order_by(Epoch.number)))


def cancel(database: Database, job_id: str) -> JobRow:
    """A queued job ends at once; a running one when its worker next looks."""
    with database.write() as session:
        job = transitions.lock(session, _of_a_job(job_id))
        actors.require_author(job)
        if job.status in ("succeeded", "failed"):
            raise ConflictError(f"The job has already {job.status}, so there is nothing to cancel.")
        if not job.cancel_requested:
            _audit(session, "job.cancel", job)
        job.cancel_requested = True
        for runner in transitions.children(session, job.id) or [job]:
            if runner.status in ACTIVE:
                runner.cancel_requested = True
            if runner.status == "queued":
                transitions.end(session, runner, "cancelled")
    return job


def remove(database: Database, job_id: str) -> None:
    with database.write() as session:
        job = transitions.lock(session, _of_a_job(job_id))
        actors.require_author(job)
        if job.status in ACTIVE:
            raise ConflictError(f"The job is {job.status}. Cancel it before you delete it.")
        if job.parent_id:
            _leave_on_leaderboard(lookup.find(session, JobRow, job.parent_id, lock=True), job)
        session.execute(delete(JobRow).where(JobRow.parent_id == job.id))
        session.delete(job)
        _audit(session, "job.delete", job)
        blobs.remove(session, job.output_blob_id)


def _audit(session: Session, action: str, job: JobRow) -> None:
    # Of a source, only the connection: a query may quote a row.
    place = job.config.get("source") or job.config.get("destination") or {}
    about = {"kind": job.kind, "name": job.name, "dataset_id": job.dataset_id}
    audit.record(session, action, job.id, **about, connection=place.get("connection"))


def _leave_on_leaderboard(comparison: JobRow, job: JobRow) -> None:
    """Else the runner-up would pass for the winner. A comparison has no other use for `trials`."""
    if comparison.status in ACTIVE:
        raise ConflictError(f"Comparison {comparison.id} is using this job. Wait for its end.")
    kept = ("id", "position", "config", "status", "model_id", "result", "error")
    earlier = (comparison.trials or {}).get("deleted", [])
    comparison.trials = {"deleted": [*earlier, {name: getattr(job, name) for name in kept}]}
