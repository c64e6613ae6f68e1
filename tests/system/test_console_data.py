"""The console's datasets, its training form and its jobs. A job runs only when a test says so."""

import io
import re

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.app.in_process import serving
from tests.app.test_entities import visits_csv
from tests.system.console import (
    choose,
    console_page,
    control,
    drop,
    figure,
    look,
    part,
    press,
    rows_of,
    run_job,
    visit,
)
from tests.toys import mixed_csv, toy_csv

TREES = {"kind": "compare", "algorithms": ["cart", "linear", "id3"]}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("console")) as api:
        yield api


@pytest.fixture
def page(api):
    with console_page(str(api.base_url)) as page:
        yield page


def with_column(table, name, cell_of):
    header, *lines = table.splitlines()
    return "\n".join([f"{name},{header}", *(f"{cell_of(i)},{x}" for i, x in enumerate(lines))])


def test_a_refused_file_is_read_with_other_options_and_then_read_again(page):
    lines = ["a,b,y", *(f"{i},{25 if i == 1 else i},x" for i in range(30)), "1,2,3,4", "5,6,z"]
    drop(page.locator("main"), "\n".join(lines))
    expect(page.get_by_role("alert")).to_contain_text("set “Rows of the wrong width: Skip them” to")
    choose(page, {"Rows of the wrong width": "Skip them"})
    press(page, "Read rows.csv again")
    expect(rows_of(page, "rows").nth(1)).to_contain_text("25")
    press(page, "Later")
    expect(page.get_by_text("Rows 6 to 10 of 31")).to_be_visible()
    expect(page.get_by_role("button", name="Later")).to_be_focused()

    page.get_by_text("Read it differently").click()
    control(page, "Missing markers").fill("25")
    press(page, "Read it again")
    expect(rows_of(page, "rows").nth(1)).to_contain_text("missing")


def test_another_sheet_is_chosen_and_its_first_lines_are_skipped(api, page):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.create_sheet("Sales").append(["old", "names"])
    for sheet, header in zip(book, (["p", "q"], ["price", "sold"]), strict=True):
        for row in [header, *([i, i % 2] for i in range(9))]:
            sheet.append(row)
    book.save(file)
    visit(page, f"datasets/{api.upload(file.getvalue())['id']}")
    page.get_by_text("Read it differently").click()
    control(page, "Sheet").fill("Sales")
    control(page, "Lines to skip").fill("1")
    press(page, "Read it again")
    expect(page.get_by_label("Table of rows").locator("th")).to_have_text(["price", "sold"])


def test_a_columns_choices_outlast_a_change_of_type_and_going_back(api, page):
    visit(page, f"datasets/{api.upload(toy_csv('binary', 100))['id']}")
    control(page, "Use noise").uncheck()
    choose(page, {"Type of noise": "Category", "Algorithm": "CART tree"})
    expect(control(page, "Use noise")).not_to_be_checked()
    assert run_job(api, page)["config"]["ignore_columns"] == ["noise"]
    page.go_back()
    expect(control(page, "Type of noise")).to_have_value("categorical")
    expect(control(page, "Algorithm")).to_have_value("cart")
    expect(control(page, "Use noise")).not_to_be_checked()


def test_a_split_by_column_is_offered_only_where_it_can_work(api, page):
    table = toy_csv("binary", 100)
    visit(page, f"datasets/{api.upload(table)['id']}")
    expect(page.get_by_role("option", name="As a column says")).to_be_disabled()
    expect(page.get_by_text("needs a column that holds train, validation or test")).to_be_visible()

    parted = with_column(table, "part", lambda i: ["train", "validation", "test"][i % 3])
    visit(page, f"datasets/{api.upload(parted)['id']}")
    choose(page, {"Split": "As a column says", "Algorithm": "CART tree"})
    expect(control(page, "Split column").locator("option")).to_have_text(["part"])
    assert run_job(api, page)["config"]["split_column"] == "part"


def test_time_weights_text_and_costs_reach_the_job_and_the_model(api, page):
    table = with_column(mixed_csv("binary", 200), "weight", lambda i: 1 + i % 3)
    labels = [line.rpartition(",")[2] for line in table.splitlines()[1:]]
    table = with_column(table, "note", lambda i: f"they said {labels[i]} on day {i} of the sale")
    visit(page, f"datasets/{api.upload(table)['id']}")
    control(page, "Split").focus()
    choose(page, {"Split": "By time"})
    expect(control(page, "Split")).to_be_focused()
    choose(page, {"Time column": "when", "Row weights": "weight", "Type of note": "Free text"})
    choose(page, {"Class to find": "no", "When to flag a row": "By what errors cost"})
    choose(page, {"Algorithm": "Linear model"})
    control(page, "Cost of a miss").fill("4")
    expect(control(page, "Use note")).to_be_checked()
    look(page, "training")
    job = run_job(api, page)
    chosen = ["By time, on when", "Row weightsweight", "findno", "a miss4"]
    for route in (f"jobs/{job['id']}", f"models/{job['model_id']}"):
        visit(page, route)
        expect(page.get_by_role("heading", level=1)).to_contain_text(
            "Train" if route.startswith("jobs") else re.compile("^Linear")
        )
        for text in chosen:
            expect(part(page, "What was chosen")).to_contain_text(text)
    expect(part(page, "What was chosen")).to_contain_text("Free textnote")
    press(page, "Try a row", "link")
    control(page, "note").fill("they said no")
    expect(part(page, "The answer")).to_contain_text(re.compile(r"tell most in note: .*no \(\+"))
    choose(page, {"Column to vary": "when"})
    expect(page.get_by_role("img", name="What if")).to_contain_text("when")
    look(page, "try-text")


