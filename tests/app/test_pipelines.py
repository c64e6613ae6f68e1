import io
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.services.pipelines.config import tick_after
from ptarl_client import Client, ClientError
from tests.app.in_process import serving
from tests.app.pipelines import Routine, rows
from tests.servers import wait_for

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return tmp_path_factory.mktemp("shop") / "shop.sqlite"


@pytest.fixture(scope="module")
def api(tmp_path_factory, shop):
    url = f"sqlite:///{shop}"
    connections = {"shop": {"url": url, "write": True}, "archive": {"url": url}}
    with serving(tmp_path_factory.mktemp("pipelines"), connections=connections) as api:
        yield api


@pytest.fixture
def routine(api, shop, request):
    return Routine(api, shop, re.sub(r"\W", "_", request.node.name)[5:50])


@pytest.fixture(scope="module")
def untouched(api, shop):
    return Routine(api, shop, "untouched")


@slow
def test_round_after_round(routine):
    api = routine.api
    routine.set(score=routine.scoring())
    idle = routine.run("no_new_rows")
    assert "train" not in idle["jobs"] and "200 rows with version 1" in idle["summary"]

    routine.add(30, slope=2)
    kept = routine.run("kept")
    assert kept["n_new_rows"] == 30 and kept["comparison"]["verdict"] != "better"
    assert kept["warnings"] == []
    assert routine.versions() == [1]  # so the bare name is not served by the loser
    routine.run("no_new_rows")

    for version, n_rows, slope in ((2, 400, -2), (3, 1200, 3)):
        routine.add(n_rows, slope)
        run = routine.run("promoted")
        assert (run["version"], routine.champion(), run["n_new_rows"]) == (version, version, n_rows)
        assert api.ok("GET", f"/v1/datasets/{run['dataset_id']}")["n_rows"] == routine.n_rows
        assert api.ok("GET", f"/v1/jobs/{run['jobs']['train']}")["config"]["algorithm"] == "linear"
        assert f"{routine.n_rows} rows with version {version}" in run["summary"]
        assert routine.sql(f"SELECT count(*) FROM {routine.name}_scores") == [(routine.n_rows,)]
    assert run["comparison"]["n_rows"] < routine.n_rows  # not the rows that the champion learned
    move = api.items(f"/v1/models/{routine.name}/aliases/production/history")[0]
    assert move["actor"] == f"pipeline {routine.name}" and run["id"] in move["reason"]

    api.ok("POST", f"/v1/models/{routine.name}/aliases/production/rollback")
    routine.run("no_new_rows")  # the same rows do not undo a rollback
    assert routine.champion() == 2


@slow
def test_a_source_of_only_recent_rows_adds_up_and_may_be_empty(routine):
    routine.set()
    for n_rows in (10, 12):
        routine.sql(f"DELETE FROM {routine.name}")
        assert "has no rows" in routine.run("no_new_rows")["summary"]
        routine.add(n_rows, slope=2)
        run = routine.run("kept")
        assert run["n_new_rows"] == n_rows
    assert routine.api.ok("GET", f"/v1/datasets/{run['dataset_id']}")["n_rows"] == 222


@slow
def test_rows_with_no_label_or_without_a_feature_train_nothing(routine):
    routine.set()
    routine.add(10, slope=2)
    routine.sql(f"UPDATE {routine.name} SET y = NULL WHERE rowid > 200")
    routine.run("no_new_rows")
    routine.sql(f"UPDATE {routine.name} SET y = 'no' WHERE rowid > 207")
    assert routine.run("kept")["n_new_rows"] == 3
    routine.sql(f"ALTER TABLE {routine.name} DROP COLUMN b")
    failed = routine.run(None, "failed")
    assert "They lack 'b'" in failed["summary"] and "train" not in failed["jobs"]


