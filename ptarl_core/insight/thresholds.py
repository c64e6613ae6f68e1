"""What each cut on the positive class's probability would flag, find and cost."""

import numpy as np

from ptarl_core.base.record import Record
from ptarl_core.insight.scoring import Scored

_STEPS = np.arange(101) / 100
_FLAGGED_SHARES = np.array([0.001, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2])


class ThresholdScores(Record):
    """Where rows have weights, each counts as its weight."""

    threshold: float
    """Rows whose probability is at least this are flagged."""
    precision: float | None
    recall: float | None
    share_flagged: float
    lift: float | None
    """Precision, over the share of the rows that are positive."""
    false_positives: float
    false_negatives: float
    cost: float | None
    """Of all the rows, by the job's `costs`."""


def score_thresholds(scored: Scored) -> list[ThresholdScores]:
    """At each hundredth, at the model's own, and where a rare class needs finer ones."""
    assert scored.probabilities is not None
    spec, costs = scored.spec, scored.spec.config.costs
    order = np.argsort(-scored.probabilities[:, spec.positive])
    falling, is_positive = (
        scored.probabilities[order, spec.positive],
        scored.y[order] == spec.positive,
    )
    weights = scored.row_weights[order]
    top = falling[(_FLAGGED_SHARES * len(order)).astype(np.int64)]
    finer = [float(f"{p:.2g}") for p in top[top < 0.1]]
    cuts = np.unique([*_STEPS, *finer, 0.5 if spec.threshold is None else spec.threshold])
    n_flagged = np.searchsorted(-falling, -cuts, "right")
    hits, alarms = (np.append(0, (weights * x).cumsum()) for x in (is_positive, ~is_positive))
    n_positive, n_all = hits[-1], hits[-1] + alarms[-1]
    return [
        ThresholdScores(
            threshold=cut,
            precision=hit / (hit + alarm) if hit + alarm else None,
            recall=hit / n_positive if n_positive else None,
            share_flagged=(hit + alarm) / n_all,
            lift=hit / (hit + alarm) * n_all / n_positive if n_positive and hit + alarm else None,
            false_positives=alarm,
            false_negatives=n_positive - hit,
            cost=costs and alarm * costs.false_positive + (n_positive - hit) * costs.false_negative,
        )
        for cut, hit, alarm in zip(cuts, hits[n_flagged], alarms[n_flagged], strict=True)
    ]
