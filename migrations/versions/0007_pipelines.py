"""Pipelines and their runs."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "pipelines",
        *_listed("pipelines"),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("next_run_at", sa.Double),
        sa.UniqueConstraint("project", "name", name=op.f("uq_pipelines_project_name")),
    )
    op.create_table(
        "pipeline_runs",
        *_listed("pipeline_runs"),
        sa.Column("pipeline_id", sa.Text, nullable=False),
        sa.Column("pipeline", sa.Text, nullable=False),
        sa.Column("config", sa.JSON, nullable=False),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("step", sa.Text),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("lease_ends_at", sa.Double),
        sa.Column("n_tries", sa.Integer, nullable=False),
        sa.Column("job_id", sa.Text),
        sa.Column("jobs", sa.JSON, nullable=False),
        sa.Column("made", sa.JSON, nullable=False),
        sa.Column("champion_id", sa.Text),
        sa.Column("dataset_id", sa.Text),
        sa.Column("n_new_rows", sa.Integer),
        sa.Column("challenger_id", sa.Text),
        sa.Column("comparison", sa.JSON),
        sa.Column("approved_by", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("outcome", sa.Text),
        sa.Column("sentences", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("error", sa.JSON),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
        sa.ForeignKeyConstraint(
            ["pipeline_id"],
            ["pipelines.id"],
            name=op.f("fk_pipeline_runs_pipeline_id"),
            ondelete="CASCADE",
        ),
    )
    for column in ("pipeline_id", "status", "step"):
        op.create_index(op.f(f"ix_pipeline_runs_{column}"), "pipeline_runs", [column])


def _listed(table: str) -> list[Any]:
    return [
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("position", name=op.f(f"pk_{table}")),
        sa.UniqueConstraint("id", name=op.f(f"uq_{table}_id")),
    ]
