"""A trained model, its quick path and its ONNX file all take odd cells as they are meant."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from ptarl_core.model.export.standalone import to_onnx
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import OTHER, CategoryFeature, code_lookup
from ptarl_core.tables import RowSpec, rows_from_json
from ptarl_core.tables.cells.labels import respellings
from ptarl_core.training.run import train
from tests.onnx_client import run_onnx
from tests.toys import SMALL, prepare

ROW = {"at": "2024-03-02T03:00:00", "ratio": 5.0, "level": 30.0, "city": "São Paulo"}
ALIKE = [
    [{"city": x} for x in ("São Paulo", "SÃO PAULO", "são paulo", "Sao-Paulo")],
    [{"level": x} for x in (None, -200)],
    [{"ratio": x} for x in (np.inf, 1e6)],
    [{"ratio": x} for x in (-np.inf, -1e6)],
    [{"ratio": None}],
    [{"level": x} for x in (np.inf, 1e6)],
]


@pytest.fixture(scope="module")
def predictor():
    rng, lines = np.random.default_rng(0), ["at,ratio,level,city,y"]
    for i in range(120):
        at = datetime(2024, 1, 1) + timedelta(minutes=int(rng.integers(200_000)))
        ratio, effect = [("inf", 9), ("-inf", -9), ("", 4), (i % 10, 0), (i % 7, 0)][i % 5]
        level = -200 if i % 11 == 0 else round(rng.uniform(0, 60), 1)
        city = "Sao-Paulo" if i % 20 == 0 else ["São Paulo", "Rome"][i % 2]
        y = effect + 3 * (city == "Rome") + at.hour / 6 + level % 200 / 20
        lines.append(f"{at}+09:00,{ratio},{level},{city},{y}")
    options = {"max_epochs": 2, "params": SMALL, "split_by": "random"}
    return train(*prepare("\n".join(lines), **options)).predictor


def test_every_way_in_gives_one_answer_to_cells_that_mean_the_same(predictor):
    spec, answers = RowSpec(predictor.spec.columns, predictor.features), []
    for group in ALIKE:
        rows = [ROW | cells for cells in group]
        table = rows_from_json(rows, spec).table
        found = predictor.predict(table).values
        quick = predictor.encoder.stack([predictor.encoder.read(rows, predictor.features)])
        np.testing.assert_array_equal(quick.joined(), predictor.encoder.encode(table).joined())
        in_utc = [row | {"at": "2024-03-01T18:00:00"} for row in rows]
        np.testing.assert_allclose(run_onnx(to_onnx(predictor), in_utc)["prediction"], found, 1e-4)
        np.testing.assert_allclose(found, found[0], atol=0.5)
        answers.append(found[0])
    assert answers[2] > answers[4] > answers[0] > answers[3]


def test_a_time_has_the_hour_and_day_of_its_own_clock(predictor):
    table = rows_from_json([ROW], RowSpec(predictor.spec.columns, predictor.features)).table
    parts = zip(predictor.encoder.numbers, predictor.encoder.unscaled(table, slice(1)), strict=True)
    found = {feature.part: x[0] for feature, x in parts if feature.column == "at"}
    assert (found["day"], found["hour"]) == (2, 3)


@pytest.mark.parametrize(
    ("counts", "merged"),
    [
        ({"Paris": 90, "PARIS": 8, "paris.": 1, "Rome": 50}, {"PARIS": "Paris", "paris.": "Paris"}),
        ({"New York": 3, "new_york": 1}, {"new_york": "New York"}),
        ({"abc": 90, "ABC": 40}, {}),
        ({"a": 300, "A": 40, "b": 660}, {}),
        ({"x1": 1, "X1": 1}, {}),
        ({"A": 90, "A-": 1, "A+": 1, "1": 90, "-1": 1}, {}),
    ],
)
def test_only_a_rare_respelling_is_merged(counts, merged):
    assert respellings(counts) == merged


def test_common_spellings_stay_apart_and_an_earlier_model_merges_none():
    cells = ["ab", "AB"] * 20 + ["Paris"] * 20 + ["PARIS"]
    table, _ = prepare("\n".join(["c,y", *(f"{cell},{i}" for i, cell in enumerate(cells))]))
    encoder = Encoder.fit(table, ["c"], np.arange(len(cells)), None)
    (feature,) = encoder.categories
    assert (feature.categories, feature.has_rare) == (["AB", "Paris", "ab"], False)
    assert [encoder.code(0, x) for x in ("AB", "ab", "PARIS", "paris", "Lyon")] == [2, 4, 3, 3, 0]
    earlier = CategoryFeature(**feature.model_dump(exclude={"respellings"}))
    assert code_lookup(earlier)("PARIS") == OTHER
