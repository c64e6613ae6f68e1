"""What was deleted does not come back when the database goes away."""

from contextlib import contextmanager

import pytest

from app.errors import DatabaseUnavailableError
from app.store import aliases, models
from tests.app.in_process import serving
from tests.servers import wait_for
from tests.toys import json_rows, toy_csv

BODY = {"rows": json_rows(toy_csv("binary", 1))}


@pytest.fixture
def two(api, trained, tmp_path):
    """With `m:1` and `m:2` loaded, each under every ref that it has."""
    data = api.get(f"/v1/models/{trained('binary')['id']}/file").content
    with serving(tmp_path) as own:
        ids = [own.ok("POST", "/v1/models?name=m", 201, content=data)["id"] for _ in range(2)]
        own.ok("PUT", "/v1/models/m:2/aliases/live")
        own.refs = [ids[1], "m", "m:2", "m@live"]
        assert statuses(own, ["m:1", *own.refs]) == [200] * 5
        yield own


def statuses(api, refs):
    return [api.post(f"/v1/models/{ref}/predict", json=BODY).status_code for ref in refs]


@contextmanager
def outage(api):
    def refuse():
        raise DatabaseUnavailableError("It is away.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api.services.database, "read", refuse)
        yield


def test_a_deleted_model_or_alias_is_not_fallen_back_on(two):
    two.ok("DELETE", "/v1/models/m/aliases/live", 204)
    with outage(two):
        assert statuses(two, two.refs) == [200, 200, 200, 503]
    two.ok("DELETE", "/v1/models/m:2", 204)
    with outage(two):
        assert statuses(two, ["m:1", *two.refs]) == [200, 503, 503, 503, 503]


def test_nor_is_an_idle_one_that_another_process_deleted(two, monkeypatch):
    monkeypatch.setattr("app.services.serving.model_cache._IN_USE_S", 0)
    aliases.remove(two.services.database, "m", "live", None)
    models.remove(two.services.database, "m:2")
    wait_for(lambda: len(two.services.model_cache) == 1, "the next look at the database", 30)
    with outage(two):
        assert statuses(two, ["m:1", *two.refs]) == [200, 503, 503, 503, 503]
