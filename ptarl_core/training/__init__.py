"""A table and a config -> a model. The API process never imports this."""

from ptarl_core.training.blending import blend_models
from ptarl_core.training.description import describe
from ptarl_core.training.leaderboard import leaderboard_entry
from ptarl_core.training.run import fit, train
from ptarl_core.training.search import SearchCallback, run_search

__all__ = [
    "SearchCallback",
    "blend_models",
    "describe",
    "fit",
    "leaderboard_entry",
    "run_search",
    "train",
]
