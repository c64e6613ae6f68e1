"""Sums over a version's rows, as one vector. Two periods' tallies add up to that of both."""

import numpy as np
import scipy  # its parts load on first use, which an idle server is spared

from ptarl_core.insight.metrics import CALIBRATION_BINS, calibration_gaps
from ptarl_core.monitoring.baseline import FARTHEST, Baseline
from ptarl_core.monitoring.losses import LOSS_SUMS, losses_of
from ptarl_core.tables.table import Floats, Indices

_N_STEPS = 2048  # of the grid on which quantiles and rankings are read
_REACH = 12.0  # of that grid, in log-odds or their like
_ENTRY = np.dtype([("place", "<u4"), ("sum", "<f8")])
_OF_NUMBERS = ("n", "errors", "squared_errors", "truths", "squared_truths", "bounded", "covered")
_OF_PROTOTYPES = ("n", "heights", "n_labelled", "errors", "expected_errors")


def layout(baseline: Baseline) -> np.dtype:
    """It is stored, so it may only grow at its end. `pooled` is alike for one target's versions."""
    n_classes = len(baseline.target.classes or [])
    scores = np.dtype([(name, "f8") for name in _OF_NUMBERS])
    if n_classes:
        scores = np.dtype(
            [
                ("n", "f8"),
                ("log_loss", "f8"),
                *((name, "f8", (n_classes,)) for name in ("hits", "truths", "guesses")),
                ("gaps", "f8", (CALIBRATION_BINS,)),
                ("ranked", "f8", (2, _N_STEPS * (n_classes == 2))),
            ]
        )
    pooled = [
        ("n", "f8"),
        ("n_without_id", "f8"),
        ("steps", "f8", (_N_STEPS,)),
        ("heights", "f8", (_N_STEPS,)),
        ("squared_heights", "f8"),
        ("real", scores),
        ("expected", scores),
    ]
    n_prototypes = len(baseline.prototypes or [])
    return np.dtype(
        [
            ("pooled", np.dtype(pooled)),
            ("bins", "f8", (sum(column.n_bins for column in baseline.columns),)),
            ("prototypes", [(name, "f8", (n_prototypes,)) for name in _OF_PROTOTYPES]),
            ("wild", "f8", (len(baseline.columns), 2)),
            ("losses", LOSS_SUMS),
        ]
    )


def empty_tally(baseline: Baseline) -> Floats:
    return np.zeros(layout(baseline).itemsize // 8)


def named_sums(baseline: Baseline, tally: Floats) -> np.void:
    """A view."""
    sums: np.void = tally.view(layout(baseline))[0]
    return sums


def pack(tally: Floats) -> bytes | None:
    """None if it counts no row."""
    if tally[0] < 1:
        return None
    entries = np.empty(len(places := np.flatnonzero(tally)), _ENTRY)
    entries["place"], entries["sum"] = places, tally[places]
    return entries.tobytes()


def add_packed(tally: Floats, packed: bytes) -> None:
    entries = np.frombuffer(packed, _ENTRY)
    tally[entries["place"]] += entries["sum"]


def tally_of(baseline: Baseline, facts: np.ndarray, truths: Floats) -> Floats:
    """`truths` is NaN for a row with no label."""
    sums = named_sums(baseline, tally := empty_tally(baseline))
    pooled, answers = sums["pooled"], facts["answers"].astype(np.float64)
    heights = baseline.in_units(baseline.heights(answers))
    steps = _steps(baseline, heights)
    pooled["n"], pooled["n_without_id"] = len(facts), len(facts) - facts["has_id"].sum()
    pooled["steps"], pooled["heights"] = (np.bincount(steps, w, _N_STEPS) for w in (None, heights))
    pooled["squared_heights"] = np.square(heights).sum()
    starts = np.cumsum([0, *(column.n_bins for column in baseline.columns)])
    beyond = facts["bins"] - np.diff(starts)
    sums["bins"] = np.bincount((facts["bins"] + starts[:-1])[beyond < 0], None, starts[-1])
    sums["wild"] = np.transpose([(beyond == side).sum(axis=0) for side in (0, 1)])

    known = ~np.isnan(truths)
    losses = losses_of(baseline, facts[known], truths[known])
    sums["losses"] = np.array(losses.sums(), LOSS_SUMS)
    if baseline.target.classes:
        y, predicted = truths[known].astype(np.int64), facts["predicted"].astype(np.int64)
        shares = (y[:, None] == np.arange(answers.shape[1])).astype(np.float64)
        chances = baseline.chances(answers[~known])
        for part, rows, true in (("real", known, shares), ("expected", ~known, chances)):
            _add_classes(pooled[part], true, answers[rows], predicted[rows], steps[rows])
        pooled["real"]["log_loss"] -= np.log(1e-15) * (y == answers.shape[1]).sum()  # new classes
        pooled["real"]["gaps"] = calibration_gaps(y, answers[known], 1.0)
    else:
        values = baseline.in_units(truths[known])
        errors, (low, high) = losses.errors, facts["bounds"][known].T
        expected_errors, roots = (facts["expected_errors"] / baseline.scale).clip(max=FARTHEST).T
        covered = (low <= truths[known]) & (truths[known] <= high)
        real = known, errors, errors**2, values, values**2, ~np.isnan(low), covered
        pooled["real"] = tuple(terms.sum() for terms in real)
        expected = ~known, expected_errors[~known], roots[~known] ** 2
        pooled["expected"] = (*(terms.sum() for terms in expected), 0, 0, 0, 0)
    if n_prototypes := len(baseline.prototypes or []):
        leads = facts["lead"]
        parts = [(leads, None), (leads, heights)]
        parts += [(leads[known], terms) for terms in (None, losses.errors, losses.expected_errors)]
        sums["prototypes"] = tuple(np.bincount(k, terms, n_prototypes) for k, terms in parts)
    return tally


def _add_classes(
    sums: np.void, true: Floats, answers: Floats, predicted: Indices, steps: Indices
) -> None:
    """`true` is each class's chance of being the row's: 0 or 1 where a label has come."""
    n_rows, n_classes = answers.shape
    sums["n"], sums["log_loss"] = n_rows, -(true * np.log(answers.clip(1e-15))).sum()
    sums["hits"] = np.bincount(predicted, true[np.arange(n_rows), predicted], n_classes)
    sums["truths"], sums["guesses"] = true.sum(axis=0), np.bincount(predicted, None, n_classes)
    if n_classes == 2:
        sums["ranked"] = [np.bincount(steps, chances, _N_STEPS) for chances in true.T]


def _steps(baseline: Baseline, heights: Floats) -> Indices:
    stretched = (
        scipy.special.logit(heights.clip(0, 1))
        if baseline.target.classes
        else np.arcsinh(8 * heights)
    )
    places = (stretched.clip(-_REACH, _REACH) / _REACH + 1) / 2 * _N_STEPS
    return places.astype(np.int64).clip(max=_N_STEPS - 1)
