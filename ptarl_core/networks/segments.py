"""Segments of a table's rows, and their rules."""

from ptarl_core.base.record import Record


class Split(Record):
    """A test of one feature: a number above `cut`, a category among `codes`, or else missing."""

    feature: int
    """Counted over the numbers, then the categories."""
    cut: float | None = None
    threshold: float | None = None
    """`cut` on the network's scale, on which a missing number is 0."""
    missing: bool = False
    """Whether a missing number passes."""
    flag: int | None = None
    """Where `threshold` would decide that otherwise: the feature that shows it to be missing."""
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
