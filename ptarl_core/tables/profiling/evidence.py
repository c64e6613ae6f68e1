"""What a column's cells say for each way of reading them."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.dates import parse_dates
from ptarl_core.tables.cells.durations import DOUBTFUL, parse_durations
from ptarl_core.tables.cells.missing import marks_missing
from ptarl_core.tables.cells.numbers import Numbers, blank_out, parse_bare, parse_numbers
from ptarl_core.tables.cells.text import holds, matching, trim
from ptarl_core.tables.profiling.tally import MAX_STRAYS, ParseTally, total
from ptarl_core.tables.schema import DATE_ORDERS, POSIX_CENTURY_START, CellOptions, DecimalMark
from ptarl_core.tables.table import Floats, Indices

_PROBE = 64
_FIRST_BASIC_DATE = 19000101


class Evidence:
    """A way of reading that falls behind is dropped."""

    def __init__(self, decimals: list[DecimalMark], given: CellOptions) -> None:
        self.numbers = {mark: ParseTally() for mark in decimals}
        self.dates = {way: ParseTally() for way in DATE_ORDERS if given.date_order in (None, way)}
        self.durations: ParseTally | None = ParseTally()
        """It `mattered` if any cell can be nothing else."""
        self.marker_counts: Counter[str] = Counter()
        self.n_empty = 0
        self.n_seen = 0
        self._given = given.missing_values or []
        self._century_start = given.century_start or POSIX_CENTURY_START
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
            self.n_empty += total(np.flatnonzero(np.isnan(bare)), counts)
        self._observe_numbers(cells, counts, bare)
        if prune and bare is not None and (np.abs(bare) < _FIRST_BASIC_DATE).any():
            self.dates = {order: tally for order, tally in self.dates.items() if tally.n_read}
            self.durations = self.durations if self.durations and self.durations.n_read else None
        self._observe_dates(cells, counts)
        self._observe_durations(cells, counts)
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

    def _observe_dates(self, cells: pa.Array, counts: Indices | None) -> None:
        dates = None
        for order, tally in self.dates.items():
            dates = dates or parse_dates(cells, order, self._century_start)
            tally.record_dates(cells, counts, dates)
            is_unread = np.isnan(dates.values).sum() > cells.null_count and holds(cells, "-/.")
            if dates.used_order or dates.is_short.any() or is_unread:
                dates = None  # another order may read them otherwise

    def _observe_durations(self, cells: pa.Array, counts: Indices | None) -> None:
        if (tally := self.durations) is None:
            return
        values = np.full(len(cells), np.nan)
        if holds(cells, "0123456789") and holds(cells, ":wdhmsWDHMS"):
            values = parse_durations(cells, "h:mm")
        tally.record(cells, counts, values)
        if not tally.mattered and not np.isnan(values).all():
            tally.mattered = not matching(cells.filter(~np.isnan(values)), DOUBTFUL).all()

    def _without_missing(self, cells: pa.Array, counts: Indices | None) -> pa.Array:
        missing = marks_missing(cells, self._given)
        if not pc.any(missing).as_py():
            return cells
        empty = np.asarray(pc.equal(cells.fill_null(""), ""))
        marked = np.flatnonzero(np.asarray(missing) & ~empty)
        self.n_empty += total(np.flatnonzero(empty), counts)
        markers = cells.take(marked).dictionary_encode()
        sizes = np.bincount(markers.indices, None if counts is None else counts[marked])
        for marker, size in zip(markers.dictionary.to_pylist(), sizes, strict=True):
            self.marker_counts[marker] += int(size)
        return pc.if_else(missing, None, cells)

    def _prune(self) -> None:
        ways = (*self.numbers.values(), *self.dates.values(), *filter(None, [self.durations]))
        fewest = min((tally.n_failed for tally in ways), default=0)

        def is_alive(tally: ParseTally) -> bool:
            if tally.n_failed == 0 or len(tally.strays) <= MAX_STRAYS:
                return True
            return tally.n_failed == fewest and tally.n_read > tally.n_failed

        self.numbers = {mark: c for mark, c in self.numbers.items() if is_alive(c)}
        self.dates = {order: c for order, c in self.dates.items() if is_alive(c)}
        if self.dates.get("ymd") and any(map(self.dates["ymd"].is_wider_than, self.dates.values())):
            del self.dates["ymd"]
        if self.durations and not is_alive(self.durations):
            self.durations = None
        if any(c.n_read and not c.n_failed for c in self.numbers.values()):
            # 20240131 may be a date, but only where every number is one.
            self.dates = {order: c for order, c in self.dates.items() if not c.n_failed}
            if self.durations and not self.durations.n_read:
                self.durations = None
