"""How one way of reading a column has fared so far."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ptarl_core.tables.cells.dates import Dates, years_of
from ptarl_core.tables.cells.numbers import Numbers
from ptarl_core.tables.cells.text import holds, matching
from ptarl_core.tables.profiling.far_values import Extremes
from ptarl_core.tables.schema import DecimalMark
from ptarl_core.tables.table import Floats, Indices

MAX_STRAYS = 10
LONGEST_EXACT = 1e15  # a float keeps fifteen digits
YEAR_S = 366 * 86_400
_MAX_UNITS = 20
_PADDED = r"^(0\d+|\+\d{10,})$"  # or a telephone number


@dataclass
class ParseTally:
    n_read: int = 0
    n_failed: int = 0
    strays: dict[str, None] = field(default_factory=dict)
    """The cells that failed, up to one more than MAX_STRAYS of them."""
    low: float = np.inf
    high: float = -np.inf
    mattered: bool = False
    """Whether this way, rather than its rivals, decided any value."""
    is_whole: bool = True
    """Numbers: all written as integers. Dates: all at midnight."""
    n_codes: int = 0
    """Numbers too long to keep their digits."""
    is_padded: bool = False
    units: set[str] = field(default_factory=set)
    n_times: int = 0
    short_years: set[int] = field(default_factory=set)
    """The years that were written with two digits, from 0 to 99."""
    edges: set[str] = field(default_factory=set)
    """Dates among which are the first and the last, whichever century those years are in."""
    offsets: set[float | None] = field(default_factory=set)
    """Of the times, from UTC. None for those that have none."""
    extremes: Extremes = field(default_factory=Extremes)

    def is_wider_than(self, other: "ParseTally") -> bool:
        """Of dates. Taken for years, days scatter over three decades."""
        is_rival = other.n_read and other.n_failed <= self.n_failed
        return bool(is_rival) and self.high - self.low > 3 * max(other.high - other.low, YEAR_S)

    def record(self, cells: pa.Array, counts: Indices | None, values: Floats) -> None:
        unread = np.isnan(values)
        n_unread = int(unread.sum())
        if n_unread > cells.null_count:
            failed = np.flatnonzero(unread & np.asarray(cells.is_valid()))
            self.n_failed += total(failed, counts)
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
        self.extremes.add(values, counts)
        self.mattered |= numbers.grouped
        if numbers.units is not None and len(self.units) < _MAX_UNITS:
            self.units |= set(numbers.units.filter(~np.isnan(values)).unique().to_pylist())
        elif not np.isnan(values).all():
            self.units.add("")
        if not self.is_whole:
            return
        read = cells.filter(~np.isnan(values)) if self.n_failed else cells
        self.is_whole = not (
            holds(read, decimal) or (holds(read, "eE") and matching(read, r"\d[eE][+-]?\d").any())
        )
        if self.is_whole:
            self.n_codes += total(np.flatnonzero(np.abs(values) >= LONGEST_EXACT), counts)
            signed = read.filter(pc.or_(pc.starts_with(read, "0"), pc.starts_with(read, "+")))
            self.is_padded |= bool(len(signed) and matching(signed, _PADDED).any())

    def record_dates(self, cells: pa.Array, counts: Indices | None, dates: Dates) -> None:
        values, is_read = dates.values, ~np.isnan(dates.values)
        self.record(cells, counts, values)
        self.mattered |= dates.used_order
        if not is_read.any():
            return
        self.is_whole &= not np.nansum(values % 86_400)
        self.offsets |= {x if x == x else None for x in pc.unique(dates.offsets[is_read]).tolist()}
        self.n_times += total(np.flatnonzero(dates.is_time & is_read), counts)
        short = np.flatnonzero(dates.is_short & is_read)
        short = short[np.argsort(values[short])]
        years, firsts = np.unique(years_of(values[short]), return_index=True)
        self.short_years.update((years % 100).tolist())
        edges = [*short[firsts], *short[firsts - 1]]
        if len(full := np.flatnonzero(~dates.is_short & is_read)):
            edges += [full[values[full].argmin()], full[values[full].argmax()]]
        self.edges.update(cells.take(np.array(edges)).to_pylist())


def total(positions: Indices, counts: Indices | None) -> int:
    return len(positions) if counts is None else int(counts[positions].sum())
