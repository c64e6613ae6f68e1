from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from ptarl_core.classical.base import FOR_MEANS, FitData, MethodFit, as_answers
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Forest, Tree
from ptarl_core.classical.single_tree import (
    SingleTree,
    TreeParams,
    round_threshold,
    with_best_leaf_size,
)
from ptarl_core.tables.table import Floats

_SMALLEST_LEAF = 5  # a mean of fewer rows is no rule
_MOST_SLACK = 0.15  # of the loss, whose standard error is huge under a long tail


class CartParams(TreeParams):
    max_leaf_nodes: int | None = Field(None, ge=2, le=1_000_000)
    """If both it and `min_samples_leaf` are left out, the validation rows prune a regression."""


class CART(SingleTree):
    """scikit-learn's tree: two-way splits by Gini impurity or squared error."""

    Params = CartParams
    losses = FOR_MEANS

    def fit(self, data: FitData, params: CartParams) -> MethodFit:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        design = Design.for_thresholds(data)
        matrix = design.matrix(data.train.x)
        kind = DecisionTreeClassifier if data.has_classes else DecisionTreeRegressor

        def grow(size: int, n_leaves: int | None = params.max_leaf_nodes) -> MethodFit:
            tree = kind(
                max_depth=params.max_depth,
                min_samples_leaf=size,
                max_leaf_nodes=n_leaves,
                random_state=data.seed,
                criterion=criterion(data),
            )
            round_thresholds(tree.fit(matrix, data.train.y, data.train.weights), matrix)
            return MethodFit(
                Forest.of([Tree.of_sklearn(tree)], design),
                lambda rows: sklearn_answers(tree, design.matrix(rows)),
            )

        if data.has_classes or params.min_samples_leaf or params.max_leaf_nodes:
            return with_best_leaf_size(data, params.min_samples_leaf, grow)
        return _pruned(data, with_best_leaf_size(data, None, grow, _SMALLEST_LEAF), grow)


def _pruned(data: FitData, whole: MethodFit, grow: Callable[[int, int], MethodFit]) -> MethodFit:
    """The fewest leaves whose validation loss is within a standard error of the whole tree's."""
    if (rows := data.validation) is None:
        return whole
    size, n_leaves = whole.chosen["min_samples_leaf"], 2
    squares = (whole.estimator.answer(rows.x)[:, 0] - rows.y) ** 2
    loss = np.average(squares, weights=rows.weights)
    slack = min(squares.std() / len(squares) ** 0.5, _MOST_SLACK * loss)
    while n_leaves < len(data.train.y) / size and data.seconds_left() > 0:
        fitted = grow(size, n_leaves)
        if rows.loss(fitted.estimator.answer(rows.x)) ** 2 <= loss + slack:
            return replace(fitted, chosen=whole.chosen | {"max_leaf_nodes": n_leaves})
        n_leaves += max(1, n_leaves // 3)
    return replace(
        whole, chosen=whole.chosen | {"max_leaf_nodes": max(2, len(data.train.y) // size)}
    )


def criterion(data: FitData) -> str:
    return "gini" if data.has_classes else data.objective


def round_thresholds(estimator: Any, matrix: np.ndarray) -> None:
    """So that a rule can say 2.5, not 2.449999988, and still be exactly the tree's."""
    tree = estimator.tree_
    for feature in np.unique(tree.feature[tree.feature >= 0]):
        distinct = np.unique(matrix[~np.isnan(matrix[:, feature]), feature]).astype(np.float64)
        nodes = np.flatnonzero(tree.feature == feature)
        tree.threshold[nodes] = [round_threshold(t, distinct) for t in tree.threshold[nodes]]


def sklearn_answers(estimator: Any, matrix: np.ndarray) -> Floats:
    predict = getattr(estimator, "predict_proba", estimator.predict)
    return as_answers(predict(matrix), has_classes=False)
