"""Round numbers and dates at which a column may be cut, or by which it may be shown."""

from collections.abc import Iterator

import numpy as np

from ptarl_core.preprocessing.features import SECONDS_A_DAY
from ptarl_core.tables.schema import Column
from ptarl_core.tables.table import Floats

MAX_CUTS = 100

_N_DIGITS = 16
_FEWEST_STEPS = 10
_SECONDS = {
    "Y": 365 * SECONDS_A_DAY,
    "M": 30 * SECONDS_A_DAY,
    "D": SECONDS_A_DAY,
    "h": 3600,
    "m": 60,
}


def round_cuts(values: Floats, resolution: str | None) -> tuple[Floats, Floats]:
    """The roundest cut in each hundredth of the values, and for each its rank: 0 is the roundest.

    `resolution` is that of a datetime, which is cut at the end of a year, month, day or hour.
    """
    edges = np.unique(np.quantile(values, np.linspace(0, 1, MAX_CUTS + 1), method="lower"))
    low, high = edges[:-1], edges[1:]
    cuts, ranks = low.copy(), np.full(len(low), np.inf)
    if len(low):
        ladder = _moments(low, resolution) if resolution else _numbers(low, np.abs(edges).max())
        for rank, candidates in enumerate(ladder):
            fits = np.isinf(ranks) & (low <= candidates) & (candidates < high)
            cuts[fits], ranks[fits] = candidates[fits], rank
    return cuts + 0.0, ranks  # which has no -0


def rounded(values: Floats, spread: float, column: Column | None = None) -> Floats:
    """To the second digit of `spread`, or a value's own if that is finer; dates by the calendar."""
    if column and column.type == "datetime":
        unit = next((u for u, size in _SECONDS.items() if spread >= _FEWEST_STEPS * size), "s")
        starts = values.astype(np.int64).astype("datetime64[s]").astype(f"datetime64[{unit}]")
        if column.resolution == "date":
            starts = starts.astype("datetime64[D]")
        return starts.astype("datetime64[s]").astype(np.int64).astype(np.float64)
    sizes = np.abs(values).clip(max=spread or np.inf)
    digits = 1 - np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.int64)
    digits = digits.clip(max=0) if column and column.integer else digits
    return np.array(list(map(round, values.tolist(), digits.tolist())), np.float64) + 0.0


def _numbers(low: Floats, largest: float) -> Iterator[Floats]:
    """The next multiple of 100, of 50, of 10, of 5 and so on."""
    first = int(np.clip(np.ceil(np.log10(largest)), -280, 280))
    for power in range(first, first - _N_DIGITS, -1):
        for factor in (10, 5):
            if power > 0:
                yield np.ceil(low / (step := factor * 10.0 ** (power - 1))) * step
            else:  # 3 / 10 is 0.3, which 3 * 0.1 is not
                scale = 10.0 ** (1 - power)
                yield np.ceil((low * scale / factor).round(9)) * factor / scale


def _moments(low: Floats, resolution: str) -> Iterator[Floats]:
    last = SECONDS_A_DAY if resolution == "date" else 1
    moments = low.astype(np.int64).astype("datetime64[s]")
    for unit in ("Y", "M", "D", "h", "m"):
        starts = moments.astype(f"datetime64[{unit}]") + 1
        yield starts.astype("datetime64[s]").astype(np.int64).astype(np.float64) - last
