import csv
import io
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from app.connections import postgres as copying
from app.store import attempts, deliveries
from ptarl_core.tables import typed_cells
from tests.app.in_process import serving
from tests.connections.jobs import failure, imported, importing, scoring, submit_scoring, with_toy
from tests.servers import free_port, wait_for

PASSWORD = "hunter2-hunter2"


@pytest.fixture(scope="module")
def api(tmp_path_factory, postgres, warehouse_url):
    login = f"{postgres.new_role('another')}:{PASSWORD}"
    connections = {
        "warehouse": {"url": warehouse_url, "write": True},
        "hasty": {"url": warehouse_url, "timeout_s": 0.3},
        "locked": {"url": warehouse_url.replace("admin", login), "write": True},
        "away": {"url": f"postgresql://{login}@127.0.0.1:{free_port()}/x", "write": True},
    }
    yield from with_toy(tmp_path_factory.mktemp("postgres"), connections)


def one(warehouse, query):
    return warehouse.execute(query).fetchone()[0]


def test_the_sources_types_are_kept(api, warehouse):
    warehouse.execute("""
        ALTER ROLE admin SET DateStyle = 'SQL, DMY'; ALTER ROLE admin SET TimeZone = 'Asia/Kolkata';
        CREATE TYPE mood AS ENUM ('1', '2');
        CREATE TABLE typed (
            zip text, section varchar(9), n int, x float8, small float4, price numeric(8, 3),
            mean numeric, cost money, flag bool, day date, local timestamp, zoned timestamptz,
            clock time, took interval, mood mood, note text, tags int[], nothing int);
        INSERT INTO typed VALUES
            ('12345', '1.5', 1, 0.1, 0.1, 1.250, 1.5, 1200.5, true, '2024-02-01',
             '2024-02-01 13:45', '2024-02-01 13:45+02', '13:45', '1 day 2 min', '1',
             E'a "b",\\n\\\\. é', '{1,2}', NULL),
            ('90210', '2.25', -7, 1e-300, 'NaN', 12.345, 1.50, 3, false, '2024-03-02',
             '2024-02-02 01:00', '1900-01-01 00:00+00', '01:00', '-30 s', '2', 'NA', '{}', NULL),
            (NULL, NULL, NULL, NULL, NULL, NULL, 2, NULL, NULL, 'infinity',
             NULL, '-infinity', NULL, NULL, NULL, NULL, NULL, NULL)""")
    try:
        dataset, columns, rows = imported(api, table="typed")
    finally:
        warehouse.execute("ALTER ROLE admin RESET ALL")
    assert (dataset["name"], dataset["warnings"]) == ("typed", [])
    assert {name: [row[name] for row in rows] for name in columns} == {
        "zip": ["12345", "90210", None],
        "section": ["1.5", "2.25", None],
        "n": [1, -7, None],
        "x": [0.1, 1e-300, None],
        "small": [0.1, None, None],
        "price": [1.25, 12.345, None],
        "mean": [1.5, 1.5, 2],
        "cost": [1200.5, 3, None],
        "flag": [True, False, None],
        "day": ["2024-02-01", "2024-03-02", None],
        "local": ["2024-02-01T13:45:00", "2024-02-02T01:00:00", None],
        "zoned": ["2024-02-01T11:45:00+00:00", "1900-01-01T00:00:00+00:00", None],
        "clock": ["13:45:00", "01:00:00", None],
        "took": [86_520, -30, None],
        "mood": ["1", "2", None],
        "note": ['a "b",\n\\. é', "NA", None],
        "tags": ["{1,2}", "{}", None],
        "nothing": [None] * 3,
    }
    again = api.ok("POST", f"/v1/datasets/{dataset['id']}/reread", 201, json={})
    assert again["columns"] == dataset["columns"]


def test_numbers_in_a_text_column_are_text_with_a_warning(api):
    query = "SELECT (i / 4.0)::text AS size FROM generate_series(1, 50) i"
    dataset, columns, _ = imported(api, query=query)
    assert columns["size"]["type"] != "numeric"
    assert "is text at its source" in dataset["warnings"][0]


