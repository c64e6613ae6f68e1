"""A table -> what is learned (target, split, features) and the arrays that a model takes."""

from ptarl_core.preprocessing.encoder import PlainRows
from ptarl_core.preprocessing.loading import load_for_training
from ptarl_core.preprocessing.plan import Plan, make_plan
from ptarl_core.preprocessing.splits import DataSplit
from ptarl_core.preprocessing.target import Label, Target, Task

__all__ = [
    "DataSplit",
    "Label",
    "PlainRows",
    "Plan",
    "Target",
    "Task",
    "load_for_training",
    "make_plan",
]
