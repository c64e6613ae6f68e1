"""Blends, thresholds, weights and text, as a caller meets them."""

import numpy as np
import pytest

from tests.toys import NARROW, as_csv, json_rows, mixed_csv, toy_csv

LINEAR = {"algorithm": "linear", "params": {}}


def answers(reply):
    return [row.get("probabilities") or row["prediction"] for row in reply["predictions"]]


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_comparison_ends_with_a_blend_that_is_served_like_the_rest(api, task):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    y = a + 2 * (np.abs(b) < 0.5) + rng.normal(0, 0.4, 600)  # a line, and a step
    notes = np.char.add("it was w", rng.integers(9, size=600).astype(str))
    columns = {"a": a, "b": np.where(a > 2, "", b), "c": rng.choice(["x", "z"], 600), "note": notes}
    content = as_csv(columns | {"y": y if task == "regression" else np.digitize(y, [0, 1.5])})
    fields = {"algorithms": ["linear", "cart", "ptarl"], "max_epochs": 2, "text_columns": ["note"]}
    params = {"ptarl": NARROW | {"n_folds": 2, "trees": False, "learning_rate": 0.03}}
    job = api.finish(api.submit(content, kind="compare", blend=True, params=params, **fields))
    best, *others = api.ok("GET", f"/v1/jobs/{job['id']}/leaderboard")["items"]
    assert (best["algorithm"], best["model_id"], len(others)) == ("blend", job["model_id"], 3)
    assert best["validation_score"] < others[0]["validation_score"] and best["test_interval"]
    weights = api.ok("GET", f"/v1/models/{best['model_id']}")["blend"]
    assert len(weights) > 1 and sum(weights.values()) == pytest.approx(1)

    def values(model_id, **body):
        found = api.ok("POST", f"/v1/models/{model_id}/predict", **body or {"content": content})
        rows = [[*x.values()] if isinstance(x, dict) else [x] for x in answers(found)]
        return np.array(rows), found["warnings"]

    expected = sum(weights.get(x["algorithm"], 0) * values(x["model_id"])[0] for x in others)
    for other in others:
        api.ok("DELETE", f"/v1/models/{other['model_id']}", 204)
    file = api.get(f"/v1/models/{best['model_id']}/file").content
    imported = api.ok("POST", "/v1/models", 201, content=file)["id"]
    assert values(imported)[0] == pytest.approx(expected, abs=1e-6)
    rows = json_rows(content)[:3]
    assert values(imported, json={"rows": rows})[0] == pytest.approx(expected[:3], abs=1e-6)
    odd = [rows[0] | {"a": 99, "c": "new"}]
    assert len(values(imported, json={"rows": odd})[1]) == 2
    told = api.ok("POST", f"/v1/models/{imported}/explain", json={"rows": odd})
    assert (len(told["explanations"][0]["features"]), len(told["warnings"])) == (4, 2)


def test_who_cannot_is_left_out_of_a_comparison_and_named_at_its_end(api):
    fields = {"algorithms": ["linear", "lightgbm"], "monotone": {"a": "increasing"}}
    job = api.submit(toy_csv("binary", 100), kind="compare", metric="average_precision", **fields)
    job = api.finish(job)
    assert (job["result"]["algorithm"], job["result"]["metric"]) == (
        "lightgbm",
        "average_precision",
    )
    assert any(text.startswith("Left out: linear") for text in job["warnings"])


def test_a_threshold_is_taken_by_predict_and_by_a_scoring_job(api):
    content = toy_csv("binary", 200)
    model = api.train(content, positive_class="no", threshold=0.9, **LINEAR)
    path, rows = f"/v1/models/{model['id']}/predict", json_rows(content)

    for cut in (0, 0.02, None):
        query = {} if cut is None else {"threshold": cut}
        for body in ({"content": content}, {"json": {"rows": rows[:20]}}):
            found = api.ok("POST", path, params=query, **body)["predictions"]
            wanted = [row["probabilities"]["no"] >= query.get("threshold", 0.9) for row in found]
            assert [row["prediction"] == "no" for row in found] == wanted
    fields = {"kind": "score", "model_id": model["id"], "dataset_id": model["dataset_id"]}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=fields | {"threshold": 0}))
    lines = api.get(f"/v1/jobs/{job['id']}/result").text.splitlines()[1:]
    assert {line.split(",")[0] for line in lines} == {"no"}

    other = api.train(toy_csv("regression", 50), **LINEAR)
    reply = api.post(f"/v1/models/{other['id']}/predict?threshold=0.2", json={"rows": rows[:1]})
    assert (reply.status_code, reply.json()["code"]) == (422, "not_supported")


def test_evaluate_weighs_rows_that_have_their_weights(api):
    content = as_csv({"x": np.arange(60) % 2, "w": np.arange(60) + 1, "y": np.arange(60) % 2})
    model = api.train(content, weight_column="w", **LINEAR)
    path = f"/v1/models/{model['id']}/evaluate"
    fresh = "x,w,y\n0,1,0\n1,3,0\n"
    for body in ({"content": fresh}, {"json": {"rows": json_rows(fresh)}}):
        assert api.ok("POST", path, **body)["metrics"]["accuracy"] == 0.25
    stored = api.ok("POST", path, json={"dataset_id": api.upload(fresh)["id"]})
    assert stored["metrics"]["accuracy"] == 0.25
    report = api.ok("POST", path, content="x,y\n0,0\n1,0\n")
    assert report["metrics"]["accuracy"] == 0.5 and "no weight column 'w'" in report["warnings"][0]


def test_the_training_rows_are_known_when_they_come_back(api):
    model = api.train(content := mixed_csv("multiclass", 200), **LINEAR)
    for body in ({"content": content}, {"json": {"dataset_id": model["dataset_id"]}}):
        report = api.ok("POST", f"/v1/models/{model['id']}/evaluate", **body)
        assert any("About 100% of these rows" in text for text in report["warnings"])


def test_any_value_beyond_the_range_is_named_with_the_range(api):
    days = np.datetime64("2024-01-01") + np.arange(40)
    content = as_csv(
        {
            "x": np.arange(40) / 2,
            "day": days,
            "part": ["train"] * 30 + ["validation"] * 10,
            "y": np.arange(40) / 3,
        }
    )
    model = api.train(content, split_column="part", **LINEAR)
    path = f"/v1/models/{model['id']}/predict"
    rows = [{"x": 14.5, "day": "2024-01-01"}, {"x": 14.6, "day": "2024-01-31"}]
    for body in (
        {"json": {"rows": rows}},
        {"content": "x,day\n14.5,2024-01-01\n14.6,2024-01-31\n"},
    ):
        first, second = api.ok("POST", path, **body)["warnings"]
        assert first.startswith("Row 2: column 'x' is outside the training range, which lies ")
        assert "within 0 to 15," in first and "Row 2: column 'day' is outside" in second
        assert "within 2024-01-01 to 2024-01-30," in second
