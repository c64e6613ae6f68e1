"""Each route of the OpenAPI document: its scope, its record in the audit, and its project."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pytest
from sqlalchemy import select

from app.api.scopes import SCOPES
from app.store.tables import Base
from tests.app.teams import CSV, ROW, Things, spying, teams
from tests.ptarl_client.make_replies import openapi_document

ORDER = ("predict", "score", "train", "admin")
OPERATIONS = {
    operation["operationId"]: (method.upper(), template)
    for template, methods in openapi_document()["paths"].items()
    for method, operation in methods.items()
}
IN_PROJECTS = {name for name, table in Base.metadata.tables.items() if "project" in table.columns}
ROWS = {"json": {"rows": [ROW]}}
TENSORS = [{"name": k, "shape": [1], "datatype": "BYTES", "data": [v]} for k, v in ROW.items()]


class Case(NamedTuple):
    scope: str | None
    """The least that may use it."""
    action: str | None = None
    request: dict | Callable = {}
    """For httpx, with the path's fields where they are not the usual ones."""


def trained_job(things):
    return {"job_id": things.team.trained["id"]}


def model_file(things):
    return {"content": things.team.train.get(f"/v1/models/{things.model}/file").content}


def of_dataset(things):
    return {"json": {"dataset_id": things.dataset}}


def moved_on(things):
    things.team.admin.ok(
        "PUT", f"/v1/models/{things.model and things.version()}/aliases/{things.alias}"
    )
    return {}


def of_pipeline(things):
    return {"name": things.pipeline}


def each(names, *case):
    return dict.fromkeys(names.split(), Case(*case))


CASES = {
    **each("live ready v2_live v2_ready", None),
    **each("get_model get_prototypes get_metrics list_algorithms", "predict"),
    **each("mlflow_ping mlflow_health mlflow_version", "predict"),
    **each("v2_server v2_model v2_version v2_model_ready v2_version_ready", "predict"),
    **each("predict explain", "predict", None, ROWS),
    **each("v2_infer v2_infer_version", "predict", None, {"json": {"inputs": TENSORS}}),
    "invoke": Case("predict", None, {"json": {"instances": [ROW]}}),
    "what_if": Case("predict", None, ROWS | {"params": {"column": "a"}}),
    **each("list_jobs get_job follow_job get_history download_result list_connections", "score"),
    "submit_job": Case("score", "job.create", lambda t: {"json": t.scoring}),
    "cancel_job": Case("score", "job.cancel", lambda t: {"job_id": t.queued}),
    "delete_job": Case("score", "job.delete"),
    "send_labels": Case("score", "monitor.label", {"json": {"rows": [ROW | {"y": "no"}]}}),
    **each("list_datasets get_dataset get_rows list_workers", "train"),
    "upload_dataset": Case("train", "dataset.create", {"content": CSV}),
    "reread_dataset": Case("train", "dataset.create", {"json": {}}),
    "join_datasets": Case(
        "train", "dataset.create", lambda t: {"json": {"dataset_ids": [t.dataset] * 2}}
    ),
    "delete_dataset": Case("train", "dataset.delete"),
    **each("get_leaderboard get_trials", "train", None, trained_job),
    **each("list_models download_model export_model get_alias_history", "train"),
    "import_model": Case("train", "model.create", model_file),
    "register_model": Case("train", "model.create", {"json": {"name": "a-copy"}}),
    "update_model": Case("train", "model.update", {"json": {"description": "new"}}),
    "delete_model": Case("train", "model.delete"),
    **each("get_figures get_rules download_held_out evaluate_held_out download_report", "train"),
    "find_neighbours": Case("train", None, ROWS),
    **each("evaluate check_drift", "train", None, of_dataset),
    **each("list_monitors get_monitor get_report list_logged_rows", "train"),
    "make_labelled_dataset": Case("train", "dataset.create"),
    "set_alias": Case("admin", "alias.set", {"alias": "next"}),
    "roll_back_alias": Case("admin", "alias.rollback", moved_on),
    "delete_alias": Case("admin", "alias.delete"),
    "set_monitor": Case("admin", "monitor.set"),
    "delete_monitor": Case("admin", "monitor.delete"),
    "erase_logged_rows": Case("admin", "monitor.erase", {"params": {"id": ROW["id"]}}),
    "list_pipelines": Case("train"),
    **each("get_pipeline list_runs get_run", "train", None, of_pipeline),
    "set_pipeline": Case("admin", "pipeline.set", lambda t: of_pipeline(t) | {"json": {}}),
    "delete_pipeline": Case("admin", "pipeline.delete", of_pipeline),
    "start_run": Case("admin", "pipeline.run", of_pipeline),
    "approve_run": Case("admin", "pipeline.approve", of_pipeline),
    "reject_run": Case("admin", "pipeline.reject", of_pipeline),
    "list_audit": Case("admin"),
}
USUAL = {
    "dataset_id": "dataset",
    "job_id": "job",
    "ref": "model",
    "alias": "alias",
    "name": "monitor",
    "run_id": "run",
}
each_route = pytest.mark.parametrize("route", OPERATIONS)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    connections = {"risk-warehouse": {"url": "sqlite:///unopened", "projects": ["risk"]}}
    with teams(
        tmp_path_factory.mktemp("teams"), "risk", "default", connections=connections
    ) as found:
        found[0].admin.services.pipelines.stop()  # so that only requests change anything
        yield found