def test_rows_keep_their_order_and_their_nulls_over_many_chunks(api, monkeypatch):
    monkeypatch.setattr(copying, "_CHUNK_BYTES", 7)
    monkeypatch.setattr(typed_cells, "_GROUP_BYTES", 50)
    query = (
        'SELECT nullif(i % 3, 0) * i AS "50% :a" FROM generate_series(1, 18) i ORDER BY i DESC;\n'
    )
    rows = imported(api, query=query)[2]
    assert rows == [{"50% :a": i % 3 * i or None} for i in range(18, 0, -1)]
    assert imported(api, query="SELECT 1 AS a, 2 AS a -- both")[2] == [{"a": 1, "a_2": 2}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM guarded RETURNING *",
        "WITH gone AS (DELETE FROM guarded RETURNING *) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM guarded",
        "SELECT 1) AS s) TO STDOUT; COMMIT; DELETE FROM guarded; COPY (SELECT * FROM (SELECT 1",
        "SELECT 1) AS s UNION SELECT * FROM (SELECT 2",
        "SELECT empty_guarded()",
        "SELECT set_config('transaction_read_only', 'off', false), empty_guarded()",
        "SELECT nextval('guarded_n_seq')",
        "SELECT * INTO copied FROM guarded",
        "SELECT * FROM guarded FOR UPDATE",
    ],
)
def test_a_query_can_only_read(api, warehouse, query):
    warehouse.execute("""
        DROP TABLE IF EXISTS guarded; CREATE TABLE guarded (n serial);
        INSERT INTO guarded DEFAULT VALUES;
        CREATE OR REPLACE FUNCTION empty_guarded() RETURNS int
            AS 'DELETE FROM guarded RETURNING 1' LANGUAGE sql""")
    job = importing(api, "failed", query=query)
    assert failure(job).startswith("Connection 'warehouse' failed") and job["dataset_id"] is None
    assert one(warehouse, "SELECT count(*) * nextval('guarded_n_seq') FROM guarded") == 2


def test_a_query_cannot_lift_its_timeout(api):
    query = "SELECT set_config('statement_timeout', '0', false), pg_sleep(30)"
    assert "over 0.3 s" in failure(importing(api, "failed", "hasty", query=query))


def test_a_query_that_fails_after_many_rows_gives_no_dataset(api):
    query = "SELECT 1 / (50000 - i) FROM generate_series(1, 50000) i"
    assert "division by zero" in failure(importing(api, "failed", query=query))


def test_cancelling_an_import_ends_its_query(api, warehouse):
    source = {"connection": "warehouse", "query": "SELECT pg_sleep(100)"}
    job = api.ok("POST", "/v1/jobs", 202, json={"kind": "import", "source": source})
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with ThreadPoolExecutor(1) as pool:
        ending = pool.submit(api.finish, job, "cancelled")
        wait_for(lambda: one(warehouse, sleeping), "the query")
        api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
        ending.result()
    wait_for(lambda: not one(warehouse, sleeping), "the query to end", 10)


def test_a_name_stays_a_name(api, warehouse):
    warehouse.execute('CREATE SCHEMA "My %s"; CREATE TABLE kept (n int)')
    name = 'My %s.a"; DROP TABLE kept; --.:b %(c)s'
    for mode in (None, None, "append"):
        scoring(api, table=name, mode=mode)
    assert imported(api, table=name)[0]["n_rows"] == 120
    assert "does not exist" in failure(importing(api, "failed", table="kept; DROP TABLE kept"))
    assert "63 bytes" in failure(scoring(api, "failed", table="é" * 32))
    assert "no rows" in failure(importing(api, "failed", table="kept"), "no_rows")


