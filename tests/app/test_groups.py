"""`by=` over HTTP, held to fairlearn."""

import io

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from scipy.stats import binomtest
from sklearn import metrics as sk

from tests.toys import toy_csv

RATES = {
    "share_flagged": fair.selection_rate,
    "false_positive_rate": fair.false_positive_rate,
    "false_negative_rate": fair.false_negative_rate,
}


def people(task, n_rows=600, seed=0):
    """The model cannot see `region`, and is wrong for the north."""
    rng = np.random.default_rng(seed)
    frame = pd.read_csv(io.StringIO(toy_csv(task, n_rows, seed)))
    frame["region"] = rng.choice(["north", "south", "east", None], n_rows, p=[0.3, 0.3, 0.3, 0.1])
    frame["w"] = rng.integers(0, 4, n_rows)
    north = frame["region"] == "north"
    frame.loc[north, "y"] = rng.permutation(frame.loc[north, "y"])
    return frame


def fit(api, task, **options):
    ignored = ["region"] + ["w"] * ("weight_column" not in options)
    content = people(task).to_csv(index=False)
    return api.train(content, algorithm="linear", params={}, ignore_columns=ignored, **options)


def evaluate(api, model, frame, **params):
    path = f"/v1/models/{model['id']}/evaluate"
    return api.ok("POST", path, content=frame.to_csv(index=False), params=params)


def predicted(api, model, frame):
    answers = api.predict(model["id"], frame.to_csv(index=False))["predictions"]
    return np.array([answer["prediction"] for answer in answers])


@pytest.fixture(scope="module")
def plain(api):
    return fit(api, "binary")


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.2, "positive_class": "no"},
        {"costs": {"false_positive": 1, "false_negative": 5}, "weight_column": "w"},
    ],
)
def test_rates_and_gaps_are_fairlearns(api, options):
    model, frame = fit(api, "binary", **options), people("binary", 1200, seed=1)
    found, positive = evaluate(api, model, frame, by="region"), model["positive_class"]
    measures = RATES | {"accuracy": sk.accuracy_score}
    weights = frame["w"] if "weight_column" in options else np.ones(len(frame))
    expected = fair.MetricFrame(
        metrics=measures,
        y_true=(frame["y"] == positive).astype(int),
        y_pred=(predicted(api, model, frame) == positive).astype(int),
        sensitive_features=frame["region"].fillna("-"),
        sample_params={name: {"sample_weight": weights} for name in measures},
    )
    assert found["by"] == "region" and found["groups"][-1]["value"] is None
    assert sum(group["n_rows"] for group in found["groups"]) == 1200
    for group in found["groups"]:
        figures = group | group["metrics"]
        for name, value in expected.by_group.loc[group["value"] or "-"].items():
            assert figures[name] == pytest.approx(value)
            assert group["intervals"][name][0] <= value <= group["intervals"][name][1]
        assert ("cost" in group["intervals"]) == ("costs" in options)
    gaps = {gap["measure"]: gap for gap in found["gaps"]}
    assert {name: gap["difference"] for name, gap in gaps.items()} == pytest.approx(
        expected.difference().to_dict()
    )
    assert (gaps["accuracy"]["lowest"], gaps["accuracy"]["verdict"]) == ("north", "clear")
    assert gaps["share_flagged"]["verdict"] == "unclear"
    recalls = sk.recall_score(
        frame["y"], predicted(api, model, frame), average=None, sample_weight=weights
    )
    assert [item["recall"] for item in found["per_class"]] == pytest.approx(recalls)


def test_held_out_rows_have_the_groups_of_their_download(api, plain):
    path = f"/v1/models/{plain['id']}/held-out"
    rows = pd.read_csv(io.StringIO(api.get(path).text))
    found = api.ok("GET", f"{path}/evaluation", params={"by": "Region"})
    for group in found["groups"]:
        inside = rows[rows["region"].fillna("-") == (group["value"] or "-")]
        exact = binomtest(int((inside["prediction"] == "yes").sum()), len(inside))
        assert (group["n_rows"], group["share_flagged"]) == (
            exact.n,
            pytest.approx(exact.statistic),
        )
        assert group["intervals"]["share_flagged"] == pytest.approx(exact.proportion_ci())
    assert api.ok("GET", f"{path}/evaluation")["groups"] is None


