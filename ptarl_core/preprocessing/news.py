"""What is said of a cell that is unlike any in training. Both encoders take it from here."""

from collections.abc import Iterable

from ptarl_core.errors import listing, quote
from ptarl_core.preprocessing.scaling import Knots

NEWLY_MISSING = "is missing, which it never was in training"
OUTSIDE = "is far outside the training range, and was read as the nearest end of it"


def quiet_range(knots: Knots) -> tuple[float, float]:
    """The values that earn no warning."""
    low, high = float(knots.x[0]), float(knots.x[-1])
    return low - (high - low), high + (high - low)


def unseen(labels: Iterable[str]) -> str:
    return f"has categories that training did not see ({listing(labels)}), read as unknown"


def warning(column: str, what: str, first_row: int, n_rows: int) -> str:
    """Rows count from 0."""
    more = f" and {n_rows - 1} more" if n_rows > 1 else ""
    return f"Row {first_row + 1}{more}: column {quote(column)} {what}."
