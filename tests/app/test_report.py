"""A model's report, over HTTP and from the client and the command line."""

import hashlib
import html
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.store import keys
from ptarl_client import Client
from tests.app.in_process import serving
from tests.app.test_groups import fit, people
from tests.system.browser import offline_page
from tests.toys import toy_csv

SECTIONS = [
    "Warnings", "Purpose and settings", "Data", "Split", "Scores", "Calibration", "Threshold",
    "Prototypes", "Important columns", "Groups", "Sign-off",
]  # fmt: skip
RELEASED = Path(__file__).parents[1] / "released"
MARKUP = '<img src="x.png"><b>{{7*7}}&amp;'


def page_of(api, model, **params):
    reply = api.get(f"/v1/models/{model['id']}/report", params=params)
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    assert re.findall("<h2>(.*?)</h2>", reply.text) == SECTIONS
    return reply.text


def report(api, model, **params):
    """Its words."""
    page = re.sub("</?(b|i|bdi)>", "", page_of(api, model, **params).partition("</style>")[2])
    assert not re.search(r"\b(nan|None|inf)\b", page)
    return " ".join(html.unescape(re.sub("<.*?>", " ", page)).split())


@pytest.fixture(scope="module")
def lender(api):
    return fit(api, "binary", costs={"false_positive": 1, "false_negative": 5})


def test_it_has_the_figures_that_the_api_gives(api, lender):
    path = f"/v1/models/{lender['id']}"
    api.ok("PATCH", path, json={"description": "Declines loans."})
    text, scores = report(api, lender, by=["region", "a"]), lender["metrics"]
    low, high = scores["test_intervals"]["accuracy"]
    found = api.ok("GET", f"{path}/held-out/evaluation", params={"by": "region"})
    own = next(cut for cut in found["thresholds"] if cut["threshold"] == lender["threshold"])
    for expected in (
        "Declines loans.",
        api.ok("GET", f"/v1/datasets/{lender['dataset_id']}")["sha256"],
        hashlib.sha256(api.get(f"{path}/file").content).hexdigest(),
        lender["split"]["reason"],
        f"{scores['test']['accuracy']:.1%} {low * 100:.1f}\N{EN DASH}{high:.1%} "
        f"{scores['test_baseline']['accuracy']:.1%}",
        "1 for a false alarm, and 5 for a miss",
        f"0.1667 (its own) {own['share_flagged']:.1%} {own['precision']:.1%}",
        "By region The model does not use this column",
        "By a The model uses this column",
        *(
            f"{g['value'] or 'missing'} {g['n_rows']} {g['share_positive']:.1%}"
            for g in found["groups"]
        ),
    ):
        assert expected in text


@pytest.mark.parametrize(
    ("task", "options", "expected"),
    [
        ("binary", {"algorithm": "cart", "threshold": 0.3}, "That was set by hand."),
        ("binary", {"hold_out_test": False, "tune_threshold": True}, "so they flatter it"),
        ("binary", {"time_column": "noise"}, "the latest in time"),
        ("multiclass", {"weight_column": "w", "class_weight": "balanced"}, "counts as its weight"),
        ("regression", {"loss": "log"}, "aims at a typical value"),
        (
            "regression",
            {"algorithm": "lightgbm", "loss": "quantile", "quantile": 0.9},
            "0.9 quantile",
        ),
    ],
)
def test_it_suits_the_task_and_the_options(api, task, options, expected):
    options = {"algorithm": "linear", "params": {}} | options
    text = report(api, api.train(people(task, 300).to_csv(index=False), **options), by="region")
    assert expected in text and "north" in text


@pytest.mark.slow
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_it_names_the_prototypes(api, trained, task):
    text = report(api, model := trained(task), by="colour")
    cards = api.ok("GET", f"/v1/models/{model['id']}/prototypes")["prototypes"]
    large = [card for card in cards if (card["row_share"] or 0) > 0.05]
    assert large and all(card["name"] in text for card in large)
    assert all(f"{card['row_share']:.1%} {card['n_rows']} rows" in text for card in large)
    assert "which is clearly worse" in text


def test_a_model_that_fails_on_new_rows_is_told_so(api, lender):
    frame = people("binary", 800, seed=5)
    frame["y"] = frame["y"].sample(frac=1, random_state=0).to_numpy()
    text = report(api, lender, dataset_id=api.upload(frame.to_csv(index=False))["id"])
    assert "which is better" in text and "probabilities are clearly off" in text


