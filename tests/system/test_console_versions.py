"""The console's versions and aliases."""

import pytest
from playwright.sync_api import expect

from tests.app.in_process import serving
from tests.servers import wait_for
from tests.system.console import (
    MARKUP,
    choose,
    console_page,
    control,
    download,
    drop,
    look,
    marked_csv,
    part,
    press,
    rows_of,
    run_job,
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

    press(page, "Roll back production")
    press(page, "Roll it back")
    expect(page.get_by_text("race@production now points to version 1.")).to_be_visible()
    expect(page.get_by_text("has no prototypes")).to_be_visible()
    expect(page.get_by_role("button", name="Roll back production")).to_be_focused()
    page.get_by_text("History of production").click()
    moves = ["version 2 back to version 1", "on 200 rows: better.", "none to version 1"]
    expect(rows_of(page, "moves of production")).to_contain_text(moves)
    press(page, "Roll back production")
    press(page, "Roll it back")
    expect(page.get_by_role("alert")).to_be_visible()
    assert in_production(api, "race") == 1


def test_promotion_is_offered_by_the_verdict(api, page, versions):
    versions("verdicts", "network", "stump", "network")
    visit(page, "models/verdicts:2/versions")
    card = part(page, "Challenger against champion")
    drop(card, NEW_ROWS)
    press(card, "Compare")
    expect(card).to_contain_text("is worse than version 1, on 200 rows. Keep version 1.")
    expect(card.get_by_role("button", name="Make version")).to_have_count(0)
    choose(card, {"Challenger": "Version 3"})
    press(card, "Compare")
    expect(card).to_contain_text("neither is clearly better")
    press(card, "Make version 3 production anyway")
    expect(page.get_by_role("dialog")).to_contain_text("do not show that it is better")
    press(page, "Cancel")
    assert in_production(api, "verdicts") == 1


def test_an_open_versions_tab_follows_new_versions_and_moves(api, page, versions, models):
    versions("open", "stump")
    visit(page, "models/open:1/versions")
    expect(rows_of(page, "versions")).to_have_count(1)
    api.ok("POST", f"/v1/models/{models['stump']['id']}/versions", 201, json={"name": "open"})
    api.ok("PUT", "/v1/models/open:2/aliases/production")
    expect(page.get_by_role("article", name="open@production")).to_contain_text("to version 2")
    expect(control(page, "Challenger").locator("option")).to_have_text(["Version 2", "Version 1"])


def test_a_stale_page_neither_removes_nor_moves_an_alias(api, page, versions):
    versions("stale", "stump", "stump", "stump")
    page.clock.set_fixed_time(0)  # so that no refresh falls due
    visit(page, "models/stale:1/versions")
    tile = page.get_by_role("article", name="stale@production")
    expect(tile).to_contain_text("points to version 1")
    api.ok("PUT", "/v1/models/stale:2/aliases/production")
    press(page, "Remove alias production")
    press(page, "Remove it")
    expect(page.get_by_role("alert")).to_have_text(
        "stale@production has moved in the meantime, so nothing was changed."
    )
    expect(tile).to_contain_text("points to version 2")
    assert in_production(api, "stale") == 2

    api.ok("PUT", "/v1/models/stale:3/aliases/production")
    press(page, "Promote version 1")
    expect(page.get_by_role("alert")).to_contain_text("has moved in the meantime")
    expect(tile).to_contain_text("points to version 3")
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
    expect(page.get_by_role("dialog")).not_to_contain_text("shared")
    n_datasets = len(api.items("/v1/datasets"))
    press(page, "Cancel")
    wait_for(lambda: len(api.items("/v1/datasets")) == n_datasets - 1, "the upload's deletion")
    expect(page.get_by_role("button", name="Train the next version")).to_be_enabled()
    press(page, "Train the next version")
    run_job(api, page, "Keep those")
    model = api.ok("GET", "/v1/models/next:3")
    assert sum(model["training"]["n_rows"].values()) == 500
    assert model["config"]["params"]["max_depth"] == 1
