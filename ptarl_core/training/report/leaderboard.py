"""What a leaderboard shows of a model beyond its card."""

import time

import numpy as np

from ptarl_core.base.ranking import Metric
from ptarl_core.base.record import Record
from ptarl_core.model.file import Model
from ptarl_core.tables.table import Table
from ptarl_core.training.trained import CUT_SHORT

_TIMED_CALLS = 21


class LeaderboardEntry(Record):
    test_interval: tuple[float, float] | None
    """Holds 95% of the test scores over test rows drawn with replacement."""
    training_seconds: float
    cut_short: bool
    latency_ms: float
    """The model's median time for one encoded row on one thread, with no HTTP."""


def leaderboard_entry(model: Model, table: Table, metric: Metric) -> LeaderboardEntry:
    predictor, rows = model.predictor, model.held_out_of(table).parts["validation"].rows
    encoded = predictor.encoder.encode(table, np.resize(rows, _TIMED_CALLS))
    seconds = []
    for row in range(_TIMED_CALLS):
        started = time.perf_counter()
        predictor.predict_encoded(encoded[row : row + 1])
        seconds.append(time.perf_counter() - started)
    return LeaderboardEntry(
        test_interval=(model.card.metrics.test_intervals or {}).get(metric),
        training_seconds=model.card.training.seconds,
        cut_short=CUT_SHORT in model.card.warnings,
        latency_ms=round(1000 * float(np.median(seconds)), 4),
    )
