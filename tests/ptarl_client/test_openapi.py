"""Holds the client to the OpenAPI document: each method is called with every keyword it has."""

import copy
import inspect
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

import httpx
import pytest

from ptarl_client import Client, replies
from tests.ptarl_client.make_replies import PATH, SCHEMA_NAMES, openapi_document, replies_source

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
    "differences": [],
    "created_at": "x",
    "model_id": "x",
    "dataset_id": DATASET["id"],
    "parameters": {},
    "items": [{}],
    "next": "/?cursor=1",
}
JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", NoneType: "null"}


def keywords(method):
    """The type of each, also of those behind `**`."""
    found = {}
    for name, parameter in inspect.signature(method).parameters.items():
        is_many = parameter.kind == parameter.VAR_KEYWORD
        hint = parameter.annotation
        found |= get_type_hints(get_args(hint)[0]) if is_many else {name: hint}
    return found


def argument_sets(method):
    """All of them, and only those that it needs."""
    every = {name: ARGUMENTS.get(name, "x") for name in keywords(method)}
    parameters = inspect.signature(method).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and p.name in every]
    # With no limit it would follow `next` for ever. A target is needed but for `settings_from`.
    least = {name: every[name] for name in every.keys() & {*needed, "limit", "target"}}
    return [every, {name: value for name, value in every.items() if name != "version"}, least]


@pytest.fixture(scope="module")
def calls():
    """Each method, with the requests that it makes."""
    made = defaultdict(list)

    def answer(request):
        made[method].append(request)
        if request.url.path.endswith("/events"):
            return httpx.Response(200, text='event: job\ndata: {"status": "failed"}\n\n')
        status = "succeeded" if "wait" in request.url.params else "running"
        return httpx.Response(200, json=ANY_REPLY | {"status": status})

    with Client("http://127.0.0.1", "", transport=httpx.MockTransport(answer)) as client:
        for name, method in inspect.getmembers(client, inspect.ismethod):
            for arguments in [] if name[0] == "_" or name == "close" else argument_sets(method):
                if inspect.isgenerator(result := method(**arguments)):
                    list(result)
    return made


class Document:
    def __init__(self, document):
        self.schemas = document["components"]["schemas"]
        self.operations = {
            (method.upper(), re.sub(r"\{\w+\}", "[^/]+", template)): operation
            for template, operations in document["paths"].items()
            for method, operation in operations.items()
        }

    def operation(self, request):
        for (method, pattern), operation in self.operations.items():
            if method == request.method and re.fullmatch(pattern, request.url.path):
                return operation
        raise AssertionError(f"The service has no route for {request}.")

    def branches(self, schema):
        if "$ref" in schema:
            return self.branches(self.schemas[schema["$ref"].rpartition("/")[2]])
        inner = schema.get("anyOf") or schema.get("oneOf")
        return [leaf for one in inner for leaf in self.branches(one)] if inner else [schema]

    def forms(self, operation):
        """The objects that its body may be, unless it brings rows."""
        content = operation.get("requestBody", {}).get("content", {})
        found = self.branches(content.get("application/json", {}).get("schema", {}))
        return [form for form in found if form in self.schemas.values()]

    def fields(self, operation):
        """The schemas of each field, by its place and name."""
        found = defaultdict(list)
        for parameter in operation.get("parameters", []):
            if parameter["in"] == "query":
                found["query", parameter["name"]] += self.branches(parameter["schema"])
        for form in self.forms(operation):
            for name, schema in form["properties"].items():
                found["body", name] += self.branches(schema)
        return found

    def sent(self, request):
        body = json.loads(request.content) if self.forms(self.operation(request)) else {}
        return {("query", name) for name in request.url.params} | {("body", name) for name in body}

    def types(self, schemas):
        found = set()
        for schema in schemas:
            items = self.types(self.branches(schema["items"])) if "items" in schema else ()
            found |= {f"array of {item}" for item in items} or {schema.get("type")}
        return found


def branches(hint):
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]


def types(hint):
    """As JSON has them. A reply that is given as an argument stands for its id."""
    found = set()
    for one in branches(hint):
        origin = get_origin(one) or one
        if origin is Literal or is_typeddict(one):
            found.add("string")
        elif origin in JSON_TYPES:
            found.add(JSON_TYPES[origin])
        elif issubclass(origin, Mapping):
            found.add("object")
        elif issubclass(origin, Iterable):
            found |= {f"array of {item}" for item in types(get_args(one)[0])}
    return found


