"""Comparisons, searches, batch scoring and evaluation."""

import gzip
import io

import numpy as np
import pandas
import pytest
from sklearn.metrics import confusion_matrix, precision_score

from tests.servers import wait_for
from tests.system.processes import ENDLESS, QUICK, run_ptarl
from tests.toys import json_rows, mixed_csv, toy_csv

TOY = toy_csv("multiclass")


def leaderboard(api, job):
    return api.ok("GET", f"/v1/jobs/{job['id']}/leaderboard")


def test_a_comparison_ranks_on_validation_and_outlives_a_failed_candidate(api):
    doomed = QUICK["params"] | {"learning_rate": 10, "weight_decay": 10}
    job = api.submit(
        TOY,
        kind="compare",
        name="winner",
        algorithms=["ptarl", "backbone", "xgboost", "cart", "c45"],
        max_epochs=8,
        params={"ptarl": QUICK["params"], "backbone": doomed},
    )
    job = api.finish(job)
    *ranked, failed = leaderboard(api, job)["items"]
    assert (failed["algorithm"], failed["error"]["code"], failed["rank"]) == (
        "backbone",
        "diverged",
        None,
    )
    assert "backbone" in job["warnings"][-1]
    scores = [item["validation_score"] for item in ranked]
    assert (scores, [item["rank"] for item in ranked]) == (sorted(scores), [1, 2, 3, 4])
    for item in ranked:
        model = api.ok("GET", f"/v1/models/{item['model_id']}")
        assert (model["name"], model["algorithm"]) == (None, item["algorithm"])
        assert model["metrics"]["test"]["log_loss"] == item["test_score"]
        assert item["test_interval"][0] < item["test_score"] < item["test_interval"][1]
        assert item["latency_ms"] > 0 and item["training_seconds"] > 0
    children = api.items("/v1/jobs", parent_id=job["id"])
    assert {child["id"] for child in children} == {item["job_id"] for item in (*ranked, failed)}

    # The name is a copy, which outlives the candidate and the comparison.
    expected = api.predict(ranked[0]["model_id"], TOY)
    api.ok("DELETE", f"/v1/models/{ranked[0]['model_id']}", 204)
    api.ok("DELETE", f"/v1/jobs/{job['id']}", 204)
    assert api.items("/v1/jobs", parent_id=job["id"]) == []
    assert api.predict("winner", TOY) == expected | {"model_id": job["model_id"]}
    second = api.ok(
        "POST", f"/v1/models/{ranked[1]['model_id']}/versions", 201, json={"name": "winner"}
    )
    assert (second["version"], api.predict("winner", TOY)["model_id"]) == (2, second["id"])


def test_cancel_reaches_every_candidate(api):
    endless = ENDLESS | {"params": {"ptarl": ENDLESS["params"]}}
    job = api.submit(TOY, kind="compare", algorithms=["linear", "backbone", "ptarl"], **endless)

    def statuses():
        return [item["status"] for item in leaderboard(api, job)["items"]]

    wait_for(lambda: statuses() == ["succeeded", "running", "queued"], "the second candidate")
    first = leaderboard(api, job)["items"][0]
    assert api.job(job)["status"] == "running"
    for path in (f"/v1/models/{first['model_id']}", f"/v1/jobs/{first['job_id']}"):
        api.refused("DELETE", path, 409, "conflict", job["id"])
    api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    assert api.finish(job, "cancelled")["model_id"] is None
    assert statuses() == ["succeeded", "cancelled", "cancelled"]


def test_one_time_limit_ends_candidates_that_would_never_end(embedded):
    api, endless = embedded.api, ENDLESS | {"params": {"ptarl": ENDLESS["params"]}}
    job = api.submit(
        TOY,
        kind="compare",
        algorithms=["ptarl", "backbone"],
        time_limit_s=5,
        metric="accuracy",
        **endless,
    )
    assert "cut training short" in " ".join(api.finish(job)["warnings"])
    board = leaderboard(api, job)
    first, second = (item["validation_score"] for item in board["items"])
    assert all(item["cut_short"] for item in board["items"])
    assert board["higher_is_better"] and first >= second


def test_the_command_prints_every_algorithm_that_suits(embedded, tmp_path):
    (tmp_path / "t.csv").write_text(toy_csv("regression", 120))
    options = "--target", "y", "--max-epochs", 2, "--set", "params.adaboost.n_estimators=20"
    result = run_ptarl("compare", tmp_path / "t.csv", *options, url=embedded.url)
    assert result.returncode == 0, result.stderr
    _, title, _, *rows = result.stdout.splitlines()
    assert "rmse" in title and all("mdl_" in row for row in rows)
    names = {row.split()[1] for row in rows}
    assert len(names) == 11 and not names & {"id3", "c45", "cls"}


def test_a_search_shows_its_trials_and_ends_with_the_best(api):
    fixed = {"n_estimators": 30, "l2": 2}
    job = api.finish(
        api.submit(TOY, kind="tune", algorithm="lightgbm", n_trials=8, params=fixed, name="tuned")
    )
    trials = api.ok("GET", f"/v1/jobs/{job['id']}/trials")["items"]
    assert [trial["number"] for trial in trials] == list(range(8))
    best = min(trials, key=lambda trial: trial["validation_score"])
    assert best["number"] == job["result"]["best_trial"] != 0
    model = api.ok("GET", "/v1/models/tuned")
    assert model["metrics"]["validation"]["log_loss"] == best["validation_score"]
    assert model["config"]["params"].items() >= (best["params"] | {"l2": 2}).items()
    assert [m["id"] for m in api.items("/v1/models") if m["job_id"] == job["id"]] == [model["id"]]
    api.refused("GET", f"/v1/jobs/{job['id']}/leaderboard", 422, "not_supported")


