"""Tells whether rows were among a model's training rows, by short hashes of a sample of those."""

import base64
import zlib
from collections.abc import Sequence

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared
from numpy.typing import NDArray

from ptarl_core.base.record import Record
from ptarl_core.tables.table import Categories, Indices, Table

_MOST_KEPT = 20_000
_BY_CHANCE = 1e-3
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WORD = np.dtype("<u4")


class Fingerprints(Record):
    hashes: str
    """The smallest, as rising 32-bit numbers in base 64. A row is sampled by its own hash."""
    ceiling: int
    """The largest hash that would have been kept."""
    repeated_share: float
    """Of the training rows, those that equal another. As many new rows will by chance."""

    @classmethod
    def of(cls, table: Table, names: list[str], y: np.ndarray, rows: Indices) -> "Fingerprints":
        """`y` is of these rows."""
        distinct, counts = np.unique(_hashes(table, names, y, rows), return_counts=True)
        return cls(
            hashes=base64.b64encode(distinct[:_MOST_KEPT].tobytes()).decode(),
            ceiling=int(distinct[_MOST_KEPT - 1]) if len(distinct) > _MOST_KEPT else 2**32 - 1,
            repeated_share=(counts[counts > 1].sum() + 1) / (len(rows) + 2),
        )

    def learned_share(self, table: Table, names: list[str], y: np.ndarray, rows: Indices) -> float:
        """Of these rows. It is 0 unless more of them are found than chance explains."""
        hashes = _hashes(table, names, y, rows)
        sampled = hashes[hashes <= self.ceiling]
        n_found = int(np.isin(sampled, np.frombuffer(base64.b64decode(self.hashes), _WORD)).sum())
        # Twice the share or so: it was measured with an error of its own.
        chance = self.repeated_share + min(self.repeated_share, (1 - self.repeated_share) / 5)
        if not n_found or scipy.special.bdtrc(n_found - 1, len(sampled), chance) > _BY_CHANCE:
            return 0.0
        return n_found / len(sampled)


def _hashes(table: Table, names: list[str], y: np.ndarray, rows: Indices) -> NDArray[np.uint32]:
    # Rows need not have an optional column, so it must not count.
    optional = {column.name for column in table.columns if column.optional}
    names = [name for name in names if name not in optional]
    hashes = row_hashes([y, *(table.values[name][rows] for name in names)])
    return (hashes >> np.uint64(32)).astype(_WORD)


def row_hashes(columns: Sequence[np.ndarray | Categories]) -> NDArray[np.uint64]:
    state = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        if isinstance(values, Categories):
            sums = [zlib.crc32(text.encode(errors="replace")) for text in values.labels]
            cells = np.array([*sums, 0], np.uint64)[values.codes]
        else:  # adding 0 makes -0 into 0
            cells = np.nan_to_num(values + 0.0, nan=np.inf).view(np.uint64)
        for part in (cells, cells >> np.uint64(32)):
            state = (state ^ part) * _MIXER + _MIXER
            state ^= state >> np.uint64(29)
    return state
