"""A trained network, run by ONNX Runtime: one row takes a fraction of torch's time."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch

from ptarl_core.base.tensor_file import Tensors, prefixed
from ptarl_core.model.scorers.base import Scorer
from ptarl_core.networks.backbones.custom import Custom
from ptarl_core.networks.chunks import chunk_size, map_rows
from ptarl_core.networks.onnx.runtime import compile_network
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats

_Forward = Callable[[Encoded], np.ndarray]


class NetworkScorer(Scorer):
    def __init__(self, network: PlainNetwork) -> None:
        self.network = network.cpu().eval()
        if isinstance(network.backbone, Custom):
            self.custom_module = network.backbone.body
        with torch.no_grad():
            if (outputs := network.prototype_outputs()) is not None:
                self.prototype_outputs = outputs.double().numpy()

    def score(self, rows: Encoded) -> Floats:
        size = chunk_size(rows.numbers.shape[1] + rows.categories.shape[1], "serving")
        if len(rows) <= size:
            return self._forward(rows)
        chunks = [self._forward(rows[start : start + size]) for start in range(0, len(rows), size)]
        return np.concatenate(chunks)

    def tensors(self) -> Tensors:
        return prefixed("network", self.network.state_dict())

    def with_torch(self, rows: Encoded) -> np.ndarray:
        inputs = torch.from_numpy(rows.numbers), torch.from_numpy(rows.categories)
        return map_rows(self.network.scores, *inputs).double().numpy()

    @cached_property
    def _forward(self) -> _Forward:
        if self.custom_module is not None:
            return self.with_torch
        return compile_network(self.network)
