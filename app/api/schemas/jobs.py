from datetime import datetime
from typing import Any

from pydantic import Field

from app.api.schemas.common import PageQuery
from app.api.schemas.job_requests import Device
from app.services.jobs import RankedCandidate
from app.store import tables
from app.store.tables import Kind, Status
from ptarl_core.base import HIGHER_IS_BETTER, EpochRecord, Metric, Record
from ptarl_core.config import ModelAlgorithm, Trial
from ptarl_core.model import Scores
from ptarl_core.preprocessing import DataSplit, Label, Task


class JobsQuery(PageQuery):
    status: Status | None = None
    kind: Kind | None = None
    parent_id: str | None = Field(None, pattern="^(job_[0-9a-f]{20}|none)$")
    """A comparison, for its candidates; or `none`, for the jobs that are no one's candidates."""


class JobQuery(Record):
    wait: float = Field(0, ge=0, le=86_400, json_schema_extra={"example": 120})
    """Seconds to wait for the job's end before answering."""


class ResumedFrom(Record):
    phase: int | None
    epoch: int


class JobError(Record):
    code: str
    detail: str


class JobResult(Record):
    """What does not apply to the job's kind is null."""

    name: str | None = None
    version: int | None = None
    algorithm: ModelAlgorithm | None = None
    positive_class: Label | None = None
    split: DataSplit | None = None
    metrics: Scores | None = None
    phase1_metrics: Scores | None = None
    metric: Metric | None = None
    """What a comparison or a search went by."""
    best_trial: int | None = None
    params: dict[str, Any] | None = None
    """What the best trial chose."""
    n_rows: int | None = None
    """Rows scored or imported."""


class Job(Record):
    id: str
    kind: Kind
    parent_id: str | None
    status: Status
    attempt: int
    """How many times a worker has taken the job."""
    dataset_id: str | None
    """The dataset that it reads. An import has none until it has made one."""
    name: str | None
    task: Task | None
    """As stated, or as inferred."""
    device: Device
    config: dict[str, Any]
    """The options as they were given. The model's `config` has the recipe's choices too."""
    cancel_requested: bool
    progress: EpochRecord | None
    """The last epoch that has ended."""
    resumed_from: ResumedFrom | None
    model_id: str | None
    """The model that it made, the best of those, or the one that it scores with."""
    result: JobResult | None
    warnings: list[str]
    error: JobError | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, row: tables.JobRow, warnings: list[str]) -> "Job":
        fields = {name: getattr(row, name) for name in cls.model_fields}
        result = row.result and {k: v for k, v in row.result.items() if k in JobResult.model_fields}
        if row.kind == "import" and row.status != "succeeded":
            fields["dataset_id"] = None
        return cls(**fields | {"warnings": warnings, "result": result})


class History(Record):
    items: list[EpochRecord]


class Trials(Record):
    metric: Metric
    items: list[Trial]


class LeaderboardRow(Record):
    rank: int | None
    """From 1. Null, like the figures, until the candidate has succeeded."""
    algorithm: ModelAlgorithm
    job_id: str
    status: Status
    model_id: str | None
    validation_score: float | None
    test_score: float | None
    test_interval: tuple[float, float] | None
    """Holds 95% of the test scores over test rows drawn with replacement. Null after a refit."""
    test_known_score: float | None
    """Where `test_score` is of later rows or new entities: that of rows like the training rows."""
    training_seconds: float | None
    cut_short: bool | None
    """Whether the time limit stopped it, so that its score may undersell it."""
    latency_ms: float | None
    """The model's median time for one row on one thread of its worker, with no HTTP."""
    metrics: Scores | None
    error: JobError | None
    job_deleted: bool = False
    """A candidate keeps its place when its job or its model is deleted."""
    model_deleted: bool = False


class Leaderboard(Record):
    metric: Metric
    higher_is_better: bool
    split: DataSplit | None
    """The one that all share. Null until a candidate has succeeded."""
    items: list[LeaderboardRow]

    @classmethod
    def of(cls, comparison: tables.JobRow, ranked: list[RankedCandidate]) -> "Leaderboard":
        metric, items = comparison.config["metric"], []
        for rank, (job, job_deleted, model_deleted) in enumerate(ranked, 1):
            result = job.result or {}
            scores = result.get("metrics", {})
            measured = ("test_interval", "training_seconds", "cut_short", "latency_ms", "metrics")
            entry = {
                "rank": rank if result else None,
                "algorithm": job.config["algorithm"],
                "job_id": job.id,
                "validation_score": scores.get("validation", {}).get(metric),
                "test_score": (scores.get("test") or {}).get(metric),
                "test_known_score": (scores.get("test_known") or {}).get(metric),
                **{name: getattr(job, name) for name in ("status", "model_id", "error")},
                **{name: result.get(name) for name in measured},
            }
            items.append(
                LeaderboardRow(**entry, job_deleted=job_deleted, model_deleted=model_deleted)
            )
        split = next((job.result.get("split") for job, *_ in ranked if job.result), None)
        return cls(
            metric=metric, higher_is_better=metric in HIGHER_IS_BETTER, split=split, items=items
        )
