"""A network as a graph: encoded rows -> z by its backbone, and z -> outputs or coordinates."""

from functools import reduce
from operator import add

import numpy as np

from ptarl_core.networks.backbones import BACKBONES
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import batch_norm, linear, mean_of_members, mean_z
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.spec import NetworkSpec


class GraphRows:
    """Encoded rows in a graph, and each network's representation of them."""

    def __init__(
        self,
        spec: NetworkSpec,
        numbers: Value | None,
        categories: Value | None,
        custom_z: tuple[Value, int] | None = None,
    ) -> None:
        """`custom_z` is z and its width, from a backbone that runs outside the graph."""
        self.trends: tuple[Value, int] | None = None
        """The numbers that go on beyond the training range, and how many they are."""
        self.entities: tuple[Value, int] | None = None
        """(n_rows, 1): each row's entity; and the number of codes."""
        self.spec, self.numbers, self.categories = spec, numbers, categories
        self._custom_z = custom_z and custom_z[0]
        self.d_z = custom_z[1] if custom_z else spec.cost.d_out
        self.n_members = 1 if custom_z else spec.cost.n_members
        self._means: dict[str, Value] = {}

    def z(self, network: Weights) -> Value:
        """(n_rows * n_members, d_z)"""
        if self._custom_z:
            network.skip("backbone")
            return self._custom_z
        spec, weights = self.spec, network.under("backbone")
        return BACKBONES[spec.backbone].emit_z(
            spec.inputs, spec.params, weights, self.numbers, self.categories
        )

    def mean_z(self, network: Weights) -> Value:
        """(n_rows, d_z). The head and P-Space share it."""
        if network.prefix not in self._means:
            self._means[network.prefix] = mean_z(self.z(network), self.n_members, self.d_z)
        return self._means[network.prefix]


def emit_networks(rows: GraphRows, folds: list[Weights], factor: float) -> Value:
    """The sum of their outputs, times `factor`."""
    n_outputs, factor32 = rows.spec.n_outputs, np.float32(factor)
    products = [
        rows.mean_z(fold) @ (factor32 * fold.read("head.weight", n_outputs, rows.d_z).T)
        for fold in folds
    ]
    return reduce(add, products) + factor32 * sum(f.read("head.bias", n_outputs) for f in folds)


def emit_learned_coordinates(rows: GraphRows, network: Weights) -> Value:
    """Those of `PSpaceNetwork`."""
    params = rows.spec.pspace
    assert params and params.n_prototypes
    network.skip("head")  # it is in the prototypes' outputs
    network.read("prototypes", params.n_prototypes, rows.d_z)
    sizes = rows.d_z, params.d_estimator, params.n_prototypes
    logits = emit_estimator(network, rows.z(network), *sizes, is_warm=params.warm_start)
    return mean_of_members(logits.op("Softmax"), rows.n_members, params.n_prototypes)


def learned_outputs(network: Weights) -> np.ndarray:
    """head(B): (K, n_outputs), in 64 bits."""
    vectors, head = network.read_any("prototypes"), network.read_any("head.weight")
    outputs = vectors.astype(np.float64) @ head.T + network.read("head.bias", len(head))
    # Rounded once, to the head's own 32 bits, so that a CPU's order of adding does not show.
    return outputs.astype(np.float32).astype(np.float64)


def emit_estimator(
    weights: Weights, z: Value, d_in: int, d: int, n_logits: int, *, is_warm: bool
) -> Value:
    """The logits of `CoordinateEstimator`."""
    weights = weights.under("estimator")
    x = linear(weights.under("hidden.0"), z, d_in, d)
    if not is_warm:
        x = batch_norm(weights.under("hidden.1"), x, d, affine=False)
    x = linear(weights.under("hidden.3"), x.op("Relu"), d, d).op("Relu")
    logits = linear(weights.under("output"), x, d, n_logits)
    if is_warm:
        return logits + linear(weights.under("linear"), z, d_in, n_logits, bias=False)
    return logits
