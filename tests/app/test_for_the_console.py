"""What the API has for the sake of a form: algorithms, sheets, whole rows and other thresholds."""

import csv
import io

import openpyxl
import pytest

from ptarl_core.classical import METHODS
from tests.app.in_process import serving
from tests.toys import json_rows, toy_csv

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}
TABLE = toy_csv("binary", 300)


@pytest.fixture(scope="module")
def model(api):
    return api.train(TABLE, name="cut", ignore_columns=["b"], **LINEAR)


def test_the_algorithms_say_what_they_take_and_whether_they_are_installed(api, monkeypatch):
    monkeypatch.setattr(type(METHODS["catboost"]), "optional_package", "no_such_package")
    found = {item["name"]: item for item in api.ok("GET", "/v1/algorithms")["items"]}
    assert [name for name, item in found.items() if not item["installed"]] == ["catboost"]
    assert found["lightgbm"]["monotone"] and not found["ptarl"]["monotone"]
    assert (found["id3"]["regression"], found["id3"]["losses"]) == (False, [])
    assert found["cart"]["params"].keys() == METHODS["cart"].Params.model_fields.keys()
    assert "n_prototypes" in found["ptarl"]["params"].keys() - found["backbone"]["params"].keys()
    assert "n_blocks" in found["ptarl"]["backbones"]["mlp"]


def test_a_refused_workbook_names_its_other_sheets(api, model):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Note"])
    for name in ("May", "June"):
        for row in (["p", "q"], [1, 2]):
            (book[name] if name in book else book.create_sheet(name)).append(row)
    book.save(file)
    for path in ("/v1/datasets", "/v1/models/cut/predict"):
        reply = api.post(path, content=file.getvalue())
        assert reply.status_code == 422
        assert "To read another ('May', 'June'), set `sheet`." in reply.json()["detail"]


def test_jobs_are_listed_without_the_candidates_of_comparisons(api):
    job = api.submit(TABLE, kind="compare", algorithms=["cart", "linear"])
    assert api.items("/v1/jobs", limit=1)[0]["parent_id"] == job["id"]
    assert api.items("/v1/jobs", limit=1, parent_id="none")[0]["id"] == job["id"]
    api.ok("POST", f"/v1/jobs/{job['id']}/cancel")


def test_a_star_keeps_every_column_of_a_file_as_of_a_dataset(api, model):
    header, *lines = toy_csv("binary", 20, 1).splitlines()
    rows = "\n".join([f'"a, b",prediction,{header}', *(f"x,p,{line}" for line in lines)])
    options = {"params": {"keep": "*"}, "headers": {"Accept": "text/csv"}}
    direct = api.post("/v1/models/cut/predict", content=rows, **options).text
    request = {"kind": "score", "model_id": "cut", "dataset_id": api.upload(rows)["id"]}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request | {"keep": ["*"]}))
    stored = api.get(f"/v1/jobs/{job['id']}/result").text
    direct, stored = ([row[:9] for row in csv.reader(x.splitlines())] for x in (direct, stored))
    assert direct == stored
    assert direct[0] == ["a, b", "keep_prediction", *header.split(","), "prediction"]


@pytest.mark.slow
def test_a_star_does_not_pass_the_limit_on_cells(tmp_path):
    with serving(tmp_path, max_predict_cells=600) as api:
        path = f"/v1/models/{api.train(TABLE, **LINEAR)['id']}/predict?keep=*"
        api.ok("POST", path, content=toy_csv("binary", 60))
        api.refused("POST", path, 413, "too_large", "at 10 a row", content=toy_csv("binary", 61))


def test_labels_under_another_id_column_are_refused_for_that(api, model):
    api.ok("PUT", "/v1/monitors/cut", json={"id_column": "id"})
    for header in ("customer,y", "y,customer"):
        line = "r1,yes" if header[0] == "c" else "yes,r1"
        labels = f"{header}\n{line}\n{line.replace('1', '2')}\n"
        path = "/v1/monitors/cut/labels"
        api.refused("POST", path, 422, "invalid_rows", "The rows lack 'id'", content=labels)
    assert api.ok("POST", path, content="r1,yes\nr2,no\n")["n_labels"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"costs": {"false_positive": 1, "false_negative": 3}},
        {"group_column": "id"},
        {"algorithm": "ptarl", "max_epochs": 2},
    ],
    ids=["plain", "costs", "groups", "default"],
)
def test_a_copy_at_a_threshold_is_the_model_that_training_at_it_gives(api, options):
    old = api.train(TABLE, ignore_columns=["b"], **LINEAR | options)
    options = {name: value for name, value in options.items() if name != "costs"}
    trained = api.train(TABLE, ignore_columns=["b"], threshold=0.1, **LINEAR | options)
    path, body = f"/v1/models/{old['id']}/versions", {"name": "copied", "threshold": 0.1}
    copy = api.ok("POST", path, 201, json=body)
    assert (copy["threshold"], copy["dataset_id"]) == (0.1, old["dataset_id"])
    assert copy["metrics"]["test"]["accuracy"] != old["metrics"]["test"]["accuracy"]
    assert copy["metrics"] == trained["metrics"]
    rows = toy_csv("binary", 50, 1)
    asked = api.predict(old["id"], rows, threshold=0.1)["predictions"]
    assert api.predict("copied", rows)["predictions"] == asked
    scores = api.ok("POST", f"/v1/models/{old['id']}/evaluate?threshold=0.1", content=rows)
    assert scores["threshold"] == 0.1
    same = api.ok("POST", "/v1/models/copied/evaluate", content=rows)
    assert scores["confusion_matrix"] == same["confusion_matrix"]
    request = {"settings_from": "copied", "dataset_id": old["dataset_id"]}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    assert api.ok("GET", f"/v1/models/{job['model_id']}")["threshold"] == 0.1


def test_a_threshold_is_refused_for_a_number_and_without_the_dataset(api):
    body = {"name": "refused", "threshold": 0.1}
    number = api.train(toy_csv("regression", 60), **LINEAR)
    path = f"/v1/models/{number['id']}/versions"
    api.refused("POST", path, 422, "not_supported", "needs a binary task", json=body)
    orphan = api.train(TABLE, **LINEAR)
    api.ok("DELETE", f"/v1/datasets/{orphan['dataset_id']}", 204)
    path = f"/v1/models/{orphan['id']}/versions"
    api.refused("POST", path, 404, "not_found", "was deleted", json=body)


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_an_explanation_names_the_rule_that_its_row_meets(api, algorithm):
    path = f"/v1/models/{api.train(TABLE, **LINEAR | {'algorithm': algorithm})['id']}"
    rules = {rule["index"]: rule for rule in api.ok("GET", f"{path}/rules")["rules"]}
    rows = json_rows(toy_csv("binary", 12, 1))
    explanations = api.ok("POST", f"{path}/explain", json={"rows": rows})["explanations"]
    assert len({found["rule_index"] for found in explanations}) > 2
    for row, found in zip(rows, explanations, strict=True):
        for condition in rules[found["rule_index"]]["conditions"]:
            cell, above, at_most = (
                row[condition["column"]],
                *map(condition.get, ("above", "at_most")),
            )
            if cell is None:
                assert condition["missing"]
            elif condition["values"] is not None:
                assert cell in condition["values"]
            else:
                assert (above is None or cell > above) and (at_most is None or cell <= at_most)
