from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.base.threads import openmp_threads, safe_openmp
from ptarl_core.classical.base import (
    ALL_LOSSES,
    BOOSTING_SPACE,
    BoostingParams,
    Estimator,
    FitData,
    Labelled,
    Method,
    MethodFit,
    Share,
    as_answers,
)
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_OBJECTIVES = {
    "binary": ("binary:logistic", "logloss"),
    "multiclass": ("multi:softprob", "mlogloss"),
    "squared_error": ("reg:squarederror", "rmse"),
    "poisson": ("count:poisson", "poisson-nloglik"),
    "quantile": ("reg:quantileerror", "quantile"),
}


class XGBoostParams(BoostingParams):
    max_depth: int = Field(6, ge=1, le=20)
    min_child_weight: float | None = Field(None, gt=0, le=1e6)
    """If left out 1, or less where classes have few rows."""
    max_samples: Share = 0.8
    """The share of the rows that a tree sees."""


class XGBoostEstimator(Estimator):
    """Stored as UBJSON, the format that XGBoost keeps stable."""

    def __init__(self, arrays: Arrays) -> None:
        import xgboost

        self._arrays = arrays
        with safe_openmp():
            self._booster = xgboost.Booster(model_file=bytearray(arrays["xgboost"]))
        self._booster.set_param({"nthread": 1})

    def answer(self, rows: Encoded) -> Floats:
        predicted = self._booster.inplace_predict(rows.joined(), validate_features=False)
        return as_answers(predicted, bool(self._arrays["has_classes"][0]))

    def arrays(self) -> Arrays:
        return self._arrays


class XGBoost(Method):
    Params = XGBoostParams
    losses = ALL_LOSSES
    takes_monotone = True
    search_space: ClassVar[SearchSpace] = BOOSTING_SPACE | {
        "max_depth": Range(2, 10),
        "min_child_weight": Range(0.01, 30.0, log=True),
        "max_samples": Range(0.5, 1.0),
    }

    def fit(self, data: FitData, params: XGBoostParams) -> MethodFit:
        import xgboost

        class Pace(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                loss = evals_log["held"][metric][-1] if evals_log else None
                return not data.goes_on(epoch + 1, params.n_estimators, loss)

        n_threads = openmp_threads(data.n_threads)

        def matrix(part: Labelled) -> Any:
            return _matrix(part.x, n_threads, label=part.y, weight=part.weights)

        objective, metric = _OBJECTIVES[data.objective]
        rows_a_class = len(data.train.y) / data.n_outputs
        settings: dict[str, Any] = {
            "objective": objective,
            "eval_metric": metric,
            "eta": params.learning_rate,
            "max_depth": params.max_depth,
            "min_child_weight": params.min_child_weight or min(1, rows_a_class / 100),
            "lambda": params.l2,
            "subsample": params.max_samples,
            "colsample_bynode": params.max_features,
            "seed": data.library_seed,
            "nthread": n_threads,
            "verbosity": 0,
        } | ({"num_class": data.n_outputs} if data.n_outputs > 2 else {})
        if data.loss == "quantile":
            settings["quantile_alpha"] = data.quantile
        if data.monotone:
            n_columns = len(data.monotone) + len(data.cardinalities)
            settings["monotone_constraints"] = tuple(data.directions(n_columns))
        held, history = data.validation, dict[str, Any]()
        booster = xgboost.train(
            settings,
            matrix(data.train),
            params.n_estimators,
            evals=[(matrix(held), "held")] if held else None,
            early_stopping_rounds=params.patience if held else None,
            evals_result=history,
            verbose_eval=False,
            callbacks=[Pace()],
        )
        if held:
            booster = booster[: int(np.argmin(history["held"][metric])) + 1]
        arrays = {
            "xgboost": np.frombuffer(booster.save_raw("ubj"), np.uint8),
            "has_classes": np.array([data.has_classes]),
        }
        return MethodFit(
            self.load(arrays),
            lambda rows: as_answers(booster.predict(_matrix(rows, n_threads)), data.has_classes),
            {"n_estimators": booster.num_boosted_rounds()},
        )

    def load(self, arrays: Arrays) -> Estimator:
        return XGBoostEstimator(arrays)


def _matrix(rows: Encoded, n_threads: int, **labels: Any) -> Any:
    import xgboost

    types = ["q"] * rows.numbers.shape[1] + ["c"] * rows.categories.shape[1]
    return xgboost.DMatrix(
        rows.joined(), feature_types=types, enable_categorical=True, nthread=n_threads, **labels
    )
