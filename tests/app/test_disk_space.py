"""The embedded database and broker shrink."""

import gzip
import io
import os
from contextlib import closing
from pathlib import Path

import pytest

from app.broker import Broker, make_celery
from app.dispatch import Dispatcher
from app.settings import Settings
from app.store import blobs, sqlite
from app.store.database import Database
from app.store.migrate import migrate
from tests.servers import wait_for

RELEASED = Path(__file__).parents[1] / "released/1/ptarl.sqlite.gz"
MIB = 2**20


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def store(database, data):
    with blobs.staged(database, io.BytesIO(data)) as blob, database.write() as session:
        blob.seal(session)
    return blob.id


@pytest.mark.parametrize("made_by", ["this release", "an earlier release"])
def test_the_database_gives_space_back(made_by, tmp_path):
    if made_by == "an earlier release":
        (tmp_path / "ptarl.sqlite").write_bytes(gzip.decompress(RELEASED.read_bytes()))
    settings, kept = Settings(data_dir=tmp_path, lease_s=0.4), os.urandom(MIB)
    with closing(Database(settings.database())) as database:
        migrate(database)
        before = size(tmp_path)
        large_id, kept_id = store(database, bytes(40 * MIB)), store(database, kept)
        with database.write() as session:
            blobs.remove(session, large_id)
        assert 35 * MIB < size(tmp_path) - before < 55 * MIB  # deleting took no more room
        dispatcher = Dispatcher(database, settings)
        dispatcher.start()
        try:
            wait_for(lambda: size(tmp_path) < before + 7 * MIB, "the files to shrink", 30)
        finally:
            dispatcher.stop()
        assert blobs.read_blob(database, kept_id) == kept


def test_a_database_that_cannot_be_rewritten_still_opens(tmp_path, monkeypatch, caplog):
    url = f"sqlite:///{tmp_path}/db"
    with closing(Database(url)) as other:
        with monkeypatch.context() as as_released:
            as_released.setattr(sqlite, "enable_vacuum", lambda engine: None)
            migrate(other)
        monkeypatch.setattr(sqlite, "_BUSY_S", 0.01)
        with closing(Database(url)) as database:
            with other.write() as session:
                session.connection()
                sqlite.enable_vacuum(database.engine)
            assert "could not be rewritten (database is locked)" in caplog.text
            database.release_space()
            assert blobs.read_blob(database, store(database, b"data")) == b"data"


def test_the_broker_keeps_no_message_that_it_has_delivered(tmp_path):
    url, job_ids = Settings(data_dir=tmp_path).broker(), [f"job_{n}" for n in range(50)]
    with closing(Broker(url)) as broker:
        broker.declare_queues()
        empty = size(tmp_path)
        assert all(broker.publish(job_id, "cpu") for job_id in job_ids)
    assert size(tmp_path) > empty
    with make_celery(url, publisher=True).connection_for_read() as connection:
        messages = [connection.default_channel.basic_get("cpu", no_ack=True) for _ in job_ids]
    assert [message.decode()[0][0] for message in messages] == job_ids
    assert size(tmp_path) == empty
