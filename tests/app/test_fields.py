"""No route passes over a field, or bends one. The routes come from the OpenAPI document."""

import re

import pytest

from app.api.application import create_app
from app.services.container import Services
from app.settings import Settings
from tests.toys import json_rows, toy_csv

DOCUMENT = create_app(Services(Settings())).openapi()
OPERATIONS = [
    pytest.param(method, re.sub(r"{\w+}", "1", path), operation, id=f"{method} {path}")
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
]
ROW = json_rows(toy_csv("binary"))[0]
WRONG = {"integer": [True, "1"], "number": [True, "0.5"], "boolean": [1, "true"]}


def branches(schema):
    if "$ref" in schema:
        return branches(DOCUMENT["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    options = schema.get("anyOf") or schema.get("oneOf")
    return [branch for option in options for branch in branches(option)] if options else [schema]


def types(schema):
    return {branch.get("type") for branch in branches(schema)} - {"null"}


def content(operation):
    return operation.get("requestBody", {}).get("content", {})


def refusal(reply):
    assert reply.status_code == 422, reply.text
    return reply.json().get("detail") or reply.json()["error"]


@pytest.fixture(scope="module")
def model(api):
    model = api.train(
        toy_csv("binary", 100), name="fields", algorithm="linear", params={}, max_epochs=None
    )
    api.predict("fields", toy_csv("binary", 1))  # loads it, as the fast path needs
    return model


@pytest.mark.parametrize(("method", "path", "operation"), OPERATIONS)
def test_an_unknown_or_repeated_query_field_is_refused(api, method, path, operation):
    assert "Unknown field or option 'nope'" in refusal(api.request(method, f"{path}?nope="))
    for field in operation.get("parameters", []):
        if field["in"] == "query":
            reply = api.request(method, path, params=[(field["name"], "1")] * 2)
            assert ("more than once" in reply.text) == ("array" not in types(field["schema"]))


@pytest.mark.parametrize(("method", "path", "operation"), OPERATIONS)
def test_an_unknown_body_field_is_refused(api, model, method, path, operation):
    path = path.replace("/models/1", "/models/fields")
    if not content(operation):
        assert "takes no body" in refusal(api.request(method, path, json={"nope": 1}))
        assert "takes no body" in refusal(api.request(method, path, content=iter([b"nope"])))
    elif "multipart/form-data" in content(operation):
        query = {"column": "a"} if path.endswith("what-if") else {}
        form = {"files": {"file": toy_csv("binary", 2)}, "data": {"nope": "1"}}
        assert "'nope'" in refusal(api.request(method, path, params=query, **form))
    elif list(content(operation)) == ["application/json"]:
        assert "'nope'" in refusal(api.request(method, path, json={"nope": 1}))
        twice = '{"name": "a", "name": "b"}'
        assert "more than once" in refusal(api.request(method, path, content=twice))


@pytest.mark.parametrize(
    ("method", "path", "operation"),
    [item for item in OPERATIONS if list(content(item.values[2])) == ["application/json"]],
)
def test_a_value_of_another_type_is_refused(api, method, path, operation):
    for schema in branches(content(operation)["application/json"]["schema"]):
        fields = schema.get("properties", {})
        kind = {"kind": fields["kind"]["const"]} if "const" in fields.get("kind", {}) else {}
        for name, field in fields.items():
            for value in WRONG.get("".join(map(str, types(field))), []):
                assert f"{name}" in refusal(api.request(method, path, json=kind | {name: value}))


@pytest.mark.parametrize(
    "fields",
    [
        {"params": {"max_depth": True}},
        {"settings_from": "fields", "kind": "compare", "params": {"cart": {"max_depth": True}}},
        {"costs": {"false_positive": True, "false_negative": 2}},
        {"settings_from": "fields", "seed": True},
        {"settings_from": "fields", "params": {"max_depth": "3"}},
    ],
)
def test_nor_is_one_bent_deeper_in_a_job(api, model, fields):
    job = {"dataset_id": model["dataset_id"], "target": "y"}
    job |= {} if "settings_from" in fields else {"algorithm": "cart"}
    assert "should be a valid" in refusal(api.post("/v1/jobs", json=job | fields))


def test_a_whole_number_may_have_a_point_and_an_empty_body_is_none(api, model):
    job = {"dataset_id": model["dataset_id"], "target": "y", "algorithm": "cart", "seed": 2.0}
    job = api.ok("POST", "/v1/jobs", 202, json=job | {"params": {"max_depth": 3.0}})
    assert api.ok("POST", f"/v1/jobs/{job['id']}/cancel", json={})["config"]["seed"] == 2
    assert api.get("/?from=a-link").status_code == 200


def test_a_form_repeats_only_a_list(api):
    def upload(query="", **data):
        return api.post(f"/v1/datasets{query}", files={"file": "a,b\n1,x\n2,y\n3,z\n"}, data=data)

    assert "more than once" in refusal(upload(name=["a", "b"]))
    assert "more than once" in refusal(upload("?name=a", name="b"))
    dataset = upload("?missing_values=x&name=a", missing_values=["y", "1"]).json()
    assert (dataset["name"], [c["n_missing"] for c in dataset["columns"]]) == ("a", [1, 2])


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("predict?treshold=0.1", {"rows": [ROW]}),
        ("predict?threshold=0.1&threshold=0.9", {"rows": [ROW]}),
        ("predict", {"rows": [ROW], "threshold": 0.1}),
        ("invocations?threshold=0.1", {"dataframe_records": [ROW]}),
    ],
)
def test_the_fast_path_refuses_alike(api, model, path, body):
    assert "reshold" in refusal(api.post(f"/v1/models/fields/{path}", json=body))
