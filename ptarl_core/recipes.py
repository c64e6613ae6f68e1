"""The hyper-parameters that a user does not give. They depend on a table's shape alone."""

import math
from dataclasses import dataclass
from typing import Any

from ptarl_core.backbones import BACKBONES
from ptarl_core.config import TrainConfig


@dataclass(frozen=True)
class Shape:
    n_rows: int
    n_features: int
    n_outputs: int


def resolve(config: TrainConfig, shape: Shape) -> TrainConfig:
    """The config with nothing left open."""
    defaults = _paper(shape) if config.recipe == "paper" else _default(shape, config)
    if backbone := BACKBONES.get(config.backbone_name):
        defaults |= backbone.training_defaults
    given = {name: value for name, value in config.params.items() if value is not None}
    params = config.model_copy(update={"params": given}).sort_params(defaults)
    return config.model_copy(
        update={
            "backbone": config.backbone_name,
            "max_epochs": config.max_epochs or defaults["max_epochs"],
            "params": params.flat(),
        }
    )


def _paper(shape: Shape) -> dict[str, Any]:
    return {
        "n_prototypes": max(2, math.ceil(math.log2(shape.n_features))),
        "batch_size": _batch_size(shape),
        "max_epochs": 300,
    }


def _batch_size(shape: Shape) -> int:
    """Small tables need several steps an epoch to learn before patience runs out."""
    return min(256, max(16, shape.n_rows // 8))


def _default(shape: Shape, config: TrainConfig) -> dict[str, Any]:
    return {
        "n_prototypes": min(192, max(8, shape.n_outputs + 4)),
        "batch_size": _batch_size(shape),
        "max_epochs": 100,
        "n_bins": 128 if shape.n_rows > 3000 else 16,
        "learning_rate": 3e-3,
        "optimizer": "muon",
        "weight_decay": 0.1,
        "ema_decay": 0.99,
        "calibrate": True,
        "patience": 10,
        "warm_start": True,
        "phase2_learning_rate_ratio": 0.3,
        "projection_weight": 0.01,
        "diversity_weight": 0.01,
        "orthogonality_weight": 0.03,
    }
