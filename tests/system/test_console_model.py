"""A model's tabs in the console: its scores, its prototypes, a row to try, and files."""

import re
from functools import cache
from pathlib import Path

import pytest
from playwright.sync_api import Locator, expect
from scipy.spatial.distance import cdist

from tests.app.in_process import serving
from tests.system.console import (
    LINK,
    MARKUP,
    console_page,
    control,
    download_rows,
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
from tests.toys import json_rows, toy_csv

RELEASED = sorted((Path(__file__).parents[1] / "released").glob("*/model.ptarl"))
LONG = "the_amount_that_the_customer_spent_in_the_shop_during_"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as api:
        yield api


@pytest.fixture(scope="module")
def trained(api):
    return cache(lambda task: api.train(marked_csv(task), name=task))


@pytest.fixture
def page(api):
    with console_page(str(api.base_url)) as page:
        yield page


def test_the_list_and_the_page_lead_with_the_same_test_score(page, trained):
    metrics = trained("regression")["metrics"]
    shown = f"{metrics['test']['rmse']:.4g}"
    assert shown != f"{metrics['validation']['rmse']:.4g}"
    visit(page, "models")
    row = rows_of(page, "models").filter(has_text="regression:1")
    expect(row).to_contain_text(f"RMSE {shown} on test rows")
    press(page, "regression:1", "link")
    scores = part(page, "Test scores")
    expect(figure(scores, "RMSE")).to_have_text(shown)
    low, high = metrics["test_intervals"]["rmse"]
    expect(scores).to_contain_text(f"95% interval {low:.4g} to {high:.4g}")
    expect(scores).to_contain_text(f"Baseline {metrics['test_baseline']['rmse']:.4g}")


def test_a_card_has_its_count_and_interval_and_a_row_its_segment_and_lean(api, page, trained):
    path = f"/v1/models/{trained('regression')['id']}"
    cards = api.ok("GET", f"{path}/prototypes")["prototypes"]
    card = max(cards, key=lambda card: card["n_rows"] or 0)
    low, high = (
        f"{end:,.0f}" if end >= 1000 else f"{end:.4g}" for end in card["outcome"]["interval"]
    )
    visit(page, "models/regression")
    tile = page.get_by_role("article", name=card["name"], exact=True)
    expect(tile).to_contain_text(f"in its {card['n_rows']} rows (95% interval {low} to {high})")

    rows = json_rows(marked_csv("regression", 200, 1))
    found = api.ok("POST", f"{path}/predict?segment=true", json={"rows": rows})["predictions"]
    row, segment = next(
        (row, x["segment"])
        for row, x in zip(rows, found, strict=True)
        if x["segment"]["leans_to"] and None not in row.values()
    )
    press(page, "Try a row", "link")
    control(page, "colour").select_option(label=row["colour"])
    for name in (MARKUP, "b", "noise"):
        control(page, name).fill(str(row[name]))
    expect(part(page, "The answer")).to_contain_text(
        f"Its segment{segment['name']}Its answer leans to {segment['leans_to']['name']},"
    )


def test_the_map_is_coloured_by_prototype_or_by_outcome(api, page, trained):
    path = f"/v1/models/{trained('binary')['id']}"
    leads = api.ok("GET", f"{path}/figures")["map"]["prototypes"]
    held_out = api.ok("GET", f"{path}/held-out", params={"format": "json", "part": "validation"})
    assert sorted(leads) == sorted(row["segment_index"] for row in held_out["rows"])
    visit(page, "models/binary")
    card = part(page, "Map")
    expect(card.locator(".point")).to_have_count(len(leads))
    names = {row["segment_name"] for row in held_out["rows"]}
    assert set(card.locator(".key .tag").all_text_contents()) == names
    control(card, "Colour by").select_option(label="y")
    expect(card.locator(".key .tag")).to_have_text([LINK, "no"])
    ours, others = (trace.locator(".point").all() for trace in card.locator(".trace").all())
    places = [
        [(box["x"], box["y"]) for box in map(Locator.bounding_box, x)] for x in (ours, others)
    ]
    ours[cdist(*places).min(axis=1).argmax()].hover(force=True)  # one that no other point covers
    expect(card.locator(".hovertext")).to_contain_text(f"y: {LINK}")
    assert card.locator("svg a, img").count() == 0


def test_the_slider_moves_the_matrix_and_its_threshold_goes_on_to_a_file(api, page, trained):
    path = f"/v1/models/{trained('binary')['id']}/held-out/evaluation"
    evaluation = api.ok("GET", path, params={"part": "validation"})
    assert evaluation["classes"] == [LINK, "no"]
    (passed, alarms), (missed, found) = evaluation["confusion_matrix"]
    visit(page, "models/binary/scores")
    card = part(page, "Where to draw the line")
    counts = card.get_by_role("table", name="Confusion matrix").locator(".figure")
    expect(counts).to_have_text([str(n) for n in (found, missed, alarms, passed)])
    sizes = [own["n_rows"] for own in api.ok("GET", path)["per_prototype"] if own["n_rows"]]
    marks = rows_of(page, "errors by prototype").locator("td:last-child")
    n_few = sum(size < 10 for size in sizes)
    expect(marks).to_have_text(
        [re.compile(r"^[\d.<>]+%")] * (len(sizes) - n_few) + [re.compile("^few rows")] * n_few
    )
    assert n_few
    look(page, "scores-binary")

    control(card, "Cost of a miss").fill("7")
    press(card, "Find the cheapest")
    least = min(t["false_positives"] + 7 * t["false_negatives"] for t in evaluation["thresholds"])
    expect(figure(card, "Cost")).to_have_text(f"{least:g}")
    control(card, "Threshold").press("Home")
    expect(counts).to_have_text([str(n) for n in (found + missed, 0, alarms + passed, 0)])
    expect(control(card, "Threshold")).to_be_focused()

    press(page, "Files", "link")
    drop(part(page, "Work on a file"), marked_csv("binary", 40, 1))
    press(page, "Predict")
    assert {row["prediction"] for row in download_rows(page, "Download CSV")[1]} == {"no"}


def test_a_number_is_drawn_against_the_truth_and_classes_as_a_matrix(page, trained):
    visit(page, f"models/{trained('regression')['id']}/scores")
    plot = page.get_by_role("img", name="Predicted against true")
    expect(plot.locator(".scatterlayer .trace").first.locator(".point")).to_have_count(60)
    look(page, "scores-regression")
    name, rows = download_rows(page, "Download the test rows, with their predictions")
    assert (name, len(rows)) == ("regression-v1-test-rows.csv", 60)

    visit(page, f"models/{trained('multiclass')['id']}/scores")
    cells = page.get_by_role("img", name="Confusion matrix").locator(".heatmap-label")
    expect(cells).to_have_count(9)
    assert sum(map(int, cells.all_text_contents())) == 60
    look(page, "scores-multiclass")


def test_a_row_gets_choices_an_interval_what_if_and_neighbours(api, page, trained):
    visit(page, f"models/{trained('regression')['id']}/try")
    options = control(page, "colour").locator("option")
    expect(options).to_have_text(["blue", "green", "red", "(missing)"])
    control(page, "colour").select_option(label="red")
    control(page, MARKUP).fill("-1")
    control(page, "b").fill("1")
    control(page, "noise").fill("")
    control(page, "Interval").select_option(label="80%")
    row = {MARKUP: -1, "b": 1, "noise": None, "colour": "red"}
    reply = api.ok("POST", "/v1/models/regression/predict?interval=0.8", json={"rows": [row]})
    interval = reply["predictions"][0]["interval"]
    expect(part(page, "The answer")).to_contain_text(
        f"80% interval: {interval['lower']:.4g} to {interval['upper']:.4g}"
    )
    expect(page.get_by_role("img", name="What if")).to_be_visible()
    press(page, "Find similar rows")
    expect(rows_of(page, "similar rows")).to_have_count(5)
    expect(rows_of(page, "similar rows").first).to_contain_text("red")
    look(page, "try-regression")
    control(page, "Column to vary").select_option("colour")
    expect(page.get_by_role("img", name="What if")).to_contain_text("red (this row)")


def test_a_rare_category_is_not_offered_but_may_be_typed(api, page):
    content = toy_csv("binary").replace(",red,", ",mauve,", 4)
    model = api.train(content, algorithm="linear", params={}, max_epochs=None)
    visit(page, f"models/{model['id']}/try")
    hints = page.locator("datalist option")
    expect(hints).to_have_count(3)
    assert hints.evaluate_all("all => all.map((x) => x.value)") == ["blue", "green", "red"]
    control(page, "colour").fill("mauve")
    expect(part(page, "The answer")).to_contain_text("mauve")


def test_an_answer_is_never_shown_for_another_row(page, trained):
    visit(page, f"models/{trained('binary')['id']}/try")
    answer, held = part(page, "The answer"), []
    expect(answer.locator("output")).to_be_visible()
    page.route("**/explain*", lambda route: held.append(route), times=1)
    with page.expect_request("**/explain*"):
        control(page, MARKUP).fill("9")
    expect(answer.locator("output")).to_have_count(0)
    expect(page.get_by_role("img", name="What if")).to_have_count(0)

    control(page, MARKUP).fill("three")
    expect(answer.get_by_role("alert")).to_contain_text("'three' is not a number")
    held[0].fulfill(response=held[0].fetch())  # the answer for 9 comes late
    page.wait_for_timeout(500)
    expect(answer.get_by_role("alert")).to_be_visible()
    expect(answer.locator("output")).to_have_count(0)
    expect(control(page, MARKUP)).to_be_focused()


def test_a_file_is_predicted_evaluated_and_checked_for_drift(api, page, trained):
    visit(page, f"models/{trained('binary')['id']}/files")
    card, table = part(page, "Work on a file"), marked_csv("binary", 200, 1)
    press(page, "Predict")
    expect(page.get_by_role("alert")).to_contain_text("Drop a file")
    drop(card, table, "../<i>May</i>.csv")
    press(page, "Predict")
    expect(rows_of(page, "predictions")).to_have_count(10)
    look(page, "predictions")
    name, rows = download_rows(page, "Download CSV")
    assert name == "i-May-i-predictions.csv"
    answers = api.predict("binary", table, segment=True)["predictions"]
    assert [(row["id"], row["prediction"], row["segment_name"]) for row in rows] == [
        (f"r{i}", own["prediction"], own["segment"]["name"]) for i, own in enumerate(answers)
    ]

    press(page, "Evaluate")
    accuracy = api.ok("POST", "/v1/models/binary/evaluate", content=table)["metrics"]["accuracy"]
    expect(figure(part(page, "Scores on these rows"), "Accuracy")).to_have_text(f"{accuracy:.1%}")
    scores = {row["Score"]: row for row in download_rows(page, "Download the scores")[1]}
    assert float(scores["Accuracy"]["../<i>May</i>.csv"]) == accuracy

    no_ids = "\n".join(line.partition(",")[2] for line in table.splitlines())
    drop(card, no_ids.replace(",red,", ",blue,"))
    expect(part(page, "Scores on these rows")).to_have_count(0)
    press(page, "Predict")
    expect(rows_of(page, "predictions")).to_have_count(10)
    press(page, "Check drift")
    expect(rows_of(page, "drift by column").first).to_contain_text("colour drifted")
    look(page, "drift")
    first = download_rows(page, "Download the report")[1][0]
    assert (first["Name"], first["Drifted"]) == ("colour", "true")


def test_a_stored_dataset_is_predicted_by_a_job(api, page, trained):
    dataset = api.upload(marked_csv("binary", 30, 2), name="June sales.csv")
    visit(page, f"models/{trained('binary')['id']}/files")
    control(page, "Or a stored dataset").select_option(dataset["id"])
    run_job(api, page, "Predict")
    name, rows = download_rows(page, "Download CSV")
    assert (name, len(rows), rows[0]["id"]) == ("June-sales-predictions.csv", 30, "r0")


def test_a_trees_rules_give_a_probability_and_long_names_stay_apart(api, page):
    table = toy_csv("binary", 300).replace("id,a,b,", f"id,{LONG}May,{LONG}June,")
    model = api.train(table, algorithm="cart", max_epochs=None, params={"max_depth": 2})
    rules = api.ok("GET", f"/v1/models/{model['id']}/rules")["rules"]
    largest = max(rules, key=lambda rule: rule["n_rows"])
    visit(page, f"models/{model['id']}")
    sureness = (
        rows_of(page, "rules")
        .first.locator("[data-label='Probability of " + model["positive_class"] + "']")
        .inner_text()
    )
    share = largest["probabilities"][model["positive_class"]]
    assert float(sureness.strip("%\n")) == pytest.approx(100 * share, abs=0.5)
    for month in ("May", "June"):
        expect(page.get_by_role("img", name="Importance")).to_contain_text(LONG + month)
    look(page, "long-names")


def test_a_description_and_tags_are_kept(api, page, trained):
    visit(page, f"models/{trained('binary')['id']}")
    control(page, "Description").fill(MARKUP)
    press(page, "Save the description")
    expect(page.get_by_text("Saved.")).to_be_visible()
    for tag in ("team", "old"):
        control(page, "Tag").fill(tag)
        control(page, "Its value").fill("sales")
        press(page, "Add the tag")
        expect(page.get_by_text(f"{tag}: sales")).to_be_visible()
    press(page, "Remove tag old")
    expect(page.get_by_text("old: sales")).to_have_count(0)
    model = api.ok("GET", "/v1/models/binary")
    assert (model["description"], model["tags"]) == (MARKUP, {"team": "sales"})


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.parent.name)
def test_a_model_of_an_earlier_release_is_imported_and_every_tab_opens(page, file):
    visit(page, "models")
    control(page, "Model name").fill(f"old-{file.parent.name}")
    page.locator("input[type=file]").set_input_files(file)
    expect(page.locator("article").first).to_be_visible()
    for tab in ("Overview", "Scores", "Groups", "Files", "Versions", "Try a row"):
        press(page, tab, "link")
        expect(page.get_by_role("link", name=tab)).to_have_attribute("aria-current", "page")
        look(page, f"release-{file.parent.name}-{tab}")
        expect(page.get_by_role("alert")).to_have_count(0)
    expect(part(page, "The answer").locator("output")).to_be_visible()
