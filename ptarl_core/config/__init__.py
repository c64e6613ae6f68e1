"""What a user may ask for, and what fills in the rest."""

from ptarl_core.config.comparison import CompareConfig
from ptarl_core.config.search import SearchConfig, Trial, open_space
from ptarl_core.config.sizing import check_size
from ptarl_core.config.training import CUSTOM_BACKBONE, Algorithm, TrainConfig

__all__ = [
    "CUSTOM_BACKBONE",
    "Algorithm",
    "CompareConfig",
    "SearchConfig",
    "TrainConfig",
    "Trial",
    "check_size",
    "open_space",
]
