"""Encoded rows as tensors that stay on the device."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from ptarl_core.networks.backbones.embedding import Inputs
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.scaling import cut_points

_BIN_SAMPLE = 200_000
_NARROWEST_BIN = 1e-5


@dataclass(frozen=True)
class TensorRows:
    numbers: Tensor
    categories: Tensor
    y: Tensor
    """Class indices, or the standardised target."""
    weights: Tensor | None = None

    @classmethod
    def of(
        cls, encoded: Encoded, y: np.ndarray, weights: np.ndarray | None, device: torch.device
    ) -> "TensorRows":
        arrays = [encoded.numbers, encoded.categories, y]
        arrays += [] if weights is None else [weights.astype(np.float32)]
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice) -> "TensorRows":
        parts = (part for part in vars(self).values() if part is not None)
        return TensorRows(
            *(
                part[rows] if isinstance(rows, slice) else part.index_select(0, rows)
                for part in parts
            )
        )

    def split(self, sizes: Iterable[int]) -> list["TensorRows"]:
        return [self[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]

    def encoded(self) -> Encoded:
        return Encoded(self.numbers.numpy(force=True), self.categories.numpy(force=True))


def describe_inputs(encoded: Encoded, cardinalities: list[int], n_bins: int) -> Inputs:
    n_rows, n_numbers = encoded.numbers.shape
    bins = None
    if n_bins and n_numbers:
        sample = encoded.numbers[:: -(-n_rows // _BIN_SAMPLE)]
        bins = [_edges(column.astype(np.float64), n_bins) for column in sample.T]
    return Inputs(n_numbers=n_numbers, cardinalities=cardinalities, bins=bins)


def _edges(values: np.ndarray, n_bins: int) -> list[float]:
    points = cut_points(values, n_bins)
    edges = points[np.diff(points, prepend=-np.inf) > _NARROWEST_BIN].tolist()
    return edges if len(edges) > 1 else [edges[0], edges[0] + 1.0]
