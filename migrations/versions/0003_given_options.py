"""A dataset's reading says which options were given, so that they can hold over a model's rules."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_GIVEN = ("decimal", "date_order", "missing_values")


def upgrade() -> None:
    datasets = sa.table(
        "datasets", sa.column("id"), sa.column("options", sa.JSON), sa.column("info", sa.JSON)
    )
    connection = op.get_bind()
    for dataset_id, options in connection.execute(
        sa.select(datasets.c.id, datasets.c.options)
    ).all():
        if given := {name: options[name] for name in _GIVEN if options.get(name) is not None}:
            is_it = datasets.c.id == dataset_id
            info = connection.execute(sa.select(datasets.c.info).where(is_it)).scalar_one()
            info["reading"]["given"] = given
            connection.execute(datasets.update().where(is_it).values(info=info))
