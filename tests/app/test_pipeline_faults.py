"""Two APIs on one database, lost steps, the webhook, and other projects and callers."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from sqlalchemy import update

from app.services.pipelines.steps import Steps
from app.services.runtime.priority import Pauses
from app.store import keys, runs
from app.store.tables import IdempotencyKey
from tests.app.in_process import InProcessApi, serving
from tests.app.pipelines import Routine, end_leases, work
from tests.servers import wait_for

pytestmark = pytest.mark.slow


@contextmanager
def receiver(statuses):
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.append(body | {"key": self.headers["Idempotency-Key"]})
            self.send_response(statuses.pop(0) if statuses else 204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hooks/s3cret", posts
        finally:
            server.shutdown()


def shop_in(folder):
    return {"shop": {"url": f"sqlite:///{folder}/shop.sqlite", "write": True}}


@pytest.fixture(params=["sqlite", "postgres"])
def apis(request, tmp_path):
    settings = {"connections": shop_in(tmp_path)}
    if request.param == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
    with ExitStack() as stack:
        yield [stack.enter_context(serving(tmp_path, **settings)) for _ in range(2)]


def test_missed_ticks_make_one_run_whose_steps_are_each_lost_once(apis, tmp_path, monkeypatch):
    routine, lost, save = Routine(apis[0], tmp_path / "shop.sqlite", "m"), set(), runs.save
    services = apis[0].services

    def killed_before_saving(database, run):
        if (run.id, run.revision) in lost:
            return save(database, run)
        lost.add((run.id, run.revision))
        with database.write() as session:  # and the service is down for more than a day
            session.execute(update(IdempotencyKey).values(expires_at=0))
        services.dispatcher._reconcile()
        end_leases(services)

    def has_ended(n_runs):
        work(services)
        apis[1].services.pipelines.wake()
        return [run["status"] for run in routine.runs()] == ["succeeded"] * n_runs

    monkeypatch.setattr(runs, "save", killed_before_saving)
    settings = {"schedule": {"cron": "0 6 29 2 *"}, "score": routine.scoring(mode="append")}
    next_run_at = routine.set(**settings)["next_run_at"]
    for n_runs, (n_rows, slope) in enumerate([(400, -2), (1200, 3)], 1):
        routine.add(n_rows, slope)
        routine.miss_ticks(since=time.time() - 20 * 366 * 86_400)
        routine.set(**settings)
        wait_for(lambda: has_ended(n_runs), "the run")  # noqa: B023
    assert [(run["trigger"], run["version"]) for run in routine.runs()] == [
        ("schedule", 3),
        ("schedule", 2),
    ]
    assert apis[1].ok("GET", routine.path)["next_run_at"] == next_run_at
    assert routine.versions() == [3, 2, 1] and len(lost) >= 2 * 11
    counts = [len(apis[1].items(f"/v1/{kind}")) for kind in ("jobs", "datasets", "models")]
    assert counts == [2 + 2 * 4, 1 + 2 * 3, 1 + 2 * 2]
    assert routine.sql("SELECT count(*) FROM m_scores") == [(600 + 1800,)]


def test_a_promotion_that_is_repeated_does_not_undo_a_rollback(tmp_path, monkeypatch):
    def save(database, run, save=runs.save):
        if run.version and run.n_tries == 1 and run.step == "fetch_to_score":
            api.ok("POST", "/v1/models/m/aliases/production/rollback")
            return end_leases(api.services)
        save(database, run)

    with serving(tmp_path, connections=shop_in(tmp_path)) as api:
        routine = Routine(api, tmp_path / "shop.sqlite", "m")
        routine.set()
        routine.add(400, slope=-2)
        monkeypatch.setattr(runs, "save", save)
        routine.run("promoted")
        assert (routine.champion(), routine.versions()) == (1, [2, 1])


def test_a_step_that_always_kills_its_process_fails_the_run(tmp_path, monkeypatch):
    def save(database, run, save=runs.save):
        if run.step == "train":
            return end_leases(api.services)
        save(database, run)

    with serving(tmp_path, connections=shop_in(tmp_path)) as api:
        routine = Routine(api, tmp_path / "shop.sqlite", "m")
        routine.set()
        routine.add(10, slope=2)
        monkeypatch.setattr(runs, "save", save)
        assert routine.run(None, "failed")["error"]["code"] == "worker_lost"


def test_the_webhook_is_tried_again_and_cannot_fail_a_run(tmp_path, caplog):
    with (
        receiver([500] * 6) as (url, posts),
        serving(tmp_path, connections=shop_in(tmp_path), webhook_url=url) as api,
    ):
        routine = Routine(api, tmp_path / "shop.sqlite", "m")
        routine.set()

        def is_told(run):
            row = runs.get(api.services.database, "m", run["id"])
            if len(posts) > len(seen):  # a failed post leaves its lease to run out
                seen.append(time.sleep(0.2) or end_leases(api.services))
            return row.step is None

        seen = []
        unheard = routine.drive(routine.start(), is_told)
        heard = routine.drive(routine.start(), is_told)
    assert unheard["status"] == "succeeded" and "status 500" in unheard["warnings"][0]
    assert heard["warnings"] == []
    assert [post["run"]["id"] for post in posts] == [unheard["id"]] * 5 + [heard["id"]] * 2
    assert len({post["key"] for post in posts}) == 2
    assert posts[-1]["text"] == f"Pipeline m: {heard['summary']}"
    assert "s3cret" not in f"{unheard}{posts}{caplog.text}"


def test_a_late_post_leaves_a_newer_run_waiting(tmp_path):
    with (
        receiver([500]) as (url, posts),
        serving(tmp_path, connections=shop_in(tmp_path), webhook_url=url, lease_s=600) as api,
    ):
        routine = Routine(api, tmp_path / "shop.sqlite", "m")
        routine.set(approval=True)
        routine.add(5, slope=2)
        older = routine.run("kept")
        routine.add(400, slope=-2)
        newer = routine.run("waiting")
        wait_for(lambda: len(posts) == 2, "the newer run's post")
        end_leases(api.services)
        routine.drive(older, lambda _: not runs.has_unsaved_step(api.services.database))
        assert routine.get(newer)["outcome"] == "waiting"


def test_two_projects_run_their_own_pipeline_of_one_name(tmp_path):
    connections = {"shop": shop_in(tmp_path)["shop"] | {"projects": ["risk", "sales"]}}
    with serving(tmp_path, connections=connections) as api, ExitStack() as stack:

        def routine_of(project):
            _, secret = keys.create(api.services.database, project, "admin", project)
            api.services.access.refresh()
            member = stack.enter_context(InProcessApi(api.base_url, api.services, secret))
            return Routine(member, tmp_path / "shop.sqlite", "m", table=project)

        risk, sales = routine_of("risk"), routine_of("sales")
        risk.add(400, slope=-2)
        for routine in (risk, sales):
            routine.set(schedule={"cron": "0 6 29 2 *"})
        risk.miss_ticks(since=0)  # by name, so the other's too
        ended = [r.drive(wait_for(r.runs, "the tick")[0]) for r in (risk, sales)]
        assert [run["outcome"] for run in ended] == ["promoted", "no_new_rows"]
        assert (risk.versions(), sales.versions()) == ([2, 1], [1])
        actions = {record["action"] for record in risk.api.items("/v1/audit", actor="pipeline m")}
        assert actions >= {"pipeline.run", "job.create", "model.create", "alias.set"}
        assert len(sales.api.items("/v1/audit", action="alias.set")) == 1


def test_heavy_steps_give_way_to_predictions(tmp_path, monkeypatch):
    with serving(tmp_path, connections=shop_in(tmp_path)) as api:
        routine, steps = Routine(api, tmp_path / "shop.sqlite", "m"), set()

        def give_way(_):
            if threading.current_thread().name == "pipelines":
                steps.add(routine.runs()[0]["step"])

        routine.set()
        routine.add(400, slope=-2)
        monkeypatch.setattr(Pauses, "give_way", give_way)
        routine.run("promoted")
        assert steps >= {"join", "train", "compare"}


def test_a_step_that_outlasts_a_lease_keeps_it(tmp_path, monkeypatch):
    with serving(tmp_path, connections=shop_in(tmp_path), lease_s=3) as api:
        routine, free = Routine(api, tmp_path / "shop.sqlite", "m"), []

        def slow_prune(*_):
            time.sleep(4)
            free.extend(runs.ready(api.services.database))
            return "end"

        routine.set()
        monkeypatch.setattr(Steps, "_prune", slow_prune)
        routine.run("no_new_rows")
        assert free == []
