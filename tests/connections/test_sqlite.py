"""SQLite stands for the databases that are read and written row by row."""

import sqlite3
from contextlib import ExitStack, closing

import pytest

from app.errors import SetupError
from app.settings import load_settings
from app.store import keys
from tests.app.in_process import InProcessApi, serving
from tests.connections.jobs import add_toy, failure, imported, importing, scoring, with_toy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sqlite")


@pytest.fixture(scope="module")
def api(folder):
    url = f"sqlite:///{folder}/warehouse.sqlite"
    connections = {
        "warehouse": {"url": url, "write": True},
        "hasty": {"url": url, "timeout_s": 0.1},
        "driverless": {"url": "nosuch://me:hunter2@127.0.0.1/x"},
        "lake": {"url": "s3://bucket", "endpoint": "http://127.0.0.1:1", "write": True},
    }
    yield from with_toy(folder, connections)


@pytest.fixture
def warehouse(folder):
    with closing(sqlite3.connect(folder / "warehouse.sqlite", isolation_level=None)) as opened:
        yield opened


def test_the_list_has_no_address(api):
    assert api.ok("GET", "/v1/connections")["items"] == [
        {"name": "warehouse", "kind": "sqlite", "write": True},
        {"name": "hasty", "kind": "sqlite", "write": False},
        {"name": "driverless", "kind": "nosuch", "write": False},
        {"name": "lake", "kind": "s3", "write": True},
    ]


def test_a_column_has_the_type_of_its_values(api, warehouse, monkeypatch):
    monkeypatch.setattr("ptarl_core.tables.typed_cells._GROUP_BYTES", 1)
    warehouse.executescript("""
        CREATE TABLE "a ""b%" (zip TEXT, x, day DATE, data BLOB);
        INSERT INTO "a ""b%" VALUES
            (NULL, 1, NULL, NULL),
            ('12345', 2.5, '2024-01-31', x'ff'), ('90210', '', NULL, NULL)""")
    _, columns, rows = imported(api, table='a "b%')
    assert [list(row.values()) for row in rows] == [
        [None, 1, None, None],
        ["12345", 2.5, "2024-01-31", "ff"],
        ["90210", None, None, None],
    ]
    assert columns["day"]["type"] == "datetime"


def test_a_query_only_reads_and_has_a_timeout(api, warehouse, folder):
    warehouse.executescript("CREATE TABLE guarded (n); INSERT INTO guarded VALUES (1)")
    for query in (
        "DELETE FROM guarded RETURNING *",
        "SELECT 1); DELETE FROM guarded; SELECT (1",
        "SELECT zeroblob(500000000)",
        f"VACUUM INTO '{folder}/copy'",
        f"ATTACH '{folder}/copy' AS other",
    ):
        failure(importing(api, "failed", query=query))
    assert imported(api, query="SELECT n FROM guarded;")[2] == [{"n": 1}]
    assert not (folder / "copy").exists()
    endless = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) FROM c"
    assert "over 0.1 s" in failure(importing(api, "failed", "hasty", query=endless))


def test_writes_replace_append_and_spare_anothers_table(api, warehouse):
    query = "SELECT 7 AS id, 1 AS a, 0 AS b, 0 AS noise, 'red' AS colour"
    dataset = importing(api, query=query)["dataset_id"]
    scoring(api, table="scores", keep=["a"])
    for mode in (None, None, "append"):
        scoring(api, dataset=dataset, table="scores", mode=mode)
    assert warehouse.execute("SELECT id FROM scores").fetchall() == [(7,), (7,)]
    warehouse.execute("ALTER TABLE scores RENAME TO theirs")
    failure(scoring(api, "failed", table="theirs"), "conflict")
    assert "no column named a" in failure(
        scoring(api, "failed", table="theirs", mode="replace", keep=["a"])
    )
    assert warehouse.execute("SELECT count(*) FROM theirs").fetchall() == [(2,)]


