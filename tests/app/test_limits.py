"""Large replies are the same as small ones, and each refusal names the limit that was passed."""

import gzip
import json
import zlib

import pytest

from app.api.schemas.insights import Explanations, WhatIf
from app.services.serving.neighbours import Neighbours
from tests.app.in_process import serving
from tests.ptarl_core.tables import packed
from tests.toys import json_rows, toy_csv

FEATURES = ["a", "b", "noise", "colour"]
TOY = toy_csv("multiclass", 200)
ROWS = json_rows(TOY)
LISTS = [[row[name] for name in FEATURES] for row in ROWS]
TENSOR = {"name": "x", "datatype": "BYTES", "shape": [200, 4], "data": LISTS}
GZIP = {"Content-Encoding": "gzip"}
REQUESTS = {
    "json": ("v1", "predict?coordinates=true&segment=true&keep=id", {"rows": ROWS}),
    "csv": ("v1", "predict?coordinates=true&segment=true&keep=id", {"rows": ROWS}),
    "mlflow": ("v1", "invocations", {"instances": LISTS}),
    "tensors": ("v2", "infer", {"inputs": [TENSOR]}),
    "binary": ("v2", "infer", {"inputs": [TENSOR], "parameters": {"binary_data_output": True}}),
    "explain": ("v1", "explain", {"rows": ROWS[:5]}),
    "what-if": ("v1", "what-if?column=a&keep=id", {"rows": ROWS[:5]}),
    "neighbours": ("v1", "neighbours?dataset_id=toy", {"rows": ROWS[:5]}),
}


@pytest.fixture(scope="module")
def model_file(api, trained):
    return api.get(f"/v1/models/{trained('multiclass')['id']}/file").content


@pytest.fixture(scope="module")
def plain(model_file, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("plain")) as api:
        yield stocked(api, model_file)


def stocked(api, model_file):
    api.ok("POST", "/v1/models?name=m", 201, content=model_file)
    api.upload(TOY, name="toy")
    return api


def ask(api, kind, pack=None, **headers):
    version, route, document = REQUESTS[kind]
    content = json.dumps(document).encode()
    headers |= {"Accept": "text/csv"} if kind == "csv" else {}
    return api.post(
        f"/{version}/models/m/{route}", content=(pack or bytes)(content), headers=headers
    )


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_reply_made_in_parts_and_sent_from_a_file_is_the_same(plain, monkeypatch, kind):
    whole = ask(plain, kind).raise_for_status()
    if schema := {"explain": Explanations, "what-if": WhatIf, "neighbours": Neighbours}.get(kind):
        assert schema(**whole.json()).model_dump_json() == whole.text
    monkeypatch.setattr("app.api.replies._IN_MEMORY", 100)
    monkeypatch.setattr("app.api.answers._CELLS_AT_ONCE", 30)
    monkeypatch.setattr("app.services.serving.predictions._MOST_FAST_OUTPUTS", 0)
    monkeypatch.setattr("ptarl_core.model.answers._CELLS_AT_ONCE", 300)
    parts = ask(plain, kind)
    assert parts.content == whole.content
    for name in ("Content-Length", "Content-Type", "Inference-Header-Content-Length"):
        assert parts.headers.get(name) == whole.headers.get(name)


@pytest.mark.parametrize("route", ["evaluate", "drift"])
def test_a_report_is_the_same_in_parts(plain, monkeypatch, route):
    whole = plain.ok("POST", f"/v1/models/m/{route}", content=TOY)
    monkeypatch.setattr("ptarl_core.model.answers._CELLS_AT_ONCE", 300)
    assert plain.ok("POST", f"/v1/models/m/{route}", content=TOY) == whole


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_packed_body_gets_the_same_answer(plain, kind):
    def in_two(data):
        return gzip.compress(data[:9]) + gzip.compress(data[9:] + b" " * 100_000)

    expected = ask(plain, kind).raise_for_status().content
    for pack in (gzip.compress, in_two):
        assert ask(plain, kind, pack, **GZIP).content == expected
    assert ask(plain, kind, zlib.compress, **{"Content-Encoding": "deflate"}).content == expected
    cut = ask(plain, kind, lambda data: gzip.compress(data)[:-9], **GZIP)
    assert cut.status_code == 422 and "cut short" in cut.text


def test_a_job_and_a_file_may_be_packed_too(plain):
    job = json.dumps({"dataset_id": "toy", "target": "y"}).encode()
    assert plain.ok("POST", "/v1/jobs", 202, content=gzip.compress(job), headers=GZIP)["task"]
    for content in (gzip.compress(TOY.encode()), TOY):
        reply = plain.ok("POST", "/v1/models/m/predict", content=content, headers=GZIP)
        assert reply == plain.predict("m", TOY)


def test_a_reply_over_the_limit_is_refused_with_a_remedy(model_file, tmp_path):
    with serving(tmp_path, max_reply_bytes=300) as api:
        stocked(api, model_file)
        for kind, (_, route, _) in REQUESTS.items():
            reply = ask(api, kind)
            assert reply.status_code == 413 and "max_reply_bytes" in reply.text
            is_insight = route.startswith(kind)
            assert ("fewer rows" if is_insight else "scoring job") in reply.text


def test_a_refusal_names_the_limit_that_was_passed(model_file, tmp_path):
    def rows(n, row=b"{}", end=b"]}"):
        """Left open, they show that the body was not parsed."""
        return b'{"rows": [%b' % b", ".join([row] * n) + end

    def refused(route, named, content, headers=None):
        reply = api.post(route, content=content, headers=headers)
        assert (reply.status_code, f"({named}" in reply.text) == (413, True), reply.text

    limits = {
        "max_predict_bytes": 10**6,
        "max_predict_rows": 20_000,
        "max_predict_cells": 90_000,
        "max_json_values": 50_000,
        "max_json_bytes": 1000,
        "max_page_bytes": 200,
    }
    with serving(tmp_path, **limits) as api:
        stocked(api, model_file)
        model, large = "/v1/models/m", b" " * 10**6
        refused(f"{model}/predict", "max_predict_bytes", gzip.compress(TOY.encode() + large))
        refused(f"{model}/predict", "max_predict_bytes", gzip.compress(rows(1) + large), GZIP)
        refused(f"{model}/explain", "max_predict_bytes", packed.workbook([packed.TEXT], 50, 1))
        refused("/v1/jobs", "max_json_bytes", gzip.compress(b"{}" + large[:2000]), GZIP)
        refused(f"{model}/predict", "max_predict_rows", rows(20_001, end=b""))
        refused(f"{model}/explain", "max_explain_rows", rows(20_001, end=b""))
        split = b'{"dataframe_split": {"data": [' + b"[1], " * 20_001
        refused(f"{model}/invocations", "max_predict_rows", split)
        tensor = b'{"inputs": [{"shape": [20001], "data": [' + b"1.0, " * 20_001
        refused("/v2/models/m/infer", "max_predict_rows", tensor)
        refused(f"{model}/predict", "max_json_values", rows(1, b'{"x": [%b' % (b"1," * 50_000)))
        refused(f"{model}/predict?keep=id", "max_predict_cells", rows(19_000))
        refused(f"{model}/neighbours?dataset_id=toy", "max_page_bytes", TOY)
        page = f"/v1/datasets/{api.items('/v1/datasets')[0]['id']}/rows"
        api.refused("GET", page, 413, "too_large", "max_page_bytes")
        assert len(api.ok("GET", f"{page}?limit=2")["rows"]) == 2
        assert api.ok("GET", f"{page}?offset=200") == {"rows": []}
