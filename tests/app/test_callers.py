"""A name and an alias protect their callers."""

from itertools import count

import numpy as np
import pytest

from app.store import blobs, models
from tests.toys import as_csv, toy_csv

pytestmark = pytest.mark.slow

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}
NAMES = (f"called-{number}" for number in count())
COSTS = {"costs": {"false_positive": 1, "false_negative": 5}}
AMOUNT = {"target": "amount"}
QUANTILE = AMOUNT | {"loss": "quantile", "algorithm": "lightgbm", "params": {"n_estimators": 5}}


def table(seed, target, changes):
    rng, n_rows = np.random.default_rng(seed), 300
    x, z, noise = rng.normal(size=(3, n_rows))
    columns = {
        "x": x.round(3),
        "z": z.round(3),
        "plan": rng.choice(["Month-to-month", "One year", "Two year"], n_rows),
        "town": [f"town {int(k)}" for k in rng.exponential(15, n_rows)],
        "day": [f"{day}/03/2024" for day in rng.integers(10, 29, n_rows)],
        "y": np.where(x + noise > seed / 10, "yes", "no"),
        "amount": (20 + 2 * x + noise).round(2),
    }
    del columns["amount" if target == "y" else "y"]
    return as_csv(columns | {k: list(map(f, columns[k])) for k, f in changes.items()})


def move(api, old, new, **changes):
    """From a model to one of newer rows, whose cells are changed so."""
    name = next(NAMES)
    for seed, fields in enumerate((old, new)):
        content = table(seed, fields.get("target", "y"), changes if seed else {})
        api.train(content, **LINEAR | fields, name=name)
    api.ok("PUT", f"/v1/models/{name}:1/aliases/live")
    return f"/v1/models/{name}:2/aliases/live"


@pytest.mark.parametrize(
    ("old", "new", "changes", "cause"),
    [
        ({}, {"positive_class": "no"}, {}, "positive class 'no', not 'yes'"),
        ({"threshold": 0.3}, {"threshold": 0.31}, {}, "threshold 0.31, not 0.3"),
        (COSTS, {}, {}, "threshold 0.5, not 0.1667 (by costs"),
        (COSTS, {"costs": {"false_positive": 1, "false_negative": 6}}, {}, "and 6 for a false"),
        ({}, {"class_weight": "balanced"}, {}, "weighs classes alike"),
        ({"ignore_columns": ["z"]}, {}, {}, "may not send: 'z'"),
        ({}, {}, {"plan": "[{}]".format}, "categories of 'plan'"),
        ({}, {}, {"plan": lambda x: x.replace("One year", "12 months")}, "'plan': 'One year'."),
        ({}, {}, {"town": lambda x: x.replace("town", "city")}, "categories of 'town'"),
        ({}, {}, {"x": lambda x: round(x * 1000)}, "learned 'x' about"),
        ({}, {}, {"x": lambda x: f"{x}%"}, "numeric (%)"),
        ({}, {}, {"day": lambda x: f"03/{x[:2]}/2024"}, "(mdy), not as datetime (dmy)"),
        (AMOUNT, AMOUNT, {"amount": lambda x: x * 100}, "learned a target about"),
        (AMOUNT, AMOUNT, {"amount": lambda x: f"${x}"}, "answers in $"),
        (AMOUNT, AMOUNT | {"loss": "log"}, {}, "geometric mean"),
        (QUANTILE, QUANTILE | {"quantile": 0.9}, {}, "0.9 quantile, not the 0.5"),
    ],
)
def test_a_move_that_would_break_callers_needs_force(api, old, new, changes, cause):
    path = move(api, old, new, **changes)
    api.refused("PUT", path, 409, "incompatible_model", cause)
    assert [item["version"] for item in api.items(f"{path}/history")] == [1]
    moved = api.ok("PUT", f"{path}?force=true")
    assert cause in " ".join(moved["differences"]) and cause not in " ".join(moved["warnings"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, {"algorithm": "cart", "threshold": 0.5, "positive_class": "yes"}),
        (COSTS, {"costs": {"false_positive": 10, "false_negative": 50}}),
        (COSTS | {"class_weight": "balanced"},) * 2,
        (AMOUNT, AMOUNT | {"loss": "poisson"}),
    ],
)
def test_a_retrained_version_has_no_differences(api, old, new):
    assert api.ok("PUT", f"{move(api, old, new)}?strict=true")["differences"] == []


