"""Finds features that give the target away, in all rows or in some."""

import warnings

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ptarl_core.errors import quote
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.table import Categories, Table, Values, is_missing
from ptarl_core.training.plan.probe import Probe

_SAMPLE = 3_000
_FEWEST_TO_JUDGE = 10
_ERROR_LEFT = 0.02
_FEWEST_TOLD, _LEAST_SHARE_TOLD = 15, 0.2
_PURE = 0.97
_COMMONEST_CLASS = 0.6  # of the rows. A commoner one has pure groups without any leak.
_LEAST_GAIN = 0.1  # of the loss


def leak_warnings(table: Table, plan: Plan) -> list[str]:
    """Only the user knows when a cell is filled, so the column stays, and its worth is shown."""
    probe, whole, target = Probe(table, plan), _telling_all(table, plan), quote(plan.target.name)
    found = dict.fromkeys(whole, f"alone all but gives {target} away")
    for name, values in probe.values.items():
        if name not in whole and _tells_some(values, plan.y[probe.rows], bool(plan.target.classes)):
            found[name] = f"gives {target} away in some rows"
    if not found:
        return []
    remedy = "If it is not known at the time of a prediction, put it in `ignore_columns`."
    if not probe.can_answer():
        return [f"Column {quote(name)} {found[name]}. {remedy}" for name in whole]
    # All go at once, since columns that leak alike would stand in for one another.
    with_them = probe.answers(probe.values.values())
    without = probe.answers(x for name, x in probe.values.items() if name not in found)
    if probe.losses(with_them).mean() > (1 - _LEAST_GAIN) * probe.losses(without).mean():
        found = {name: found[name] for name in whole}
    (metric, before), (_, after) = probe.score(with_them), probe.score(without)
    them = "the columns named so" if len(found) > 1 else "it"
    return [
        f"Column {quote(name)} {what}. A quick model's `{metric}` is {before:.2f} with {them}, "
        f"and {after:.2f} without. {remedy}"
        for name, what in found.items()
    ]


def _tells_some(values: Values, y: np.ndarray, has_classes: bool) -> bool:
    """Whether the target is all but certain where a cell is filled, is empty or has some label."""
    cells = values.codes if isinstance(values, Categories) else np.nan_to_num(values, nan=-np.inf)
    _, codes, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    is_usual, is_empty = codes == sizes.argmax(), is_missing(values)  # such as an amount of 0
    if not has_classes:
        rows = ~is_usual & ~is_empty
        is_part = max(_FEWEST_TOLD, _LEAST_SHARE_TOLD * len(y)) <= rows.sum() < 0.9 * len(y)
        if not is_part or isinstance(values, Categories) or len(sizes) < _FEWEST_TOLD:
            return False
        ranks = rankdata([cells[rows], y[rows]], axis=1)
        return bool(np.ptp(ranks, axis=1).all() and np.corrcoef(ranks)[0, 1] ** 2 > _PURE)
    common = np.flatnonzero(sizes >= _FEWEST_TOLD)[:50]
    totals, told = np.bincount(y), np.zeros(len(y), bool)
    for rows in (~is_empty, ~is_usual, *(codes == code for code in common)):
        counts = np.bincount(y[rows], minlength=1)
        if counts.max() >= max(_FEWEST_TOLD, _PURE * rows.sum()):
            told |= rows & (y == counts.argmax())
    shares = np.bincount(y, told) / totals.clip(1)
    return bool((shares[totals <= _COMMONEST_CLASS * len(y)] >= _LEAST_SHARE_TOLD).any())


def _telling_all(table: Table, plan: Plan) -> list[str]:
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
    if not plan.target.classes:  # one far row would pull the constant away from all the others
        baseline = min(baseline, float(y[held].var()))
    if len(held) < _FEWEST_TO_JUDGE or baseline == 0:
        return []
    found = []
    for name in plan.features:
        values = table.values[name][rows]
        cells = values.codes if isinstance(values, Categories) else values
        if error(np.unique(cells, return_inverse=True)[1]) <= _ERROR_LEFT * baseline:
            found.append(name)
    return found
