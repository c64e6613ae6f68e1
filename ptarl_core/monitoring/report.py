"""What a monitor says of one period, from the tallies of the versions that served in it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ptarl_core.base.record import Record
from ptarl_core.insight.shifts import Verdict, judge, share_shift
from ptarl_core.model.reference import ColumnReference
from ptarl_core.monitoring.baseline import Baseline
from ptarl_core.monitoring.losses import Check, checks_of
from ptarl_core.monitoring.scores import scores_of
from ptarl_core.monitoring.tally import named_sums
from ptarl_core.preprocessing.features import MISSING, OTHER
from ptarl_core.tables.table import Floats, Indices

_LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
_HEIGHTS = {"regression": "value", "binary": "probability", "multiclass": "confidence"}


class Spread(Record):
    of: Literal["value", "probability", "confidence"]
    """The predicted number, the positive class's probability, or the largest probability."""
    mean: float
    std: float
    quantiles: dict[str, float]
    reference_mean: float | None
    """Over validation rows. Null for a model with no P-Space."""
    classes: dict[str, float] | None
    """The share of the rows that got each class."""


class ColumnReport(Record):
    name: str
    n_missing: int
    n_unseen: int
    """Categories that the model does not know, or numbers outside the training range."""
    score: float | None
    """As drift gives it. Null, like `p_value`, if the model's file has no summary."""
    p_value: float | None
    drifted: bool
    importance: float | None


class PrototypeReport(Record):
    """Of the rows in its segment."""

    index: int
    name: str
    n_rows: int
    share: float
    reference_share: float | None
    """Among validation rows."""
    change: float | None
    p_value: float | None
    drifted: bool
    mean_prediction: float | None
    prediction_change: float | None
    """Its part in how far this version's mean prediction is from `reference_mean`."""
    n_labelled: int
    error: float | None
    """The share of wrong classes, or the mean absolute error."""
    expected_error: float | None
    """What the model's own answers foretold, on the same rows."""
    error_change: float | None
    """Its part in how far this version's error is above what was foretold."""


class Section(Record):
    n_rows: int = 0
    n_labelled: int = 0
    n_without_id: int = 0
    model_id: str | None = None
    """The version with the most rows. Drift and prototypes are its own, and the scores and
    predictions those of all versions with its target and classes."""
    metrics: dict[str, float | None] | None = None
    """On the rows that have a label."""
    expected_metrics: dict[str, float | None] | None = None
    """On the others, if the model's own probabilities or intervals are right."""
    checks: list[Check] = Field(default_factory=list)
    """On the labelled rows of `model_id`: the scores that health goes by, and what it expected."""
    predictions: Spread | None = None
    verdict: Verdict = "too_few_rows"
    drifted: bool = False
    columns: list[ColumnReport] = Field(default_factory=list)
    """Those that drifted first, and then by importance."""
    prototypes: list[PrototypeReport] | None = None


