"""A monitor's rows through a stop, and through the loss of the database."""

import json
import signal
import time

import pytest

from tests.servers import Postgres, wait_for
from tests.system.processes import Service, run_ptarl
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
