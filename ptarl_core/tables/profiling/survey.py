"""Counts a column's distinct cells while they are few, and weighs the evidence of all of them."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.text import clean_text
from ptarl_core.tables.profiling.evidence import Evidence

MAX_TALLY_BYTES = 4 * 2**20
_MAX_DISTINCT = 100_000
_MAX_DISTINCT_IN_ALL = 2_000_000


def most_distinct(n_columns: int) -> int:
    """How many of each column's values are counted."""
    return max(200, min(_MAX_DISTINCT, _MAX_DISTINCT_IN_ALL // n_columns))


class Survey:
    """Until the tally overflows, each distinct cell is parsed once, at the end."""

    def __init__(self, evidence: Evidence, max_distinct: int, *, prune: bool) -> None:
        self.evidence = evidence
        self.n_rows = 0
        self.is_exact = True
        """Whether the tally covers every row."""
        self.tally = pa.table({"cell": pa.array([], pa.string()), "n": pa.array([], pa.int64())})
        self._max_distinct, self._prune = max_distinct, prune

    def add(self, cells: pa.Array) -> None:
        self.n_rows += len(cells)
        if not self.is_exact:
            self.evidence.observe(cells, None, prune=self._prune)
            return
        counted = pa.table(pc.value_counts(cells).flatten(), ["cell", "n"])
        if len(self.tally):
            merged = pa.concat_tables([self.tally, counted]).group_by("cell", use_threads=False)
            counted = merged.aggregate([("n", "sum")]).rename_columns({"n_sum": "n"})
        self.tally = counted
        if len(counted) > self._max_distinct or counted.nbytes > MAX_TALLY_BYTES:
            self._observe_tally()
            self.is_exact = False
            n_kept = min(self._max_distinct, len(counted) * MAX_TALLY_BYTES // counted.nbytes + 1)
            kept = pa.arange(0, min(n_kept, len(counted)))
            self.tally = counted.take(kept)  # a copy frees the rest

    def finish(self) -> None:
        if self.is_exact:
            self._observe_tally()

    def cells(self) -> pa.Array:
        return self.tally["cell"].combine_chunks()

    def labels(self) -> Counter[str]:
        """The tally as clean text, with "" for empty cells."""
        labels: Counter[str] = Counter()
        columns = (self.tally[name].to_numpy().tolist() for name in ("cell", "n"))
        for cell, count in zip(*columns, strict=True):
            labels[clean_text(cell or "")] += count
        return labels

    def _observe_tally(self) -> None:
        self.evidence.observe(self.cells(), self.tally["n"].to_numpy(), prune=self._prune)
