"""Calls to Postgres end, say why they fail, and pass through PgBouncer."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import func, select, text

from app.errors import DatabaseUnavailableError, SetupError
from app.store import blobs
from app.store import postgres as engines
from app.store.database import Database, insert_many
from app.store.migrate import _ADVISORY_LOCK, migrate, require_migrated
from app.store.tables import Blob, LoggedRow
from tests.servers import PgBouncer, wait_for

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def database(postgres):
    with closing(Database(postgres.new_database(), stall_s=3)) as database:
        migrate(database)
        yield database


@pytest.fixture
def impatient(monkeypatch):
    """Reads get half a second from the server, and writes three more."""
    monkeypatch.setattr(engines, "_STATEMENT_S", 0.5)
    monkeypatch.setattr(engines, "_POOL_S", 1)


def store_blob(database):
    with blobs.staged(database, io.BytesIO(b"data")) as blob, database.write() as session:
        blob.seal(session)
    return blob.id


def n_waiting(database):
    with database.read() as session:
        return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))


@pytest.mark.usefixtures("impatient")
def test_every_call_to_a_frozen_server_ends_and_the_next_after_it_works(database, postgres):
    def in_transaction(transaction, statement):
        stack = ExitStack()
        session = stack.enter_context(transaction)
        session.execute(select(1))

        def finish():
            with stack:
                if statement is not None:
                    session.execute(statement)

        return finish

    too_much_to_buffer = select(func.length(bytes(30_000_000)))
    with ThreadPoolExecutor(40) as pool:
        calls = [
            in_transaction(database.read(), select(2)),
            in_transaction(database.read(), None),  # only the rollback is left
            in_transaction(database.write(), too_much_to_buffer),
            in_transaction(database.write(), None),  # only the commit
            *[database.ping] * 30,  # on a pooled connection, on new ones, and with none left
        ]
        database.ping()
        with postgres.frozen():
            futures = [pool.submit(call) for call in calls]
            errors = [future.exception(60) for future in futures]
    assert {type(error) for error in errors} == {DatabaseUnavailableError}
    assert blobs.read_blob(database, store_blob(database)) == b"data"


@pytest.mark.usefixtures("impatient")
def test_a_copy_to_a_server_that_freezes_ends_and_leaves_no_row(database, postgres):
    def facts(stack):
        yield from [bytes(1000)] * 1000
        stack.enter_context(postgres.frozen())
        yield from [bytes(1000)] * 29_000

    def copy(n_rows, facts):
        row = {"monitor": 1, "model_id": "m", "logged_at": 0.0, "cells": "[]"}
        columns = {name: [value] * n_rows for name, value in row.items()}
        with database.write() as session:
            insert_many(session, LoggedRow, columns | {"facts": facts})

    with ExitStack() as stack, pytest.raises(DatabaseUnavailableError):
        copy(30_000, facts(stack))
    copy(1, [b"\\\x00"])
    with database.read() as session:
        assert session.scalars(select(LoggedRow.facts)).all() == [b"\\\x00"]


@pytest.mark.usefixtures("impatient")
def test_a_statement_that_is_given_up_leaves_no_session_waiting(database):
    with database.write() as holder:
        holder.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0; LOCK blobs"))
        with pytest.raises(DatabaseUnavailableError), database.read() as session:
            session.get(Blob, "any")
        assert n_waiting(database) == 0


def test_migrations_and_deletions_may_outlast_other_statements(database, monkeypatch):
    doomed, abandoned = store_blob(database), store_blob(database)

    def remove():
        with database.write() as session:
            blobs.remove(session, doomed)

    def edit():
        with database.write() as session:
            session.execute(text("UPDATE blobs SET size = 0"))

    with ThreadPoolExecutor(4) as pool:
        with database.write() as holder:
            holder.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            holder.execute(text("LOCK blobs IN EXCLUSIVE MODE"))
            holder.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            monkeypatch.setattr(engines, "_STATEMENT_S", 1)
            monkeypatch.setattr(engines, "_ANSWER_S", 1)
            slow = [
                pool.submit(migrate, database),
                pool.submit(remove),
                pool.submit(database.sweep, Blob, Blob.id == abandoned),
            ]
            waits = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
            wait_for(lambda: holder.scalar(waits) == len(slow), "their waits")
            with pytest.raises(DatabaseUnavailableError):
                edit()
            time.sleep(1.5)  # past the limit on our side too
        for future in slow:
            future.result()
    with database.read() as session:
        assert session.scalars(select(Blob)).all() == []


def test_a_wrong_role_password_or_database_is_named_but_not_to_callers(postgres, caplog):
    role, place = postgres.new_role("right"), f"127.0.0.1:{postgres.port}"
    causes = {
        f"nobody:hunter2@{place}/postgres": 'role "nobody" does not exist',
        f"{role}:hunter2@{place}/postgres": f'password authentication failed for user "{role}"',
        f"admin:hunter2@{place}/missing": 'database "missing" does not exist',
        f"admin:hunter2@{place}/postgres?ssl_mode=x": 'invalid connection option "ssl_mode"',
        f"admin:x@{place}/hunter2@{place}/postgres": "must be written %40",
    }
    for url, cause in causes.items():
        with closing(Database(f"postgresql://{url}")) as database:
            for start in (migrate, require_migrated):
                with pytest.raises(SetupError, match=cause) as raised:
                    start(database)
                assert "hunter2" not in str(raised.value)

    with closing(Database(f"postgresql://{role}:hunter2@{place}/postgres")) as database:
        for _ in range(2):
            with pytest.raises(DatabaseUnavailableError) as raised:
                database.ping()
            assert role not in str(raised.value)
    (line,) = caplog.messages
    assert "password authentication failed" in line and "hunter2" not in line


def test_pgbouncer_in_transaction_mode(postgres):
    with PgBouncer(postgres) as bouncer, closing(Database(bouncer.new_database())) as database:
        migrate(database)
        with ThreadPoolExecutor(6) as pool:
            # Writes alone, as a rollback makes the driver forget what it has prepared.
            blob_ids = list(pool.map(lambda _: store_blob(database), range(60)))
        assert {blobs.read_blob(database, blob_id) for blob_id in blob_ids} == {b"data"}