@pytest.mark.parametrize(
    ("fields", "code", "cause"),
    [
        ({"kind": "race"}, "invalid_request", "train, compare, tune, score"),
        ({"kind": "compare", "metric": "rmse"}, "invalid_config", "does not suit"),
        ({"kind": "compare", "params": {"cart": {"depth": 1}}}, "invalid_config", "max_depth"),
        (
            {"kind": "compare", "algorithms": ["id3"], "task": "regression"},
            "invalid_config",
            "classes",
        ),
        (
            {"kind": "tune", "algorithm": "linear", "params": {"l2": 1}},
            "invalid_config",
            "Leave some",
        ),
        ({"algorithm": "c45", "task": "regression"}, "invalid_config", "Use `cart`"),
        ({"n_trials": 3}, "invalid_request", "'n_trials'"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(embedded, fields, code, cause):
    request = {"dataset_id": embedded.api.upload(TOY)["id"], "target": "y"} | fields
    embedded.api.refused("POST", "/v1/jobs", 422, code, cause, json=request)


def test_a_scoring_job_gives_what_predict_gives(api):
    def spelled(content):
        return content.replace(",yes", ",TRUE").replace(",no\n", ",FALSE\n")

    model = api.train(spelled(mixed_csv("binary")))
    head, _, rows = (
        spelled(mixed_csv("binary", 1000, seed=1)).replace(",r1,", ",=1+1,").partition("\n")
    )
    extras = {"coordinates": True, "keep": ["id"]}
    dataset = api.upload(gzip.compress(f"{head}\n{rows * 40}".encode()))
    request = {"kind": "score", "dataset_id": dataset["id"], "model_id": model["id"], **extras}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    assert job["result"]["n_rows"] == job["progress"]["epoch"] == 40_000
    assert len(api.ok("GET", f"/v1/jobs/{job['id']}/metrics")["items"]) > 1

    def read(response):
        return pandas.read_csv(io.BytesIO(response.content), dtype={"prediction": str})

    path = f"/v1/jobs/{job['id']}/result"
    asked = {"content": f"{head}\n{rows}", "params": extras, "headers": {"Accept": "text/csv"}}
    expected, scored = (
        read(api.post(f"/v1/models/{model['id']}/predict", **asked)),
        read(api.get(path)),
    )
    pandas.testing.assert_frame_equal(scored, pandas.concat([expected] * 40, ignore_index=True))
    assert (set(scored["prediction"]), scored["id"][1]) == ({"TRUE", "FALSE"}, "'=1+1")
    typed = pandas.read_parquet(io.BytesIO(api.get(path, params={"format": "parquet"}).content))
    assert (typed["prediction"] == (scored["prediction"] == "TRUE")).all()
    assert typed["id"][1] == "=1+1"
    api.ok("DELETE", f"/v1/jobs/{job['id']}", 204)
    api.refused("GET", path, 404, "not_found")


def test_scoring_names_the_column_or_row_that_is_wrong(embedded, trained):
    api, lines = embedded.api, toy_csv("regression", 60_000).splitlines()
    request = {"kind": "score", "model_id": trained("regression")["id"]}
    lacking = request | {"dataset_id": api.upload("a,b\n1,2\n")["id"]}
    api.refused("POST", "/v1/jobs", 422, "invalid_rows", "colour", json=lacking)
    rows = [*lines[:50_001], *["r,1,one,1,red,1"] * 9_000]
    job = api.ok(
        "POST", "/v1/jobs", 202, json=request | {"dataset_id": api.upload("\n".join(rows))["id"]}
    )
    assert "Row 50001, column 'b'" in api.finish(job, "failed")["error"]["detail"]
    api.refused("GET", f"/v1/jobs/{job['id']}/result", 409, "conflict", "failed")


def test_any_model_is_evaluated_on_rows_or_a_dataset(embedded, trained):
    api, fresh = embedded.api, toy_csv("multiclass", 300, seed=5)
    rows, dataset_id = json_rows(fresh), api.upload(fresh)["id"]
    truth = [row["y"] for row in rows]
    for model in (trained("multiclass"), api.train(TOY, algorithm="random_forest", params={})):
        path = f"/v1/models/{model['id']}/evaluate"
        report = api.ok("POST", path, content=fresh)
        assert report == api.ok("POST", path, json={"rows": rows})
        assert report == api.ok("POST", path, json={"dataset_id": dataset_id})
        guesses = [p["prediction"] for p in api.predict(model["id"], fresh)["predictions"]]
        assert report["confusion_matrix"] == confusion_matrix(truth, guesses).tolist()
        precisions = [item["precision"] for item in report["per_class"]]
        np.testing.assert_allclose(precisions, precision_score(truth, guesses, average=None))
    api.refused(
        "POST", path, 422, "invalid_rows", "knows only", json={"rows": [rows[0] | {"y": 9}]}
    )
    del rows[0]["y"]
    api.refused("POST", path, 422, "invalid_rows", "lack the target", json={"rows": rows[:1]})
    api.refused(
        "POST",
        f"/v1/models/{model['id']}/predict?coordinates=1",
        422,
        "not_supported",
        json={"rows": rows[:1]},
    )

    model_id, fresh = trained("regression")["id"], toy_csv("regression", 300, seed=5)
    report = api.ok("POST", f"/v1/models/{model_id}/evaluate", content=fresh)
    guesses = [p["prediction"] for p in api.predict(model_id, fresh)["predictions"]]
    errors = np.array([row["y"] for row in json_rows(fresh)]) - guesses
    assert report["residuals"]["mean"] == pytest.approx(errors.mean())
    assert report["metrics"]["rmse"] == pytest.approx(np.square(errors).mean() ** 0.5)
