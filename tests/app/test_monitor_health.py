"""A monitor's verdict and its causes, its versions, and the scoring jobs that it logs."""

import time
from functools import cache

import numpy as np
import pytest
from sqlalchemy import select

from app.store import attempts, logged_rows, recounts, tables
from app.store.attempts import FencedError
from ptarl_core.monitoring import Baseline, read_facts, sampled
from tests.app.test_monitors import DAY, LINEAR, Watched, at, server  # noqa: F401
from tests.toys import as_csv, toy_csv
from worker.attempt import run_attempt

pytestmark = pytest.mark.slow

PLANS = ["basic", "plus", "pro"]


def customers(n_rows, seed, task="binary"):
    rng = np.random.default_rng(seed)
    x, months, plan = (
        rng.normal(size=n_rows),
        rng.integers(60, size=n_rows),
        rng.choice(PLANS, n_rows),
    )
    signal = 2 * x - months / 30 + rng.logistic(size=n_rows)
    y = {
        "binary": np.where(signal > 1.5, "yes", "no"),
        "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 2])],
        "regression": (200_000 + 10_000 * signal).round(),
    }[task]
    ids = np.array([f"c{seed}-{i}" for i in range(n_rows)])
    day = np.datetime64("2024-01-01") + rng.integers(365, size=n_rows)
    return {"id": ids, "x": x.round(3), "months": months, "plan": plan, "joined": day, "y": y}


def some(columns, rows):
    return {name: cells[rows] for name, cells in columns.items()}


@pytest.fixture(scope="module")
def file_of(api):
    @cache
    def file_of(task="binary", costs=False, **options):
        options |= {"costs": {"false_positive": 1, "false_negative": 5}} if costs else {}
        model = api.train(as_csv(customers(2000, 0, task)), **LINEAR | options, split_by="random")
        return api.get(f"/v1/models/{model['id']}/file").content

    return file_of


def served(watched, columns, ref=""):
    watched.predict(as_csv(columns), ref)
    watched.label(as_csv(columns))
    return watched.report()["total"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("binary", {}),
        ("binary", {"algorithm": "cart"}),
        ("binary", {"class_weight": "balanced"}),
        ("binary", {"costs": True}),
        ("multiclass", {"algorithm": "lightgbm"}),
        ("regression", {}),
        ("regression", {"loss": "quantile", "quantile": 0.9, "algorithm": "lightgbm"}),
    ],
)
def test_a_failure_is_named_and_healthy_rows_are_not(api, file_of, task, options):
    watched, rows = Watched(api, file_of(task, **options)), customers(1500, 1, task)
    total = served(watched, rows)
    assert (total["health"], total["causes"]) == ("ok", [])
    assert next(iter(total)) == "health" and "1,500 labelled rows" in total["summary"]

    inside = (rows["plan"] == "pro") & (rows["months"] > 30)
    wrong = {"binary": "yes", "multiclass": "high"}.get(task) or rows["y"] - 90_000
    watched.label(as_csv(rows | {"y": np.where(inside, wrong, rows["y"])}))
    total = watched.report()["total"]
    [cause] = total["causes"]
    found = {condition["column"]: condition for condition in cause["rule"]["conditions"]}
    assert (total["health"], total["verdict"]) == ("worse", "stable")
    assert found.keys() == {"plan", "months"} and found["plan"]["values"] == ["pro"]
    assert cause["n_rows"] == pytest.approx(inside.sum(), rel=0.05)
    assert cause["error"] > 1.5 * cause["expected_error"]
    assert cause["rule"]["text"] in total["summary"]
    gauges = {
        state: api.metrics()["ptarl_monitor_health", state, watched.name]
        for state in ("ok", "worse")
    }
    assert gauges == {"ok": 0, "worse": 1}


def test_causes_name_new_categories_and_dates_the_largest_first(server, file_of):  # noqa: F811
    watched, rows = Watched(server, file_of("regression")), customers(1500, 2, "regression")
    is_new, is_late = np.arange(1500) % 5 == 0, rows["joined"] >= np.datetime64("2024-11-01")
    rows |= {"plan": np.where(is_new, "trial", rows["plan"])}
    causes = served(
        watched, rows | {"y": rows["y"] + 150_000 * is_new + 80_000 * (is_late & ~is_new)}
    )["causes"]
    assert causes[0]["rule"]["text"] == 'plan is "trial"' and causes[0]["n_rows"] == 300
    assert causes[0]["error"] == pytest.approx(150_000, rel=0.05)
    assert [c["column"] for cause in causes[1:] for c in cause["rule"]["conditions"]] == ["joined"]


