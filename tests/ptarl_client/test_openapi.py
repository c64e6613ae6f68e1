"""Holds the client to the OpenAPI document: each method is called with every keyword it has."""

import inspect
import io
import re
from collections import defaultdict
from typing import get_args, get_type_hints, is_typeddict

import httpx
import pytest

from ptarl_client import Client, options, replies
from tests.app.in_process import serving

DATASET = {"id": "ds_" + "0" * 20, "n_rows": 1}
ARGUMENTS = {
    "data": [{"a": 1}],
    "rows": [{"a": 1}],
    "file": b"x",
    "dataset": DATASET,
    "datasets": [DATASET],
    "destination": io.BytesIO(),
    "read": {},
    "request": {},
    "limit": 2,
    "timeout_s": 60,
}
ANY_REPLY = DATASET | {
    **{name: [] for name in ("rows", "warnings", "predictions", "prototypes", "rules")},
    "model_id": "x",
    "parameters": {},
    "items": [{}],
    "next": "/?cursor=1",
}
REPLIES = {  # those that the document calls otherwise
    "Candidate": "Entry",
    "Comparison": "ModelComparison",
    "Drift": "DriftReport",
    "Epoch": "EpochRecord",
    "Evaluation": "EvaluationReport",
    "HeldOut": "HeldOutRows",
    "LabelCounts": "Labelled",
    "VersionSection": "Version",
    "WindowSection": "Window",
}


@pytest.fixture(scope="module")
def document(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("openapi")) as api:
        return api.ok("GET", "/openapi.json")


def calls(method):
    """Its arguments: all of them, and only those that it needs."""
    every, needed = {}, {}
    for name, parameter in inspect.signature(method).parameters.items():
        if parameter.kind == parameter.VAR_KEYWORD:
            every |= dict.fromkeys(get_type_hints(get_args(parameter.annotation)[0]), "x")
            continue
        every[name] = ARGUMENTS.get(name, "x")
        if parameter.default is parameter.empty:
            needed[name] = every[name]
    without_version = {name: value for name, value in every.items() if name != "version"}
    return [every, without_version] + [needed] * ("limit" not in every)


@pytest.fixture(scope="module")
def requests():
    made = []

    def answer(request):
        made.append(request)
        if request.url.path.endswith("/events"):
            return httpx.Response(200, text='event: job\ndata: {"status": "failed"}\n\n')
        status = "succeeded" if "wait" in request.url.params else "running"
        return httpx.Response(200, json=ANY_REPLY | {"status": status})

    with Client("http://127.0.0.1", "", transport=httpx.MockTransport(answer)) as client:
        for name, method in inspect.getmembers(client, inspect.ismethod):
            for arguments in [] if name[0] == "_" or name == "close" else calls(method):
                if inspect.isgenerator(result := method(**arguments)):
                    list(result)
    return made


def operation_of(request, document):
    for template, operations in document["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", template)
        if request.method.lower() in operations and re.fullmatch(pattern, request.url.path):
            return request.method.lower(), template
    return request.method.lower(), request.url.path


def documented(document, place):
    return {
        (method, template): {p["name"] for p in own.get("parameters", []) if p["in"] == place}
        for template, operations in document["paths"].items()
        for method, own in operations.items()
    }


def fields(document, *names):
    schemas = document["components"]["schemas"]
    return {field for name in names for field in schemas[name]["properties"]}


def test_it_calls_every_route_with_every_query_parameter_and_no_other(document, requests):
    sent = defaultdict(set)
    for request in requests:
        sent[operation_of(request, document)] |= {*request.url.params}
    assert sent == documented(document, "query")


def test_it_sends_an_idempotency_key_wherever_one_is_taken(document, requests):
    headers = documented(document, "header")
    for request in requests:
        is_taken = "idempotency-key" in headers[operation_of(request, document)]
        assert ("idempotency-key" in request.headers) == is_taken, request


def test_its_keywords_are_the_fields_of_the_requests(document):
    jobs = [f"{kind}Request" for kind in ("Train", "Compare", "Tune", "Score", "Retrain")]
    for keywords, arguments, schemas in [
        (options.JobFields, {"dataset_id", "target"}, jobs),
        (options.RereadOptions, {"name"}, ["RereadRequest"]),
        (options.ModelChanges, set(), ["ModelChanges"]),
        (options.MonitorSettings, set(), ["MonitorRequest"]),
    ]:
        assert {*get_type_hints(keywords), *arguments} == fields(document, *schemas)


def test_its_replies_promise_no_field_that_the_service_lacks(document):
    kinds = dict(inspect.getmembers(replies, is_typeddict))
    del kinds["Event"]  # a server-sent event has no schema
    for name, kind in kinds.items():
        assert {*get_type_hints(kind)} <= fields(document, REPLIES.get(name, name)), name
