"""One worker's try at a job.

A claim raises the job's `attempt`, and every later write checks it: a worker that has lost its
lease and wakes up late can store nothing.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.errors import NotFoundError
from app.store import blobs, datasets, lookup, models, transitions
from app.store.database import Database, Now
from app.store.tables import COMPARE, PART, Document, Epoch, JobRow, WorkerRow, utc_now
from ptarl_core.tables import ReadOptions, TableInfo


class FencedError(Exception):
    """The job is no longer this attempt's."""


class GiveUpError(Exception):
    """The job was cancelled, or its worker is shutting down."""


@dataclass(frozen=True)
class Orders:
    cancel: bool
    hand_back: bool


def peek(database: Database, job_id: str) -> JobRow | None:
    """The job or part, if it is waiting."""
    with database.read() as session:
        return session.scalar(select(JobRow).where(JobRow.id == job_id, JobRow.status == "queued"))


def claim(database: Database, job_id: str, worker_id: str, lease_s: float) -> "Attempt | None":
    """None if the job is not waiting, as when its message came twice, or the worker is leaving."""
    is_leaving = select(WorkerRow).where(WorkerRow.id == worker_id, WorkerRow.draining).exists()
    is_waiting = (JobRow.id == job_id) & (JobRow.status == "queued") & (JobRow.kind != COMPARE)
    with database.write() as session:
        with suppress(NotFoundError):
            transitions.lock(session, job_id)
        job = session.scalar(
            update(JobRow)
            .where(is_waiting, ~is_leaving)
            .values(
                status="running",
                attempt=JobRow.attempt + 1,
                worker_id=worker_id,
                lease_ends_at=Now() + lease_s,
            )
            .returning(JobRow)
            .execution_options(populate_existing=True)
        )
        if job is None:
            return None
        parent = lookup.find(session, JobRow, job.parent_id) if job.parent_id else None
        if parent and job.kind != PART:
            transitions.start_candidate(session, job, parent)
        # What came after the checkpoint will be done again.
        checkpoint = job.checkpoint or {"n_epochs": 0, "progress": None}
        session.execute(
            delete(Epoch).where(Epoch.job_id == job_id, Epoch.number >= checkpoint["n_epochs"])
        )
        job.progress = progress = checkpoint["progress"]
        job.resumed_from = progress and {"phase": progress["phase"], "epoch": progress["epoch"]}
        job.started_at = job.started_at or utc_now()
    return Attempt(database, job, parent, lease_s, checkpoint["n_epochs"])


@dataclass(frozen=True)
class Attempt:
    database: Database
    job: JobRow
    """As it was when it was claimed."""
    parent: JobRow | None
    lease_s: float
    n_epochs_before: int

    def beat(self, epochs: dict[int, Document], trials: Document | None = None) -> Orders:
        """Renews the lease and stores new epochs, by their numbers. It is safe to repeat."""
        with self.fenced() as (session, job):
            job.lease_ends_at = Now() + self.lease_s
            if trials:
                job.trials = trials
            if epochs:
                session.execute(
                    delete(Epoch).where(Epoch.job_id == job.id, Epoch.number >= min(epochs))
                )
                session.add_all(Epoch(job_id=job.id, number=n, record=r) for n, r in epochs.items())
                job.progress = epochs[max(epochs)]
            draining = session.scalar(
                select(WorkerRow.draining).where(WorkerRow.id == job.worker_id)
            )
            return Orders(cancel=job.cancel_requested, hand_back=bool(draining))

    def save_checkpoint(self, data: bytes, n_epochs: int, progress: Document | None) -> None:
        with (
            blobs.staged(self.database, io.BytesIO(data)) as blob,
            self.fenced() as (session, job),
        ):
            blob.seal(session)
            earlier, job.checkpoint_blob_id = job.checkpoint_blob_id, blob.id
            job.checkpoint = {"n_epochs": n_epochs, "progress": progress}
            job.n_losses = 0
            blobs.remove(session, earlier)

    def start_over(self) -> None:
        """Forgets the checkpoint, and the epochs that led to it."""
        with self.fenced() as (session, job):
            earlier, job.checkpoint_blob_id = job.checkpoint_blob_id, None
            job.checkpoint = job.progress = job.resumed_from = job.trials = None
            session.execute(delete(Epoch).where(Epoch.job_id == job.id))
            blobs.remove(session, earlier)

    def succeed(self, model_file: bytes, card: Document, more: Document | None = None) -> None:
        """The model, its metrics and the job's end commit together."""
        with (
            blobs.staged(self.database, io.BytesIO(model_file)) as blob,
            self.fenced() as (session, job),
        ):
            if job.cancel_requested:
                raise GiveUpError
            transitions.succeed(
                session, job, models.add(session, blob, card, job.name, job), more or {}
            )

    def succeed_with_output(self, file: IO[bytes], n_rows: int, warnings: list[str]) -> None:
        """It is too late to cancel: the rows may be in a destination, or a monitor's log."""
        with blobs.staged(self.database, file) as blob, self.fenced() as (session, job):
            blob.seal(session)
            job.output_blob_id, job.warnings, job.result = blob.id, warnings, {"n_rows": n_rows}
            transitions.end(session, job, "succeeded")

    def succeed_with_dataset(self, file: IO[bytes], options: ReadOptions, info: TableInfo) -> None:
        with blobs.staged(self.database, file) as blob, self.fenced() as (session, job):
            if job.cancel_requested:
                raise GiveUpError
            datasets.add(session, job.dataset_id, job.config["name"], blob, options, info)
            job.warnings, job.result = info.warnings, {"n_rows": info.n_rows}
            transitions.end(session, job, "succeeded")

    def fail(self, code: str, detail: str) -> None:
        with self.fenced() as (session, job):
            transitions.end(session, job, "failed", {"code": code, "detail": detail})

    def give_up(self) -> None:
        """Ends a job that was cancelled; hands any other back to the queue."""
        with self.fenced() as (session, job):
            transitions.requeue(session, job)

    @contextmanager
    def fenced(self) -> Iterator[tuple[Session, JobRow]]:
        ours = (
            JobRow.id == self.job.id,
            JobRow.attempt == self.job.attempt,
            JobRow.status == "running",
        )
        with self.database.write() as session:
            transitions.lock_parent(session, self.job)
            job = session.scalar(select(JobRow).where(*ours).with_for_update())
            if job is None:
                raise FencedError
            yield session, job
