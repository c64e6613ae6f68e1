import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from app.dispatch import able_workers
from app.errors import ConflictError, NotFoundError
from app.services.serving.model_cache import ModelCache
from app.store import blobs, datasets, jobs, models, transitions, workers
from app.store.database import Database
from app.store.tables import COMPARE, JobRow, Kind
from ptarl_core.errors import NotSupportedError
from ptarl_core.model import spell_labels
from ptarl_core.tables import csv_header, csv_rows

ResultFormat = Literal["csv", "parquet"]

_ENDINGS = re.compile(r"(\.[A-Za-z]{2,7})?(\.gz|\.zip)?$")


class RankedCandidate(NamedTuple):
    job: JobRow
    job_deleted: bool
    model_deleted: bool


class Jobs:
    def __init__(self, database: Database, model_cache: ModelCache) -> None:
        self._database, self._model_cache = database, model_cache

    def warnings(self, job: JobRow) -> list[str]:
        """The job's own, and while it waits, whether any worker could take it."""
        if job.status != "queued" or able_workers(job.device, workers.live(self._database)):
            return job.warnings
        needed = "worker with a GPU" if job.device == "cuda" else "worker"
        return [*job.warnings, f"No live {needed} can take this job yet. See GET /v1/workers."]

    def get(self, job_id: str) -> JobRow:
        job = jobs.get(self._database, job_id)
        if job.name and job.status == "succeeded":  # who hears of a version may ask for it next
            self._model_cache.forget_refs(job.name)
        return job

    def of_kind(self, job_id: str, kind: Kind, what: str) -> JobRow:
        job = self.get(job_id)
        if job.kind != kind:
            raise NotSupportedError(
                f"Only a job of kind {kind} has {what}, and this is {job.kind}."
            )
        return job

    def leaderboard(self, job_id: str) -> tuple[JobRow, list[RankedCandidate]]:
        """What has been deleted keeps its place."""
        present = jobs.children(self._database, self.of_kind(job_id, COMPARE, "a leaderboard").id)
        job = self.get(job_id)  # read last, so that a deletion in between loses no candidate
        deleted = {child.id: child for child in jobs.deleted_children(job)}
        children = list(({child.id: child for child in present} | deleted).values())
        children.sort(key=lambda child: child.position)
        if job.result and all(c.config["algorithm"] != job.result["algorithm"] for c in children):
            # Earlier releases kept nothing of a deleted winner, but the comparison has its scores.
            winner = JobRow(id=job.id, status=job.status, model_id=job.model_id, result=job.result)
            winner.config = {"algorithm": job.result["algorithm"]}
            deleted[job.id], children = winner, [winner, *children]
        stored = models.existing(self._database, [c.model_id for c in children if c.model_id])
        return job, [
            RankedCandidate(c, c.id in deleted, c.model_id is not None and c.model_id not in stored)
            for c in transitions.ranked(children, job.config["metric"])
        ]

    def result_name(self, job_id: str, format: ResultFormat) -> str:
        """After the dataset that was scored, while that is there."""
        stem, dataset_id = "", self.get(job_id).dataset_id
        with suppress(NotFoundError):
            stem = _ENDINGS.sub("", datasets.get(self._database, dataset_id).name)
        return "-".join([*re.findall(r"\w+", stem[:100]), f"predictions.{format}"])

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

    def _as_csv(self, blob_id: str) -> Iterator[bytes]:
        with blobs.open_blob(self._database, blob_id) as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)
            yield csv_header(pa.Table.from_batches([], parquet.schema_arrow))
            for group in range(parquet.num_row_groups):
                yield csv_rows(spell_labels(parquet.read_row_group(group, use_threads=False)))
