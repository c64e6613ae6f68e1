"""Plain JSON rows are answered ahead of FastAPI, and as their route would answer them."""

import pytest

from app.api.bodies import json as json_bodies
from app.api.bodies.rows import RowsBody
from tests.toys import json_rows, toy_csv

ROW = json_rows(toy_csv("regression"))[0]
TENSORS = [
    {"name": k, "shape": [1], "datatype": "BYTES" if isinstance(x, str) else "FP64", "data": [x]}
    for k, x in ROW.items()
]


@pytest.fixture
def routed(api, trained, monkeypatch):
    """Grows by one with each request that reaches a route."""
    api.predict(trained("regression")["name"], toy_csv("regression", 1))  # loads it
    calls, predict = [], RowsBody.predict
    monkeypatch.setattr(RowsBody, "predict", lambda *given: calls.append(1) or predict(*given))
    return calls


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/models/toy-regression/predict?coordinates=true&interval=0.8", {"rows": [ROW]}),
        ("/v1/models/toy-regression/invocations", {"dataframe_records": [ROW]}),
        ("/v2/models/toy-regression/infer", {"inputs": TENSORS}),
    ],
)
def test_plain_rows_never_reach_a_route_and_get_its_answer(api, routed, path, body):
    fast = api.ok("POST", path, json=body)
    assert not routed
    assert api.ok("POST", path, json=body, headers={"Content-Encoding": "identity"}) == fast
    assert len(routed) == 1


@pytest.mark.parametrize("cells", [{"colour": "mauve"}, {"b": 1e9}, {"b": None}, {"a": "1.5"}])
def test_a_warning_and_keep_need_no_route_and_are_as_the_long_ways(api, routed, cells):
    path, body = "/v1/models/toy-regression/predict?keep=id,b&keep=y", {"rows": [ROW, ROW | cells]}
    fast = api.ok("POST", path, json=body)
    assert not routed
    assert fast["predictions"][0]["keep"] == {name: ROW[name] for name in ("id", "b", "y")}
    assert bool(fast["warnings"]) == ("a" not in cells)
    assert api.ok("POST", f"{path}&decimal=.", json=body) == fast


def test_rows_that_need_their_route_are_parsed_once(api, routed, monkeypatch):
    calls, parse = [], json_bodies.from_json
    monkeypatch.setattr(json_bodies, "from_json", lambda body: calls.append(1) or parse(body))
    api.ok("POST", "/v1/models/toy-regression/predict", json={"rows": [ROW | {"a": "1,5"}]})
    assert (len(routed), len(calls)) == (1, 1)
