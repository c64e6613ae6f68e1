"""Processes and servers end, politely or not, and jobs and models outlive them."""

import signal
from contextlib import ExitStack

from tests.servers import Postgres, Redis, wait_for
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
from tests.toys import toy_csv

TOY = toy_csv("regression", 1000)
LONG = ENDLESS | {"max_epochs": 120}
HASTY = {"lease_s": 4, "checkpoint_interval_s": 0.3}


def assert_as_if_undisturbed(api, job):
    job, undisturbed = api.finish(job), api.finish(api.submit(TOY, **LONG))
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
        assert "Traceback" not in service.log.read_text()


def test_a_deployment_outlives_its_worker_its_broker_and_its_database(tmp_path):
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        settings = {"database_url": postgres.new_database(), "broker_url": redis.url} | HASTY
        assert "ptarl migrate" in run_ptarl("worker", **settings).stderr
        run_ptarl("migrate", **settings).check_returncode()
        api = stack.enter_context(Service(tmp_path, **settings)).api
        job = api.submit(TOY, **LONG)
        assert "No live worker" in job["warnings"][-1]

        worker = stack.enter_context(Process([PTARL, "worker"], tmp_path, environment(**settings)))
        api.reach(job, 2, 30)
        worker.stop(signal.SIGKILL)
        worker.start()
        assert_as_if_undisturbed(api, job)
        job = api.job(job)
        assert (job["attempt"], job["resumed_from"]["phase"]) == (2, 2)

        redis.stop()
        unpublished = api.submit(TOY, **QUICK)
        redis.start()
        api.finish(unpublished)

        answers = api.predict(job["model_id"], TOY)
        postgres.stop()
        assert api.ok("GET", "/health/ready") == {"status": "degraded"}
        api.refused("GET", "/v1/jobs", 503, "database_unavailable")
        assert api.predict(job["model_id"], TOY) == answers
        postgres.start()
        assert api.ok("GET", "/health/ready") == {"status": "ok"}

        endless = api.submit(TOY, **ENDLESS)
        api.reach(endless, 1, 1)
        worker.process.terminate()
        assert worker.process.wait(30) == 0
        assert (api.job(endless)["status"], api.workers()) == ("queued", [])
