"""Which rows of a later table are an earlier one's again, by their hashes.

Where few different rows are possible, new rows equal old ones by chance, and are new all the same.
"""

from collections.abc import Iterable

import numpy as np

from ptarl_core.tables.duplicates import Hashes
from ptarl_core.tables.table import Categories, Indices, Values

SAMPLE_ROWS = 2_000
_FEWEST_REPEATS = 10  # that show a table's rows to repeat by chance
_RARE, _MOST_COPIES = 0.05, 4
_FEW = 0.025
_RUN_ROWS = 20
_N_DEALS, _LEAST_Z = 50, 3.5


def twin_chance(columns: Iterable[Values]) -> float:
    """That two rows are equal, if their columns are independent. Judged by the first rows."""
    cells = [(x.codes if isinstance(x, Categories) else x)[:SAMPLE_ROWS] for x in columns]
    rows, chance = np.array(cells, np.float64), 1.0
    rows[np.isnan(rows)] = np.inf
    if len(rows) > 1 and _MOST_COPIES * (once := np.unique(rows, axis=1)).size >= rows.size:
        rows = once  # a few copies would make any column seem to repeat
    for column in rows:
        sizes = np.unique(column, return_counts=True)[1]
        chance *= int(sizes @ (sizes - 1)) / max(len(column) * (len(column) - 1), 1)
    return chance


def twins_are_copies(earlier: Hashes, later: Hashes, chance: float) -> bool:
    is_unlikely = chance * len(earlier) * len(later) < _RARE
    return is_unlikely or _n_repeats(earlier) + _n_repeats(later) < _FEWEST_REPEATS


def twins_are_few(earlier: Hashes, later: Hashes) -> bool:
    """Hardly any, and no more between the tables than there are within them."""
    n, m = len(earlier), len(later)
    expected = (_n_repeats(earlier) + _n_repeats(later)) * 2 * n * m / (n * n + m * m)
    return bool(np.isin(later, earlier).sum() <= min(_FEW * m, expected + 3 * expected**0.5))


def _n_repeats(hashes: Hashes) -> int:
    return len(hashes) - len(np.unique(hashes))


def paired(earlier: Hashes, later: Hashes) -> Indices:
    """For each later row, the place of an equal earlier one that no other has taken, or -1."""
    old, new = (np.argsort(hashes, kind="stable") for hashes in (earlier, later))
    known, asked = earlier[old], later[new]
    wanted = known.searchsorted(asked) + np.arange(len(asked)) - asked.searchsorted(asked)
    is_found, places = wanted < known.searchsorted(asked, "right"), np.full(len(later), -1)
    places[new[is_found]] = old[wanted[is_found]]
    return places


def shared_run(earlier: Hashes, later: Hashes) -> Indices | None:
    """The same, if one table starts inside the other, and they agree until either ends."""
    for one, other, sign in ((earlier, later, 1), (later, earlier, -1)):
        at = one.tobytes().find(other[:_RUN_ROWS].tobytes())
        if at >= 0 and len(other) >= _RUN_ROWS:
            places = np.arange(len(later)) + sign * (at // one.itemsize)
            is_inside = (places >= 0) & (places < len(earlier))
            if np.array_equal(earlier[places[is_inside]], later[is_inside]):
                return np.where(is_inside, places, -1)
    return None


def share_rows(earlier: Hashes, later: Hashes) -> bool:
    """Whether more of their rows pair up than would if all were dealt to the two at random."""
    sizes = np.unique(np.concatenate([earlier, later]), return_counts=True)[1]
    twins = sizes[sizes > 1]
    kinds = np.append(twins, (sizes == 1).sum())
    rng, n_pairs = np.random.default_rng(0), []
    for _ in range(_N_DEALS):
        dealt = rng.multivariate_hypergeometric(kinds, len(later))[:-1]
        n_pairs.append(np.minimum(dealt, twins - dealt).sum())
    return bool((paired(earlier, later) >= 0).sum() > np.mean(n_pairs) + _LEAST_Z * np.std(n_pairs))
