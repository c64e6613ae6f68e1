"""From one version to the next: joins, held-out rows, settings, comparisons and aliases."""

import csv
import io

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import log_loss

from tests.toys import NARROW, TASKS, as_csv, json_rows, mixed_csv, toy_csv

pytestmark = pytest.mark.slow

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}
STUMP = LINEAR | {"algorithm": "cart", "params": {"max_depth": 1}}


def join(api, *contents, status=201, **fields):
    ids = [api.upload(content, name=f"part {i}")["id"] for i, content in enumerate(contents, 1)]
    return api.ok("POST", "/v1/datasets/join", status, json={"dataset_ids": ids} | fields)


def rows_of(api, dataset):
    return api.ok("GET", f"/v1/datasets/{dataset['id']}/rows?limit=10000")["rows"]


def test_a_join_has_the_rows_of_its_parts(api):
    parts = mixed_csv("regression", 200), mixed_csv("regression", 120, seed=1)
    joined = join(api, *parts, keep_all=True)
    assert rows_of(api, joined) == json_rows(parts[0]) + json_rows(parts[1])
    assert (joined["name"], joined["warnings"]) == ("part 1 (joined)", [])


def test_a_join_goes_by_names_and_a_model_of_it_reads_the_first_spellings(api):
    first = "day;share;size;zip;y\n" + "".join(
        f"{1 + i % 28:02}/03/2024;{i}%;{i},25;0{i % 3}1;{'NA' if i % 2 else 'EU'}\n"
        for i in range(40)
    )
    joined = join(api, first, "Y,zip,size,share,day\nEU,001,1234.5,7%,01/02/2024\n")
    assert rows_of(api, joined)[-2:] == [
        {"day": "2024-03-12", "share": 39, "size": 39.25, "zip": "001", "y": "NA"},
        {"day": "2024-02-01", "share": 7, "size": 1234.5, "zip": "001", "y": "EU"},
    ]
    request = {"dataset_id": joined["id"], "target": "y"} | LINEAR
    model_id = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))["model_id"]
    spelled = api.predict(model_id, "day;share;size;zip\n05/03/2024;12%;3,25;011\n")
    plain = api.predict(
        model_id, '{"rows":[{"day":"2024-03-05","share":12,"size":3.25,"zip":"011"}]}'
    )
    assert spelled == plain and not plain["warnings"]


def test_a_join_names_what_does_not_fit(api):
    wide, narrow = "a,b,y\n1,2,u\n3,4,v\n", "a,y\n5,u\n6,v\n"
    assert "'b' of 'part 1'" in join(api, wide, narrow, status=422)["detail"]
    shared = join(api, wide, narrow, columns="shared")
    assert [row["a"] for row in rows_of(api, shared)] == [1, 3, 5, 6]
    assert "'b' of 'part 1'" in shared["warnings"][0]
    refusal = join(api, narrow, "a,y\nlow,u\nhigh,v\n", status=422)["detail"]
    assert "In dataset 'part 2': Row 1, column 'a'" in refusal


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"params": NARROW | {"n_folds": 3}, "max_epochs": 2},
        LINEAR | {"text_columns": ["city"]},
        LINEAR
        | {"kind": "compare", "algorithm": None, "algorithms": ["linear", "cart"], "blend": True},
    ],
    ids=["one network", "folds", "text", "blend"],
)
def test_held_out_rows_give_the_cards_scores(api, fields):
    content = mixed_csv("binary")
    if "kind" in fields:
        job = api.finish(api.submit(content, **{k: v for k, v in fields.items() if v}))
        board = api.ok("GET", f"/v1/jobs/{job['id']}/leaderboard")["items"]
        [blend] = [item["model_id"] for item in board if item["algorithm"] == "blend"]
        model = api.ok("GET", f"/v1/models/{blend}")
    else:
        model = api.train(content, **fields)
    path = f"/v1/models/{model['id']}/held-out"
    for part in ("test", "validation"):
        rows = list(csv.DictReader(io.StringIO(api.get(path, params={"part": part}).text)))
        loss = log_loss(
            [r["y"] == "yes" for r in rows], [float(r["probability_yes"]) for r in rows]
        )
        assert loss == pytest.approx(model["metrics"][part]["log_loss"], rel=1e-4)
        assert all(row["id"] == f"r{int(row['row']) - 1}" for row in rows)
    found = api.ok("GET", f"{path}/evaluation")
    assert found["metrics"] == pytest.approx(model["metrics"]["test"], rel=1e-4)
    as_json = api.ok("GET", path, params={"format": "json", "limit": 7})["rows"]
    as_parquet = api.get(path, params={"format": "parquet", "limit": 7}).content
    assert len(as_json) == 7 and pq.read_table(io.BytesIO(as_parquet)).to_pylist() == as_json


