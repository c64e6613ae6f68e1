"""The hyper-parameters that a user does not give. They depend on a table's shape alone.

docs/method.md gives the reason for each.
"""

import math
from dataclasses import dataclass
from typing import Any

from ptarl_core.config.resolved import ResolvedConfig
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.params import TrainingParams
from ptarl_core.preprocessing.plan import Plan

_SMALL_TABLE = 2_000
_MAX_PROTOTYPES = 256
_MAX_EXTREMES = 1024
# Segments have no use for these, so whoever gives one means the learned P-Space.
_OF_LEARNED = {"prototype_init", "warm_start", "orthogonality_weight"}
# Multiply-adds a second on two CPU cores, and the work of a usual run. They turn a time limit
# into members without a measurement, so that one request gives one size on any machine.
_SPEED = 1.5e10
_USUAL_EPOCHS = 100
_USUAL_ROWS = 1_500_000


@dataclass(frozen=True)
class Shape:
    n_rows: int
    """Training rows."""
    n_features: int
    n_outputs: int

    @classmethod
    def of(cls, plan: Plan) -> "Shape":
        return cls(len(plan.rows["train"]), len(plan.features), plan.target.n_outputs)


def resolve(config: TrainConfig, shape: Shape) -> ResolvedConfig:
    """The config with nothing left open, but what a method's validation rows will choose."""
    if config.method:
        params_of_method = config.method.Params(**config.params).model_dump()
        unused = dict.fromkeys(("recipe", "backbone", "max_epochs"))
        return ResolvedConfig(**dict(config) | unused | {"params": params_of_method})
    defaults = _paper(shape, config) if config.recipe == "paper" else _default(shape, config)
    given = {name: value for name, value in config.params.items() if value is not None}
    params = config.model_copy(update={"params": given}).sort_params(
        defaults | _pspace(shape, config)
    )
    return ResolvedConfig(
        **dict(config)
        | {
            "recipe": config.recipe or "default",
            "backbone": config.backbone_name,
            "max_epochs": config.max_epochs or defaults["max_epochs"],
            "params": params.flat(),
        }
    )


def _paper(shape: Shape, config: TrainConfig) -> dict[str, Any]:
    backbone = BACKBONES.get(config.backbone_name)
    return {
        "n_prototypes": max(2, math.ceil(math.log2(shape.n_features))),
        # A small table needs several steps an epoch to learn before patience runs out.
        "batch_size": _clamp(shape.n_rows // 8, 16, 256),
        "learning_rate": TrainingParams().learning_rate,
        "max_epochs": 300,
    } | (backbone.training_defaults if backbone else {})


def _default(shape: Shape, config: TrainConfig) -> dict[str, Any]:
    paper, is_small = _paper(shape, config), shape.n_rows < _SMALL_TABLE
    batch_size = max(paper["batch_size"], min(1024, shape.n_rows // 200))
    n_batches = math.ceil(shape.n_rows / batch_size)
    defaults = {
        "scaling": "robust",
        "n_bins": 16 if is_small else _clamp(16_384 // shape.n_features, 8, 128),
        "d_embedding": 16 if shape.n_features <= 32 else 8 if shape.n_features <= 256 else 2,
        "optimizer": "muon",
        "learning_rate": 3 * paper["learning_rate"],
        "weight_decay": 0.1,
        "batch_size": batch_size,
        "ema_decay": 0.98 if is_small else 0.995,
        "calibrate": True,
        "patience": _clamp(600 // n_batches, 4, 15),
        "max_epochs": 150 if is_small else 100,
        "n_prototypes": _clamp(shape.n_outputs * 5 // 4 + 2, 8, _MAX_PROTOTYPES),
        "warm_start": True,
        "phase2_learning_rate_ratio": 0.3,
        "projection_weight": 0.01,
        "diversity_weight": 0.01,
        "orthogonality_weight": 0.03,
    }
    if config.backbone_name == "tabm":
        defaults |= (
            {"n_members": 16, "n_blocks": 2} if is_small else {"n_members": 8, "n_blocks": 3}
        )
        defaults["d_block"] = max(128 if is_small else 192, defaults["n_prototypes"])
        if shape.n_outputs == 1 and not is_small:
            defaults |= {"dropout": 0.03, "weight_decay": 0.2, "huber_delta": 0.5}
        if config.time_limit_s:
            defaults["n_members"] = _members_within(config.time_limit_s, shape, defaults)
    if config.time_limit_s:
        defaults["max_epochs"] *= 10
    return defaults


def _pspace(shape: Shape, config: TrainConfig) -> dict[str, Any]:
    """Segments need an extreme for each class."""
    given = {name: value for name, value in config.params.items() if value is not None}
    has_room = shape.n_outputs <= given.get("n_prototypes", _MAX_EXTREMES)
    suits = has_room and config.recipe != "paper" and not _OF_LEARNED & given.keys()
    if given.get("pspace", "segments" if suits else "learned") != "segments":
        return {}
    if not has_room:
        raise ConfigError(
            f"Segments (`params.pspace`) take a prototype for each of the {shape.n_outputs} "
            f"classes, and {_MAX_EXTREMES} at most. Raise `n_prototypes`, or choose learned."
        )
    return {
        "pspace": "segments",
        "n_prototypes": None,
        "phase2_learning_rate_ratio": 1.0,
        "orthogonality_weight": 0.0,
    }


def _members_within(seconds: float, shape: Shape, defaults: dict[str, Any]) -> int:
    d_in, d = shape.n_features * defaults["d_embedding"], defaults["d_block"]
    a_row = 3 * d * (d_in + d * (defaults["n_blocks"] - 1))
    a_member = min(_USUAL_EPOCHS * shape.n_rows, _USUAL_ROWS) * a_row / _SPEED
    return _clamp(int(seconds / a_member), 4, 32)


def _clamp(value: int, low: int, high: int) -> int:
    return min(high, max(low, value))