def test_a_few_rows_get_no_verdict(api, lender):
    few = api.upload(people("binary", 12, seed=7).to_csv(index=False))
    text = report(api, lender, dataset_id=few["id"])
    assert "too few to rely on" in text and "Giving every row one answer" not in text


def test_without_its_dataset_it_says_what_is_lacking_and_takes_another(api):
    model = fit(api, "binary")
    file = api.get(f"/v1/models/{model['id']}/file").content
    imported = api.ok("POST", "/v1/models", 201, content=file)
    api.ok("DELETE", f"/v1/datasets/{model['dataset_id']}", 204)
    fresh = api.upload(people("binary", 900, seed=4).to_csv(index=False))
    for each, why in ((model, "was deleted"), (imported, "was imported")):
        text = report(api, each, by="region")
        assert why in text and "The groups of region cannot be shown" in text
        assert f"{model['metrics']['test']['accuracy']:.1%}" in text
        text = report(api, each, by="region", dataset_id=fresh["id"])
        assert "Its results differ between the groups of region." in text
        assert fresh["sha256"] in text and "without labelled rows" not in text
        api.refused("GET", f"/v1/models/{each['id']}/report?by=regio", 422, "invalid_rows")


def test_it_shows_no_single_row(api, lender):
    frame = people("binary", 100, seed=6)
    frame.loc[:3, "region"] = "Ann's house"
    text = report(
        api, lender, by=["region", "id"], dataset_id=api.upload(frame.to_csv(index=False))["id"]
    )
    assert "Ann" not in text and "r17" not in text
    assert "4 rows in groups of under 5" in text and "100 other values" in text


@pytest.mark.parametrize("scope", ["predict", "score"])
def test_a_key_that_may_not_see_training_rows_gets_none(tmp_path, scope):
    with serving(tmp_path) as api:
        model = api.train(toy_csv("binary", 100), algorithm="linear", params={})
        secret = keys.create(api.services.database, "caller", scope)[1]
        headers = {"Authorization": f"Bearer {secret}"}
        api.services.access.refresh()
        api.refused("GET", f"/v1/models/{model['id']}/report", 403, "forbidden", headers=headers)


@pytest.mark.slow
def test_the_client_and_the_command_line_write_it(api, lender, tmp_path):
    url, path = str(api.base_url), tmp_path / "report.html"
    with Client(url) as client:
        client.download_report(lender, path, by="region")
    assert path.read_text() == page_of(api, lender, by="region")
    arguments = [lender["id"], "--url", url, "--by", "region"]
    assert (
        not CliRunner().invoke(cli, ["report", *arguments, "--by", "b", "-o", str(path)]).exit_code
    )
    assert path.read_text() == page_of(api, lender, by=["region", "b"])
    printed = CliRunner().invoke(cli, ["evaluate", *arguments]).output
    assert re.search(r"^\(missing\) +\d+ ", printed, re.M) and "largest gap in" in printed


@pytest.mark.server
def test_in_a_browser_text_stays_text_nothing_is_fetched_and_it_fits_the_paper(api, tmp_path):
    frame = people("binary").rename(columns={"region": MARKUP})
    frame = frame.replace({"north": MARKUP, "south": "long" * 60, "yes": f"yes{MARKUP}"})
    model = api.train(
        frame.to_csv(index=False), algorithm="linear", params={}, ignore_columns=["w"]
    )
    notes = {"description": MARKUP, "tags": {MARKUP: MARKUP}}
    api.ok("PATCH", f"/v1/models/{model['id']}", json=notes)
    (path := tmp_path / "report.html").write_text(page_of(api, model, by=MARKUP))
    with offline_page(path.as_uri()) as page:
        page.goto(path.as_uri())
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 672, "height": 900})  # A4, less its margins
        assert page.locator("img, script").count() == 0
        assert page.locator("h3").inner_text() == f"By {MARKUP}"
        assert page.locator(".typed").inner_text() == MARKUP
        assert page.evaluate("document.documentElement.scrollWidth") == 672


@pytest.mark.parametrize(
    "path", sorted(RELEASED.glob("*/model.ptarl")), ids=lambda p: p.parent.name
)
def test_a_file_of_any_format_has_one(api, path):
    model = api.ok("POST", "/v1/models", 201, content=path.read_bytes())
    assert f"It is judged here on {model['training']['n_rows']['test']} test rows" in report(
        api, model
    )
