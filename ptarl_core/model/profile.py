"""What is stored about each prototype's rows."""

from typing import Literal

import numpy as np
import scipy  # its parts load on first use

from ptarl_core.base.record import Record
from ptarl_core.classical.rules import Condition, as_text
from ptarl_core.preprocessing.target import Target
from ptarl_core.tables.schema import Cell
from ptarl_core.tables.table import Floats, Indices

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
    def of(cls, target: Target, y: np.ndarray, blocks: Indices | None = None) -> "Outcome":
        """Rows of one block, such as one customer's, are not independent."""
        blocks = np.arange(len(y)) if blocks is None else np.unique(blocks, return_inverse=True)[1]
        if target.spellings:
            outcome, places = cls.of_shares(target, np.bincount(y) / len(y)), target.spellings.index
            intervals = {x: _of_share(y == places(x), blocks) for x in outcome.classes or {}}
            return outcome.model_copy(update={"intervals": intervals})
        (low, high), mean = np.quantile(y, [0.1, 0.9], method="nearest"), (y / len(y)).sum()
        with np.errstate(all="ignore"):
            margin = scipy.special.stdtrit(blocks.max(), 0.975) * _variance(y - mean, blocks) ** 0.5
        interval = (mean - margin, mean + margin) if np.isfinite(margin) else None
        return cls(mean=mean, low=low, high=high, interval=interval)

    @classmethod
    def of_shares(cls, target: Target, shares: Floats) -> "Outcome":
        assert target.spellings
        commonest = np.argsort(-shares, kind="stable")[:_N_CLASSES]
        return cls(classes={target.spellings[c]: shares[c] for c in commonest if shares[c]})


def _variance(errors: Floats, blocks: Indices) -> float:
    """Of their mean."""
    sums = np.bincount(blocks, errors / len(errors))
    return float(np.square(sums).sum() * len(sums) / max(1, len(sums) - 1))


def _of_share(hits: np.ndarray, blocks: Indices) -> tuple[float, float]:
    """Wilson's interval, for as many independent rows as would tell as much."""
    share, n = hits.mean(), blocks.max() + 1
    if n > 1 and (variance := _variance(hits - share, blocks)):
        n = np.clip(share * (1 - share) / variance, n, len(hits))
    z2 = 1.96**2 / n
    middle, margin = share + z2 / 2, (z2 * share * (1 - share) + z2**2 / 4) ** 0.5
    return max(0.0, float((middle - margin) / (1 + z2))), min(
        1.0, float((middle + margin) / (1 + z2))
    )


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
