"""The API's other promises: refusals, pages, names, files, and the forms of an answer."""

import csv
import io
import json

import numpy as np
import pytest
from torch import nn

from ptarl_core import PTaRLRegressor, load_model
from tests.toys import toy_csv

TOY = toy_csv("regression", 100)
ROW = {"a": 0.5, "b": -1, "noise": 0, "colour": "red"}


@pytest.fixture(scope="module")
def model(api):
    return api.train(TOY)


@pytest.mark.parametrize(
    ("content", "status", "code", "cause"),
    [
        (b"", 422, "unreadable_table", "empty"),
        (b"a,b\n", 422, "unreadable_table", "no rows"),
        (bytes(range(256)) * 4, 422, "unreadable_table", "binary"),
        (b'a,b\n1,"x\n2,y\n', 422, "unreadable_table", "Line 2 has an unclosed quote"),
        (b"a,b\n" + b"1,2\n" * 1_300_000, 413, "too_large", "max_upload_bytes"),
    ],
    ids=range(5),
)
def test_a_bad_upload_is_refused_and_leaves_nothing(api, content, status, code, cause):
    before = api.ok("GET", "/v1/datasets")
    api.refused("POST", "/v1/datasets", status, code, cause, content=content)
    api.refused("POST", "/v1/datasets", status, code, cause, content=iter([content]))
    api.refused("POST", "/v1/datasets", status, code, cause, files={"file": content})
    assert api.ok("GET", "/v1/datasets") == before


def test_upload_options_go_in_the_query_or_the_form(api):
    files, form = (
        {"file": b"1~x\n2~y\n"},
        {"delimiter": "~", "column_names": ["n", "t"], "missing_values": "x"},
    )
    for sent in ({"data": form}, {"params": form}):
        dataset = api.ok("POST", "/v1/datasets", 201, files=files, **sent)
        assert api.ok("GET", f"/v1/datasets/{dataset['id']}/rows")["rows"][0] == {"n": 1, "t": None}
    for sent in ({"data": {"sep": "~"}}, {"params": {"sep": "~"}}):
        api.refused("POST", "/v1/datasets", 422, "invalid_request", "'sep'", files=files, **sent)
    api.refused("POST", "/v1/datasets", 422, "invalid_request", "named `file`", files={"csv": b"a"})


@pytest.mark.parametrize(
    ("content", "fields", "status", "code", "cause"),
    [
        (TOY, {"target": "Y"}, 422, "invalid_config", "Did you mean 'y'"),
        (TOY, {"epochs": 3}, 422, "invalid_request", "'epochs'"),
        (TOY, {"kind": "dream"}, 422, "invalid_request", "kind"),
        (TOY, {"backbone": "cnn"}, 422, "invalid_request", "'cnn' is unknown"),
        (TOY, {"backbone": "custom"}, 422, "invalid_request", "only ptarl_core"),
        (TOY, {"params": {"d_block": 10**9}}, 422, "invalid_request", "params.d_block"),
        (TOY, {"time_limit_s": float("nan")}, 422, "invalid_request", "time_limit_s"),
        (TOY, {"name": "a:1"}, 422, "invalid_request", "name"),
        (TOY, {"name": "mdl_" + "0" * 20}, 422, "invalid_request", "look like an id"),
        (TOY, {"column_types": {"colour": "numeric"}}, 422, "invalid_config", "cannot be numeric"),
        (TOY, {"tune_threshold": True}, 422, "invalid_config", "binary"),
        (TOY, {"dataset_id": "no\0such"}, 404, "not_found", "no dataset"),
        (toy_csv("binary", 5), {}, 422, "invalid_config", "Too few rows"),
        (
            toy_csv("binary", 30).replace(",no\n", ",yes\n"),
            {},
            422,
            "invalid_config",
            "only one value",
        ),
    ],
    ids=range(14),
)
def test_what_can_be_seen_at_submission_is_refused_there(api, content, fields, status, code, cause):
    request = {"dataset_id": api.upload(content)["id"], "target": "y"} | fields
    before = api.ok("GET", "/v1/jobs")
    api.refused("POST", "/v1/jobs", status, code, cause, content=json.dumps(request))
    assert api.ok("GET", "/v1/jobs") == before


@pytest.mark.parametrize("body", [b"{", b"\xff\xfe\xfd", b"[" * 100_000, b"[]", b""], ids=range(5))
def test_a_body_that_is_no_request_is_refused(api, model, body):
    for path in ("/v1/jobs", f"/v1/models/{model['id']}/predict"):
        headers = {"Content-Type": "application/json"}
        api.refused("POST", path, 422, "invalid_request", "body", content=body, headers=headers)


def test_unknown_things_are_problems_too(api):
    for path in (
        "/v1/nothing",
        "/v1/jobs/job_0",
        "/v1/jobs/x/events",
        "/v1/models/a%00b",
        "/v1/models/x:1",
    ):
        api.refused("GET", path, 404, "not_found")
    api.refused("PUT", "/v1/jobs", 405, "method_not_allowed")


def test_bad_rows_are_refused(api, model):
    path = f"/v1/models/{model['id']}/predict"
    api.refused(
        "POST", path, 422, "invalid_rows", "lacks the feature 'b'", json={"rows": [{"a": 1}]}
    )
    rows = {"rows": [ROW, ROW | {"a": "tall"}]}
    api.refused("POST", path, 422, "invalid_rows", "Row 2, column 'a'", json=rows)
    api.refused("POST", path, 413, "too_large", "max_predict_rows", json={"rows": [ROW] * 2001})