def test_a_column_that_the_model_never_saw_is_read_from_any_body(api, plain):
    frame = people("binary", 300, seed=2)
    frame["age"] = np.where(np.arange(300) % 30, np.arange(300) % 50 + 18.5, np.nan)
    path, params = f"/v1/models/{plain['id']}/evaluate", {"by": "age"}
    found = evaluate(api, plain, frame, **params)["groups"]
    assert [group["at_most"] for group in found] == [30, 40, 50, 60, None, None]
    for body in (
        {
            "content": frame.to_json(orient="records"),
            "headers": {"content-type": "application/json"},
        },
        {"content": frame.to_parquet()},
        {"content": frame.to_csv(index=False, sep=";", decimal=",", na_rep="NA")},
        {"json": {"dataset_id": api.upload(frame.to_csv(index=False))["id"]}},
    ):
        groups = api.ok("POST", path, params=params, **body)["groups"]
        assert [(g["value"], g["n_rows"]) for g in groups] == [
            (g["value"], g["n_rows"]) for g in found
        ]


def test_unlabelled_rows_shift_no_group_and_another_model_changes_none(api, plain):
    frame = people("binary", 200, seed=3).assign(side=["left", "right"] * 100)
    frame.loc[:60:2, "y"] = None
    found = evaluate(api, plain, frame, by="side", against=plain["id"])
    assert found["groups"] == evaluate(api, plain, frame.dropna(subset="y"), by="side")["groups"]
    assert found["comparison"]["difference"] == 0


@pytest.mark.parametrize("by", ["nothing", "region", "w"])
def test_a_column_that_the_rows_lack_is_named(api, plain, by):
    content = people("binary", 50).drop(columns=["region", "w"]).to_csv(index=False)
    reply = api.post(f"/v1/models/{plain['id']}/evaluate", content=content, params={"by": by})
    assert reply.status_code == 422
    assert "`by`" in reply.json()["detail"] and repr(by) in reply.json()["detail"]


@pytest.mark.parametrize(
    ("task", "measure", "score"),
    [("regression", "mae", sk.mean_absolute_error), ("multiclass", "accuracy", sk.accuracy_score)],
)
def test_other_tasks_have_gaps_in_their_errors(api, task, measure, score):
    model, frame = fit(api, task, weight_column="w"), people(task, seed=1)
    found, answers = evaluate(api, model, frame, by="region"), predicted(api, model, frame)
    for group in found["groups"]:
        inside = frame["region"].fillna("-") == (group["value"] or "-")
        y, w = frame["y"][inside], frame["w"][inside]
        assert group["metrics"][measure] == pytest.approx(
            score(y, answers[inside], sample_weight=w)
        )
        assert group["share_flagged"] is group["false_negative_rate"] is None
        if task == "regression":
            assert group["mean_residual"] == pytest.approx(np.average(y - answers[inside], None, w))
    gap = next(gap for gap in found["gaps"] if gap["measure"] == measure)
    assert gap["verdict"] == "clear"
    assert gap["highest" if task == "regression" else "lowest"] == "north"
    assert evaluate(api, model, frame, by="w")["groups"][0]["metrics"][measure] is None


def test_groups_follow_a_threshold_that_is_asked_for(api, plain):
    path, params = f"/v1/models/{plain['id']}/held-out", {"by": "region", "threshold": 0.8}
    rows = pd.read_csv(io.StringIO(api.get(path).text))
    expected = (rows["probability_yes"] >= 0.8).groupby(rows["region"].fillna("-")).mean()
    for found in (
        api.ok("GET", f"{path}/evaluation", params=params),
        evaluate(api, plain, rows, **params),
    ):
        shares = {group["value"] or "-": group["share_flagged"] for group in found["groups"]}
        assert found["threshold"] == 0.8
        assert shares == pytest.approx(expected.to_dict(), abs=0.1)
        assert shares != pytest.approx(
            {
                g["value"] or "-": g["share_flagged"]
                for g in evaluate(api, plain, rows, by="region")["groups"]
            },
            abs=0.1,
        )
