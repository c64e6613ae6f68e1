"""The console's versions, aliases and monitors."""

import re

import pytest
from playwright.sync_api import expect

from tests.app.in_process import serving
from tests.system.console import (
    MARKUP,
    console_page,
    control,
    download,
    drop,
    figure,
    look,
    marked_csv,
    part,
    press,
    rows_of,
    visit,
)

TABLE, NEW_ROWS = marked_csv("binary"), marked_csv("binary", 200, 1)
STUMP = {"algorithm": "cart", "max_epochs": None, "params": {"max_depth": 1}}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as api:
        yield api


@pytest.fixture(scope="module")
def models(api):
    return {
        "stump": api.train(TABLE, **STUMP),
        "narrow": api.train(TABLE, ignore_columns=[MARKUP], **STUMP),
        "network": api.train(TABLE),
    }


@pytest.fixture
def versions(api, models):
    """Makes those models a name's versions, with the first in production."""

    def make(name, *kinds):
        for kind in kinds:
            api.ok("POST", f"/v1/models/{models[kind]['id']}/versions", 201, json={"name": name})
        api.ok("PUT", f"/v1/models/{name}:1/aliases/production")

    return make


@pytest.fixture
def page(api):
    with console_page(str(api.base_url)) as page:
        yield page


def in_production(api, name):
    return api.ok("GET", f"/v1/models/{name}@production")["version"]


def test_a_challenger_is_compared_promoted_and_rolled_back(api, page, versions):
    versions("race", "stump", "network")
    visit(page, "models/race:2/versions")
    expect(rows_of(page, "versions")).to_contain_text(["Version 2 (this one)", "1 production"])
    card = part(page, "Challenger against champion")
    drop(card, NEW_ROWS)
    press(card, "Compare")
    expect(card).to_contain_text("Version 2 is better than version 1, on 200 rows.")
    press(card, "Make version 2 production")
    expect(card).to_contain_text("race@production now points to version 2.")
    assert in_production(api, "race") == 2
    look(page, "versions")

    press(page, "Roll back to version 1")
    expect(page.get_by_role("dialog")).to_contain_text("has no prototypes.")
    press(page, "Move it anyway")
    expect(page.get_by_role("button", name="Roll back to version 2")).to_be_focused()
    assert in_production(api, "race") == 1
    page.get_by_text("History of production").click()
    expect(rows_of(page, "moves of production")).to_have_count(3)


def test_a_stale_page_neither_removes_nor_moves_an_alias(api, page, versions):
    versions("stale", "stump", "stump", "stump")
    visit(page, "models/stale:1/versions")
    tile = page.get_by_role("article", name="stale@production")
    expect(tile).to_contain_text("points to version 1")
    api.ok("PUT", "/v1/models/stale:2/aliases/production")
    press(page, "Remove alias production")
    press(page, "Remove it")
    expect(page.get_by_role("alert")).to_have_text(
        "stale@production points to version 2 by now, so nothing was changed."
    )
    expect(tile).to_contain_text("points to version 2")
    assert in_production(api, "stale") == 2

    api.ok("PUT", "/v1/models/stale:3/aliases/production")
    press(page, "Promote version 1")
    expect(page.get_by_role("alert")).to_contain_text("points to version 3 by now")
    assert in_production(api, "stale") == 3
    press(page, "Remove alias production")
    press(page, "Remove it")
    expect(tile).to_have_count(0)

    api.ok("PUT", "/v1/models/stale:2/aliases/production")
    press(page, "Promote version 1")
    expect(page.get_by_role("alert")).to_contain_text("set on version 2 in the meantime")
    assert in_production(api, "stale") == 2


