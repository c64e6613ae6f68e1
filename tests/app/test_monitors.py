"""Monitors, on both databases."""

import io
import itertools
import json
import subprocess
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from alembic import command
from sqlalchemy import MetaData, func, select

from app.errors import DatabaseUnavailableError
from app.services.monitoring import log as monitor_log
from app.store import log_writers, logged_rows, monitors, sqlite, tables, tallies
from app.store.database import Database
from app.store.migrate import alembic_config, migrate
from tests.app.in_process import serving
from tests.servers import wait_for
from tests.toys import TASKS, as_csv, json_rows, mixed_csv, toy_csv

pytestmark = pytest.mark.slow

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}
NUMBERS = itertools.count()
DAY = 86_400


@pytest.fixture(scope="module")
def files(api, trained):
    found = {task: api.get(f"/v1/models/{trained(task)['id']}/file").content for task in TASKS}
    dated = api.train(
        mixed_csv("binary"), **LINEAR, costs={"false_positive": 1, "false_negative": 5}
    )
    return found | {"dated": api.get(f"/v1/models/{dated['id']}/file").content}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    url = (
        request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    )
    with serving(tmp_path_factory.mktemp("monitors"), database_url=url) as api:
        yield api


class Watched:
    def __init__(self, api, file, **config):
        self.api, self.name = api, f"watched-{next(NUMBERS)}"
        self.path = f"/v1/monitors/{self.name}"
        self.model = self.add(file)
        api.ok("PUT", self.path, json={"id_column": "id"} | config)

    def add(self, file):
        return self.api.ok("POST", "/v1/models", 201, content=file, params={"name": self.name})

    def add_unlike(self, file):
        """A version of another target or task, which a name took before that was refused."""
        model = self.api.ok(
            "POST", "/v1/models", 201, content=file, params={"name": f"x{self.name}"}
        )
        with self.api.services.database.write() as session:
            last = session.scalar(select(tables.ModelName).filter_by(name=self.name))
            last.last_version += 1
            row = session.scalar(select(tables.ModelRow).filter_by(id=model["id"]))
            row.name, row.version = self.name, last.last_version
        return model

    def predict(self, rows, ref=""):
        return self.api.predict(self.name + ref, body(rows))["predictions"]

    def label(self, rows):
        return self.api.ok("POST", f"{self.path}/labels", content=body(rows))

    def report(self, **query):
        assert self.api.services.monitor_log.drain(60)
        return self.api.ok("GET", f"{self.path}/report", params=query)

    def evaluate(self, rows):
        return self.api.ok("POST", f"/v1/models/{self.name}/evaluate", content=body(rows))


def body(rows):
    return rows if isinstance(rows, str) else json.dumps({"rows": rows})


def at(monkeypatch, moment):
    monkeypatch.setattr(
        monitor_log, "time", SimpleNamespace(time=lambda: moment, monotonic=time.monotonic)
    )


def same_scores(found, true):
    """A ranking is read off a grid, and more than two classes get none."""
    names = found.keys() & true.keys()
    assert len(names) >= 4
    for name in names:
        is_ranked = name in ("roc_auc", "average_precision")
        assert found[name] == pytest.approx(true[name], abs=1e-3 if is_ranked else 1e-6), name


def test_a_monitor_is_off_until_it_is_asked_for(server, files):
    server.refused("PUT", "/v1/monitors/later", 404, "not_found", "no model 'later'")
    server.ok("POST", "/v1/models?name=later", 201, content=files["binary"])
    server.predict("later", toy_csv("binary", 5))
    server.refused("GET", "/v1/monitors/later/report", 404, "not_found", "no monitor")
    made = server.ok("PUT", "/v1/monitors/later")
    assert (made["id_column"], made["sample_rate"], made["retention_days"]) == (None, 1, 30)
    report = server.ok("GET", "/v1/monitors/later/report")
    assert (report["total"]["n_rows"], report["windows"], report["versions"]) == (0, [], [])
    server.refused(
        "POST", "/v1/monitors/later/labels", 409, "conflict", "id_column", content="a\n1"
    )
    server.refused(
        "PUT", "/v1/monitors/later", 422, "invalid_request", "target", json={"id_column": "y"}
    )
    server.ok("PUT", "/v1/monitors/later", json={"retention_days": 2})
    changed = server.ok("PUT", "/v1/monitors/later", json={"id_column": "id"})
    assert changed == made | {"id_column": "id", "retention_days": 2}
    assert changed in server.items("/v1/monitors")
    server.refused(
        "GET", "/v1/monitors/later/report?window=0h", 422, "invalid_request", "such as 5m"
    )


