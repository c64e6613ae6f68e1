"""Finds features that all but give the target away."""

import warnings

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ptarl_core.errors import quote
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Categories, Table

_SAMPLE = 3_000
_FEWEST_TO_JUDGE = 10
_ERROR_LEFT = 0.02


def leak_warnings(table: Table, plan: Plan) -> list[str]:
    """Fits a tree to each feature alone, and compares its error with a constant's."""
    rng = np.random.default_rng(0)
    fit, held = (rng.permutation(plan.rows[part])[:_SAMPLE] for part in ("train", "validation"))
    y = plan.y
    if plan.target.classes:
        tree = DecisionTreeClassifier(max_leaf_nodes=64 + plan.target.n_outputs, random_state=0)
    else:
        tree = DecisionTreeRegressor(max_leaf_nodes=64, random_state=0)
        y = y / np.abs(y).max()

    def error(feature: np.ndarray) -> float:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # in our sample
            tree.fit(feature[: len(fit), None], y[fit])
        predicted = tree.predict(feature[len(fit) :, None])
        wrong = predicted != y[held] if plan.target.classes else (predicted - y[held]) ** 2
        return float(np.mean(wrong))

    rows = np.concatenate([fit, held])
    baseline = error(np.zeros(len(rows)))
    if len(held) < _FEWEST_TO_JUDGE or baseline == 0:
        return []
    found = []
    for name in plan.features:
        values = table.values[name][rows]
        cells = values.codes if isinstance(values, Categories) else values
        if error(np.unique(cells, return_inverse=True)[1]) <= _ERROR_LEFT * baseline:
            found.append(
                f"Column {quote(name)} alone all but gives {quote(plan.target.name)} away. If it "
                "is not known at the time of a prediction, put it in `ignore_columns`."
            )
    return found
