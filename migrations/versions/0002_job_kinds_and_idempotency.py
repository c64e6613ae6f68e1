"""Comparisons, searches, batch scoring, and idempotency keys."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # No table is rebuilt: on SQLite, dropping `jobs` would cascade to every epoch.
    op.add_column("jobs", sa.Column("time_weight", sa.Double(), nullable=True))
    op.add_column("jobs", sa.Column("budget_s", sa.Double(), nullable=True))
    op.add_column("jobs", sa.Column("trials", sa.JSON(), nullable=True))
    op.add_column("jobs", sa.Column("output_blob_id", sa.Text(), nullable=True))
    op.create_index(op.f("ix_jobs_parent_id"), "jobs", ["parent_id"], unique=False)
    op.create_table(
        "idempotency_keys",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("resource_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_idempotency_keys")),
    )
    op.create_index(
        op.f("ix_idempotency_keys_expires_at"), "idempotency_keys", ["expires_at"], unique=False
    )
