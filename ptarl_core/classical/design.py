"""One matrix of numbers, for trees that know nothing of categories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from ptarl_core.base.tensor_file import Arrays
from ptarl_core.classical.base import FitData
from ptarl_core.preprocessing.encoder import Encoded
from ptarl_core.preprocessing.features import OTHER

_MAX_INDICATORS = 12
_MAX_BRANCHES = 64
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class Design:
    """The numbers as they are; then columns that each look a category's code up in a table."""

    sources: NDArray[np.int64]
    """Which categorical feature each added column reads."""
    starts: NDArray[np.int64]
    """Where its table starts in `tables`, and at last their end."""
    tables: NDArray[np.float32]

    @classmethod
    def of(cls, columns: list[tuple[int, np.ndarray]]) -> "Design":
        return cls(
            np.array([source for source, _ in columns], np.int64),
            np.cumsum([0, *(len(table) for _, table in columns)], dtype=np.int64),
            np.concatenate([[], *(table for _, table in columns)]).astype(np.float32),
        )

    @classmethod
    def for_thresholds(cls, data: FitData, *, ranked: bool = True) -> "Design":
        """Indicators of the commonest categories, and the categories ranked by their outcome."""
        columns = []
        for source, size in enumerate(data.cardinalities):
            codes = data.train.x.categories[:, source]
            counts = np.bincount(codes, minlength=size)
            n_seen = int(np.count_nonzero(counts))
            commonest = np.argsort(-counts, kind="stable")[: min(n_seen, _MAX_INDICATORS)]
            distinct = commonest[1:] if n_seen == 2 else commonest
            columns += [(source, np.arange(size) == code) for code in distinct]
            if ranked and n_seen > 3:
                columns.append((source, _ranks(codes, counts, data)))
        return cls.of(columns)

    @classmethod
    def for_branches(cls, data: FitData) -> "Design":
        """The codes themselves, which run from common to rare; the rarest count as one."""
        codes = [np.arange(size) for size in data.cardinalities]
        return cls.of([(i, np.where(c < _MAX_BRANCHES, c, OTHER)) for i, c in enumerate(codes)])

    @classmethod
    def load(cls, arrays: Arrays) -> "Design":
        return cls(*(arrays[f"design/{name}"] for name in cls.__dataclass_fields__))

    def arrays(self) -> Arrays:
        return {f"design/{name}": array for name, array in vars(self).items()}

    def matrix(self, rows: Encoded) -> NDArray[np.float32]:
        added = self.tables[rows.categories[:, self.sources] + self.starts[:-1]]
        return np.hstack([rows.numbers, added])

    def table(self, added: int) -> NDArray[np.float32]:
        return self.tables[self.starts[added] : self.starts[added + 1]]


def _ranks(codes: np.ndarray, counts: np.ndarray, data: FitData) -> np.ndarray:
    """By smoothed mean outcome; with many classes, along the way in which they differ most."""
    y = data.train.y
    if data.has_classes:
        shape = len(counts), data.n_outputs
        sums = coo_array((np.ones(len(y)), (codes, y)), shape).toarray()
    else:
        sums = np.bincount(codes, y, len(counts))[:, None]
    excess = (sums - np.outer(counts, sums.sum(0) / len(y))) / (counts + _PRIOR_ROWS)[:, None]
    direction = np.linalg.svd(excess * np.sqrt(counts)[:, None], full_matrices=False)[2][0]
    return np.unique(excess @ direction, return_inverse=True)[1]
