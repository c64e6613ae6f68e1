"""The memory that a run would take, reckoned before any of it is allocated."""

from dataclasses import dataclass

from ptarl_core.config.recipes import Shape, resolve
from ptarl_core.config.training import TrainConfig
from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.preprocessing.features import MAX_CATEGORIES, n_parts
from ptarl_core.preprocessing.plan import Plan
from ptarl_core.tables.schema import Column, TableInfo

_FLOAT = 4
_BATCH_OVER_MODEL = 8
# Rough, and meant to be low: a run that passes may still run out of memory.
_OF_LIBRARIES, _A_ROW, _A_CELL_OF_A_METHOD = 300_000_000, 120, 10


@dataclass(frozen=True)
class Size:
    weight_bytes: int
    bytes_a_row: int
    """What a training step keeps for its backward pass."""


def network_size(config: TrainConfig, inputs: Inputs, n_outputs: int) -> Size:
    """To within a factor of two. `config` is resolved, and its backbone is built in."""
    params = config.sort_params({})
    cost = BACKBONES[config.backbone_name].cost(inputs, params.architecture)
    n_bins = max((len(edges) for edges in inputs.bins or []), default=1)
    n_embeddings = inputs.n_numbers * n_bins + sum(inputs.cardinalities)
    after = n_outputs
    if pspace := params.pspace:
        after += 2 * (pspace.n_prototypes or n_outputs + 8) + 2 * pspace.d_estimator
    n_weights = cost.n_weights + n_embeddings * cost.d_embedding + cost.d_out * after
    a_row = cost.floats_a_row + inputs.n_numbers * n_bins + cost.n_members * after
    return Size(_FLOAT * n_weights, _FLOAT * a_row)


def least_memory(config: TrainConfig, info: TableInfo) -> int:
    """In bytes. A network reads its cells from a mapped file, but its rows' numbers are held."""
    n_features = sum(not config.reason_to_ignore(column) for column in info.columns)
    n_unlabelled = sum(x.n_missing for x in info.columns if x.name == config.target)
    a_row = _A_ROW + (n_features * _A_CELL_OF_A_METHOD if config.method else 0)
    return _OF_LIBRARIES + a_row * (info.n_rows - n_unlabelled)


def check_size(
    config: TrainConfig, plan: Plan, columns: list[Column], info: TableInfo, max_bytes: int
) -> None:
    """Refuses a network that no worker should be asked to train."""
    if config.method:
        return
    shape = Shape.of(plan)
    config = resolve(config, shape)
    features, training = set(plan.features), config.sort_params({}).training
    n_bins, cardinalities = [], []
    for column, profile in zip(columns, info.columns, strict=True):
        if column.name in features and column.type == "categorical":
            cardinalities.append(min(profile.n_distinct, MAX_CATEGORIES))
        elif column.name in features:
            n_bins += [min(profile.n_distinct, training.n_bins)] * n_parts(column)
    bins = [[0.0] * max(n_bins)] if n_bins and training.n_bins else None
    inputs = Inputs(n_numbers=len(n_bins), cardinalities=cardinalities, bins=bins)
    one, n_folds = network_size(config, inputs, shape.n_outputs), training.n_folds
    size = Size(n_folds * one.weight_bytes, n_folds * one.bytes_a_row)
    if size.weight_bytes > max_bytes:
        raise ConfigError(
            f"The network would have about {size.weight_bytes / 2**20:,.0f} MiB of weights, over "
            f"the limit of {max_bytes / 2**20:,.0f} MiB (max_model_bytes). Make it narrower or "
            "shallower, lower `params.n_folds`, or leave columns out."
        )
    batch_bytes = size.bytes_a_row * min(training.batch_size, shape.n_rows)
    if batch_bytes > _BATCH_OVER_MODEL * max_bytes:
        raise ConfigError(
            f"One training step would take about {batch_bytes / 2**20:,.0f} MiB, over "
            f"{_BATCH_OVER_MODEL} times max_model_bytes. Lower `params.batch_size`, or make the "
            "network smaller."
        )
