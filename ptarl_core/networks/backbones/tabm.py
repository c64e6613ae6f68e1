import torch
from pydantic import Field
from tabm import make_tabm_backbone
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit


class TabMParams(Record):
    n_members: int = Field(8, ge=1, le=128)
    """Members of the ensemble."""
    n_blocks: Depth = 3
    """Hidden layers."""
    d_block: Width = 192
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class TabM(Backbone):
    """TabM-mini (Gorishniy et al. 2025): one MLP, whose members scale its input in their own ways.

    Departure: in place of a head each, the members scale their outputs in their own ways and share
    one head, so that they can share one P-Space.
    """

    Params = TabMParams

    def __init__(self, *, inputs: Inputs, params: TabMParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.n_members = params.n_members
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
        return self.body(embedded[:, None].expand(-1, self.n_members, -1)) * self.output_scale

    def emit(self, embedded: Value) -> Value:
        x = (embedded.reshape(0, 1, -1) * self.body.affine.weight).reshape(-1, self.embedding.d_out)
        z = emit(self.body.blocks, x).reshape(-1, self.n_members, self.d_out)
        return (z * self.output_scale).reshape(-1, self.d_out)
