"""How a job ends or goes back to the queue, and what that means for its comparison.

A comparison occupies no worker. It runs when its first candidate does, and the transaction that
ends its last candidate ends it too, or queues their blend as one candidate more.
"""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.errors import IncompatibleModelError
from app.store import actors, blobs, lookup, models
from app.store.database import Now
from app.store.tables import (
    ACTIVE,
    PART,
    Document,
    JobRow,
    ModelRow,
    Status,
    WorkerRow,
    new_id,
    utc_now,
)
from ptarl_core.base import EpochRecord, as_loss

_LEAST_S = 2.0  # a light candidate needs this much to load its library
_BLEND_WEIGHT = 1.0


def lock(session: Session, job_id: str) -> JobRow:
    lock_parent(session, lookup.find(session, JobRow, job_id))
    return lookup.find(session, JobRow, job_id, lock=True)


def lock_parent(session: Session, job: JobRow, *, wait: bool = True) -> bool:
    """Call it before locking `job`, so that no two transactions wait for each other.

    False if another holds the lock and we would not wait.
    """
    parent = (
        select(JobRow.id).where(JobRow.id == job.parent_id).with_for_update(skip_locked=not wait)
    )
    return job.parent_id is None or session.scalar(parent) is not None


def children(session: Session, job_id: str) -> list[JobRow]:
    """A comparison's candidates."""
    query = select(JobRow).where(JobRow.parent_id == job_id, JobRow.kind != PART)
    return list(session.scalars(query.order_by(JobRow.position)))


def remove_part(session: Session, part: JobRow) -> None:
    """A worker that is doing it learns of that at its next heartbeat, and stops."""
    session.delete(part)
    blobs.remove(session, part.checkpoint_blob_id)
    blobs.remove(session, part.output_blob_id)


def ranked(candidates: list[JobRow], metric: str) -> list[JobRow]:
    """The best on validation first, and those with no score last."""
    return sorted(
        candidates,
        key=lambda job: (
            job.result is None,
            as_loss(metric, job.result["metrics"]["validation"][metric] if job.result else None),
        ),
    )


def start_candidate(session: Session, job: JobRow, parent: JobRow) -> None:
    """Gives it its share of the time that its comparison has left."""
    assert job.time_weight
    parent.status, parent.started_at = "running", parent.started_at or utc_now()
    if (limit := parent.config["time_limit_s"]) and job.budget_s is None:
        left = limit - (utc_now() - parent.started_at).total_seconds()
        n_workers = session.scalar(select(func.count()).where(WorkerRow.expires_at > Now())) or 1
        waiting = [c.time_weight or 0 for c in children(session, parent.id) if c.status == "queued"]
        if parent.config.get("blend") and not _is_blend(job):
            waiting.append(_BLEND_WEIGHT)
        share = min(1, n_workers * job.time_weight / (job.time_weight + sum(waiting)))
        least = min(_LEAST_S, left / (1 + len(waiting)))
        job.budget_s = max(left * share, least, 0)


def end(session: Session, job: JobRow, status: Status, error: Document | None = None) -> None:
    """`job` is locked."""
    checkpoint = job.checkpoint_blob_id
    job.status, job.error, job.finished_at = status, error, utc_now()
    job.lease_ends_at = job.checkpoint_blob_id = job.checkpoint = None
    blobs.remove(session, checkpoint)
    parts = select(JobRow).where(JobRow.parent_id == job.id, JobRow.kind == PART)
    for part in session.scalars(parts.with_for_update()).all():
        remove_part(session, part)
    if job.parent_id and job.kind != PART:
        with actors.acting(actors.Actor.of(job)):  # it may be the dispatcher that ends it
            _advance_comparison(session, lookup.find(session, JobRow, job.parent_id))


def succeed(session: Session, job: JobRow, model: ModelRow, more: Document) -> None:
    job.model_id, job.warnings = model.id, model.card["warnings"]
    shown = ("algorithm", "positive_class", "split", "metrics", "phase1_metrics")
    of_card = {key: model.card.get(key) for key in shown}
    job.result = {"name": model.name, "version": model.version, **of_card, **more}
    end(session, job, "succeeded")


def requeue(session: Session, job: JobRow) -> None:
    """`job` is locked, and running."""
    if job.cancel_requested:
        end(session, job, "cancelled")
    else:
        job.status = "queued"
        job.worker_id = job.lease_ends_at = job.published_at = None


def _advance_comparison(session: Session, parent: JobRow) -> None:
    metric = parent.config["metric"]
    candidates = ranked(children(session, parent.id), metric)
    n_ended = sum(job.status not in ACTIVE for job in candidates)
    owes_blend = bool(parent.config.get("blend")) and not any(map(_is_blend, candidates))
    progress = EpochRecord.of_round(n_ended, len(candidates) + owes_blend, 0.0)
    parent.progress = progress.model_dump(mode="json")
    if n_ended < len(candidates):
        return
    if owes_blend and candidates[0].model_id and not parent.cancel_requested:
        session.add(_blend_of(parent))
        return
    failures = [
        f"{job.config['algorithm']}: {job.error['detail']}" for job in candidates if job.error
    ]
    if parent.cancel_requested or not (candidates[0].model_id or failures):
        end(session, parent, "cancelled")
    elif (model_id := candidates[0].model_id) is None:
        detail = f"No candidate gave a model. {failures[0]}"
        end(session, parent, "failed", {"code": "no_model", "detail": detail})
    else:
        model = lookup.find(session, ModelRow, model_id)
        if parent.name:
            try:
                model = models.add_version(session, model, parent.name, parent)
            except IncompatibleModelError as error:  # the name was taken while it ran
                return end(session, parent, "failed", {"code": error.code, "detail": str(error)})
        at_submission = parent.warnings  # with the algorithms that were left out
        succeed(session, parent, model, {"metric": metric})
        failed = (f"Failed, {failure}" for failure in failures)
        parent.warnings = list(dict.fromkeys([*parent.warnings, *at_submission, *failed]))


def _is_blend(job: JobRow) -> bool:
    return bool(job.config["algorithm"] == "blend")


def _blend_of(parent: JobRow) -> JobRow:
    return JobRow(
        id=new_id("job"),
        kind="train",
        status="queued",
        parent_id=parent.id,
        dataset_id=parent.dataset_id,
        device="cpu",
        config={"algorithm": "blend", "target": parent.config["target"]},
        task=parent.task,
        warnings=[],
        time_weight=_BLEND_WEIGHT,
    )
