from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.base import (
    ALL_LOSSES,
    Count,
    Estimator,
    FitData,
    Method,
    MethodFit,
    as_answers,
)
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_OBJECTIVES = {
    "binary": "Logloss",
    "multiclass": "MultiClass",
    "squared_error": "RMSE",
    "poisson": "Poisson",
}


class CatBoostParams(Record):
    n_estimators: Count = 1000
    """The most rounds. The best on the validation rows is kept."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """If left out, CatBoost chooses it from the table's size."""
    patience: Count = 100
    max_depth: int = Field(6, ge=1, le=12)
    l2: float | None = Field(None, ge=0, le=1e6)


class CatBoostEstimator(Estimator):
    """Stored in CatBoost's own binary format."""

    def __init__(self, arrays: Arrays) -> None:
        import catboost

        self._arrays = arrays
        self._model = catboost.CatBoost().load_model(blob=arrays["catboost"].tobytes())

    def answer(self, rows: Encoded) -> Floats:
        return _answers(self._model, rows, self._arrays)

    def arrays(self) -> Arrays:
        return self._arrays


class CatBoost(Method):
    Params = CatBoostParams
    losses = ALL_LOSSES
    takes_monotone = True
    optional_package = "catboost"
    search_space: ClassVar[SearchSpace] = {
        "learning_rate": Range(0.02, 0.3, log=True),
        "max_depth": Range(3, 9),
        "l2": Range(0.3, 30.0, log=True),
    }

    def fit(self, data: FitData, params: CatBoostParams) -> MethodFit:
        import catboost

        train, held, raised = data.train, data.validation, []
        loss = _OBJECTIVES.get(data.objective, f"Quantile:alpha={data.quantile}")
        flags = {"has_classes": data.has_classes, "is_rate": data.loss == "poisson"}
        arrays = {name: np.array([flag]) for name, flag in flags.items()}

        class Pace:
            def after_iteration(self, info: Any) -> bool:
                value = next(iter(info.metrics["validation"].values()))[-1] if held else None
                try:
                    return data.goes_on(info.iteration, params.n_estimators, value)
                except BaseException as error:  # CatBoost would turn it into an error of its own
                    raised.append(error)
                    return False

        settings = {
            "loss_function": loss,
            "iterations": params.n_estimators,
            "learning_rate": params.learning_rate,
            "depth": params.max_depth,
            "l2_leaf_reg": params.l2,
            "random_seed": data.seed,
            "thread_count": data.n_threads,
            "allow_writing_files": False,
            "logging_level": "Silent",
            "monotone_constraints": {i: x for i, x in enumerate(data.monotone or []) if x} or None,
        }
        kind = catboost.CatBoostClassifier if data.has_classes else catboost.CatBoostRegressor
        model = kind(**settings).fit(
            _pool(train.x, label=train.y, weight=train.weights),
            eval_set=_pool(held.x, label=held.y, weight=held.weights) if held else None,
            early_stopping_rounds=params.patience if held else None,
            callbacks=[Pace()],
        )
        if raised:
            raise raised[0]
        with TemporaryDirectory() as folder:
            model.save_model(path := str(Path(folder) / "model"))
            stored = np.fromfile(path, np.uint8)
        return MethodFit(
            self.load(arrays | {"catboost": stored}),
            lambda rows: _answers(model, rows, arrays),
            {"n_estimators": model.tree_count_, "learning_rate": model.learning_rate_},
        )

    def load(self, arrays: Arrays) -> Estimator:
        return CatBoostEstimator(arrays)


def _pool(rows: Encoded, **labels: Any) -> Any:
    import catboost

    codes = rows.categories.astype(bytes).astype(object)
    features = catboost.FeaturesData(
        np.array(rows.numbers, order="F") if rows.numbers.shape[1] else None,
        codes if codes.shape[1] else None,
    )
    return catboost.Pool(features, thread_count=1, **labels)


def _answers(model: Any, rows: Encoded, arrays: Arrays) -> Floats:
    has_classes, is_rate = (bool(arrays.get(name, [0])[0]) for name in ("has_classes", "is_rate"))
    kind = "Probability" if has_classes else "Exponent" if is_rate else "RawFormulaVal"
    return as_answers(model.predict(_pool(rows), prediction_type=kind, thread_count=1), has_classes)
