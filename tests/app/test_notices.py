"""Errors and warnings as data."""

import json

import pytest

from app.api.notices import notice_of
from ptarl_core.errors import counted, left_out, quote
from tests.toys import toy_csv

MODEL = "mdl_" + "a" * 20
PREFER = {"Prefer": "notices"}
LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}


def options_in(notice):
    parts = [part for sentence in notice["sentences"] for part in sentence]
    return [(part["field"], part.get("value")) for part in parts if "field" in part]


@pytest.mark.parametrize(
    ("text", "options", "n_sentences"),
    [
        ("It has no rows. Add some, or set `has_header=false`.", [("has_header", "false")], 2),
        ('It is skewed. `loss: "log"` suits it better.', [("loss", "log")], 2),
        ('If they are quantities, set `task` to "regression".', [("task", "regression")], 1),
        (
            "dmy was taken; set `date_order` to dmy or mdy to settle it.",
            [("date_order", "dmy"), ("date_order", "mdy")],
            2,
        ),
        ("Set `decimal=,` or `decimal` to settle it.", [("decimal", ","), ("decimal", None)], 1),
        ("seed: too low; params.l2: too high.", [("seed", None), ("params.l2", None)], 2),
        (f"Column {quote('a. `b=c`; d: e')} is odd.", [], 1),
        (f"The model's column {quote(chr(39) + '`b`')} isn't `keep`'s.", [("keep", None)], 1),
        ("Run `ptarl keys create`. Send `Authorization: Bearer KEY`.", [], 2),
    ],
)
def test_a_message_gives_its_fields_and_values_and_loses_no_text(text, options, n_sentences):
    notice = notice_of(text)
    assert options_in(notice) == options
    assert (notice["field"], notice["value"]) == (options[0] if options else (None, None))
    assert len(notice["sentences"]) == n_sentences
    assert "".join(part["text"] for parts in notice["sentences"] for part in parts) == text


def test_a_problem_has_its_field_and_value_and_names_ids_and_routes(api):
    problem = api.post("/v1/datasets", content="a,b\n1,2\n3\n4,5\n6,7\n").json()
    assert "Line 3 has 1 field," in problem["detail"]
    assert options_in(problem)[1:] == [("ragged_rows", "skip"), ("ragged_rows", "pad")]
    problem = api.post("/v1/jobs", json={"dataset_id": "x", "target": "y", "seed": -1}).json()
    assert (problem["field"], problem["value"]) == ("seed", None)
    cause, remedy = api.get(f"/v1/models/{MODEL}").json()["sentences"]
    assert (cause[1]["id"], remedy[0]["route"]) == (MODEL, "GET /v1/models")


def test_warnings_come_as_data_only_to_who_prefers_it(api):
    dataset = api.upload("1,2\n3,4\n5,6\n")
    assert "notices" not in dataset
    reply = api.ok("GET", f"/v1/datasets/{dataset['id']}", headers=PREFER)
    (notice,) = reply.pop("notices")
    assert (notice["field"], notice["value"]) == ("has_header", "true")
    assert reply == dataset
    (listed,) = api.ok("GET", "/v1/datasets?limit=1", headers=PREFER)["items"]
    assert listed["notices"] == [notice]


def test_the_warnings_of_a_csv_reply_come_as_data_in_its_header(api):
    model = api.train(toy_csv("binary", 60), **LINEAR)
    path, rows = f"/v1/models/{model['id']}/predict", "Title\n" + toy_csv("binary", 3)
    plain = api.post(path, content=rows, headers={"Accept": "text/csv"})
    reply = api.post(path, content=rows, headers=PREFER | {"Accept": "text/csv"})
    assert reply.text == plain.text
    notices = json.loads(reply.headers["PTaRL-Notices"])
    assert notices == list(map(notice_of, json.loads(plain.headers["PTaRL-Warnings"])))
    assert notices[0]["field"] == "skip_lines"


def test_one_of_a_thing_is_not_many():
    assert [counted(n, "row") for n in (0, 1, 2)] == ["0 rows", "1 row", "2 rows"]
    assert left_out(1, "no y") == "1 row has no y and was left out."
    assert left_out(3, "no y") == "3 rows have no y and were left out."