def test_only_strict_refuses_a_difference_that_breaks_no_caller(api):
    path = move(api, {"tune_threshold": True}, {"tune_threshold": True, "ignore_columns": ["z"]})
    api.refused("PUT", f"{path}?strict=true", 409, "incompatible_model", "does not use")
    assert "does not use the columns 'z'" in api.ok("PUT", path)["differences"][-1]


@pytest.mark.parametrize("other", [{"target": "colour"}, {"task": "regression"}])
def test_a_name_refuses_another_target_or_task(api, other):
    name, content = next(NAMES), toy_csv("multiclass", 100)
    api.train(content, **LINEAR, name=name)
    stranger = api.train(content, **LINEAR | other)
    job = {"dataset_id": stranger["dataset_id"], "target": "y", "name": name} | other
    file = api.get(f"/v1/models/{stranger['id']}/file").content
    refusal = 409, "incompatible_model", "predicts 'y' (multiclass)"
    for fields in ({}, {"kind": "tune"}, {"kind": "compare"}, {"settings_from": stranger["id"]}):
        api.refused("POST", "/v1/jobs", *refusal, json=job | fields)
    api.refused("POST", f"/v1/models?name={name}", *refusal, content=file)
    api.refused("POST", f"/v1/models/{stranger['id']}/versions", *refusal, json={"name": name})
    api.ok("DELETE", f"/v1/models/{name}", 204)
    assert api.ok("POST", f"/v1/models?name={name}", 201, content=file)["version"] == 2


@pytest.mark.parametrize("fields", [LINEAR, {"kind": "compare", "algorithms": ["linear"]}])
def test_a_job_fails_if_its_name_was_taken_while_it_waited(api, fields):
    name = next(NAMES)
    late = api.submit(toy_csv("regression", 100), **fields, name=name)
    api.train(toy_csv("binary", 100), **LINEAR, name=name)
    assert api.finish(late, "failed")["error"]["code"] == "incompatible_model"
    assert api.train(toy_csv("binary", 100), **LINEAR, name=name)["version"] == 2


def test_a_name_that_came_to_mix_targets_goes_on_with_each(api, monkeypatch):
    name, content = next(NAMES), toy_csv("binary", 100)
    with monkeypatch.context() as patch:  # as earlier releases let it
        patch.setattr(models, "check_name", lambda *_: None)
        for target in ("y", "b"):
            api.train(content, **LINEAR, name=name, target=target)
    third = api.train(content, **LINEAR, name=name)
    job = {"dataset_id": third["dataset_id"], "target": "noise", "name": name}
    api.refused("POST", "/v1/jobs", 409, "incompatible_model", json=job)
    api.ok("PUT", f"/v1/models/{name}:3/aliases/live")
    path = f"/v1/models/{name}:2/aliases/live"
    api.refused("PUT", path, 409, "incompatible_model", "predicts 'b', not 'y'")


def test_an_alias_may_leave_a_model_that_no_longer_loads(api, monkeypatch):
    path, read = move(api, {}, {}), blobs.read_blob
    damaged = models.get(api.services.database, path.split("/")[3].replace(":2", ":1")).blob_id
    monkeypatch.setattr(
        blobs, "read_blob", lambda db, key: b"" if key == damaged else read(db, key)
    )
    assert api.ok("PUT", path)["aliases"] == ["live"]
    api.refused("PUT", path.replace(":2", ":1"), 422, "invalid_model_file")
