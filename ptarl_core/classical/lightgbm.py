import ctypes
import zlib
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ptarl_core.base.search_space import Range, SearchSpace
from ptarl_core.base.tensor_file import Arrays
from ptarl_core.base.threads import SCORING_THREADS, openmp_threads, safe_openmp
from ptarl_core.classical.base import (
    ALL_LOSSES,
    Estimator,
    FitData,
    Labelled,
    Method,
    MethodFit,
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
        n_threads = openmp_threads(SCORING_THREADS.get())
        predicted = self._booster.predict(rows.joined(), num_threads=n_threads)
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


def new_booster(
    data: FitData,
    settings: dict[str, Any],
    as_matrix: Callable[[Encoded], np.ndarray],
    start: Floats | None = None,
    categorical: Sequence[int] = (),
) -> Any:
    """`start` is the raw score that every row starts from, beside its own offset."""
    import lightgbm

    def dataset(rows: Labelled, **options: Any) -> Any:
        scores = None
        if start is not None:
            scores = np.tile(start, (len(rows.y), 1))
            scores += 0 if rows.offsets is None else rows.offsets[:, -len(start) :]
            scores = scores[:, 0] if len(start) == 1 else scores
        return lightgbm.Dataset(
            as_matrix(rows.x),
            rows.y,
            weight=rows.weights,
            init_score=scores,
            categorical_feature=list(categorical),
            params=settings,
            **options,
        )

    booster = lightgbm.Booster(settings, train := dataset(data.train))
    if data.validation:
        booster.add_valid(dataset(data.validation, reference=train), "held")
    return booster


def boost(
    boosters: list[Any], most: int, patience: int, goes_on: Callable[[int, int, float | None], bool]
) -> tuple[int, bool]:
    """All take each round together, and stop by their validation rows together.

    Gives the rounds to keep, and whether `goes_on` stopped them.
    """
    best, least = 1, np.inf
    for n_rounds in range(1, most + 1):
        for booster in boosters:
            booster.update()
        losses = [found[0][2] for booster in boosters if (found := booster.eval_valid())]
        loss = float(np.mean(losses)) if losses else None
        if loss is None or loss < least:
            best, least = n_rounds, loss or 0.0
        is_done = n_rounds == most or n_rounds - best >= patience
        if not goes_on(n_rounds, most, loss) or is_done:
            break
    return best, not is_done


class LightGBM(Method):
    Params = LightGBMParams
    losses = ALL_LOSSES
    takes_monotone = True
    search_space: ClassVar[SearchSpace] = LEAFWISE_SPACE | {"max_samples": Range(0.5, 1.0)}

    def fit(self, data: FitData, params: LightGBMParams) -> MethodFit:
        n_numbers, n_columns = data.train.x.numbers.shape[1], data.train.x[:1].joined().shape[1]
        settings = common_settings(data) | {
            "learning_rate": params.learning_rate,
            "num_leaves": params.max_leaves,
            "min_data_in_leaf": params.leaf_size(data),
            "min_data_in_bin": min(3, params.leaf_size(data)),
            "lambda_l2": params.l2,
            "feature_fraction_bynode": params.max_features,
            "bagging_fraction": max(params.max_samples, min(1, 2 / len(data.train.y))),
            "bagging_freq": 1,
        }
        if data.monotone:
            settings["monotone_constraints"] = data.directions(n_columns)
        booster = new_booster(
            data, settings, Encoded.joined, categorical=range(n_numbers, n_columns)
        )
        n_rounds, _ = boost([booster], params.n_estimators, params.patience, data.goes_on)
        text = booster.model_to_string(n_rounds).encode()
        arrays = {
            "lightgbm": np.frombuffer(zlib.compress(text, 1), np.uint8),
            "has_classes": np.array([data.has_classes]),
        }

        def original(rows: Encoded) -> Floats:
            return as_answers(
                booster.predict(rows.joined(), 0, n_rounds, num_threads=1), data.has_classes
            )

        return MethodFit(self.load(arrays), original, {"n_estimators": n_rounds})

    def load(self, arrays: Arrays) -> Estimator:
        return LightGBMEstimator(arrays)
