"""Finds the split of some rows that a person can read and that best tells their targets apart."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ptarl_core.insight.cuts import MAX_CUTS, round_cuts
from ptarl_core.model.rule_text import MOST_NAMED
from ptarl_core.model.segments import Mask, meets
from ptarl_core.networks.segments import Split
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import FIRST_CATEGORY, OTHER
from ptarl_core.tables.table import Floats, Indices, Table

__all__ = ["Found", "Mask", "Splitter", "meets"]

_N_BINS = MAX_CUTS + 2  # the last is for a missing number
_NEARLY = 0.97  # of the best gain, at which a rounder or shorter split wins
_NEVER = 1e30
_BY_CHANCE = 2 / np.pi  # of the scatter of a noise's means, what its best halving explains


class Found(NamedTuple):
    split: Split
    gain: float
    """The fall in the targets' sum of squares."""


class Splitter:
    def __init__(self, table: Table, encoder: Encoder, rows: Indices) -> None:
        self.encoded = encoded = encoder.encode(table, rows)
        self._encoder, self._n_numbers = encoder, len(encoder.numbers)
        self._flags = {x.column: i for i, x in enumerate(encoder.numbers) if x.part == "is_missing"}
        self._cuts: list[tuple[Floats, Floats]] = []
        bins = []
        for feature, values in zip(encoder.numbers, encoder.unscaled(table, rows), strict=True):
            known = values[~np.isnan(values)]
            resolution = (
                table.column(feature.column).resolution if feature.part == "value" else None
            )
            self._cuts.append(cuts := round_cuts(known if len(known) else np.zeros(1), resolution))
            bins.append(np.where(np.isnan(values), _N_BINS - 1, np.searchsorted(cuts[0], values)))
        for category, codes in zip(encoder.categories, encoded.categories.T, strict=True):
            # A rule names no category that is one person's own.
            bins.append(np.where(codes < FIRST_CATEGORY + category.n_common, codes, OTHER))
        self.n_features = len(bins)
        self._starts = np.cumsum([0, *[_N_BINS] * self._n_numbers, *encoder.cardinalities])
        self._bins = (np.stack(bins, axis=1) + self._starts[:-1]).astype(np.int32)

    def best(self, rows: Indices, targets: Floats, fewest: int) -> Found | None:
        return next(iter(self.ranked(rows, targets, fewest, 1)), None)

    def ranked(
        self,
        rows: Indices,
        targets: Floats,
        fewest: int,
        most: int,
        owners: Indices | None = None,
        *,
        is_broad: bool = False,
    ) -> list[Found]:
        """The best split of each of the `most` best features. Each side has `fewest` rows or more.

        `targets` is (len(rows), n_targets). One that is a feature, by `owners`, counts only for the
        splits of other features. With `is_broad`, a side gains nothing by being small.
        """
        n_rows, n, centred = len(rows), self._n_numbers, targets - targets.mean(axis=0)

        def gains(totals: Floats) -> Floats:
            sizes, sums = totals[..., 0], totals[..., 1:]
            fits = (sizes >= fewest) & (n_rows - sizes >= fewest)
            spread = np.where(fits, n_rows**2 / 4 if is_broad else sizes * (n_rows - sizes), np.inf)
            return np.square(sums).sum(axis=-1) * n_rows / spread

        cells = self._bins[rows].ravel()
        members = csc_array(
            (np.ones(len(cells)), cells, np.arange(n_rows + 1) * self.n_features),
            (self._starts[-1], n_rows),
        )
        totals = members @ np.column_stack([np.ones(n_rows), centred])
        for target, owner in enumerate([] if owners is None else owners, 1):
            if owner >= 0:
                totals[self._starts[owner] : self._starts[owner + 1], target] = 0
        of_bins = totals[: n * _N_BINS].reshape(n, _N_BINS, totals.shape[1])
        below, missing = of_bins[:, :-1].cumsum(axis=1), of_bins[:, -1:]
        # By the side that a missing number takes: below, above; and then missing against the rest.
        of_cuts = np.stack([gains(below + missing), gains(below)], axis=2)
        of_cuts *= (below[..., :1] > 0) & (below[..., :1] < below[:, -1:, :1])
        of_gaps = gains(missing[:, 0]) * [
            x.column not in self._flags for x in self._encoder.numbers
        ]
        peaks = np.maximum(of_cuts.max(axis=(1, 2)), of_gaps)
        found = [
            Found(Split(feature=i, threshold=_NEVER, missing=True), of_gaps[i])
            if of_gaps[i] >= _NEARLY * peaks[i]
            else self._roundest(i, of_cuts[i], bool(missing[i, 0, 0]))
            for i in np.argsort(-peaks, kind="stable")[:most].tolist()
            if peaks[i] > 0
        ]
        scatter = np.square(centred).sum()
        for feature in range(n, self.n_features):
            of_codes = totals[self._starts[feature] : self._starts[feature + 1]]
            found += _best_set(feature, of_codes, gains, scatter)
        return sorted((x for x in found if x.gain > 0), key=lambda x: -x.gain)[:most]

    def halves(self, rows: Indices) -> Mask:
        """(len(rows), n_features): each feature's upper half, or its commonest category."""
        bins = self._bins[rows]
        numbers, categories = bins[:, : self._n_numbers], bins[:, self._n_numbers :]
        commonest = [np.bincount(codes).argmax() for codes in categories.T]
        return np.hstack([numbers > numbers.mean(axis=0), categories == np.array(commonest)])

    def _roundest(self, feature: int, gains: Floats, has_missing: bool) -> Found:
        (cuts, ranks), best = self._cuts[feature], gains.max(axis=1)
        near = np.flatnonzero(best >= _NEARLY * best.max())
        chosen = near[np.lexsort([-best[near], ranks[near]])[0]]
        # A hair above, so that the cut itself is not above it by another runtime's rounding.
        threshold = np.float32(np.interp(cuts[chosen], *self._encoder.knots[feature]) + 1e-6)
        missing = bool(gains[chosen].argmax() if has_missing else threshold < 0)
        flag = self._flags.get(self._encoder.numbers[feature].column)
        split = Split(
            feature=feature,
            cut=cuts[chosen],
            threshold=float(threshold),
            missing=missing,
            flag=None if missing == (threshold < 0) else flag,
        )
        return Found(split, best[chosen])


