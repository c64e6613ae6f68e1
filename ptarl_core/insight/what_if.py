"""A row's answer as one of its columns runs over values like those of training.

Any caller may ask, so none of them is one row's own.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ptarl_core.errors import PTaRLError, quote, suggestion
from ptarl_core.insight.cuts import rounded
from ptarl_core.model.answers import Answer, Extras, check_extras, with_extras
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import ColumnReference, Reference
from ptarl_core.preprocessing.encoder import Encoder
from ptarl_core.preprocessing.features import FIRST_CATEGORY
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Cell, Column
from ptarl_core.tables.table import Categories, Floats, Values

N_POINTS = 50

_FARTHEST = 0.2  # of the inner range


@dataclass(frozen=True)
class Curves:
    """Each is predicted when it is asked for: together they may not fit in memory."""

    n_rows: int
    predict: Callable[[int], Answer]

    def __len__(self) -> int:
        return self.n_rows

    def __getitem__(self, row: int) -> Answer:
        return self.predict(range(self.n_rows)[row])

    def __iter__(self) -> Iterator[Answer]:
        return map(self.predict, range(self.n_rows))


@dataclass(frozen=True)
class Sweep:
    column: str
    values: list[Cell]
    curves: Curves
    """One for each row, with an answer for each of the values."""
    warnings: list[str]


def sweep_column(
    predictor: Predictor,
    reference: Reference,
    rows: ParsedRows,
    column: str,
    extras: Extras,
    n_points: int = N_POINTS,
) -> Sweep:
    """The other columns stay as they are, even where they would change with this one."""
    known = {item.name: item for item in reference.columns}
    if (name := match_names([column], known).get(column)) is None:
        raise PTaRLError(
            f"`column`: the model has no feature {quote(column)}. {suggestion(column, known)}"
        )
    if known[name].is_text:
        raise PTaRLError(f"`column`: {quote(name)} is free text, which has no values to run over.")
    table = rows.table
    warnings = [*table.warnings, *predictor.encoder.warnings(table)]
    grid: Values
    if (summary := known[name]).cuts is None:
        grid = _categories(summary, predictor.encoder, n_points, warnings)
    else:
        blank = [np.nan] * (summary.n_missing > 0)
        grid = np.append(_numbers(summary, table.column(name), n_points), blank)
    if predictor.prototype_names:
        extras = extras.model_copy(update={"coordinates": True})
    check_extras(predictor, extras)

    def curve(row: int) -> Answer:
        varied = table.take(np.full(len(grid), row))
        varied.values[name] = grid
        kept = {key: [cells[row]] * len(grid) for key, cells in rows.kept.items()}
        return with_extras(predictor, predictor.predict(varied), extras, kept, [])

    return Sweep(name, to_cells(grid, table.column(name)), Curves(table.n_rows, curve), warnings)


def _numbers(summary: ColumnReference, column: Column, n_points: int) -> Floats:
    """Round ones that follow the column's distribution; or its own, if it has a few common ones."""
    common, inner = summary.common_values(), summary.inner_cuts()
    if len(common) > 1 and np.isin(inner, common).all():
        return common[np.unique(np.linspace(0, len(common) - 1, n_points).round()).astype(int)]
    assert summary.cuts
    # Halfway on to the least and the greatest, unless they are outliers.
    reach = _FARTHEST * (inner[-1] - inner[0])
    ends = np.clip([summary.cuts[0], summary.cuts[-1]], inner[0] - reach, inner[-1] + reach)
    inner[[0, -1]] += (ends - inner[[0, -1]]) / 2
    between = np.interp(np.linspace(0, len(inner) - 1, n_points), range(len(inner)), inner)
    return np.unique(rounded(between, inner[-1] - inner[0], column))


def _categories(
    summary: ColumnReference, encoder: Encoder, n_points: int, warnings: list[str]
) -> Categories:
    labels, name = summary.common_categories(encoder), quote(summary.name)
    if len(labels) > n_points:
        warnings.append(
            f"Column {name} has {len(labels)} common categories, and these are the "
            f"{n_points} commonest. Raise `n_points` for more."
        )
    elif len(labels) < len(summary.counts) - FIRST_CATEGORY:
        warnings.append(f"Column {name} also has categories of too few rows to name.")
    has_blank = summary.n_missing > 0 or not labels
    codes = [*range(min(len(labels), n_points)), *[-1] * has_blank]
    return Categories(np.array(codes, np.int32), labels[:n_points])
