"""Segments, errors by prototype, neighbours, what-if and explanations for a class, over HTTP."""

import csv
import io

import numpy as np
import pytest

from app.store import keys
from tests.app.in_process import serving
from tests.ptarl_core.test_model_file import edited
from tests.toys import json_rows, mixed_csv, toy_csv

FRESH = toy_csv("regression", 200, seed=3)
ROWS = json_rows(FRESH)


def ask(api, model, route, rows=ROWS[:3], **params):
    return api.ok("POST", f"/v1/models/{model['id']}/{route}", json={"rows": rows}, params=params)


def prototypes(api, model):
    return api.ok("GET", f"/v1/models/{model['id']}/prototypes")["prototypes"]


@pytest.fixture(scope="module")
def linear(api):
    return api.train(mixed_csv("regression"), algorithm="linear", params={})


def test_a_segment_is_the_same_by_every_way_of_asking(api, trained):
    model = trained("regression")
    names = [prototype["name"] for prototype in prototypes(api, model)]
    answers = api.predict(model["id"], FRESH, coordinates=True, segment=True)["predictions"]
    leads = np.argmax([answer["coordinates"] for answer in answers], axis=1).tolist()
    expected = [answer["segment"] for answer in answers]
    assert len({segment["index"] for segment in expected}) > 2
    for segment, lead in zip(expected, leads, strict=True):
        leans_to = None if lead == (k := segment["index"]) else {"index": lead, "name": names[lead]}
        assert segment == {"index": k, "name": names[k], "leans_to": leans_to}
    for route, key in (("predict", "predictions"), ("explain", "explanations")):
        assert [a["segment"] for a in ask(api, model, route, segment=True)[key]] == expected[:3]
    assert "segment" not in ask(api, model, "predict")["predictions"][0]

    request = {"dataset_id": api.upload(FRESH)["id"], "model_id": model["id"], "segment": True}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request | {"kind": "score"}))
    path, headers = f"/v1/models/{model['id']}/predict?segment=true", {"Accept": "text/csv"}
    for reply in (
        api.get(f"/v1/jobs/{job['id']}/result"),
        api.post(path, content=FRESH, headers=headers),
    ):
        written = csv.DictReader(io.StringIO(reply.text))
        assert [(int(row["segment_index"]), row["segment_name"]) for row in written] == [
            (segment["index"], segment["name"]) for segment in expected
        ]


def test_a_model_with_no_prototypes_has_no_segments(api, linear):
    rows, path = json_rows(mixed_csv("regression"))[:1], f"/v1/models/{linear['id']}"
    api.refused("POST", f"{path}/predict?segment=true", 422, "not_supported", json={"rows": rows})
    request = {"kind": "score", "dataset_id": linear["dataset_id"], "model_id": linear["id"]}
    api.refused("POST", "/v1/jobs", 422, "not_supported", json=request | {"segment": True})
    assert ask(api, linear, "evaluate", rows)["per_prototype"] is None


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_evaluate_says_for_whom_the_model_is_wrong(api, trained, task):
    model, rows = trained(task), json_rows(toy_csv(task, 300, seed=3))
    answers = ask(api, model, "predict", rows, segment=True)["predictions"]
    items = ask(api, model, "evaluate", rows)["per_prototype"]
    assert [item["name"] for item in items] == [p["name"] for p in prototypes(api, model)]
    assert sum(item["n_rows"] for item in items) == 300
    for item in items:
        own = [i for i, a in enumerate(answers) if a["segment"]["index"] == item["index"]]
        truth, guesses = [rows[i]["y"] for i in own], [answers[i]["prediction"] for i in own]
        assert item["n_rows"] == len(own)
        if not own:
            assert (item["outcome"], item["error"]) == (None, None)
        elif task == "regression":
            assert item["outcome"]["mean"] == pytest.approx(np.mean(truth))
            assert item["predicted"]["mean"] == pytest.approx(np.mean(guesses))
            assert item["error"] == pytest.approx(np.mean(np.subtract(truth, guesses) ** 2) ** 0.5)
        else:
            assert item["outcome"]["classes"].get("yes", 0) == truth.count("yes") / len(own)
            assert item["error"] == pytest.approx(np.mean(np.array(truth) != guesses))


def test_explanations_name_their_class_and_keep_to_the_one_asked_for(api, trained):
    model, rows = trained("binary"), ROWS[:8]
    usual = ask(api, model, "explain", rows)["explanations"]
    assert {item["explained_class"] for item in usual} == {"yes", "no"}
    chosen = ask(api, model, "explain", rows, for_class="yes")["explanations"]
    for one, other in zip(usual, chosen, strict=True):
        assert (one["explained_class"], other["explained_class"]) == (one["prediction"], "yes")
        own, asked = ([part["attribution"] for part in x["features"]] for x in (one, other))
        assert other["baseline"] + sum(asked) == pytest.approx(other["probabilities"]["yes"])
        assert np.multiply(own, 1 if one["prediction"] == "yes" else -1) == pytest.approx(asked)
    numbered = ask(api, trained("multiclass"), "explain", for_class="4.0")["explanations"]
    assert numbered[0]["explained_class"] == 4
    for task, code, cause in (
        ("binary", "invalid_input", "Did you mean 'yes'"),
        ("regression", "not_supported", "needs classes"),
    ):
        path = f"/v1/models/{trained(task)['id']}/explain?for_class=yess"
        api.refused("POST", path, 422, code, cause, json={"rows": rows})