def test_moving_an_alias_to_other_columns_asks_first(api, page, versions):
    versions("columns", "narrow", "stump")
    visit(page, "models/columns:2/versions")
    press(page, "Promote version 2")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("needs columns that callers may not send")
    expect(dialog).to_contain_text("<img src=x>")
    expect(dialog).not_to_contain_text("force")
    look(page, "ask")
    press(dialog, "Cancel")
    button = page.get_by_role("button", name="Promote version 2")
    expect(button).to_be_enabled()
    expect(button).to_be_focused()
    assert in_production(api, "columns") == 1
    press(page, "Promote version 2")
    press(dialog, "Move it anyway")
    expect(page.get_by_text("now points to version 2")).to_be_visible()
    assert in_production(api, "columns") == 2


def test_the_next_version_is_imported_or_trained_on_more_rows(api, page):
    api.train(TABLE, name="next", **STUMP)
    visit(page, "models/next:1/versions")
    _, path = download(page, "Download")
    part(page, "Import the next version").locator("input[type=file]").set_input_files(path)
    expect(page.get_by_role("heading", name="next:2")).to_be_visible()

    press(page, "Version 1", "link")
    expect(page.get_by_role("heading", name="next:1")).to_be_visible()
    no_ids = "\n".join(line.partition(",")[2] for line in NEW_ROWS.splitlines())
    drop(part(page, "Train the next version"), no_ids)
    press(page, "Train the next version")
    expect(page.get_by_role("dialog")).to_contain_text("'id'")
    press(page, "Keep those")
    page.wait_for_url(re.compile("#/jobs/"))
    api.finish({"id": page.url.rpartition("/")[2]})
    model = api.ok("GET", "/v1/models/next:3")
    assert sum(model["training"]["n_rows"].values()) == 500
    assert model["config"]["params"]["max_depth"] == 1


def test_a_monitor_is_turned_on_sent_labels_read_and_turned_off(api, page, versions):
    versions("watched", "network")
    visit(page, "monitors")
    control(page, "Model name").select_option("watched")
    press(page, "Set up its monitor")
    expect(control(page, "Id column")).to_have_value("id")
    control(page, "Percent of rows to keep").fill("0")
    press(page, "Turn it on")
    expect(page.get_by_role("alert")).to_contain_text("Percent of rows to keep: it should be")
    control(page, "Percent of rows to keep").fill("100")
    press(page, "Turn it on")
    expect(page.get_by_text("No rows yet. They come")).to_be_visible()

    shifted = NEW_ROWS.replace(",red,", ",blue,")
    api.predict("watched@production", shifted)
    total = part(page, "All the rows that it holds")
    expect(figure(total, "Rows")).to_have_text("200")  # with no reload
    expect(rows_of(page, "drift by column").first).to_contain_text("colour drifted")
    expect(page.get_by_role("img", name="Drift over time")).to_contain_text(MARKUP)

    labelled = "\n".join(shifted.splitlines()[:101])
    drop(part(page, "Send true answers"), labelled)
    press(page, "Send the answers")
    expect(page.get_by_text("Of 100 answers, 100 matched a row.")).to_be_visible()
    accuracy = api.ok("POST", "/v1/models/watched/evaluate", content=labelled)["metrics"][
        "accuracy"
    ]
    expect(figure(total, "Accuracy")).to_have_text(f"{accuracy:.1%}")
    with page.expect_response("**/report?window=1d"):
        control(page, "Period").select_option(label="Day")
    points = page.get_by_role("img", name="Score over time").locator(".scatterlayer .point")
    expect(points).to_have_count(2)
    look(page, "monitor")

    control(page, "Id").fill("r3")
    press(page, "Look up")
    expect(rows_of(page, "logged rows")).to_have_count(1)
    press(page, "Erase this id")
    press(page, "Erase")
    expect(figure(total, "Rows")).to_have_text("199")
    press(page, "Make a dataset of the answered rows")
    expect(page.get_by_text("Made watched (labelled), of 99 rows.")).to_be_visible()
    control(page, "Id").fill("r4")
    press(page, "Erase this id")
    press(page, "Erase")
    expect(part(page, "Newest rows").get_by_role("link", name="watched (labelled)")).to_be_visible()
    press(page, "Turn off")
    press(page.get_by_role("dialog"), "Turn off")
    expect(page.get_by_text("No monitors yet.")).to_be_visible()
