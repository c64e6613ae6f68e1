from pydantic import Field
from rtdl_revisiting_models import ResNet as ReferenceResNet
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Cost, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit


class ResNetParams(Record):
    n_blocks: Depth = 2
    """Residual blocks."""
    d_block: Width = 192
    """The width between blocks."""
    d_hidden_multiplier: float = Field(2.0, ge=0.5, le=8)
    """The width inside a block, over `d_block`."""
    dropout: Rate = 0.15
    """Dropout inside a block."""
    residual_dropout: Rate = 0.0
    """Dropout of a block's output."""
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class ResNet(Backbone):
    """The tabular ResNet of Gorishniy et al. 2021. z is what its last linear layer would read."""

    Params = ResNetParams

    def __init__(self, *, inputs: Inputs, params: ResNetParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = ReferenceResNet(
            d_in=self.embedding.d_out,
            d_out=None,
            n_blocks=params.n_blocks,
            d_block=params.d_block,
            d_hidden_multiplier=params.d_hidden_multiplier,
            dropout1=params.dropout,
            dropout2=params.residual_dropout,
        )
        self.normalization = nn.BatchNorm1d(params.d_block)

    @classmethod
    def cost(cls, inputs: Inputs, params: ResNetParams) -> Cost:
        d_in, d = inputs.d_flat(params.d_embedding), params.d_block
        d_hidden = int(d * params.d_hidden_multiplier) * params.n_blocks
        a_row = d_in + 3 * d_hidden + 2 * d * params.n_blocks
        return Cost(d * (d_in + 2 * d_hidden), a_row, params.d_embedding, d)

    def represent(self, embedded: Tensor) -> Tensor:
        return self.normalization(self.body(embedded)).relu()

    def emit(self, embedded: Value) -> Value:
        x = emit(self.body.input_projection, embedded)
        for block in self.body.blocks:
            x = x + emit(block, x)
        return emit(self.normalization, x).op("Relu")
