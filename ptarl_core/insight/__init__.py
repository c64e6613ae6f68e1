"""What a model can tell about itself and about rows: scores, prototypes, reasons and drift."""

from ptarl_core.insight.drift import SIGNIFICANCE, Drift, measure_drift
from ptarl_core.insight.evaluation import Evaluation, evaluate
from ptarl_core.insight.explanations import Explanation, Interval, explain_rows
from ptarl_core.insight.tree_rules import Rule, read_rules

__all__ = [
    "SIGNIFICANCE",
    "Drift",
    "Evaluation",
    "Explanation",
    "Interval",
    "Rule",
    "evaluate",
    "explain_rows",
    "measure_drift",
    "read_rules",
]
