"""Claim, lease and fence, on both databases."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import func, select, text, update

from app.errors import DamagedBlobError, SetupError
from app.store import attempts, blobs, datasets, deliveries, jobs, models, workers
from app.store.database import Database
from app.store.migrate import migrate, require_migrated
from app.store.tables import Base, Blob, BlobChunk, utc_now
from ptarl_core.tables.options import ReadOptions
from ptarl_core.tables.reader import inspect_table

CARD = {"algorithm": "ptarl", "warnings": [], "metrics": {}, "phase1_metrics": None}
CARD |= {"target": "y", "task": "binary"}
EXPIRED = -1


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    is_sqlite = request.param == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/db"
        if is_sqlite
        else request.getfixturevalue("postgres").new_database()
    )
    with closing(Database(url)) as database:
        migrate(database)
        yield database


@pytest.fixture
def job_id(database):
    file = io.BytesIO(b"a,b\n1,2\n")
    dataset = datasets.create(database, "d", file, ReadOptions(), inspect_table(file))
    fields = {
        "kind": "train",
        "name": "m",
        "device": "auto",
        "config": {"target": "y"},
        "task": "binary",
        "warnings": [],
    }
    return jobs.create(database, jobs.Draft(dataset_id=dataset.id, **fields)).id


def count(database, table):
    with database.read() as session:
        return session.scalar(select(func.count()).select_from(table))


def epoch(number):
    return {"phase": 1, "epoch": number}


def test_the_migrations_give_the_tables_of_the_code(database):
    migrate(database)
    with database.write() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []
        )
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    for action in (migrate, require_migrated):
        with pytest.raises(SetupError, match="newer ptarl"):
            action(database)


def test_of_many_claims_one_wins(database, job_id):
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda i: attempts.claim(database, job_id, f"w{i}", 60), range(8)))
    assert sum(claim is not None for claim in claims) == jobs.get(database, job_id).attempt == 1
    deliveries.requeue_expired(database)
    assert jobs.get(database, job_id).status == "running"


def test_a_worker_that_is_leaving_hands_back_and_claims_no_more(database, job_id):
    attempt = attempts.claim(database, job_id, "w", 60)
    identity = workers.Identity(
        id="w",
        hostname="host",
        device="cpu",
        device_name="cpu",
        queues=["cpu"],
        started_at=utc_now(),
    )
    workers.announce(database, identity, 60, draining=True)
    assert attempt.beat({}).hand_back
    attempt.give_up()
    assert attempts.claim(database, job_id, "w", 60) is None
    assert attempts.claim(database, job_id, "other", 60).job.attempt == 2


def test_a_worker_that_wakes_late_can_store_nothing(database, job_id):
    late = attempts.claim(database, job_id, "late", EXPIRED)
    late.beat({0: epoch(1), 1: epoch(2)})
    late.save_checkpoint(b"state", 1, epoch(1))
    deliveries.requeue_expired(database)
    current = attempts.claim(database, job_id, "current", 60)
    assert current.job.resumed_from == epoch(1)
    assert blobs.read_blob(database, current.job.checkpoint_blob_id) == b"state"

    for write in (
        lambda: late.beat({2: epoch(3)}),
        lambda: late.save_checkpoint(b"late", 2, epoch(2)),
        lambda: late.succeed(b"late", CARD),
        lambda: late.fail("code", "detail"),
        late.give_up,
    ):
        with pytest.raises(attempts.FencedError):
            write()
    assert [row.record for row in jobs.epochs(database, job_id)] == [epoch(1)]
    current.succeed(b"model", CARD)
    model = models.get(database, "m")
    assert (model.version, blobs.read_blob(database, model.blob_id)) == (1, b"model")
    assert count(database, Blob) == 2  # the dataset and the model


def test_a_job_lost_three_times_with_no_checkpoint_between_fails(database, job_id):
    statuses = []
    for number in range(5):
        attempt = attempts.claim(database, job_id, "w", EXPIRED)
        if number == 2:
            attempt.save_checkpoint(b"progress", 0, None)
        deliveries.requeue_expired(database)
        statuses.append(jobs.get(database, job_id).status)
    assert statuses == ["queued"] * 4 + ["failed"]
    assert jobs.get(database, job_id).error["code"] == "worker_lost"


def test_a_cancelled_job_stores_no_model(database, job_id):
    attempt = attempts.claim(database, job_id, "w", EXPIRED)
    jobs.cancel(database, job_id)
    assert attempt.beat({}).cancel
    with pytest.raises(attempts.GiveUpError):
        attempt.succeed(b"model", CARD)
    deliveries.requeue_expired(database)
    assert (jobs.get(database, job_id).status, count(database, Blob)) == ("cancelled", 1)


def test_two_dispatchers_publish_a_job_once(database, job_id):
    (job,) = deliveries.waiting(database, stale_after_s=60)
    assert [deliveries.mark_published(database, job) for _ in range(2)] == [True, False]
    assert deliveries.waiting(database, stale_after_s=60) == []
    (stale,) = deliveries.waiting(database, stale_after_s=-1)
    assert deliveries.mark_published(database, stale)


def test_blobs_are_chunked_seekable_and_checked(database):
    data = bytes(range(251)) * 20_000
    with blobs.staged(database, io.BytesIO(data)) as blob, database.write() as session:
        blob.seal(session)
    assert (count(database, BlobChunk), blobs.read_blob(database, blob.id)) == (3, data)
    with blobs.open_blob(database, blob.id) as file:
        file.seek(blobs.CHUNK_SIZE - 2)
        assert file.read(4) == data[blobs.CHUNK_SIZE - 2 :][:4]
    with database.write() as session:
        session.execute(
            update(BlobChunk).where(BlobChunk.number == 1).values(data=bytes(blobs.CHUNK_SIZE))
        )
    with pytest.raises(DamagedBlobError):
        blobs.read_blob(database, blob.id)


def test_a_blob_that_is_never_sealed_goes(database, job_id):
    with pytest.raises(KeyError), blobs.staged(database, io.BytesIO(b"x")):
        raise KeyError
    assert count(database, Blob) == 1
    with blobs.staged(database, io.BytesIO(b"x")):
        blobs.sweep_abandoned(database)
        assert count(database, Blob) == 2
        with database.write() as session:
            session.execute(update(Blob).values(touched_at=0))
        blobs.sweep_abandoned(database)
    assert count(database, Blob) == count(database, BlobChunk) == 1