def test_a_model_may_have_no_held_out_rows(api):
    def refused(model, *why):
        api.refused("GET", f"/v1/models/{model['id']}/held-out", *why)

    model = api.train(toy_csv("binary"), **LINEAR)
    file = api.get(f"/v1/models/{model['id']}/file").content
    refused(api.ok("POST", "/v1/models", 201, content=file), 422, "not_supported", "imported")
    api.ok("DELETE", f"/v1/datasets/{model['dataset_id']}", 204)
    refused(model, 404, "not_found", "was deleted")


def test_a_job_starts_from_an_earlier_models_settings(api):
    old = api.train(toy_csv("binary"), **STUMP, ignore_columns=["noise"], threshold=0.3, seed=4)
    request = {
        "dataset_id": api.upload(toy_csv("binary", seed=1))["id"],
        "settings_from": old["id"],
    }

    def config(**fields):
        return api.finish(api.ok("POST", "/v1/jobs", 202, json=request | fields))["config"]

    assert config() == (given := api.job({"id": old["job_id"]})["config"])
    assert config(params={"min_samples_leaf": 3}, seed=5) == given | {
        "params": {"max_depth": 1, "min_samples_leaf": 3},
        "seed": 5,
    }
    assert config(algorithm="linear", tune_threshold=True) == given | {
        "algorithm": "linear",
        "params": {},
        "threshold": None,
        "tune_threshold": True,
    }
    assert config(kind="compare", algorithms=["linear"])["ignore_columns"] == ["noise"]
    api.refused("POST", "/v1/jobs", 422, "invalid_request", "'sed'", json=request | {"sed": 1})
    api.ok("DELETE", f"/v1/jobs/{old['job_id']}", 204)
    assert config()["params"]["max_depth"] == 1


def test_retraining_does_not_flip_the_positive_class_or_the_task(api):
    def job(sizes, **fields):
        y = [label for label, size in sizes.items() for _ in range(size)]
        dataset = api.upload("x,y\n" + "".join(f"{i % 17}.5,{v}\n" for i, v in enumerate(y)))
        request = {"dataset_id": dataset["id"], "target": "y", "split_by": "random"} | LINEAR
        return api.finish(api.ok("POST", "/v1/jobs", 202, json=request | fields))

    first = job({"cat": 30, "dog": 70}, name="pets")
    later = [
        job({"cat": 52, "dog": 48}, name="pets"),
        job({"cat": 70, "dog": 30}, settings_from=first["model_id"]),
        job({"cat": 50, "dog": 50}, settings_from=first["model_id"], threshold=0.3),
        job({"cat": 70, "dog": 30}, name="pets"),
    ]
    assert [x["result"]["positive_class"] for x in (first, *later)] == ["cat"] * 4 + ["dog"]
    counts, even = job({0: 70, 1: 20, 2: 9, 3: 1}), {0: 50, 1: 20, 2: 20, 3: 10}
    assert job(even, settings_from=counts["model_id"])["task"] == counts["task"] == "regression"
    (found,) = api.predict(job(even)["model_id"], "x\n1.5\n")["predictions"]
    mean = sum(int(label) * chance for label, chance in found["probabilities"].items())
    assert found["expected_value"] == pytest.approx(mean)


def test_settings_come_from_an_imported_network(api, trained):
    file = api.get(f"/v1/models/{trained('binary')['id']}/file").content
    imported = api.ok("POST", "/v1/models", 201, content=file)
    request = {"dataset_id": api.upload(toy_csv("binary", 200))["id"], "max_epochs": 1}
    job = api.finish(
        api.ok("POST", "/v1/jobs", 202, json=request | {"settings_from": imported["id"]})
    )
    assert job["config"]["params"]["d_block"] == NARROW["d_block"]


@pytest.mark.parametrize("task", TASKS)
def test_a_comparison_gives_a_verdict(api, trained, task):
    good, poor = trained(task)["id"], api.train(toy_csv(task), **STUMP, ignore_columns=["b"])["id"]
    rows = toy_csv(task, 3000, seed=3)  # too large a body to be held in memory

    def compared(ref, other, **query):
        path = f"/v1/models/{ref}/evaluate"
        return api.ok("POST", path, content=rows, params={"against": other} | query)

    ahead, behind = compared(good, poor), compared(poor, good)
    found, metric = ahead["comparison"], "rmse" if task == "regression" else "log_loss"
    assert (found["metric"], found["verdict"], found["model_id"]) == (metric, "better", poor)
    assert found["difference"] == pytest.approx(
        ahead["metrics"][metric] - behind["metrics"][metric]
    )
    assert found["interval"][0] < found["difference"] < found["interval"][1] < 0
    assert sum(part["n_rows"] for part in found["per_prototype"]) == 3000
    assert "better" in {part["verdict"] for part in found["per_prototype"]}
    assert (behind["comparison"]["verdict"], behind["comparison"]["per_prototype"]) == (
        "worse",
        None,
    )
    assert compared(good, good)["comparison"]["verdict"] == "unclear"
    higher = compared(good, poor, metric="r2" if task == "regression" else "roc_auc")["comparison"]
    assert higher["verdict"] == "better" and higher["difference"] > 0