def test_a_failure_of_all_rows_alike_has_no_cause(api, file_of):
    rows = customers(1500, 3, "regression")
    total = served(Watched(api, file_of("regression")), rows | {"y": rows["y"] + 40_000})
    assert (total["health"], total["causes"]) == ("worse", [])


def test_harder_rows_are_told_from_a_change_in_outcomes(api, file_of):
    rows = customers(6000, 4)
    is_hard = np.abs(2 * rows["x"] - rows["months"] / 30 - 1.5) < 0.7
    total = served(Watched(api, file_of()), some(rows, is_hard))
    assert total["health"] == "worse" and "rows are harder" in total["summary"]
    assert total["checks"][0]["score"] == pytest.approx(total["checks"][0]["expected"], abs=0.05)


def test_few_labels_give_no_verdict_however_often_their_rows_come(api, file_of):
    watched, rows = Watched(api, file_of()), customers(10, 5)
    assert watched.report()["total"]["health"] == "unknown"
    total = served(watched, some(rows | {"y": np.full(10, "yes")}, np.arange(500) % 10))
    assert (total["n_labelled"], total["health"]) == (500, "unknown")


def test_good_weeks_do_not_hide_a_bad_day(api, file_of, monkeypatch):
    watched, rows = Watched(api, file_of()), customers(2000, 7)
    at(monkeypatch, time.time() - 3 * DAY)
    assert served(watched, customers(8000, 6))["health"] == "ok"
    monkeypatch.undo()
    monkeypatch.setattr("app.services.monitoring.health._MOST_ROWS", 1000)
    is_pro = rows["plan"] == "pro"
    total = served(watched, rows | {"y": np.where(is_pro, "yes", rows["y"])})
    assert "latest 2,000" in total["summary"] and total["n_labelled"] == 10_000
    assert total["causes"][0]["n_rows"] == pytest.approx(is_pro.sum(), rel=0.15)


def test_a_report_is_of_the_version_now_served(server, file_of):  # noqa: F811
    watched = Watched(server, file_of())

    def seen(**query):
        report = watched.report(**query)
        n_rows = report["total"]["n_rows"]
        assert sum(window["n_rows"] for window in report["windows"]) == n_rows
        return report["version"], n_rows

    watched.predict(as_csv(customers(100, 1)))
    watched.add(file_of())
    watched.predict(as_csv(customers(10, 2)))
    assert seen() == (2, 10)
    watched.add(file_of())
    for alias, version, n_rows in [("live", 1, 100), ("canary", 2, 100), ("live", 3, 0)]:
        server.ok("PUT", f"/v1/models/{watched.name}:{version}/aliases/{alias}")
        assert seen()[1] == n_rows
    server.ok("PUT", f"/v1/models/{watched.name}:2/aliases/production")
    assert [seen(version=x) for x in (1, 3, "all")] == [(1, 100), (3, 0), (2, 110)]
    assert seen() == (2, 10) and len(watched.report()["versions"]) == 2
    server.refused("GET", f"{watched.path}/report?version=9", 404, "not_found", "9")
    server.refused("GET", f"{watched.path}/report?version=x", 422, "invalid_request", "version")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_expected_scores_hold_under_class_weight(api, file_of, task):
    watched, rows = Watched(api, file_of(task, class_weight="balanced")), customers(4000, 8, task)
    watched.predict(as_csv(rows))
    expected = watched.report()["total"]["expected_metrics"]
    watched.label(as_csv(rows))
    real = watched.report()["total"]["metrics"]
    assert expected == pytest.approx({name: real[name] for name in expected}, rel=0.08)


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_wild_label_leaves_no_trace(server, file_of, is_erased):  # noqa: F811
    watched, rows = Watched(server, file_of("regression")), customers(100, 9, "regression")
    before = served(watched, some(rows, slice(is_erased, None)))
    assert served(watched, some(rows, [0]) | {"y": [9e9]})["health"] == "unknown"
    server.ok("DELETE", f"{watched.path}/rows?id=c9-0")
    if not is_erased:
        served(watched, some(rows, [0]) | {"y": [9e9]})
        watched.label(as_csv(rows))
    assert watched.report()["total"]["metrics"] == pytest.approx(before["metrics"], rel=1e-10)


