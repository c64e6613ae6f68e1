"""Datasets that are made of datasets keep their meaning."""

import io

import numpy as np
import pandas as pd
import pytest

from app.store import datasets
from ptarl_core.tables import Column, ReadOptions, RowSpec, inspect_table, rows_from_json
from tests.app.in_process import serving

LINEAR = {"algorithm": "linear", "params": {}, "max_epochs": None}


def upload(api, cells, query=""):
    content = "x\tother\n" + "".join(f"{cell}\to\n" for cell in cells)
    return api.ok("POST", f"/v1/datasets?{query}", 201, content=content)


def join(api, *parts, status=201):
    request = {"dataset_ids": [part["id"] for part in parts], "keep_all": True}
    return api.ok("POST", "/v1/datasets/join", status, json=request)


def reread(api, dataset, **changes):
    return api.ok("POST", f"/v1/datasets/{dataset['id']}/reread", 201, json=changes)


def rows_of(api, dataset):
    return api.ok("GET", f"/v1/datasets/{dataset['id']}/rows")["rows"]


def cells(api, dataset, name="x"):
    found = [row[name] for row in rows_of(api, dataset)]
    profile = next(column for column in dataset["columns"] if column["name"] == name)
    assert profile["n_missing"] == found.count(None)
    assert profile["n_distinct"] == len(set(found) - {None})
    return found


@pytest.mark.parametrize(
    ("first", "second", "queries"),
    [
        (["25/03/2024", "01/02/2024"], ["03/25/2024", "01/02/2024"], ("", "")),
        (["25/03/2024"], ["01/02/2024"], ("", "date_order=mdy")),
        (["25/03/29"], ["25/03/29"], ("century_start=1900", "century_start=2000")),
        (["1,5", "2,25"], ["1.234", "0.5"], ("", "")),
        (["1.234,5"], ["1,234.5", "2,000"], ("", "")),
        (["1", "2"], ["0,5", "1"], ("", "")),
        (["5", "6"], ["7 kg"], ("", "")),
        (["1:30:00", "59:30"], ["26:30", "1:30"], ("", "")),
        (["-200", "5"], ["-200", "-999"], ("missing_values=-200", "missing_values=-999")),
        (
            ["?", "EU", "NA"],
            ["?", "NA", "a"],
            ("", "detect_missing_values=false&missing_values=NA"),
        ),
        (["1900-01-01", "2024-01-31"], ["1900-01-01"], ("missing_values=1900-01-01", "")),
        (["", "NA"], ["1.5"], ("", "")),
        (["true", "false"], ["", "false"], ("", "")),
    ],
)
@pytest.mark.slow
def test_each_part_keeps_its_values_in_either_order(api, first, second, queries):
    parts = [upload(api, *part) for part in zip((first, second), queries, strict=True)]
    for ordered in (parts, parts[::-1]):
        joined = join(api, *ordered)
        assert cells(api, joined) == [cell for part in ordered for cell in cells(api, part)]
    assert cells(api, reread(api, joined)) == cells(api, joined)
    assert cells(api, join(api, joined, joined)) == cells(api, joined) * 2


def test_a_time_is_kept_beside_dates(api):
    joined = join(api, upload(api, ["2024-01-01"]), upload(api, ["2024-01-02T11:00:00Z"]))
    assert cells(api, joined) == ["2024-01-01T00:00:00", "2024-01-02T11:00:00"]
    assert joined["columns"][0]["max"] == "2024-01-02T11:00:00"


def test_only_a_guess_yields_to_the_first_part_and_that_is_told(api):
    joined = join(api, upload(api, ["25/03/2024"]), upload(api, ["01/02/2024"]))
    assert cells(api, joined) == ["2024-03-25", "2024-02-01"]
    assert "date_order 'dmy'" in joined["warnings"][0]


@pytest.mark.parametrize(
    ("first", "second"), [("5 kg", "5 lb"), ("$5", "€5"), ("0.4", "40%"), ("2024-01-31", "13:45")]
)
def test_values_of_different_kinds_are_refused(api, first, second):
    refusal = join(api, upload(api, [first]), upload(api, [second]), status=422)
    assert f"Row 1, column 'x': '{second}'" in refusal["detail"]


def test_a_reread_changes_only_what_it_names(api):
    content = "size;zip;code;job;day\n1,5;10115;007;?;25/03/2024\n-200;75001;12;cook;01/02/2024\n"
    part = reread(api, api.upload(content), column_types={"zip": "categorical"})
    joined = join(api, part, part)
    assert (part["n_duplicate_rows"], joined["n_duplicate_rows"]) == (0, 2)
    retyped = reread(api, joined, column_types={"code": "numeric"})
    assert cells(api, retyped, "code") == [7, 12] * 2
    pairs = zip(joined["columns"], retyped["columns"], strict=True)
    assert [old["name"] for old, new in pairs if old != new] == ["code"]

    marked = reread(api, retyped, missing_values=["-200", "cook"])
    assert (cells(api, marked, "size"), cells(api, marked, "job")) == ([1.5, None] * 2, [None] * 4)
    assert reread(api, marked, missing_values=None)["columns"] == retyped["columns"]


def test_a_join_that_was_stored_as_text_is_not_guessed_again(api):
    frame = pd.DataFrame({"n": ["1", "2"], "size": ["1,5", "2"], "zip": ["7", "8"]})
    file, options = io.BytesIO(frame.to_parquet()), ReadOptions(missing_values=[], decimal=",")
    info = inspect_table(file, options, None, {"n": "numeric", "size": "numeric", "zip": "text"})
    reading = info.reading.model_copy(update={"version": 2})
    info = info.model_copy(update={"reading": reading, "n_duplicate_rows": None})
    old = {"id": datasets.create(api.services.database, "old", file, options, info).id}
    new = reread(api, old, column_types={"zip": "numeric"})
    assert rows_of(api, new) == [{"n": 1, "size": 1.5, "zip": 7}, {"n": 2, "size": 2, "zip": 8}]


def test_empty_columns_and_long_cells_are_kept(tmp_path):
    columns = [Column(name=kind, type=kind) for kind in ("numeric", "datetime", "text")]
    rows = [{"numeric": None, "datetime": None, "text": "x" * 20}]
    table = rows_from_json(rows, RowSpec(columns, columns)).table
    with serving(tmp_path, max_cell_length=10) as api:
        made = {"id": api.services.datasets.derive("rows", columns, [table], [], None).id}
        again = reread(api, made)
        assert rows_of(api, made) == rows_of(api, again) == rows
        assert [column["type"] for column in again["columns"]] == list(rows[0])


def test_rows_to_predict_take_both_options_for_markers(api):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": rng.normal(size=60), "job": ["?", "cook", "nurse"] * 20})
    dataset = api.upload(frame.assign(y=frame["n"] * 2).to_csv(index=False))
    request = {"dataset_id": dataset["id"], "target": "y"} | LINEAR
    path = f"/v1/models/{api.finish(api.ok('POST', '/v1/jobs', 202, json=request))['model_id']}"
    blank = api.ok("POST", f"{path}/predict", json={"rows": [{"n": None, "job": None}] * 2})
    rows = [{"n": -200, "job": "?"}, {"n": -200, "job": "none"}]
    for body in ({"json": {"rows": rows}}, {"content": "n,job\n-200,?\n-200.0,none\n"}):
        query = "missing_values=-200&missing_values=none"
        assert api.ok("POST", f"{path}/predict?{query}", **body) == blank
        kept = api.ok("POST", f"{path}/predict?{query}&detect_missing_values=false", **body)
        assert "'?'" in " ".join(kept["warnings"])
