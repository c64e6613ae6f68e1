from typing import Any


def format_leaderboard(board: dict[str, Any]) -> str:
    def number(value: float | None, form: str = ".4g") -> str:
        return "-" if value is None else format(value, form)

    header = ["", "algorithm", "validation", "test", "95% interval", "train s", "row ms", "model"]
    rows = [header] + [
        [
            number(item["rank"], "d"),
            item["algorithm"],
            number(item["validation_score"]),
            number(item["test_score"]),
            " to ".join(map(number, item["test_interval"] or [None])),
            number(item["training_seconds"], ".1f") + (" (cut)" if item["cut_short"] else ""),
            number(item["latency_ms"], ".2f"),
            item["model_id"] or item["status"],
        ]
        for item in board["items"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    better = "higher" if board["higher_is_better"] else "lower"
    return "\n".join([f"By validation {board['metric']}; {better} is better.", *lines])
