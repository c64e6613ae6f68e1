"""Finds the numbers that stand for no value, such as -200 or 9999: odd, and far from all others."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

import numpy as np

from ptarl_core.errors import counted, listing
from ptarl_core.tables.table import Floats, Indices

_ODD = re.compile(
    r"-?(99+(\.9+)?|9+[78]|777+|888+|3276[78]|214748364[78])|65535"
    r"|-(1|9(\.9+)?|[1-9]00+|(?P<digit>\d)(?P=digit){2,})"
)
_FEWEST_ROWS = 20
_FEW_VALUES = 10


@dataclass
class Extremes:
    """A column's odd numbers at either end, and the range of the others."""

    odd: Counter[float] = field(default_factory=Counter)
    low: float = np.inf
    high: float = -np.inf
    n_rows: int = 0

    def add(self, values: Floats, counts: Indices | None = None) -> None:
        """`values` may have NaN. `counts` says how many rows each stands for; None is one each."""

        def n_rows(chosen: np.ndarray) -> int:
            return int(np.count_nonzero(chosen) if counts is None else counts[chosen].sum())

        self.n_rows += n_rows(~np.isnan(values))
        while True:
            low, high = (float(f.reduce(values, initial=np.nan)) for f in (np.fmin, np.fmax))
            if not (odd := {end for end in (low, high) if _ODD.fullmatch(spelled(end))}):
                break
            self.odd.update({end: n_rows(values == end) for end in odd})
            values = np.where(np.isin(values, list(odd)), np.nan, values)
        self.low, self.high = min(self.low, low), max(self.high, high)

    def far(self) -> list[float]:
        """On each side, those from the first wide gap on."""
        if self.low >= self.high or self.n_rows < _FEWEST_ROWS:
            return []
        above = sorted(x for x in self.odd if x > self.high)
        below = sorted((x for x in self.odd if x < self.low), reverse=True)
        high, low = self.high, self.low
        while above and not self._is_far(above[0], high, low):
            high = above.pop(0)
        while below and not self._is_far(below[0], low, high):
            low = below.pop(0)
        return below + above

    def markers(self, values: Floats, shared: Set[float]) -> list[float]:
        """`values` are some of the column's. `shared` are far in several columns of its table."""
        if not (far := self.far()):
            return []
        others = np.setdiff1d(values[~np.isnan(values)], far)
        sample = others[:: len(others) // 100 + 1]
        are_prices = 2 * sum(spelled(x).endswith("9") for x in sample) >= len(sample)
        is_few = len(others) <= _FEW_VALUES

        def is_marker(x: float) -> bool:
            if x > 0 and (are_prices or (is_few and x < 10 * self.high)):
                return False
            is_common_code = self.odd[x] > (0.1 if is_few else 0.3) * self.n_rows
            return _has_nines(x) or x in shared or not is_common_code

        return sorted(filter(is_marker, far))

    def ends(self, markers: Iterable[float]) -> tuple[float, float]:
        """Of all but those."""
        kept = self.odd.keys() - {*markers}
        return min([self.low, *kept]), max([self.high, *kept])

    def _is_far(self, x: float, nearest: float, furthest: float) -> bool:
        gap, spread = abs(x - nearest), abs(nearest - furthest)
        is_lone = self.odd[x] == 1
        if gap < 9 or (is_lone and not _has_nines(x)) or (x > 0) != (x > nearest):
            return False
        if x < 0 <= nearest:  # no other value has its sign
            return _has_nines(x) or gap > spread / (10 if x <= -99 else 1)
        # A long tail leaves wide gaps too, but does not pile its rows on one value.
        ratio = 10 if self.odd[x] < 3 else 3
        return abs(x) > ratio * abs(nearest) and gap > spread


def shared_by(columns: Iterable[Extremes]) -> frozenset[float]:
    counts = Counter(x for extremes in columns for x in extremes.far())
    return frozenset(x for x, n_columns in counts.items() if n_columns > 1)


def spelled(number: float) -> str:
    return f"{number:.15g}"


def told(markers: list[float], extremes: Extremes) -> str:
    rows = counted(sum(extremes.odd[x] for x in markers), "row")
    return (
        f"has {listing(map(spelled, markers))} in {rows}, "
        "far from its other values, which is read as missing."
    )


def _has_nines(number: float) -> bool:
    return "999" in spelled(number).replace(".", "")