def test_every_way_in_is_logged_alike_and_answers_as_before(server, files):
    own = Watched(server, files["regression"], id_column="Order")
    server.ok("PUT", f"/v1/models/{own.name}/aliases/live")
    row, model = {"a": 0.5, "b": -1.0, "noise": 0.0, "colour": "red"}, f"/models/{own.name}"
    inputs = [
        {
            "name": name,
            "datatype": "BYTES" if name == "colour" else "FP64",
            "shape": [1],
            "data": [x],
        }
        for name, x in (row | {"Order": 4.0}).items()
    ]
    [plain] = own.predict([row | {"Order": 1}])
    assert "keep" not in plain
    own.predict([row | {"order": "2"}], "@live")
    as_file = own.predict("a,b,noise,colour,Order\n0.5,-1,0,red, 3\n", ":1")
    assert as_file[0].keys() == plain.keys()
    server.ok("POST", f"/v2{model}/infer", json={"inputs": inputs})
    server.ok(
        "POST", f"/v1{model}/invocations", json={"dataframe_records": [row | {"Order": "\0x"}]}
    )
    server.predict(own.model["id"], body([row | {"Order": "é" * 5000, "a": "0.5"}]))
    own.predict([row])
    server.ok("POST", f"/v1{model}/explain", content=body([row]))  # no prediction that was served
    server.refused("POST", f"/v1{model}/predict", 422, "invalid_rows", content=body([{"a": 1}]))

    report, logged = own.report(), server.items(f"{own.path}/rows")
    assert {item["id"] for item in logged} == {"1", "2", "3", "4", "x", "é" * 5000, None}
    for item in logged:
        assert (item["row"], item["model_id"], item["version"]) == (row, own.model["id"], 1)
        assert item["prediction"] == pytest.approx(plain["prediction"])
    assert (report["total"]["n_rows"], report["total"]["n_without_id"]) == (7, 1)
    assert "1 row came with no 'Order'" in report["warnings"][0]
    assert own.label(f"y,order\n7,1.0\n8,4\n9,{'é' * 5000}\n")["n_matched"] == 3
    assert [item["label"] for item in server.items(f"{own.path}/rows", id="4")] == [8]


@pytest.mark.parametrize("task", [*TASKS, "dated"])
def test_a_report_agrees_with_evaluate_and_drift(server, files, task):
    own = Watched(server, files[task])
    rows = json_rows(mixed_csv("binary", 900, 5) if task == "dated" else toy_csv(task, 900, 5))
    rows[0] |= {"colour": "mauve", "b": 1e6}
    answers = [own.predict([row])[0] for row in rows[:20]] + own.predict(rows[20:])
    labelled = rows[::3] + rows[1::3]
    mistaken = [row | {"y": rows[2]["y"]} for row in labelled[:50]]
    assert own.label(mistaken) == {
        "n_labels": 50,
        "n_matched": 50,
        "n_unmatched": 0,
        "warnings": [],
    }
    for _ in range(2):
        assert own.label(labelled[::-1])["n_matched"] == 600

    report = own.report(window="1w")
    total, evaluated = report["total"], own.evaluate(labelled)
    assert (total["n_rows"], total["n_labelled"]) == (900, 600)
    same_scores(total["metrics"], evaluated["metrics"])
    assert ("cost" in total["metrics"]) == (task == "dated")
    [version] = report["versions"]
    assert version.pop("version") == 1 and version.items() <= total.items()
    assert sum(window["n_rows"] for window in report["windows"]) == 900

    drift = server.ok("POST", f"/v1/models/{own.name}/drift", content=body(rows))
    columns = {column["name"]: column for column in total["columns"]}
    for column in drift["columns"]:
        assert columns[column["name"]]["score"] == pytest.approx(column["score"])
    assert not total["drifted"]
    assert [columns["colour"][count] for count in ("n_missing", "n_unseen")] == [18, 1]
    assert columns["a"]["n_missing"] == 18 and columns["b"]["n_unseen"] >= 1

    heights = [
        answer["prediction"] if task == "regression"
        else max(answer["probabilities"].values()) if task == "multiclass"
        else answer["probabilities"]["yes"]
        for answer in answers
    ]  # fmt: skip
    spread = total["predictions"]
    assert (spread["mean"], spread["std"]) == pytest.approx(
        (np.mean(heights), np.std(heights)), 1e-5
    )
    for level, value in spread["quantiles"].items():
        true = np.quantile(heights, float(level), method="inverted_cdf")
        assert value == pytest.approx(true, abs=0.03 * np.std(heights))
    for found, true in zip(
        total["prototypes"] or [], evaluated["per_prototype"] or [], strict=True
    ):
        assert (found["name"], found["n_labelled"]) == (true["name"], true["n_rows"])
        if true["n_rows"]:
            error = true["metrics"]["mae"] if task == "regression" else true["error"]
            assert found["error"] == pytest.approx(error)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_expected_scores_foretell_the_real_ones(api, task):
    def table(seed, spread):
        rng = np.random.default_rng(seed)
        x = rng.normal(0, spread, 4000)
        y = 2 * x + rng.logistic(size=4000)
        return as_csv(
            {"id": [f"r{i}" for i in range(4000)], "x": x, "y": y > 0 if task == "binary" else y}
        )

    model = api.train(table(0, 1), **LINEAR)
    own, rows = Watched(api, api.get(f"/v1/models/{model['id']}/file").content), table(1, 0.4)
    own.predict(rows)
    before = own.report()["total"]
    own.label(rows)
    after = own.report()["total"]
    assert before["metrics"] is None and after["expected_metrics"] is None
    for name, score in before["expected_metrics"].items():
        assert score == pytest.approx(after["metrics"][name], rel=0.07), name
    if task == "binary":  # these rows lie nearer the boundary than training's did
        assert before["expected_metrics"]["accuracy"] < model["metrics"]["test"]["accuracy"] - 0.07


