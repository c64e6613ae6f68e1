"""Encoded rows as tensors that stay on the device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ptarl_core.preprocessing.encoder import Encoded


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

    def split(self, n_parts: int) -> list["TensorRows"]:
        size = len(self) // n_parts
        return [self[start : start + size] for start in range(0, len(self), size)]
