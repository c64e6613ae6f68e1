"""Which workers are alive."""

from datetime import datetime

from sqlalchemy import delete, select

from app.store.database import Database, Now
from app.store.tables import JobRow, WorkerRow
from ptarl_core.base import Record

_FORGOTTEN_AFTER_S = 3600


class Identity(Record):
    id: str
    hostname: str
    device: str
    device_name: str
    queues: list[str]
    started_at: datetime


class Worker(Identity):
    job_ids: list[str]

    @property
    def has_gpu(self) -> bool:
        return self.device != "cpu"


def announce(database: Database, identity: Identity, lease_s: float, *, draining: bool) -> None:
    with database.write() as session:
        session.merge(WorkerRow(**dict(identity), draining=draining, expires_at=Now() + lease_s))


def leave(database: Database, worker_id: str) -> None:
    with database.write() as session:
        session.execute(delete(WorkerRow).where(WorkerRow.id == worker_id))


def live(database: Database) -> list[Worker]:
    query = select(WorkerRow).where(WorkerRow.expires_at > Now(), ~WorkerRow.draining)
    with database.read() as session:
        running = session.execute(
            select(JobRow.worker_id, JobRow.id).where(JobRow.status == "running")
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