def test_a_report_says_for_whom_it_changed(server, files):
    own, rows = Watched(server, files["regression"]), json_rows(toy_csv("regression", 2000, 6))
    leads = server.predict(own.name, body(rows), segment=True)["predictions"]
    leads = [answer["segment"]["index"] for answer in leads]
    chosen = max(set(leads), key=leads.count)
    theirs = [row for row, lead in zip(rows, leads, strict=True) if lead == chosen]
    assert not own.report()["total"]["drifted"]
    own.label(rows)
    own.label([row | {"y": row["y"] + 200} for row in theirs])
    for _ in range(2):
        own.predict(theirs)

    total = own.report()["total"]
    found, spread = total["prototypes"], total["predictions"]
    assert total["drifted"] and found[chosen]["drifted"]
    for figure in ("change", "error_change"):
        assert max(found, key=lambda part: part[figure] or 0)["index"] == chosen
    shift = spread["mean"] - spread["reference_mean"]
    assert sum(part["prediction_change"] for part in found) == pytest.approx(shift)


def test_a_label_of_a_new_class_is_an_error_until_it_is_mended(server, files):
    watched, rows = Watched(server, files["multiclass"]), json_rows(toy_csv("multiclass", 40, 7))
    rows = [
        row | {"y": p["prediction"]} for row, p in zip(rows, watched.predict(rows), strict=True)
    ]
    odd = [rows[0] | {"y": 77}, *rows[1:]]
    for sent, accuracy in [(odd, 0.975), (rows[:1], 1), (odd[:1], 0.975), (rows, 1)]:
        warnings = watched.label(sent)["warnings"]
        assert any("counts as an error" in text for text in warnings) == (accuracy < 1)
        total = watched.report()["total"]
        assert (total["n_labelled"], total["metrics"]["accuracy"]) == (40, accuracy)
    watched.label(odd)
    same_scores(watched.report()["total"]["metrics"], watched.evaluate(odd)["metrics"])
    path, versus = (
        f"/v1/models/{watched.name}/evaluate",
        {"against": watched.name, "metric": "accuracy"},
    )
    found = server.ok("POST", path, content=body(odd), params=versus)
    assert found["metrics"]["accuracy"] == 0.975 and "'77'" in found["warnings"][0]
    wrong = body([row | {"y": 77} for row in rows])
    server.refused("POST", f"{watched.path}/labels", 422, "invalid_rows", "Most", content=wrong)


def test_labels_may_come_first_and_bad_ones_change_nothing(server, files):
    own, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30, 7))
    early = own.label([*rows[:10], {"id": "blank", "y": None}])
    assert (early["n_matched"], early["n_unmatched"]) == (0, 10) and "1 row has" in early[
        "warnings"
    ][0]
    own.predict(rows)
    good = {"id": "r20", "y": "yes"}
    for bad, cause in [
        ({"id": "r20", "y": "no"}, "a second label"),
        ({"id": " ", "y": "no"}, "Row 2 has no 'id'"),
    ]:
        server.refused(
            "POST", f"{own.path}/labels", 422, "invalid_rows", cause, content=body([good, bad])
        )
    for content, cause in [("y,z\nyes,1\n", "lack 'id'"), ("id,z\nr1,1\n", "lack the target")]:
        server.refused("POST", f"{own.path}/labels", 422, "invalid_rows", cause, content=content)
    assert own.report()["total"]["n_labelled"] == 10
    huge = {"content": body([{"id": "r1", "y": 1e300}])}
    server.refused(
        "POST",
        f"{Watched(server, files['regression']).path}/labels",
        422,
        "invalid_rows",
        "too far",
        **huge,
    )


@pytest.mark.parametrize("spelling", ["r{}", "{}", "00{}", "1234567890123456789{}"])
def test_labels_may_be_a_stored_dataset(server, files, spelling):
    own, ids = Watched(server, files["binary"]), [spelling.format(i) for i in range(1, 31)]
    rows = json_rows(toy_csv("binary", 30))
    own.predict([row | {"id": own_id} for row, own_id in zip(rows, ids, strict=True)])
    stored = server.upload(as_csv({"id": ids, "y": [row["y"] for row in rows]}))
    assert own.label(json.dumps({"dataset_id": stored["id"]}))["n_matched"] == 30


