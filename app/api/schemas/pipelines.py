from datetime import UTC, datetime
from typing import Literal

from pydantic import ConfigDict

from app.api.schemas.insights import ModelComparison
from app.api.schemas.jobs import JobError
from app.services.pipelines.config import PipelineConfig
from app.store.pipeline_tables import PipelineRow, RunRow
from ptarl_core.base import Record


class Run(Record):
    id: str
    pipeline: str
    trigger: Literal["request", "schedule", "worse"]
    status: Literal["running", "succeeded", "failed", "cancelled"]
    step: (
        Literal["fetch", "join", "train", "compare", "promote", "fetch_to_score", "score", "prune"]
        | None
    )
    """While it is running."""
    outcome: Literal["promoted", "kept", "waiting", "no_new_rows"] | None
    """Null until it is decided. A run that is `waiting` has ended, and runs again if approved."""
    summary: str
    """What it did, and why."""
    n_new_rows: int | None
    """The labelled rows that were new or changed."""
    dataset_id: str | None
    """The earlier rows and the new ones."""
    champion_id: str | None
    challenger_id: str | None
    """A model with no name. If it is promoted, a copy of it becomes `version`."""
    version: int | None
    jobs: dict[str, str]
    """The id of each step's job."""
    comparison: ModelComparison | None
    """Of the challenger against the champion."""
    warnings: list[str]
    error: JobError | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, row: RunRow) -> "Run":
        fields = {name: getattr(row, name) for name in cls.model_fields}
        return cls(**fields | {"step": row.step if row.status == "running" else None})


class PipelineRequest(PipelineConfig):
    """It takes the place of the earlier one whole."""

    model_config = ConfigDict(json_schema_extra={"example": {"schedule": {"cron": "0 6 * * mon"}}})


class Pipeline(PipelineConfig):
    name: str
    created_at: datetime
    next_run_at: datetime | None
    """By its cron line."""
    last_run: Run | None

    @classmethod
    def of(cls, row: PipelineRow, last_run: RunRow | None) -> "Pipeline":
        return cls(
            name=row.name,
            created_at=row.created_at,
            next_run_at=row.next_run_at and datetime.fromtimestamp(row.next_run_at, UTC),
            last_run=last_run and Run.of(last_run),
            **row.config,
        )