@slow
def test_a_better_challenger_that_would_break_callers_is_not_promoted(routine):
    routine.sql(f"UPDATE {routine.name} SET a = NULL")
    job = routine.api.ok("POST", "/v1/jobs", 202, json={"kind": "import", "source": routine.source})
    without_a = routine.train(dataset_id=routine.api.finish(job)["dataset_id"])
    routine.api.ok("PUT", f"/v1/models/{without_a}/aliases/production?force=true")
    routine.set()
    routine.add(400, slope=3)
    run = routine.run("kept")
    assert run["comparison"]["verdict"] == "better" and routine.versions() == [2, 1]
    assert "callers would break" in run["summary"] and "'a'" in run["summary"]


@slow
@pytest.mark.parametrize("mode", ["replace", "append"])
def test_approval(mode, routine):
    routine.set(approval=True, score=routine.scoring(mode=mode))
    routine.add(400, slope=-2)
    run = routine.run("waiting")
    assert routine.versions() == [1] and "with version 1" in run["summary"]
    approve = f"{routine.path}/runs/{run['id']}/approve"
    assert routine.api.ok("POST", approve)["outcome"] == "promoted" and routine.champion() == 2
    ended = routine.drive(run)
    assert ended["status"] == "succeeded"
    assert ("rows with version 2" in ended["summary"]) == (mode == "replace")
    assert routine.sql(f"SELECT count(*) FROM {routine.name}_scores") == [(600,)]
    routine.api.refused("POST", approve, 409, "conflict", "waits for no approval")


@slow
def test_a_waiting_run_is_overtaken_outdated_or_rejected(routine):
    api = routine.api
    routine.set(approval=True)
    routine.add(400, slope=-2)
    first = routine.run("waiting")
    for _ in range(4):
        routine.run("no_new_rows")
    assert routine.get(first)["outcome"] == "waiting"
    assert routine.exists("models", first["challenger_id"])

    routine.add(50, slope=-2)
    second = routine.run("waiting")
    assert routine.get(first)["outcome"] == "kept" and second["id"] in routine.get(first)["summary"]
    api.refused("POST", f"{routine.path}/runs/{first['id']}/approve", 409, "conflict")

    routine.promote(routine.train())
    path = f"{routine.path}/runs/{second['id']}"
    api.refused("POST", f"{path}/approve", 409, "conflict", "has moved to version 2")
    rejected = api.ok("POST", f"{path}/reject")
    assert rejected["outcome"] == "kept" and "rejected" in rejected["summary"]
    assert routine.versions() == [2, 1]


@slow
def test_an_alias_that_moves_during_a_run_is_left_alone(routine):
    other = routine.train()
    routine.set()
    routine.add(400, slope=-2)
    run = routine.start_training()
    routine.api.refused("POST", f"{routine.path}/runs", 409, "conflict", run["jobs"]["train"])
    routine.api.refused("DELETE", routine.path, 409, "conflict", "under way")
    routine.promote(other)
    run = routine.drive(run)
    assert run["outcome"] == "kept" and "moved" in run["summary"] and routine.versions() == [2, 1]


@slow
def test_a_run_that_fails_or_is_cancelled_loses_no_rows(routine):
    routine.set(score=routine.scoring())
    routine.add(400, slope=-2)
    run = routine.start_training()
    routine.api.ok("POST", f"/v1/jobs/{run['jobs']['train']}/cancel")
    run = routine.drive(run)
    assert run["status"] == "cancelled" and "score" not in run["jobs"]

    routine.set(score=routine.scoring(), source={"connection": "shop", "table": "absent"})
    failed = routine.run(None, "failed")
    assert failed["error"]["code"] == "connection_failed"
    assert re.match("It could not fetch new rows.*absent.*It scored 600 rows", failed["summary"])

    routine.set(score={"source": {"connection": "shop", "table": "absent"}})
    assert routine.run("promoted", "failed")["n_new_rows"] == 400 and routine.champion() == 2


