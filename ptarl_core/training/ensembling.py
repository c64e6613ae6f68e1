"""Makes one network of the folds' networks, and of the trees that earn a place beside them."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.networks.ensemble import BLEND, SHARES, TreeKind
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.training.calibration import Blend
from ptarl_core.training.trees import Grown, smoothing
from ptarl_core.training.validation import Validation, ValidationResult

# The share of the held-out loss that each must save. Extra trees are large, and slow to load.
_LEAST_GAINS: dict[TreeKind, float] = {"boosted_trees": 0.0005, "extra_trees": 0.002}


def choose_trees(
    validation: Validation, of_networks: Tensor, grown: dict[TreeKind, Grown]
) -> tuple[list[TreeKind], ValidationResult]:
    outputs = {kind: torch.tensor(own.held_out).to(of_networks) for kind, own in grown.items()}
    power = 2 if validation.spec.config.loss != "quantile" and of_networks.shape[1] == 1 else 1

    def price(kinds: list[TreeKind]) -> tuple[float, list[TreeKind], ValidationResult]:
        result = validation.score([of_networks, *(outputs[kind] for kind in kinds)])
        return result.loss * (1 + sum(_LEAST_GAINS[kind] for kind in kinds)) ** power, kinds, result

    choices = (list(c) for n in range(len(grown) + 1) for c in combinations(grown, n))
    return min(map(price, choices), key=lambda priced: priced[0])[1:]


def ensemble_arrays(
    networks: list[PlainNetwork], grown: dict[TreeKind, Grown], blend: Blend
) -> Arrays:
    """Of the one network that has them all for its backbone."""
    n_outputs, d = networks[0].head.weight.shape
    own: Arrays = {
        "shift": np.full(n_outputs, blend.shift, np.float32),
        "smoothing": np.array(smoothing(n_outputs), np.float32),
    }
    for k, network in enumerate(networks):
        own |= {f"folds.{k}.{name}": array for name, array in network.arrays().items()}
        for kind, trees in grown.items():
            own |= {f"folds.{k}.{kind}.{name}": x for name, x in vars(trees.trees[k]).items()}
    return {f"backbone.{name}": array for name, array in own.items()} | {
        SHARES: np.full(len(networks), 1 / len(networks), np.float32),
        BLEND: np.array(blend.weights, np.float32),
        "head.weight": np.eye(n_outputs, d + n_outputs, d, np.float32),
        "head.bias": np.zeros(n_outputs, np.float32),
    }
