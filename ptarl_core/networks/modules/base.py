from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.networks.modules.embedding import FeatureEmbedding


class BackboneModule(nn.Module, ABC):
    """G_f of the paper: a row's features -> its representation z.

    Shapes: numbers (batch, n_numbers) and categories (batch, n_categories) -> (batch, n_members,
    d_out). Only an ensemble has more than one member.
    """

    d_out: int
    n_members: int = 1
    embedding: FeatureEmbedding

    def __init__(self, *, inputs: Inputs, params: Any) -> None:
        super().__init__()
        self.inputs = inputs

    @abstractmethod
    def represent(self, embedded: Tensor) -> Tensor:
        """The embedding's output -> (batch, d_out), or (batch, n_members, d_out)."""

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        z = self.represent(self.embedding(numbers, categories))
        return z[:, None] if z.ndim == 2 else z

    def mean_z(self, numbers: Tensor, categories: Tensor) -> Tensor:
        """(batch, d_out)"""
        return self(numbers, categories).mean(1)
