"""scikit-learn's own checks of an estimator, and what its users expect beyond them."""

import doctest

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from ptarl_core import PTaRLClassifier, PTaRLError, PTaRLRegressor, estimators
from tests.ptarl_core.test_estimators import frame

pytestmark = pytest.mark.filterwarnings("ignore::ptarl_core.PTaRLWarning")
TINY = {"d_block": 16, "n_blocks": 1, "n_members": 2, "learning_rate": 0.03}
TINY |= {"n_folds": 2, "trees": False}
NETWORK = {"max_epochs": 4, "params": TINY, "progress": False}
LINEAR = {"algorithm": "linear", "progress": False}
EXPECTED_FAILURES = {
    "check_class_weight_classifiers": "`class_weight` is a job's field, and takes only 'balanced'",
    "check_sample_weight_equivalence_on_dense_data": "a repeated row falls into several parts",
}


@pytest.fixture(autouse=True)
def no_map(monkeypatch):
    """t-SNE is most of a tiny fit's time, and no part of this contract."""
    monkeypatch.setattr("ptarl_core.training.report.figures._FEWEST_MAP_ROWS", 10**9)


@parametrize_with_checks(
    [kind(**given) for kind in (PTaRLClassifier, PTaRLRegressor) for given in (LINEAR, NETWORK)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
    xfail_strict=True,
)
@pytest.mark.slow
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_examples_in_the_docstrings_run():
    failed, attempted = doctest.testmod(estimators)
    assert (failed, attempted > 5) == (0, True)


def test_a_grid_search_reaches_into_params():
    X, y = frame("regression")
    given = {"max_depth": 9}
    tree = PTaRLRegressor(algorithm="cart", params=given, progress=False)
    search = GridSearchCV(tree, {"params__max_depth": [1, 6]}, cv=2).fit(X, y)
    assert search.best_estimator_.get_params()["params__max_depth"] == 6
    assert search.best_estimator_.model_.card.config.params["max_depth"] == 6
    assert tree.set_params(params__min_samples_leaf=3).params == given | {"min_samples_leaf": 3}
    assert given == {"max_depth": 9}


def test_random_state_takes_the_place_of_the_seed():
    def seed(**given):
        return PTaRLRegressor(**LINEAR, **given).fit(*frame("regression")).model_.card.config.seed

    assert (seed(seed=3), seed(seed=3, random_state=np.int64(4))) == (3, 4)
    one, again, other = (seed(random_state=np.random.RandomState(n)) for n in (1, 1, 2))
    assert one == again != other


def test_rows_are_held_out_by_time_or_by_group():
    X, y = frame("regression")
    X = X.assign(shop=[f"s{i // 100}" for i in range(300)])
    by_time = PTaRLRegressor(time_column="b", **LINEAR).fit(X, y).model_
    held_out = by_time.held_out.parts["validation"].rows
    assert X["b"][held_out].min() >= X["b"].drop(held_out).max()
    by_group = PTaRLRegressor(group_column="shop", **LINEAR).fit(X, y)
    assert by_group.model_.card.training.n_rows == {"train": 200, "validation": 100, "test": 0}
    assert len(by_group.predict(X.drop(columns="shop"))) == 300


def test_a_second_fit_keeps_nothing_of_the_first():
    X, y = frame("binary")
    model = PTaRLClassifier(**NETWORK).fit(X, y)
    assert hasattr(model, "prototypes_") and hasattr(model, "transform")
    model.set_params(algorithm="cart", params=None, max_epochs=None).fit(X, y)
    assert vars(model).keys() == vars(clone(model).fit(X, y)).keys()
    assert not hasattr(model, "prototypes_") and not hasattr(model, "transform")
    with pytest.raises(PTaRLError, match="no prototypes or coordinates"):
        model.transform(X)


def test_an_estimator_tells_what_the_service_tells():
    X, y = frame("binary")
    model = PTaRLClassifier(**NETWORK).fit(X, y)
    importances = dict(zip(model.feature_names_in_, model.feature_importances_, strict=True))
    assert importances["id"] == 0 and importances["a"] > 10 * abs(importances["noise"])

    for item, p in zip(model.explain(X[:3], for_class="no"), model.predict_proba(X), strict=False):
        assert item.baseline + sum(part.attribution for part in item.features) == pytest.approx(
            p[0]
        )
    assert not model.drift(X).drifted
    assert [c.name for c in model.drift(X.assign(b=X["b"] + 1)).columns if c.drifted] == ["b"]

    cards = model.describe_prototypes()
    names = [card.name for card in cards]
    assert [(model.segment(X) == name).sum() for name in names] == [card.n_rows for card in cards]
    report = model.evaluate(X, y)
    assert report.metrics["accuracy"] == model.score(X, y)
    assert [item.n_rows for item in report.per_prototype] == [
        (model.segment(X) == name).sum() for name in names
    ]

    (curve,) = model.what_if(X[:1], "b", n_points=4)
    varied = X.iloc[[0] * 4].assign(b=curve["value"])
    assert curve["probability_yes"] == model.predict_proba(varied)[:, 1].tolist()
    distances, positions = model.neighbours(X[5:7], X, k=3)
    assert (positions[:, 0].tolist(), distances[:, 0].tolist()) == ([5, 6], [0, 0])
