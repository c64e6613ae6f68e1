"""A finished ensemble as a frozen backbone. Its ONNX graph does the work."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.onnx.network import backbone_graph
from ptarl_core.networks.onnx.runtime import compile_graph
from ptarl_core.networks.spec import NetworkSpec
from ptarl_core.preprocessing.encoder import Encoded


class EnsembleModule(BackboneModule):
    def __init__(self, spec: NetworkSpec, arrays: Arrays) -> None:
        super().__init__(inputs=spec.inputs, params=spec.params)
        self._spec, self.d_out = spec, spec.cost.d_out
        self.arrays = {name: x for name, x in arrays.items() if name.startswith("backbone.")}

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        z = self._run(Encoded(numbers.numpy(force=True), categories.numpy(force=True)))
        return torch.from_numpy(z)[:, None].to(numbers.device)

    def represent(self, embedded: Tensor) -> Tensor:
        raise NotImplementedError("Each of its networks has an embedding of its own.")

    @cached_property
    def _run(self) -> Callable[[Encoded], np.ndarray]:
        return compile_graph(backbone_graph(self._spec, self.arrays))
