"""Scores from a tally's sums: the real ones, or those that the model's answers foretell."""

import numpy as np

from ptarl_core.insight.metrics import Metrics, f1_macro, ranking_metrics, rankings
from ptarl_core.monitoring.baseline import Baseline


def scores_of(baseline: Baseline, sums: np.void, *, is_real: bool) -> Metrics | None:
    if sums["n"] < 1 or not (is_real or baseline.is_calibrated):
        return None
    found = (_of_classes if baseline.target.classes else _of_numbers)(baseline, sums)
    needs_labels = () if is_real else ("calibration_error", "r2", "coverage_90")
    return {name: score for name, score in found.items() if name not in needs_labels}


def _of_numbers(baseline: Baseline, sums: np.void) -> Metrics:
    n = sums["n"]
    mse, mean_square = max(sums["squared_errors"], 0) / n, sums["squared_truths"] / n
    variance = mean_square - (sums["truths"] / n) ** 2
    return {
        "rmse": mse**0.5 * baseline.scale,
        "mae": max(sums["errors"], 0) / n * baseline.scale,
        "r2": 1 - mse / variance if variance > 1e-9 * max(mean_square, 1) else None,
        "coverage_90": sums["covered"] / sums["bounded"] if sums["bounded"] else None,
    }


def _of_classes(baseline: Baseline, sums: np.void) -> Metrics:
    n, hits, positive = sums["n"], sums["hits"], baseline.positive
    sizes = sums["truths"] + sums["guesses"]
    sizes[sizes < 0.5] = 0  # a class that is expected in no row would else count as all missed
    found: Metrics = {
        "accuracy": hits.sum() / n,
        "log_loss": max(sums["log_loss"], 0) / n,
        "f1_macro": f1_macro(hits, sizes),
        "calibration_error": np.abs(sums["gaps"]).sum() / n,
    }
    if baseline.target.task != "binary":
        return found
    if costs := baseline.costs:
        alarms, misses = (sums["guesses"] - hits)[[positive, 1 - positive]]
        found["cost"] = (alarms * costs.false_positive + misses * costs.false_negative) / n
    # Each step of the grid is two weighted rows, one of each class.
    y, steps = np.nonzero(sums["ranked"] > 1e-9)
    ranked = rankings(y, np.stack([steps, steps], axis=1).astype(np.float64), positive)
    return found | ranking_metrics(ranked, sums["ranked"][y, steps])
