import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ptarl_client import ClientError
from tests.ptarl_client.marks import ON_A_SERVICE

pytestmark = ON_A_SERVICE


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 200
    frame = pd.DataFrame(
        {
            "id": [f"{i:05}" for i in range(n)],
            "x": rng.normal(size=n).astype("float32"),
            "count": pd.array(rng.integers(100, size=n), "Int64"),
            "code": pd.Categorical(rng.choice([1, 2, 30], n)),
            "zip": rng.choice(["10115", "75001", "00501"], n),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(400, size=n), "D"),
            "wait": pd.to_timedelta(rng.integers(4000, size=n), "s"),
            "flag": pd.array(rng.random(n) > 0.5, "boolean"),
        }
    )
    frame["y"] = np.where(frame.x + rng.normal(size=n) > 0, "01", "02")
    frame.iloc[3, :-1] = None
    return frame


@pytest.fixture(scope="module")
def model(client, frame):
    return client.train(frame, "y", name="frames", algorithm="linear")


def test_each_column_arrives_as_what_it_is(client, frame):
    before = client.list_datasets()
    dataset = client.upload(frame)
    assert client.list_datasets() == [dataset, *before]
    assert {column["name"]: column["type"] for column in dataset["columns"]} == {
        "id": "identifier",
        "day": "datetime",
        **dict.fromkeys(["x", "count", "wait"], "numeric"),
        **dict.fromkeys(["code", "zip", "flag", "y"], "categorical"),
    }
    first, *_, blank = client.dataset_rows(dataset, limit=4)
    assert (first["id"], first["day"]) == ("00000", frame.day[0].date().isoformat())
    assert blank == dict.fromkeys(frame) | {"y": frame.y[3]}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([np.int64(1), np.float32(0.1), np.nan, None, pd.NA], [1, 0.1, None, None, None]),
        ([np.True_, False, None], [True, False, None]),
        ([np.str_("007"), "10", pd.NA], ["007", "10", None]),
        ([2**70, 2**70 + 1], [str(2**70), str(2**70 + 1)]),
        ([Decimal("1.500"), Decimal(2), Decimal("NaN")], [1.5, 2, None]),
        ([dt.date(2024, 2, 1), pd.NaT], ["2024-02-01", None]),
        (
            [dt.date(2024, 2, 1), dt.datetime(2024, 2, 1, 5), np.datetime64("2024-03-01", "ns")],
            ["2024-02-01T00:00:00", "2024-02-01T05:00:00", "2024-03-01T00:00:00"],
        ),
        ([pd.Timestamp("2024-02-01 12:30+02:00"), pd.NaT], ["2024-02-01T12:30:00+02:00", None]),
        ([dt.timedelta(minutes=2), pd.Timedelta("1h"), pd.NaT], [120, 3600, None]),
        (["a", 1, 2.5], ["a", "1", "2.5"]),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("form", ["objects", "dicts"])
def test_odd_cells_arrive_whole(client, cells, expected, form):
    rows = [{"n": n, "cell": cell} for n, cell in enumerate(cells)]
    data = rows if form == "dicts" else pd.DataFrame(rows, dtype=object)
    assert [row["cell"] for row in client.dataset_rows(client.upload(data))] == expected


def test_pandas_own_types_arrive(client):
    frame = pd.DataFrame(
        {
            "bin": pd.cut([1, 5], [0, 2, 9]),
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "sparse": pd.arrays.SparseArray([0, 2.5]),
            0: [["a"], {"b": 1}],
        }
    )
    assert client.dataset_rows(client.upload(frame))[1] == {
        "bin": "(2, 9]",
        "month": "2024-02-01",
        "sparse": 2.5,
        "0": '{"b": 1}',
    }


def test_a_frame_gives_a_frame_with_its_index(client, frame, model):
    rows = frame.iloc[[9, 3, 3, 150]].drop(columns="y")  # one has no cell at all
    before = rows.copy()
    answers = client.predict(model, rows, keep=rows.columns)
    pd.testing.assert_frame_equal(rows, before)
    pd.testing.assert_frame_equal(answers[rows.columns], rows)
    assert list(answers)[-3:] == ["prediction", "probability_01", "probability_02"]
    assert {*answers.prediction} <= {"01", "02"}
    assert answers.attrs["model_id"] == model["id"]


def test_every_form_gets_the_same_answers(client, frame, model, tmp_path):
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    expected = client.predict(model, frame).probability_02.tolist()
    numpy_scalars = ({name: frame[name].values[i] for name in frame} for i in frame.index)
    with path.open("rb") as file:
        for rows in (path, str(path), file, frame.to_dict("records"), numpy_scalars):
            answers = client.predict(model, rows)["predictions"]
            found = [answer["probabilities"]["02"] for answer in answers]
            assert found == pytest.approx(expected, abs=1e-6)
    assert len(client.predict(model, pa.table(frame))["predictions"]) == len(frame)


def test_a_named_index_is_also_a_column(client, frame, model):
    indexed = frame.head(3).set_index(["id", "zip"])
    answers = client.predict(model, indexed)
    pd.testing.assert_index_equal(answers.index, indexed.index)
    assert answers.values.tolist() == client.predict(model, frame.head(3)).values.tolist()


@pytest.mark.parametrize(
    "labels",
    [[False, True], [3, 10], ["3", "10"], pd.Categorical([3, 10]), pd.Categorical(["b", "a"])],
    ids=range(5),
)
def test_predictions_compare_equal_to_the_labels(client, labels):
    frame = pd.DataFrame({"x": np.tile([-1.0, 1.0], 40) + np.linspace(0, 0.1, 80)})
    frame["y"] = pd.Series(labels).iloc[[0, 1] * 40].array
    answers = client.predict(client.train(frame, "y", algorithm="linear"), frame)
    assert (answers.prediction == frame.y).all()


def test_the_extras_are_the_columns_of_the_csv(client, network, tmp_path):
    rows = pd.DataFrame({"a": [1, None], "b": 0.5, "noise": 0, "colour": "red", "prediction": 7})
    extras = {"coordinates": True, "segment": True, "keep": "prediction"}
    client.download_predictions(network, rows, tmp_path / "out.csv", **extras)
    answers = client.predict(network, rows, **extras)
    pd.testing.assert_frame_equal(answers, pd.read_csv(tmp_path / "out.csv"), check_dtype=False)


def test_what_is_no_table_is_refused_in_words(client, frame, model):
    for rows, remedy in [(frame.iloc[0], "iloc"), (frame.values, "ndarray"), ({"x": 1}, "One row")]:
        with pytest.raises(TypeError, match=remedy):
            client.predict(model, rows)
    with pytest.raises(ClientError, match="no rows"):
        client.predict(model, frame.head(0))