def test_an_earlier_releases_tallies_are_counted_anew(server, file_of):  # noqa: F811
    watched, rows = Watched(server, file_of(class_weight="balanced")), customers(600, 10)
    watched.predict(as_csv(customers(300, 11)))
    before, database = served(watched, rows), server.services.database
    with database.write() as session:
        of_model = {"model_id": watched.model["id"]}
        stored = session.scalars(select(tables.MonitoredModel).filter_by(**of_model)).one()
        new = ("class_shares", "scores", "n_scored_rows", "is_weighted", "tally_version")
        stored.baseline = {name: x for name, x in stored.baseline.items() if name not in new}
        for tally in session.scalars(select(tables.Tally).filter_by(**of_model)):
            tally.data = tally.data[: -7 * 12]  # the sums of its losses
    assert watched.report()["total"]["health"] == "unknown"
    watched.label(as_csv(some(rows, [0]) | {"y": ["yes" if rows["y"][0] == "no" else "no"]}))
    watched.label(as_csv(rows))
    assert list(recounts.renew_all(database)) and not list(recounts.renew_all(database))
    after = watched.report()["total"]
    assert after["summary"] == before["summary"] and after["n_rows"] == 900
    assert after["expected_metrics"] == pytest.approx(before["expected_metrics"])


def test_rows_that_an_earlier_release_logged_find_their_segments(api, trained, server):  # noqa: F811
    watched = Watched(server, api.get(f"/v1/models/{trained('binary')['id']}/file").content)
    watched.predict(toy_csv("binary", 300, 1))
    before, database = watched.report()["total"]["prototypes"], server.services.database
    with database.write() as session:
        of_model = {"model_id": watched.model["id"]}
        stored = session.scalars(select(tables.MonitoredModel).filter_by(**of_model)).one()
        for row in session.scalars(select(tables.LoggedRow).filter_by(**of_model)):
            facts = read_facts(Baseline(**stored.baseline), [row.facts]).copy()
            facts["lead"] = len(before) - 1
            row.facts = facts.tobytes()
        renamed = [prototype | {"name": "old"} for prototype in stored.baseline["prototypes"]]
        stored.baseline = stored.baseline | {"tally_version": 1, "prototypes": renamed}
    assert list(recounts.renew_all(database))
    for found, true in zip(watched.report()["total"]["prototypes"], before, strict=True):
        assert found == pytest.approx(true)


def scoring_job(watched, columns):
    dataset = watched.api.upload(as_csv(columns))
    request = {"kind": "score", "model_id": watched.name, "dataset_id": dataset["id"]}
    return watched.api.ok("POST", "/v1/jobs", 202, json=request)


@pytest.mark.parametrize("config", [{}, {"sample_rate": 0.5, "id_column": None}])
def test_a_scoring_job_is_logged_once_though_its_worker_dies(server, file_of, monkeypatch, config):  # noqa: F811
    watched, rows = Watched(server, file_of(), **config), customers(400, 12)
    job, append, services = scoring_job(watched, rows), logged_rows.append, server.services
    attempt = attempts.claim(services.database, job["id"], "doomed", 30)

    def dying(database, batch):
        append(database, batch)
        attempt.give_up()
        raise FencedError

    monkeypatch.setattr(logged_rows, "AT_ONCE", 50)
    with monkeypatch.context() as patch:
        patch.setattr(logged_rows, "append", dying)
        run_attempt(attempt, services.settings, "cpu")
    assert watched.report()["total"]["n_rows"] == 50
    server.finish(job)
    logged = server.items(f"{watched.path}/rows")
    assert len({str(item["row"]) for item in logged}) == len(logged)
    assert len(logged) == len(sampled([None] * 400, 0.5 if config else 1, f"{job['id']} 0"))
    assert server.get(f"/v1/jobs/{job['id']}/result").text.startswith("prediction,")
    if not config:
        watched.label(as_csv(rows))
        found = watched.report()["total"]["metrics"]["log_loss"]
        assert found == pytest.approx(watched.evaluate(as_csv(rows))["metrics"]["log_loss"])


def test_a_scoring_job_that_fails_logs_nothing(api, file_of, monkeypatch):
    def full(*_):
        raise MemoryError

    watched = Watched(api, file_of())
    monkeypatch.setattr("worker.heartbeat.Heartbeat.epoch_ended", full)
    api.finish(scoring_job(watched, customers(50, 13)), "failed")
    assert watched.report()["total"]["n_rows"] == 0