@pytest.mark.parametrize("connection", ["locked", "away"])
def test_a_failure_to_connect_shows_no_secret(api, caplog, connection):
    jobs = (
        importing(api, "failed", connection, table="t"),
        scoring(api, "failed", connection=connection, table="t"),
    )
    for job in jobs:
        assert "cannot be reached" in failure(job)
        assert PASSWORD not in str(job) and "127.0.0.1" not in str(job)
    assert "127.0.0.1" in caplog.text and PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("limit", "most", "query"),
    [
        ("max_columns", 2, "SELECT 1 a, 2 b, 3 c"),
        ("max_cell_length", 10, "SELECT repeat('é', 11)"),
        ("max_unpacked_bytes", 1000, "SELECT repeat('x', 10000), generate_series(1, 10000000)"),
        ("max_upload_bytes", 100, "SELECT generate_series(1, 1000)"),
    ],
)
def test_the_limits_on_datasets_hold(tmp_path, warehouse_url, limit, most, query):
    with serving(
        tmp_path, connections={"warehouse": {"url": warehouse_url}}, **{limit: most}
    ) as api:
        assert limit in failure(importing(api, "failed", query=query), "too_large")
        assert api.items("/v1/datasets") == []


def test_scores_land_with_the_types_of_the_kept_columns(api, warehouse):
    query = """
        SELECT 9007199254740992 + i AS id, lpad(i::text, 3, '0') AS code, i = 1 AS flag,
            date '2024-01-31' AS day, timestamptz '2024-01-31 12:00+02' AS seen, 1.10 * i AS price,
            md5('')::uuid AS token, nullif(i, 1) AS gap, i - 2.5 AS a, 0 AS b, 0 AS noise,
            'red' AS colour
        FROM generate_series(1, 5) i"""
    keep = ["id", "code", "flag", "day", "seen", "price", "token", "gap"]
    job = scoring(api, dataset=importing(api, query=query)["dataset_id"], keep=keep, table="scores")
    made = one(warehouse, "SELECT 'scores'::regclass::oid")
    scoring(api, dataset=job["dataset_id"], keep=keep, table="scores")
    assert one(warehouse, "SELECT 'scores'::regclass::oid") == made
    rows = warehouse.execute("SELECT * FROM scores ORDER BY id").fetchall()
    seen, token = datetime(2024, 1, 31, 10, tzinfo=UTC), "d41d8cd98f00b204e9800998ecf8427e"
    assert rows[0][:8] == (
        2**53 + 1,
        "001",
        True,
        date(2024, 1, 31),
        seen,
        Decimal("1.1"),
        uuid.UUID(token),
        None,
    )
    _, *lines = csv.reader(io.StringIO(api.get(f"/v1/jobs/{job['id']}/result").text))
    assert [row[8:11] for row in rows] == [(x[8], float(x[9]), float(x[10])) for x in lines]


@pytest.mark.parametrize("keep", ["a", "*"])
def test_reasons_land_beside_a_monitor_that_logs_the_rows(api, warehouse, keep):
    api.put("/v1/monitors/toy", json={"id_column": "id"}).raise_for_status()
    request = {"kind": "score", "model_id": "toy", "dataset_id": "toy", "reasons": 2}
    request |= {"keep": [keep], "destination": {"connection": "warehouse", "table": "explained"}}
    try:
        api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
        assert len(api.items("/v1/monitors/toy/rows")) == 60
    finally:
        api.delete("/v1/monitors/toy")
    found = warehouse.execute("SELECT * FROM explained WHERE reason_1 IS NOT NULL")
    assert found.rowcount == 60
    assert ("id" in [column.name for column in found.description]) == (keep == "*")


def test_its_own_table_is_replaced_and_keeps_its_views(api, warehouse):
    scoring(api, table="weekly")
    warehouse.execute("CREATE VIEW latest AS SELECT * FROM weekly")
    scoring(api, table="weekly")
    assert one(warehouse, "SELECT count(*) FROM latest") == 60
    assert "depend on it" in failure(scoring(api, "failed", table="weekly", keep=["a"]))
    warehouse.execute("DROP VIEW latest")
    scoring(api, table="weekly", keep=["a"])
    assert one(warehouse, "SELECT count(a) FROM weekly") == 58


