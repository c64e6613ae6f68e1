"""The losses that models learn by, and the metrics that they can be ranked by."""

import math
from typing import Literal

from ptarl_core.errors import ConfigError

Loss = Literal["squared_error", "log", "poisson", "quantile"]
Metric = Literal[
    "log_loss", "accuracy", "roc_auc", "f1_macro", "average_precision", "cost",
    "rmse", "mae", "r2", "log_rmse", "poisson_deviance", "pinball_loss",
]  # fmt: skip

HIGHER_IS_BETTER = frozenset({"accuracy", "roc_auc", "f1_macro", "average_precision", "r2"})
METRIC_OF_LOSS: dict[Loss | None, Metric] = {
    "log": "log_rmse",
    "poisson": "poisson_deviance",
    "quantile": "pinball_loss",
}
"""Only a model with that loss has that metric."""
_OF_REGRESSION = frozenset({"rmse", "mae", "r2", *METRIC_OF_LOSS.values()})


def loss_metric(task: str, loss: Loss | None) -> Metric:
    return METRIC_OF_LOSS.get(loss, "rmse") if task == "regression" else "log_loss"


def as_loss(metric: str, score: float | None) -> float:
    """Lower is better, and an undefined score comes last."""
    return math.inf if score is None else -score if metric in HIGHER_IS_BETTER else score


def check_metric(metric: Metric, task: str, loss: Loss | None, *, has_costs: bool) -> None:
    if (metric in _OF_REGRESSION) != (task == "regression"):
        raise ConfigError(f"The metric {metric} does not suit a {task} task. Leave it out.")
    if metric == "cost" and not has_costs:
        raise ConfigError("The metric cost needs `costs`.")
    for needed, of_loss in METRIC_OF_LOSS.items():
        if metric == of_loss and loss != needed:
            raise ConfigError(f'The metric {metric} needs `loss: "{needed}"`.')