def test_a_class_that_no_row_is_expected_to_have_does_not_lower_f1(server, files):
    own = Watched(server, files["multiclass"])
    rows = json_rows(toy_csv("multiclass", 100))
    answers = server.predict(Watched(server, files["multiclass"]).name, body(rows))["predictions"]
    sureness = [max(answer["probabilities"].values()) for answer in answers]
    own.predict([rows[np.argmax(sureness)]])
    expected = own.report()["total"]["expected_metrics"]
    assert expected["f1_macro"] >= expected["accuracy"] > 0.5


def test_windows_and_versions_part_the_rows(server, files, monkeypatch):
    own, rows = Watched(server, files["binary"]), json_rows(mixed_csv("binary", 90, 8))
    now = time.time() // 3600 * 3600
    for part, moment in ((rows[:40], now - 3 * DAY), (rows[40:60], now - 7200)):
        at(monkeypatch, moment)
        own.predict(part)
    own.add(files["dated"])
    at(monkeypatch, now - 7200 + 600)
    own.predict(rows[60:])
    own.label(rows)
    server.ok("DELETE", f"/v1/models/{own.name}:1", 204)

    def sizes(**query):
        return [window["n_labelled"] for window in own.report(version="all", **query)["windows"]]

    assert (sizes(window="hour"), sizes(window="5m")) == ([40, 50], [20, 30])
    assert sizes(window="1d", n_windows=1) == [50]
    report = own.report(version="all")
    old, new = report["versions"]
    assert [(v["version"], v["n_rows"]) for v in (old, new)] == [(1, 60), (2, 30)]
    assert report["total"]["model_id"] == own.model["id"] and new["prototypes"] is None
    pooled = (60 * old["metrics"]["log_loss"] + 30 * new["metrics"]["log_loss"]) / 90
    assert report["total"]["metrics"]["log_loss"] == pytest.approx(pooled)

    own.add_unlike(files["regression"])
    own.predict(rows[:5], ":3")
    mixed = own.report(version="all")
    assert (mixed["total"]["n_rows"], mixed["total"]["metrics"]) == (95, report["total"]["metrics"])
    assert "differ in their target or classes" in mixed["warnings"][0]


def test_what_is_erased_or_expires_leaves_the_report(server, files, monkeypatch):
    own, rows = Watched(server, files["regression"]), json_rows(toy_csv("regression", 100, 9))
    at(monkeypatch, time.time() - 2 * DAY)
    own.predict(rows[:30])
    monkeypatch.undo()
    own.predict([*rows[30:], rows[30]])
    own.label(rows)
    erased = server.ok("DELETE", f"{own.path}/rows?id=r30")
    assert erased == {"n_rows": 2, "n_labels": 1, "datasets": [], "warnings": []}
    assert server.items(f"{own.path}/rows", id="r30") == []
    server.ok("PUT", own.path, json={"retention_days": 1})
    wait_for(lambda: own.report()["total"]["n_rows"] == 69, "the old rows to go")
    same_scores(own.report()["total"]["metrics"], own.evaluate(rows[31:])["metrics"])
    assert len(server.items(f"{own.path}/rows")) == 69

    position = monitors.get(server.services.database, own.name).position

    def left(*kinds):
        with server.services.database.read() as session:
            counts = (select(func.count()).where(kind.monitor == position) for kind in kinds)
            return list(map(session.scalar, counts))

    server.ok("PUT", own.path, json={"retention_days": 1e-9})
    wait_for(lambda: not any(left(tables.LoggedRow, tables.Label, tables.Tally)), "all to go")
    server.ok("PUT", own.path, json={"retention_days": 1})
    own.predict(rows)
    own.label(rows)
    kinds = tables.LoggedRow, tables.Label, tables.Tally, tables.MonitoredModel
    assert left(*kinds) == [100, 100, 3, 1]
    server.ok("DELETE", own.path, 204)
    own.predict(rows)
    assert server.services.monitor_log.drain(60) and left(*kinds) == [0] * 4


def test_sampling_takes_the_same_ids_each_time(server, files):
    own, rows = (
        Watched(server, files["binary"], sample_rate=0.25),
        json_rows(toy_csv("binary", 800)),
    )
    own.predict(rows)
    for start in range(0, 800, 100):
        own.predict(rows[start : start + 100])
    n_rows = own.report()["total"]["n_rows"]
    assert n_rows == pytest.approx(400, abs=80)
    assert own.label(rows)["n_matched"] == n_rows / 2


