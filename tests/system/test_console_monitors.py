"""The console's monitors."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.app.in_process import serving
from tests.system.console import (
    MARKUP,
    choose,
    console_page,
    control,
    drop,
    figure,
    look,
    marked_csv,
    part,
    press,
    rows_of,
    run_job,
    visit,
)
from tests.toys import toy_csv

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as api:
        yield api


@pytest.fixture
def page(api):
    with console_page(str(api.base_url), timezone_id="America/Los_Angeles") as page:
        yield page


@pytest.fixture(scope="module")
def watched(api):
    """Makes a monitored name, whose first version is in production and whose second is not."""
    model = api.train(toy_csv("binary", 300), **LINEAR)

    def make(name):
        for _ in range(2):
            api.ok("POST", f"/v1/models/{model['id']}/versions", 201, json={"name": name})
        api.ok("PUT", f"/v1/models/{name}:1/aliases/production")
        api.ok("PUT", f"/v1/monitors/{name}", json={"id_column": "id"})

    return make


def test_a_monitor_leads_with_its_health_the_expected_score_and_for_whom(api, page):
    api.train(marked_csv("binary", 500), name="failing")
    visit(page, "monitors")
    control(page, "Model name").select_option("failing")
    press(page, "Set up its monitor")
    expect(control(page, "Id column")).to_have_value("id")
    control(page, "Percent of rows to keep").fill("0")
    press(page, "Turn it on")
    expect(page.get_by_role("alert")).to_contain_text("Percent of rows to keep: it should be")
    control(page, "Percent of rows to keep").fill("100")
    press(page, "Turn it on")
    expect(page.get_by_text("Version 1 has no rows yet. They come")).to_be_visible()

    rows = marked_csv("binary", 900, 1)
    api.predict("failing", rows)
    health = part(page, "How is version 1 doing?")
    expect(figure(health, "Rows")).to_have_text("900")  # with no reload
    expect(health).to_contain_text("Not known.")
    expect(figure(health, "Accuracy, expected")).to_be_visible()

    labels = re.sub(r",blue,.*", ",blue,no", rows)
    press(page, "True answers", "link")
    drop(part(page, "Send true answers"), labels)
    press(page, "Send the answers")
    expect(page.locator(".notice.good")).to_have_text("Of 900 answers, 900 matched a row.")
    press(page, "Health", "link")
    total = api.ok("GET", "/v1/monitors/failing/report")["total"]
    expect(health.locator(".notice.error")).to_have_text(f"Worse. {total['summary']}")
    expect(figure(health, "Accuracy")).to_have_text(f"{total['metrics']['accuracy']:.1%}")
    expect(health).to_contain_text(f"{total['checks'][0]['expected']:.1%} expected on the same")
    expect(rows_of(page, "causes").first).to_contain_text("blue")
    expect(rows_of(page, "errors by prototype").first).to_contain_text("worse")
    expect(page.get_by_text("No drift")).to_have_count(0)
    with page.expect_response("**/report?window=1d"):
        choose(page, {"Period": "Day"})
    plot = page.get_by_role("img", name="Score over time")
    expect(plot).to_contain_text("Day, in UTC")
    expect(plot.locator(".scatterlayer .point")).to_have_count(2)
    (day,) = plot.evaluate("plot => plot.data[0].x")
    assert day == api.ok("GET", "/v1/monitors/failing/report")["windows"][0]["start"][:19]
    assert day.endswith("T00:00:00") and day[:10] <= f"{datetime.now(UTC):%F}"
    look(page, "monitor")

    press(page, "Drift", "link")
    expect(page.get_by_text("No drift: these rows")).to_be_visible()
    api.predict("failing", marked_csv("binary", 900, 2).replace(",red,", ",blue,"))
    expect(rows_of(page, "drift by column").first).to_contain_text("colour drifted")
    expect(page.get_by_role("img", name="Drift over time")).to_contain_text(MARKUP)
    look(page, "monitor-drift")
    press(page, "Rows", "link")
    expect(rows_of(page, "logged rows").get_by_text("wrong").first).to_be_visible()
    look(page, "monitor-rows")


def test_labels_and_erasures_that_do_nothing_are_no_successes(api, page, watched):
    watched("idle")
    api.predict("idle@production", toy_csv("binary", 20))
    visit(page, "monitors/idle/answers")
    card = part(page, "Send true answers")
    drop(card, "customer,y\nr1,yes\nr2,no\n")
    press(page, "Send the answers")
    expect(page.get_by_role("alert")).to_contain_text("The rows lack 'id'")
    drop(card, "id,y\nx1,yes\nx2,no\n")
    press(page, "Send the answers")
    expect(card.locator(".notice:not(.good)")).to_contain_text("Of 2 answers, none matched a row.")
    press(page, "Rows", "link")
    control(page, "Id").fill("nobody")
    press(page, "Erase this id")
    press(page, "Erase")
    expect(part(page, "Newest rows").locator(".notice")).to_contain_text("Nothing was erased")
    expect(page.locator(".notice.good")).to_have_count(0)


def test_the_newest_rows_follow_the_log_and_all_of_an_ids_can_be_seen(api, page, watched):
    watched("fresh")
    visit(page, "monitors/fresh/rows")
    expect(page.get_by_text("No rows yet.")).to_be_visible()
    api.predict("fresh@production", toy_csv("binary", 3))
    expect(rows_of(page, "logged rows")).to_have_count(3)
    api.predict("fresh@production", re.sub(r"\nr\d+", "\nsame", toy_csv("binary", 26)))
    expect(page.get_by_text("The newest 20 rows.")).to_be_visible()
    control(page, "Id").fill("same")
    press(page, "Look up")
    expect(page.get_by_text("The newest 20 rows of same.")).to_be_visible()
    press(page, "Show older")
    expect(page.get_by_text("In all, 26 rows of same.")).to_be_visible()
    press(page, "Erase this id")
    press(page, "Erase")
    expect(page.locator(".notice.good")).to_have_text("Erased 26 rows and 0 answers.")


def test_fewer_days_and_turning_off_ask_first(api, page, watched):
    watched("kept")
    visit(page, "monitors/kept/settings")
    for days, answer, stored in ((7, "Cancel", 30), (7, "Erase the older rows", 7), (9, None, 9)):
        control(page, "Days to keep them").fill(str(days))
        form = page.locator("main form").element_handle()
        press(page, "Save the settings")
        if answer:
            expect(page.get_by_role("dialog")).to_contain_text("is erased at once")
            press(page, answer)
        if answer != "Cancel":
            form.wait_for_element_state("hidden")
        expect(page.get_by_role("button", name="Save the settings")).to_be_enabled()
        assert api.ok("GET", "/v1/monitors/kept")["retention_days"] == stored
    press(page, "Turn off")
    press(page.get_by_role("dialog"), "Turn off")
    page.wait_for_url(re.compile("#/monitors$"))
    api.refused("GET", "/v1/monitors/kept", 404, "not_found")


def test_the_next_version_starts_from_the_served_one_and_leaves_nothing_if_refused(
    api, page, watched
):
    watched("next")
    rows = toy_csv("binary", 100, 1).replace("\nr", "\nnew")
    api.predict("next@production", rows)
    api.ok("POST", "/v1/monitors/next/labels", content=rows)
    visit(page, "monitors/next/answers")
    press(page, "Make a dataset of the answered rows")
    expect(page.get_by_text("Made next (labelled), of 100 rows.")).to_be_visible()
    press(page, "Train the next version", "link")
    expect(page.get_by_role("heading", name="next:1")).to_be_visible()
    card = part(page, "Train the next version")
    expect(card).to_contain_text("Chosen: next (labelled)")
    expect(card).to_be_in_viewport()

    before = api.items("/v1/datasets")
    page.route("**/v1/jobs", lambda route: route.continue_(post_data="{}"), times=1)
    press(page, "Train the next version")
    expect(card.get_by_role("alert")).to_be_visible()
    assert api.items("/v1/datasets") == before
    job = run_job(api, page, "Train the next version")
    assert api.ok("GET", f"/v1/datasets/{job['dataset_id']}")["n_rows"] == 400
