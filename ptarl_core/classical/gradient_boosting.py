from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.classical.base import (
    ALL_LOSSES,
    BOOSTING_SPACE,
    BoostingParams,
    FitData,
    LeafSize,
    MethodFit,
)
from ptarl_core.classical.cart import sklearn_answers
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Aggregation, Forest, ForestMethod, Tree


class LeafwiseParams(BoostingParams):
    max_leaves: int = Field(31, ge=2, le=4096)
    min_samples_leaf: LeafSize | None = None
    """If left out 20, or fewer on a small table."""

    def leaf_size(self, data: FitData) -> int:
        return self.min_samples_leaf or min(20, max(1, len(data.train.y) // 20))


LEAFWISE_SPACE: SearchSpace = BOOSTING_SPACE | {
    "max_leaves": Range(4, 256, log=True),
    "min_samples_leaf": Range(2, 100, log=True),
}


class GradientBoosting(ForestMethod):
    """scikit-learn's histogram-based one."""

    Params = LeafwiseParams
    losses = ALL_LOSSES
    takes_monotone = True
    search_space: ClassVar[SearchSpace] = LEAFWISE_SPACE

    def fit(self, data: FitData, params: LeafwiseParams) -> MethodFit:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        design, train, held = Design.for_thresholds(data), data.train, data.validation
        kind = HistGradientBoostingClassifier if data.has_classes else HistGradientBoostingRegressor
        model = kind(
            learning_rate=params.learning_rate,
            max_leaf_nodes=params.max_leaves,
            min_samples_leaf=params.leaf_size(data),
            l2_regularization=params.l2,
            max_features=params.max_features,
            early_stopping=held is not None,
            n_iter_no_change=params.patience,
            random_state=data.seed,
            warm_start=True,
        )
        matrix, extras = design.matrix(train.x), {}
        if not data.has_classes:
            model.set_params(loss=data.objective, quantile=data.quantile)
        if data.monotone:
            model.set_params(monotonic_cst=data.directions(matrix.shape[1]))
        if held:
            extras = {
                "X_val": design.matrix(held.x),
                "y_val": held.y,
                "sample_weight_val": held.weights,
            }
        # It has no callback, so it is fitted in legs. Each replays the last, so they grow.
        model.max_iter = 0
        while model.max_iter < params.n_estimators:
            leg = max(2, 40 // data.n_outputs, model.max_iter // 3)
            model.max_iter = min(params.n_estimators, model.max_iter + leg)
            model.fit(matrix, train.y, train.weights, **extras)
            if not data.goes_on(model.n_iter_, params.n_estimators):
                break
            if model.n_iter_ < model.max_iter:
                break
        if held:
            del model._predictors[max(1, int(model.validation_score_.argmax())) :]
        return MethodFit(
            _as_forest(model, design, data.n_outputs),
            lambda rows: sklearn_answers(model, design.matrix(rows)),
            {"n_estimators": model.n_iter_},
        )


def _as_forest(model: Any, design: Design, n_outputs: int) -> Forest:
    """Reads private attributes, as there is no other way; training checks the result."""
    base = model._baseline_prediction.ravel()
    first = n_outputs - len(base)  # of two classes, only the second has trees
    trees = []
    for predictors in model._predictors:
        for output, predictor in enumerate(predictors, first):
            nodes = predictor.nodes
            arrays = {
                "left": nodes["left"],
                "right": nodes["right"],
                "missing_left": nodes["missing_go_to_left"],
                "feature": nodes["feature_idx"],
                "threshold": nodes["num_threshold"],
                "value": np.outer(nodes["value"], np.arange(n_outputs) == output),
                "size": nodes["count"],
            }
            trees.append(Tree.binary(nodes["is_leaf"].astype(bool), arrays))
    link = (
        Aggregation.SOFTMAX
        if n_outputs > 1
        else Aggregation.EXP
        if model.loss == "poisson"
        else Aggregation.SUM
    )
    return Forest.of(trees, design, base=np.pad(base, (first, 0)), link=link)
