"""The estimators with frames in and out, groups and the report."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from ptarl_client import to_frame
from ptarl_core import PTaRLClassifier, PTaRLError, PTaRLRegressor
from tests.toys import mixed_csv, toy_csv

pytestmark = pytest.mark.filterwarnings("ignore::ptarl_core.PTaRLWarning")

FRAME = pl.read_csv(mixed_csv("binary").encode(), try_parse_dates=True).cast(
    {"city": pl.Categorical, "colour": pl.Enum(["red", "green", "blue"]), "y": pl.Categorical}
)
X, Y = FRAME.drop("y"), FRAME["y"]


@pytest.fixture(scope="module")
def model():
    return PTaRLClassifier(algorithm="linear", split_by="random", progress=False).fit(X, Y)


def test_a_frame_of_answers_is_of_the_kind_that_went_in(model):
    found = model.predict(X, reasons=2, threshold=0.3)
    assert isinstance(found, pl.DataFrame) and set(found["threshold"]) == {0.3}
    assert found["prediction"].to_list() == model.predict(X, threshold=0.3).tolist()
    assert set(found["reason_1"]) <= {"a", "b", "colour"}
    indexed = model.predict(X.to_pandas()[7:9], reasons=2, threshold=0.3)
    assert isinstance(indexed, pd.DataFrame) and list(indexed.index) == [7, 8]
    assert indexed["reason_1_attribution"].tolist() == pytest.approx(
        found["reason_1_attribution"][7:9].to_list()
    )
    plain = model.predict(X.to_arrow(), as_frame=True)
    assert plain.column_names == ["prediction", "probability_no", "probability_yes"]
    with pytest.raises(PTaRLError, match="reasons"):
        model.predict(X, reasons=0)


def test_a_regressors_reasons_are_the_largest_in_size_and_survive_a_pickle():
    frame = pl.read_csv(toy_csv("regression").encode())
    model = PTaRLRegressor(algorithm="cart", progress=False).fit(frame.drop("y"), frame["y"])
    found = model.predict(frame, reasons=2)
    first, second = (found[f"reason_{k}_attribution"].to_numpy() for k in (1, 2))
    assert (np.abs(first) >= np.abs(second)).all() and first.min() < 0 < first.max()
    assert "threshold" not in found.columns
    assert pickle.loads(pickle.dumps(model)).predict(frame, reasons=2).equals(found)


def test_explanations_and_groups_as_frames(model):
    lines = to_frame(model.explain(X[:2], threshold=0.3), "polars")
    assert len(lines) == 2 * len(model.model_.card.features) and set(lines["threshold"]) == {0.3}
    sex = pl.Series("sex", ["f", "m", "m", "m"] * 100)
    for rows, by in ((X.with_columns(sex), "sex"), (X, sex), (X, sex.to_list())):
        groups = to_frame(model.evaluate(rows, Y, by=by)).set_index("value")
        assert groups["n_rows"].to_dict() == {"f": 100, "m": 300}
    with pytest.raises(PTaRLError, match="colour"):
        model.evaluate(X, Y, by="color")


def test_the_report_shows_groups_of_a_column_that_is_no_feature(model, tmp_path):
    path, rows = tmp_path / "report.html", X.with_columns(town=pl.Series(["Köln", "Ulm"] * 200))
    model.report(path, rows, Y, by="town", description="For <loans>")
    assert "Köln" in (page := path.read_text("utf-8")) and "For &lt;loans&gt;" in page
    model.report(path)
    assert "Köln" not in path.read_text("utf-8")
    with pytest.raises(PTaRLError, match="X and y"):
        model.report(path, by="town")
