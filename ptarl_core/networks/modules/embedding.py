"""The first layer of every backbone: encoded features -> vectors."""

import warnings
from itertools import accumulate

import torch
from rtdl_num_embeddings import LinearEmbeddings, PiecewiseLinearEmbeddings
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs


class FeatureEmbedding(nn.Module):
    """Gives (batch, n_features, d_embedding) as `tokens`, else (batch, d_out).

    In the flat form a number with no bins stays one number.
    """

    offsets: Tensor

    def __init__(self, *, inputs: Inputs, d_embedding: int, tokens: bool = False) -> None:
        super().__init__()
        self.tokens = tokens
        self.numbers: nn.Module | None = None
        if inputs.bins:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*just two bin edges")  # true of every flag
                self.numbers = PiecewiseLinearEmbeddings(
                    [torch.tensor(edges) for edges in inputs.bins],
                    d_embedding,
                    activation=False,
                    version="B",
                )
        elif tokens and inputs.n_numbers:
            self.numbers = LinearEmbeddings(inputs.n_numbers, d_embedding)

        self.categories: nn.Embedding | None = None
        if inputs.cardinalities:
            *starts, total = accumulate(inputs.cardinalities, initial=0)
            self.register_buffer("offsets", torch.tensor(starts), persistent=False)
            self.categories = nn.Embedding(total, d_embedding)
            nn.init.uniform_(self.categories.weight, -(d_embedding**-0.5), d_embedding**-0.5)
            with torch.no_grad():
                # "Other" and "missing" may get no training, and must then say nothing.
                self.categories.weight[self.offsets] = 0
                self.categories.weight[self.offsets + 1] = 0

        d_number = 1 if self.numbers is None else d_embedding
        self.d_features = [d_number] * inputs.n_numbers + [d_embedding] * len(inputs.cardinalities)
        self.d_out = sum(self.d_features)

    @torch.no_grad()
    def silence_absent(self, categories: Tensor) -> None:
        """A category that these training rows lack will learn nothing, and must say nothing."""
        if self.categories is not None:
            codes = (categories + self.offsets).flatten()
            self.categories.weight[
                codes.bincount(minlength=self.categories.num_embeddings) == 0
            ] = 0

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        parts = []
        if numbers.shape[1]:
            parts.append(numbers if self.numbers is None else self.numbers(numbers))
        if self.categories is not None:
            parts.append(self.categories(categories + self.offsets))
        if not self.tokens:
            parts = [part.flatten(1) for part in parts]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
