"""Finds the split of some rows that a person can read and that best tells their targets apart."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from ptarl_core.insight.cuts import MAX_CUTS, round_cuts
from ptarl_core.model.reference import SEVERAL_ROWS
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoded, Encoder
from ptarl_core.preprocessing.features import OTHER
from ptarl_core.tables.table import Floats, Indices, Table

Mask = NDArray[np.bool_]

_N_BINS = MAX_CUTS + 1
_MOST_NAMED = 5  # categories in a condition
_NEARLY = 0.97  # of the best gain, at which a rounder or shorter split wins
_REDUNDANT = 0.01  # the share by which a rule's rows may grow without a condition


class Found(NamedTuple):
    split: Split
    gain: float
    """The fall in the targets' sum of squares."""


def meets(rule: list[Split], rows: Encoded) -> Mask:
    met = np.ones(len(rows), bool)
    for split in rule:
        if split.codes is None:
            passed = rows.numbers[:, split.feature] > np.float32(split.threshold)
        else:
            passed = np.isin(rows.categories[:, split.feature - rows.numbers.shape[1]], split.codes)
        met &= passed != split.negated
    return met


def simplified(rule: list[Split], rows: Encoded) -> list[Split]:
    """Without the conditions that the others all but imply."""
    most = meets(rule, rows).sum() * (1 + _REDUNDANT)
    for split in list(rule):
        if meets(rest := [other for other in rule if other is not split], rows).sum() <= most:
            rule = rest
    return rule


class Splitter:
    """Splits test a network's own inputs, in which a missing number stands at the median."""

    def __init__(self, table: Table, encoder: Encoder, rows: Indices) -> None:
        self.encoded = encoded = encoder.encode(table, rows)
        self._n_numbers = len(encoder.numbers)
        self._cuts: list[tuple[Floats, Floats, Floats]] = []
        bins = []
        for feature, knots, cells, values in zip(
            encoder.numbers,
            encoder.knots,
            encoded.numbers.T,
            encoder.unscaled(table, rows),
            strict=True,
        ):
            known = values[~np.isnan(values)]
            resolution = (
                table.column(feature.column).resolution if feature.part == "value" else None
            )
            cuts, ranks = round_cuts(known if len(known) else np.zeros(1), resolution)
            # A hair above, so that the cut itself is not above it by another runtime's rounding.
            thresholds = (np.interp(cuts, *knots) + 1e-6).astype(np.float32)
            self._cuts.append((cuts, thresholds.astype(np.float64), ranks))
            bins.append(np.searchsorted(thresholds, cells))
        for codes in encoded.categories.T:  # a rule names no category that is one person's own
            is_named = (codes < _N_BINS) & (np.bincount(codes)[codes] >= SEVERAL_ROWS)
            bins.append(np.where(is_named, codes, OTHER))
        self.n_features = len(bins)
        self._bins = (np.stack(bins, axis=1) + np.arange(len(bins)) * _N_BINS).astype(np.int32)

    def best(self, rows: Indices, targets: Floats, fewest: int) -> Found | None:
        return next(iter(self.ranked(rows, targets, fewest, 1)), None)

    def ranked(
        self, rows: Indices, targets: Floats, fewest: int, most: int, owners: Indices | None = None
    ) -> list[Found]:
        """The best split of each of the `most` best features. Each side has `fewest` rows or more.

        `targets` is (len(rows), n_targets). One that is a feature, by `owners`, counts only for the
        splits of other features.
        """
        n_rows, n = len(rows), self._n_numbers

        def gains(sizes: Floats, sums: Floats) -> Floats:
            fits = (sizes >= fewest) & (n_rows - sizes >= fewest)
            spread = np.where(fits, sizes * (n_rows - sizes), np.inf)
            return np.square(sums).sum(axis=-1) * n_rows / spread

        cells = self._bins[rows].ravel()
        members = csc_array(
            (np.ones(len(cells)), cells, np.arange(n_rows + 1) * self.n_features),
            (self.n_features * _N_BINS, n_rows),
        )
        totals = members @ np.column_stack([np.ones(n_rows), targets - targets.mean(axis=0)])
        totals = totals.reshape(self.n_features, _N_BINS, -1)
        sizes, sums = totals[..., 0], totals[..., 1:]
        if owners is not None:
            sums[owners[owners >= 0], :, owners >= 0] = 0
        of_numbers = gains(sizes[:n].cumsum(axis=1), sums[:n].cumsum(axis=1))
        peaks = of_numbers.max(axis=1)
        likeliest = np.argsort(-peaks, kind="stable")[:most].tolist()
        found = [self._roundest(i, of_numbers[i]) for i in likeliest if peaks[i] > 0]
        for feature in range(n, self.n_features):
            if len(sets := _category_sets(sizes[feature], sums[feature])):
                of_sets = gains(sets @ sizes[feature], sets @ sums[feature])
                near = np.flatnonzero(of_sets >= _NEARLY * of_sets.max())
                chosen = near[np.lexsort([-of_sets[near], sets[near].sum(axis=1)])[0]]
                split = Split(feature=feature, codes=np.flatnonzero(sets[chosen]).tolist())
                found.append(Found(split, of_sets[chosen]))
        return sorted((x for x in found if x.gain > 0), key=lambda x: -x.gain)[:most]

    def halves(self, rows: Indices) -> Mask:
        """(len(rows), n_features): each feature's upper half, or its commonest category."""
        bins = self._bins[rows]
        numbers, categories = bins[:, : self._n_numbers], bins[:, self._n_numbers :]
        commonest = [np.bincount(codes).argmax() for codes in categories.T]
        return np.hstack([numbers > numbers.mean(axis=0), categories == np.array(commonest)])

    def _roundest(self, feature: int, gains: Floats) -> Found:
        cuts, thresholds, ranks = self._cuts[feature]
        near = np.flatnonzero(gains >= _NEARLY * gains.max())
        chosen = near[np.lexsort([-gains[near], ranks[near]])[0]]
        split = Split(feature=feature, cut=cuts[chosen], threshold=thresholds[chosen])
        return Found(split, gains[chosen])


def _category_sets(sizes: Floats, sums: Floats) -> Floats:
    """Rows of indicators: each category alone, and the first few in order of their targets."""
    codes = np.flatnonzero(sizes >= max(1, sizes.sum() / 200))
    codes = codes[codes != OTHER]  # which no condition can name
    if not len(codes):
        return np.empty((0, _N_BINS))
    means = sums[codes] / sizes[codes, None]
    axis = np.linalg.svd(means * np.sqrt(sizes[codes, None]), full_matrices=False)[2][0]
    alone = np.eye(_N_BINS)[codes[np.argsort(means @ axis, kind="stable")]]
    return np.vstack([alone, *(end[:_MOST_NAMED].cumsum(axis=0) for end in (alone, alone[::-1]))])
