"""What projects share without knowing it, whose work is whose, and what the audit says."""

import asyncio
import gzip
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import exc, text
from typer.testing import CliRunner

from app.cli import cli
from app.errors import DatabaseUnavailableError
from app.store import actors, attempts, audit, deliveries, jobs, keys, models
from app.store.database import Database
from app.store.migrate import migrate
from tests.app.in_process import serving
from tests.app.pipelines import Routine
from tests.app.teams import CSV, ROW, Things, teams
from worker.attempt import run_attempt

LINEAR = {"algorithm": "linear", "ignore_columns": ["id"]}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def both(request, tmp_path_factory):
    settings = {}
    if request.param == "postgres":
        settings["database_url"] = request.getfixturevalue("postgres").new_database()
    with teams(tmp_path_factory.mktemp("teams"), "risk", "sales", **settings) as found:
        yield found


@pytest.fixture
def twins(both, request):
    """Things of one name, in each project."""
    return [Things(team, request.node.originalname[-40:].strip("_")) for team in both]


def served_by(api, ref):
    return api.ok("POST", f"/v1/models/{ref}/predict", json={"rows": [ROW]})["model_id"]


def test_each_project_has_its_own_versions_and_aliases_of_a_name(twins):
    ours, theirs = twins
    name, first, second = ours.name, ours.model, ours.version()
    assert ours.alias == theirs.alias
    assert theirs.team.admin.ok("GET", f"/v1/models/{name}")["version"] == 1
    for _ in range(2):  # the second time from memory
        for ref, model_id in ((name, second), (f"{name}:1", first), (f"{name}@live", first)):
            assert served_by(ours.team.predict, ref) == model_id
            assert served_by(theirs.team.predict, ref) == theirs.model
    ours.team.admin.ok("PUT", f"/v1/models/{second}/aliases/live")
    ours.team.admin.ok("DELETE", f"/v1/models/{name}/aliases/live", 204)
    assert theirs.team.admin.ok("GET", f"/v1/models/{name}@live")["id"] == theirs.model
    assert len(theirs.team.admin.items(f"/v1/models/{name}/aliases/live/history")) == 1
    assert ours.team.admin.ok("GET", f"/v1/models/{ours.version()}")["version"] == 3


def test_lookups_of_one_name_at_one_time_are_not_shared(twins):
    cache, expected = twins[0].team.admin.services.model_cache, [t.model for t in twins]

    async def look_up(things):
        actors.become(actors.Actor("caller", things.team.project))
        return (await cache.get(things.name)).id

    async def crowd():
        return await asyncio.gather(*map(look_up, twins * 5))

    assert asyncio.run(crowd()) == expected * 5


def test_with_the_database_away_a_loaded_model_is_still_its_projects_alone(twins, monkeypatch):
    ours, theirs = twins
    served_by(ours.team.predict, ours.model and ours.name)

    def fail(*_):
        raise DatabaseUnavailableError("away")

    monkeypatch.setattr(models, "get", fail)
    assert served_by(ours.team.predict, ours.model) == ours.model
    for ref in (ours.model, ours.name):
        theirs.team.admin.refused("GET", f"/v1/models/{ref}/ping", 503, "database_unavailable")


def test_monitors_and_metrics_of_one_name_count_their_own_rows(twins):
    ours, theirs = twins
    name = ours.monitor
    served_by(theirs.team.predict, theirs.model)  # which no monitor of its own watches yet
    assert theirs.monitor
    for _ in range(3):  # so that one project's change has not made the process forget another's
        served_by(ours.team.predict, name)
    for things, n_logged, n_predicted in ((ours, 4, 4), (theirs, 1, 2)):
        assert len(things.team.admin.items(f"/v1/monitors/{name}/rows")) == n_logged
        metrics = things.team.predict.metrics()
        assert metrics["ptarl_model_rows_total", name, "1"] == n_predicted
        assert metrics["ptarl_monitor_rows", name] == n_logged
        assert metrics["ptarl_monitor_dropped_rows_total", name] == 0
    ours.team.admin.ok("DELETE", f"/v1/monitors/{name}/rows", params={"id": ROW["id"]})
    ours.team.admin.ok("DELETE", f"/v1/monitors/{name}", 204)
    assert [row["label"] for row in theirs.team.admin.items(f"/v1/monitors/{name}/rows")] == ["yes"]


