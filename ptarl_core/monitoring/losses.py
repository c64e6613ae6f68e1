"""What each labelled row cost a version, beside what the version's own answer foretold."""

from typing import NamedTuple

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.model.intervals import REPORTED_LEVEL
from ptarl_core.monitoring.baseline import FARTHEST, Baseline
from ptarl_core.tables.table import Floats

LOSS_SUMS = np.dtype([("n", "f8"), *((x, "f8", (2,)) for x in ("real", "squares", "expected"))])
SHARES = ("accuracy", "coverage_90")
"""The metrics whose loss is what they lack of 1."""


class Check(Record):
    metric: str
    score: float
    expected: float


class Losses(NamedTuple):
    """Of each labelled row, in the baseline's units."""

    errors: Floats
    """1 for a wrong class, or the absolute error."""
    expected_errors: Floats
    real: Floats
    """(n_rows, 2): by each metric of `units_of`."""
    expected: Floats

    def sums(self) -> tuple[int, Floats, Floats, Floats]:
        real = self.real
        return len(real), real.sum(axis=0), np.square(real).sum(axis=0), self.expected.sum(axis=0)


def units_of(baseline: Baseline) -> dict[str, float]:
    """Two metrics. Accuracy hardly sees a rare class, and a few far rows can rule a mean."""
    if not baseline.target.classes:
        return {"mae": baseline.scale, "coverage_90": 1}
    if costs := baseline.costs:
        return {"cost": max(costs.false_positive, costs.false_negative), "log_loss": 1}
    return {"accuracy": 1, "log_loss": 1}


def losses_of(baseline: Baseline, facts: np.ndarray, truths: Floats) -> Losses:
    answers = facts["answers"].astype(np.float64)
    if not baseline.target.classes:
        errors = np.abs(baseline.in_units(truths) - baseline.in_units(answers[:, 0]))
        usual = (facts["expected_errors"][:, 0] / baseline.scale).clip(max=FARTHEST)
        is_missed = (truths < facts["bounds"][:, 0]) | (truths > facts["bounds"][:, 1])
        real, expected = (errors, is_missed), (usual, np.full(len(facts), 1 - REPORTED_LEVEL))
        return Losses(errors, usual, np.column_stack(real), np.column_stack(expected))
    rows, y, predicted = np.arange(len(facts)), truths.astype(np.int64), facts["predicted"]
    chances = baseline.chances(answers)
    errors, usual = (predicted != y).astype(np.float64), 1 - chances[rows, predicted]
    prices = np.ones(len(facts))
    if costs := baseline.costs:
        prices = np.where(
            predicted == baseline.positive, costs.false_positive, costs.false_negative
        )
        prices = prices / units_of(baseline)["cost"]
    surprises = -np.log(np.pad(answers, ((0, 0), (0, 1))).clip(1e-15))  # the last is a new class's
    real = errors * prices, surprises[rows, y]
    expected = usual * prices, (chances * surprises[:, :-1]).sum(axis=1)
    return Losses(errors, usual, np.column_stack(real), np.column_stack(expected))


def checks_of(baseline: Baseline, sums: np.void) -> list[Check]:
    """`sums` are `LOSS_SUMS`."""
    checks = []
    for i, (name, unit) in enumerate(units_of(baseline).items() if sums["n"] >= 1 else []):
        losses = (max(sums[part][i], 0) / sums["n"] * unit for part in ("real", "expected"))
        score, expected = (1 - loss if name in SHARES else loss for loss in losses)
        checks.append(Check(metric=name, score=score, expected=expected))
    return checks
