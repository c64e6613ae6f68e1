"""A row's answer as one of its columns runs over the values that training saw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ptarl_core.errors import PTaRLError, quote, suggestion
from ptarl_core.model.answers import Answer, Extras, check_extras, with_extras
from ptarl_core.model.predictor import Predictor
from ptarl_core.model.reference import ColumnReference, Reference
from ptarl_core.tables.cells.conversion import to_cells
from ptarl_core.tables.files.names import match_names
from ptarl_core.tables.rows import ParsedRows
from ptarl_core.tables.schema import Cell
from ptarl_core.tables.table import Categories, Values

N_POINTS = 50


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
    grid = _grid(predictor, known[name], n_points, warnings)
    if predictor.prototype_names:
        extras = extras.model_copy(update={"coordinates": True})
    check_extras(predictor, extras)

    def curve(row: int) -> Answer:
        varied = table.take(np.full(len(grid), row))
        varied.values[name] = grid
        kept = {key: [cells[row]] * len(grid) for key, cells in rows.kept.items()}
        return with_extras(predictor, predictor.predict(varied), extras, kept, [])

    return Sweep(name, to_cells(grid, table.column(name)), Curves(table.n_rows, curve), warnings)


def _grid(
    predictor: Predictor, column: ColumnReference, n_points: int, warnings: list[str]
) -> Values:
    """Numbers from the least to the greatest, or the commonest categories; then a missing cell."""
    n_blanks = int(column.n_missing > 0)
    if column.cuts is not None:
        places = np.unique(np.linspace(0, len(column.cuts) - 1, n_points).round()).astype(int)
        return np.append(np.array(column.cuts)[places], [np.nan] * n_blanks)
    labels = next(f.categories for f in predictor.encoder.categories if f.column == column.name)
    if len(labels) > n_points:
        warnings.append(
            f"Column {quote(column.name)} has {len(labels)} categories, and these are the "
            f"{n_points} commonest. Raise `n_points` for more."
        )
    codes = [*range(min(len(labels), n_points)), *[-1] * n_blanks]
    return Categories(np.array(codes, np.int32), labels[:n_points])
