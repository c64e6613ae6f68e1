"""Tells whether rows were among a model's training rows, by hashes of those.

A model has a key for each row that it learned. One that was stored without has only the short
fingerprints of a sample.
"""

import base64
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared
from numpy.typing import NDArray

from ptarl_core.base.record import Record
from ptarl_core.tables import overlap
from ptarl_core.tables.duplicates import Hashes
from ptarl_core.tables.table import Categories, Indices, Table, Values

_MOST_KEPT = 20_000
_ROWS_AT_ONCE = 2**19  # hashing takes some 70 bytes for each
_BY_CHANCE = 1e-3
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WORD = np.dtype("<u4")
_MANY_REPEATS, _SOME_CHANCE = 0.1, 0.01
_ENOUGH_SAMPLED = 300  # with none found, under 1% of the others are learned
_MOST_TRIED_CLASSES = 10
_TARGET_BITS = np.uint64(20)
_BEYOND_FLOAT32 = np.uint64(29)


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

    def may_hold(
        self, table: Table, names: list[str], y: np.ndarray, rows: Indices, n_classes: int
    ) -> NDArray[np.bool_]:
        """False for the rows that the model has surely not learned."""
        known = np.frombuffer(base64.b64decode(self.hashes), _WORD)
        hashes, columns = _hashes(table, names, y, rows), _columns(table, names, rows)
        is_sampled, is_found = hashes <= self.ceiling, np.isin(hashes, known)
        chance = overlap.twin_chance(columns) * len(known)
        if self.repeated_share > _MANY_REPEATS and chance > _SOME_CHANCE:
            # Twins come by chance, so only the rows as a whole can be told.
            is_any_new = (is_sampled & ~is_found).any()
            return np.full(len(y), not is_any_new or self.learned_share(table, names, y, rows) > 0)
        if not is_found.any() and is_sampled.sum() >= _ENOUGH_SAMPLED:
            is_sampled[:] = True
        for label in range(n_classes if n_classes <= _MOST_TRIED_CLASSES else 0):
            is_found |= np.isin(_hashes(table, names, np.full(len(y), label), rows), known)
        return is_found | ~is_sampled


def row_keys(table: Table, names: list[str], y: np.ndarray, rows: Indices) -> Hashes:
    """For each row of the table, and 0 outside `rows`: a hash of its features, then of its `y`."""
    keys = np.zeros(table.n_rows, np.uint64)
    for some in _chunks(rows):
        cells = map(_plain, _columns(table, names, rows[some]))
        features = row_hashes(chain([np.zeros(len(y[some]))], cells)) << _TARGET_BITS
        keys[rows[some]] = features | row_hashes([_plain(y[some])]) >> (64 - _TARGET_BITS)
    return keys


def find_learned(
    learned: Hashes, table: Table, names: list[str], y: np.ndarray, rows: Indices
) -> tuple[Indices, NDArray[np.bool_]]:
    """Each row's place among the training table's keys, or -1; and whether its target has changed.

    A row goes by its features. Else the rows that count as new would be chosen by their targets.
    """
    places, keys = np.flatnonzero(learned), row_keys(table, names, y, rows)[rows]
    known = learned[places]
    old, new = known >> _TARGET_BITS, keys >> _TARGET_BITS
    found = np.full(len(rows), -1)
    if overlap.twins_are_few(old, new):
        return found, found >= 0
    if overlap.twins_are_copies(old, new, overlap.twin_chance(_columns(table, names, rows))):
        distinct, inverse = np.unique(new, return_inverse=True)
        found = overlap.paired(known, keys)
        found = np.where(found < 0, overlap.paired(old, distinct)[inverse], found)
    elif (run := overlap.shared_run(old, new)) is not None:
        found = run
    elif overlap.share_rows(known, keys) or overlap.share_rows(old, new):
        found = overlap.paired(known, keys)
        left = np.setdiff1d(np.arange(len(known)), found)
        found[found < 0] = np.append(left, -1)[overlap.paired(old[left], new[found < 0])]
    return np.where(found < 0, -1, places[found]), (found >= 0) & (known[found] != keys)


def _plain(values: Values) -> Values:
    """Without what a trip through another format changes: a label's case, a number's last bits."""
    if isinstance(values, Categories):
        return Categories(values.codes, [x.lower().removesuffix(".0") for x in values.labels])
    bits = (values + 0.0).view(np.uint64) >> (_BEYOND_FLOAT32 - 1)
    return ((bits + 1) >> 1 << _BEYOND_FLOAT32).view(np.float64)


def _columns(table: Table, names: list[str], rows: Indices) -> Iterator[Values]:
    # Rows need not have an optional column, so it must not count.
    optional = {column.name for column in table.columns if column.optional}
    return (table.values[name][rows] for name in names if name not in optional)


def _hashes(table: Table, names: list[str], y: np.ndarray, rows: Indices) -> NDArray[np.uint32]:
    hashes = np.empty(len(rows), _WORD)
    for some in _chunks(rows):
        hashes[some] = row_hashes(chain([y[some]], _columns(table, names, rows[some]))) >> 32
    return hashes


def _chunks(rows: Indices) -> Iterator[slice]:
    return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE))


def row_hashes(columns: Iterable[np.ndarray | Categories]) -> NDArray[np.uint64]:
    """It holds one column at a time."""
    state = np.zeros(1, np.uint64)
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
