"""The hyper-parameters that a user does not give. They depend on the table's shape and the device.

docs/method.md gives the reason for each.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from ptarl_core.config.resolved import ResolvedConfig
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.params import TrainingParams
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.plan import Plan

_SMALL_TABLE, _SMALL_TABLE_OF_CLASSES = 2_000, 6_000
_MAX_ROWS_OF_FIVE_FOLDS = 15_000
_MAX_TREE_CLASSES = 12  # boosting grows a tree for each
_MAX_PROTOTYPES = 256
_MAX_EXTREMES = 1024
# Segments have no use for these, so whoever gives one means the learned P-Space.
_OF_LEARNED = {"prototype_init", "warm_start", "orthogonality_weight"}
# Multiply-adds a second on two CPU cores, and the work of a usual run. They turn a time limit
# into members without a measurement, so that one request gives one size on any machine.
_SPEED = 1.5e10
_USUAL_EPOCHS = 100
_USUAL_ROWS = 1_500_000
# With no time limit, the multiply-adds of all folds' forward passes: minutes on two CPU cores.
_MOST_WORK, _GPU_FACTOR, _FEWEST_EPOCHS = 4e12, 10, 10
_EPOCH_ROWS = 200_000  # so that a long table is validated, saved and reported as often as any
_FOLD_SECONDS_A_ROW = 0.004  # the least in which five folds are worth having


@dataclass(frozen=True)
class Shape:
    n_rows: int
    """Training rows."""
    n_features: int
    n_outputs: int
    n_validation_rows: int = 0
    n_test_rows: int = 0
    split_by: str = "random"

    @classmethod
    def of(cls, plan: Plan) -> "Shape":
        n_train, n_validation, n_test = map(len, plan.rows.values())
        return cls(
            n_train, len(plan.features), plan.target.n_outputs, n_validation, n_test, plan.split.by
        )

    def n_usable_rows(self, config: TrainConfig) -> int:
        """Those that some fold may learn from."""
        return (
            self.n_rows + self.n_validation_rows + (0 if config.split_column else self.n_test_rows)
        )


def resolve(config: TrainConfig, shape: Shape, *, for_gpu: bool = False) -> ResolvedConfig:
    """The config with nothing left open, but what a method's validation rows will choose."""
    if config.method:
        params_of_method = config.method.Params(**config.params).model_dump()
        unused = dict.fromkeys(("recipe", "backbone", "max_epochs"))
        refit = config.refit or config.split_column is None
        return ResolvedConfig(
            **dict(config) | unused | {"params": params_of_method, "refit": refit}
        )
    given = {name: value for name, value in config.params.items() if value is not None}
    pspace = _pspace(shape, config) if config.algorithm == "ptarl" else {}
    can_combine = config.backbone != CUSTOM_BACKBONE and (pspace or config.algorithm != "ptarl")
    _check_combination(given, can_combine=bool(can_combine))
    combines = can_combine and config.recipe != "paper" and config.backbone_name == "tabm"
    n_folds = given.get("n_folds", _n_folds(shape, config) if combines else 1)
    defaults = {
        "n_folds": n_folds,
        "trees": bool(combines) and shape.n_outputs <= _MAX_TREE_CLASSES,
    }
    # One network is trained again on all rows, unless the job keeps rows out, as papers do.
    keeps_rows_out = config.split_column is not None or "n_folds" in given
    is_by_time = shape.split_by == "time"
    refit = config.refit or is_by_time or (n_folds == 1 and not keeps_rows_out)
    if n_folds > 1 or is_by_time:
        shape = replace(shape, n_rows=shape.n_usable_rows(config) * 4 // 5)
    defaults |= (
        _paper(shape, config)
        if config.recipe == "paper"
        else _default(shape, config, n_folds, for_gpu)
    )
    params = config.model_copy(update={"params": given}).sort_params(defaults | pspace)
    return ResolvedConfig(
        **dict(config)
        | {
            "recipe": config.recipe or "default",
            "backbone": config.backbone_name,
            "max_epochs": config.max_epochs or defaults["max_epochs"],
            "params": params.flat(),
            "refit": refit,
        }
    )


def _check_combination(given: dict[str, Any], *, can_combine: bool) -> None:
    if (given.get("n_folds", 1) > 1 or given.get("trees")) and not can_combine:
        raise ConfigError(
            "params: `n_folds` and `trees` need a built-in backbone, and `pspace` segments."
        )


def _n_folds(shape: Shape, config: TrainConfig) -> int:
    """Two folds learn from every row between them, and five also judge every row."""
    if shape.split_by == "group":  # an entity's effect comes from its rows' out-of-fold errors
        return 5
    if shape.split_by == "time" or config.refit:
        return 1
    n_rows = shape.n_usable_rows(config)
    has_time = not config.time_limit_s or config.time_limit_s >= _FOLD_SECONDS_A_ROW * n_rows
    if n_rows <= _MAX_ROWS_OF_FIVE_FOLDS:
        return 5 if has_time else 2
    return 2 if config.split_column is None else 1


def _paper(shape: Shape, config: TrainConfig) -> dict[str, Any]:
    backbone = BACKBONES.get(config.backbone_name)
    return {
        "n_prototypes": max(2, math.ceil(math.log2(shape.n_features))),
        # A small table needs several steps an epoch to learn before patience runs out.
        "batch_size": _clamp(shape.n_rows // 8, 16, 256),
        "learning_rate": TrainingParams().learning_rate,
        "max_epochs": 300,
    } | (backbone.training_defaults if backbone else {})


def _default(shape: Shape, config: TrainConfig, n_folds: int, for_gpu: bool) -> dict[str, Any]:
    paper = _paper(shape, config)
    is_small = shape.n_rows < (_SMALL_TABLE_OF_CLASSES if 1 < shape.n_outputs < 9 else _SMALL_TABLE)
    batch_size = max(paper["batch_size"], min(1024, shape.n_rows // 200))
    n_batches, has_folds = (
        math.ceil(shape.n_rows / batch_size),
        n_folds >= 5 or shape.split_by == "time",
    )
    # A class tells less than a number does, so it takes more rows to fill a bin.
    most_bins = 128 if shape.n_outputs == 1 else _clamp(shape.n_rows // 150, 16, 128)
    defaults = {
        "scaling": "quantile" if is_small else "robust",
        "n_bins": 16
        if shape.n_rows < _SMALL_TABLE
        else _clamp(16_384 // shape.n_features, 8, most_bins),
        "d_embedding": 16 if shape.n_features <= 32 else 8 if shape.n_features <= 256 else 2,
        "optimizer": "muon",
        "learning_rate": 3 * paper["learning_rate"],
        "weight_decay": 0.1,
        "batch_size": batch_size,
        "ema_decay": 0.98 if n_batches < 16 else 0.99 if n_batches < 40 else 0.995,
        "calibrate": True,
        "patience": _clamp(600 // n_batches, 4, 8 if has_folds else 15),
        "max_epochs": 150 if is_small else 100,
        "n_prototypes": _clamp(shape.n_outputs * 5 // 4 + 2, 8, _MAX_PROTOTYPES),
        "warm_start": True,
        "phase2_learning_rate_ratio": 0.3,
        "projection_weight": 0.01,
        "diversity_weight": 0.01,
        "orthogonality_weight": 0.03,
    }
    if config.backbone_name == "tabm":
        defaults |= _of_tabm(shape, config, n_batches, is_small=is_small, has_folds=has_folds)
        if shape.n_features >= 8 and shape.split_by != "time":  # a calendar needs the width
            defaults["d_embedding"] = min(defaults["d_embedding"], 8)
        defaults["d_block"] = max(128 if is_small else 192, defaults["n_prototypes"])
        if config.time_limit_s:
            defaults["n_members"] = _members_within(config.time_limit_s, shape, defaults)
        elif shape.n_rows > _EPOCH_ROWS and not for_gpu:
            defaults["n_members"] //= 2  # more passes gain more
        n_sharing = max(n_folds, 2) if shape.split_by == "time" else n_folds  # with its backtests
        defaults["n_members"] = max(2, -(-defaults["n_members"] // n_sharing))
        if not (config.max_epochs or config.time_limit_s):
            work = _MOST_WORK * (_GPU_FACTOR if for_gpu else 1) / n_sharing
            defaults |= _within_work(work, shape, defaults)
    if config.time_limit_s:
        defaults["max_epochs"] *= 10
    return defaults


def _of_tabm(
    shape: Shape, config: TrainConfig, n_batches: int, *, is_small: bool, has_folds: bool
) -> dict[str, Any]:
    defaults = {"n_members": 8, "n_blocks": 3, "min_delta": 0.001, "bfloat16": True}
    if is_small:  # It learns as well at twice the rate, in half the epochs.
        return defaults | {
            "n_members": 16,
            "n_blocks": 2,
            "learning_rate": 0.006,
            "phase2_learning_rate_ratio": 0.15,
            "ema_decay": 0.96 if n_batches < 16 else 0.98,
            "patience": 4 if has_folds else 10,
        }
    if shape.n_outputs > 1:
        # With few classes the averaged weights' loss falls smoothly, so its turn is soon seen.
        is_smooth = shape.n_outputs < 9 and shape.split_by != "time"
        return defaults | ({"patience": _clamp(300 // n_batches, 3, 6)} if is_smooth else {})
    defaults |= {"dropout": 0.03, "weight_decay": 0.2, "huber_delta": 0.5}
    if config.time_limit_s or shape.n_rows > _EPOCH_ROWS:
        return defaults
    # With so little dropout, a step gains more from other rows than from one row several times.
    batch_size = _clamp(shape.n_rows // 10, 256, 1024)
    return defaults | {
        "members_a_row": 1,
        "batch_size": batch_size,
        "learning_rate": 0.006,
        "phase2_learning_rate_ratio": 0.15,
        "ema_decay": 0.98 if shape.n_rows < 16 * batch_size else 0.99,
        "patience": 6,
        "max_epochs": 150,
    }


def _within_work(work: float, shape: Shape, defaults: dict[str, Any]) -> dict[str, Any]:
    """The epochs that one fold can have for so much work. They pass over every row, at least."""
    n_slices = math.ceil(shape.n_rows / _EPOCH_ROWS)
    n_members = defaults.get("members_a_row", defaults["n_members"])
    an_epoch = n_members * _work_a_row(shape, defaults) * shape.n_rows / n_slices
    n_epochs = _clamp(int(work / an_epoch), _FEWEST_EPOCHS, defaults["max_epochs"] * n_slices)
    return {
        "epoch_rows": _EPOCH_ROWS if n_slices > 1 else 0,
        "max_epochs": max(n_epochs, n_slices),
        "patience": max(defaults["patience"], n_slices + 1),
    }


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


def _work_a_row(shape: Shape, defaults: dict[str, Any]) -> int:
    """The multiply-adds of one sub-network's forward pass."""
    d_in, d = shape.n_features * defaults["d_embedding"], defaults["d_block"]
    return int(d * (d_in + d * (defaults["n_blocks"] - 1)))


def _members_within(seconds: float, shape: Shape, defaults: dict[str, Any]) -> int:
    a_row = 3 * _work_a_row(shape, defaults)  # with the backward pass
    a_member = min(_USUAL_EPOCHS * shape.n_rows, _USUAL_ROWS) * a_row / _SPEED
    return _clamp(int(seconds / a_member), 4, 32)


def _clamp(value: int, low: int, high: int) -> int:
    return min(high, max(low, value))