def make_section(tallies: dict[str, Floats], baselines: dict[str, Baseline]) -> Section:
    """Both are by model id."""
    if not tallies:
        return Section()
    named = {key: named_sums(baselines[key], tally) for key, tally in tallies.items()}
    model_id = max(tallies, key=lambda key: named[key]["pooled"]["n"])
    baseline, busiest, kind = baselines[model_id], named[model_id], named[model_id].dtype["pooled"]
    alike = [
        t[: kind.itemsize // 8] for key, t in tallies.items() if baseline.is_like(baselines[key])
    ]
    pooled = np.sum(alike, axis=0).view(kind)[0]

    missing, unseen = Counter[str](), Counter[str]()
    for key, sums in named.items():
        for column, counts in zip(baselines[key].columns, _bins(baselines[key], sums), strict=True):
            n_missing, n_unseen = _oddities(column, counts)
            missing[column.name] += n_missing
            unseen[column.name] += n_unseen
    prototypes, leads = (
        list(_prototypes(baseline, busiest["prototypes"])),
        baseline.prototypes or [],
    )
    n_before, n_now = sum(p.n_rows for p in leads), int(busiest["pooled"]["n"])
    shifts = [
        share_shift(before.n_rows, n_before, now["n_rows"], n_now)
        for before, now in zip(leads, prototypes, strict=True)
        if n_before
    ]
    verdict, columns, of_prototypes = judge(baseline.columns, _bins(baseline, busiest), shifts)
    for found, finding in zip(prototypes, of_prototypes, strict=False):
        found |= finding
    for found in columns:
        found |= {"n_missing": missing[found["name"]], "n_unseen": unseen[found["name"]]}
        if not any(baseline.columns[0].counts):
            found |= {"score": None, "p_value": None}
    everyone = [sums["pooled"] for sums in named.values()]
    return Section(
        n_rows=sum(sums["n"] for sums in everyone),
        n_labelled=sum(sums["real"]["n"] for sums in everyone),
        n_without_id=sum(sums["n_without_id"] for sums in everyone),
        model_id=model_id,
        metrics=scores_of(baseline, pooled["real"], is_real=True),
        expected_metrics=scores_of(baseline, pooled["expected"], is_real=False),
        checks=checks_of(baseline, busiest["losses"]),
        predictions=_spread(baseline, pooled),
        verdict=verdict,
        drifted=verdict == "drifted",
        columns=[ColumnReport(**found) for found in columns],
        prototypes=[PrototypeReport(**found) for found in prototypes] or None,
    )


def _bins(baseline: Baseline, sums: np.void) -> list[Indices]:
    """As each column's `count` gives them."""
    parts = np.split(sums["bins"], np.cumsum([column.n_bins for column in baseline.columns])[:-1])
    return [np.append(*x).astype(np.int64) for x in zip(parts, sums["wild"], strict=True)]


def _oddities(column: ColumnReference, counts: Indices) -> tuple[int, int]:
    """Missing cells, and unseen ones."""
    if column.cuts is None:
        return counts[MISSING], counts[OTHER]
    return counts[-3], counts[[0, -4, -2, -1]].sum() if column.cuts and not column.is_text else 0


def _reference_mean(baseline: Baseline) -> float | None:
    prototypes = baseline.prototypes or []
    n_rows = sum(prototype.n_rows for prototype in prototypes)
    return sum(p.n_rows / n_rows * p.mean_height for p in prototypes) if n_rows else None


def _prototypes(baseline: Baseline, sums: np.void) -> Iterator[dict[str, Any]]:
    prototypes, usual, scale = baseline.prototypes or [], _reference_mean(baseline), baseline.scale
    n_rows, n_labelled = int(sums["n"].sum()), sums["n_labelled"].sum()
    n_before = sum(prototype.n_rows for prototype in prototypes)
    for k, before in enumerate(prototypes):
        n, n_known = int(sums["n"][k]), sums["n_labelled"][k]
        share, mean = n / n_rows, baseline.centre + scale * sums["heights"][k] / max(n, 1)
        found: dict[str, Any] = dict.fromkeys(PrototypeReport.model_fields)
        found |= {"index": k, "name": before.name, "n_rows": n, "share": share, "drifted": False}
        found |= {"mean_prediction": mean if n else None, "n_labelled": n_known}
        if usual is not None:
            was = before.n_rows / n_before
            found |= {
                "reference_share": was,
                "change": share - was,
                "prediction_change": share * (mean - usual) - was * (before.mean_height - usual),
            }
        if n_known:
            real, expected = (
                max(sums[name][k], 0) * scale for name in ("errors", "expected_errors")
            )
            found |= {"error": real / n_known, "expected_error": expected / n_known}
            found["error_change"] = (real - expected) / n_labelled
        yield found


def _spread(baseline: Baseline, pooled: np.void) -> Spread:
    n, counts, spellings = pooled["n"], pooled["steps"], baseline.target.spellings
    mean = pooled["heights"].sum() / n
    steps = np.searchsorted(counts.cumsum(), np.multiply(_LEVELS, n))
    quantiles = baseline.centre + baseline.scale * pooled["heights"][steps] / counts[steps]
    classes = None
    if spellings:
        shares = (pooled["real"]["guesses"] + pooled["expected"]["guesses"]) / n
        classes = dict(zip(spellings, shares, strict=True))
    return Spread(
        of=_HEIGHTS[baseline.target.task],
        mean=baseline.centre + baseline.scale * mean,
        std=baseline.scale * max(pooled["squared_heights"] / n - mean**2, 0) ** 0.5,
        quantiles=dict(zip(map(str, _LEVELS), quantiles, strict=True)),
        reference_mean=_reference_mean(baseline),
        classes=classes,
    )
