from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.embedding import Inputs, emit_embedding
from ptarl_core.networks.onnx.graph import Value
from ptarl_core.networks.onnx.weights import Weights

Depth = Annotated[int, Field(ge=1, le=32)]
Width = Annotated[int, Field(ge=2, le=4096)]
EmbeddingWidth = Annotated[int, Field(ge=1, le=256)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Cost(NamedTuple):
    """A backbone's size, without its embeddings. The first two are rough, and the rest exact."""

    n_weights: int
    floats_a_row: int
    d_embedding: int
    d_out: int
    n_members: int = 1


class Backbone(ABC):
    """G_f of the paper, a row's features -> its representation z, as far as it needs no torch."""

    Params: ClassVar[type[Record]]
    training_defaults: ClassVar[dict[str, float]] = {}
    """Training hyper-parameters on which this architecture's source differs from the recipes."""
    takes_tokens: ClassVar[bool] = False
    """It reads a vector for each feature, not one for the row."""

    def cost(self, inputs: Inputs, params: Any) -> Cost:
        """This is a stack of `n_blocks` layers of width `d_block`."""
        d_in, d, n_members = (
            inputs.d_flat(params.d_embedding),
            params.d_block,
            getattr(params, "n_members", 1),
        )
        return Cost(
            n_weights=d * (d_in + d * (params.n_blocks - 1)) + (n_members - 1) * (d_in + d),
            floats_a_row=n_members * (d_in + 3 * d * params.n_blocks),
            d_embedding=params.d_embedding,
            d_out=d,
            n_members=n_members,
        )

    def emit_z(
        self,
        inputs: Inputs,
        params: Any,
        weights: Weights,
        numbers: Value | None,
        categories: Value | None,
    ) -> Value:
        """Encoded rows -> (n_rows * n_members, d_out). `weights` are named as in its module."""
        d = self.cost(inputs, params).d_embedding
        embedding = weights.under("embedding")
        x = emit_embedding(inputs, d, embedding, numbers, categories, tokens=self.takes_tokens)
        return self.emit(inputs, params, weights, x)

    @abstractmethod
    def emit(self, inputs: Inputs, params: Any, weights: Weights, x: Value) -> Value:
        """Its module's `represent` in evaluation mode, from the embedding's output `x`."""

    @staticmethod
    def widths(inputs: Inputs, params: Any) -> list[int]:
        """Of the flat embedding, and then of each layer in a plain stack."""
        return [inputs.d_flat(params.d_embedding)] + [params.d_block] * params.n_blocks
