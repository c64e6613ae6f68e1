from collections.abc import Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from app.dispatch import able_workers
from app.errors import ConflictError
from app.services.model_cache import ModelCache
from app.store import blobs, jobs, transitions, workers
from app.store.database import Database
from app.store.lookup import Page
from app.store.tables import COMPARE, Epoch, Job, Kind
from ptarl_core.errors import NotSupportedError
from ptarl_core.model import spell_labels
from ptarl_core.tables import csv_header, csv_rows

ResultFormat = Literal["csv", "parquet"]


class Jobs:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache

    def warnings(self, job: Job) -> list[str]:
        """The job's own, and while it waits, whether any worker could take it."""
        if job.status != "queued" or able_workers(job.device, workers.live(self._database)):
            return job.warnings
        needed = "worker with a GPU" if job.device == "cuda" else "worker"
        return [*job.warnings, f"No live {needed} can take this job yet. See GET /v1/workers."]

    def get(self, job_id: str) -> Job:
        job = jobs.get(self._database, job_id)
        if job.name and job.status == "succeeded":  # who hears of a version may ask for it next
            self._model_cache.forget_refs(job.name)
        return job

    def of_kind(self, job_id: str, kind: Kind, what: str) -> Job:
        job = self.get(job_id)
        if job.kind != kind:
            raise NotSupportedError(
                f"Only a job of kind {kind} has {what}, and this is {job.kind}."
            )
        return job

    def page(self, limit: int, cursor: int | None, **equal: str | None) -> Page[Job]:
        return jobs.page(self._database, limit, cursor, **equal)

    def epochs(self, job_id: str, start: int = 0) -> list[Epoch]:
        return jobs.epochs(self._database, job_id, start)

    def leaderboard(self, job_id: str) -> tuple[Job, list[Job]]:
        job = self.of_kind(job_id, COMPARE, "a leaderboard")
        return job, transitions.ranked(jobs.children(self._database, job.id), job.config["metric"])

    def result(self, job_id: str, format: ResultFormat) -> Iterator[bytes]:
        job = self.of_kind(job_id, "score", "a result to download")
        if job.output_blob_id is None:
            raise ConflictError(f"The job is {job.status}, and has a result once it has succeeded.")
        # Once a stream has begun, it is too late to say that the data is damaged.
        for _ in blobs.chunks(self._database, job.output_blob_id):
            pass
        if format == "parquet":
            return blobs.chunks(self._database, job.output_blob_id)
        return self._as_csv(job.output_blob_id)

    def cancel(self, job_id: str) -> Job:
        return jobs.cancel(self._database, job_id)

    def remove(self, job_id: str) -> None:
        jobs.remove(self._database, job_id)

    def _as_csv(self, blob_id: str) -> Iterator[bytes]:
        with blobs.open_blob(self._database, blob_id) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            yield csv_header(pa.Table.from_batches([], parquet.schema_arrow))
            for group in range(parquet.num_row_groups):
                yield csv_rows(spell_labels(parquet.read_row_group(group, use_threads=False)))