@pytest.mark.parametrize("column", ["b", "a", "colour"])
def test_what_if_gives_what_predict_gives_for_each_value(api, trained, column):
    model = trained("regression")
    curves = ask(api, model, "what-if", column=column, n_points=9, segment=True)["curves"]
    for row, curve in zip(ROWS[:3], curves, strict=True):
        values = [point.pop("value") for point in curve["points"]]
        varied = [row | {column: value} for value in values]
        answers = ask(api, model, "predict", varied, coordinates=True, segment=True)["predictions"]
        absent = dict.fromkeys(["expected_value", "interval", "reasons", "threshold", "keep"])
        assert curve["points"] == [absent | answer for answer in answers]
    assert (values[-1] is None) == (column != "b")  # which alone is never missing
    if column == "colour":
        assert set(values) == {"red", "green", "blue", None}
    else:
        assert values[:9] == sorted(set(values[:9])) and values[0] < -2 < 2 < values[8]


def test_what_if_takes_any_column_of_any_algorithm(api, linear):
    rows = json_rows(mixed_csv("regression"))[:1]

    def values(column, **params):
        reply = ask(api, linear, "what-if", rows, column=column, **params)
        return [point["value"] for point in reply["curves"][0]["points"]], reply["warnings"]

    assert values("day")[0][0].startswith("2023-06-")
    assert set(values("FLAG")[0]) == {True, False}
    commonest, (warning,) = values("city", n_points=2)
    assert len(commonest) == 2 and "Raise `n_points`" in warning
    path = f"/v1/models/{linear['id']}/what-if?column=color"
    api.refused("POST", path, 422, "invalid_input", "Did you mean 'colour'", json={"rows": rows})


def test_neighbours_are_real_rows_with_like_targets(api, trained):
    model, stored = trained("regression"), json_rows(toy_csv("regression"))
    reply = ask(api, model, "neighbours", [stored[40], *ROWS[:60]], k=4, keep="id")
    assert reply["dataset_id"] == model["dataset_id"]
    itself, *others = reply["rows"]
    first = itself["neighbours"][0]
    assert (itself["keep"], first["index"], first["distance"]) == ({"id": "r40"}, 40, 0)
    for item in reply["rows"]:
        distances = [neighbour["distance"] for neighbour in item["neighbours"]]
        assert len(distances) == 4 and distances == sorted(distances) and distances[-1] < 1
        for neighbour in item["neighbours"]:
            assert neighbour["row"] == stored[neighbour["index"]]
            assert neighbour["target"] == neighbour["row"]["y"]
    guesses = [np.mean([n["target"] for n in item["neighbours"]]) for item in others]
    assert np.corrcoef(guesses, [row["y"] for row in ROWS[:60]])[0, 1] > 0.9


def test_neighbours_come_from_any_dataset_that_has_the_features(api, trained, monkeypatch):
    model = trained("regression")
    unlabelled = "\n".join(line.rpartition(",")[0] for line in FRESH.splitlines())
    dataset = api.upload(unlabelled, name="unlabelled.csv")
    whole = ask(api, model, "neighbours", ROWS[150:151], dataset_id="unlabelled.csv")
    first = whole["rows"][0]["neighbours"][0]
    assert (whole["dataset_id"], first["index"], first["target"]) == (dataset["id"], 150, None)
    monkeypatch.setattr("ptarl_core.insight.neighbours._CELLS_AT_ONCE", 64)
    assert ask(api, model, "neighbours", ROWS[150:151], dataset_id=dataset["id"]) == whole
    short = api.upload("\n".join(FRESH.splitlines()[:3]))["id"]
    assert len(ask(api, model, "neighbours", dataset_id=short)["rows"][0]["neighbours"]) == 2
    lacking = api.upload("a,b\n1,2")["id"]
    path = f"/v1/models/{model['id']}/neighbours?dataset_id={lacking}"
    api.refused("POST", path, 422, "invalid_rows", "colour", json={"rows": ROWS[:1]})


def test_neighbours_need_an_admin_key_and_what_if_does_not(api, trained, tmp_path):
    data, body = (
        api.get(f"/v1/models/{trained('regression')['id']}/file").content,
        {"rows": ROWS[:1]},
    )
    with serving(tmp_path) as other:
        other.ok("POST", "/v1/models?name=m", 201, content=data)
        path = "/v1/models/m/neighbours"
        other.refused("POST", path, 422, "invalid_request", "Give `dataset_id`", json=body)
        secret = keys.create(other.services.database, "", "predict")[1]
        other.headers["Authorization"] = f"Bearer {secret}"
        other.refused("POST", path, 403, "forbidden", json=body)
        assert other.ok("POST", "/v1/models/m/what-if?column=a", json=body)["column"] == "a"


def test_an_import_that_would_fail_its_callers_is_refused(api, trained):
    data = api.get(f"/v1/models/{trained('regression')['id']}/file").content
    spoiled = edited(data, lambda content: content["spec"]["intervals"].update(scales=[1, 1]))
    api.refused("POST", "/v1/models", 422, "invalid_model_file", "a prediction", content=spoiled)
