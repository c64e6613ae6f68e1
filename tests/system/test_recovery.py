"""Processes and servers end, politely or not, and jobs and models outlive them."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from redis import Redis as RedisClient

from app.broker import Broker
from tests.servers import Postgres, Redis, frozen, wait_for
from tests.system.processes import (
    ENDLESS,
    PTARL,
    QUICK,
    Process,
    Service,
    descendants,
    environment,
    is_alive,
    run_ptarl,
)
from tests.toys import json_rows, toy_csv

TOY = toy_csv("regression", 1000)
LONG = ENDLESS | {"max_epochs": 120}
SLOW_EPOCH = {"params": {"batch_size": 2, "d_block": 512}}
UNSTOPPABLE = {"algorithm": "adaboost", "params": {"n_estimators": 20_000, "max_depth": 5}}
KEY, PASSWORD = "an-admin-key-of-24-letters", "a-database-password"
HASTY = {"lease_s": 4, "checkpoint_interval_s": 0.3}


def assert_as_if_undisturbed(api, job, options=LONG):
    job, undisturbed = api.finish(job), api.finish(api.submit(TOY, **options))
    assert job["resumed_from"] is not None
    one, other = (api.predict(j["model_id"], TOY)["predictions"] for j in (job, undisturbed))
    assert one == other
    one, other = (
        [e["losses"] for e in api.ok("GET", f"/v1/jobs/{j['id']}/metrics")["items"]]
        for j in (job, undisturbed)
    )
    assert one == other


def test_the_embedded_service_leaves_no_process_and_forgets_nothing(tmp_path):
    for decoy in ("app", "worker"):
        (tmp_path / decoy).mkdir()
        (tmp_path / decoy / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with Service(tmp_path, **HASTY) as service:
        api = service.api
        model = api.train(TOY)
        answers = api.predict(model["id"], TOY, coordinates=True)
        assert "Another `ptarl serve`" in run_ptarl("serve", cwd=tmp_path).stderr
        job = api.submit(TOY, **LONG)
        for ending, phase in ((signal.SIGINT, 1), (signal.SIGKILL, 2)):
            api.reach(job, phase, 30 if phase == 2 else 1)
            family = descendants(service.process.pid)
            assert len(family) >= 2
            service.stop(ending)
            wait_for(lambda family=family: not any(map(is_alive, family)), "the worker's end", 10)
            service.start()
            assert api.predict(model["id"], TOY, coordinates=True) == answers
        assert_as_if_undisturbed(api, job)
        assert api.job(job)["attempt"] == 3
        assert "traceback" not in service.log.read_text().lower()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """An API and a worker, on servers that these tests may ill-treat and must put right."""
    folder = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        settings = HASTY | {
            "database_url": postgres.new_database().replace("@", f":{PASSWORD}@"),
            "broker_url": redis.url,
            "admin_key": KEY,
        }
        assert "ptarl migrate" in run_ptarl("serve", **settings).stderr
        run_ptarl("migrate", **settings).check_returncode()
        service = stack.enter_context(Service(folder, key=KEY, **settings))
        first = service.api.submit(TOY, **QUICK)
        assert "No live worker" in first["warnings"][-1]
        worker = stack.enter_context(Process([PTARL, "worker"], folder, environment(**settings)))
        model_id = service.api.finish(first)["model_id"]
        yield SimpleNamespace(**locals(), api=service.api)


def models_of(api, job):
    return [model for model in api.items("/v1/models") if model["job_id"] == job["id"]]


def test_a_job_outlives_a_kill_in_each_phase(cluster):
    api, worker = cluster.api, cluster.worker
    longer = LONG | {"params": LONG["params"] | {"batch_size": 24}}  # a kill must land inside each
    job = api.submit(TOY, **longer)
    for phase in (1, 2):
        reach_a_checkpoint(api, job, phase)
        worker.stop(signal.SIGKILL)
        worker.start()
        wait_for(lambda phase=phase: api.job(job)["attempt"] == phase + 1, "the next attempt")
        assert api.job(job)["resumed_from"]["phase"] == phase
    assert_as_if_undisturbed(api, job, longer)
    assert len(models_of(api, job)) == 1


def reach_a_checkpoint(api, job, phase):
    def seconds_trained():
        epochs = api.ok("GET", f"/v1/jobs/{job['id']}/metrics")["items"]
        return sum(epoch["seconds"] for epoch in epochs if epoch["phase"] == phase)

    wait_for(lambda: seconds_trained() > 2 * HASTY["checkpoint_interval_s"], "a checkpoint")


def test_a_worker_frozen_past_its_lease_can_write_nothing(cluster):
    api, worker = cluster.api, cluster.worker
    job = api.submit(TOY, **LONG)
    api.reach(job, 1, 1)
    with ExitStack() as stack, frozen([worker.process.pid, *descendants(worker.process.pid)]):
        stack.enter_context(Process(worker.command, cluster.folder, worker.env))
        job = api.finish(job)
        history = api.ok("GET", f"/v1/jobs/{job['id']}/metrics")
    api.finish(api.submit(TOY, algorithm="linear"))  # so the sleeper has woken, and moved on
    assert (job["attempt"], api.job(job)) == (2, job)
    assert api.ok("GET", f"/v1/jobs/{job['id']}/metrics") == history
    assert len(models_of(api, job)) == 1


def test_a_message_delivered_many_times_runs_once(cluster):
    api = cluster.api
    job = api.submit(TOY, **QUICK)
    with closing(Broker(cluster.redis.url)) as broker:
        assert all(broker.publish(job["id"], "cpu") for _ in range(3))
    api.finish(api.submit(TOY, algorithm="linear"))  # behind them in the queue
    assert api.finish(job)["attempt"] == 1
    assert len(models_of(api, job)) == 1


@pytest.mark.parametrize("fault", ["restarted", "emptied", "frozen"])
def test_jobs_are_taken_and_run_whatever_befalls_redis(cluster, fault):
    api, redis = cluster.api, cluster.redis
    if fault == "restarted":
        redis.stop()
        job = api.submit(TOY, algorithm="linear")
        redis.start()
    elif fault == "frozen":
        with frozen([redis.process.pid]):  # a submission that waited for it would never return
            job = api.submit(TOY, algorithm="linear")
            time.sleep(3)
    else:
        blocker = api.submit(TOY, **ENDLESS)
        api.reach(blocker, 1, 1)
        job = api.submit(TOY, algorithm="linear")
        with closing(RedisClient.from_url(redis.url)) as client:
            wait_for(lambda: client.llen("cpu"), "the message")
            client.flushall()
        api.ok("POST", f"/v1/jobs/{blocker['id']}/cancel")
    assert api.finish(job)["attempt"] == 1


def test_postgres_restarts_under_a_running_job(cluster):
    api, postgres = cluster.api, cluster.postgres
    job, answers = api.submit(TOY, **LONG), api.predict(cluster.model_id, TOY)
    api.reach(job, 1, 1)
    postgres.stop()
    try:
        assert api.ok("GET", "/health/ready") == {"status": "degraded"}
        api.refused("GET", "/v1/jobs", 503, "database_unavailable")
        assert PASSWORD not in api.get("/v1/jobs").text
        assert api.metrics()["ptarl_database_up",] == 0
        time.sleep(2)
        assert api.predict(cluster.model_id, TOY) == answers
    finally:
        postgres.start()
    assert api.ok("GET", "/health/ready") == {"status": "ok"}
    api.finish(job)
    assert len(models_of(api, job)) == 1


def test_a_prediction_and_its_key_need_no_query(cluster):
    api, server = cluster.api, cluster.postgres.process.pid
    path, rows = f"/v1/models/{cluster.model_id}/predict", {"rows": json_rows(TOY)[:2]}
    answers = api.ok("POST", path, json=rows)
    with frozen([server, *descendants(server)]):  # any query would hang
        for _ in range(5):
            assert api.ok("POST", path, json=rows, timeout=20) == answers
            assert api.predict(cluster.model_id, TOY)["predictions"][:2] == answers["predictions"]
            time.sleep(0.5)


def test_a_job_that_always_kills_its_worker_fails_and_blocks_no_other(cluster):
    api, main = cluster.api, cluster.worker.process.pid
    # Phase 1's first epoch is long, so the job never reaches a checkpoint.
    killer, other = api.submit(toy_csv("binary", 20_000), **SLOW_EPOCH), api.submit(TOY, **QUICK)
    for attempt in (1, 2, 3):
        wait_for(lambda attempt=attempt: api.job(killer)["attempt"] == attempt, "the next attempt")
        for pid in descendants(main):  # as the kernel does, it takes the largest process
            if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes():
                os.kill(pid, signal.SIGKILL)
    error = api.finish(killer, "failed")["error"]
    assert (error["code"], api.job(killer)["attempt"]) == ("worker_lost", 3)
    assert "out of memory" in error["detail"]
    api.finish(other)


@pytest.mark.parametrize("options", [SLOW_EPOCH, UNSTOPPABLE], ids=["epoch", "library call"])
def test_cancel_reaches_inside_long_work(cluster, options):
    api = cluster.api
    job = api.submit(toy_csv("multiclass", 20_000), **options)
    wait_for(lambda: api.job(job)["status"] == "running", "the start")
    time.sleep(2)
    api.refused("DELETE", f"/v1/datasets/{job['dataset_id']}", 409, "conflict", job["id"])
    api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    ended = api.job(job, wait=15)
    assert (ended["status"], ended["progress"], ended["attempt"]) == ("cancelled", None, 1)
    api.finish(api.submit(TOY, algorithm="linear"))


@pytest.fixture
def worker_that_never_checkpoints(cluster):
    """It stands in for the cluster's own for one test."""
    own = cluster.worker
    own.stop(signal.SIGTERM)
    env = own.env | {"PTARL_CHECKPOINT_INTERVAL_S": "1000"}
    with Process(own.command, cluster.folder, env) as worker:
        yield worker
        worker.stop(signal.SIGTERM)
    own.start()


