"""In the console a choice is kept and used, a caption is true, and a refusal is no dead end."""

import io
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from ptarl_core.classical import METHODS
from tests.app.in_process import serving
from tests.system.console import (
    choose,
    console_page,
    control,
    download,
    download_rows,
    drop,
    figure,
    look,
    part,
    press,
    rows_of,
    run_job,
    visit,
)
from tests.system.test_console_data import with_column
from tests.toys import toy_csv

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}
TABLE, NEW_ROWS = toy_csv("binary", 300), toy_csv("binary", 100, 1)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as api:
        yield api


@pytest.fixture(scope="module")
def model(api):
    return api.train(TABLE, name="weak", ignore_columns=["b"], positive_class="yes", **LINEAR)


@pytest.fixture
def page(api):
    with console_page(str(api.base_url)) as page:
        yield page


def alert(page):
    return page.get_by_role("alert")


def test_a_threshold_holds_on_every_tab_is_named_and_becomes_a_version(api, page, model):
    visit(page, f"models/{model['id']}/scores")
    card = part(page, "Where to draw the line")
    control(card, "Cost of a miss").fill("")
    expect(alert(page)).to_have_text("Cost of a miss: give a number.")
    expect(figure(card, "Cost")).to_have_text("–")
    expect(card.get_by_role("button", name="Find the cheapest")).to_be_disabled()
    control(card, "Cost of a miss").fill("20")
    press(card, "Find the cheapest")
    chosen = figure(card, "Flagged from").inner_text()
    assert float(chosen) < 0.3
    look(page, "threshold")

    press(page, "Try a row", "link")
    expect(part(page, "The answer")).to_contain_text(f"the threshold {float(chosen):.1%}")
    press(page, "Files", "link")
    drop(part(page, "Work on a file"), NEW_ROWS)
    press(page, "Evaluate")
    path = f"/v1/models/{model['id']}/evaluate"
    at, usual = (api.ok("POST", path + x, content=NEW_ROWS) for x in (f"?threshold={chosen}", ""))
    assert at["metrics"]["accuracy"] != usual["metrics"]["accuracy"]
    scores = part(page, "Scores on these rows")
    expect(figure(scores, "Accuracy")).to_have_text(f"{at['metrics']['accuracy']:.1%}")
    expect(scores).to_contain_text(f"at the threshold {chosen}")
    press(page, "Predict")
    expect(part(page, "Predictions")).to_contain_text(f"at the threshold {chosen}")

    press(page, "Models", "link")
    expect(page.get_by_role("heading", name="Models", exact=True)).to_be_visible()
    page.go_back()
    expect(control(page, "Threshold")).to_have_value(chosen)
    press(page, "Scores", "link")
    expect(figure(card, "Flagged from")).to_have_text(chosen)
    expect(control(card, "Cost of a miss")).to_have_value("20")
    press(page, "Save as a new version")
    expect(rows_of(page, "versions").first).to_contain_text(f"at the threshold {chosen}")
    assert api.ok("GET", "/v1/models/weak:2")["threshold"] == float(chosen)
    expect(part(page, "The threshold that you are trying")).to_have_count(0)


def test_a_number_that_cannot_be_read_is_an_error_and_starts_nothing(api, page, model):
    n_jobs = len(api.items("/v1/jobs"))
    visit(page, f"datasets/{model['dataset_id']}")
    choose(page, {"When to flag a row": "By what errors cost"})
    page.get_by_text("More options").click()
    page.get_by_text("Hyper-parameters of PTaRL").click()
    for label, text, cause, mended in (
        ("Time limit, seconds", "20 sec", "“20 sec” is not a plain number", ""),
        ("Cost of a miss", "", "give a number", "2"),
        ("Cost of a false alarm", "1,5", "“1,5” is not a plain number", "1"),
        ("Seed", "1.5", "it should be a whole number", ""),
        ("learning_rate", "0", "it should be above 0", ""),
    ):
        control(page, label).fill(text)
        press(page, "Train")
        expect(alert(page)).to_contain_text(f"{label}: {cause}")
        expect(control(page, label)).to_be_focused()
        control(page, label).fill(mended)
    visit(page, f"models/{model['id']}/try")
    control(page, "Threshold").fill("30%")
    expect(alert(page)).to_contain_text("Threshold: “30%” is not")
    assert len(api.items("/v1/jobs")) == n_jobs


