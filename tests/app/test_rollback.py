"""An alias goes back through its history."""

import pytest

from tests.toys import toy_csv

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}


@pytest.fixture(scope="module")
def model(api):
    return api.train(toy_csv("binary", 60), **LINEAR)


@pytest.mark.parametrize(
    ("number", "steps", "way_back"),
    [
        (0, "1", []),
        (1, "1 2 3", [2, 1]),
        (2, "1 2 back 3", [1]),
        (3, "1 2 back 2 3", [2, 1]),
        (4, "1 2 1 2", [1]),
        (5, "1 2 3 1", [3, 2]),
        (6, "1 2 3 4 -3 -1", [2]),
        (7, "1 2 unset 3", [2, 1]),
    ],
)
def test_each_rollback_goes_further_back(api, model, number, steps, way_back):
    name = f"/v1/models/back-{number}"
    for _ in range(4):
        api.ok("POST", f"/v1/models/{model['id']}/versions", 201, json={"name": f"back-{number}"})
    for step in steps.split():
        if step == "back":
            api.ok("POST", f"{name}/aliases/live/rollback")
        elif step == "unset":
            api.ok("DELETE", f"{name}/aliases/live", 204)
        elif step.startswith("-"):
            api.ok("DELETE", f"{name}:{step[1:]}", 204)
        else:
            api.ok("PUT", f"{name}:{step}/aliases/live")
    for version in way_back:
        assert api.ok("POST", f"{name}/aliases/live/rollback")["version"] == version
        assert api.ok("GET", f"{name}@live")["version"] == version
    api.refused("POST", f"{name}/aliases/live/rollback", 409, "conflict", "no earlier version")


def test_a_rollback_tells_the_differences_and_is_recorded(api):
    one = api.train(toy_csv("binary", 60), **LINEAR, name="undone")
    two = api.train(toy_csv("binary", 60), **LINEAR, name="undone", ignore_columns=["b"])
    path = "/v1/models/undone/aliases/live"
    api.refused("POST", f"{path}/rollback", 404, "not_found", "no alias")
    api.ok("PUT", "/v1/models/undone:1/aliases/live")
    api.ok("PUT", path, params={"reason": "Leaner.\0\n"})
    stale = {"params": {"if_model_id": one["id"]}}
    api.refused("POST", f"{path}/rollback", 409, "conflict", "points to version 2", **stale)
    back = api.ok("POST", f"{path}/rollback", params={"if_model_id": two["id"], "reason": "Poor."})
    assert (back["id"], back["aliases"]) == (one["id"], ["live"])
    assert "needs columns that callers may not send: 'b'" in back["differences"][0]
    moves = [(x["version"], x["is_rollback"], x["reason"]) for x in api.items(f"{path}/history")]
    assert moves == [(1, True, "Poor."), (2, False, "Leaner."), (1, False, None)]