def test_sigterm_checkpoints_and_hands_the_job_back(cluster, worker_that_never_checkpoints):
    api, worker = cluster.api, worker_that_never_checkpoints
    job = api.submit(TOY, **ENDLESS)
    api.reach(job, 1, 3)
    worker.process.terminate()
    assert worker.process.wait(30) == 0  # the grace period of docker-compose.yml
    handed_back = api.job(job)
    assert (handed_back["status"], api.workers()) == ("queued", [])
    worker.start()
    resumed = wait_for(lambda: api.job(job)["resumed_from"], "the next attempt")
    assert resumed == {"phase": 1, "epoch": handed_back["progress"]["epoch"]}
    api.ok("POST", f"/v1/jobs/{job['id']}/cancel")


def test_a_backup_restores_whole(cluster, tmp_path):
    api, postgres = cluster.api, cluster.postgres
    dump, restored = tmp_path / "ptarl.dump", postgres.new_database()
    for program, *arguments in (
        ("pg_dump", "--format=custom", f"--file={dump}", cluster.settings["database_url"]),
        ("pg_restore", "--no-owner", f"--dbname={restored}", dump),
    ):
        subprocess.run([postgres.programs / program, *arguments], check=True)
    with Redis() as redis:
        settings = cluster.settings | {"database_url": restored, "broker_url": redis.url}
        with Service(tmp_path, key=KEY, **settings) as copy:
            for path in ("/v1/datasets", "/v1/models"):
                assert copy.api.items(path) == api.items(path)
            assert copy.api.predict(cluster.model_id, TOY) == api.predict(cluster.model_id, TOY)
            assert copy.api.submit(TOY)["status"] == "queued"


def test_logs_are_json_with_no_secret_and_no_cell(cluster):
    api, marker = cluster.api, "a-private-cell"
    response = api.post(
        f"/v1/models/{cluster.model_id}/predict?keep={marker}",
        json={"rows": [{"a": marker, marker: 1}]},
        headers={"X-Request-Id": "trace-7"},
    )
    assert (response.status_code, response.headers["x-request-id"]) == (422, "trace-7")
    api.get(f"/v1/models/{marker}")
    wait_for(lambda: "trace-7" in cluster.service.log.read_text(), "the line")
    lines = [json.loads(line) for line in cluster.service.log.read_text().splitlines()]
    (line,) = (line for line in lines if line.get("request_id") == "trace-7")
    assert (line["route"], line["status"]) == ("/v1/models/{ref}/predict", 422)
    for log in cluster.folder.glob("*.log"):
        assert not any(text in log.read_text() for text in (marker, KEY, PASSWORD))
