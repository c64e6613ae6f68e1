"""What sets some rows apart from the others, a column at a time."""

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.model.profile import Trait
from ptarl_core.tables.cells.conversion import float_cell, label_cell
from ptarl_core.tables.schema import Cell, Column
from ptarl_core.tables.table import Categories, Floats, Values, is_missing


class ColumnReader:
    def __init__(self, column: Column, values: Values) -> None:
        self.column, self._values, self._missing = column, values, is_missing(values)
        # Kinds of cell: missing first, then each category, or any number.
        if isinstance(values, Categories):
            self._kinds, self._ranks = values.codes + 1, None
        else:
            self._kinds = (~self._missing).astype(np.int64)
            self._ranks = scipy.stats.rankdata(values, nan_policy="omit")
        self._counts = np.bincount(self._kinds)
        self._overall = self.typical(np.ones(len(values), bool))

    def typical(self, inside: np.ndarray) -> Cell:
        kind = int(np.bincount(self._kinds[inside]).argmax())
        if kind == 0 or isinstance(self._values, Categories):
            return self._cell_of(kind)
        known = self._values[inside & ~self._missing]
        return float_cell(float(np.partition(known, len(known) // 2)[len(known) // 2]), self.column)

    def trait(self, inside: np.ndarray) -> Trait:
        n_inside, common = inside.sum(), {"name": self.column.name, "overall": self._overall}
        counts = np.bincount(self._kinds[inside], minlength=len(self._counts))
        excess = counts / n_inside - (self._counts - counts) / max(len(inside) - n_inside, 1)
        excess *= n_inside < len(inside)
        kind = int(excess.argmax())
        if self._ranks is not None:
            strength = _separation(self._ranks[~self._missing], inside[~self._missing])
            if kind != 0 or strength >= excess[0]:
                strength = max(strength, excess[kind])
                return Trait(**common, value=self.typical(inside), strength=strength)
        return Trait(
            **common,
            value=self._cell_of(kind),
            share=counts[kind] / n_inside,
            overall_share=self._counts[kind] / len(inside),
            strength=excess[kind],
        )

    def _cell_of(self, kind: int) -> Cell:
        if kind and isinstance(self._values, Categories):
            return label_cell(self._values.labels[kind - 1], self.column)
        return None


def _separation(ranks: Floats, inside: np.ndarray) -> float:
    """|2 AUC - 1|"""
    n_inside, n_outside = inside.sum(), (~inside).sum()
    if not n_inside or not n_outside:
        return 0.0
    return float(abs(2 * (ranks[inside].mean() - (n_inside + 1) / 2) / n_outside - 1))
