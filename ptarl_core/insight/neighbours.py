"""The rows of a table that are most like a given row, as a model sees it.

The distance, from 0 to 1, is Gower's over the columns, each weighed by the model's reliance on it.
With a P-Space it is averaged with the share of the coordinates in which two rows differ.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.model.answers import rows_at_once
from ptarl_core.model.file import Model
from ptarl_core.model.reference import summarised
from ptarl_core.tables.table import Categories, Floats, Indices, Table

N_NEIGHBOURS = 5

_CELLS_AT_ONCE = 2**20
_EVEN_SHARE = 0.1  # of the weight, so that only equal rows are at distance 0


@dataclass(frozen=True)
class Nearest:
    """Both are (n_rows, k), the nearest first; of rows as near, the earliest."""

    positions: Indices
    distances: Floats


@dataclass(frozen=True)
class _Points:
    ranks: Floats
    """Each number's place in its training distribution, times its column's weight."""
    codes: Indices
    coordinates: Floats | None


def find_neighbours(
    model: Model,
    rows: Table,
    among: Iterable[Table],
    k: int,
    on_rows: Callable[[int], None] | None = None,
) -> Nearest:
    """`among` is one table in batches, of which only the best so far is held.

    `on_rows` hears how many of its rows are done, and stops the search by raising.
    """
    space = _Space(model)
    ours, n_before = space.points(rows), 0
    best = Nearest(np.empty((rows.n_rows, 0), np.int64), np.empty((rows.n_rows, 0)))
    size = max(16, min(_CELLS_AT_ONCE // rows.n_rows, rows_at_once(model.predictor)))
    for batch in among:
        for start in range(0, batch.n_rows, size):
            part = batch.take(slice(start, start + size))
            distances = np.hstack([best.distances, space.distances(ours, space.points(part))])
            added = np.tile(n_before + np.arange(part.n_rows), (rows.n_rows, 1))
            order = np.argsort(distances, axis=1, kind="stable")[:, :k]
            kept = (np.hstack([best.positions, added]), distances)
            best = Nearest(*(np.take_along_axis(array, order, 1) for array in kept))
            n_before += part.n_rows
            if on_rows:
                on_rows(n_before)
    return best


class _Space:
    def __init__(self, model: Model) -> None:
        self._predictor, self._columns = model.predictor, model.require_reference().columns
        found = {item.name: item.importance for item in model.card.feature_importance or []}
        # An importance is a rise in loss, which grows as the square of a column's effect.
        reliance = np.sqrt([max(found.get(column.name, 0), 0) for column in self._columns])
        weights = (1 - _EVEN_SHARE) * reliance / (reliance.sum() or 1) + _EVEN_SHARE / len(reliance)
        self._weights = weights / weights.sum()

    def points(self, table: Table) -> _Points:
        encoder = self._predictor.encoder
        ranks = np.zeros((table.n_rows, len(self._columns)))
        codes = np.zeros(ranks.shape, np.int64)
        for i, column in enumerate(self._columns):
            values = summarised(table.values[column.name], column.is_text)
            if isinstance(values, Categories):
                codes[:, i] = encoder.codes_in(column.name, values)
            elif column.cuts:
                levels = (np.cumsum(column.counts) - np.divide(column.counts, 2)) / sum(
                    column.counts
                )
                codes[:, i] = np.isnan(values)
                ranks[:, i] = np.nan_to_num(np.interp(values, column.cuts, levels), nan=0.5)
        has_pspace = self._predictor.prototype_outputs is not None
        coordinates = self._predictor.predict(table).coordinates if has_pspace else None
        return _Points(ranks * self._weights, codes, coordinates)

    def distances(self, ours: _Points, theirs: _Points) -> Floats:
        cdist = scipy.spatial.distance.cdist
        by_columns = cdist(ours.ranks, theirs.ranks, "cityblock")
        by_columns += cdist(ours.codes, theirs.codes, "hamming", w=self._weights)
        by_columns = by_columns.clip(max=1)
        if ours.coordinates is None:
            return by_columns
        return (by_columns + cdist(ours.coordinates, theirs.coordinates, "cityblock") / 2) / 2
