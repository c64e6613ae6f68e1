"""Which workers are alive."""

from datetime import datetime

from sqlalchemy import case, delete, select

from app.broker import parts_queue
from app.store.database import Database, Now
from app.store.tables import PART, JobRow, WorkerRow
from ptarl_core.base import Record

_FORGOTTEN_AFTER_S = 3600


class Identity(Record):
    id: str
    hostname: str
    device: str
    device_name: str
    queues: list[str]
    started_at: datetime

    @property
    def has_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def queue_of_parts(self) -> str | None:
        """A worker with a GPU helps only with parts that need one."""
        return (
            parts_queue(self.has_gpu) if ("gpu" if self.has_gpu else "cpu") in self.queues else None
        )


class Worker(Identity):
    job_ids: list[str]
    """With a job that it is doing a part of."""


def announce(database: Database, identity: Identity, lease_s: float, *, draining: bool) -> None:
    with database.write() as session:
        session.merge(WorkerRow(**dict(identity), draining=draining, expires_at=Now() + lease_s))


def leave(database: Database, worker_id: str) -> None:
    with database.write() as session:
        session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))


def live(database: Database) -> list[Worker]:
    query = select(WorkerRow).where(WorkerRow.expires_at > Now(), ~WorkerRow.draining)
    whole = case((JobRow.kind == PART, JobRow.parent_id), else_=JobRow.id)
    with database.read() as session:
        running = session.execute(
            select(JobRow.worker_id, whole).where(JobRow.status == "running")
        ).all()
        return [
            Worker(
                **{name: getattr(worker, name) for name in Identity.model_fields},
                job_ids=[job_id for worker_id, job_id in running if worker_id == worker.id],
            )
            for worker in session.scalars(query.order_by(WorkerRow.started_at))
        ]


def sweep_dead(database: Database) -> None:
    database.sweep(WorkerRow, WorkerRow.expires_at < Now() - _FORGOTTEN_AFTER_S)
