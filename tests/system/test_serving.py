"""Several API processes, under load."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ptarl_core import load_model
from tests.servers import wait_for
from tests.system.processes import Service, descendants, is_alive
from tests.toys import json_rows, mixed_csv, toy_csv

ROWS = json_rows(toy_csv("regression"))
REQUESTS = "ptarl_http_requests_total", "POST", "/v1/models/{ref}/predict", "200"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("serving"), workers=2) as service:
        yield service


def imported(service, embedded, model, name):
    data = embedded.api.get(f"/v1/models/{model['id']}/file").content
    return service.api.ok("POST", "/v1/models", 201, content=data, params={"name": name})


def test_rows_that_share_a_batch_get_their_own_answers(service, embedded, trained):
    api, model = service.api, imported(service, embedded, trained("regression"), "batched")
    expected = embedded.api.predict(
        trained("regression")["id"], toy_csv("regression"), coordinates=True
    )
    before = api.metrics()

    def ask(first):
        path = f"/v1/models/{model['id']}/predict?coordinates=true"
        rows = ROWS[first : first + 1 + first % 3]
        assert (
            api.ok("POST", path, json={"rows": rows})["predictions"]
            == expected["predictions"][first : first + len(rows)]
        )
        return len(rows)

    with ThreadPoolExecutor(16) as pool:
        n_rows = sum(pool.map(ask, range(300)))

    def grown(key):
        return api.metrics().get(key, 0) - before.get(key, 0)

    wait_for(lambda: grown(REQUESTS) == 300, "every process's count", 10)
    assert grown(("ptarl_predicted_rows_total",)) == n_rows
    assert 1 <= grown(("ptarl_model_cache_loads_total",)) <= 2  # once in each, however many ask
    assert {("ptarl_queue_depth",), ("ptarl_jobs", "train", "failed")} <= before.keys()


def test_an_alias_moves_and_moves_back_under_load(service, embedded, trained):
    api, done, seen = service.api, threading.Event(), []
    one, two = (imported(service, embedded, trained("regression"), "live") for _ in range(2))
    api.ok("PUT", "/v1/models/live:1/aliases/production")

    def ask(_):
        while not done.is_set():
            seen.append(
                api.ok("POST", "/v1/models/live@production/predict", json={"rows": ROWS[:1]})[
                    "model_id"
                ]
            )

    with ThreadPoolExecutor(4) as pool:
        callers = pool.map(ask, range(4))
        try:
            for model in (one, two, one):
                api.ok("PUT", f"/v1/models/live:{model['version']}/aliases/production")
                wait_for(lambda model=model: seen[-60:] == [model["id"]] * 60, "every process", 30)
                api.refused(
                    "DELETE", f"/v1/models/{model['id']}", 409, "conflict", "live@production"
                )
        finally:
            done.set()
        list(callers)


def test_a_dead_api_process_is_replaced_and_none_outlives_the_command(service):
    def api_processes():
        family = filter(is_alive, descendants(service.process.pid))
        return {
            pid for pid in family if b"api_process" in Path(f"/proc/{pid}/cmdline").read_bytes()
        }

    victim, _ = api_processes()
    os.kill(victim, signal.SIGKILL)
    service.api.ok("GET", "/health/ready")
    wait_for(lambda: len(api_processes() - {victim}) == 2, "a new process")
    family = descendants(service.process.pid)
    assert service.stop(signal.SIGTERM) == 0
    wait_for(lambda: not any(map(is_alive, family)), "their end", 10)


@pytest.mark.filterwarnings("ignore:.*training did not see")
def test_a_file_answers_alike_in_the_library_and_a_bad_one_is_refused(embedded, tmp_path):
    import pandas

    api, content = embedded.api, mixed_csv("regression")
    model = api.train(content, algorithm="xgboost", params={"n_estimators": 20})
    data = api.get(f"/v1/models/{model['id']}/file").content
    (tmp_path / "model").write_bytes(data)
    served = [item["prediction"] for item in api.predict(model["id"], content)["predictions"]]
    found = load_model(tmp_path / "model").predict(pandas.DataFrame(json_rows(content)))
    assert found.tolist() == served
    for bad, cause in (
        (data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (content, "not a ptarl-model file"),
        (data.replace(b'format_version\\": 6', b'format_version\\": 9'), "Upgrade"),
    ):
        api.refused("POST", "/v1/models", 422, "invalid_model_file", cause, content=bad)
