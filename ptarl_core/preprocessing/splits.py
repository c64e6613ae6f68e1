"""Ways to part rows into training, validation and test. Each gives a part's number per row."""

import numpy as np

from ptarl_core.errors import ConfigError, listing, quote
from ptarl_core.tables.table import Categories, Indices, Values, is_missing

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
_ENDS = (0.6, 0.8)


def random_split(n_rows: int, classes: Indices | None, seed: int) -> Indices:
    """6:2:2, dealt class by class. The first row of each class goes to training."""
    strata = np.zeros(n_rows, np.int64) if classes is None else classes
    order = np.random.default_rng(seed).permutation(n_rows)
    order = order[np.argsort(strata[order], kind="stable")]
    dealt = np.resize([TRAIN, VALIDATION, TRAIN, TEST, TRAIN], n_rows)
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


def time_split(name: str, values: Values) -> Indices:
    """The oldest 60% train and the newest 20% test. Rows of one moment stay together."""
    if isinstance(values, Categories):
        raise ConfigError(
            f"The time column {quote(name)} must hold dates or numbers. "
            "Set its type in `column_types`, or choose another column."
        )
    _refuse_missing(name, values)
    _, moment, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return _cut(name, sizes)[moment]


def group_split(name: str, values: Values, seed: int) -> Indices:
    """About 6:2:2 by rows, with all the rows of a group in one part."""
    _refuse_missing(name, values)
    keys = values.codes if isinstance(values, Categories) else values
    _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    parts = np.empty(len(sizes), np.int64)
    parts[order] = _cut(name, sizes[order])
    return parts[group]


def _cut(name: str, sizes: Indices) -> Indices:
    """Parts for blocks of rows that are taken in order and never divided."""
    if len(sizes) < len(PARTS):
        raise ConfigError(
            f"Column {quote(name)} has {len(sizes)} distinct values, and splitting by it needs 3."
        )
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    train_end, validation_end = np.searchsorted(middles, _ENDS)
    train_end = min(max(train_end, 1), len(sizes) - 2)
    validation_end = min(max(validation_end, train_end + 1), len(sizes) - 1)
    return np.searchsorted([train_end, validation_end], np.arange(len(sizes)), "right")


def _refuse_missing(name: str, values: Values) -> None:
    if n_missing := int(is_missing(values).sum()):
        raise ConfigError(
            f"Column {quote(name)} decides the split, but is missing in {n_missing} rows. "
            "Fill it in, or split another way."
        )


def deal(
    rows: Indices, n_hands: int, y: np.ndarray, groups: Values | None, seed: int
) -> list[Indices]:
    """Parts `rows` evenly by their targets, or by whole groups. Few groups make fewer parts."""
    rng = np.random.default_rng(seed)
    if groups is None:
        order = rng.permutation(rows)
        order = order[np.argsort(y[order], kind="stable")]
        hands = [np.sort(order[hand::n_hands]) for hand in range(n_hands)]
    else:
        keys = (groups.codes if isinstance(groups, Categories) else groups)[rows]
        _, group, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        order = rng.permutation(len(sizes))
        hand_of = np.empty(len(sizes), np.int64)
        hand_of[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) * n_hands // len(rows)
        hands = [rows[hand_of[group] == hand] for hand in range(n_hands)]
    return [hand for hand in hands if len(hand)]
