import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ptarl_core.errors import ConfigError
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.preprocessing.encoder import Encoded

ModuleSource = nn.Module | Callable[[int], nn.Module]
"""A module, or a function from the input's width to one."""


class CustomModule(BackboneModule):
    """The user's own module: (batch, d_in) -> (batch, d_out). It is copied, never changed.

    Its input is the scaled numbers, followed by the categories one-hot.
    """

    def __init__(self, *, inputs: Inputs, params: ModuleSource) -> None:
        super().__init__(inputs=inputs, params=params)
        d_in = inputs.n_numbers + sum(inputs.cardinalities)
        self.body = (copy.deepcopy(params) if isinstance(params, nn.Module) else params(d_in)).cpu()
        contract = f"The backbone must take (batch, {d_in}) and give (batch, width)"
        try:
            with torch.no_grad():
                z = self.body.eval()(torch.zeros(2, d_in))
        except RuntimeError as error:
            raise ConfigError(f"{contract}, but it failed: {error}") from error
        if z.ndim != 2:
            raise ConfigError(f"{contract}, but it gave {tuple(z.shape)}.")
        self.d_out = z.shape[1]

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        one_hot = [F.one_hot(categories[:, i], n) for i, n in enumerate(self.inputs.cardinalities)]
        return self.represent(torch.cat([numbers, *one_hot], dim=1))[:, None]

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded)

    def z_of(self, rows: Encoded) -> np.ndarray:
        """For the graph that does the rest of a prediction."""
        inputs = torch.from_numpy(rows.numbers), torch.from_numpy(rows.categories)
        return map_rows(self.mean_z, *inputs).numpy()
