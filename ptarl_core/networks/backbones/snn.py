from itertools import pairwise

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.base import Backbone, Depth, EmbeddingWidth, Rate, Width
from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.layers import linear
from ptarl_core.networks.onnx.weights import Weights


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

    def emit(self, inputs: Inputs, params: SNNParams, weights: Weights, x: Value) -> Value:
        for n, sizes in enumerate(pairwise(self.widths(inputs, params))):
            x = linear(weights.under(f"body.{3 * n}"), x, *sizes).op("Selu")
        return x
