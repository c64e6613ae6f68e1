"""A model is an ensemble: the weighted sum of its members, each the mean of its folds."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.base.tensor_file import Arrays, prefixed
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.network import GraphRows, emit_networks
from ptarl_core.networks.onnx.trees import emit_trees
from ptarl_core.networks.onnx.weights import Weights

NETWORK = "network"


class Ensemble(Record):
    weights: dict[str, float]
    """By member."""
    shift: list[float] = [0.0]
    """What is added to each output, or to all."""

    def combine(self, outputs: Iterable[np.ndarray]) -> np.ndarray:
        """`outputs` are the members', in their order."""
        weighted = (weight * x for weight, x in zip(self.weights.values(), outputs, strict=True))
        return sum(weighted, np.array(self.shift))

    def shares(self) -> dict[str, float]:
        total = sum(self.weights.values())
        return {name: weight / total for name, weight in self.weights.items()}


def member_tensors(members: Mapping[str, list[Arrays]]) -> Arrays:
    """Each member's arrays for each of its folds, as a model file names them."""
    tensors: Arrays = {}
    for name, folds in members.items():
        for k, arrays in enumerate(folds):
            tensors |= prefixed(f"{name}/{k}", arrays)
    return tensors


def _emit_extra_trees(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    if (n_classes := rows.spec.n_outputs) == 1:
        return emit_trees(rows, folds, factor)
    # They give probabilities, of which some are 0.
    probabilities = emit_trees(rows, folds, 1 / len(folds)) + np.float32(0.03 / n_classes)
    return probabilities.op("Log") * np.float32(factor * len(folds))


EMITTERS: dict[str, Callable[[GraphRows, list[Weights], float], Value]] = {
    NETWORK: emit_networks,
    "boosted_trees": emit_trees,
    "extra_trees": _emit_extra_trees,
}
"""For each member that can answer inside a graph: the sum of its folds' outputs, times a factor."""
