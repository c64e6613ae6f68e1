"""Two workers on Postgres and Redis share the parts of one job."""

import signal
from contextlib import ExitStack
from types import SimpleNamespace

import psycopg
import pytest

from tests.servers import Redis, wait_for
from tests.system.processes import PTARL, Process, Service, environment, run_ptarl
from tests.toys import NARROW, toy_csv

LONG = toy_csv("regression", 7000)
FOLDS = {"max_epochs": 30, "params": NARROW | {"n_folds": 2, "patience": 30}}
ENDLESS = {"max_epochs": 100_000, "params": NARROW | {"n_folds": 2, "patience": 100_000}}
TUNE = {"kind": "tune", "algorithm": "lightgbm", "n_trials": 12}


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgres):
    """The results of one worker are taken before the second starts."""
    folder = tmp_path_factory.mktemp("pair")
    with ExitStack() as stack:
        urls = {"database_url": postgres.new_database(), "lease_s": 4}
        urls["broker_url"] = stack.enter_context(Redis()).url
        run_ptarl("migrate", **urls).check_returncode()
        api = stack.enter_context(Service(folder, **urls)).api
        command = [PTARL, "worker", "--device", "cpu"]
        workers = [Process(command, folder, environment(**urls)) for _ in range(2)]
        stack.enter_context(workers[0])
        alone = {"train": api.finish(api.submit(LONG, **FOLDS))}
        alone["tune"] = api.finish(api.submit(LONG, **TUNE))
        header, rows = LONG.split("\n", 1)
        many = api.upload(f"{header}\n{rows * 40}r,1,1e9,1,purple,1\n")
        scoring = {"kind": "score", "dataset_id": many["id"], "keep": ["id"], "coordinates": True}
        scoring["model_id"] = alone["train"]["model_id"]
        alone["score"] = api.finish(api.ok("POST", "/v1/jobs", 202, json=scoring))
        stack.enter_context(workers[1])
        database = stack.enter_context(psycopg.connect(urls["database_url"], autocommit=True))
        yield SimpleNamespace(**locals())


@pytest.fixture
def api(pair):
    def is_idle():
        return [worker["job_ids"] for worker in pair.api.workers()] == [[], []]

    wait_for(is_idle, "two idle workers")
    yield pair.api
    for job in pair.api.items("/v1/jobs", status="running"):
        pair.api.post(f"/v1/jobs/{job['id']}/cancel")
    wait_for(lambda: not pair.api.items("/v1/jobs", status="running"), "the jobs' end")
    assert parts_of(pair) == []
    owners = " UNION ".join(
        f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL"
        for table, column in [
            ("datasets", "blob_id"),
            ("models", "blob_id"),
            ("jobs", "output_blob_id"),
        ]
    )
    left = f"SELECT id FROM blobs WHERE sealed AND id NOT IN ({owners})"
    assert pair.database.execute(left).fetchall() == []


def parts_of(pair, status="%"):
    query = "SELECT id FROM jobs WHERE kind = 'part' AND status LIKE %s"
    return [row[0] for row in pair.database.execute(query, [status])]


def n_parts_done(pair):
    logs = "".join(worker.log.read_text() for worker in pair.workers)
    return sum("Job part_" in line and "ended" in line for line in logs.splitlines())


def helper_of(pair, job):
    wait_for(lambda: parts_of(pair, "running"), "a part")
    (helper,) = (w for w in pair.workers if f"Job {job['id']}: att" not in w.log.read_text())
    return helper


def assert_same_model(api, job, other):
    one, two = (api.predict(x["model_id"], LONG) for x in (job, other))
    assert one["predictions"] == two["predictions"]
    assert job["result"]["metrics"] == other["result"]["metrics"]


def test_a_job_shows_as_one_and_a_cancel_stops_both_workers(pair, api):
    job = api.submit(LONG, **ENDLESS)
    wait_for(lambda: [w["job_ids"] for w in api.workers()] == [[job["id"]]] * 2, "both at work")
    part = wait_for(lambda: parts_of(pair), "a part")[0]
    assert [x["id"] for x in api.items("/v1/jobs", status="running")] == [job["id"]]
    assert api.items("/v1/jobs", parent_id=job["id"]) == []
    assert "part" not in api.get("/metrics").text.replace("partition", "")
    for method, path in ("GET", ""), ("GET", "/metrics"), ("POST", "/cancel"), ("DELETE", ""):
        api.refused(method, f"/v1/jobs/{part}{path}", 404, "not_found")
    api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    api.finish(job, "cancelled")
    assert parts_of(pair) == []


@pytest.mark.parametrize("kind", ["train", "tune"])
def test_two_workers_give_the_model_of_one(pair, api, kind):
    n_before = n_parts_done(pair)
    job = api.finish(api.submit(LONG, **{"train": FOLDS, "tune": TUNE}[kind]))
    assert n_parts_done(pair) > n_before
    assert_same_model(api, job, pair.alone[kind])
    one, other = (
        [
            (e["losses"], e["validation"])
            for e in api.ok("GET", f"/v1/jobs/{x['id']}/metrics")["items"]
        ]
        for x in (job, pair.alone[kind])
    )
    assert one == other


def test_two_workers_give_the_scores_and_warnings_of_one(pair, api):
    n_before, alone = n_parts_done(pair), pair.alone["score"]
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=pair.scoring))
    assert n_parts_done(pair) > n_before
    one, other = (api.get(f"/v1/jobs/{x['id']}/result").content for x in (job, alone))
    assert one == other and one.count(b"\n") == 280_002
    assert job["warnings"] == alone["warnings"] and job["warnings"][0].startswith("Row 280001: ")


def test_another_job_does_not_wait_for_the_end_of_one_with_parts(pair, api):
    endless = api.submit(LONG, **ENDLESS)
    helper_of(pair, endless)
    api.finish(api.submit(toy_csv("binary"), algorithm="cart"))
    assert api.job(endless)["status"] == "running"


def test_a_killed_part_runs_again_alone(pair, api):
    job = api.submit(LONG, **FOLDS)
    helper = helper_of(pair, job)
    helper.stop(signal.SIGKILL)
    try:
        job = api.finish(job)
    finally:
        helper.start()
    assert (job["attempt"], job["resumed_from"]) == (1, None)
    assert_same_model(api, job, pair.alone["train"])


def test_a_job_whose_own_worker_is_killed_goes_on_with_its_helper(pair, api):
    job = api.submit(LONG, **FOLDS)
    (owner,) = set(pair.workers) - {helper_of(pair, job)}
    owner.stop(signal.SIGKILL)
    owner.start()
    job = api.finish(job)
    assert job["attempt"] == 2
    assert_same_model(api, job, pair.alone["train"])