def test_labelled_rows_become_a_dataset_that_joins_the_first(server, files):
    own, content = Watched(server, files["dated"]), mixed_csv("binary", 60, 10)
    rows = json_rows(content)
    server.refused("POST", f"{own.path}/datasets", 409, "conflict", "has a label yet")
    own.predict([rows[0] | {"b": 9}])  # only an id's latest row is taken
    own.report()
    own.predict(content)
    own.label(rows[:50])
    made = server.ok("POST", f"{own.path}/datasets", 201)
    assert server.ok("GET", f"/v1/datasets/{made['id']}/rows")["rows"] == rows[:50]
    ids = [server.upload(mixed_csv("binary"))["id"], made["id"]]
    assert server.ok("POST", "/v1/datasets/join", 201, json={"dataset_ids": ids})["n_rows"] == 450
    assert own.report()["total"]["n_labelled"] == 51
    stored = own.evaluate(json.dumps({"dataset_id": made["id"]}))
    assert stored["metrics"] == own.evaluate(rows[:50])["metrics"]


def test_a_stuck_database_fails_no_prediction_and_what_is_dropped_is_counted(
    tmp_path, files, monkeypatch
):
    is_back, append = threading.Event(), logged_rows.append

    def stuck(database, batch):
        is_back.wait()
        append(database, batch)
        monkeypatch.undo()
        raise DatabaseUnavailableError("The commit's answer was lost.")

    with serving(tmp_path, monitor_buffer_bytes=50_000) as api:
        own, rows = Watched(api, files["binary"]), json_rows(toy_csv("binary", 60))
        monkeypatch.setattr(logged_rows, "append", stuck)
        for row in rows:
            own.predict([row])
        own.predict(toy_csv("binary", 5000))
        assert api.metrics()["ptarl_monitor_dropped_rows_total", own.name] > 5000
        is_back.set()
        report = own.report()
        assert 10 < report["total"]["n_rows"] == 5060 - report["n_dropped"] < 60
        assert len(api.items(f"{own.path}/rows")) == report["total"]["n_rows"]


def test_prometheus_hears_of_models_and_monitors(tmp_path, files, monkeypatch):
    monkeypatch.setattr("app.services.telemetry.MAX_MODEL_LABELS", 2)
    with serving(tmp_path) as api:
        own, rows = Watched(api, files["binary"]), json_rows(toy_csv("binary", 200, 11))
        own.predict([rows[0] | {"colour": "mauve"}])
        own.predict([row | {"noise": 1.0, "b": 0.0} for row in rows[1:]])
        own.label(rows[:100])
        for _ in range(3):
            own.add(files["binary"])
            own.predict(rows[:1])
        api.ok("PUT", f"/v1/models/{own.name}:1/aliases/production")
        total, found, name = own.report()["total"], api.metrics(), own.name
    rows_by_version = {key[1:]: n for key, n in found.items() if key[0] == "ptarl_model_rows_total"}
    assert rows_by_version == {(name, "1"): 200, (name, "2"): 1, ("(other)", ""): 2}
    assert found["ptarl_model_warnings_total", name, "1"] >= 1
    assert found["ptarl_model_request_duration_seconds_count", name, "1"] == 2
    assert (found["ptarl_monitor_drifted", name], found["ptarl_monitor_rows", name]) == (1, 203)
    assert found["ptarl_monitor_drift_score", name] == max(c["score"] for c in total["columns"])
    assert found["ptarl_monitor_score", "accuracy", name] == total["metrics"]["accuracy"]
    assert found["ptarl_monitor_expected_score", "accuracy", name] == pytest.approx(
        total["expected_metrics"]["accuracy"]
    )


def test_labels_of_ids_scattered_in_time_are_stored_hour_by_hour(server, files, monkeypatch):
    own, rows = Watched(server, files["regression"]), json_rows(toy_csv("regression", 60, 3))
    for hour in range(6):
        at(monkeypatch, time.time() - 3600 * hour)
        own.predict(rows[hour::6])
    n_hours, add = [], tallies.add

    def counted(session, monitor, model_id, times, change):
        n_hours.append(len(set(times // 3600)))
        return add(session, monitor, model_id, times, change)

    own.report()
    monkeypatch.setattr("app.services.monitoring.monitors.AT_ONCE", 10)
    monkeypatch.setattr(tallies, "add", counted)
    assert own.label(rows)["n_matched"] == 60
    assert n_hours == [1] * 6
    same_scores(own.report()["total"]["metrics"], own.evaluate(rows)["metrics"])


@pytest.mark.parametrize("row_id", ["a\tb", "a\nb", "\\N", "\\.", "a\\", "'\"", "é\x00😀"])
def test_an_id_is_logged_as_it_was_sent(server, files, row_id):
    own, row = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))[0]
    own.predict([row | {"id": row_id}])
    assert own.label([row | {"id": row_id}])["n_matched"] == 1
    assert [found["id"] for found in server.items(f"{own.path}/rows")] == [row_id]


@contextmanager
def beside(server, folder, **settings):
    """Another API process on the same database."""
    with serving(folder, database_url=server.services.settings.database(), **settings) as api:
        yield api


@contextmanager
def unwritten(monkeypatch, api):
    """Its rows stay in its buffer meanwhile."""
    is_over, append = threading.Event(), logged_rows.append

    def wait_and_append(database, batch):
        if database is api.services.database:
            is_over.wait()
        append(database, batch)

    monkeypatch.setattr(logged_rows, "append", wait_and_append)
    try:
        yield
    finally:
        is_over.set()


def logged_ids(watched):
    watched.report()
    return sorted(row["id"] for row in watched.api.items(f"{watched.path}/rows"))


@pytest.mark.parametrize("skew_s", [0, 500, -500])
def test_erased_ids_stay_out_of_every_buffer_until_they_come_again(
    server, files, tmp_path, monkeypatch, skew_s
):
    watched, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))[:4]
    clock = SimpleNamespace(time=lambda: time.time() + skew_s, monotonic=time.monotonic)
    for module in ("services.monitoring.log", "store.database", "store.logged_rows"):
        monkeypatch.setattr(f"app.{module}.time", clock)
    with beside(server, tmp_path) as other, unwritten(monkeypatch, other):
        other.predict(watched.name, body(rows))
        other.predict(watched.name, toy_csv("binary", 2))
        time.sleep(abs(skew_s) / 1000)  # a skew is known only as well as a query is quick
        server.ok("DELETE", f"{watched.path}/rows?id=r0&id=r1&id=r2")
        time.sleep(abs(skew_s) / 1000)
        other.predict(watched.name, body(rows[1:2]))
    assert logged_ids(watched) == ["r1", "r3"]
    assert watched.report()["total"]["n_rows"] == 2