def _best_set(
    feature: int, totals: Floats, gains: Callable[[Floats], Floats], scatter: float
) -> list[Found]:
    """Of each category alone, and the first few or many in order of their targets."""
    sizes, n_rows = totals[:, 0], totals[:, 0].sum()
    present = np.flatnonzero(sizes * (np.arange(len(sizes)) != OTHER))  # which no rule can name
    if not len(present):
        return []
    means = totals[present, 1:] / sizes[present, None]
    weighted = means * np.sqrt(sizes[present, None])
    axis = np.linalg.svd(weighted, full_matrices=False)[2][0]
    codes = present[np.argsort(means @ axis, kind="stable")]
    large = codes[sizes[codes] >= n_rows / 200]
    sets = [[code] for code in large.tolist()]
    sets += [end[:n].tolist() for end in (large, large[::-1]) for n in range(2, MOST_NAMED + 1)]
    found = [(float(gains(totals[x].sum(axis=0))), x) for x in sets]
    if len(codes) > 2 * MOST_NAMED:  # many categories part even noise, which is taken off
        within = max(0, scatter - np.square(weighted).sum()) / max(1, n_rows - len(codes))
        for end in (codes, codes[::-1]):
            of_firsts = gains(totals[end].cumsum(axis=0)) - _BY_CHANCE * len(codes) * within
            found.append((of_firsts.max(), end[: of_firsts.argmax() + 1].tolist()))
    best = max((gain for gain, _ in found), default=0)
    near = [(len(x), -gain, x) for gain, x in found if gain >= _NEARLY * best > 0]
    return [
        Found(Split(feature=feature, codes=sorted(x)), -loss) for _, loss, x in sorted(near)[:1]
    ]
