from rtdl_revisiting_models import MLP
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit

_MAX_FULL_RANK = 1024


class DCNv2Params(Record):
    n_cross_layers: Depth = 2
    n_blocks: Depth = 2
    """Hidden layers after the cross layers."""
    d_block: Width = 256
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class DCNv2(Backbone):
    """The stacked DCN V2 of Wang et al. 2021: x' = x0 * (W x + b) + x, and then an MLP.

    On a wide input W takes that paper's low-rank form, at rank `d_block`.
    """

    Params = DCNv2Params

    def __init__(self, *, inputs: Inputs, params: DCNv2Params) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        d = self.embedding.d_out
        self.cross = nn.ModuleList(
            nn.Linear(d, d)
            if d <= _MAX_FULL_RANK
            else nn.Sequential(nn.Linear(d, self.d_out, bias=False), nn.Linear(self.d_out, d))
            for _ in range(params.n_cross_layers)
        )
        self.deep = MLP(
            d_in=d, d_out=None, n_blocks=params.n_blocks, d_block=self.d_out, dropout=params.dropout
        )

    @classmethod
    def cost(cls, inputs: Inputs, params: DCNv2Params) -> Cost:
        deep, d = super().cost(inputs, params), inputs.d_flat(params.d_embedding)
        a_layer = d * (d if d <= _MAX_FULL_RANK else 2 * params.d_block)
        return deep._replace(
            n_weights=deep.n_weights + params.n_cross_layers * a_layer,
            floats_a_row=deep.floats_a_row + params.n_cross_layers * 2 * d,
        )

    def represent(self, embedded: Tensor) -> Tensor:
        x = embedded
        for layer in self.cross:
            x = embedded * layer(x) + x
        return self.deep(x)

    def emit(self, embedded: Value) -> Value:
        x = embedded
        for layer in self.cross:
            x = embedded * emit(layer, x) + x
        return emit(self.deep, x)
