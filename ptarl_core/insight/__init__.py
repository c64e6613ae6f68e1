"""What a model can tell about itself and about rows: scores, prototypes, reasons and drift."""

from ptarl_core.insight.comparison import Comparison, comparable_metric, compare
from ptarl_core.insight.disclosure import public_card, public_prototypes
from ptarl_core.insight.drift import SIGNIFICANCE, Drift, measure_drift
from ptarl_core.insight.evaluation import (
    Answered,
    Evaluation,
    answer_held_out,
    answer_labelled,
    evaluate,
    evaluation_of,
)
from ptarl_core.insight.explanations import Explanation, Interval, Reason, explain
from ptarl_core.insight.grouping import with_cells
from ptarl_core.insight.neighbours import N_NEIGHBOURS, find_neighbours
from ptarl_core.insight.new_threshold import with_threshold
from ptarl_core.insight.prototypes import lacks_counts, recounted
from ptarl_core.insight.reasons import Explainer
from ptarl_core.insight.report import Origin, report_html
from ptarl_core.insight.tree_rules import Rule, read_rules
from ptarl_core.insight.verification import verify
from ptarl_core.insight.what_if import N_POINTS, Sweep, sweep_column

__all__ = [
    "N_NEIGHBOURS",
    "N_POINTS",
    "SIGNIFICANCE",
    "Answered",
    "Comparison",
    "Drift",
    "Evaluation",
    "Explainer",
    "Explanation",
    "Interval",
    "Origin",
    "Reason",
    "Rule",
    "Sweep",
    "answer_held_out",
    "answer_labelled",
    "comparable_metric",
    "compare",
    "evaluate",
    "evaluation_of",
    "explain",
    "find_neighbours",
    "lacks_counts",
    "measure_drift",
    "public_card",
    "public_prototypes",
    "read_rules",
    "recounted",
    "report_html",
    "sweep_column",
    "verify",
    "with_cells",
    "with_threshold",
]
