"""Runs the Alembic migrations, and checks that they have been run."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from app.errors import SetupError
from app.store import sqlite
from app.store.database import Database, allow_slow

_ADVISORY_LOCK = 0x7074_6172
_MIGRATION_S = 3600


def alembic_config() -> Config:
    package = Path(__file__).parent.parent
    in_wheel, in_checkout = package / "migrations", package.parent / "migrations"
    location = in_wheel if in_wheel.is_dir() else in_checkout
    config = Config()
    config.set_main_option("script_location", str(location).replace("%", "%%"))
    return config


def migrate(database: Database) -> None:
    """In one transaction, and one process at a time."""
    config = alembic_config()
    database.require_reachable()
    with database.write() as session:
        session.connection(execution_options={"rebuilds_tables": True})
        allow_slow(session, _MIGRATION_S)
        connection = config.attributes["connection"] = session.connection()
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        if not _is_current(connection):
            command.upgrade(config, "head")
    if database.is_sqlite:
        sqlite.enable_vacuum(database.engine)


def require_migrated(database: Database) -> None:
    database.require_reachable()
    with database.read() as session:
        if not _is_current(session.connection()):
            raise SetupError(
                "The database's schema is missing or out of date. Run `ptarl migrate`."
            )


def _is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(alembic_config())
    current = MigrationContext.configure(connection).get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise SetupError(f"The database's schema ({current}) is from a newer ptarl. Upgrade ptarl.")
    return current == scripts.get_current_head()
