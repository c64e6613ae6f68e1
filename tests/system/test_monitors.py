"""A monitor's rows through a stop, a kill, an erasure and through the loss of the database."""

import json
import os
import signal
import time
from contextlib import closing

import pytest
from sqlalchemy import func, select

from app.store.database import Database
from app.store.tables import LogWriter
from tests.servers import Postgres, wait_for
from tests.system.processes import Service, descendants, run_ptarl
from tests.toys import json_rows, toy_csv

ROWS = json_rows(toy_csv("binary", 40, 3))


@pytest.fixture(scope="module")
def file(embedded, trained):
    return embedded.api.get(f"/v1/models/{trained('binary')['id']}/file").content


def watch(api, file):
    api.ok("POST", "/v1/models?name=m", 201, content=file)
    api.ok("PUT", "/v1/monitors/m", json={"id_column": "id"})


def ask(api, rows):
    for row in rows:
        api.predict("m", json.dumps({"rows": [row]}))


def n_writers(url):
    with closing(Database(url)) as database, database.read() as session:
        return session.scalar(select(func.count(LogWriter.id)))


def n_logged(api):
    reply = api.get("/v1/monitors/m/report")
    return reply.is_success and reply.json()["total"]["n_rows"]


@pytest.mark.parametrize(("n_processes", "number"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
def test_a_clean_stop_writes_every_row(tmp_path, file, n_processes, number):
    with Service(tmp_path) as service:
        watch(service.api, file)
        service.stop(signal.SIGTERM)
        service.command += ["--workers", str(n_processes)]
        service.start()
        ask(service.api, ROWS)
        service.api.predict("m", toy_csv("binary", 30_000))  # more than is written at once
        service.stop(number)
        service.start()
        assert n_logged(service.api) == 30_040
        assert service.api.ok("GET", "/v1/monitors/m/report")["gaps"] == []


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_two_processes_erase_and_log_once_and_tell_of_a_kill(tmp_path, file, engine, request):
    urls = {}
    if engine == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        urls = {"database_url": url, "broker_url": "memory://"}
        run_ptarl("migrate", **urls).check_returncode()
    with Service(tmp_path, workers=2, **urls) as service:
        api = service.api
        watch(api, file)
        url = urls.get("database_url") or f"sqlite:///{tmp_path}/ptarl-data/ptarl.sqlite"
        wait_for(lambda: n_writers(url) == 2, "both processes to hear of the monitor")
        for row in ROWS[:12]:
            ask(api, [row] * 2)
            api.ok("DELETE", "/v1/monitors/m/rows", params={"id": row["id"]})
        for _ in range(12):
            request = {"json": {"rows": ROWS[:1]}, "headers": {"Idempotency-Key": "k"}}
            api.ok("POST", "/v1/models/m/predict", **request)
        service.stop(signal.SIGTERM)
        service.start()
        assert [row["id"] for row in api.items("/v1/monitors/m/rows")] == [ROWS[0]["id"]]
        assert api.ok("GET", "/v1/monitors/m/report")["gaps"] == []
        for pid in descendants(service.process.pid):
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: api.ok("GET", "/v1/monitors/m/report")["gaps"], "a gap")


def test_rows_wait_for_a_database_that_is_frozen_or_gone(tmp_path, file):
    with Postgres() as postgres:
        urls = {"database_url": postgres.new_database(), "broker_url": "memory://"}
        run_ptarl("migrate", **urls).check_returncode()
        with Service(tmp_path, **urls) as service:
            api = service.api
            watch(api, file)
            ask(api, ROWS[:10])
            with postgres.frozen():
                for row in ROWS[10:20]:
                    ask(api, [row])
                    time.sleep(0.15)  # so that a batch is on its way meanwhile
            postgres.stop()
            ask(api, ROWS[20:])
            wait_for(lambda: "monitor log: the database is" in service.log.read_text(), "a try")
            postgres.start()
            wait_for(lambda: n_logged(api) >= len(ROWS), "the rows")
            logged = [row["id"] for row in api.items("/v1/monitors/m/rows")]
            assert sorted(logged) == sorted(row["id"] for row in ROWS)
