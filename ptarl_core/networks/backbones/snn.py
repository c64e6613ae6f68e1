from itertools import pairwise

from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import emit


class SNNParams(Record):
    n_blocks: Depth = 4
    """Hidden layers."""
    d_block: Width = 256
    """Their width."""
    dropout: Rate = 0.0
    """Alpha dropout."""
    d_embedding: EmbeddingWidth = 16
    """The width of a feature's embedding."""


class SNN(Backbone):
    """The self-normalising network of Klambauer et al. 2017: SELU, alpha dropout, LeCun weights."""

    Params = SNNParams

    def __init__(self, *, inputs: Inputs, params: SNNParams) -> None:
        super().__init__(inputs=inputs, params=params)
        self.embedding = FeatureEmbedding(inputs=inputs, d_embedding=params.d_embedding)
        self.d_out = params.d_block
        self.body = nn.Sequential()
        for d_in, d_out in pairwise([self.embedding.d_out] + [params.d_block] * params.n_blocks):
            linear = nn.Linear(d_in, d_out)
            nn.init.normal_(linear.weight, std=d_in**-0.5)
            nn.init.zeros_(linear.bias)
            self.body.extend([linear, nn.SELU(), nn.AlphaDropout(params.dropout)])

    def represent(self, embedded: Tensor) -> Tensor:
        return self.body(embedded)

    def emit(self, embedded: Value) -> Value:
        return emit(self.body, embedded)
