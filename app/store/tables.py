"""The schema. Every change here needs a migration.

Users' text goes in JSON columns: their escapes carry NUL, which Postgres refuses in text, and
unlike JSONB they keep the order of keys. Floats named `*_at` are on the database's clock.
"""

import re
import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar, Final, Literal

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    Text,
    TypeDecorator,
    UniqueConstraint,
    event,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from app.store import actors

Document = dict[str, Any]
Kind = Literal["train", "compare", "tune", "score", "import"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

COMPARE: Final = "compare"
PART: Final = "part"
"""The kind of a job's part, which only workers see."""
ACTIVE = ("queued", "running")
ID_PATTERN = re.compile(r"(ds|job|mdl|key|wrk|blob)_[0-9a-f]{20}")
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def utc_now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Any) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        datetime: UtcDateTime,
        Document: JSON(none_as_null=True),
        list[str]: JSON,
    }


class InProject(Base):
    """Its rows exist only for their project's actors: see `projects`.

    A table outside this is the service's own, or is reached only through a row of one inside.
    """

    __abstract__ = True

    project: Mapped[str] = mapped_column(default=actors.project)


class Authored(InProject):
    __abstract__ = True

    actor: Mapped[str | None]
    key_id: Mapped[str | None]


@event.listens_for(InProject, "init", propagate=True)
def _sign(row: InProject, _: Any, fields: dict[str, Any]) -> None:
    """As it is made, since another may be acting by the time that it is flushed."""
    fields.setdefault("project", actors.project())
    if isinstance(row, Authored):
        row.actor, row.key_id = actors.current().name, actors.current().key_id


class Listed(InProject):
    """What the API lists, newest first."""

    __abstract__ = True

    position: Mapped[int] = mapped_column(_SERIAL, primary_key=True, sort_order=-1)
    id: Mapped[str] = mapped_column(unique=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=utc_now, sort_order=-1)


class Blob(Base):
    __tablename__ = "blobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int] = mapped_column(BigInteger)
    chunk_size: Mapped[int]
    sha256: Mapped[str | None]
    sealed: Mapped[bool] = mapped_column(index=True)
    """Set in the transaction that gives the blob its owner."""
    touched_at: Mapped[float]


class BlobChunk(Base):
    __tablename__ = "blob_chunks"

    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id, ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes] = mapped_column(LargeBinary)


class DatasetRow(Listed, Authored):
    __tablename__ = "datasets"

    name: Mapped[str] = mapped_column(index=True)
    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id))
    n_bytes: Mapped[int] = mapped_column(BigInteger)
    sha256: Mapped[str]
    options: Mapped[Document]
    info: Mapped[Document]
    origins: Mapped[list[list[str]] | None] = mapped_column(JSON(none_as_null=True))
    """The name and the id column of each monitor that it has rows of."""


class JobRow(Listed, Authored):
    __tablename__ = "jobs"

    kind: Mapped[str]
    parent_id: Mapped[str | None] = mapped_column(index=True)
    dataset_id: Mapped[str] = mapped_column(index=True)
    """No foreign key: a job's record outlives its dataset and its model."""
    name: Mapped[str | None]
    device: Mapped[str]
    config: Mapped[Document]
    task: Mapped[str | None]
    status: Mapped[str] = mapped_column(index=True)
    attempt: Mapped[int] = mapped_column(default=0)
    n_losses: Mapped[int] = mapped_column(default=0)
    """Attempts lost since the last checkpoint."""
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    worker_id: Mapped[str | None]
    published_at: Mapped[float | None]
    lease_ends_at: Mapped[float | None]
    checkpoint_blob_id: Mapped[str | None] = mapped_column(ForeignKey(Blob.id))
    checkpoint: Mapped[Document | None]
    """Where the checkpoint stands: its `progress`, and `n_epochs` of history."""
    progress: Mapped[Document | None]
    resumed_from: Mapped[Document | None]
    model_id: Mapped[str | None]
    result: Mapped[Document | None]
    warnings: Mapped[list[str]]
    error: Mapped[Document | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    time_weight: Mapped[float | None]
    """A candidate's claim on its comparison's time limit."""
    budget_s: Mapped[float | None]
    """The time that the claim came to when the candidate started."""
    trials: Mapped[Document | None]
    output_blob_id: Mapped[str | None]
    """A scoring job's predictions, as Parquet."""


class Epoch(Base):
    __tablename__ = "epochs"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    record: Mapped[Document]


class ModelRow(Listed, Authored):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("project", "name", "version"),)

    name: Mapped[str | None]
    version: Mapped[int | None]
    job_id: Mapped[str | None] = mapped_column(unique=True)
    dataset_id: Mapped[str | None]
    blob_id: Mapped[str] = mapped_column(ForeignKey(Blob.id))
    """A model that is given a name shares it with its unnamed self."""
    n_bytes: Mapped[int] = mapped_column(BigInteger)
    card: Mapped[Document]
    notes: Mapped[Document | None]
    """Its `description` and `tags`."""


