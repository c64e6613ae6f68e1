import ctypes
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.base.threads import openmp_threads, safe_openmp
from ptarl_core.classical.base import (
    ALL_LOSSES,
    Estimator,
    FitData,
    Fitted,
    Method,
    Share,
    as_answers,
)
from ptarl_core.classical.gradient_boosting import LEAFWISE_SPACE, LeafwiseParams
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_MAX_TEXT_BYTES = 2**31


class LightGBMParams(LeafwiseParams):
    max_samples: Share = 0.8
    """The share of the rows that a tree sees."""


def _import_lightgbm() -> Any:
    """Its wheel counts on the system's OpenMP. Where there is none, torch's copy will do."""
    try:
        import lightgbm
    except OSError:
        if (torch := find_spec("torch")) and torch.origin:
            for path in Path(torch.origin).parent.glob("lib/libgomp*"):
                ctypes.CDLL(str(path))
        import lightgbm
    return lightgbm


class LightGBMEstimator(Estimator):
    """Stored as LightGBM's own text, deflated."""

    def __init__(self, arrays: Arrays) -> None:
        lightgbm = _import_lightgbm()
        self._arrays = arrays
        text = zlib.decompressobj().decompress(arrays["lightgbm"].tobytes(), _MAX_TEXT_BYTES)
        with safe_openmp():
            self._booster = lightgbm.Booster(model_str=text.decode())

    def answer(self, rows: Encoded) -> Floats:
        predicted = self._booster.predict(rows.joined(), num_threads=1)
        return as_answers(predicted, bool(self._arrays["has_classes"][0]))

    def arrays(self) -> Arrays:
        return self._arrays


def common_settings(data: FitData) -> dict[str, Any]:
    """The objective, whose own loss is then the metric, and what makes a fit repeatable."""
    return {
        "objective": "l2" if data.objective == "squared_error" else data.objective,
        "metric": "rmse" if data.objective == "squared_error" else "",
        "alpha": data.quantile,
        "num_class": data.n_outputs if data.n_outputs > 2 else 1,
        "feature_pre_filter": False,
        "seed": data.library_seed,
        "num_threads": openmp_threads(data.n_threads),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


class LightGBM(Method):
    Params = LightGBMParams
    losses = ALL_LOSSES
    takes_monotone = True
    search_space: ClassVar[SearchSpace] = LEAFWISE_SPACE | {"max_samples": Range(0.5, 1.0)}

    def fit(self, data: FitData, params: LightGBMParams) -> Fitted:
        import lightgbm

        train, held, losses = data.train, data.validation, list[float]()
        n_threads = openmp_threads(data.n_threads)

        def pace(state: Any) -> None:
            losses.extend(result[2] for result in state.evaluation_result_list or [])
            best = int(np.argmin(losses)) if losses else state.iteration
            n_done = state.iteration + 1
            goes_on = data.goes_on(n_done, params.n_estimators, losses[-1] if losses else None)
            is_last = n_done == params.n_estimators or state.iteration - best >= params.patience
            if is_last or not goes_on:
                raise lightgbm.EarlyStopException(best, [])

        matrix = train.x.joined()
        settings = common_settings(data) | {
            "learning_rate": params.learning_rate,
            "num_leaves": params.max_leaves,
            "min_data_in_leaf": params.leaf_size(data),
            "min_data_in_bin": min(3, params.leaf_size(data)),
            "lambda_l2": params.l2,
            "feature_fraction_bynode": params.max_features,
            "bagging_fraction": max(params.max_samples, min(1, 2 / len(train.y))),
            "bagging_freq": 1,
        }
        if data.monotone:
            settings["monotone_constraints"] = data.directions(matrix.shape[1])
        categorical = list(range(train.x.numbers.shape[1], matrix.shape[1]))
        dataset = lightgbm.Dataset(
            matrix, train.y, weight=train.weights, categorical_feature=categorical
        )
        checks = [dataset.create_valid(held.x.joined(), held.y, held.weights)] if held else None
        booster = lightgbm.train(settings, dataset, params.n_estimators, checks, callbacks=[pace])
        arrays = {
            "lightgbm": np.frombuffer(
                zlib.compress(booster.model_to_string().encode(), 1), np.uint8
            ),
            "has_classes": np.array([data.has_classes]),
        }
        return Fitted(
            self.load(arrays),
            lambda rows: as_answers(
                booster.predict(rows.joined(), num_threads=n_threads), data.has_classes
            ),
            {"n_estimators": booster.best_iteration},
        )

    def load(self, arrays: Arrays) -> Estimator:
        return LightGBMEstimator(arrays)