def test_a_missing_driver_is_named_in_the_log(api, caplog):
    failure(importing(api, "failed", "driverless", table="t"))
    assert "nosuch" in caplog.text and "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("place", "status", "cause"),
    [
        ({"connection": "warehous", "table": "t"}, 404, "Did you mean 'warehouse'"),
        ({"connection": "warehouse", "path": "a.csv"}, 422, "is a database"),
        ({"connection": "lake", "table": "t"}, 422, "is a bucket"),
        ({"connection": "warehouse"}, 422, "give one of"),
        ({"connection": "warehouse", "table": "t", "url": "sqlite://"}, 422, "url"),
        *(({"connection": "warehouse", "table": x}, 422, "SCHEMA.NAME") for x in ("", "a.", "a\0")),
        *(
            ({"connection": "lake", "path": path}, 422, "inside the connection's prefix")
            for path in (
                "../a.csv",
                "a/../../b.csv",
                "/a.csv",
                "a//b.csv",
                "..\\a.csv",
                "s3://b/a.csv",
                "",
            )
        ),
    ],
)
def test_a_wrong_place_is_refused_at_once(api, place, status, cause):
    code = "not_found" if status == 404 else "invalid_request"
    score = {"kind": "score", "model_id": "toy", "dataset_id": "toy", "destination": place}
    for request in ({"kind": "import", "source": place}, score):
        api.refused("POST", "/v1/jobs", status, code, cause, json=request)


def test_a_connection_is_used_only_as_it_can_be(api):
    request = {"kind": "score", "model_id": "toy", "dataset_id": "toy"}
    request["destination"] = {"connection": "hasty", "table": "t"}
    api.refused("POST", "/v1/jobs", 403, "forbidden", "read-only", json=request)
    request = {"kind": "import", "source": {"connection": "driverless", "query": "SELECT 1"}}
    api.refused("POST", "/v1/jobs", 422, "invalid_request", "Make it a view", json=request)


def test_a_connection_and_what_is_written_to_it_belong_to_projects(tmp_path):
    url = f"sqlite:///{tmp_path}/warehouse.sqlite"
    shared = {"url": url, "write": True, "projects": ["default", "red"]}
    with serving(tmp_path, connections={"warehouse": shared, "private": {"url": url}}) as service:

        def holder(scope, project):
            key = keys.create(service.services.database, scope, scope, project)[1]
            return stack.enter_context(InProcessApi(service.base_url, service.services, key))

        with ExitStack() as stack:
            ours, red, scorer = (
                holder("admin", "default"),
                holder("train", "red"),
                holder("score", "red"),
            )
            assert [c["name"] for c in red.ok("GET", "/v1/connections")["items"]] == ["warehouse"]
            request = {"kind": "import", "source": {"connection": "private", "table": "t"}}
            red.refused("POST", "/v1/jobs", 404, "not_found", "'warehouse'.", json=request)
            scorer.refused("POST", "/v1/jobs", 403, "forbidden", json=request)
            add_toy(ours), add_toy(red)
            scoring(ours, table="scores")
            failure(scoring(scorer, "failed", table="scores"), "conflict")
            with pytest.raises(AssertionError, match="needs train"):
                scoring(scorer, table="scores", mode="replace")
            dataset = importing(red, table="scores")["dataset_id"]
            red.ok("GET", f"/v1/datasets/{dataset}")
            ours.refused("GET", f"/v1/datasets/{dataset}", 404, "not_found")


@pytest.mark.parametrize(
    "text",
    [
        '{"w": {"url": "postgresql://me:hunter2@db/x"',
        '{"w": "postgresql://me:hunter2@db/x"}',
        '{"w": {"url": "postgresql://me:a@hunter2@db/x"}}',
        '{"w": {"url": "postgresql://me:hunter2/x"}}',
        '{"w": {"url": "s3://me:hunter2@bucket"}}',
        '{"w": {"url": "s3://bucket", "secret_access_key": "hunter2"}}',
        '{"w": {"url": "s3://bucket", "secret": "hunter2"}}',
        '{"w": {"url": "s3://bucket", "endpoint": "http://me:hunter2@127.0.0.1"}}',
    ],
)
def test_a_wrong_setting_is_refused_without_its_secret(monkeypatch, text):
    monkeypatch.setenv("PTARL_CONNECTIONS", text)
    with pytest.raises(SetupError, match="PTARL_CONNECTIONS") as raised:
        load_settings()
    assert "hunter2" not in str(raised.value)
