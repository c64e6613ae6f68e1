import time
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.classical.base import Count, Depth, FitData, MethodFit
from ptarl_core.classical.cart import sklearn_answers
from ptarl_core.classical.design import Design
from ptarl_core.classical.forest import Aggregation, Forest, ForestMethod, Tree
from ptarl_core.errors import ConfigError
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.scaling import LARGEST_UNSCALED

_AS_MISSING = -2 * LARGEST_UNSCALED  # AdaBoost takes no NaN, so missing goes below every value
_FEATURES_A_SPLIT = 16
_PILOT_ROUNDS = 3


class AdaBoostParams(Record):
    n_estimators: Count = 300
    """The most rounds. The best on the validation rows is kept."""
    learning_rate: float = Field(0.5, gt=0, le=2)
    max_depth: Depth | None = None
    """If left out: 3 for two classes, else 10."""


class AdaBoost(ForestMethod):
    """scikit-learn's SAMME, and AdaBoost.R2 for regression."""

    Params = AdaBoostParams
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(0.03, 1.5, log=True),
        "max_depth": Range(1, 14),
    }

    def fit(self, data: FitData, params: AdaBoostParams) -> MethodFit:
        design = Design.for_thresholds(data)

        def matrix_of(rows: Encoded) -> np.ndarray:
            return np.nan_to_num(design.matrix(rows), nan=_AS_MISSING)

        matrix, n_rounds = matrix_of(data.train.x), params.n_estimators
        if np.isfinite(data.seconds_left()):  # a fit cannot be stopped, so measure its pace
            started = time.monotonic()
            _boost(data, params, matrix, _PILOT_ROUNDS)
            a_round = 1.3 * (time.monotonic() - started) / _PILOT_ROUNDS
            n_rounds = max(1, min(n_rounds, int(data.seconds_left() / a_round)))
        model = _boost(data, params, matrix, n_rounds)
        n_kept = len(model.estimators_)
        if held := data.validation:
            staged = model.staged_predict(matrix_of(held.x))
            misses = (p != held.y if data.has_classes else (p - held.y) ** 2 for p in staged)
            losses = [np.average(miss, weights=held.weights) for miss in misses]
            n_kept -= int(np.argmin(losses[::-1]))
        data.goes_on(len(model.estimators_), params.n_estimators)
        model.estimators_ = model.estimators_[:n_kept]
        model.estimator_weights_ = model.estimator_weights_[:n_kept]
        return MethodFit(
            _as_forest(model, design, data.n_outputs),
            lambda rows: sklearn_answers(model, matrix_of(rows)),
            {"n_estimators": n_kept},
        )


def _boost(data: FitData, params: AdaBoostParams, matrix: np.ndarray, n_rounds: int) -> Any:
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    tree = (DecisionTreeClassifier if data.has_classes else DecisionTreeRegressor)(
        max_depth=params.max_depth or (3 if data.n_outputs == 2 else 10),
        max_features=min(matrix.shape[1], max(_FEATURES_A_SPLIT, int(matrix.shape[1] ** 0.5))),
    )
    model = (AdaBoostClassifier if data.has_classes else AdaBoostRegressor)(
        tree, n_estimators=n_rounds, learning_rate=params.learning_rate, random_state=data.seed
    )
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return model.fit(matrix, data.train.y, data.train.weights)
    except ValueError as error:
        if "worse than random" not in str(error):
            raise
        raise ConfigError(
            "AdaBoost's first tree is no better than chance. Raise `params.max_depth`, or choose "
            "another algorithm."
        ) from None


def _as_forest(model: Any, design: Design, n_outputs: int) -> Forest:
    weights, trees = model.estimator_weights_, []
    for estimator in model.estimators_:
        votes = None
        if n_outputs > 1:
            votes = estimator.tree_.value[:, 0].argmax(axis=1)[:, None] == np.arange(n_outputs)
        tree = Tree.of_sklearn(estimator, votes)
        tree.branches[2::3] = tree.branches[::3]
        trees.append(tree)
    if n_outputs == 1:
        return Forest.of(trees, design, weights=weights, link=Aggregation.WEIGHTED_MEDIAN)
    scale = n_outputs / (n_outputs - 1) ** 2  # SAMME's, from a share of the votes to a logit
    return Forest.of(
        trees, design, weights=scale * weights / weights.sum(), link=Aggregation.SOFTMAX
    )