def test_a_recipe_hyper_parameters_and_monotone_columns_reach_the_job(api, page, monkeypatch):
    monkeypatch.setattr(type(METHODS["catboost"]), "optional_package", "no_such_package")
    dataset = f"datasets/{api.upload(toy_csv('regression', 100))['id']}"
    visit(page, dataset)
    expect(page.get_by_role("option", name="XGBoost")).to_have_count(1)
    expect(page.get_by_role("option", name="CatBoost")).to_have_count(0)
    page.get_by_text("More options").click()
    page.get_by_text("Hyper-parameters of PTaRL").click()
    choose(page, {"Recipe": "The paper's", "Backbone": "resnet", "calibrate": "true"})
    control(page, "Most epochs").fill("2")
    control(page, "learning_rate").fill("0.01")
    look(page, "hyper-parameters")
    config = run_job(api, page)["config"]
    assert (config["recipe"], config["backbone"]) == ("paper", "resnet")
    assert config["params"] == {"calibrate": True, "learning_rate": 0.01}

    visit(page, dataset)
    choose(page, {"Monotone in a": "Only rises"})
    press(page, "Train")
    expect(alert(page)).to_contain_text("Algorithm: what is chosen does not suit")
    choose(page, {"Algorithm": "LightGBM"})
    config = run_job(api, page)["config"]
    assert (config["monotone"], config["params"]) == ({"a": "increasing"}, {})


def test_a_files_options_do_not_pass_to_another_file_or_sheet(api, page, model):
    main = page.locator("main")
    drop(main, "a,b\n", "bad.csv")
    expect(alert(page)).to_contain_text("Add some, or set “Header: None”.")
    press(alert(page), "“Header: None”")
    expect(control(page, "Header")).to_be_focused()
    control(page, "Lines to skip").fill("3")
    drop(main, TABLE, "one.csv", "two.csv")
    expect(page.get_by_text("none was taken: one.csv, two.csv")).to_be_visible()
    drop(main, TABLE)
    expect(page.get_by_text("Rows 1 to 5 of 300")).to_be_visible()

    visit(page, f"models/{model['id']}/files")
    drop(part(page, "Work on a file"), "x\n", "bad.csv")
    page.get_by_text("How to read the file").click()
    control(page, "Lines to skip").fill("3")
    drop(part(page, "Work on a file"), NEW_ROWS)
    expect(control(page, "Lines to skip")).to_have_value("")

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Note"])
    for name, titles in (("May", [["A", "title"]] * 2), ("June", [])):
        sheet = book.create_sheet(name)
        for row in [*titles, [name, "sold"], *([i, i % 2] for i in range(9))]:
            sheet.append(row)
    book.save(file)
    visit(page, "datasets")
    expect(page.get_by_role("heading", name="Drop a table here")).to_be_visible()
    upload = {"name": "book.xlsx", "mimeType": "application/zip", "buffer": file.getvalue()}
    page.locator("input[type=file]").set_input_files(upload)
    expect(alert(page)).to_contain_text("To read another ('May', 'June'), set “Sheet”.")
    control(page, "Sheet").fill("May")
    control(page, "Lines to skip").fill("2")
    press(page, "Read book.xlsx again")
    page.get_by_text("Read it differently").click()
    control(page, "Sheet").fill("June")
    press(page, "Read it again")
    expect(page.get_by_label("Table of rows").locator("th")).to_have_text(["June", "sold"])
    expect(page.get_by_text("Rows 1 to 5 of 9")).to_be_visible()


def test_any_delimiter_is_typed_and_the_mended_copy_is_told_from_the_misread(api, page):
    dataset = api.upload(TABLE.replace(",", "%"), name="odd.csv", delimiter=",", has_header=True)
    visit(page, f"datasets/{dataset['id']}")
    page.get_by_text("Read it differently").click()
    control(page, "Delimiter").fill("%")
    press(page, "Read it again")
    expect(page.get_by_label("Table of rows").locator("th")).to_have_count(6)
    choose(page, {"Column to predict": "y"})
    choose(page, {"Algorithm": "Linear model"})
    job = run_job(api, page)
    name = 'odd.csv (300 × 6, split at "%")'
    visit(page, "jobs")
    expect(rows_of(page, "jobs").first).to_contain_text(name)
    visit(page, f"models/{job['model_id']}/files")
    options = control(page, "Or a stored dataset").locator("option", has_text="odd.csv")
    expect(options).to_contain_text([name, "odd.csv (300 × 1)"])
    visit(page, "datasets")
    expect(rows_of(page, "datasets").first).to_contain_text('split at "%"')


