"""The whole path through the console, in Chromium, on a real service that needs a key."""

import json
import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from ptarl_core import load_model
from tests.servers import require
from tests.system.console import (
    LINK,
    MARKUP,
    console_page,
    control,
    download,
    drop,
    look,
    marked_csv,
    part,
    press,
    rows_of,
    visit,
)
from tests.system.processes import ENDLESS, Service, run_ptarl

KEY = "a-key-for-the-console-test"
TABLE = marked_csv("binary")
TABLE = TABLE.replace(",red,", ",1,").replace(",green,", ",2,").replace(",blue,", ",3,")
TRAINING_MS = 240_000


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("console"), key=KEY, admin_key=KEY) as service:
        yield service


@pytest.fixture
def page(service):
    with console_page(service.url) as page:
        control(page, "Key").fill(KEY)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Drop a table here")).to_be_visible()
        yield page


def test_from_a_dropped_file_to_an_explained_prediction(service, page):
    expect(page.get_by_text("No datasets yet")).to_be_visible()
    drop(page.locator("main"), "")
    expect(page.get_by_role("alert")).to_contain_text("empty")
    look(page, "start")
    drop(page.locator("main"), TABLE, "<i>shop</i>.csv")
    expect(page.get_by_role("heading", name="<i>shop</i>.csv")).to_be_visible()
    control(page, "Type of colour").select_option("categorical")
    control(page, "Use noise").uncheck()
    control(page, "Model name").fill("shop")
    expect(rows_of(page, "rows").get_by_text(LINK).first).to_be_visible()
    look(page, "dataset")
    press(page, "Train")

    expect(page.get_by_text("succeeded")).to_be_visible(timeout=TRAINING_MS)
    expect(page.get_by_role("img", name="Validation score")).to_contain_text("Phase 2")
    look(page, "job")
    press(page, "Open the model", "link")
    expect(part(page, "Test scores")).to_contain_text("On 60 test rows")
    features = service.api.ok("GET", "/v1/models/shop")["features"]
    assert {c["name"]: c["type"] for c in features} == {
        MARKUP: "numeric",
        "b": "numeric",
        "colour": "categorical",
    }
    cards = service.api.ok("GET", "/v1/models/shop/prototypes")["prototypes"]
    assert any(MARKUP in card["name"] for card in cards)
    page.get_by_text(re.compile(r"\d more: the small")).click()
    expect(page.locator("article")).to_have_count(len(cards))
    for card in cards:
        expect(page.get_by_role("heading", name=card["name"], exact=True)).to_be_visible()
    page.get_by_text("The paper's figures").click()
    expect(page.get_by_role("img", name="Mean coordinates")).to_contain_text(LINK)
    expect(page.get_by_role("img", name="Cosines")).to_contain_text(f"P{len(cards) - 1}")
    expect(page.get_by_role("img", name="Importance")).to_contain_text(MARKUP)
    look(page, "model")

    page.get_by_role("button", name=re.compile("Try a typical row")).first.click()
    row, answer = part(page, "The row"), part(page, "The answer")
    expect(answer.locator("output")).to_be_visible()
    control(row, "colour").select_option(label="3")
    control(row, MARKUP).fill("2.5")
    control(row, "b").fill("-1")
    page.keyboard.press("Enter")
    expect(answer.get_by_role("img", name="Reasons")).to_contain_text(f"{MARKUP} = 2.5")
    expect(answer.locator("output")).to_have_text(LINK)
    expect(answer.get_by_label("Table of the mix")).to_contain_text(MARKUP)
    require("curl")
    line = answer.locator("pre").text_content()
    assert KEY not in line
    variables = os.environ | {"PTARL_API_KEY": KEY, "NO_PROXY": "*"}
    reply = subprocess.run(["sh", "-c", line], env=variables, capture_output=True, check=True)
    assert json.loads(reply.stdout)["predictions"][0]["prediction"] == LINK
    look(page, "try")

    press(page, "Versions", "link")
    press(page, "Promote version 1")
    expect(page.get_by_role("heading", name="shop@production")).to_be_visible()
    name, path = download(page, "Download")
    assert name == "shop-v1.ptarl"
    assert LINK in load_model(path).classes_
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("alert")).to_contain_text("shop@production points to this model")


def test_a_comparison_is_watched_and_its_candidate_deployed(service, page):
    visit(page, f"datasets/{service.api.upload(TABLE)['id']}")
    control(page, "Time limit, seconds").fill("10")
    press(page, "Compare all algorithms")
    expect(page.get_by_role("link", name="Open the best model")).to_be_visible(timeout=TRAINING_MS)
    expect(rows_of(page, "candidates")).to_have_count(14)
    look(page, "comparison")
    press(page, "CART tree", "link")
    expect(page.get_by_text("CART tree (this model)")).to_be_visible()
    expect(page.get_by_label("Table of rules")).to_contain_text(LINK)
    look(page, "tree")
    press(page, "Versions", "link")
    control(page, "Model name").fill("tree")
    press(page, "Name it")
    expect(page.get_by_role("heading", name="tree:1")).to_be_visible()
    for section, text in (("Jobs", "Compare algorithms for y"), ("Models", "tree:1")):
        press(page, section, "link")
        expect(page.get_by_role("link", name=text)).to_be_visible()
        look(page, section.lower())


def test_a_running_job_draws_its_curve_and_is_cancelled(service, page):
    job = service.api.submit(TABLE, **ENDLESS)
    visit(page, f"jobs/{job['id']}")
    curve = page.get_by_role("img", name="Training loss")
    expect(curve).to_contain_text("Phase 1", timeout=TRAINING_MS)
    press(page, "Cancel")
    expect(page.get_by_text("cancelled", exact=True)).to_be_visible()
    visit(page, "models/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")


def test_a_key_that_may_only_predict_reads_a_model_and_tries_a_row(service, page):
    model = service.api.train(marked_csv("binary"))
    made = run_ptarl("keys", "create", "--scope", "predict", cwd=service.folder)
    press(page, "API key")
    control(page, "Key").fill(made.stdout.strip())
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="This key may not see this page")).to_be_visible()
    control(page, "Model name").fill(model["id"])
    press(page, "Open it")
    expect(page.locator("article").first).to_be_visible()
    look(page, "caller")
    press(page, "Try a row", "link")
    control(page, "colour").select_option(label="green")
    expect(page.get_by_role("img", name="Reasons")).to_contain_text("colour = green")
    expect(page.get_by_role("alert")).to_have_count(0)
