"""The console's connections, pipelines and audit, and keys of narrower scopes."""

import re

import pytest
from playwright.sync_api import expect

from app.store import keys
from tests.app.in_process import serving
from tests.app.pipelines import Routine
from tests.servers import wait_for
from tests.system.console import (
    choose,
    console_page,
    control,
    drop,
    look,
    part,
    press,
    rows_of,
    run_job,
    visit,
)
from tests.toys import toy_csv

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return tmp_path_factory.mktemp("shop") / "shop.sqlite"


@pytest.fixture(scope="module")
def api(tmp_path_factory, shop):
    connections = {"shop": {"url": f"sqlite:///{shop}", "write": True}}
    with serving(tmp_path_factory.mktemp("console"), connections=connections) as api:
        yield api


@pytest.fixture
def page(api):
    with console_page(str(api.base_url), timezone_id="America/Los_Angeles") as page:
        yield page


def test_a_table_is_imported_and_its_predictions_are_written_back(api, page, shop):
    routine = Routine(api, shop, "orders")
    page.reload()
    card = part(page, "Import from a connection")
    press(card, "Import it")
    expect(card.get_by_role("alert")).to_have_text("Table: give one.")
    control(card, "Query").fill("SELECT * FROM orders LIMIT 50")
    look(page, "import")
    job = run_job(api, page, "Import it")
    press(page, "Open the dataset", "link")
    expect(page.get_by_text("Rows 1 to 5 of 50")).to_be_visible()

    visit(page, "models/orders/files")
    control(page, "Or a stored dataset").select_option(job["dataset_id"])
    choose(page, {"Connection": "shop"})
    control(page, "Table").fill("written")
    look(page, "files")
    run_job(api, page, "Predict")
    expect(page.get_by_text("to written in shop")).to_be_visible()
    assert routine.sql("SELECT count(id), count(prediction) FROM written") == [(50, 50)]
    visit(page, "jobs")
    expect(rows_of(page, "jobs").nth(1)).to_contain_text("Import from shop")


def test_a_pipeline_is_set_up_run_and_approved_and_the_audit_says_so(api, page, shop):
    routine = Routine(api, shop, "weekly")
    visit(page, "pipelines")
    control(page, "Model name").select_option("weekly")
    press(page, "Set up its pipeline")
    for title, table in (
        ("New rows, with their true answers", "weekly"),
        ("Rows to predict after each run", "weekly"),
        ("Where their predictions go", "weekly_scores"),
    ):
        place = page.get_by_role("group", name=title)
        choose(place, {"Connection": "shop"})
        control(place, "Table").fill(table)
    control(page, "Cron line").fill("mondays")
    control(page, "Wait for approval before promoting").check()
    press(page, "Set it up")
    expect(page.get_by_role("alert")).to_contain_text("“Cron line”: give five fields")
    control(page, "Cron line").fill("0 6 1 1 *")
    look(page, "pipeline-settings")
    press(page, "Set it up")
    expect(page.get_by_text("It has not run yet.")).to_be_visible()
    stored = api.ok("GET", routine.path)
    assert stored["schedule"]["time_zone"] == "America/Los_Angeles"

    routine.add(600, slope=-2)
    press(page, "Run now")
    wait_for(routine.runs, "the run")
    run = routine.drive(routine.runs()[0])
    expect(rows_of(page, "runs")).to_contain_text([run["summary"]])
    look(page, "pipeline")
    press(page, "Approve")
    with page.expect_response("**/approve"):
        press(page, "Promote it")
    routine.drive(run)
    expect(rows_of(page, "runs").get_by_role("link", name="Version 2")).to_be_visible()
    assert routine.champion() == 2

    extras = {"score": stored["score"] | {"threshold": 0.3}}
    given = {name: stored[name] for name in ("schedule", "approval")}
    before = routine.set(**given | extras)
    page.reload()
    press(page, "Settings", "link")
    with page.expect_response(lambda reply: reply.request.method == "PUT"):
        press(page, "Save the settings")
    assert api.ok("GET", routine.path) == before
    press(page, "Pipelines", "link")
    expect(rows_of(page, "pipelines")).to_contain_text(["promoted"])
    look(page, "pipelines")

    press(page, "Audit", "link")
    expect(rows_of(page, "audit").first).to_contain_text("pipeline.set")
    look(page, "audit")
    control(page, "Target").fill("weekly@production")
    press(page, "Filter")
    expect(rows_of(page, "audit")).to_have_text([re.compile("alias.set")] * 2)


def test_a_key_that_may_train_is_told_what_it_may_not_do(tmp_path):
    with serving(tmp_path) as api:
        api.train(toy_csv("binary", 60), name="theirs", **LINEAR)
        secrets = {x: keys.create(api.services.database, x, x)[1] for x in ("train", "score")}
        api.services.access.refresh()
        with console_page(str(api.base_url)) as page:
            control(page, "Key").fill(secrets["train"])
            page.keyboard.press("Enter")
            expect(rows_of(page, "datasets")).to_have_count(1)
            visit(page, "models/theirs/versions")
            press(page, "Promote version 1")
            expect(page.get_by_role("alert")).to_contain_text("admin")
            press(page, "Audit", "link")
            expect(page.get_by_role("heading", name="This key may not see")).to_be_visible()
            look(page, "forbidden")

            press(page, "API key")
            control(page, "Key").fill(secrets["score"])
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text("the scope score")
            press(page, "Jobs", "link")
            expect(page.get_by_text("No jobs yet.")).to_be_visible()
            visit(page, "models/theirs/files")
            drop(part(page, "Work on a file"), toy_csv("binary", 3))
            press(page, "Predict")
            expect(rows_of(page, "predictions")).to_have_count(3)
            expect(page.get_by_role("alert")).to_have_count(0)
