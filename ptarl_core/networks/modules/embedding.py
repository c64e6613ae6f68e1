"""The first layer of every backbone: encoded features -> vectors."""

import math
import warnings
from itertools import accumulate

import torch
from rtdl_num_embeddings import LinearEmbeddings, PiecewiseLinearEmbeddings
from torch import Tensor, nn

from ptarl_core.networks.backbones.embedding import Inputs


class BinEmbeddings(PiecewiseLinearEmbeddings):
    """The bins below a number are full, so their sum is looked up rather than multiplied out."""

    is_inner: Tensor
    ends: Tensor

    def __init__(self, bins: list[list[float]], d: int) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*just two bin edges")  # true of every flag
            super().__init__([torch.tensor(x) for x in bins], d, activation=False, version="B")
        # Of a feature with fewer bins than the most, the last stands at the end, after padding.
        n_bins = self.impl.get_max_n_bins()
        inner = [x[1:-1] + [math.inf] * (n_bins + 2 - len(x)) for x in bins]
        self.register_buffer("ends", torch.tensor(inner), persistent=False)
        self.register_buffer("is_inner", self.ends.isfinite()[..., None], persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        assert self.linear0 is not None
        (n_features, n_bins), steps = self.ends.shape, self.linear.weight
        # Within a bin the embedding is a line, whose slope and height each bin is given here.
        slopes, starts = (steps * y[..., None] for y in (self.impl.weight, self.impl.bias))
        full = steps * self.is_inner
        lines = torch.cat([slopes, starts], dim=2)
        lines = torch.where(self.is_inner, lines, lines[:, -1:])
        below = full.cumsum(dim=1) - full + self.linear0.bias[:, None]
        lines = lines + torch.cat([self.linear0.weight[:, None].expand_as(below), below], dim=2)
        places = torch.searchsorted(self.ends, x.T.contiguous(), right=True).T
        places = places + torch.arange(0, n_features * n_bins, n_bins, device=x.device)
        found = lines.flatten(0, 1).index_select(0, places.flatten()).unflatten(0, x.shape)
        slope, height = found.chunk(2, dim=2)
        return torch.addcmul(height, slope, x[..., None])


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
            self.numbers = BinEmbeddings(inputs.bins, d_embedding)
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
    def silence_absent(self, categories: Tensor, rows: Tensor) -> None:
        """A category that these training rows lack will learn nothing, and must say nothing."""
        if self.categories is not None:
            is_absent = torch.ones(self.categories.num_embeddings, dtype=torch.bool)
            for some in rows.split(2**16):
                is_absent[categories[some].cpu() + self.offsets] = False
            self.categories.weight[is_absent] = 0

    def forward(self, numbers: Tensor, categories: Tensor) -> Tensor:
        parts = []
        if numbers.shape[1]:
            parts.append(numbers if self.numbers is None else self.numbers(numbers))
        if self.categories is not None:
            parts.append(self.categories(categories + self.offsets))
        if not self.tokens:
            parts = [part.flatten(1) for part in parts]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
