import io
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from ptarl_core import PTaRLClassifier, PTaRLError, PTaRLRegressor, PTaRLWarning, load_model
from tests.toys import SMALL, toy_csv

pytestmark = pytest.mark.filterwarnings("ignore::ptarl_core.PTaRLWarning")
QUICK = {"max_epochs": 20, "params": SMALL, "progress": False}


def frame(task, seed=0):
    data = pd.read_csv(io.StringIO(toy_csv(task, 300, seed)))
    return data.drop(columns="y"), data["y"]


def test_a_classifier_on_a_data_frame(tmp_path):
    X, y = frame("binary")
    with pytest.warns(PTaRLWarning, match=r"'id' \(identifier\)"):
        model = PTaRLClassifier(**QUICK).fit(X, y)
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.score(X, y) > 0.9
    assert model.model_.card.training.n_rows == {"train": 240, "validation": 60, "test": 0}
    expected = model.predict_proba(X)
    np.testing.assert_allclose(
        softmax(model.transform(X) @ model.prototype_outputs_, axis=1), expected
    )

    model.save(tmp_path / "model.ptarl")
    loaded = load_model(tmp_path / "model.ptarl")
    for same_rows in (
        X[X.columns[::-1]],
        X.to_numpy(),
        pa.table(X),
        X.astype({"colour": "category"}),
    ):
        np.testing.assert_array_equal(loaded.predict_proba(same_rows), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)


def test_a_regressor_with_its_own_split():
    X, y = frame("regression")
    model = PTaRLRegressor(**QUICK).fit(X, y, split=["train", "train", "validation", "test"] * 75)
    assert model.metrics_.test["r2"] == pytest.approx(model.score(X[3::4], y[3::4]), abs=1e-6)
    assert model.metrics_.test["r2"] > 0.8
    np.testing.assert_allclose(
        model.transform(X) @ model.prototype_outputs_[:, 0], model.predict(X)
    )
    low, high = model.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) > 0.8


def test_two_estimators_are_compared_on_the_same_rows():
    X, y = frame("regression")
    X, linear = X.drop(columns="id"), {"algorithm": "linear", "progress": False}
    good = PTaRLRegressor(**linear).fit(X, y)
    blind = PTaRLRegressor(**linear).fit(X[["noise"]], y)
    rows, truths = frame("regression", seed=1)
    found = good.compare(blind, rows, truths, metric="mae")
    errors = [np.abs(model.predict(rows) - truths).mean() for model in (good, blind)]
    assert found.difference == pytest.approx(errors[0] - errors[1])
    assert (found.verdict, blind.compare(good, rows, truths).verdict) == ("better", "worse")
    assert good.compare(good, rows, truths).verdict == "unclear"


def test_in_pipelines_and_cross_validation():
    X, y = load_iris(return_X_y=True)
    last = make_pipeline(StandardScaler(), PTaRLClassifier(**QUICK))
    assert cross_val_score(last, X, y, cv=2, scoring="roc_auc_ovr").min() > 0.95
    first = make_pipeline(PTaRLClassifier(**QUICK), StandardScaler(), LogisticRegression())
    assert first.set_output(transform="pandas").fit(X, y).score(X, y) > 0.9
    assert first[-1].feature_names_in_[0] == "coordinate_0"


@pytest.mark.parametrize("labels", [[10, 9], [True, False], ["1", " NA"], [0.5, 2.0]])
def test_labels_come_back_as_they_went_in(labels):
    y = np.array(labels * 20)
    X = (y == labels[0])[:, None] + np.linspace(0, 0.1, 40)[:, None]
    model = PTaRLClassifier(**QUICK).fit(X, y)
    np.testing.assert_array_equal(model.classes_, np.unique(y), strict=True)
    np.testing.assert_array_equal(model.predict(X), y)


def test_a_users_own_module(tmp_path):
    X, y = load_iris(return_X_y=True)
    module = nn.Sequential(nn.Linear(4, 24), nn.Tanh())
    before = module[0].weight.clone()
    model = clone(PTaRLClassifier(backbone=module, max_epochs=40, progress=False)).fit(X, y)
    assert model.score(X, y) > 0.85
    assert model.prototypes_.shape[1] == 24 + 3  # z, and then the outputs
    assert torch.equal(module[0].weight, before)

    model.save(tmp_path / "own.ptarl")
    with pytest.raises(PTaRLError, match="custom backbone"):
        load_model(tmp_path / "own.ptarl")
    loaded = load_model(
        tmp_path / "own.ptarl", backbone=lambda d: nn.Sequential(nn.Linear(d, 24), nn.Tanh())
    )
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    with pytest.raises(PTaRLError, match=r"must take \(batch, 4\)"):
        PTaRLClassifier(backbone=nn.Linear(5, 8), progress=False).fit(X, y)


def test_it_shows_progress(capsys):
    PTaRLRegressor(recipe="paper", max_epochs=2).fit(*frame("regression"))
    shown = capsys.readouterr().err
    assert "phase 1" in shown
    assert "phase 2: 100%" in shown


def test_misuse_is_named():
    X, y = frame("binary")
    with pytest.raises(NotFittedError):
        PTaRLClassifier().predict(X)
    with pytest.raises(PTaRLError, match="X has 300 rows, and y has 5"):
        PTaRLClassifier().fit(X, y[:5])
    with pytest.raises(PTaRLError, match="y must hold numbers"):
        PTaRLRegressor().fit(X, y)
    with pytest.raises(PTaRLError, match="recipe"):
        PTaRLClassifier(recipe="best").fit(X, y)
    model = PTaRLClassifier(recipe="paper", max_epochs=1, progress=False).fit(X, y)
    with pytest.raises(PTaRLError, match="lacks the feature 'b'"):
        model.predict(X.drop(columns="b"))
