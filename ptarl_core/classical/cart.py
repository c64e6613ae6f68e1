from typing import Any

import numpy as np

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


class CART(SingleTree):
    """scikit-learn's tree: two-way splits by Gini impurity or squared error."""

    Params = TreeParams
    losses = FOR_MEANS

    def fit(self, data: FitData, params: TreeParams) -> MethodFit:
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        design = Design.for_thresholds(data)
        matrix = design.matrix(data.train.x)
        kind = DecisionTreeClassifier if data.has_classes else DecisionTreeRegressor

        def grow(size: int) -> MethodFit:
            tree = kind(
                max_depth=params.max_depth,
                min_samples_leaf=size,
                random_state=data.seed,
                criterion=criterion(data),
            )
            round_thresholds(tree.fit(matrix, data.train.y, data.train.weights), matrix)
            return MethodFit(
                Forest.of([Tree.of_sklearn(tree)], design),
                lambda rows: sklearn_answers(tree, design.matrix(rows)),
            )

        return with_best_leaf_size(data, params.min_samples_leaf, grow)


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
