"""What is stored about each prototype's rows."""

from typing import Literal

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.classical.rules import Condition, as_text
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.schema import Cell
from ptarl_core.tables.table import Floats

_N_CLASSES = 5


class Outcome(Record):
    """The true targets of the prototype's rows. What does not suit the task is null."""

    mean: float | None = None
    low: float | None = None
    """A tenth of the rows lie below it."""
    high: float | None = None
    """A tenth lie above it."""
    classes: dict[str, float] | None = None
    """The shares of the commonest classes, the largest first."""
    interval: tuple[float, float] | None = None
    """Holds the `mean` of all such rows, with 95% confidence."""
    intervals: dict[str, tuple[float, float]] | None = None
    """The same for each of `classes`."""

    @classmethod
    def of(cls, target: Target, y: np.ndarray) -> "Outcome":
        if target.classes:
            return cls.of_shares(target, np.bincount(y) / len(y))
        low, high = np.quantile(y, [0.1, 0.9], method="nearest")
        return cls(mean=(y / len(y)).sum(), low=low, high=high)

    @classmethod
    def of_shares(cls, target: Target, shares: Floats) -> "Outcome":
        assert target.spellings
        commonest = np.argsort(-shares, kind="stable")[:_N_CLASSES]
        return cls(classes={target.spellings[c]: shares[c] for c in commonest if shares[c]})


class Trait(Record):
    name: str
    value: Cell
    """The median of its rows, or the category that they have most in excess."""
    overall: Cell
    """The median, or the commonest category, of all rows."""
    share: float | None = None
    """For a category or a missing cell: the share of its rows that have it."""
    overall_share: float | None = None
    strength: float
    """From 0 to 1: how well this column alone tells its rows from the others."""


class PrototypeRule(Record):
    text: str
    conditions: list[Condition]
    precision: float | None
    """Of the validation rows that meet the rule, the share that are the prototype's."""
    coverage: float | None
    """Of the prototype's validation rows, the share that meet the rule."""

    @classmethod
    def of(
        cls, conditions: list[Condition], precision: float | None, coverage: float | None
    ) -> "PrototypeRule":
        return cls(
            text=as_text(conditions), conditions=conditions, precision=precision, coverage=coverage
        )


class Profile(Record):
    kind: Literal["segment", "class", "extreme", "learned"] = "learned"
    """Of a rule's rows, a predicted class's, the farthest answers, or whatever it learned."""
    row_share: float | None = None
    """The share of the table's rows that are in this segment."""
    n_rows: int | None = None
    """How many rows `outcome` is of."""
    described_rows: Literal["segment", "largest_coordinate", "highest_on_it"] | None = None
    """Whom the fields below describe: the segment's rows, the rows whose largest coordinate is
    this one, or if those are too few, the rows that score highest on it. Null, like those fields,
    for a prototype with no rows."""
    outcome: Outcome | None = None
    features: list[Trait] = []
    """What sets its rows apart, the strongest first."""
    rule: PrototypeRule | None = None
    note: str | None = None
    """What a reader should know, such as why there is no rule."""
    typical_row: dict[str, Cell] | None = None
    """Medians and modes; no real row."""
    examples: list[dict[str, Cell]] = []
    """Real training rows, only if the job set `prototype_examples`."""


def is_used(share: float, n_prototypes: int) -> bool:
    return share >= 0.2 / n_prototypes
