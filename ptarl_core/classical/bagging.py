"""Trees on bootstrap samples, averaged."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.classical.base import FOR_MEANS, Count, Depth, FitData, LeafSize, MethodFit, Share
from ptarl_core.classical.cart import criterion, sklearn_answers
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Forest, ForestMethod, Tree

_PILOT_TREES = 20
_CLEAR_GAIN = 0.99  # a small forest flatters large leaves
_MAX_SAMPLE_ROWS = 100_000
_ROWS_FOR_EACH_IN_A_LEAF = 8_000  # holds a tree to a few thousand leaves


class BaggingParams(Record):
    n_estimators: Count = 100
    max_depth: Depth = 64
    min_samples_leaf: LeafSize | None = None
    """If left out, the validation rows choose it."""
    max_samples: Share | None = None
    """The share of the rows that a tree draws. If left out all, up to 100,000."""


class RandomForestParams(BaggingParams):
    n_estimators: Count = 200
    max_features: Share | None = None
    """The share that a split chooses from. If left out, the square root; 0.4 for regression."""


class Bagging(ForestMethod):
    """Every split sees every feature, which is all that sets it apart from a random forest."""

    Params: ClassVar[type[Record]] = BaggingParams
    losses = FOR_MEANS
    search_space: ClassVar[SearchSpace] = {
        "min_samples_leaf": Range(1, 50, log=True),
        "max_samples": Range(0.2, 1.0),
    }

    def fit(self, data: FitData, params: BaggingParams) -> MethodFit:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        design, train = Design.for_thresholds(data), data.train
        matrix, n_rows = design.matrix(train.x), len(train.y)
        n_drawn = round(n_rows * (params.max_samples or min(1, _MAX_SAMPLE_ROWS / n_rows)))
        usual_leaf = max(1 if data.has_classes else 2, n_drawn // _ROWS_FOR_EACH_IN_A_LEAF)
        features = getattr(params, "max_features", 1.0) or ("sqrt" if data.has_classes else 0.4)

        def new_forest(leaf_size: int) -> Any:
            return (RandomForestClassifier if data.has_classes else RandomForestRegressor)(
                criterion=criterion(data),
                max_depth=params.max_depth,
                min_samples_leaf=leaf_size,
                max_samples=max(n_drawn, 1),
                max_features=features,
                random_state=data.seed,
                n_jobs=data.n_threads,
                warm_start=True,
            )

        def grow(forest: Any, most: int, goes_on: Callable[[int], bool]) -> int:
            n_trees, step = 0, max(data.n_threads, min(50, 4_000_000 // matrix.size))
            while n_trees < most:
                forest.n_estimators = n_trees = min(most, n_trees + step)
                forest.fit(matrix, train.y, train.weights)
                if not goes_on(n_trees):
                    break
            return n_trees

        leaf_size = params.min_samples_leaf or usual_leaf
        if (held := data.validation) and not params.min_samples_leaf:
            # Noisy tables want larger leaves. Small forests find out, in a third of the time.
            reserve, best = 2 * data.seconds_left() / 3, math.inf
            for size in (usual_leaf, 4 * usual_leaf, 16 * usual_leaf):
                n_trees = grow(
                    pilot := new_forest(size),
                    _PILOT_TREES,
                    lambda _: data.seconds_left() >= reserve,
                )
                loss = held.loss(sklearn_answers(pilot, design.matrix(held.x)))
                if (
                    n_trees < _PILOT_TREES
                    or loss >= _CLEAR_GAIN * best
                    or data.seconds_left() < reserve
                ):
                    break
                leaf_size, best = size, loss
        forest, most = new_forest(leaf_size), params.n_estimators
        n_trees = grow(forest, most, lambda n_trees: data.goes_on(n_trees, most))
        trees = [Tree.of_sklearn(tree) for tree in forest.estimators_]
        return MethodFit(
            Forest.of(trees, design, weights=1 / n_trees),
            lambda rows: sklearn_answers(forest, design.matrix(rows)),
            {"n_estimators": n_trees, "min_samples_leaf": leaf_size},
        )


class RandomForest(Bagging):
    Params = RandomForestParams
    search_space: ClassVar[SearchSpace] = Bagging.search_space | {
        "max_features": Range(0.05, 1.0, log=True)
    }
