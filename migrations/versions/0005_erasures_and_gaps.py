"""Erased ids, the processes that log rows, and the monitors that a dataset has rows of."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "erasures",
        sa.Column("monitor", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("erased_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "digest", name=op.f("pk_erasures")),
        sa.ForeignKeyConstraint(
            ["monitor"], ["monitors.position"], name=op.f("fk_erasures_monitor"), ondelete="CASCADE"
        ),
    )
    op.create_index(op.f("ix_erasures_monitor_erased_at"), "erasures", ["monitor", "erased_at"])
    op.create_table(
        "log_writers",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("written_to", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_log_writers")),
    )
    op.add_column("datasets", sa.Column("origins", sa.JSON(), nullable=True))
    _mark_derived_datasets()


def _mark_derived_datasets() -> None:
    """Where they came from was not recorded, so each may have the rows of any monitor."""
    connection = op.get_bind()
    monitors = sa.table("monitors", sa.column("name"), sa.column("config", sa.JSON))
    datasets = sa.table(
        "datasets",
        sa.column("sha256"),
        sa.column("options", sa.JSON),
        sa.column("origins", sa.JSON),
    )
    origins = [
        [name, config.get("id_column") or "id"]
        for name, config in connection.execute(sa.select(monitors))
        if name is not None
    ]
    # Only a derived dataset is given these options unasked. A reread of one has the same file.
    files = {
        sha256
        for sha256, options, _ in connection.execute(sa.select(datasets))
        if (options.get("total_rows"), options.get("missing_values")) == ("keep", [])
    }
    for sha256 in files if origins else ():
        connection.execute(datasets.update().filter_by(sha256=sha256).values(origins=origins))
