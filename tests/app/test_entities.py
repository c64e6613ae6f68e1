"""A table that repeats its customers: the split that it gets, and its optional column."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select

from app.store.tables import Base
from tests.app.test_monitors import Watched, body
from tests.toys import NARROW

QUICK = {"algorithm": "linear", "params": {}, "max_epochs": None}
KNOWN = {"customer_id": "cust007", "age": 40, "spend": 1.5}
NEW = KNOWN | {"customer_id": "cust999"}
UNNAMED = {"age": 40, "spend": 1.5}


def visits_csv(n_customers=60, n_visits=6):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(n_customers), n_visits)
    ages, habits = rng.integers(20, 70, n_customers), rng.normal(0, 3, n_customers)
    spend = rng.normal(size=len(who)).round(3)
    y = (2 * spend + habits[who] + rng.normal(0, 0.3, len(who))).round(3)
    names = [f"cust{number:03}" for number in who]
    table = {"customer_id": names, "age": ages[who], "spend": spend, "y": y}
    return pd.DataFrame(table).to_csv(index=False)


def csv_of(*rows):
    return pd.DataFrame(rows).to_csv(index=False)


@pytest.fixture(scope="module")
def model(api):
    return api.train(visits_csv(), max_epochs=2, params=NARROW)


@pytest.fixture(scope="module")
def answer(api, model):
    return lambda content: api.predict(model["id"], content)["predictions"][0]["prediction"]


def test_a_job_its_model_and_a_leaderboard_give_the_split_and_both_scores(api, model):
    assert (model["split"]["by"], model["split"]["column"]) == ("group", "customer_id")
    assert model["metrics"]["test"]["rmse"] > 2 * model["metrics"]["test_known"]["rmse"]
    result = api.job({"id": model["job_id"]})["result"]
    assert (result["split"], result["metrics"]) == (model["split"], model["metrics"])
    job = api.submit(visits_csv(), kind="compare", algorithms=["linear", "cart"])
    assert not any("customer_id" in text for text in job["warnings"] + api.finish(job)["warnings"])
    board = api.ok("GET", f"/v1/jobs/{job['id']}/leaderboard")
    assert board["split"] == model["split"]
    for item in board["items"]:
        assert item["test_known_score"] == item["metrics"]["test_known"]["rmse"]


def test_a_random_split_takes_the_place_of_an_earlier_models(api):
    first = api.train(visits_csv(), group_column="customer_id", **QUICK)
    request = {"dataset_id": first["dataset_id"], "settings_from": first["id"]}
    job = api.ok("POST", "/v1/jobs", 202, json=request | {"split_by": "random"})
    result = api.finish(job)["result"]
    assert (result["split"]["by"], result["metrics"]["test_known"]) == ("random", None)


def test_a_row_with_no_entity_is_a_new_one_however_it_comes(api, model, answer):
    known, new = answer(body([KNOWN])), answer(body([NEW]))
    assert abs(known - new) > 0.1
    respelled = {"Customer_ID": "cust007", **UNNAMED}
    for row, wanted in ((KNOWN, known), (respelled, known), (UNNAMED, new)):
        for content in (body([row]), body([row] * 2000), body([row, NEW]), csv_of(row)):
            if row is not respelled or "cust999" not in content:
                assert answer(content) == pytest.approx(wanted, abs=1e-4), content[:80]
    assert api.predict(model["id"], body([UNNAMED, NEW]))["warnings"] == []


@pytest.mark.parametrize("row", [KNOWN, UNNAMED], ids=["known", "unnamed"])
def test_every_route_takes_rows_with_or_without_it(api, model, answer, row):
    path, wanted = f"/v1/models/{model['id']}", pytest.approx(answer(body([row])), abs=1e-4)
    for form in ({"dataframe_records": [row]}, {"inputs": [list(row.values())]}):
        assert api.ok("POST", f"{path}/invocations", json=form)["predictions"] == [wanted]
    tensors = [
        {"name": name, "shape": [1], "datatype": "BYTES", "data": [str(cell)]}
        for name, cell in row.items()
    ]
    lone = tensors[0] | {"name": "x", "shape": [1, len(row)], "data": [*map(str, row.values())]}
    for inputs in (tensors, [lone]):
        reply = api.ok("POST", f"/v2/models/{model['id']}/infer", json={"inputs": inputs})
        assert reply["outputs"][0]["data"] == [wanted]
    (found,) = api.ok("POST", f"{path}/explain", content=body([row]))["explanations"]
    assert found["baseline"] + sum(f["attribution"] for f in found["features"]) == wanted
    assert api.ok("POST", f"{path}/what-if?column=spend", content=body([row]))["curves"]
    assert api.ok("POST", f"{path}/neighbours", content=body([row]))["rows"][0]["neighbours"]
    assert api.ok("POST", f"{path}/drift", content=body([row]))["n_rows"] == 1
    labelled = csv_of(*[row | {"y": 0}] * 3)
    stored = api.upload(labelled)["id"]
    for content in (labelled, json.dumps({"dataset_id": stored})):
        error = api.ok("POST", f"{path}/evaluate", content=content)["metrics"]["mae"]
        assert error == pytest.approx(abs(wanted.expected), abs=1e-4)
    request = {"kind": "score", "model_id": model["id"], "dataset_id": stored}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))
    scored = pd.read_csv(io.BytesIO(api.get(f"/v1/jobs/{job['id']}/result").content))
    assert list(scored["prediction"]) == [wanted] * 3


def test_v2_says_which_input_is_optional(api, model):
    inputs = api.ok("GET", f"/v2/models/{model['id']}")["inputs"]
    assert inputs[0]["parameters"] == {"optional": True}
    assert inputs[1] == {"name": "age", "datatype": "FP64", "shape": [-1]}


def test_a_monitor_may_know_rows_by_their_entity_and_erases_it_whole(api, model):
    file = api.get(f"/v1/models/{model['id']}/file").content
    watched = Watched(api, file, id_column="customer_id")
    watched.predict([KNOWN, NEW, UNNAMED])
    watched.predict(csv_of(KNOWN))
    watched.predict(csv_of(UNNAMED))
    assert watched.label([{"customer_id": "cust007", "y": 1}])["n_matched"] == 1
    total = watched.report()["total"]
    assert (total["n_rows"], total["n_labelled"], total["n_without_id"]) == (5, 2, 2)
    made = api.ok("POST", f"{watched.path}/datasets", 201)
    assert api.ok("GET", f"/v1/datasets/{made['id']}/rows")["rows"] == [KNOWN | {"y": 1}]
    erased = api.ok("DELETE", f"{watched.path}/rows", params={"id": "cust007"})
    assert (erased["n_rows"], [d["id"] for d in erased["datasets"]]) == (2, [made["id"]])
    with api.services.database.read() as session:
        for name, table in Base.metadata.tables.items():
            if name.startswith("monitor") or "monitor" in table.columns:
                assert "cust007" not in repr(session.execute(select(table)).all()), name
