"""Projects, who made what, why an alias moved, and the audit. All that is stored is `default`'s."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_AUTHORED = ("datasets", "jobs", "models", "alias_moves")


def upgrade() -> None:
    for table in (*_AUTHORED, "model_names", "aliases", "monitors", "api_keys"):
        op.add_column(
            table, sa.Column("project", sa.Text, nullable=False, server_default="default")
        )
    for table in _AUTHORED:
        op.add_column(table, sa.Column("actor", sa.Text))
        op.add_column(table, sa.Column("key_id", sa.Text))
    op.add_column("alias_moves", sa.Column("reason", sa.Text))
    op.add_column(
        "alias_moves",
        sa.Column("is_rollback", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    for table, key in (("model_names", ["name"]), ("aliases", ["name", "alias"])):
        with op.batch_alter_table(table) as batch:
            batch.drop_constraint(op.f(f"pk_{table}"), type_="primary")
            batch.create_primary_key(op.f(f"pk_{table}"), ["project", *key])
    for table, key in (("models", ["name", "version"]), ("monitors", ["name"])):
        with op.batch_alter_table(table) as batch:
            name = "_".join(key)
            batch.drop_constraint(op.f(f"uq_{table}_{name}"), type_="unique")
            batch.create_unique_constraint(op.f(f"uq_{table}_project_{name}"), ["project", *key])
    op.create_table(
        "audit",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("project", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", sa.Text),
        sa.Column("key_id", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("detail", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("position", name=op.f("pk_audit")),
    )
    for column in ("position", "target"):
        op.create_index(op.f(f"ix_audit_project_{column}"), "audit", ["project", column])
