"""What jobs leave, as lines for people."""

from collections.abc import Mapping
from typing import Any

from app.cli.terminal import Lines, exact, table
from ptarl_client.replies import Leaderboard, Trials

_ROWS = {
    "time": ("later rows", "rows of the same period"),
    "group": ("rows of new entities", "rows of known entities"),
}
"""What `test` and `test_known` are scores of."""


def score_lines(result: Mapping[str, Any]) -> Lines:
    """Of a job's result, or of a model."""
    if not (found := result.get("metrics")):
        return
    part, split = "test" if found["test"] else "validation", result.get("split") or {}
    tested, known = _ROWS.get(split.get("by", ""), ("test rows", ""))
    if split:
        yield split["reason"]
    if (positive := result.get("positive_class")) is not None:
        yield f"The positive class is {exact(positive)}."
    for label, key in (("model", "metrics"), ("phase 1", "phase1_metrics")):
        if result[key]:
            yield _scores(label, tested if found["test"] else "validation rows", result[key][part])
    metric = "rmse" if "rmse" in found["validation"] else "accuracy"
    if interval := (found.get("test_intervals") or {}).get(metric):
        baseline = found["test_baseline"][metric]
        yield (
            f"On these {found['n_test_rows']} rows {metric} lies between {interval[0]:.4g} and "
            f"{interval[1]:.4g} (95%); one answer for all gets {baseline:.4g}."
        )
    if found.get("test_known"):
        yield _scores("model", known, found["test_known"])


def leaderboard_lines(board: Leaderboard) -> Lines:
    better = "higher" if board["higher_is_better"] else "lower"
    split = board["split"] or {}
    if split:
        yield split["reason"]
    yield f"By validation {board['metric']}; {better} is better."
    tested, *known = _ROWS.get(split.get("by", ""), ["test"])
    header = ["", "algorithm", "validation", tested, "95% interval", *known, "train s", "row ms"]
    rows = [
        [
            item["rank"],
            item["algorithm"],
            _number(item["validation_score"]),
            _number(item["test_score"]),
            " to ".join(map(_number, item["test_interval"] or [])) or None,
            *(_number(item["test_known_score"]) for _ in known),
            _number(item["training_seconds"], ".1f") + (" (cut)" if item["cut_short"] else ""),
            _number(item["latency_ms"], ".2f"),
            item["model_id"] or item["status"],
        ]
        for item in board["items"]
    ]
    yield from table([*header, "model"], rows)


def trial_lines(trials: Trials) -> Lines:
    rows = (
        [t["number"], t["validation_score"], t["seconds"], t["error"] or t["params"]]
        for t in trials["items"]
    )
    return table(["trial", trials["metric"], "seconds", "params"], rows)


def _scores(label: str, rows: str, scores: Mapping[str, float | None]) -> str:
    known = (f"{name} {score:.4g}" for name, score in scores.items() if score is not None)
    return f"{label:7} on {rows}: {', '.join(known)}"


def _number(value: float | None, form: str = ".4g") -> str:
    return "-" if value is None else format(value, form)