@pytest.fixture(scope="module")
def lasting(both):
    """For the routes that change nothing."""
    things = Things(both[0])
    assert things.job and things.alias and things.monitor and things.run
    return things


@pytest.fixture
def things(route, both, lasting):
    return Things(both[0]) if CASES[route].action else lasting


def requests(route, things):
    """The route's request about these things, by each way to name a model."""
    (method, template), given = OPERATIONS[route], CASES[route].request
    options = dict(given(things) if callable(given) else given)
    fields = {"version": 1} if "{version}" in template else {}
    for name in set(re.findall(r"{(\w+)}", template)) - set(fields):
        fields[name] = options.pop(name, None) or getattr(things, USUAL[name])
    refs = [fields.get("ref")]
    if "version" in fields:
        refs = [things.name]
    elif "ref" in fields:
        refs += [things.name, f"{things.name}:1"]
        refs += [] if CASES[route].action else [f"{things.name}@{things.alias}"]
    return [(method, template.format(**fields | {"ref": ref}), options) for ref in refs]


def assert_served(reply):
    """A model or job of another kind has at least been found."""
    assert reply.is_success or reply.json()["code"] == "not_supported", reply.text


def assert_confined(statements):
    for actor, statement in statements:
        named = IN_PROJECTS & set(re.findall(r"(?:FROM|JOIN|UPDATE) (\w+)", statement))
        if actor.project is None:  # the queue's length, and the monitors that the process serves
            is_allowed = statement.startswith(("SELECT count(*)", "SELECT monitors."))
            assert is_allowed or not named, statement
        for table in named if actor.project else ():
            # A row that has been found is written back by its position.
            assert re.search(rf"{table}\w*\.(project|position) = ", statement), statement


def stored(team):
    assert team.admin.services.monitor_log.drain(60)
    with team.admin.services.database.read() as session:
        tables = (Base.metadata.tables[name] for name in sorted(IN_PROJECTS))
        columns = ([c for c in t.columns if c.name != "published_at"] for t in tables)
        return [session.execute(select(*c).filter_by(project=team.project)).all() for c in columns]


def test_every_route_has_a_case():
    assert CASES.keys() == OPERATIONS.keys() >= SCOPES.keys()


def test_a_table_is_in_a_project_or_known_to_need_none():
    of_the_service = {"workers", "log_writers", "idempotency_keys"}
    reached_by_an_owner = {"blobs", "blob_chunks", "epochs"}
    of_a_monitor = {name for name, table in Base.metadata.tables.items() if "monitor" in table.c}
    outside = of_the_service | reached_by_an_owner | of_a_monitor
    assert Base.metadata.tables.keys() - outside == IN_PROJECTS


@each_route
def test_the_least_scope_may_use_it_and_no_lesser(route, things):
    needed = CASES[route].scope or "predict"
    method, path, options = requests(route, things)[0]
    for scope in ORDER[: ORDER.index(needed)]:
        cause = f"the scope {scope}, and the request needs {needed}"
        getattr(things.team, scope).refused(method, path, 403, "forbidden", cause, **options)
    keyless = things.team.admin.request(method, path, headers={"Authorization": ""}, **options)
    assert keyless.status_code == (401 if CASES[route].scope else 200)
    for scope in [needed] if CASES[route].action else ORDER[ORDER.index(needed) :]:
        assert_served(getattr(things.team, scope).request(method, path, **options))


@each_route
def test_a_change_is_recorded_in_its_transaction_and_nothing_else_is(route, things):
    team, (scope, action, _) = things.team, CASES[route]
    method, path, options = requests(route, things)[0]
    before = team.admin.items("/v1/audit")
    with spying(team.admin.services.database) as spy:
        assert_served(getattr(team, scope or "predict").request(method, path, **options))
    after = team.admin.items("/v1/audit")
    new = after[: len(after) - len(before)]
    expected = [(f"risk {scope}", action)] if action else []
    if route == "approve_run":
        expected[:0] = [(f"pipeline {things.name}", one) for one in ("alias.set", "model.create")]
    assert [(record["actor"], record["action"]) for record in new] == expected
    assert ROW["id"] not in str(new)
    # An upload's chunks come before its change. A monitor's purge and a run's note come after.
    changes = [tables for tables in spy.commits if tables - {"blobs", "blob_chunks", "log_writers"}]
    if route in ("delete_monitor", "approve_run"):
        del changes[len(expected) :]
    assert ["audit" in tables and len(tables) > 1 for tables in changes] == [True] * len(expected)
    assert_confined(spy.statements)


@each_route
def test_another_project_finds_nothing_and_changes_nothing(route, things, both):
    owner, stranger = both
    asked = requests(route, things)
    for method, path, options in asked:
        if "/models/" in path and not CASES[route].action:  # so that the model is at hand
            assert_served(owner.admin.request(method, path, **options))
    before = stored(owner)
    ids = set(re.findall(r"[a-z]+_[0-9a-f]{20}", str(before)))
    for method, path, options in asked:
        with spying(owner.admin.services.database) as spy:
            reply = stranger.admin.request(method, path, **options)
        assert_confined(spy.statements)
        sent = f"{path} {options.get('json')}"
        if "risk" in sent or any(one in sent for one in ids):
            assert reply.status_code == 404, reply.text
        else:
            assert reply.is_success, reply.text
            assert "risk" not in reply.text
        assert not [one for one in ids if one in reply.text and one not in sent]
    assert stored(owner) == before
