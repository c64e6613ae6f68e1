"""What a column's cells say for each way of reading them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.dates import parse_dates
from ptarl_core.tables.cells.missing import marks_missing
from ptarl_core.tables.cells.numbers import Numbers, blank_out, holds, parse_bare, parse_numbers
from ptarl_core.tables.cells.text import trim
from ptarl_core.tables.schema import DateOrder, DecimalMark
from ptarl_core.tables.table import Floats, Indices

MAX_STRAYS = 10
_PROBE = 64
_LONGEST_EXACT = 1e15  # a float keeps fifteen digits


@dataclass
class ParseTally:
    """One way to read the column, and how it has fared."""

    n_read: int = 0
    n_failed: int = 0
    strays: dict[str, None] = field(default_factory=dict)
    """The cells that failed, up to one more than MAX_STRAYS of them."""
    low: float = np.inf
    high: float = -np.inf
    mattered: bool = False
    """Whether the decimal mark or date order decided any value."""
    is_whole: bool = True
    """Numbers: all written as integers. Dates: all at midnight."""
    n_codes: int = 0
    """Numbers too long to keep their digits."""
    is_padded: bool = False
    units: set[str] = field(default_factory=set)
    n_times: int = 0

    def record(self, cells: pa.Array, counts: Indices | None, values: Floats) -> None:
        unread = np.isnan(values)
        n_unread = int(unread.sum())
        if n_unread > cells.null_count:
            failed = np.flatnonzero(unread & np.asarray(cells.is_valid()))
            self.n_failed += _total(failed, counts)
            if len(self.strays) <= MAX_STRAYS:
                self.strays |= dict.fromkeys(
                    cells.take(failed).unique()[: MAX_STRAYS + 1].to_pylist()
                )
        if n_unread < len(values):
            self.n_read += len(values) - n_unread if counts is None else int(counts[~unread].sum())
            self.low = min(self.low, float(np.fmin.reduce(values)))
            self.high = max(self.high, float(np.fmax.reduce(values)))

    def record_numbers(
        self, cells: pa.Array, counts: Indices | None, numbers: Numbers, decimal: DecimalMark
    ) -> None:
        values = numbers.values
        self.record(cells, counts, values)
        self.mattered |= numbers.grouped
        if numbers.units is not None and len(self.units) < 3:
            self.units |= set(numbers.units.filter(~np.isnan(values)).unique().to_pylist())
        elif not np.isnan(values).all():
            self.units.add("")
        if not self.is_whole:
            return
        read = cells.filter(~np.isnan(values)) if self.n_failed else cells
        self.is_whole = not (
            holds(read, decimal) or (holds(read, "eE") and _any_match(read, r"\d[eE][+-]?\d"))
        )
        if self.is_whole:
            self.n_codes += _total(np.flatnonzero(np.abs(values) >= _LONGEST_EXACT), counts)
            zeros = read.filter(pc.starts_with(read, "0"))
            self.is_padded |= _any_match(zeros, r"^0\d+$")


class Evidence:
    """`given` are the user's missing values. A candidate that falls behind is dropped."""

    def __init__(
        self, decimals: list[DecimalMark], orders: list[DateOrder], given: list[str]
    ) -> None:
        self.numbers = {mark: ParseTally() for mark in decimals}
        self.dates = {order: ParseTally() for order in orders}
        self.marker_counts: Counter[str] = Counter()
        self.n_empty = 0
        self.n_seen = 0
        self._given = given
        self._probed = False

    @property
    def markers(self) -> set[str]:
        return set(self.marker_counts)

    def observe(self, cells: pa.Array, counts: Indices | None, *, prune: bool = True) -> None:
        """`counts` says how many rows each cell stands for; None is one each."""
        if not self._probed and len(cells) > _PROBE:
            self._probed = True
            for part in (slice(_PROBE), slice(_PROBE, None)):
                self.observe(cells[part], None if counts is None else counts[part], prune=prune)
            return
        self.n_seen += len(cells) - cells.null_count
        mark = next(iter(self.numbers), None)
        bare = parse_bare(cells, mark) if mark and not self._given else None
        if bare is None:
            cells = self._without_missing(trim(cells), counts)
        elif cells.null_count:
            self.n_empty += _total(np.flatnonzero(np.isnan(bare)), counts)
        self._observe_numbers(cells, counts, bare)
        for order, tally in self.dates.items():
            dates = parse_dates(cells, order)
            tally.record(cells, counts, dates.values)
            tally.mattered |= dates.used_order
            tally.is_whole &= not np.nansum(dates.values % 86_400)
            tally.n_times += _total(np.flatnonzero(dates.is_time & ~np.isnan(dates.values)), counts)
        if prune and self.n_seen >= _PROBE / 2:
            self._prune()

    def _observe_numbers(
        self, cells: pa.Array, counts: Indices | None, bare: Floats | None
    ) -> None:
        numbers = None if bare is None else Numbers(bare)
        differ = len(self.numbers) > 1 and holds(cells, ".,")
        for mark, tally in self.numbers.items():
            numbers = numbers or parse_numbers(cells, mark)
            kept, values = cells, numbers
            if (blanked := blank_out(numbers.values, self._given, mark)).any():
                kept = pc.if_else(blanked, None, cells)
                values = parse_numbers(kept, mark)
            tally.record_numbers(kept, counts, values, mark)
            if differ:
                numbers = None

    def _without_missing(self, cells: pa.Array, counts: Indices | None) -> pa.Array:
        missing = marks_missing(cells, self._given)
        if not pc.any(missing).as_py():
            return cells
        empty = np.asarray(pc.equal(cells.fill_null(""), ""))
        marked = np.flatnonzero(np.asarray(missing) & ~empty)
        self.n_empty += _total(np.flatnonzero(empty), counts)
        markers = cells.take(marked).dictionary_encode()
        sizes = np.bincount(markers.indices, None if counts is None else counts[marked])
        for marker, size in zip(markers.dictionary.to_pylist(), sizes, strict=True):
            self.marker_counts[marker] += int(size)
        return pc.if_else(missing, None, cells)

    def _prune(self) -> None:
        fewest = min(
            (c.n_failed for c in (*self.numbers.values(), *self.dates.values())), default=0
        )

        def is_alive(tally: ParseTally) -> bool:
            if tally.n_failed == 0 or len(tally.strays) <= MAX_STRAYS:
                return True
            return tally.n_failed == fewest and tally.n_read > tally.n_failed

        self.numbers = {mark: c for mark, c in self.numbers.items() if is_alive(c)}
        self.dates = {order: c for order, c in self.dates.items() if is_alive(c)}
        if any(c.n_read and not c.n_failed for c in self.numbers.values()):
            self.dates = {}  # 20240131 could be a date, but numbers are numbers


def _total(positions: Indices, counts: Indices | None) -> int:
    return len(positions) if counts is None else int(counts[positions].sum())


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())
