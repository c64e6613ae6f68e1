"""The schema of pipelines, by the rules at the top of `tables`."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.store.tables import Document, Listed


class PipelineRow(Listed):
    """Whatever starts a run of it, or makes one run again, locks it first."""

    __tablename__ = "pipelines"
    __table_args__ = (UniqueConstraint("project", "name"),)

    name: Mapped[str]
    config: Mapped[Document]
    next_run_at: Mapped[float | None]


class RunRow(Listed):
    __tablename__ = "pipeline_runs"

    pipeline_id: Mapped[str] = mapped_column(
        ForeignKey("pipelines.id", ondelete="CASCADE"), index=True
    )
    pipeline: Mapped[str]
    config: Mapped[Document]
    """The pipeline's, as it was when the run began."""
    trigger: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    step: Mapped[str | None] = mapped_column(index=True)
    """Null when nothing is left to do."""
    revision: Mapped[int] = mapped_column(default=0)
    """Raised by each save, so that of two processes that take one step, only one saves it."""
    lease_ends_at: Mapped[float | None]
    """Set from a step's start until it is saved."""
    n_tries: Mapped[int] = mapped_column(default=0)
    job_id: Mapped[str | None]
    """The job that its step waits for."""
    jobs: Mapped[Document] = mapped_column(default=dict)
    made: Mapped[list[str]] = mapped_column(default=list)
    """The ids of its jobs, datasets and challenger that have not been pruned."""
    champion_id: Mapped[str | None]
    dataset_id: Mapped[str | None]
    n_new_rows: Mapped[int | None]
    challenger_id: Mapped[str | None]
    comparison: Mapped[Document | None]
    approved_by: Mapped[str | None]
    version: Mapped[int | None]
    outcome: Mapped[str | None]
    sentences: Mapped[list[str]] = mapped_column(default=list)
    warnings: Mapped[list[str]] = mapped_column(default=list)
    error: Mapped[Document | None]
    finished_at: Mapped[datetime | None]

    @property
    def summary(self) -> str:
        return " ".join(self.sentences)
