"""What jobs leave, as lines for people."""

from collections.abc import Mapping
from typing import Any

from app.cli.terminal import Lines, table
from ptarl_client.replies import Leaderboard, Trials


def score_lines(result: Mapping[str, Any]) -> Lines:
    """Of a job's result, or of a model."""
    if not (found := result.get("metrics")):
        return
    part = "test" if found["test"] else "validation"
    for label, key in (("model", "metrics"), ("phase 1", "phase1_metrics")):
        if result[key]:
            scores = (f"{k} {v:.4g}" for k, v in result[key][part].items() if v is not None)
            yield f"{label:7} on {part} rows: {', '.join(scores)}"
    metric = "rmse" if "rmse" in found["validation"] else "accuracy"
    if interval := (found.get("test_intervals") or {}).get(metric):
        baseline = found["test_baseline"][metric]
        yield (
            f"On these {found['n_test_rows']} rows {metric} lies between {interval[0]:.4g} and "
            f"{interval[1]:.4g} (95%); one answer for all gets {baseline:.4g}."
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
        [t["number"], t["validation_score"], t["seconds"], t["error"] or t["params"]]
        for t in trials["items"]
    )
    return table(["trial", trials["metric"], "seconds", "params"], rows)


def _number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)