def test_an_idempotency_key_and_a_datasets_name_are_a_projects_own(both):
    request = {"content": CSV, "params": {"name": "twin"}, "headers": {"Idempotency-Key": "k"}}
    made = [team.train.ok("POST", "/v1/datasets", 201, **request)["id"] for team in both * 2]
    assert made[0] == made[2] != made[1] == made[3]
    for team, dataset_id in zip(both, made, strict=False):
        assert len(team.admin.items("/v1/audit", target=dataset_id)) == 1
        body = Things(team).scoring | {"dataset_id": "twin"}
        assert team.score.ok("POST", "/v1/jobs", 202, json=body)["dataset_id"] == dataset_id


def test_a_body_or_a_query_cannot_name_another_projects_things(both):
    ours, theirs = map(Things, both)
    served_by(theirs.team.predict, theirs.model)
    model, rows, training = f"/v1/models/{ours.model}", {"rows": [ROW]}, {"target": "y"} | LINEAR
    asked = []
    for dataset in (theirs.dataset, theirs.name):
        named = {"dataset_id": dataset}
        asked += [
            ("/v1/jobs", training | named, {}),
            ("/v1/jobs", ours.scoring | named, {}),
            ("/v1/datasets/join", {"dataset_ids": [ours.dataset, dataset]}, {}),
            (f"{model}/evaluate", named, {}),
            (f"{model}/drift", named, {}),
            (f"{model}/neighbours", rows, named),
            (f"/v1/monitors/{ours.monitor}/labels", named, {}),
        ]
    for ref in (theirs.model, theirs.name):
        asked += [
            ("/v1/jobs", ours.scoring | {"model_id": ref}, {}),
            ("/v1/jobs", {"dataset_id": ours.dataset, "settings_from": ref}, {}),
            (f"{model}/evaluate", {"dataset_id": ours.dataset}, {"against": ref}),
        ]
    for path, body, query in asked:
        ours.team.admin.refused("POST", path, 404, "not_found", json=body, params=query)


def test_only_an_admin_undoes_the_work_of_others(both):
    things, team = Things(both[0]), both[0]
    namesake = team.member("risk train", "train")
    changes = [
        ("POST", f"/v1/jobs/{things.queued}/cancel", {}),
        ("DELETE", f"/v1/jobs/{things.job}", {}),
        ("PATCH", f"/v1/models/{things.model}", {"description": "mine"}),
        ("DELETE", f"/v1/models/{things.model}", {}),
        ("DELETE", f"/v1/datasets/{things.dataset}", {}),
    ]
    for method, path, body in changes:
        namesake.refused(method, path, 403, "forbidden", "only what it made", json=body)
        assert team.admin.request(method, path, json=body).is_success
    job = namesake.finish(namesake.submit(CSV, **LINEAR))
    path = f"/v1/models/{job['model_id']}"
    team.train.refused("DELETE", path, 403, "forbidden")
    namesake.ok("DELETE", path, 204)


def test_a_score_key_meets_no_other_kind_of_job_and_no_training_row(both):
    team, things = both[0], Things(both[0])
    for kind in ("train", "compare", "tune"):
        body = {"kind": kind, "dataset_id": things.dataset, "target": "y"}
        team.score.refused("POST", "/v1/jobs", 403, "forbidden", "needs train", json=body)
    for ending in ("", "/events", "/metrics", "/result"):
        team.score.refused("GET", f"/v1/jobs/{team.trained['id']}{ending}", 404, "not_found")
    assert things.job
    assert {job["kind"] for job in team.score.items("/v1/jobs")} == {"score"}
    table = CSV.splitlines()
    table[1] = ",".join(["0", "1", "odd cell", "1", "red", "yes"])
    job = team.train.finish(team.train.submit("\n".join(table), **LINEAR))
    apis = team.predict, team.score, team.train, team.admin
    shown = ["odd cell" in api.get(f"/v1/models/{job['model_id']}").text for api in apis]
    assert shown == [False, False, True, True]


