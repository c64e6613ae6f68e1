from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field
from torch import Tensor, nn

from ptarl_core.base.record import Record
from ptarl_core.networks.backbones.embedding import FeatureEmbedding, Inputs
from ptarl_core.networks.onnx.graph import Value

Depth = Annotated[int, Field(ge=1, le=32)]
Width = Annotated[int, Field(ge=2, le=4096)]
EmbeddingWidth = Annotated[int, Field(ge=1, le=256)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class Cost(NamedTuple):
    """A backbone's size, roughly, without its embeddings."""

    n_weights: int
    floats_a_row: int
    d_embedding: int
    d_out: int
    n_members: int = 1


class Backbone(nn.Module, ABC):
    """G_f of the paper: a row's features -> its representation z.

    Shapes: numbers (batch, n_numbers) and categories (batch, n_categories) -> (batch, n_members,
    d_out). Only an ensemble has more than one member.

    A subclass says how twice: `represent` in torch, to train, and `emit` in ONNX, to serve.
    """

    Params: ClassVar[type[Record]]
    training_defaults: ClassVar[dict[str, float]] = {}
    """Training hyper-parameters on which this architecture's source differs from the recipes."""

    d_out: int
    n_members: int = 1
    embedding: FeatureEmbedding

    def __init__(self, *, inputs: Inputs, params: Any) -> None:
        super().__init__()
        self.inputs = inputs

    @classmethod
    def cost(cls, inputs: Inputs, params: Any) -> Cost:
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

    @abstractmethod
    def represent(self, embedded: Tensor) -> Tensor:
        """The embedding's output -> (batch, d_out), or (batch, n_members, d_out)."""

    @abstractmethod
    def emit(self, embedded: Value) -> Value:
        """`represent` in evaluation mode, as ONNX operators: (n_rows * n_members, d_out)."""

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        z = self.represent(self.embedding(numbers, categories))
        return z[:, None] if z.ndim == 2 else z