def test_groups_and_a_loss_are_chosen_for_a_number(api, page):
    visit(page, f"datasets/{api.upload(mixed_csv('regression', 200))['id']}")
    choose(page, {"Split": "By group", "Group column": "city", "Loss": "A quantile"})
    expect(page.get_by_role("option", name="CART tree")).to_have_count(0)
    choose(page, {"Algorithm": "Gradient boosting"})
    control(page, "Quantile").fill("0.9")
    config = run_job(api, page)["config"]
    assert (config["group_column"], config["loss"], config["quantile"]) == ("city", "quantile", 0.9)
    expect(part(page, "What was chosen")).to_contain_text("By group, on city")


def test_a_search_lists_its_trials(api, page):
    visit(page, f"datasets/{api.upload(toy_csv('binary', 100))['id']}")
    choose(page, {"Algorithm": "CART tree"})
    control(page, "Time limit, seconds").fill("5")
    trials = api.ok("GET", f"/v1/jobs/{run_job(api, page, 'Tune')['id']}/trials")["items"]
    expect(page.get_by_role("link", name="Open the best model")).to_be_visible()
    expect(rows_of(page, "trials")).to_have_count(len(trials))
    look(page, "search")


def test_errors_speak_of_the_forms_own_labels(api, page):
    visit(page, f"datasets/{api.upload(toy_csv('binary', 100))['id']}")
    control(page, "Model name").fill("my model")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_contain_text("Model name: use up to 100 letters")
    expect(control(page, "Model name")).to_be_focused()
    control(page, "Model name").fill("")
    control(page, "Time limit, seconds").fill("-1")
    press(page, "Train")
    expect(page.get_by_role("alert")).to_have_text("Time limit, seconds: it should be above 0.")


def test_the_list_of_jobs_follows_them_and_keeps_the_focus(api, page):
    job = api.submit(toy_csv("binary", 100), algorithm="cart")
    visit(page, "jobs")
    row = rows_of(page, "jobs").first
    expect(row).to_contain_text("Train CART tree for yqueued")
    dataset = row.locator("a[href*=datasets]")
    dataset.focus()
    api.finish(job)
    expect(row).to_contain_text("succeeded")
    expect(dataset).to_be_focused()
    expect(page.locator("main")).not_to_contain_text(re.compile("(job|ds|mdl)_"))


@pytest.mark.parametrize("deleted", ["job", "model"])
def test_a_deleted_winner_keeps_its_place_and_is_said_to_be_deleted(api, page, deleted):
    job = api.finish(api.submit(toy_csv("binary", 150), name=f"won-{deleted}", **TREES))
    winner, second, _ = api.ok("GET", f"/v1/jobs/{job['id']}/leaderboard")["items"]
    assert winner["algorithm"] == "linear"
    api.ok("DELETE", f"/v1/{deleted}s/{winner[f'{deleted}_id']}", 204)
    for model_id, place in ((job["model_id"], 0), (second["model_id"], 1)):
        visit(page, f"models/{model_id}")
        expect(rows_of(page, "candidates").nth(place)).to_contain_text("(this model)")
        expect(rows_of(page, "candidates").first).to_contain_text(f"{deleted} deleted")
        expect(part(page, "Leaderboard")).to_contain_text("The winner was deleted: Linear model")
    look(page, "deleted-winner")


def test_what_was_deleted_is_no_dead_end(api, page):
    job = api.finish(api.submit(toy_csv("binary", 100), algorithm="cart"))
    api.ok("DELETE", f"/v1/datasets/{job['dataset_id']}", 204)
    visit(page, f"models/{job['model_id']}/scores")
    expect(page.get_by_text("from a deleted dataset")).to_be_visible()
    expect(page.get_by_text("evaluate rows with known answers under Files")).to_be_visible()
    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    page.wait_for_url(re.compile("#/models$"))
    visit(page, f"jobs/{job['id']}")
    expect(page.get_by_text("Its model has been deleted.")).to_be_visible()
    expect(page.locator("main a")).to_have_count(0)
    visit(page, f"models/{job['model_id']}")
    expect(page.get_by_role("alert")).to_have_text(
        "There is no such model. It may have been deleted."
    )
    press(page, "See all models", "link")
    expect(page.get_by_role("heading", name="Models", exact=True)).to_be_visible()


def test_an_entity_is_found_scored_twice_and_may_be_left_out(api, page):
    dataset = f"datasets/{api.upload(visits_csv())['id']}"
    visit(page, dataset)
    choose(page, {"Algorithm": "Linear model"})
    job = run_job(api, page)
    split, metrics = job["result"]["split"], job["result"]["metrics"]
    for route in (f"jobs/{job['id']}", f"models/{job['model_id']}"):
        visit(page, route)
        expect(page.get_by_role("heading", level=1)).to_contain_text("Linear model for y")
        scores = part(page, "Test scores, on new entities")
        expect(scores).to_contain_text(split["reason"])
        expect(figure(scores, "RMSE")).to_have_text(f"{metrics['test']['rmse']:.4g}")
        expect(scores).to_contain_text(f"{metrics['test_known']['rmse']:.4g} on known entities")
    expect(part(page, "What was chosen")).to_contain_text("By group, on customer_id")
    look(page, "entities")
    press(page, "Try a row", "link")
    expect(part(page, "The answer")).to_contain_text("cust000")
    control(page, "customer_id").fill("")
    expect(part(page, "The answer")).to_contain_text('"customer_id":null')
    look(page, "try-entity")
    press(page, "Files", "link")
    drop(part(page, "Work on a file"), "age,spend\n40,1.5\n")
    press(page, "Predict")
    expect(rows_of(page, "predictions")).to_have_count(1)
    visit(page, dataset)
    choose(page, {"Split": "At random"})
    assert run_job(api, page)["result"]["split"]["by"] == "random"
