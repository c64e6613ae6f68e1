"""Monitors, the history of aliases, and models' descriptions and tags."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_MOMENT = sa.DateTime(timezone=True)


def _table(name: str, key: list[str], optional: list[str], /, *more: Any, **types: Any) -> None:
    columns = (sa.Column(own, kind, nullable=own in optional) for own, kind in types.items())
    op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{name}")), *more)


def _of_monitor(name: str, key: list[str], /, **types: Any) -> None:
    owner = sa.ForeignKeyConstraint(
        ["monitor"], ["monitors.position"], name=op.f(f"fk_{name}_monitor"), ondelete="CASCADE"
    )
    _table(name, ["monitor", *key], [], owner, monitor=sa.BigInteger, **types)


def _index(table: str, *columns: str) -> None:
    op.create_index(op.f(f"ix_{table}_{'_'.join(columns)}"), table, list(columns))


def upgrade() -> None:
    op.add_column("models", sa.Column("notes", sa.JSON(), nullable=True))
    _table(
        "alias_moves",
        ["position"],
        ["model_id", "version", "previous_model_id", "previous_version"],
        position=_SERIAL,
        alias=sa.Text,
        moved_at=_MOMENT,
        model_id=sa.Text,
        version=sa.Integer,
        previous_model_id=sa.Text,
        previous_version=sa.Integer,
        name=sa.Text,
    )
    _index("alias_moves", "name", "alias", "position")
    _table(
        "monitors",
        ["position"],
        ["name"],
        sa.UniqueConstraint("id", name=op.f("uq_monitors_id")),
        sa.UniqueConstraint("name", name=op.f("uq_monitors_name")),
        position=_SERIAL,
        id=sa.Text,
        created_at=_MOMENT,
        name=sa.Text,
        config=sa.JSON,
        n_dropped=sa.BigInteger,
        batch_ids=sa.JSON,
    )
    _of_monitor(
        "monitored_models", ["model_id"], model_id=sa.Text, version=sa.Integer, baseline=sa.JSON
    )
    _table(
        "logged_rows",
        ["position"],
        ["key"],
        position=_SERIAL,
        monitor=sa.BigInteger,
        model_id=sa.Text,
        logged_at=sa.Double,
        key=sa.LargeBinary,
        cells=sa.Text,
        facts=sa.LargeBinary,
    )
    _index("logged_rows", "monitor", "position")
    _index("logged_rows", "monitor", "key")
    _of_monitor("labels", ["key"], key=sa.LargeBinary, label=sa.Text, labelled_at=sa.Double)
    _index("labels", "monitor", "labelled_at")
    _of_monitor(
        "tallies",
        ["seconds", "start", "model_id"],
        seconds=sa.Integer,
        start=sa.BigInteger,
        model_id=sa.Text,
        data=sa.LargeBinary,
    )
