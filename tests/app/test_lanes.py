"""Which work waits for which, what is refused when a lane is full, and what ends early."""

import asyncio
import gzip
import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from types import SimpleNamespace

import httpx
import pytest

from app.cli.connection import Connection
from app.errors import BusyError
from app.services import datasets
from app.services.runtime.lanes import Lane
from app.services.runtime.priority import Pauses, Priority
from ptarl_core.model import Predictor
from ptarl_core.tables import poll
from tests.app.in_process import serving
from tests.ptarl_core.tables import packed
from tests.servers import wait_for
from tests.toys import json_rows, toy_csv

TOY = toy_csv("binary", 1000)
ROWS = json_rows(TOY)
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture(scope="module")
def narrow(api, trained, tmp_path_factory):
    """One place to wait in each lane, and the model `m`."""
    data = api.get(f"/v1/models/{trained('binary')['id']}/file").content
    settings = {"lane_threads": 1, "max_waiting_requests": 1, "body_timeout_s": 1}
    with serving(tmp_path_factory.mktemp("narrow"), max_insight_s=20, **settings) as narrow:
        narrow.ok("POST", "/v1/models?name=m", 201, content=data)
        narrow.ok("GET", "/v2/models/m/ready")
        yield narrow


@contextmanager
def uploads_held(api, monkeypatch):
    """Fills their lane, until the event is set."""
    released, inspect = threading.Event(), datasets.inspect_table
    monkeypatch.setattr(datasets, "inspect_table", lambda *a: released.wait(90) and inspect(*a))
    with ThreadPoolExecutor(3) as pool:
        uploads = [pool.submit(api.upload, TOY) for _ in range(3)]
        try:
            wait_for(lambda: api.services.lanes.uploads.n_requests == 3, "a full lane")
            yield released
        finally:
            released.set()
        assert [upload.result()["n_rows"] for upload in uploads] == [1000] * 3


@contextmanager
def begun(api, path, body, length=None):
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length or len(body)}"
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode() + body)
        yield connection


def test_a_full_lane_refuses_and_holds_up_no_other(narrow, monkeypatch):
    with uploads_held(narrow, monkeypatch):
        narrow.refused("POST", "/v1/datasets", 429, "busy", "max_waiting_requests", content=TOY)
        assert narrow.post("/v1/models", content=b"x").headers["Retry-After"] == "5"
        assert narrow.ok("GET", "/health/ready") == {"status": "ok"}
        assert narrow.ok("GET", "/v1/jobs")["items"] == []
        for content in (toy_csv("binary", 1), toy_csv("binary", 3000)):
            assert narrow.predict("m", content)["predictions"]


def test_the_command_line_waits_for_a_place(narrow, monkeypatch, tmp_path, capsys):
    os.mkfifo(pipe := tmp_path / "toy.csv")  # which can be read only once
    monkeypatch.setattr(BusyError, "headers", {"Retry-After": "1"})
    with (
        uploads_held(narrow, monkeypatch) as released,
        closing(Connection(str(narrow.base_url), None)) as connection,
        ThreadPoolExecutor(1) as pool,
    ):
        sending = pool.submit(connection.upload, pipe)
        pipe.write_text(TOY)
        wait_for(lambda: "Waiting" in capsys.readouterr().err, "the first refusal")
        released.set()
        assert sending.result()["n_bytes"] == len(TOY)


@pytest.mark.parametrize(
    ("content", "headers", "lane"),
    [
        (toy_csv("binary", 1), {}, "predictions"),
        (gzip.compress(toy_csv("binary", 1).encode()), {}, "predictions"),
        (
            gzip.compress(json.dumps({"rows": [ROWS[0] | {"a": "1,5"}]}).encode()),
            GZIP,
            "predictions",
        ),
        (gzip.compress(json.dumps({"rows": ROWS[:1] * 5000}).encode()), GZIP, "bulk"),
        (gzip.compress(b"a,b,noise,colour,x\n" + b"1,1,1,red,%b\n" % (b"x" * 10**6)), {}, "bulk"),
        (packed.shared_text("dictionary", 20_000, a=1, b=1, noise=1, colour="red"), {}, "bulk"),
        ("a,b,noise,colour\n" + "1,,,\n" * 13_000, {}, "bulk"),
    ],
    ids=["csv", "gzip", "json", "packed json", "packed csv", "parquet", "many rows"],
)
def test_a_small_body_goes_by_what_it_stands_for(narrow, monkeypatch, content, headers, lane):
    used, run = [], Lane.run
    monkeypatch.setattr(Lane, "run", lambda self, *given: used.append(self) or run(self, *given))
    assert len(content) < 2**16
    narrow.ok("POST", "/v1/models/m/predict", content=content, headers=headers)
    assert used[-1] is getattr(narrow.services.lanes, lane)


