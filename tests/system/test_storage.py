"""Nothing is made twice, left half made, or read wrong."""

import resource
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.servers import wait_for
from tests.system.processes import ENDLESS, Service
from tests.toys import toy_csv

TOY = toy_csv("binary")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"max_queued_jobs": 2, "max_json_bytes": 10_000, "max_explain_rows": 3}
    with Service(tmp_path_factory.mktemp("storage"), **limits) as service:
        yield service


def query(service, statement):
    with closing(sqlite3.connect(service.folder / "ptarl-data/ptarl.sqlite", timeout=30)) as db, db:
        return db.execute(statement).fetchall()


def stored(service):
    return [
        query(service, f"SELECT count(*) FROM {t}") for t in ("datasets", "blobs", "blob_chunks")
    ]


def test_a_repeated_post_makes_nothing_twice(api):
    def repeat(path, status, **request):
        def send(_):
            return api.ok("POST", path, status, headers={"Idempotency-Key": "one"}, **request)["id"]

        listing = "/".join(path.split("/")[:3])
        before = len(api.items(listing))
        with ThreadPoolExecutor(4) as pool:
            (made,) = {*pool.map(send, range(4)), send(None)}
        assert len(api.items(listing)) == before + 1
        return made

    dataset_id = repeat("/v1/datasets", 201, content=TOY)
    job_id = repeat(
        "/v1/jobs", 202, json={"dataset_id": dataset_id, "target": "y", "algorithm": "cart"}
    )
    model_id = api.finish({"id": job_id})["model_id"]
    repeat("/v1/models", 201, content=api.get(f"/v1/models/{model_id}/file").content)
    repeat(f"/v1/models/{model_id}/versions", 201, json={"name": "once"})
    again = {"headers": {"Idempotency-Key": "one"}}
    api.refused("POST", "/v1/datasets", 422, "idempotency_key_reused", content=TOY * 2, **again)
    api.ok("DELETE", f"/v1/datasets/{dataset_id}", 204)
    api.refused("POST", "/v1/datasets", 409, "conflict", "deleted", content=TOY, **again)


def test_a_broken_off_upload_leaves_nothing(service):
    before = stored(service)
    with socket.create_connection(("127.0.0.1", service.port)) as client:
        head = "POST /v1/datasets HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: cut\r\n"
        client.sendall(f"{head}Content-Length: 9000000\r\n\r\n{TOY * 100}".encode())
    wait_for(lambda: '"cut"' in service.log.read_text(), "the request's end")
    assert stored(service) == before


def test_a_full_disk_leaves_nothing_and_is_got_over(service):
    """A limit on the size of files fails a write as a full disk does."""
    api, pid, before = service.api, service.process.pid, stored(service)
    # Its cells are held in a temporary file too. Padding makes that the smaller of the two.
    large = toy_csv("binary", 200_000) + "\n" * 8_000_000
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    try:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(large) // 2, limits[1]))
        api.refused("POST", "/v1/datasets", 507, "storage_full", content=large)
        # Now there is room for the temporary file, but not for the database to grow by as much.
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (len(large), limits[1]))
        with closing(sqlite3.connect(service.folder / "ptarl-data/ptarl.sqlite")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM blobs").fetchall()  # pins the log
            api.refused("POST", "/v1/datasets", 503, "database_unavailable", "full", content=large)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: stored(service) == before, "the clean-up", 20)
    assert api.upload(large)["n_rows"] == 200_000


def test_a_flipped_bit_is_noticed(service):
    api = service.api
    model = api.train(TOY, algorithm="cart", params={})
    other = "iif(substr(data, -1) = x'ff', x'fe', x'ff')"
    changed = f"CAST(substr(data, 1, length(data) - 1) || {other} AS BLOB)"
    flip = f"UPDATE blob_chunks SET data = {changed}"
    for table, row_id in (("models", model["id"]), ("datasets", model["dataset_id"])):
        query(
            service, f"{flip} WHERE blob_id = (SELECT blob_id FROM {table} WHERE id = '{row_id}')"
        )
    for path in (f"/v1/models/{model['id']}/file", f"/v1/datasets/{model['dataset_id']}/rows"):
        api.refused("GET", path, 500, "damaged_data", "checksum")


def test_each_limit_is_refused_by_its_name(service):
    api = service.api
    model = api.train(TOY, algorithm="cart", params={})
    request, path = {"dataset_id": model["dataset_id"], "target": "y"}, f"/v1/models/{model['id']}"

    def refused_job(status, code, cause, **fields):
        api.refused("POST", "/v1/jobs", status, code, cause, json=request | fields)

    refused_job(422, "invalid_request", "d_block", params={"d_block": 10**9})
    refused_job(422, "invalid_config", "max_model_bytes", params={"d_block": 4096, "n_blocks": 32})
    wide = {"d_block": 4096, "n_blocks": 8, "n_members": 128, "batch_size": 8192}
    refused_job(422, "invalid_config", "One training step", params=wide | {"n_folds": 1})
    refused_job(413, "too_large", "max_json_bytes", name="x" * 10_000)
    for route in ("/v1/jobs", f"{path}/predict", f"{path}/invocations", f"{path}/drift"):
        deep = {"content": "[" * 40 + "]" * 40, "headers": {"Content-Type": "application/json"}}
        api.refused("POST", route, 422, "invalid_request", "max_json_depth", **deep)
    api.refused("POST", f"{path}/explain", 413, "too_large", "max_explain_rows", content=TOY)

    running = api.submit(TOY, **ENDLESS)
    api.reach(running, 1, 1)
    refused_job(429, "queue_full", "max_queued_jobs", kind="compare")
    scoring = {"kind": "score", "dataset_id": model["dataset_id"], "model_id": model["id"]}
    waiting = [api.ok("POST", "/v1/jobs", 202, json=scoring) for _ in range(2)]
    refused_job(429, "queue_full", "max_queued_jobs")
    api.refused("DELETE", path, 409, "conflict", "is using this model")
    for job in (*waiting, running):
        api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    api.ok("DELETE", path, 204)