def keyword_faults(document, method, request):
    fields, hints = document.fields(document.operation(request)), keywords(method)
    for place, name in document.sent(request) & fields.keys():
        if name not in hints:
            continue
        schemas = fields[place, name]
        ours, theirs = types(hints[name]), document.types(schemas)
        if place == "query":  # None is left out, one item is a list of one, and anything is text
            ours, theirs = ({t.removeprefix("array of ") for t in side} for side in (ours, theirs))
            if "string" in ours & theirs:
                ours = theirs
        if ours - {"null"} != theirs - {"null"}:
            yield f"{method.__name__}({name}=) takes {ours}, and the service {theirs}"
        offered = {
            v for one in branches(hints[name]) if get_origin(one) is Literal for v in get_args(one)
        }
        allowed = {v for s in schemas for v in s.get("enum", [s["const"]] if "const" in s else [])}
        if name == "kind":
            allowed -= {"import"}  # which takes no rows, and has a method of its own
        if offered and offered != allowed and not (name == "format" and offered < allowed):
            yield f"{method.__name__}({name}=) offers {offered}, and the service {allowed}"


def required_faults(document, method, request):
    operation, sent = document.operation(request), document.sent(request)
    for parameter in operation.get("parameters", []):
        place, name = parameter["in"], parameter["name"]
        if place == "query" and parameter["required"] and (place, name) not in sent:
            yield f"{method.__name__} may leave out {name}"
    needs = [{("body", name) for name in f.get("required", [])} for f in document.forms(operation)]
    if needs and not any(need <= sent for need in needs):
        yield f"{method.__name__} may leave out a field of its body"


def reply_faults(document, method, requests):
    hint = inspect.signature(method).return_annotation
    promised = get_args(hint)[0] if get_origin(hint) is list else hint
    if not is_typeddict(promised):
        return
    given = []
    for request in requests:
        for status, reply in document.operation(request)["responses"].items():
            schema = reply.get("content", {}).get("application/json", {}).get("schema", {})
            if status.startswith("2") and promised is hint:
                given.append(schema)
            elif status.startswith("2"):
                (whole,) = document.branches(schema)
                given += [field.get("items") for field in whole.get("properties", {}).values()]
    if {"$ref": f"#/components/schemas/{SCHEMA_NAMES[promised.__name__]}"} not in given:
        yield f"{method.__name__} does not get a {promised.__name__}"


def faults(source, calls):
    document, sent = Document(source), defaultdict(set)
    for method, requests in calls.items():
        yield from reply_faults(document, method, requests)
        for request in requests:
            operation = document.operation(request)
            sent[operation["operationId"]] |= document.sent(request)
            yield from keyword_faults(document, method, request)
            yield from required_faults(document, method, request)
            taken = {parameter["name"].lower() for parameter in operation.get("parameters", [])}
            if ("idempotency-key" in taken) != ("idempotency-key" in request.headers):
                yield f"{method.__name__} and its route differ on the idempotency key"
    for operation in document.operations.values():
        name, fields = operation["operationId"], document.fields(operation).keys()
        if name not in sent:
            yield f"no method calls {name}"
        yield from (f"{name} is never sent {field}" for field in fields - sent[name])
        yield from (f"{name} does not take {field}" for field in sent[name] - fields)


def test_its_methods_match_the_routes(calls):
    found = sorted({*faults(openapi_document(), calls)})
    assert not found, "\n".join(found)


def test_its_reply_types_are_current():
    assert PATH.read_text() == replies_source(openapi_document()), "Run `make replies`."


@pytest.mark.parametrize(
    ("schema", "change", "fault"),
    [
        ("MonitorRequest", lambda s: s["properties"].pop("id_column"), "does not take"),
        ("MonitorRequest", lambda s: s["properties"].update(new={}), "is never sent"),
        ("MonitorRequest", lambda s: s.update(required=["id_column"]), "may leave out"),
        ("NewVersion", lambda s: s["properties"]["name"].update(type="integer"), "(name=) takes"),
        ("JoinRequest", lambda s: s["properties"]["columns"]["enum"].pop(), "(columns=) offers"),
    ],
)
def test_a_changed_request_is_noticed(calls, schema, change, fault):
    document = copy.deepcopy(openapi_document())
    change(document["components"]["schemas"][schema])
    assert any(fault in found for found in faults(document, calls))


def test_reply_types_have_the_documents_types_and_required_fields():
    assert get_type_hints(replies.Candidate)["job_deleted"] is bool
    assert get_type_hints(replies.Job)["progress"] == replies.Epoch | None
    assert get_type_hints(replies.Dataset)["columns"] == list[dict[str, Any]]
    assert replies.Prediction.__optional_keys__ >= {"interval", "segment", "keep"}
    assert replies.AliasedModel.__required_keys__ >= {"id", "differences"}
