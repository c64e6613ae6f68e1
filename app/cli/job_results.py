"""What jobs leave, as lines for people."""

from collections.abc import Mapping
from typing import Any

from app.cli.terminal import Lines, table
from ptarl_client.replies import Leaderboard, Trials


def score_lines(result: Mapping[str, Any]) -> Lines:
    """Of a job's result, or of a model."""
    if not (own := result.get("metrics")):
        return
    part = "test" if own["test"] else "validation"
    for label, key in (("model", "metrics"), ("phase 1", "phase1_metrics")):
        if result[key]:
            scores = (f"{k} {v:.4g}" for k, v in result[key][part].items() if v is not None)
            yield f"{label:7} on {part} rows: {', '.join(scores)}"
    metric = "rmse" if "rmse" in own["validation"] else "accuracy"
    if interval := (own.get("test_intervals") or {}).get(metric):
        yield (
            f"On these {own['n_test_rows']} rows {metric} lies between {interval[0]:.4g} and "
            f"{interval[1]:.4g} (95%); one answer for all gets {own['test_baseline'][metric]:.4g}."
        )


def leaderboard_lines(board: Leaderboard) -> Lines:
    better = "higher" if board["higher_is_better"] else "lower"
    yield f"By validation {board['metric']}; {better} is better."
    header = ["", "algorithm", "validation", "test", "95% interval", "train s", "row ms", "model"]
    rows = [
        [
            item["rank"],
            item["algorithm"],
            _number(item["validation_score"]),
            _number(item["test_score"]),
            " to ".join(map(_number, item["test_interval"] or [])) or None,
            _number(item["training_seconds"], ".1f") + (" (cut)" if item["cut_short"] else ""),
            _number(item["latency_ms"], ".2f"),
            item["model_id"] or item["status"],
        ]
        for item in board["items"]
    ]
    yield from table(header, rows)


def trial_lines(trials: Trials) -> Lines:
    rows = (
        [own["number"], own["validation_score"], own["seconds"], own["error"] or own["params"]]
        for own in trials["items"]
    )
    return table(["trial", trials["metric"], "seconds", "params"], rows)


def _number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)
