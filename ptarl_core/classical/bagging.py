"""Trees on bootstrap samples, averaged."""

from typing import ClassVar

from ptarl_core.classical.base import Count, Depth, Fitted, LeafSize, Lesson, Share
from ptarl_core.classical.cart import sklearn_answers
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Forest, ForestMethod, Tree
from ptarl_core.record import Record
from ptarl_core.search_space import Range, SearchSpace

_MAX_SAMPLE_ROWS = 100_000
_ROWS_FOR_EACH_IN_A_LEAF = 8_000  # holds a tree to a few thousand leaves


class BaggingParams(Record):
    n_estimators: Count = 100
    max_depth: Depth = 64
    min_samples_leaf: LeafSize | None = None
    """If left out, 1 (2 for regression), and more on long tables."""
    max_samples: Share | None = None
    """The share of the rows that a tree draws. If left out all, up to 100,000."""


class RandomForestParams(BaggingParams):
    n_estimators: Count = 200
    max_features: Share | None = None
    """The share that a split chooses from. If left out, the square root; 0.4 for regression."""


class Bagging(ForestMethod):
    """Every split sees every feature, which is all that sets it apart from a random forest."""

    Params: ClassVar[type[Record]] = BaggingParams
    search_space: ClassVar[SearchSpace] = {
        "min_samples_leaf": Range(1, 50, log=True),
        "max_samples": Range(0.2, 1.0),
    }

    def fit(self, lesson: Lesson, params: BaggingParams) -> Fitted:
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        design, train = Design.for_thresholds(lesson), lesson.train
        matrix, n_rows = design.matrix(train.x), len(train.y)
        n_drawn = round(n_rows * (params.max_samples or min(1, _MAX_SAMPLE_ROWS / n_rows)))
        usual_leaf = max(1 if lesson.has_classes else 2, n_drawn // _ROWS_FOR_EACH_IN_A_LEAF)
        features = getattr(params, "max_features", 1.0) or ("sqrt" if lesson.has_classes else 0.4)
        forest = (RandomForestClassifier if lesson.has_classes else RandomForestRegressor)(
            max_depth=params.max_depth,
            min_samples_leaf=params.min_samples_leaf or usual_leaf,
            max_samples=max(n_drawn, 1),
            max_features=features,
            random_state=lesson.seed,
            n_jobs=lesson.n_threads,
            warm_start=True,
        )
        n_trees = 0
        while n_trees < params.n_estimators:
            step = max(lesson.n_threads, min(50, 4_000_000 // matrix.size))
            forest.n_estimators = n_trees = min(params.n_estimators, n_trees + step)
            forest.fit(matrix, train.y, train.weights)
            if not lesson.goes_on(n_trees, params.n_estimators):
                break
        trees = [Tree.of_sklearn(tree) for tree in forest.estimators_]
        return Fitted(
            Forest.of(trees, design, weights=1 / n_trees),
            lambda rows: sklearn_answers(forest, design.matrix(rows)),
            {"n_estimators": n_trees},
        )


class RandomForest(Bagging):
    Params = RandomForestParams
    search_space: ClassVar[SearchSpace] = Bagging.search_space | {
        "max_features": Range(0.05, 1.0, log=True)
    }