def test_its_own_table_follows_a_columns_type(api, warehouse):
    for cell, stored in (("7", 7), ("'007'::text", "007")):
        query = f"SELECT {cell} AS id, 1 AS a, 0 AS b, 0 AS noise, 'red' AS colour"
        scoring(api, dataset=importing(api, query=query)["dataset_id"], table="retyped")
        assert one(warehouse, "SELECT id FROM retyped") == stored


def test_anothers_table_is_changed_only_when_asked(api, warehouse):
    scoring(api, table="original")
    warehouse.execute("""
        CREATE TABLE theirs (LIKE original INCLUDING ALL, at timestamp DEFAULT now());
        INSERT INTO theirs (id) VALUES ('mine'); ALTER TABLE original RENAME TO archive""")
    for table in ("theirs", "archive"):
        assert "not made to be replaced" in failure(scoring(api, "failed", table=table), "conflict")
    assert '"a"' in failure(scoring(api, "failed", table="theirs", mode="replace", keep=["a"]))
    counts = [one(warehouse, "SELECT count(at) FROM theirs")]
    for mode in ("append", "append", "replace"):
        scoring(api, table="theirs", mode=mode)
        counts.append(one(warehouse, "SELECT count(at) FROM theirs"))
    assert counts == [1, 61, 121, 60]
    failure(scoring(api, "failed", table="theirs"), "conflict")


@pytest.mark.parametrize("mode", [None, "append"])
def test_a_write_that_fails_at_its_last_row_changes_nothing(api, warehouse, mode):
    scoring(api, table="strict")
    warehouse.execute("UPDATE strict SET id = 'old'; ALTER TABLE strict ADD CHECK (id <> 'r59')")
    assert "check constraint" in failure(scoring(api, "failed", table="strict", mode=mode))
    assert warehouse.execute("SELECT id, count(*) FROM strict GROUP BY 1").fetchall() == [
        ("old", 60)
    ]
    warehouse.execute("DROP TABLE strict")


@pytest.mark.parametrize("mode", [None, "append"])
@pytest.mark.parametrize(
    "step",
    ["worker.heartbeat.Heartbeat.before_landing", "app.store.attempts.Attempt.succeed_with_output"],
)
def test_rows_land_once_if_the_worker_is_lost_on_either_side_of_the_commit(
    api, warehouse, monkeypatch, mode, step
):
    def die(*_):
        raise SystemExit

    warehouse.execute("DROP TABLE IF EXISTS once")
    job = submit_scoring(api, table="once", mode=mode)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(step, die)
        api.finish(job)
    assert (one(warehouse, "SELECT to_regclass('once')") is None) == ("before" in step)
    deliveries.forget_workers(api.services.database)
    assert api.finish(job)["attempt"] == 2
    assert one(warehouse, "SELECT count(*) FROM once") == 60


@pytest.mark.parametrize(
    ("step", "status"), [("beat", "cancelled"), ("succeed_with_output", "succeeded")]
)
def test_a_job_is_cancelled_only_if_nothing_has_landed(api, warehouse, monkeypatch, step, status):
    job, go_on = submit_scoring(api, table=status), getattr(attempts.Attempt, step)

    def cancel_first(*arguments):
        api.post(f"/v1/jobs/{job['id']}/cancel")
        return go_on(*arguments)

    monkeypatch.setattr(attempts.Attempt, step, cancel_first)
    api.finish(job, status)
    assert (one(warehouse, f"SELECT to_regclass('{status}')") is None) == (status == "cancelled")


def test_jobs_that_replace_one_table_at_once_leave_one_set_of_rows(api, warehouse):
    jobs = [submit_scoring(api, table="raced") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(api.finish, jobs))
    assert one(warehouse, "SELECT count(*) FROM raced") == 60