def test_the_target_stays_through_a_retype_and_another_reading(api, page):
    table = with_column(toy_csv("regression", 60), "code", lambda i: ["1.50", "2.50"][i % 2])
    visit(page, f"datasets/{api.upload(table)['id']}")
    target = control(page, "Column to predict")
    choose(page, {"Type of y": "Identifier"})
    expect(target).to_have_value("y")
    choose(page, {"Type of y": "Date or time"})
    press(page, "Train")
    expect(alert(page)).to_contain_text("Column to predict: what is chosen does not suit")
    choose(page, {"Type of y": "Number", "Column to predict": "code"})
    classes = control(page, "Class to find").locator("option")
    expect(classes).to_have_text(["Detect", "1.5", "2.5"])
    choose(page, {"Type of code": "Category"})
    expect(control(page, "Class to find")).to_be_editable()
    expect(classes).to_have_count(0)
    press(page, "Read it again with these types")
    expect(classes).to_have_text(["Detect", "1.50", "2.50"])

    page.get_by_text("Read it differently").click()
    control(page, "Column names").fill("\n".join("pqrstuv"))
    with page.expect_response("**/reread"):
        press(page, "Read it again")
    expect(alert(page)).to_contain_text("“Type”: the table has no column 'code'")
    visit(page, f"datasets/{api.upload(table)['id']}")
    page.get_by_text("Read it differently").click()
    control(page, "Column names").fill("\n".join("pqrstuv"))
    press(page, "Read it again")
    expect(page.get_by_text("This does not suit the columns")).to_be_visible()
    expect(target).to_have_value("y")


def test_a_file_keeps_the_columns_that_a_dataset_keeps_and_a_double_click_is_one(api, page, model):
    rows = with_column(NEW_ROWS, "branch", lambda i: f"b{i % 3}")
    dataset = api.upload(rows)
    visit(page, f"models/{model['id']}/files")
    drop(part(page, "Work on a file"), rows)
    control(page, "Reasons for each row").fill("2")
    press(page, "Predict")
    direct = download_rows(page, "Download CSV")[1]
    assert list(direct[0])[:7] == rows.partition("\n")[0].split(",")
    assert {row["reason_1"] for row in direct} <= {"a", "noise", "colour"}
    n_jobs = len(api.items("/v1/jobs"))
    control(page, "Or a stored dataset").select_option(dataset["id"])
    page.get_by_role("button", name="Predict", exact=True).dblclick()
    page.wait_for_url(re.compile("#/jobs/"))
    api.finish({"id": page.url.rpartition("/")[2]})
    expect(page.get_by_text("at the threshold 0.5")).to_be_visible()
    assert list(download_rows(page, "Download CSV")[1][0]) == list(direct[0])
    assert len(api.items("/v1/jobs")) == n_jobs + 1


@pytest.mark.parametrize(
    ("options", "statistic", "metric"),
    [
        ({"loss": "quantile", "quantile": 0.9}, "90th percentile", "Pinball loss"),
        ({"loss": "log"}, "geometric mean", "RMSE of logarithms"),
    ],
)
def test_a_model_says_what_its_answer_is_and_leads_with_its_loss(
    api, page, options, statistic, metric
):
    boosted = {"algorithm": "lightgbm", "params": {"n_estimators": 20}, "max_epochs": None}
    model = api.train(toy_csv("regression", 200), **boosted, **options)
    visit(page, "models")
    expect(rows_of(page, "models").first).to_contain_text(f"the {statistic} of y{metric}")
    visit(page, f"models/{model['id']}/scores")
    scores = part(page, "Test scores")
    expect(scores.get_by_role("group").first).to_contain_text(metric)
    expect(scores).to_contain_text(f"The baseline gives every row the {statistic}.")
    expect(part(page, "Predicted against true")).to_contain_text(f"It predicts the {statistic}")
    press(page, "Try a row", "link")
    expect(part(page, "The answer")).to_contain_text(f"the {statistic} of y")


def test_weighted_counts_are_called_so_and_add_up(api, page):
    table = with_column(TABLE, "w", lambda i: [0.21, 7, 4][i % 3])
    model = api.train(table, weight_column="w", ignore_columns=["b"], **LINEAR)
    visit(page, f"models/{model['id']}/scores")
    card = part(page, "Where to draw the line")
    expect(card).to_contain_text("weight in w, so the matrix has shares of the total weight")
    shares = card.locator(".matrix .figure").all_text_contents()
    assert sum(float(text.removesuffix("%")) for text in shares) == pytest.approx(100, abs=0.2)
    expect(part(page, "Test scores")).to_contain_text("Each row counts as its weight in w.")
    expect(part(page, "Confusion matrix")).to_contain_text("Each counts once here")
    look(page, "weights")
    press(page, "Files", "link")
    drop(part(page, "Work on a file"), NEW_ROWS)  # which have no weights
    press(page, "Evaluate")
    expect(card).to_contain_text("On these rows")
    assert sum(map(int, card.locator(".matrix .figure").all_text_contents())) == 100


