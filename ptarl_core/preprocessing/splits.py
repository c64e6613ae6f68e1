"""Ways to part rows into training, validation and test. Each gives a part's number per row."""

import heapq
from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.errors import ConfigError, counted, listing, quote
from ptarl_core.tables.table import Categories, Floats, Indices, Values, is_missing

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
_DEALT = [TRAIN, VALIDATION, TRAIN, TEST, TRAIN]
_CUTS_IN_TIME = (0.55, 0.7, 0.85)
_LARGE_BLOCK = 0.05  # of the rows


class DataSplit(Record):
    """How rows were held out to score a model."""

    by: Literal["random", "time", "group", "column"]
    column: str | None
    reason: str


def random_split(n_rows: int, classes: Indices | None, seed: int) -> Indices:
    """6:2:2, dealt class by class. The first row of each class goes to training."""
    strata = np.zeros(n_rows, np.int64) if classes is None else classes
    order = np.random.default_rng(seed).permutation(n_rows)
    order = order[np.argsort(strata[order], kind="stable")]
    dealt = np.resize(_DEALT, n_rows)
    starts = np.flatnonzero(np.diff(strata[order], prepend=-1))
    for start, end in zip(starts, [*starts[1:], n_rows], strict=True):
        if TRAIN not in dealt[start:end]:
            dealt[start] = TRAIN
    parts = np.empty(n_rows, np.int64)
    parts[order] = dealt
    return parts


def stated_split(name: str, values: Values) -> Indices:
    expected = f"The split column {quote(name)} must hold train, validation or test in every row"
    if not isinstance(values, Categories):
        raise ConfigError(f"{expected}, but it holds numbers or dates.")
    used = [values.labels[code] for code in np.flatnonzero(values.counts())]
    if wrong := [label for label in used if label.lower() not in PARTS]:
        raise ConfigError(f"{expected}, but it holds {listing(wrong)}.")
    _refuse_missing(name, values)
    numbers = {part: number for number, part in enumerate(PARTS)}
    return np.array([numbers.get(label.lower(), -1) for label in values.labels])[values.codes]


def with_unlogged_parts(values: Values, seed: int) -> Values:
    """A monitor's rows have no part stated, and are dealt 6:2:2."""
    if not isinstance(values, Categories):
        return values
    codes, lacking = values.codes.copy(), is_missing(values)
    codes[lacking] = len(values.labels) + np.random.default_rng(seed).permutation(
        np.resize(_DEALT, lacking.sum())
    )
    return Categories(codes, [*values.labels, *PARTS])


def with_unlogged_times(values: Values) -> Values:
    """A monitor's rows that came with no time follow all others, in their order."""
    if isinstance(values, Categories):
        return values
    known = np.append(values[~np.isnan(values)], [0.0] * bool(np.isnan(values).all()))
    later = known.max() + np.isnan(values).cumsum() * (np.ptp(known) / len(known) or 1)
    return np.where(np.isnan(values), later, values)


def times_of(name: str, values: Values, *, may_lack: bool) -> Floats:
    """A row with no time counts as the oldest."""
    if isinstance(values, Categories):
        raise ConfigError(
            f"The time column {quote(name)} must hold dates or numbers. "
            "Set its type in `column_types`, or choose another column."
        )
    if not may_lack:
        _refuse_missing(name, values)
    return np.where(np.isnan(values), np.nanmin(values), values)


def periods_of(name: str, times: Floats) -> Indices:
    """0 for the oldest 55% of the rows, then 1, 2 and 3 for each 15%. No moment is divided."""
    _, moment, sizes = np.unique(times, return_inverse=True, return_counts=True)
    _require_three(name, len(sizes))
    first, middle, last = np.searchsorted((sizes.cumsum() - sizes / 2) / len(times), _CUTS_IN_TIME)
    first = min(max(first, 1), len(sizes) - 2)
    last = min(max(last, first + 1), len(sizes) - 1)
    middle = min(max(middle, first + 1), last)
    return np.searchsorted([first, middle, last], moment, "right")


def groups_of(name: str, values: Values, *, may_lack: bool) -> Indices:
    """A number for each row's group. A row with none is a group of its own."""
    if not may_lack:
        _refuse_missing(name, values)
    keys = values.codes if isinstance(values, Categories) else values
    groups = np.unique(keys, return_inverse=True)[1]
    _require_three(name, groups.max() + max(is_missing(values).sum(), 1))
    return np.where(is_missing(values), len(groups) + np.arange(len(groups)), groups)


def block_split(y: np.ndarray, blocks: Indices, seed: int, *, has_classes: bool) -> Indices:
    """About 6:2:2 by rows, with all the rows of a block in one part."""
    hands = deal(np.arange(len(y)), 5, y, blocks, seed)
    parts = np.full(len(y), TRAIN)
    parts[hands[-2]], parts[hands[-1]] = VALIDATION, TEST
    for label in np.setdiff1d(y, y[parts == TRAIN]) if has_classes else []:
        parts[blocks == blocks[(y == label).argmax()]] = TRAIN
    return parts


def deal(
    rows: Indices, n_hands: int, y: np.ndarray, blocks: Indices | None, seed: int
) -> list[Indices]:
    """Parts `rows` evenly by their targets. Blocks stay whole, and few make fewer parts."""
    rng = np.random.default_rng(seed)
    if blocks is None:
        order = rng.permutation(rows)
        order = order[np.argsort(y[order], kind="stable")]
        return [np.sort(order[hand::n_hands]) for hand in range(min(n_hands, len(rows)))]
    _, block, sizes = np.unique(blocks[rows], return_inverse=True, return_counts=True)
    # By their mean target, but at random among near neighbours; and the large ones first.
    means = np.bincount(block, y[rows] / (np.abs(y[rows]).max() or 1)) / sizes
    ranks = np.argsort(np.lexsort([rng.random(len(sizes)), means]))
    large = sizes * (sizes > _LARGE_BLOCK * len(rows))
    hand_of, hands = np.empty(len(sizes), np.int64), [(0, hand) for hand in range(n_hands)]
    for next_block in np.lexsort([rng.random(len(sizes)), ranks // n_hands, -large]).tolist():
        n_held, hand_of[next_block] = hands[0]
        heapq.heapreplace(hands, (n_held + int(sizes[next_block]), hands[0][1]))
    return [rows[hand_of[block] == hand] for hand in range(min(n_hands, len(sizes)))]


def _require_three(name: str, n_distinct: int) -> None:
    if n_distinct < len(PARTS):
        raise ConfigError(
            f"Column {quote(name)} has {n_distinct} distinct values, and splitting by it needs 3."
        )


def _refuse_missing(name: str, values: Values) -> None:
    if n_missing := int(is_missing(values).sum()):
        raise ConfigError(
            f"Column {quote(name)} decides the split, but is missing in "
            f"{counted(n_missing, 'row')}. Fill it in, or split another way."
        )
