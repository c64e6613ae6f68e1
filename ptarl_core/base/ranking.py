"""The metrics that models can be ranked by."""

import math
from typing import Literal

from ptarl_core.errors import ConfigError

Metric = Literal["log_loss", "accuracy", "roc_auc", "f1_macro", "rmse", "mae", "r2"]

HIGHER_IS_BETTER = frozenset({"accuracy", "roc_auc", "f1_macro", "r2"})
_OF_REGRESSION = frozenset({"rmse", "mae", "r2"})


def ranking_metric(metric: Metric | None, task: str) -> Metric:
    """If none is given, the task's loss."""
    is_regression = task == "regression"
    if metric and (metric in _OF_REGRESSION) != is_regression:
        raise ConfigError(f"The metric {metric} does not suit a {task} task. Leave it out.")
    return metric or ("rmse" if is_regression else "log_loss")


def as_loss(metric: str, score: float | None) -> float:
    """Lower is better, and an undefined score comes last."""
    return math.inf if score is None else -score if metric in HIGHER_IS_BETTER else score