@pytest.mark.parametrize("is_rewritten", [True, False])
def test_nothing_of_an_erased_id_is_left_in_sqlites_files(
    tmp_path, files, monkeypatch, is_rewritten
):
    def is_in_a_file(text):  # by another process: closing the file here would drop SQLite's locks
        return subprocess.run(["grep", "-rqaF", text, tmp_path]).returncode == 0

    monkeypatch.setattr(sqlite, "_MOST_REWRITTEN_BYTES", 2**30 * is_rewritten)
    with serving(tmp_path) as api:
        watched, rows = Watched(api, files["binary"]), json_rows(toy_csv("binary", 600))
        rows[7] |= {"id": "ada@example.org", "colour": "her secret " * 3000}
        watched.predict(rows)
        watched.label(rows)
        assert is_in_a_file("ada@example") and is_in_a_file("her secret")
        erased = api.ok("DELETE", f"{watched.path}/rows?id=ada@example.org")
        assert not is_in_a_file("ada@example") and not is_in_a_file("her secret")
        assert bool(erased["warnings"]) != is_rewritten and is_in_a_file("r599")


def test_an_erasure_names_the_datasets_that_still_hold_an_id(server, files):
    watched, content = Watched(server, files["binary"]), toy_csv("binary", 40)
    rows, upload = json_rows(content), server.upload(content)["id"]

    def made(path, **request):
        return server.ok("POST", path, 201, json=request)["id"]

    def holders(query):
        return [
            found["id"] for found in server.ok("DELETE", f"{watched.path}/rows?{query}")["datasets"]
        ]

    watched.predict(rows)
    watched.label(rows[:20])
    first = made(f"{watched.path}/datasets")
    joined = made(
        "/v1/datasets/join", dataset_ids=[server.upload(content.replace("\nr", "\ns"))["id"], first]
    )
    reread = made(f"/v1/datasets/{joined}/reread", column_types={"noise": "categorical"})
    made("/v1/datasets/join", dataset_ids=[upload, upload])
    watched.label(rows[20:30])
    second = made(f"{watched.path}/datasets")
    assert holders("id=r3") == [first, joined, reread, second]
    assert (holders("id=r35&id=r25"), holders("id=r36")) == ([second], [])
    server.ok("DELETE", f"/v1/datasets/{joined}", 204)
    assert holders("id=r3") == [first, reread, second]


def test_a_monitor_outlives_its_model_and_erasure_needs_ids(server, files, monkeypatch):
    watched, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))
    at(monkeypatch, time.time() - 2 * DAY)
    watched.predict(rows[3:])
    monkeypatch.undo()
    watched.predict(rows[:3])
    server.ok("DELETE", f"/v1/models/{watched.name}:1", 204)
    assert server.ok("PUT", watched.path, json={"retention_days": 1})["retention_days"] == 1
    assert server.ok("DELETE", f"{watched.path}/rows?id=r0")["n_rows"] == 1
    wait_for(lambda: logged_ids(watched) == ["r1", "r2"], "the old rows to go")
    server.ok("PUT", watched.path, json={"id_column": None})
    server.refused("DELETE", f"{watched.path}/rows?id=r1", 409, "conflict", "no `id_column`")