def test_a_comparison_that_upkeep_ends_stays_its_submitters(both, monkeypatch):
    team, database = both[1], both[1].admin.services.database
    monkeypatch.setattr(deliveries, "MAX_LOSSES", 1)
    fields = {"kind": "compare", "algorithms": ["linear", "cart"], "blend": False, "name": "won"}
    job = team.train.submit(CSV, **fields)
    first, second = jobs.children(database, job["id"])
    run_attempt(attempts.claim(database, first.id, "w", 30), team.admin.services.settings, "cpu")
    attempts.claim(database, second.id, "w", -1)
    deliveries.requeue_expired(database)
    model = team.train.ok("GET", "/v1/models/won")
    assert team.train.job(job, 30)["model_id"] == model["id"]
    (record,) = team.admin.items("/v1/audit", target=model["id"])
    assert (record["actor"], record["detail"]) == ("sales train", {"name": "won", "version": 1})


def test_a_change_that_cannot_be_recorded_does_not_happen(both, monkeypatch):
    things = Things(both[0])
    path, record = f"/v1/datasets/{things.dataset}", audit.record
    monkeypatch.setattr(audit, "record", lambda session, *_, **__: record(session, None, None))
    things.team.admin.refused("DELETE", path, 500, "internal_error")
    assert things.team.admin.ok("GET", f"{path}/rows")["rows"]


def test_the_audit_and_an_aliass_history_say_who_and_why(both):
    things, admin = Things(both[0]), both[0].member("Ada", "admin")
    path, target = f"/v1/models/{things.model}/aliases/live", f"{things.name}@live"
    for _ in range(2):  # a repeat changes nothing
        admin.ok("PUT", path, params={"reason": "beat version 0"})
    both[0].admin.ok("DELETE", path, 204)
    told = [(move["actor"], move["reason"]) for move in admin.items(f"{path}/history")]
    assert told == [("risk admin", None), ("Ada", "beat version 0")]
    page = admin.ok("GET", "/v1/audit", params={"target": target, "limit": 1})
    assert [record["action"] for record in page["items"]] == ["alias.delete"]
    assert admin.ok("GET", page["next"])["items"] == admin.items("/v1/audit", actor="Ada")
    (made, *_) = admin.items("/v1/audit", action="key.create")
    assert made["detail"] == {"name": "Ada", "scope": "admin"}
    assert admin.items("/v1/audit", actor="Ada")[0]["key_id"] == made["target"]
    for field in ("actor", "action", "target"):
        admin.refused("GET", "/v1/audit", 422, "invalid_request", params={field: "a\0"})


