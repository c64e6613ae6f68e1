"""Which workers are alive."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import delete, select

from app.store.database import Database, Now
from app.store.tables import Job, Worker

_FORGOTTEN_AFTER_S = 3600


@dataclass(frozen=True)
class Identity:
    id: str
    hostname: str
    device: str
    device_name: str
    queues: list[str]
    started_at: datetime


@dataclass(frozen=True)
class LiveWorker(Identity):
    job_ids: list[str]

    @property
    def has_gpu(self) -> bool:
        return self.device != "cpu"


def announce(database: Database, identity: Identity, lease_s: float, *, draining: bool) -> None:
    with database.write() as session:
        session.merge(Worker(**vars(identity), draining=draining, expires_at=Now() + lease_s))


def leave(database: Database, worker_id: str) -> None:
    with database.write() as session:
        session.execute(delete(Worker).where(Worker.id == worker_id))


def live(database: Database) -> list[LiveWorker]:
    query = select(Worker).where(Worker.expires_at > Now(), ~Worker.draining)
    with database.read() as session:
        running = session.execute(
            select(Job.worker_id, Job.id).where(Job.status == "running")
        ).all()
        return [
            LiveWorker(
                **{name: getattr(worker, name) for name in Identity.__dataclass_fields__},
                job_ids=[job_id for worker_id, job_id in running if worker_id == worker.id],
            )
            for worker in session.scalars(query.order_by(Worker.started_at))
        ]


def sweep_dead(database: Database) -> None:
    database.sweep(Worker, Worker.expires_at < Now() - _FORGOTTEN_AFTER_S)