def test_a_trees_rules_have_their_threshold_and_all_values_and_a_row_its_rule(api, page):
    lines = [f"t{i % 30},{'yes' if i % 30 < 12 and i % 7 else 'no'}" for i in range(600)]
    options = {"algorithm": "cart", "params": {"max_depth": 1}, "threshold": 0.2}
    model = api.train("\n".join(["town,y", *lines]), max_epochs=None, **options)
    rules = api.ok("GET", f"/v1/models/{model['id']}/rules")["rules"]
    visit(page, f"models/{model['id']}")
    expect(part(page, "Rules")).to_contain_text("A rule says yes from a probability of 20.0% on")
    (values,) = (rule["conditions"][0]["values"] for rule in rules if rule["prediction"] == "yes")
    assert len(values) > 8
    expect(part(page, "Rules")).to_contain_text(", ".join(f'"{value}"' for value in values))
    look(page, "rules")
    press(page, "Try a row", "link")
    for rule in rules:
        control(page, "town").select_option(label=rule["conditions"][0]["values"][0])
        expect(part(page, "The answer").locator(".rule")).to_contain_text(
            rule["conditions"][0]["text"]
        )


def test_groups_are_compared_and_the_report_is_downloaded(api, page, model):
    visit(page, f"models/{model['id']}/groups")
    choose(page, {"Column to group by": "colour"})
    found = api.ok("GET", f"/v1/models/{model['id']}/held-out/evaluation?by=colour")
    expect(rows_of(page, "groups")).to_have_count(len(found["groups"]))
    flagged = rows_of(page, "groups").first.locator("[data-label=Flagged]")
    expect(flagged).to_contain_text(f"{found['groups'][0]['share_flagged']:.1%}")
    expect(rows_of(page, "gaps")).to_have_count(len(found["gaps"]))
    look(page, "groups")
    name, path = download(page, "Download the report")
    assert name == "weak-v1-report.html" and "green" in path.read_text()
    press(page, "Files", "link")
    drop(part(page, "Work on a file"), with_column(NEW_ROWS, "sex", lambda i: "fm"[i % 2]))
    control(page, "Column to group by").fill("sex")
    press(page, "Evaluate")
    expect(part(page, "By sex").locator("tbody tr")).to_have_count(2)


def test_the_lists_have_a_comparison_and_its_winner_once(api, page):
    job = api.finish(api.submit(TABLE, kind="compare", algorithms=["cart", "linear"], name="won"))
    visit(page, "models")
    expect(rows_of(page, "models").first).to_contain_text("won:1Linear model")
    expect(rows_of(page, "models").nth(1)).to_contain_text("CART tree for y")
    created = api.items("/v1/models")
    twins = [m for m in created if m["dataset_id"] == job["dataset_id"] and not m["name"]]
    (twin,) = (m["id"] for m in twins if m["algorithm"] == "linear")
    expect(page.locator(f"a[href$={twin}]")).to_have_count(0)
    with page.expect_response("**/v1/jobs?parent_id=none"):
        visit(page, "jobs")
    expect(rows_of(page, "jobs").first).to_contain_text("Compare algorithms")


def test_a_part_that_failed_to_load_is_tried_again(page, model):
    for tab, route, title in (
        ("scores", "**/held-out/evaluation?", "Where to draw the line"),
        ("versions", "**/v1/models?name=weak", "Versions of weak"),
    ):
        page.route(lambda url, end=route[2:]: url.endswith(end), lambda x: x.abort(), times=1)
        visit(page, f"models/{model['id']}/{tab}")
        expect(alert(page)).to_contain_text("The service does not answer")
        press(page, "Try again")
        expect(part(page, title)).to_be_visible()


def test_advice_is_given_only_about_a_control_that_can_be_reached(api, page):
    table = toy_csv("binary", 200)
    labels = [line.rpartition(",")[2] for line in table.splitlines()[1:]]
    table = with_column(table, "after", lambda i: labels[i].upper())
    model = api.train(table, **LINEAR)
    assert any("put it in `ignore_columns`" in text for text in model["warnings"])
    visit(page, f"models/{model['id']}")
    link = page.get_by_role("link", name="the unticked columns")
    expect(link).to_have_attribute("href", f"#/datasets/{model['dataset_id']}")

    rows = f"Title\n{table}"
    dataset = api.upload(rows)
    press(page, "Files", "link")
    card = part(page, "Work on a file")
    drop(card, rows)
    press(page, "Check drift")
    notice = part(page, "Drift").get_by_text("Text above the rows was skipped")
    expect(notice).to_contain_text("set “Lines to skip” and “Header”.")
    control(card, "Or a stored dataset").focus()
    control(card, "Or a stored dataset").select_option(dataset["id"])
    press(page, "Check drift")
    expect(notice).to_have_text("Text above the rows was skipped, in line 1 ('Title').")
    drop(card, "\n".join(table.splitlines()[:6]))
    press(page, "Check drift")
    expect(part(page, "Drift")).to_contain_text("Too few rows to tell: on 5 rows")
