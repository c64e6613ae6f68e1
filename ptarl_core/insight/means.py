"""A mean or a rate over some rows, and how sure it is when they have weights or come in blocks."""

from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.tables.table import Floats, Indices

ALPHA = 0.05


@dataclass(frozen=True)
class Mean:
    value: float
    error: float
    """Its standard error."""
    n_rows: float
    """As many rows of equal weight would tell as much (Kish)."""
    n_blocks: float
    """The same of blocks, which are independent where their rows are not."""
    is_rate: bool

    @classmethod
    def of(cls, values: np.ndarray, weights: Floats, blocks: Indices | None) -> "Mean | None":
        """A rate, if `values` are booleans. None if no row has weight."""
        if not weights.any():
            return None
        shares, scale = weights / weights.sum(), float(np.abs(values).max()) or 1.0
        scaled = values / scale  # squares stay finite
        mean = (weights * scaled).sum() / weights.sum()
        of_blocks, deviations = shares, shares * (scaled - mean)
        if blocks is not None:
            of_blocks, deviations = np.bincount(blocks, shares), np.bincount(blocks, deviations)
        n_rows, n_blocks = (round(1 / np.square(x).sum(), 6) for x in (shares, of_blocks))
        error = float(np.linalg.norm(deviations))
        return cls(float(mean * scale), error * scale, n_rows, n_blocks, values.dtype == bool)

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Student's for a mean. For a rate Clopper and Pearson's, at its effective number of rows.

        That one is exact for plain rows, and has a width even if every row agrees.
        """
        of_rows, of_blocks = (
            scipy.special.stdtrit(max(n - 1, 1), 1 - alpha / 2)
            for n in (self.n_rows, self.n_blocks)
        )
        if not self.is_rate:
            radius = of_blocks * self.error * (1 + 1 / max(self.n_blocks - 1, 1)) ** 0.5
            return float(self.value - radius), float(self.value + radius)
        rate, n = self.value, self.n_blocks
        if self.error > 1e-12 and n >= 2:
            n = min(self.n_rows, rate * (1 - rate) / self.error**2) * (of_rows / of_blocks) ** 2
        hits, misses, quantile = n * rate, n * (1 - rate), scipy.special.betaincinv
        return (
            float(quantile(hits, misses + 1, alpha / 2)) if hits > 0 else 0.0,
            float(quantile(hits + 1, misses, 1 - alpha / 2)) if misses > 0 else 1.0,
        )
