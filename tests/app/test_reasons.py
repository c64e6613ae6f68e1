"""Reasons through predict, scoring jobs and the client."""

import csv
import io
from dataclasses import replace

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from ptarl_client import Client, to_frame
from ptarl_core.model import Model
from tests.app.in_process import serving
from tests.toys import json_rows, toy_csv

pytestmark = pytest.mark.filterwarnings("ignore::ptarl_client.ServiceWarning")

TOY = toy_csv("binary", 200)
ROWS = json_rows(TOY)
COSTS = {"costs": {"false_positive": 1, "false_negative": 4}, "positive_class": "yes"}
FLAT = [f"reason_{k}{part}" for k in (1, 2) for part in ("", "_value", "_attribution")]


@pytest.fixture(scope="module")
def model(api):
    return api.train(TOY, algorithm="lightgbm", params={}, max_epochs=None, **COSTS)


@pytest.fixture(scope="module")
def client(api):
    with Client(str(api.base_url), "") as client:
        yield client


def predicted(api, model, rows, **query):
    path = f"/v1/models/{model['id']}/predict"
    return api.ok("POST", path, json={"rows": rows}, params=query)["predictions"]


def test_a_prediction_has_its_reasons_and_its_cut_only_if_asked(api, model):
    assert not {"reasons", "threshold"} & set(predicted(api, model, ROWS[:1])[0])
    for row, answer in zip(ROWS, predicted(api, model, ROWS, reasons=2), strict=True):
        assert answer["threshold"] == model["threshold"] == pytest.approx(0.2)
        strengths = [reason["attribution"] for reason in answer["reasons"]]
        assert 1 <= len(strengths) <= 2 and strengths[0] >= strengths[-1] > 0
        assert all(reason["value"] == row[reason["column"]] for reason in answer["reasons"])
    assert predicted(api, model, ROWS[:1], reasons=1, threshold=0.9)[0]["threshold"] == 0.9


def test_json_csv_a_job_and_an_explanation_agree(api, model):
    answers = predicted(api, model, ROWS, reasons=2)
    assert predicted(api, model, ROWS[3:4], reasons=2) == answers[3:4]
    path = f"/v1/models/{model['id']}"
    (item,) = api.ok("POST", f"{path}/explain?reasons=2", json={"rows": ROWS[:1]})["explanations"]
    assert item["reasons"] == answers[0]["reasons"]

    text = api.post(f"{path}/predict?reasons=2", content=TOY, headers={"Accept": "text/csv"}).text
    request = {"kind": "score", "model_id": model["id"], "dataset_id": api.upload(TOY)["id"]}
    job = api.finish(api.ok("POST", "/v1/jobs", 202, json=request | {"reasons": 2}))
    result = f"/v1/jobs/{job['id']}/result"
    assert api.get(f"{result}?format=csv").text == text
    assert next(csv.reader(io.StringIO(text)))[-7:] == ["threshold", *FLAT]
    lines = pq.read_table(io.BytesIO(api.get(f"{result}?format=parquet").content)).to_pylist()
    for line, answer in zip(lines, answers, strict=True):
        listed = [(x["column"], x["attribution"]) for x in answer["reasons"]]
        flat = [(line[f"reason_{k}"], line[f"reason_{k}_attribution"]) for k in (1, 2)]
        assert flat == [*listed, (None, None)][:2]


@pytest.mark.parametrize(
    "route",
    [
        "predict?reasons=0",
        "predict?reasons=101",
        "what-if?column=a&reasons=1",
        "neighbours?reasons=1",
    ],
)
def test_reasons_that_cannot_be_given_are_refused(api, model, route):
    path = f"/v1/models/{model['id']}/{route}"
    api.refused("POST", path, 422, "invalid_request", "reasons", json={"rows": ROWS[:1]})


def test_reasons_that_would_take_too_long_are_sent_to_a_job(api, model, tmp_path):
    data = api.get(f"/v1/models/{model['id']}/file").content
    with serving(tmp_path, max_insight_s=0.02) as small:
        path = f"/v1/models/{small.ok('POST', '/v1/models', 201, content=data)['id']}/predict"
        body = {"rows": ROWS * 20}
        small.refused("POST", f"{path}?reasons=1", 413, "too_large", "scoring job", json=body)
        small.ok("POST", path, json=body)


def test_an_older_model_takes_its_mean_from_its_dataset(api, monkeypatch):
    load = Model.from_bytes
    monkeypatch.setattr(Model, "from_bytes", lambda data: replace(load(data), background=None))
    model = api.train(TOY, algorithm="cart", params={}, max_epochs=None)
    mean = pd.DataFrame([x["probabilities"] for x in predicted(api, model, ROWS)]).mean()
    path = f"/v1/models/{model['id']}/explain"
    for item in api.ok("POST", path, json={"rows": ROWS[:3]})["explanations"]:
        assert item["baseline"] == pytest.approx(mean[item["prediction"]])
        assert item["rule_index"] is not None


@pytest.mark.slow
def test_a_frame_comes_back_as_its_own_kind_with_the_columns_of_the_csv(client, trained):
    model, frame = trained("binary"), pl.read_csv(TOY.encode()).head(20)
    frame = frame.cast({"colour": pl.Categorical})
    options = {"reasons": 5, "segment": True, "coordinates": True, "keep": ["id", "b"]}
    client.download_predictions(model, frame, text := io.BytesIO(), **options)
    answers = client.predict(model, frame, **options)
    assert answers["b"].dtype == pl.Float64 and answers["reason_5"].dtype == pl.String
    assert_frame_equal(answers, pl.read_csv(text.getvalue(), schema_overrides=answers.schema))
    indexed = client.predict(model, frame.to_pandas().set_axis(range(5, 25)), **options)
    assert list(indexed.index) == list(range(5, 25)) and list(indexed) == answers.columns
    assert indexed["reason_1"].tolist() == answers["reason_1"].to_list()


@pytest.mark.parametrize(("library", "kind"), [(None, pd.DataFrame), ("polars", pl.DataFrame)])
@pytest.mark.slow
def test_results_can_be_had_as_frames(api, client, trained, library, kind):
    model = trained("binary")
    explained = to_frame(reply := client.explain(model, ROWS[:2]), library)
    assert isinstance(explained, kind) and list(explained["row"]) == [0] * 4 + [1] * 4
    first = reply["explanations"][0]
    total = explained["reason_attribution"][:4].sum() + explained["reasons_baseline"][0]
    assert total == pytest.approx(first["probabilities"][first["prediction"]])

    prototypes = to_frame(cards := client.prototypes(model), library)
    assert list(prototypes["name"]) == [card["name"] for card in cards]
    assert {"n_rows", "rule_text", "output_1", "outcome_intervals_yes_low"} < {*prototypes.columns}
    assert not {"outcome", "vector_0"} & {*prototypes.columns}

    groups = to_frame(client.evaluate(model, TOY.encode(), by="colour"), library)
    assert groups["n_rows"].sum() == len(ROWS) and "metrics_accuracy" in groups.columns
    with pytest.raises(TypeError, match="`by`"):
        to_frame(client.evaluate(model, TOY.encode()))


@pytest.mark.slow
def test_a_leaderboard_as_a_frame(api, client):
    job = api.finish(api.submit(TOY, kind="compare", algorithms=["linear", "cart"], blend=False))
    board = to_frame(client.leaderboard(job), "polars")
    assert board["rank"].to_list() == [1, 2] and set(board["algorithm"]) == {"linear", "cart"}
    assert (board["test_interval_low"] <= board["test_interval_high"]).all()
