"""Alembic's entry point. `app.store.migrate` supplies the connection and the transaction."""

from alembic import context

from app.store import pipeline_tables  # noqa: F401
from app.store.tables import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
with context.begin_transaction():
    context.run_migrations()
