"""A table and a config -> a model. The API process never imports this."""

from ptarl_core.training.blend import blend_models
from ptarl_core.training.helping import Helper
from ptarl_core.training.report.leaderboard import leaderboard_entry
from ptarl_core.training.run import fit, train
from ptarl_core.training.search import run_search

__all__ = ["Helper", "blend_models", "fit", "leaderboard_entry", "run_search", "train"]