@slow
def test_pruning_spares_versions_and_what_people_use(routine):
    api = routine.api
    routine.set()
    routine.add(400, slope=-2)
    promoted, losers = routine.run("promoted"), []
    for n in range(8):
        routine.add(1, slope=-2)
        losers.append(run := routine.run("kept"))
        model = f"/v1/models/{run['challenger_id']}"
        if n == 0:
            api.ok("PATCH", model, json={"tags": {"keep": "me"}})
        elif n == 1:
            api.ok("POST", f"{model}/versions", 201, json={"name": "adopted"})
        elif n == 2:
            routine.train(dataset_id=run["dataset_id"], name=None)
        elif n == 3:
            scoring = {"kind": "score", "model_id": run["challenger_id"]}
            api.finish(api.ok("POST", "/v1/jobs", 202, json=scoring | {"dataset_id": routine.name}))

    def left(kind, field):
        return [n for n, run in enumerate(losers) if routine.exists(kind, field(run))]

    assert left("models", lambda run: run["challenger_id"]) == [0, 1, 3, 5, 6, 7]
    assert left("datasets", lambda run: run["dataset_id"]) == [0, 1, 2, 3, 5, 6, 7]
    assert left("jobs", lambda run: run["jobs"]["fetch"]) == [5, 6, 7]
    assert routine.exists("jobs", promoted["jobs"]["train"])
    assert routine.exists("datasets", promoted["dataset_id"])
    assert routine.exists("datasets", routine.dataset_id) and routine.versions() == [2, 1]

    api.ok("POST", f"/v1/models/{routine.name}/aliases/production/rollback")
    api.ok("DELETE", f"/v1/models/{routine.name}:2", 204)
    routine.run("no_new_rows")
    assert not routine.exists("models", promoted["challenger_id"])
    assert not routine.exists("datasets", promoted["dataset_id"])


@slow
def test_worse_starts_one_run_for_one_body_of_evidence(routine):
    api, pipelines = routine.api, routine.api.services.pipelines
    api.ok("PUT", f"/v1/monitors/{routine.name}", json={"id_column": "id"})
    routine.set(source=None, schedule={"when_worse": True}, approval=True)
    assert "no labelled rows" in routine.run("no_new_rows")["summary"]

    def runs_after(new):
        api.ok("POST", f"/v1/models/{routine.name}@production/predict", json={"rows": new})
        api.ok("POST", f"/v1/monitors/{routine.name}/labels", json={"rows": new})
        for _ in range(2):  # the second look begins when the first has ended
            pipelines._next_health_at = 0
            pipelines.wake()
            wait_for(lambda: pipelines._next_health_at, "a look at the monitor")
        return [routine.drive(run) for run in routine.runs() if run["trigger"] == "worse"]

    assert runs_after(rows(1000, 1100, slope=2)) == []
    [first] = runs_after(changed := rows(2000, 2500, slope=-2))
    assert (first["outcome"], first["n_new_rows"]) == ("waiting", 600)
    assert len(runs_after(changed)) == len(runs_after(rows(3000, 3020, slope=-2))) == 1
    second, _ = runs_after(rows(4000, 4200, slope=-2))
    assert (second["outcome"], second["n_new_rows"]) == ("waiting", 220)


@slow
def test_an_imported_champion_has_no_dataset(routine):
    api = routine.api
    file = io.BytesIO(api.get(f"/v1/models/{routine.name}/file").content)
    routine.promote(
        api.ok("POST", "/v1/models", 201, content=file, params={"name": routine.name})["id"]
    )
    routine.set()
    routine.add(400, slope=-2)
    assert "no dataset" in routine.run("promoted")["warnings"][0]
    routine.run("no_new_rows")


