import torch
from tabm import make_tabm_backbone
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.backbones.tabm import TabMParams
from ptarl_core.networks.modules.base import BackboneModule
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class TabMModule(BackboneModule):
    def __init__(self, *, inputs: Inputs, params: TabMParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.n_members, self._members_a_row = params.n_members, params.members_a_row
        self.body = make_tabm_backbone(
            d_in=self.embedding.d_out,
            n_blocks=params.n_blocks,
            d_block=params.d_block,
            dropout=params.dropout,
            k=params.n_members,
            arch_type="tabm-mini",
            start_scaling_init="normal" if inputs.bins else "random-signs",
            start_scaling_init_chunks=self.embedding.d_features,
        )
        self.output_scale = nn.Parameter(torch.randn(params.n_members, params.d_block).sign())

    def represent(self, embedded: Tensor) -> Tensor:
        # Autocast alone would leave the largest product in 32 bits.
        is_short = torch.is_autocast_enabled(embedded.device.type)
        dtype = torch.bfloat16 if is_short else embedded.dtype
        x = embedded.to(dtype)[:, None] * self._dealt(self.body.affine.weight, embedded).to(dtype)
        for linear, _, dropout in self.body.blocks:
            x = dropout.after_relu(linear, x)
        return x * self._dealt(self.output_scale, embedded)

    def _dealt(self, scales: Tensor, rows: Tensor) -> Tensor:
        """(n_members, d) -> (n_rows, members_a_row, d). A batch is in random order."""
        n_rows, n_members = len(rows), self.n_members
        n = max(self._members_a_row or n_members, -(-n_members // n_rows))  # so that all learn
        if not self.training or n >= n_members:
            return scales
        return scales.repeat(-(-n_rows * n // n_members), 1)[: n_rows * n].view(n_rows, n, -1)