def test_a_long_id_that_comes_as_a_float_is_that_id(server, files):
    watched, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))[:2]
    ids, file = ["12345678901", "100000000000000"], io.BytesIO()
    floats = [row | {"id": float(text)} for row, text in zip(rows, ids, strict=True)]
    pq.write_table(pa.Table.from_pylist(floats), file)
    answers = server.predict(watched.name, file.getvalue(), keep="id")["predictions"]
    assert [answer["keep"]["id"] for answer in answers] == ids
    assert watched.label(f"id,y\n{ids[0]},yes\n{ids[1]},no\n")["n_matched"] == 2
    assert server.ok("POST", f"{watched.path}/labels", content=file.getvalue())["n_matched"] == 2
    watched.predict([rows[0] | {"id": "1.2345678901e+10"}])  # as it was once stored
    erased = server.ok("DELETE", f"{watched.path}/rows", params={"id": ids})
    assert (erased["n_rows"], erased["n_labels"]) == (3, 2)


@pytest.mark.parametrize(
    ("target", "values"), [("z", ["yes", "no"]), ("y", [0.5, 7.25]), ("y", ["cat", "dog"])]
)
def test_versions_that_predict_different_things_keep_their_own_labels(
    api, server, files, target, values
):
    rows = json_rows(toy_csv("binary", 60))
    theirs = [
        {
            "id": row["id"],
            "b": row["b"],
            target: values[i % 2] * (1 if type(values[0]) is str else i),
        }
        for i, row in enumerate(rows)
    ]
    content = as_csv({name: [row[name] for row in theirs] for name in theirs[0]})
    model = api.train(content, **LINEAR, target=target)
    watched = Watched(server, files["binary"])
    watched.add_unlike(api.get(f"/v1/models/{model['id']}/file").content)
    watched.predict(rows, ":1")
    watched.predict(rows[:40], ":2")

    def counts():
        return [version["n_labelled"] for version in watched.report()["versions"]]

    assert watched.label([{"id": row["id"], "y": row["y"]} for row in rows])["n_matched"] == 60
    champion = watched.report()["versions"][0]["metrics"]
    assert counts() == [60, 0]
    assert watched.label(content)["n_matched"] == 60
    assert counts() == [60, 40] and watched.report()["versions"][0]["metrics"] == champion
    watched.label([{"id": "r0", "y": label} for label in {"yes", "no"} - {rows[0]["y"]}])
    shown = {row["version"]: row["label"] for row in server.items(f"{watched.path}/rows", id="r0")}
    assert shown[2] == theirs[0][target] and shown[1] not in (None, rows[0]["y"])
    made = server.ok("POST", f"{watched.path}/datasets", 201)
    assert server.ok("GET", f"/v1/datasets/{made['id']}/rows")["rows"][1:] == rows[1:]
    assert "predict something else" in made["warnings"][0]
    unknown = "id,y\n" + "".join(f"r{i},what\n" for i in range(5))
    server.refused("POST", f"{watched.path}/labels", 422, "invalid_rows", content=unknown)
    assert server.ok("DELETE", f"{watched.path}/rows?id=r0")["n_rows"] == 2 and counts() == [59, 39]


def test_a_repeated_prediction_is_logged_once(server, files, tmp_path):
    watched, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))
    colour = {"name": "colour", "datatype": "BYTES", "shape": [1], "data": ["red"]}
    numbers = [colour | {"name": n, "datatype": "FP64", "data": [1]} for n in ("a", "b", "noise")]
    model = f"/models/{watched.name}"
    requests = [
        (f"/v1{model}/predict", body(rows[:1])),
        (f"/v1{model}/predict", body(rows[1:3])),
        (f"/v1{model}/predict", toy_csv("binary", 6000)),
        (f"/v1{model}/invocations", json.dumps({"dataframe_records": rows[:4]})),
        (f"/v1{model}/invocations", toy_csv("binary", 5)),
        (f"/v2{model}/infer", json.dumps({"inputs": [colour, *numbers]})),
    ]
    with beside(server, tmp_path) as other:
        for api, key in ((other, "k"), (other, "k"), (server, "k"), (server, "another")):
            for path, content in requests:
                api.ok("POST", path, content=content, headers={"Idempotency-Key": key})
    assert watched.report()["total"]["n_rows"] == 2 * 6013

    sampled = Watched(server, files["binary"], id_column=None, sample_rate=0.5)
    for _ in range(3):
        path = f"/v1/models/{sampled.name}/predict"
        server.ok("POST", path, content=toy_csv("binary", 400), headers={"Idempotency-Key": "k"})
    assert sampled.report()["total"]["n_rows"] == pytest.approx(200, abs=40)