@pytest.fixture
def slow_model(monkeypatch):
    """Each step takes 50 ms of the processor. The list grows by one with each."""
    steps, predict = [], Predictor.predict_encoded

    def slowly(*given):
        steps.append(until := time.thread_time() + 0.05)
        while time.thread_time() < until:
            pass
        return predict(*given)

    monkeypatch.setattr(Predictor, "predict_encoded", slowly)
    monkeypatch.setattr("ptarl_core.model.answers._CELLS_AT_ONCE", 2**12)
    return steps


@pytest.mark.parametrize(
    ("route", "n_rows"),
    [("explain", 300), ("what-if?column=a", 300), ("predict", 100_000), ("evaluate", 100_000)],
)
def test_work_ends_when_its_caller_goes(narrow, slow_model, route, n_rows):
    header, *lines = TOY.splitlines(keepends=True)
    body = (header + "".join((lines * 100)[:n_rows])).encode()
    lane = narrow.services.lanes.bulk if route == "predict" else narrow.services.lanes.insight
    with begun(narrow, f"/v1/models/m/{route}", body):
        wait_for(lambda: len(slow_model) > 3, "the work's start")
        with begun(narrow, f"/v1/models/m/{route}", body):
            wait_for(lambda: lane.n_requests == 2, "the second's turn to wait")
        wait_for(lambda: lane.n_requests == 1, "the second's leaving")
    wait_for(lambda: lane.n_requests == 0, "the work's end")
    assert len(slow_model) < 100


def test_an_upload_that_nobody_waits_for_is_not_stored(narrow, monkeypatch):
    before, lane = narrow.items("/v1/datasets"), narrow.services.lanes.uploads
    monkeypatch.setattr(datasets, "inspect_table", lambda *_: wait_for(poll, "the caller's going"))
    with begun(narrow, "/v1/datasets", TOY.encode()):
        wait_for(lambda: lane.n_requests, "the upload")
    wait_for(lambda: not lane.n_requests, "its end", 30)
    assert narrow.items("/v1/datasets") == before


@pytest.mark.server
def test_what_would_cost_too_much_is_refused_at_its_start(narrow, slow_model):
    dataset = narrow.upload("a,b,noise,colour\n" + "1,1,1,red\n" * 500_000)["id"]
    for route in ("explain", "what-if?column=a", f"neighbours?dataset_id={dataset}"):
        slow_model.clear()
        narrow.refused("POST", f"/v1/models/m/{route}", 413, "too_large", "insight_s", content=TOY)
        assert len(slow_model) < 40


def test_long_work_gives_way_but_is_never_halted(monkeypatch):
    clock, priority = [0.0], Priority()
    fake = SimpleNamespace(monotonic=lambda: sum(clock), sleep=clock.append)
    monkeypatch.setattr("app.services.runtime.priority.time", fake)

    async def seconds_for_one_of_work(*, loop_keeps_up):
        started, pauses = sum(clock), Pauses(priority)
        for _ in range(100):
            clock.append(0.01)
            with priority.long_work() if loop_keeps_up else nullcontext():
                pauses.give_way()
        return sum(clock) - started

    assert asyncio.run(seconds_for_one_of_work(loop_keeps_up=True)) == pytest.approx(1)
    assert 3.9 < asyncio.run(seconds_for_one_of_work(loop_keeps_up=False)) < 4.3
    priority.n_small = 1
    assert 3.9 < asyncio.run(seconds_for_one_of_work(loop_keeps_up=True)) < 4.3


def test_a_body_that_stalls_is_given_up_and_a_slow_one_is_not(narrow):
    paths = "/v1/models/m/predict", "/v1/models/m/explain", "/v1/datasets", "/v1/jobs"

    def reply_to(path):
        with begun(narrow, path, b'{"rows": [', 100) as connection, connection.makefile() as reply:
            return reply.read()  # to the end, so the connection was closed

    with ThreadPoolExecutor(4) as pool:
        for reply in pool.map(reply_to, paths):
            assert reply.startswith("HTTP/1.1 408")
            assert "request_timeout" in reply and "body_timeout_s" in reply

    def slowly():
        for line in toy_csv("binary", 30).splitlines(keepends=True):
            time.sleep(0.05)
            yield line.encode()

    assert len(narrow.predict("m", slowly())["predictions"]) == 30


@pytest.mark.server
def test_a_reply_that_is_not_read_is_given_up(narrow):
    counted = "ptarl_http_requests_total", "POST", "/v1/models/{ref}/what-if", "200"
    before = narrow.metrics().get(counted, 0)
    path = "/v1/models/m/what-if?column=a&keep=note"
    with narrow.stream("POST", path, json={"rows": [ROWS[0] | {"note": "x" * 10**6}]}) as reply:
        wait_for(lambda: narrow.metrics().get(counted, 0) > before, "the request's end")
        with pytest.raises(httpx.RemoteProtocolError):
            reply.read()
