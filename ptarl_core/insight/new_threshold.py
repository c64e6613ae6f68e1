"""A trained model at another threshold, with the scores that are true of it there."""

from dataclasses import replace

from ptarl_core.errors import NotSupportedError
from ptarl_core.insight.evaluation import answer_held_out
from ptarl_core.model.file import Model
from ptarl_core.tables.table import Table

_NOTE = "Its threshold was set after training. Scores of the rows that it was chosen on flatter it."
_DECIDED = ("accuracy", "f1_macro")


def with_threshold(model: Model, table: Table, threshold: float) -> Model:
    """`table` is the one that it was trained on. The threshold takes the place of any costs."""
    card = model.card
    if card.task != "binary":
        raise NotSupportedError(f"`threshold` needs a binary task, not {card.task}.")
    chosen = {"threshold": threshold, "costs": None, "tune_threshold": False}
    config = card.config.model_copy(update=chosen | {"positive_class": card.positive_class})
    predictor = model.predictor.amended(threshold=threshold, config=config)
    held = model.held_out_of(table).parts
    names = {"validation": "validation", "test": "test", "known": "test_known"}
    parts = {name: answer_held_out(predictor, table, held[name]) for name in names if name in held}
    scores: dict[str, object] = {names[k]: part.scored.metrics() for k, part in parts.items()}
    if intervals := card.metrics.test_intervals:
        drawn = parts["test"].scored.intervals(parts["test"].blocks(card.split))
        decided = {k: x for k, x in drawn.items() if k in _DECIDED}
        scores["test_intervals"] = {k: x for k, x in intervals.items() if k != "cost"} | decided
    if baseline := card.metrics.test_baseline:
        scores["test_baseline"] = {k: x for k, x in baseline.items() if k != "cost"}
    changes = {
        "threshold": threshold,
        "config": config,
        "metrics": card.metrics.model_copy(update=scores),
        "phase1_metrics": None,  # its answers are not kept, so it cannot be scored again
        "metrics_note": f"{(card.metrics_note or '').removesuffix(_NOTE).strip()} {_NOTE}".strip(),
    }
    return replace(model, predictor=predictor, card=card.model_copy(update=changes))
