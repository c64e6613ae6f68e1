from rtdl_revisiting_models import MLP as ReferenceMLP
from torch import Tensor

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit


class MLPParams(Record):
    n_blocks: Depth = 3
    """Hidden layers."""
    d_block: Width = 256
    """Their width."""
    dropout: Rate = 0.1
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class MLP(Backbone):
    """Blocks of Dropout(ReLU(Linear(x))), as in Gorishniy et al. 2021."""

    Params = MLPParams

    def __init__(self, *, inputs: Inputs, params: MLPParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = ReferenceMLP(
            d_in=self.embedding.d_out,
            d_out=None,
            n_blocks=params.n_blocks,
            d_block=params.d_block,
            dropout=params.dropout,
        )

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded)

    def emit(self, embedded: Value) -> Value:
        return emit(self.body, embedded)
