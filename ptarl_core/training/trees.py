"""Grows the trees that may answer beside each fold's network, on that network's rows."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptarl_core.classical.base import FitData
from ptarl_core.classical.design import Design
from ptarl_core.classical.lightgbm import common_settings
from ptarl_core.insight.metrics import mean
from ptarl_core.networks.onnx.trees import MAX_DEPTH, Trees
from ptarl_core.tables.table import Floats
from ptarl_core.training.tree_arrays import nodes_of_booster, nodes_of_extra_tree, pack

_MAX_BOOSTED_TREES = 4_000  # of all folds and classes: each costs every prediction some time
_MAX_ROUNDS, _PATIENCE = 1_200, 40
_BOOSTED_COLUMNS = 150  # that one tree may look at
_EXTRA_TREES = range(8, 41)  # of a fold
_MAX_EXTRA_LEAVES = 350_000  # of all folds
_COLUMNS_A_SPLIT = 24


@dataclass(frozen=True)
class Grown:
    trees: list[Trees]
    """Each fold's."""
    held_out: Floats | None
    """The outputs for each fold's validation rows in turn. None in a refit."""
    n_rounds: int = 0


def smoothing(n_classes: int) -> float:
    """Added to extra trees' probabilities before their logarithm is taken."""
    return 0.03 / n_classes


def boost(folds: list[FitData], n_rounds: int | None, has_time: Callable[[], bool]) -> Grown | None:
    """All folds take each round together, and stop on their validation rows together."""
    import lightgbm

    boosters, designs, starts, checks = [], [], [], []
    for data in folds:
        designs.append(design := Design.for_thresholds(data))
        starts.append(start := _constant(data))
        matrix, n_rows = design.matrix(data.train.x), len(data.train.y)
        settings = common_settings(data) | {
            # The mean of several folds is as smooth with fewer trees, each of which must be served.
            "learning_rate": 0.1 if len(folds) > 1 and n_rows > 5000 else 0.06,
            "num_leaves": int(np.clip(n_rows // (2000 if data.has_classes else 250), 16, 48)),
            "max_bin": 1023 if matrix.shape[1] <= 24 else 255,
            "min_data_in_leaf": min(8, max(1, n_rows // 20)),
            "min_data_in_bin": 1,
            "lambda_l2": 2,
            "feature_fraction": min(1, _BOOSTED_COLUMNS / matrix.shape[1]),
            "feature_fraction_bynode": 0.5,
            "bagging_fraction": max(0.8, min(1, 2 / n_rows)),
            "bagging_freq": 1,
            "use_missing": False,
        }
        dataset = lightgbm.Dataset(
            matrix,
            data.train.y,
            weight=data.train.weights,
            init_score=_tiled(start, n_rows),
            params=settings,
        )
        boosters.append(booster := lightgbm.Booster(settings, dataset))
        if held := data.validation:
            checks.append((booster, rows := design.matrix(held.x), start))
            scores = _tiled(start, len(rows))
            booster.add_valid(
                dataset.create_valid(rows, held.y, held.weights, None, scores, settings), "held"
            )
        if not has_time():
            return None

    most = n_rounds or min(_MAX_ROUNDS, _MAX_BOOSTED_TREES // (len(folds) * len(starts[0])))
    n_done, best, least = 0, 0, np.inf
    while n_done < most and n_done - best < _PATIENCE and (not n_done or has_time()):
        n_done += 1
        for booster in boosters:
            booster.update()
        loss = sum(booster.eval_valid()[0][2] for booster, *_ in checks)
        if loss < least or not checks:
            best, least = n_done, loss
    if not best:
        return None
    n_outputs = folds[0].n_outputs
    trees = [
        pack(nodes_of_booster(booster.dump_model(best), start, n_outputs), design)
        for booster, start, design in zip(boosters, starts, designs, strict=True)
    ]
    outputs = [
        booster.predict(rows, num_iteration=best, raw_score=True, num_threads=1).reshape(
            len(rows), -1
        )
        + start
        for booster, rows, start in checks
    ]
    padding = ((0, 0), (n_outputs - len(starts[0]), 0))  # of two classes, the second has the trees
    return Grown(trees, np.pad(np.concatenate(outputs), padding) if checks else None, best)


def grow_extra_trees(folds: list[FitData], has_time: Callable[[], bool]) -> Grown | None:
    """Extremely randomised trees, grown in full, which answer as a row's near neighbours do."""
    from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

    trees, outputs = [], []
    for data in folds:
        design, rng = Design.for_thresholds(data), np.random.default_rng(data.seed)
        matrix, grown, n_leaves = design.matrix(data.train.x), list[Any](), 0
        kind = ExtraTreeClassifier if data.has_classes else ExtraTreeRegressor
        n_columns = min(_COLUMNS_A_SPLIT, (matrix.shape[1] + 1) // 2)
        while len(grown) < _EXTRA_TREES[-1] and (
            len(grown) < _EXTRA_TREES[0] or n_leaves * len(folds) < _MAX_EXTRA_LEAVES
        ):
            if not has_time():
                return None
            tree = kind(
                max_depth=MAX_DEPTH // 2, max_features=n_columns, random_state=rng.integers(2**31)
            )
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                grown.append(tree.fit(matrix, data.train.y, data.train.weights, check_input=False))
            n_leaves += tree.get_n_leaves()
        nodes = [nodes_of_extra_tree(tree, data.n_outputs, 1 / len(grown)) for tree in grown]
        trees.append(pack(nodes, design))
        if held := data.validation:
            rows = design.matrix(held.x)
            sums = sum(
                own.values[tree.tree_.apply(rows)] for tree, own in zip(grown, nodes, strict=True)
            )
            outputs.append(np.log(sums + smoothing(data.n_outputs)) if data.has_classes else sums)
    return Grown(trees, np.concatenate(outputs) if outputs else None)


def _constant(data: FitData) -> Floats:
    """The raw score that boosting starts from."""
    y, weights = data.train.y, data.train.weights
    if data.has_classes:
        logs = np.log(np.bincount(y, weights, data.n_outputs) + 0.5)
        return logs[1:] - logs[0] if data.n_outputs == 2 else logs - logs.max()
    if data.loss == "quantile":
        return np.quantile(y, [data.quantile], weights=weights, method="inverted_cdf")
    return np.array([0.0 if data.loss == "poisson" else mean(y, weights)])


def _tiled(start: Floats, n_rows: int) -> Floats:
    return np.tile(start, (n_rows, 1)) if len(start) > 1 else np.full(n_rows, start[0])
