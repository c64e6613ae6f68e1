"""Segments of a table's rows, and their rules."""

from ptarl_core.base.record import Record


class Split(Record):
    """A test of one encoded feature: a number above `threshold`, or a category among `codes`."""

    feature: int
    """Counted over the numbers, then the categories."""
    cut: float | None = None
    """`threshold` in the user's units."""
    threshold: float | None = None
    codes: list[int] | None = None
    negated: bool = False

    def opposite(self) -> "Split":
        return self.model_copy(update={"negated": not self.negated})


class Segment(Record):
    rule: list[Split] = []
    label: int | None = None
    """In place of a rule: the class that its rows are predicted to have."""
    is_spare: bool = False
    """It has no rows, and only makes up the number of prototypes that was asked for."""


def n_extremes(n_outputs: int) -> int:
    return max(2, n_outputs)
