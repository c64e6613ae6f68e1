"""A network run by torch, as one with a custom backbone must be. The API never imports this."""

from functools import cached_property

import numpy as np
import torch

from ptarl_core.model.scorers.network import Forward, NetworkScorer
from ptarl_core.networks.chunks import map_rows
from ptarl_core.networks.modules.custom import CustomModule
from ptarl_core.networks.pspace import PlainNetwork
from ptarl_core.networks.spec import CUSTOM_BACKBONE
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.tables.table import Floats


class TorchScorer(NetworkScorer):
    def __init__(self, network: PlainNetwork) -> None:
        self._network = network.cpu().eval()
        if isinstance(network.backbone, CustomModule):
            self.custom_module = network.backbone.body
        super().__init__(network.spec, network.arrays())

    @torch.no_grad()
    def _prototype_outputs(self) -> Floats:
        outputs = self._network.prototype_outputs()
        assert outputs is not None
        return outputs.double().numpy()

    @cached_property
    def _forward(self) -> Forward:
        def forward(rows: Encoded) -> np.ndarray:
            inputs = torch.from_numpy(rows.numbers), torch.from_numpy(rows.categories)
            return map_rows(self._network.scores, *inputs).double().numpy()

        return forward


def scorer_of(network: PlainNetwork) -> NetworkScorer:
    """The one that serves it."""
    if network.spec.backbone == CUSTOM_BACKBONE:
        return TorchScorer(network)
    return NetworkScorer(network.spec, network.arrays())


def require_faithful_graph(network: PlainNetwork) -> None:
    """Of a fresh network, on the CPU: a backbone's two halves are written apart, and may differ."""
    inputs, rng = network.spec.inputs, np.random.default_rng(0)
    rows = Encoded(
        rng.normal(size=(8, inputs.n_numbers)).astype(np.float32),
        np.tile(np.array(inputs.cardinalities, np.int64) - 1, (8, 1)),
    )
    served, trained = scorer_of(network).score(rows), TorchScorer(network).score(rows)
    network.train()
    # The median, since steep attention can magnify the rounding in a row or two.
    if np.median(np.abs(served - trained).max(axis=1)) > 1e-5 + 1e-3 * np.abs(trained).max():
        raise ValueError(f"The graph of backbone {network.spec.backbone} differs from its module.")