class ModelName(InProject):
    """Outlives its models, so that a version is never given twice."""

    __tablename__ = "model_names"
    __table_args__ = (PrimaryKeyConstraint("project", "name"),)

    name: Mapped[str]
    last_version: Mapped[int]


class Alias(InProject):
    __tablename__ = "aliases"
    __table_args__ = (PrimaryKeyConstraint("project", "name", "alias"),)

    name: Mapped[str]
    alias: Mapped[str]
    model_id: Mapped[str] = mapped_column(ForeignKey("models.id"), index=True)


class AliasMoveRow(Authored):
    """No foreign key: the history outlives the models."""

    __tablename__ = "alias_moves"
    __table_args__ = (Index(None, "name", "alias", "position"),)

    position: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    name: Mapped[str]
    alias: Mapped[str]
    moved_at: Mapped[datetime] = mapped_column(default=utc_now)
    model_id: Mapped[str | None]
    version: Mapped[int | None]
    previous_model_id: Mapped[str | None]
    previous_version: Mapped[int | None]
    reason: Mapped[str | None]
    is_rollback: Mapped[bool] = mapped_column(default=False)


class AuditRow(Authored):
    __tablename__ = "audit"
    __table_args__ = (Index(None, "project", "position"), Index(None, "project", "target"))

    position: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    at: Mapped[datetime] = mapped_column(default=utc_now)
    action: Mapped[str]
    target: Mapped[str]
    detail: Mapped[Document]


class MonitorRow(Listed):
    """Whatever changes its rows, labels or tallies locks it first."""

    __tablename__ = "monitors"
    __table_args__ = (UniqueConstraint("project", "name"),)

    name: Mapped[str | None]
    """Null once it is deleted, until its rows are."""
    config: Mapped[Document]
    n_dropped: Mapped[int] = mapped_column(BigInteger, default=0)
    batch_ids: Mapped[list[str]] = mapped_column(default=list)
    """The last that were written, so that one whose commit went unanswered is not again."""


class OfMonitor(Base):
    __abstract__ = True

    monitor: Mapped[int] = mapped_column(
        BigInteger,
        ForeignKey("monitors.position", ondelete="CASCADE"),
        primary_key=True,
        sort_order=-1,
    )


class MonitoredModel(OfMonitor):
    """What a report needs of a model, which may be deleted before its rows are."""

    __tablename__ = "monitored_models"

    model_id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[int]
    baseline: Mapped[Document]


class LoggedRow(Base):
    __tablename__ = "logged_rows"
    __table_args__ = (Index(None, "monitor", "position"), Index(None, "monitor", "key"))

    position: Mapped[int] = mapped_column(_SERIAL, primary_key=True)
    monitor: Mapped[int] = mapped_column(BigInteger)
    """No foreign key, which would be checked for each row."""
    model_id: Mapped[str]
    logged_at: Mapped[float]
    """On the API's clock."""
    key: Mapped[bytes | None] = mapped_column(LargeBinary)
    """Made of its id."""
    cells: Mapped[str]
    """A JSON list: the id, and then the model's features."""
    facts: Mapped[bytes] = mapped_column(LargeBinary)
    """Its answer, and all else that it adds to a tally."""


class Label(OfMonitor):
    __tablename__ = "labels"
    __table_args__ = (Index(None, "monitor", "labelled_at"),)

    key: Mapped[bytes] = mapped_column(LargeBinary, primary_key=True)
    label: Mapped[str]
    """A JSON list: a target's name and its value, and so on for each other target."""
    labelled_at: Mapped[float]


class Erasure(OfMonitor):
    """Keeps out the rows of an erased id that were still in some process's buffer."""

    __tablename__ = "erasures"
    __table_args__ = (Index(None, "monitor", "erased_at"),)

    digest: Mapped[bytes] = mapped_column(LargeBinary, primary_key=True)
    erased_at: Mapped[float]


class LogWriter(Base):
    """An API process that logs rows. It deletes this as it stops, so one that expires is a gap."""

    __tablename__ = "log_writers"

    id: Mapped[str] = mapped_column(primary_key=True)
    written_to: Mapped[float]
    """The rows that it predicted before this time are stored or counted."""
    expires_at: Mapped[float]


class Tally(OfMonitor):
    """Sums over a model's rows of one minute, hour or day, so that no report reads rows."""

    __tablename__ = "tallies"

    seconds: Mapped[int] = mapped_column(primary_key=True)
    start: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    model_id: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[bytes] = mapped_column(LargeBinary)


class ApiKey(Listed):
    __tablename__ = "api_keys"

    name: Mapped[str]
    scope: Mapped[actors.Scope] = mapped_column(Text)
    sha256: Mapped[str] = mapped_column(unique=True)
    revoked_at: Mapped[datetime | None]


class IdempotencyKey(Base):
    __tablename__ = "idempotency_keys"

    digest: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    """Of the request that it came with."""
    resource_id: Mapped[str]
    expires_at: Mapped[float] = mapped_column(index=True)


class WorkerRow(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    hostname: Mapped[str]
    device: Mapped[str]
    device_name: Mapped[str]
    queues: Mapped[list[str]]
    draining: Mapped[bool]
    started_at: Mapped[datetime]
    expires_at: Mapped[float]