@slow
def test_the_client_and_the_command_line(routine):
    url, name = str(routine.api.base_url), routine.name

    def ptarl(*arguments):
        result = CliRunner().invoke(cli, ["pipelines", *arguments, "--url", url])
        assert result.exit_code == 0, result.output
        return result.output

    source = "--connection", "shop", "--table", name
    assert "0 6 1 1 *" in ptarl("set", name, *source, "--cron", "0 6 1 1 *", "--approval")
    assert "-01-01 06:00Z" in ptarl("list")
    routine.add(400, slope=-2)
    assert "running" in ptarl("run", name, "--no-wait")
    run = routine.drive(routine.runs()[0])
    assert "waiting" in ptarl("runs", name) and run["summary"] in ptarl("show", name)
    assert "now version 2" in ptarl("approve", name, run["id"])
    assert "promoted" in ptarl("show", name, run["id"])
    with Client(url) as client:
        routine.api.ok("PUT", f"/v1/monitors/{name}", json={"id_column": "id"})
        client.set_pipeline(name)
        assert client.run_pipeline(name)["outcome"] == "no_new_rows"
        client.delete_alias(name, "production")
        with pytest.raises(ClientError, match=r"did not succeed.*@production"):
            client.run_pipeline(name)
    ptarl("delete", name)
    routine.api.refused("GET", f"{routine.path}/runs", 404, "not_found", "no pipeline")
    assert routine.versions() == [2, 1]


ARCHIVE = {"connection": "archive", "table": "t"}


@pytest.mark.parametrize(
    ("settings", "status", "cause"),
    [
        ({"alias": "staging"}, 404, "untouched@staging is not set"),
        ({"source": None}, 409, "monitor with an `id_column`"),
        ({"schedule": {"when_worse": True}}, 409, "monitor with an `id_column`"),
        ({"source": {"connection": "shoq", "table": "t"}}, 404, "'shop'"),
        ({"schedule": {"cron": "0 25 * * *"}}, 422, "bad hour"),
        ({"schedule": {"cron": "0 0 6 * * *"}}, 422, "five fields"),
        ({"schedule": {"cron": "0 0 */31 2 *", "time_zone": "CEST"}}, 422, "no time zone"),
        ({"schedule": {"cron": "0 0 30 2 *"}}, 422, "day-of-month"),
        ({"schedule": {"time_zone": "../UTC"}}, 422, "no time zone"),
        ({"score": {}}, 422, "either `source` or `dataset_id`"),
        ({"score": {"dataset_id": "absent"}}, 404, "no dataset"),
        ({"score": {"source": ARCHIVE, "destination": ARCHIVE}}, 403, "read-only"),
        ({"score": {"source": ARCHIVE, "interval": 0.9}}, 422, "for regression"),
        ({"webhook": "x"}, 422, "Unknown field"),
    ],
)
def test_what_a_run_would_refuse_is_refused_at_once(untouched, settings, status, cause):
    reply = untouched.api.put(untouched.path, json={"source": untouched.source} | settings)
    assert reply.status_code == status and cause in reply.json()["detail"], reply.text
    untouched.api.refused("GET", untouched.path, 404, "not_found")


@pytest.mark.parametrize(
    ("cron", "after", "ticks"),
    [
        ("0 6 * * mon", "2027-03-22T06:00+01:00", ["03-29T06:00+02:00", "04-05T06:00+02:00"]),
        ("30 2 * * *", "2027-03-27T03:00+01:00", ["03-28T03:00+02:00", "03-29T02:30+02:00"]),
        ("30 2 * * *", "2027-10-30T03:00+02:00", ["10-31T02:30+02:00", "11-01T02:30+01:00"]),
        ("30 2 * * *", "2027-10-31T02:10+01:00", ["11-01T02:30+01:00"]),
        ("0 * * * *", "2027-10-31T01:30+02:00", ["10-31T02:00+02:00", "10-31T02:00+01:00"]),
    ],
)
def test_ticks_across_changes_of_the_clock(cron, after, ticks):
    now, zone = datetime.fromisoformat(after).timestamp(), "Europe/Paris"
    for expected in ticks:
        now = tick_after({"schedule": {"cron": cron, "time_zone": zone}}, now)
        assert datetime.fromtimestamp(now, ZoneInfo(zone)).isoformat("T", "minutes")[5:] == expected
