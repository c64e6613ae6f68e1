"""A trained network, run by ONNX Runtime: one row takes a fraction of torch's time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ptarl_core.base.tensor_file import Arrays, prefixed
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.networks.ensemble import only_fold, without_trees
from ptarl_core.networks.onnx.network import network_graph, prototype_outputs
from ptarl_core.networks.onnx.runtime import chunk_size, compile_graph
from ptarl_core.networks.onnx.weights import Weights
from ptarl_core.networks.spec import NetworkSpec
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

Forward = Callable[[Encoded], np.ndarray]

_CELLS_AT_ONCE = 2_048


class NetworkScorer(Scorer):
    def __init__(self, spec: NetworkSpec, arrays: Arrays) -> None:
        self.spec, self.arrays = spec, arrays
        self._folds: dict[tuple[int, bool], NetworkScorer] = {}
        if spec.pspace:
            self.prototype_outputs = self._prototype_outputs()

    def score(self, rows: Encoded) -> Floats:
        size = chunk_size(rows.numbers.shape[1] + rows.categories.shape[1], _CELLS_AT_ONCE)
        if len(rows) <= size:
            return self._forward(rows)
        chunks = [self._forward(rows[start : start + size]) for start in range(0, len(rows), size)]
        return np.concatenate(chunks)

    def of_fold(self, fold: int, *, with_trees: bool = True) -> "NetworkScorer":
        ensemble = self.spec.ensemble
        if ensemble is None or (ensemble.n_folds == 1 and with_trees):
            return self
        if (key := (fold, with_trees or not ensemble.trees)) not in self._folds:
            arrays = only_fold(self.arrays if with_trees else without_trees(self.arrays), fold)
            self._folds[key] = NetworkScorer(self.spec, arrays)
        return self._folds[key]

    def tensors(self) -> Arrays:
        return prefixed("network", self.arrays)

    def _prototype_outputs(self) -> Floats:
        return prototype_outputs(self.spec, Weights(self.arrays))

    @cached_property
    def _forward(self) -> Forward:
        return compile_graph(network_graph(self.spec, self.arrays))