def test_odd_rows_get_finite_answers_with_warnings(api, model):
    rows = [ROW | {"b": None, "colour": "mauve"}, ROW | {"a": 1e300}, dict.fromkeys(ROW)]
    reply = api.predict(model["id"], json.dumps({"rows": rows}), interval=0.9)
    for answer in reply["predictions"]:
        assert answer["interval"]["lower"] < answer["prediction"] < answer["interval"]["upper"]
    for told in ("'mauve'", "'b' is missing", "'a' is outside the training range"):
        assert told in " ".join(reply["warnings"])


def test_users_text_stays_text(api):
    labels = ["=cmd|' /C calc'!A0", "-1"]
    lines = [f"{i % 2}.{i},a\0b{i % 3},{labels[i % 2]}" for i in range(30)]
    content = "\n".join(["x,<b>\u2028c,y", *lines]).replace("\0", "\x1b")
    model = api.train(content, max_epochs=40)
    assert set(model["classes"]) == set(labels)
    rows = [{"x": x, "<b>\u2028c": "new\r\nSet-Cookie: é", "@id": "+SUM(A1)"} for x in (0.1, 1.1)]
    path = f"/v1/models/{model['id']}/predict?keep=@id"
    reply = api.post(path, json={"rows": rows}, headers={"Accept": "text/csv"})
    header, *cells = csv.reader(io.StringIO(reply.text))
    assert header[0] == "'@id"
    assert [row[:2] for row in cells] == [["'+SUM(A1)", "'" + labels[0]], ["'+SUM(A1)", "-1"]]
    assert "Set-Cookie" in json.loads(reply.headers["PTaRL-Warnings"])[0]
    assert "set-cookie" not in reply.headers
    assert api.upload('{"a\\u0000b": "c\\u0000d"}', name="x\0y")["columns"][0]["name"] == "a\0b"


def test_lists_are_paged_newest_first(api):
    made = [api.upload(f"a,b\n{i},2\n")["id"] for i in range(5)]
    first = api.ok("GET", "/v1/datasets?limit=3")
    second = api.ok("GET", first["next"])
    assert [item["id"] for item in first["items"] + second["items"]][:5] == made[::-1]
    assert api.ok("GET", "/v1/datasets?limit=1000")["next"] is None


def test_versions_and_aliases(api, model):
    data = api.get(f"/v1/models/{model['id']}/file").content

    def add_version():
        return api.ok("POST", "/v1/models?name=price", 201, content=data)

    def serves(ref):
        return api.predict(ref, json.dumps({"rows": [ROW]}))["model_id"]

    first, second = api.train(TOY, name="price"), add_version()
    assert (first["version"], second["version"]) == (1, 2)
    assert (serves("price"), serves("price:1")) == (second["id"], first["id"])
    for version in (second, first):
        path = f"/v1/models/price:{version['version']}/aliases/production"
        assert api.ok("PUT", path)["aliases"] == ["production"]
        assert serves("price@production") == version["id"]
    api.refused("DELETE", "/v1/models/price:1", 409, "conflict", "price@production")
    api.ok("DELETE", "/v1/models/price:2", 204)
    api.refused(
        "POST", f"/v1/models/{second['id']}/predict", 404, "not_found", json={"rows": [ROW]}
    )
    assert add_version()["version"] == 3
    api.ok("DELETE", "/v1/models/price/aliases/production", 204)
    api.refused("GET", "/v1/models/price@production", 404, "not_found")


@pytest.mark.filterwarnings("ignore::ptarl_core.PTaRLWarning")
def test_the_library_and_the_service_share_one_model_file(api, model, tmp_path):
    path, row = tmp_path / "model.ptarl", json.dumps({"rows": [ROW]})
    path.write_bytes(api.get(f"/v1/models/{model['id']}/file").content)
    served = api.predict(model["id"], row)["predictions"][0]["prediction"]
    assert load_model(path).predict([["r0", *ROW.values()]])[0] == pytest.approx(served)

    X = np.random.default_rng(0).normal(size=(30, 2))
    fitted = PTaRLRegressor(recipe="paper", max_epochs=2, progress=False).fit(X, X[:, 0])
    fitted.save(path)
    imported = api.ok("POST", "/v1/models", 201, files={"file": path.read_bytes()})
    answers = api.predict(imported["id"], "column_1,column_2\n0.5,1\n")["predictions"]
    assert answers[0]["prediction"] == pytest.approx(fitted.predict([[0.5, 1]])[0], abs=1e-6)

    fitted.set_params(backbone=nn.Linear(2, 4)).fit(X, X[:, 0]).save(path)
    api.refused(
        "POST",
        "/v1/models",
        422,
        "invalid_model_file",
        "custom backbone",
        content=path.read_bytes(),
    )
    api.refused("POST", "/v1/models", 422, "invalid_model_file", content=TOY)


def test_figures_and_the_plain_backbone(api, model):
    figures = api.ok("GET", f"/v1/models/{model['id']}/figures")
    assert np.shape(figures["prototype_cosines"]) == (model["n_prototypes"],) * 2
    assert (
        sum(row["n_rows"] for row in figures["mean_coordinates"])
        == len(figures["map"]["after"])
        == 20
    )

    plain = api.train(TOY, algorithm="backbone")
    assert plain["metrics"] == model["phase1_metrics"]
    assert api.predict(plain["id"], TOY)["predictions"][0]["coordinates"] is None
    api.refused("GET", f"/v1/models/{plain['id']}/prototypes", 422, "not_supported")
    api.refused(
        "POST",
        f"/v1/models/{plain['id']}/predict?coordinates=true",
        422,
        "not_supported",
        content=TOY,
    )