def test_equally_good_models_are_seldom_told_apart(api):
    rng = np.random.default_rng(0)

    def table(n_rows):
        u, v, noise = rng.normal(size=(3, n_rows))
        return {"u": u, "v": v, "y": u + v + noise}

    first = table(400)
    twins = first, first | {"u": first["v"], "v": first["u"]}
    ids = [
        api.train(as_csv(own), **LINEAR, ignore_columns=[name])["id"]
        for own, name in zip(twins, "vu", strict=True)
    ]
    path = f"/v1/models/{ids[0]}/evaluate?against={ids[1]}"
    found = [api.ok("POST", path, content=as_csv(table(100)))["comparison"] for _ in range(40)]
    assert sum(own["verdict"] != "unclear" for own in found) <= 5
    spread = np.std([own["difference"] for own in found])
    assert np.mean([np.diff(own["interval"]) for own in found]) == pytest.approx(
        4 * spread, rel=0.3
    )


def test_models_of_two_questions_are_not_compared(api, trained):
    path = f"/v1/models/{trained('binary')['id']}/evaluate"
    against = {"params": {"against": trained("regression")["id"]}, "content": toy_csv("binary")}
    api.refused("POST", path, 422, "not_supported", "cannot be compared", **against)
    api.refused("POST", f"{path}?metric=accuracy", 422, "invalid_request", "against", content="a")


def test_an_alias_refuses_and_remembers(api):
    one = api.train(toy_csv("binary"), **LINEAR, name="moved", ignore_columns=["noise"])
    two = api.train(toy_csv("binary"), **STUMP, name="moved", ignore_columns=["noise"])
    three = api.train(toy_csv("binary").replace(",yes", ",ja"), **LINEAR, name="moved")

    def path(version):
        return f"/v1/models/moved:{version}/aliases/live"

    assert api.ok("PUT", path(1))["differences"] == []
    assert api.ok("PUT", path(2), params={"strict": True})["differences"] == []
    api.refused("PUT", path(3), 409, "incompatible_model", "'noise'")
    both = {"params": {"force": True, "strict": True}}
    api.refused("PUT", path(3), 422, "invalid_request", "only one", **both)
    stale = {"params": {"if_model_id": one["id"]}}
    api.refused("PUT", path(3), 409, "conflict", "points to version 2", **stale)
    api.refused("DELETE", path(1), 409, "conflict", "points to version 2", **stale)
    assert api.ok("GET", "/v1/models/moved@live")["id"] == two["id"]

    moved = api.ok("PUT", path(3), params={"if_model_id": two["id"], "force": True})
    told = " ".join(moved["differences"])
    assert "gains 'ja' and loses 'yes'" in told
    assert moved["warnings"] == three["warnings"]
    api.ok("PUT", path(3))  # no move
    api.ok("DELETE", path(1), 204)
    api.ok("DELETE", f"/v1/models/{one['id']}", 204)
    moves = [(m["previous_version"], m["version"]) for m in api.items(f"{path(2)}/history")]
    assert moves == [(3, None), (2, 3), (1, 2), (None, 1)]


def test_a_model_takes_a_description_and_tags(api):
    model = api.train(toy_csv("binary"), **LINEAR)
    path = f"/v1/models/{model['id']}"
    assert (model["description"], model["tags"]) == (None, {})
    api.ok("PATCH", path, json={"description": "For <b>\0", "tags": {"a": "1", "b": "2"}})
    api.ok("PATCH", path, json={"tags": {"a": None, "c": ""}})
    too_many = {"tags": {str(i): "" for i in range(100)}}
    api.refused("PATCH", path, 422, "invalid_request", "100 tags", json=too_many)
    assert api.ok("GET", path) == model | {"description": "For <b>\0", "tags": {"b": "2", "c": ""}}


def test_a_refitted_model_keeps_the_answers_behind_its_scores(api):
    model = api.train(toy_csv("binary"), **LINEAR, refit=True)
    found = api.ok("GET", f"/v1/models/{model['id']}/held-out/evaluation")
    assert (model["metrics_of"], found["metrics"]) == (
        "model_before_refit",
        model["metrics"]["test"],
    )


@pytest.mark.parametrize(("ignored", "mean"), [([], 1.0), (["instance_weight"], 5.0)])
def test_an_arff_files_weights_count_unless_they_are_ignored(api, ignored, mean):
    head = "@relation r\n@attribute x numeric\n@attribute y numeric\n@data\n"
    rows = "".join(f"{i / 7:.3f},0,{{9}}\n{i / 7:.3f},10,{{1}}\n" for i in range(200))
    request = {"dataset_id": api.upload(head + rows)["id"], "target": "y", "task": "regression"}
    request |= LINEAR | {"ignore_columns": ignored}
    model_id = api.finish(api.ok("POST", "/v1/jobs", 202, json=request))["model_id"]
    [answer] = api.predict(model_id, '{"rows":[{"x":14}]}')["predictions"]
    assert answer["prediction"] == pytest.approx(mean, abs=0.3)
