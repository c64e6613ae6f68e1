"""Public files as people saved them. They are not ours to ship; without them this skips."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from ptarl_core.tables.options import FileOptions, Limits
from ptarl_core.tables.rows import RowSpec, rows_from_file
from ptarl_core.training.run import train
from tests.ptarl_core.tables.reading import read
from tests.toys import SMALL, as_file, prepare

WILD = Path(os.environ.get("PTARL_TEST_DATA", "")) / "wild"
EXPECTED = json.loads((WILD / "expected.json").read_text()) if WILD.is_dir() else {}


@pytest.mark.skipif(not EXPECTED, reason="PTARL_TEST_DATA has no folder wild/")
@pytest.mark.parametrize("name", EXPECTED)
def test_it_is_read_as_expected_then_trains_and_predicts(name):
    expected, content = EXPECTED[name], (WILD / name).read_bytes()
    info = read(content).info
    columns = dict(zip(expected["column_names"], info.columns, strict=True))

    def of_type(*types):
        return {name for name, column in columns.items() if column.type in types}

    assert info.n_rows == expected["rows"]
    for key in ("encoding", "delimiter", "has_header"):
        assert getattr(info.reading, key) == expected[key]
    assert not expected["has_header"] or all(name in ("", c.name) for name, c in columns.items())
    assert {n: c.n_missing for n, c in columns.items() if c.n_missing} == expected["missing_counts"]
    assert of_type("identifier") == set(expected["id_columns"])
    assert of_type("datetime") == set(expected["date_or_time_columns"])
    assert of_type("text") == set(expected["free_text_columns"])
    zero_padded = {"MS SubClass"}
    assert (
        of_type("numeric") == set(expected["numeric_columns"]) - of_type("identifier") - zero_padded
    )

    target = columns[expected["target"]]
    model = train(*prepare(content, target.name, max_epochs=1, params=SMALL), device="cpu")
    assert model.card.task == expected["task"]
    predictor = model.predictor
    assert set(predictor.spec.target.spellings or []) == set(expected.get("class_counts", []))
    wanted = RowSpec(predictor.spec.columns, predictor.features)
    values = predictor.predict(
        rows_from_file(as_file(content), wanted, FileOptions(), Limits()).table
    ).values
    assert len(values) == info.n_rows
    assert np.isfinite(values).all()