def test_what_a_stop_cannot_write_is_counted(server, files, tmp_path, monkeypatch):
    watched, append = Watched(server, files["binary"]), logged_rows.append
    monkeypatch.setattr(monitor_log, "STOP_S", 1)
    monkeypatch.setattr(logged_rows, "AT_ONCE", 100)
    is_stopping = threading.Event()  # else a slow machine has written all before it stops

    def slowly(*given):
        is_stopping.wait(30)
        time.sleep(0.4)
        append(*given)

    monkeypatch.setattr(logged_rows, "append", slowly)
    with beside(server, tmp_path) as other:
        assert other.metrics()["ptarl_monitor_dropped_rows_total", watched.name] == 0
        other.predict(watched.name, toy_csv("binary", 1000))
        refused = other.metrics()["ptarl_monitor_dropped_rows_total", watched.name]
        is_stopping.set()
    log_writers.expire_ended(server.services.database)  # both are of this process
    server.services.monitor_log._renew()
    report = watched.report()
    assert 0 < refused < report["n_dropped"] == 1000 - report["total"]["n_rows"] < 1000
    assert report["gaps"] == []


def test_a_process_that_falls_silent_leaves_a_gap_until_it_is_back(server, files, monkeypatch):
    watched, database = Watched(server, files["binary"]), server.services.database
    time.sleep(0.01)
    with monkeypatch.context() as patched:
        patched.setattr(log_writers, "_LEASE_S", 0)
        log_writers.renew(database, "elsewhere 1 a", time.time() - DAY)
    report = watched.report()
    assert report["gaps"][0]["start"] == server.ok("GET", watched.path)["created_at"]
    assert "gap" in report["warnings"][0]
    time.sleep(0.01)
    assert Watched(server, files["binary"]).report()["gaps"] == []
    log_writers.leave(database, "elsewhere 1 a")
    wait_for(lambda: not watched.report()["gaps"], "the gap to close")


def test_limits_hold_for_logged_cells_and_pages(server, files, tmp_path):
    watched, rows = Watched(server, files["binary"]), json_rows(toy_csv("binary", 30))
    with beside(server, tmp_path, max_cell_length=3000, max_page_bytes=2000) as api:
        api.predict(watched.name, body([row | {"a": None} for row in rows]))
        for name in ("colour", "id"):
            row, model = rows[1] | {name: "x" * 3001}, f"/models/{watched.name}"
            inputs = [
                {"name": key, "datatype": "BYTES", "shape": [1], "data": [str(cell)]}
                for key, cell in row.items()
            ]
            for path, content in [
                (f"/v1{model}/predict", body([row])),
                (f"/v1{model}/predict", body([row] * 600)),
                (f"/v1{model}/predict", as_csv({key: [cell] for key, cell in row.items()})),
                (f"/v1{model}/invocations", json.dumps({"dataframe_records": [row]})),
                (f"/v2{model}/infer", json.dumps({"inputs": inputs})),
            ]:
                reply = api.post(path, content=content)
                assert (reply.status_code, "max_cell_length" in reply.text) == (413, True), path
        assert api.services.monitor_log.drain(60)
        path, ids = f"{watched.path}/rows", []
        while path:
            reply = api.get(path)
            assert len(reply.content) < 2200
            path, ids = reply.json()["next"], ids + [row["id"] for row in reply.json()["items"]]
        assert ids == [row["id"] for row in rows[::-1]]
        api.predict(watched.name, body([rows[0] | {"colour": "x" * 3000, "a": None}]))
        assert api.services.monitor_log.drain(60)
        api.refused("GET", f"{watched.path}/rows", 413, "too_large", "max_page_bytes")


def test_a_number_that_is_empty_in_every_row_still_gives_a_dataset(server, files):
    watched = Watched(server, files["dated"])
    rows = [row | {"a": None, "day": None} for row in json_rows(mixed_csv("binary", 30))]
    watched.predict(rows)
    watched.label(rows)
    made = server.ok("POST", f"{watched.path}/datasets", 201)
    assert server.ok("GET", f"/v1/datasets/{made['id']}/rows")["rows"] == rows


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_datasets_derived_before_origins_were_kept_are_searched(tmp_path, engine, request):
    url = f"sqlite:///{tmp_path}/old.sqlite"
    if engine == "postgres":
        url = request.getfixturevalue("postgres").new_database()
    derived, now = {"total_rows": "keep", "missing_values": []}, tables.utc_now()
    with closing(Database(url)) as database:
        with database.write() as session:
            config, old = alembic_config(), MetaData()
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "0004")
            old.reflect(session.connection())

            def insert(table, **values):
                session.execute(old.tables[table].insert(), values)

            insert("blobs", id="b", size=0, chunk_size=1, sealed=True, touched_at=0)
            monitor = {"config": {"id_column": "who"}, "n_dropped": 0, "batch_ids": []}
            insert("monitors", id="mon", created_at=now, name="m", **monitor)
            for name, file, options in [
                ("made", "1", derived),
                ("reread", "1", {}),
                ("up", "2", {}),
            ]:
                rest = {"created_at": now, "blob_id": "b", "n_bytes": 0, "info": {}}
                insert("datasets", id=name, name=name, sha256=file, options=options, **rest)
        migrate(database)
        found = [
            (dataset.name, column) for dataset, column in monitors.derived_datasets(database, "m")
        ]
        assert found == [("made", "who"), ("reread", "who")]
