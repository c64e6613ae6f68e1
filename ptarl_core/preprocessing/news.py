"""What is said of a cell that is unlike any in training. Both encoders take it from here."""

from collections.abc import Iterable

from ptarl_core.errors import listing, quote
from ptarl_core.preprocessing.scaling import Knots
from ptarl_core.tables.cells.conversion import float_cell
from ptarl_core.tables.schema import Column

NEWLY_MISSING = "is missing, which it never was in training"


def outside(column: Column, knots: Knots) -> str:
    low, high = (
        float_cell(end, column) if column.type == "datetime" else f"{end:.15g}"
        for end in knots.x[[0, -1]].tolist()
    )
    return f"is outside the training range, {low} to {high}, and was read as the nearest end of it"


def unseen(labels: Iterable[str]) -> str:
    return f"has categories that training did not see ({listing(labels)}), read as unknown"


def warning(column: str, what: str, first_row: int, n_rows: int) -> str:
    """Rows count from 0."""
    more = f" and {n_rows - 1} more" if n_rows > 1 else ""
    return f"Row {first_row + 1}{more}: column {quote(column)} {what}."
