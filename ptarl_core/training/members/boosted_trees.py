"""LightGBM's trees, on the network's own inputs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ptarl_core.base.devices import first_line
from ptarl_core.classical.base import FitData
from ptarl_core.classical.design import Design
from ptarl_core.classical.lightgbm import boost, common_settings, new_booster
from ptarl_core.insight.metrics import mean
from ptarl_core.tables.table import Floats, Indices
from ptarl_core.training.checkpoint import Budget
from ptarl_core.training.data import TrainingData
from ptarl_core.training.folds import Fold
from ptarl_core.training.members.base import Fitted, Member
from ptarl_core.training.members.tree_arrays import nodes_of_booster, pack

_MAX_ROWS, _MAX_CELLS = 200_000, 20_000_000
_MAX_TREES = 4_000  # of all folds and classes: each costs every prediction some time
_MAX_ROUNDS, _PATIENCE = 1_200, 40
_COLUMNS_A_TREE = 150
_NO_LIGHTGBM = (
    "LightGBM could not be loaded ({}), so no boosted trees answer beside the network. "
    "On macOS, run: brew install libomp"
)


class BoostedTrees(Member):
    name = "boosted_trees"
    time_share = 0.6
    least_gain = 0.0005

    def fit(
        self, data: TrainingData, folds: list[Fold], budget: Budget, earlier: Fitted | None
    ) -> Fitted:
        parts = (data.of_fold(fold, k, sample_rows(data, fold)) for k, fold in enumerate(folds))
        return boost_folds(parts, len(folds), budget, earlier)


def sample_rows(data: TrainingData, fold: Fold) -> Indices:
    n_inputs = len(data.encoder.numbers) + len(data.encoder.categories)
    rows = fold.shuffled()[: min(_MAX_ROWS, _MAX_CELLS // n_inputs)]
    return rows if len(rows) == len(fold.learned) else np.sort(rows)  # as a mapped file is read


def boost_folds(
    parts: Iterable[FitData], n_folds: int, budget: Budget, earlier: Fitted | None
) -> Fitted:
    chosen = dict(earlier.chosen) if earlier else {}
    boosters, designs, starts = [], [], []
    for part in parts:
        # The mean of several folds is as smooth with fewer trees, each of which must be served.
        rate = chosen.setdefault(
            "learning_rate", 0.1 if n_folds > 1 and len(part.train.y) > 5000 else 0.06
        )
        designs.append(design := Design.for_thresholds(part))
        starts.append(start := _constant(part))
        settings = _settings(part, len(design.sources) + part.train.x.numbers.shape[1], rate)
        try:
            boosters.append(new_booster(part, settings, design.matrix, start))
        except (ImportError, OSError) as error:
            return Fitted([], warnings=[_NO_LIGHTGBM.format(first_line(error))])
        if not budget.has_time():
            return Fitted([], is_cut_short=True)
    most = chosen.get("n_rounds", min(_MAX_ROUNDS, _MAX_TREES // (n_folds * len(start))))
    n_rounds, is_cut_short = boost(boosters, most, _PATIENCE, lambda *_: budget.has_time())
    arrays = [
        pack(nodes_of_booster(booster.dump_model(n_rounds), start, part.n_outputs), design)
        for booster, start, design in zip(boosters, starts, designs, strict=True)
    ]
    return Fitted(arrays, chosen | {"n_rounds": n_rounds}, is_cut_short)


def _settings(data: FitData, n_columns: int, rate: float) -> dict[str, Any]:
    n_rows = len(data.train.y)
    return common_settings(data) | {
        "learning_rate": rate,
        "num_leaves": int(np.clip(n_rows // (2000 if data.has_classes else 250), 16, 48)),
        "max_bin": 1023 if n_columns <= 24 else 255,
        "min_data_in_leaf": min(8, max(1, n_rows // 20)),
        "min_data_in_bin": 1,
        "lambda_l2": 2,
        "feature_fraction": min(1, _COLUMNS_A_TREE / n_columns),
        "feature_fraction_bynode": 0.5,
        "bagging_fraction": max(0.8, min(1, 2 / n_rows)),
        "bagging_freq": 1,
        "use_missing": False,
    }


def _constant(data: FitData) -> Floats:
    """The raw score that boosting starts from."""
    y, weights = data.train.y, data.train.weights
    if (offsets := data.train.offsets) is not None:
        if data.loss != "quantile":
            return np.zeros(data.n_outputs if data.n_outputs > 2 else 1)
        y = y - offsets[:, 0]
    if data.has_classes:
        logs = np.log(np.bincount(y, weights, data.n_outputs) + 0.5)
        return logs[1:] - logs[0] if data.n_outputs == 2 else logs - logs.max()
    if data.loss == "quantile":
        return np.quantile(y, [data.quantile], weights=weights, method="inverted_cdf")
    return np.array([0.0 if data.loss == "poisson" else mean(y, weights)])
