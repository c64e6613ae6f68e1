"""The engine for SQLite, and ridding its files of what was deleted."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event

from app.errors import DatabaseUnavailableError

log = logging.getLogger(__name__)

_BUSY_S = 30
_LOG_BYTES = 4 * 2**20
_INCREMENTAL = 2
_PAGES_AT_ONCE = 256  # 1 MiB
_VACUUM_S = 0.5
_MOST_REWRITTEN_BYTES = 512 * 2**20  # some seconds, for which other writers wait
_READERS_S = 10


def make_engine(url: URL) -> Engine:
    engine = create_engine(
        url,
        connect_args={"timeout": _BUSY_S},
        pool_timeout=_BUSY_S,
        max_overflow=20,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    return engine


def enable_vacuum(engine: Engine) -> None:
    """Rewrites the file, once: SQLite has no other way to change this mode."""
    with _outside_transaction(engine) as connection:
        if _pragma(connection, "auto_vacuum") == _INCREMENTAL:
            return
        if _pragma(connection, "page_count") > _PAGES_AT_ONCE:
            log.info("Rewriting the database once, so that deletions give space back")
        try:
            connection.executescript(f"PRAGMA auto_vacuum={_INCREMENTAL}; VACUUM")
        except sqlite3.OperationalError as error:
            log.warning(
                "The database could not be rewritten (%s), so it reuses free space but does not "
                "shrink. The next start tries again, and needs twice its size free.",
                error,
            )
        _pragma(connection, "wal_checkpoint(PASSIVE)")


def vacuum(engine: Engine) -> None:
    """A little at each call, so that other writers never wait long."""
    deadline = time.monotonic() + _VACUUM_S
    with _outside_transaction(engine) as connection:
        if _pragma(connection, "auto_vacuum") != _INCREMENTAL:
            return
        while _pragma(connection, "freelist_count") >= _PAGES_AT_ONCE:
            # `execute` would stop after the first page.
            connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_AT_ONCE})")
            if time.monotonic() > deadline:
                break
        _pragma(connection, "wal_checkpoint(PASSIVE)")  # which is when the file is cut


def scrub(engine: Engine) -> bool:
    """Empties the free pages and the log. Whether the file was also rewritten.

    Only that is sure: a page that gave rows to its neighbour may keep a copy in its unused part.
    """
    with _outside_transaction(engine) as connection:
        connection.executescript("PRAGMA incremental_vacuum")
        n_bytes = _pragma(connection, "page_count") * _pragma(connection, "page_size")
        is_rewritten = False
        if n_bytes <= _MOST_REWRITTEN_BYTES:
            with suppress(sqlite3.OperationalError):  # no room for the copy
                connection.executescript("VACUUM")
                is_rewritten = True
        deadline = time.monotonic() + _READERS_S
        try:
            _pragma(connection, "busy_timeout=200")  # writers wait while this waits for readers
            while _pragma(connection, "wal_checkpoint(TRUNCATE)"):
                if time.monotonic() > deadline:
                    raise DatabaseUnavailableError(
                        "It is deleted, but a long read keeps a copy in the database's log. Send "
                        "the request again shortly, to clear that too."
                    )
                time.sleep(0.1)
        finally:
            _pragma(connection, f"busy_timeout={1000 * _BUSY_S}")
    return is_rewritten


@contextmanager
def _outside_transaction(engine: Engine) -> Iterator[sqlite3.Connection]:
    with engine.connect() as connection:
        raw = connection.connection.driver_connection
        assert isinstance(raw, sqlite3.Connection)
        yield raw


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchall()[0][0])


def _configure(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # we say BEGIN ourselves
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute(f"PRAGMA journal_size_limit={_LOG_BYTES}")
    # Some builds overwrite all that is deleted, through the log: a full disk could not be freed.
    connection.execute("PRAGMA secure_delete=FAST")
    connection.execute("PRAGMA foreign_keys=ON")


def _begin(connection: Connection) -> None:
    options = connection.get_execution_options()
    if options.get("rebuilds_tables"):
        # To change a constraint, a table is copied and dropped, which must cascade to no other.
        connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
        connection.detach()  # so that the pool never hands it out again
    # A reader that turns writer fails at once if another has written; IMMEDIATE waits its turn.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if options.get("writes") else "BEGIN")