def test_a_connection_serves_only_its_projects_and_what_it_brings_stays_there(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop")) as shop, shop:
        shop.execute("CREATE TABLE people (a REAL, b REAL, noise REAL, colour TEXT)")
        shop.executemany("INSERT INTO people VALUES (?, 1, 1, 'red')", [[1], [2], [3]])
    connections = {
        "shop": {"url": f"sqlite:///{tmp_path}/shop", "write": True, "projects": ["risk"]}
    }
    with teams(tmp_path, "risk", "default", connections=connections) as (ours, theirs):
        source = {"connection": "shop", "query": "SELECT * FROM people WHERE colour != 'a cell'"}
        fetch = {"kind": "import", "source": source}
        write = {"destination": {"connection": "shop", "table": "scores"}}
        for body in (fetch, Things(theirs).scoring | write):
            theirs.admin.refused("POST", "/v1/jobs", 404, "not_found", "no connection", json=body)
        ours.score.refused("POST", "/v1/jobs", 403, "forbidden", json=fetch)
        job = ours.train.finish(ours.train.ok("POST", "/v1/jobs", 202, json=fetch))
        made, submitted = ours.admin.items("/v1/audit", actor="risk train")
        assert (made["action"], made["target"]) == ("dataset.create", job["dataset_id"])
        assert submitted["detail"]["connection"] == "shop" and "a cell" not in str(submitted)
        theirs.admin.refused("GET", f"/v1/datasets/{job['dataset_id']}", 404, "not_found")
        body = Things(ours).scoring | write | {"dataset_id": job["dataset_id"]}
        ours.score.finish(ours.score.ok("POST", "/v1/jobs", 202, json=body))
        ours.train.ok("DELETE", f"/v1/datasets/{job['dataset_id']}", 204)


@pytest.mark.slow
def test_pipelines_of_one_name_each_retrain_and_promote_in_their_own_project(tmp_path):
    shop = {"url": f"sqlite:///{tmp_path}/shop", "projects": ["risk", "sales"]}
    with teams(tmp_path, "risk", "sales", connections={"shop": shop}) as both:
        ours = Routine(both[0].admin, tmp_path / "shop", "churn")
        ours.sql("DROP TABLE churn")
        theirs = Routine(both[1].admin, tmp_path / "shop", "churn")
        for routine in (ours, theirs):
            routine.set()
        theirs.add(400, slope=-2)
        run = theirs.run("promoted")
        assert (ours.versions(), ours.champion(), ours.runs()) == ([1], 1, [])
        assert not ours.exists("datasets", run["dataset_id"])
        assert theirs.exists("datasets", run["dataset_id"]) and theirs.champion() == 2
        done = [team.admin.items("/v1/audit", actor="pipeline churn") for team in both]
        assert done[0] == [] and "alias.set" in [record["action"] for record in done[1]]
        assert ours.run("promoted")["version"] == 2


def test_the_command_line_lists_the_audit(both):
    things = Things(both[0])
    assert things.alias
    admin = things.team.admin
    service = ["--url", str(admin.base_url), "--api-key", admin.headers["authorization"].split()[1]]
    done = CliRunner().invoke(cli, ["audit", "--target", f"{things.name}@live", *service])
    (_, line) = done.stdout.splitlines()
    assert re.search(rf"risk admin +alias.set +{things.name}@live +version 1", line)


def test_a_lone_user_never_sees_the_word(tmp_path):
    with serving(tmp_path) as api:
        api.finish(api.submit(CSV, name="m", **LINEAR))
        served_by(api, "m")
        paths = ("/v1/datasets", "/v1/jobs", "/v1/models", "/v1/audit", "/metrics", "/v1/models/x")
        for path in paths:
            assert "project" not in (said := api.get(path).text) and "default/" not in said
        assert {record["actor"] for record in api.items("/v1/audit")} == {"anonymous"}


def test_keys_are_made_listed_and_revoked_by_project(tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(cli, ["keys", *arguments, "--data-dir", str(tmp_path)])
        return done.stderr if arguments[0] == "create" else done.stdout

    for said in (run("create"), run("list")):
        assert "key_" in said and "project" not in said and "default" not in said
    assert "train in the new project risk:" in run(
        "create", "--project", "risk", "--scope", "train"
    )
    assert "small letters" in run("create", "--project", "Risk/EU")
    lines = [line.split() for line in run("list").splitlines()]
    assert [line[1:3] for line in lines] == [["default", "admin"], ["risk", "train"]]
    with closing(Database(f"sqlite:///{tmp_path}/ptarl.sqlite")) as database:
        for _ in range(2):
            keys.revoke(database, lines[1][0])
        with actors.acting(actors.Actor("", "risk")):
            records = audit.page(database, 10, None).rows
    assert [record.action for record in records] == ["key.revoke", "key.create"]


def test_the_migration_keeps_every_row_and_leaves_foreign_keys_on(tmp_path):
    """SQLite rebuilds the monitors' table, whose labels and tallies would cascade."""
    released = Path(__file__).parents[1] / "released/6/ptarl.sqlite.gz"
    (tmp_path / "db").write_bytes(gzip.decompress(released.read_bytes()))
    with closing(Database(f"sqlite:///{tmp_path}/db")) as database:

        def ask(statement):
            with database.write() as session:
                return session.scalars(text(statement)).all()

        tables = ask("SELECT name FROM sqlite_master WHERE type = 'table'")
        before = {table: ask(f"SELECT count(*) FROM {table}")[0] for table in tables}
        migrate(database)
        assert {table: ask(f"SELECT count(*) FROM {table}")[0] for table in tables} == before
        assert before["labels"] and before["tallies"] and before["aliases"]
        assert ask("PRAGMA foreign_key_check") == []
        assert {key.project for key in keys.everything(database)} == {"default"}
        with pytest.raises(exc.IntegrityError):
            ask("DELETE FROM models RETURNING id")
