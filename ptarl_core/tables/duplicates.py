"""Counts the rows that repeat an earlier one, by a 64-bit hash of each row's values."""

from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ptarl_core.tables.cells.conversion import to_values
from ptarl_core.tables.schema import Column, ColumnProfile
from ptarl_core.tables.table import Categories, Values

Hashes = NDArray[np.uint64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def mix_in(hashes: Hashes, values: Values, column: Column) -> None:
    """Adds a column to its rows' hashes, which mean nothing outside this process."""
    if isinstance(values, Categories):
        labels = map(str.lower, values.labels) if column.boolean else values.labels
        hashes ^= np.array([*map(hash, labels), 0]).view(np.uint64)[values.codes]
    else:  # adding 0 makes -0 into 0
        hashes ^= np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
    for _ in range(2):
        hashes ^= hashes >> _HALF
        hashes *= _MIXER
    hashes += _MIXER


def count_repeats(hashes: Hashes) -> int:
    """Sorts them in place."""
    hashes.sort()
    return int(np.count_nonzero(hashes[1:] == hashes[:-1]))


class Spool:
    """Holds a file's cells until their rules are known, as parsing it again would cost more."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[str, int] = {}

    def keep(self, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
        writer = None
        for batch in batches:
            self._places = {name: place for place, name in enumerate(batch.column_names)}
            writer = writer or pa.ipc.new_file(self._file, batch.schema)
            writer.write_table(batch.combine_chunks())
            yield batch
        if writer:
            writer.close()

    def count_duplicates(self, columns: list[ColumnProfile], n_rows: int) -> int:
        """The most varied columns tell most rows apart. The others are read only for the rest."""
        # Numbers go first, as they are hashed several times quicker.
        varied = sorted(columns, key=lambda c: -(c.n_distinct ** (1 + (c.type == "numeric"))))
        bits = np.cumsum([np.log2(column.n_distinct + 1) for column in varied])
        n_first = 1 + int(np.searchsorted(bits, 2 * np.log2(n_rows)))
        hashes = np.zeros(n_rows, np.uint64)
        self._mix_in(hashes, varied[:n_first], np.ones(n_rows, bool))
        if varied[n_first:] and (has_twin := _has_twin(hashes)).any():
            self._mix_in(hashes, varied[n_first:], has_twin)
        return count_repeats(hashes)

    def _mix_in(self, hashes: Hashes, columns: list[ColumnProfile], is_read: np.ndarray) -> None:
        columns = sorted(columns, key=lambda column: self._places[column.name])
        fields = [self._places[column.name] for column in columns]
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        reader, start = pa.ipc.open_file(self._file, options=options), 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)):
            if len(rows := np.flatnonzero(is_read[start : start + len(batch)])):
                chosen = batch if len(rows) == len(batch) else batch.take(rows)
                mixed = hashes[start + rows]
                for column, cells in zip(columns, chosen.columns, strict=True):
                    mix_in(mixed, to_values(cells, column), column)
                hashes[start + rows] = mixed
            start += len(batch)


def _has_twin(hashes: Hashes) -> NDArray[np.bool_]:
    order = hashes.argsort()
    ordered, has_twin = hashes[order], np.zeros(len(hashes), bool)
    is_repeat = ordered[1:] == ordered[:-1]
    has_twin[order[1:][is_repeat]] = has_twin[order[:-1][is_repeat]] = True
    return has_twin
