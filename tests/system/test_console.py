"""The whole path through the console, in Chromium. PTARL_TEST_SCREENSHOTS may name a folder."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from ptarl_core import load_model
from tests.servers import require
from tests.system.browser import offline_page
from tests.system.processes import ENDLESS, Service
from tests.toys import toy_csv

KEY = "a-key-for-the-console-test"
MARKUP = "<b>it's</b><img src=x>"
LINK = "<a href='/x'>yes</a>"
TABLE = toy_csv("binary", 300).replace("id,a,", f"id,{MARKUP},").replace(",yes", f",{LINK}")
TABLE = TABLE.replace(",red,", ",1,").replace(",green,", ",2,").replace(",blue,", ",3,")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("console"), key=KEY, admin_key=KEY) as service:
        yield service


@pytest.fixture
def page(service):
    expect.set_options(timeout=120_000)
    with offline_page(service.url) as page:
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.goto(service.url)
        page.get_by_label("Key", exact=True).fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Drop a table here")).to_be_visible()
        yield page
        assert faults == []


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def look(page, name):
    """No user's text has become an element, on the page or in a chart."""
    assert page.locator("main :is(img, b, svg a)").count() == 0
    if folder := os.environ.get("PTARL_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def drop(page, content):
    script = """content => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([content], "<i>shop</i>.csv"));
        return transfer;
    }"""
    page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(script, content)})


def test_from_a_dropped_file_to_an_explained_prediction(service, page, tmp_path):
    expect(page.get_by_text("No datasets yet")).to_be_visible()
    drop(page, "")
    expect(page.get_by_role("alert")).to_contain_text("empty")
    look(page, "start")
    drop(page, TABLE)
    expect(page.get_by_role("heading", name="<i>shop</i>.csv")).to_be_visible()
    page.get_by_label("Type of colour").select_option("categorical")
    page.get_by_label("Use noise").uncheck()
    page.get_by_label("Model name").fill("shop")
    expect(page.get_by_label("First rows").get_by_text(LINK).first).to_be_visible()
    look(page, "dataset")
    press(page, "Train")

    expect(page.get_by_role("img", name="Validation score")).to_contain_text("Phase 2")
    expect(page.get_by_text("succeeded")).to_be_visible()
    look(page, "job")
    press(page, "Open the model", "link")
    expect(page.get_by_label("Table of scores")).to_contain_text("Backbone alone")
    features = service.api.ok("GET", "/v1/models/shop")["features"]
    assert {c["name"]: c["type"] for c in features} == {
        MARKUP: "numeric",
        "b": "numeric",
        "colour": "categorical",
    }
    cards = service.api.ok("GET", "/v1/models/shop/prototypes")["prototypes"]
    for name in ("Map before PTaRL", "Map in P-space", "Mean coordinates"):
        expect(page.get_by_role("img", name=name)).to_contain_text(LINK)
    expect(page.get_by_role("img", name="Cosines")).to_contain_text(f"P{len(cards) - 1}")
    expect(page.locator("article")).to_have_count(len(cards))
    assert any(MARKUP in card["name"] for card in cards)
    for card in cards:
        expect(page.get_by_role("heading", name=card["name"], exact=True)).to_be_visible()

    row = page.get_by_role("region", name="Try a row")
    row.get_by_label(MARKUP, exact=True).fill("three")
    page.keyboard.press("Enter")
    expect(row.get_by_role("alert")).to_contain_text("'three' is not a number")
    page.get_by_role("button", name=re.compile("Try a typical row")).first.click()
    expect(row.locator("output")).to_be_visible()
    for name, value in ((MARKUP, "2.5"), ("b", "-1"), ("colour", "3")):
        row.get_by_label(name, exact=True).fill(value)
    page.keyboard.press("Enter")
    expect(row.get_by_role("img", name="Attribution")).to_contain_text(f"{MARKUP} = 2.5")
    expect(row.locator("output")).to_have_text(LINK)
    expect(row.get_by_label("Table of coordinates")).to_contain_text(MARKUP)
    require("curl")
    line, variables = (
        row.locator("pre").inner_text(),
        os.environ | {"PTARL_API_KEY": KEY, "NO_PROXY": "*"},
    )
    assert KEY not in line
    reply = subprocess.run(["sh", "-c", line], env=variables, capture_output=True, check=True)
    assert json.loads(reply.stdout)["predictions"][0]["prediction"] == LINK

    press(page, "Point it here")
    expect(page.get_by_text("shop@production")).to_be_visible()
    look(page, "model")
    with page.expect_download() as saved:
        press(page, "Download")
    assert LINK in load_model(saved.value.path()).classes_
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("shop@production points to this model")


def test_a_comparison_is_watched_and_its_candidate_deployed(service, page):
    page.goto(f"{service.url}/#/datasets/{service.api.upload(TABLE)['id']}")
    page.get_by_label("Time limit").fill("10")
    press(page, "Compare all algorithms")
    expect(page.get_by_role("link", name="Open the best model")).to_be_visible()
    expect(page.get_by_label("Table of candidates").get_by_role("row")).to_have_count(15)
    look(page, "comparison")
    press(page, "cart", "link")
    expect(page.get_by_text("cart (this model)")).to_be_visible()
    expect(page.get_by_label("Table of rules")).to_contain_text(f"then y = {LINK}")
    look(page, "tree")
    page.get_by_label("Name", exact=True).fill("tree")
    press(page, "Register")
    expect(page.get_by_role("heading", name="tree:1")).to_be_visible()
    for section, text in (("Jobs", "Compare algorithms for y"), ("Models", "tree:1")):
        press(page, section, "link")
        expect(page.get_by_role("link", name=text)).to_be_visible()
        look(page, section.lower())


def test_a_running_job_draws_its_curve_and_is_cancelled(service, page):
    job = service.api.submit(TABLE, **ENDLESS)
    page.goto(f"{service.url}/#/jobs/{job['id']}")
    expect(page.get_by_role("img", name="Training loss")).to_contain_text("Phase 1")
    press(page, "Cancel")
    expect(page.get_by_text("cancelled", exact=True)).to_be_visible()
    page.goto(f"{service.url}/#/models/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")
